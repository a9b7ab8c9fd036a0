"""How a trader starts and ends: what it reads first, how it watches its clock, and what a signal does."""

from __future__ import annotations

from typing import NamedTuple

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor, Process, is_periodic, is_repeated
from graphlens.audit.code.ingredients import number
from graphlens.audit.code.ordering import absorbed_on, earlier, is_certain, is_optional, moments, steps, tests_of
from graphlens.audit.code.orders import Replies, is_raw, own_step
from graphlens.audit.knowledge import named
from graphlens.graph.store import Node, Place, Term
from graphlens.source.facts.places import names_of
from graphlens.source.facts.program import ACCOUNT, repeating_loop, replies_in
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Check, Event, Exit, Foreign, Frame, Invoke, Outside, Visit, Write, visits
from graphlens.source.flow.values import Cell, Sources, deep_sources, marks
from graphlens.source.words import quantity_of

#: A function of fewer instructions only wraps its request.
LONGEST_WRAPPER = 20


def state_lifecycle(executor: Executor, replies: Replies) -> None:
    for process in executor.traders:
        submits = executor.calls("submit", process=process)
        entry = executor.cite_line(process.roots[0], 1) if process.entry else executor.cite(submits[0])
        executor.state("Trader", entry, seenToStart=process.entry is not None)
        for call in submits:
            for path in executor.paths(call, process):
                _state_preflight(executor, replies, process, path)
        _state_clock(executor, process, entry)
        _state_signals(executor, process, entry)


class _Preflight(NamedTuple):
    """The first of each that comes before one step."""

    sure: Visit | None
    unsure: Visit | None
    open_orders: Visit | None


def _state_preflight(executor: Executor, replies: Replies, process: Process, path: Visit) -> None:
    receiver = getattr(path.event, "receiver", None)
    package = receiver.package if receiver else ""
    found = [executor.once(_preflight, replies, moment, package) for moment in moments(path, process)]
    sure, unsure, open_orders = (next(filter(None, each), None) for each in zip(*found, strict=True))
    stored = executor.once(_stored_guards)
    if unsure is None:
        unsure = executor.once(_concurrent_read, process, path.spawned)
    executor.state(
        "FirstSubmit",
        executor.cite(own_step(path)),
        preflightAt=sure and executor.cite(_asking_step(sure)),
        mayPreflightAt=unsure and executor.cite(_asking_step(unsure)),
        storedGuardAt=next(
            (executor.cite_line(guard.frame, guard.site.line) for guard in path.guards if guard.site.place in stored),
            None,
        ),
        openOrdersReadAt=open_orders and executor.cite(_asking_step(open_orders)),
    )


def _concurrent_read(executor: Executor, process: Process, is_spawned: bool) -> Visit | None:
    """A read of the account that may come before a submit, since one of them is called back or was not followed."""
    for read in executor.program.calls("read"):
        if read.operation.subject not in ACCOUNT or read.frame not in executor.possible:
            continue
        is_own = read.frame in process.frames
        for way in executor.paths(read) if is_own or read.frame not in executor.running else ():
            if is_spawned or way.spawned or not is_own or process.entry is None:
                return way
    return None


def _stored_guards(executor: Executor) -> set[Place | None]:
    """The tests of a record of unresolved orders that is stored and reloaded."""
    graph = executor.facts.graph
    records = (each for each in graph.nodes("BlockingRecord") if graph.values(each, "survivesRestart") == [True])
    return {graph.place(graph.text(each, "impact")) for each in records}


def _asking_step(read: Visit) -> Event:
    """The call of the client's method, which shows when the read is made."""
    way = steps(read)
    position = way.index(own_step(read))
    is_wrapped = position and len(way[position].frame.routine.code.instructions) < LONGEST_WRAPPER
    return way[position - 1] if is_wrapped else way[position]


def _preflight(executor: Executor, replies: Replies, moment: Event | Frame, package: str) -> _Preflight:
    sure = unsure = open_orders = None
    for visit, step in earlier(executor, moment, "outside"):
        event = visit.event
        if isinstance(event, Outside) and event.kind == "read" and event.operation.subject in ACCOUNT:
            unsure = unsure or visit
            if is_certain(executor, visit, step) and _stops_all(executor, replies, visit, step):
                sure = sure or visit
                open_orders = open_orders or (visit if executor.once(_uses_open_orders, replies, event) else None)
        elif unsure is None and _may_authenticate(executor, visit, step, package):
            unsure = visit
    return _Preflight(sure, unsure, open_orders)


def _stops_all(executor: Executor, replies: Replies, visit: Visit, step: Event | None) -> bool:
    """Whether a refusal of the read keeps the step from being reached."""
    read = visit.event
    assert isinstance(read, Outside)
    absorbed = absorbed_on(executor, steps(visit))
    if absorbed:
        code = visit.top.frame.routine.code
        if absorbed[0] is not visit.top or step is None or code.reaches(code.handler(visit.top.pc), step.pc):
            return False
    if all(failure.classes for failure in read.operation.failures if not failure.ambiguous):
        return True
    written = (last_name(call) for call in trees.calls(read.frame.function.body))
    tested = {(check.frame, check.pc) for _, check in replies.tests(read)}
    return "raise_for_status" in written or any(
        (guard.frame, guard.pc) in tested for guard in (tests_of(step) if step else ())
    )


def _may_authenticate(executor: Executor, visit: Visit, step: Event | None, package: str) -> bool:
    """Whether it is a call to the same venue that no model explains, or a cancel that always comes first."""
    event = visit.event
    if isinstance(event, Outside):
        return event.kind == "http" or (event.kind == "cancel" and is_certain(executor, visit, step))
    if not (package and isinstance(event, Foreign)):
        return False
    return event.callee.package == package and event.callee.name[:1].islower() and len(event.callee.path) > 1


def _uses_open_orders(executor: Executor, replies: Replies, read: Event) -> bool:
    if not (isinstance(read, Outside) and read.operation.subject == "orders"):
        return False
    if any(
        field.owner is not read.reply or not is_raw(read) or field.name == "body" for field, _ in replies.tests(read)
    ):
        return True
    return any(
        read in {each.call for each in replies_in(deep_sources(write.value), "orders")}
        and executor.facts.mirrors.claim(write)
        for write in executor.events(Write, executor.trading)
    )


def _state_clock(executor: Executor, process: Process, entry: Node | None) -> None:
    reads = [call for call in executor.calls("read", process=process) if call.operation.subject == "time"]
    uses: list[tuple[Event, Sources]] = []
    if reads:
        uses += [(check, check.guard.value.sources) for check in executor.events(Check, process.frames)]
        uses += [(write, write.value.sources) for write in executor.events(Write, process.frames)]
    compared = next((event for event, sources in uses if replies_in(sources, "time") and marks(sources, "clock")), None)
    paths = [path for call in reads for path in executor.paths(call, process)]
    periodic = [path for path in paths if is_repeated(path)]
    minutes = [each for path in periodic if (each := _minutes(executor, path)) is not None]
    unseen = (
        call
        for call in executor.program.calls("read")
        if call.operation.subject == "time" and call.frame in executor.possible - executor.running
    )
    executor.state(
        "ClockWatch",
        executor.cite(compared or next(iter(reads), None)) or entry,
        readsServerTime=bool(reads),
        compared=compared is not None,
        atStart=len(periodic) < len(paths) or any(repeating_loop(step) for path in periodic for step in steps(path)),
        periodic=bool(periodic),
        everyMinutes=round(min(minutes), 2) if minutes else None,
        mayCheckAt=executor.cite(next(unseen, None)),
    )


def _minutes(executor: Executor, path: Visit) -> float | None:
    """The time between two passes along a way, where a timer or a loop's sleep alone decides it."""
    way = steps(path)
    for position in reversed(range(len(way))):
        step = way[position]
        is_timer = isinstance(step, Invoke) and step.trigger in ("interval", "timer")
        if not (is_timer or is_periodic(Visit(step, ()))):
            if is_optional(step):
                return None  # it may be skipped on most passes
            continue
        code, loop = step.frame.routine.code.instructions, repeating_loop(step)
        if is_timer:
            waits = [(step.pc, 0 if step.frame.routine.is_python else 1)]
        elif loop and not any(guard.kind == "test" and guard.pc > loop.head + 1 for guard in tests_of(step)):
            inside = [(pc, each) for pc, each in enumerate(code) if each.loop is loop and each.do is Do.CALL]
            waits = [(pc, 0) for pc, each in inside if named(last_name(each.expr), "sleeps")]
        else:
            return None
        ingredients = executor.ingredients(step.frame)
        delays = [
            number(ingredients.of(trees.argument(code[pc].expr, at), pc)) for pc, at in waits if code[pc].do is Do.CALL
        ]
        known = [each for each in delays if each is not None]
        return sum(known) / (60 if step.frame.routine.is_python else 60_000) if known and known == delays else None
    return None


def _state_signals(executor: Executor, process: Process, entry: Node | None) -> None:
    handlers = [call for call in executor.events(Invoke, process.frames) if call.trigger == "signal"]
    for handler in handlers:
        found = list(visits(handler.callee.events, spawns=True))
        exits = [visit for visit in found if isinstance(visit.event, Exit)]
        closing = next(
            (visit.event for visit in found if isinstance(visit.event, Outside) and visit.event.kind == "submit"), None
        )
        unfollowed = any(
            isinstance(visit.event, Invoke) and visit.event.trigger in ("listener", "callback") for visit in found
        )
        for visit in exits:
            how = _exit_condition(visit)
            if how == "Always" and not getattr(visit.event, "abrupt", True) and _cleanup(executor, process, "submit"):
                how = "Unwinds"
            executor.state(
                "SignalExit",
                executor.cite(visit.event),
                how=Term(how),
                closesAt=executor.cite(closing),
                followed=not unfollowed,
            )
        if not exits:
            executor.state(
                "SignalExit",
                executor.cite(handler),
                how=Term("Unwinds"),
                closesAt=executor.cite(closing),
                followed=True,
            )
    if not handlers:
        unseen = next(
            (
                call
                for call in executor.events(Invoke, executor.possible - executor.running)
                if call.trigger == "signal"
            ),
            None,
        )
        unsure, cancels = _cleanup(executor, process, "submit") or unseen, _cleanup(executor, process, "cancel")
        how = "Unwinds" if unsure else "Always" if cancels else "Unhandled"
        executor.state(
            "SignalExit", executor.cite(unsure or cancels) or entry, how=Term(how), followed=process.entry is not None
        )


def _exit_condition(visit: Visit) -> str:
    """WhenFlat, Sometimes or Always."""
    guards = [guard for guard in tests_of(visit) if guard.kind == "test"]
    for guard in guards:
        names = (name for source in guard.value.sources if isinstance(source, Cell) for name in names_of(source))
        if replies_in(guard.value.sources, "position") or any(quantity_of(name) == "position" for name in names):
            return "WhenFlat"
    flags = [guard for guard in guards if any(getattr(source, "volatile", False) for source in guard.value.sources)]
    is_late = any(call.trigger == "timer" for call in visit.through) or any(
        guard.kind == "handler" for guard in visit.guards
    )
    return "Sometimes" if is_late or any(guard.holds for guard in flags) else "Always"


def _cleanup(executor: Executor, process: Process, kind: str) -> Event | None:
    """In Python a signal is an exception: the first call that leads to a submit, or to a cancel, on its way out."""
    for call in (*executor.events(Invoke, process.frames), *executor.calls(kind, process=process)):
        if (
            call.site.routine.is_python
            and (not isinstance(call, Invoke) or kind in call.callee.does)
            and _is_on_the_way_out(call)
        ):
            return call
    return None


def _is_on_the_way_out(call: Event) -> bool:
    code = call.frame.routine.code.instructions
    caught = [code[guard.pc].expr for guard in call.guards if guard.kind == "handler" and guard.frame is call.frame]
    if getattr(call, "trigger", "") == "exit" or {"KeyboardInterrupt", "CancelledError"} & set(trees.names(caught)):
        return True
    return any(each.do is Do.FINALLY and each.detail[1].pc > call.pc for each in code[: call.pc])
