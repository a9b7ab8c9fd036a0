"""The collector: what appends market data to a file, which lock it holds, and what it says of each ask."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor, Process
from graphlens.audit.code.files import FileWrite, is_exclusive_mode
from graphlens.audit.code.ordering import absorbed_on, earlier, is_certain, moments, steps, tests_of
from graphlens.audit.knowledge import named
from graphlens.graph.store import Node, Term
from graphlens.source import ir
from graphlens.source.facts.program import messages_in, replies_in
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Event, Exit, Foreign, Frame, Visit
from graphlens.source.flow.values import Sources, deep_sources, is_constant, parts, words_of


@dataclass
class Collector:
    appends: list[FileWrite]
    #: Everything that runs in the processes which only collect, and the ways to the appends in the others.
    frames: set[Frame]


def is_market_data(sources: Sources) -> bool:
    fields = (each.name for each in messages_in(sources))
    return bool(replies_in(sources, "price", "book")) or any(named(name, "market_data") for name in fields)


def find_collector(executor: Executor, writes: list[FileWrite]) -> Collector:
    appends = [write for write in writes if write.appends and _collects(executor, write)]
    frames = {step.frame for write in appends for path in executor.paths(write.event) for step in steps(path)}
    for process in executor.processes:
        if process not in executor.traders and any(write.event.frame in process.frames for write in appends):
            frames |= process.frames
    return Collector(appends, frames)


def _collects(executor: Executor, write: FileWrite) -> bool:
    sources = executor.origins(deep_sources(write.content))
    if named(write.event.frame.routine.name, "logs") or write.is_named("log_file"):
        return False
    ways = [step.site.routine for path in executor.paths(write.event) for step in steps(path)[-3:]]
    is_named = any(each.module and executor.is_part(each.module, "collector", "collector") for each in ways)
    if executor.settings.collector or is_named:
        return is_named and not write.is_named("audit") and bool(messages_in(sources) or is_market_data(sources))
    return write.event.frame not in executor.trading and is_market_data(sources)


def state_collector(executor: Executor, collector: Collector, writes: list[FileWrite]) -> None:
    by_event = {write.event: write for write in writes}
    for append in collector.appends:
        at = executor.cite(append.event)
        homes: list[Process | None] = [each for each in executor.processes if append.event.frame in each.frames]
        for process in homes or [None]:
            for path in executor.paths(append.event, process):
                lock, where = _lock(executor, path, process, by_event)
                executor.state("Append", at, lock=Term(lock), lockAt=where)
        _state_asks(executor, append, at)
    if not collector.appends:
        for frame in executor.machine.roots:
            module = frame.routine.module
            if module and executor.is_part(module, "collector", "collector") and _leads_to_data(executor, frame):
                executor.state("UnreadCollector", executor.cite_line(frame, 1))


def _leads_to_data(executor: Executor, root: Frame) -> bool:
    """A module that collects fees or metrics is no collector of market data."""
    module = root.routine.module
    own = (frame for frame in executor.possible if frame.routine.module is module)
    return any("store" in frame.does and not frame.does.isdisjoint(("price", "book", "receive")) for frame in own) or (
        bool(module and executor.settings.collector)
        or any(call.site.routine.module is module for call in executor.program.calls("subscribe", "receive"))
    )


def _lock(
    executor: Executor, path: Visit, process: Process | None, writes: dict[Event, FileWrite]
) -> tuple[str, Node | None]:
    """Held, Absorbed where failing to get it stops nothing, Doubtful, or None; and where it is taken."""
    found: dict[str, Node | None] = {}
    for visit, step in (each for moment in moments(path, process) for each in earlier(executor, moment)):
        refuses = _refuses_a_second(executor, visit, path, writes.get(visit.event))
        if refuses is None:
            continue
        absorbed = absorbed_on(executor, steps(visit))
        if absorbed and (absorbed[0] is not visit.top or _goes_on(absorbed[0], step)):
            is_told = (
                absorbed[0] is not visit.top and step is not None and bool(set(tests_of(step)) - set(visit.top.guards))
            )
            found.setdefault("Doubtful" if is_told else "Absorbed", executor.cite(*absorbed))
        else:
            is_held = refuses and is_certain(executor, visit, step)
            found.setdefault("Held" if is_held else "Doubtful", executor.cite(visit.event))
    return next(((kind, found[kind]) for kind in ("Held", "Doubtful", "Absorbed") if kind in found), ("None", None))


def _goes_on(failed: Event, step: Event | None) -> bool:
    code = failed.frame.routine.code
    return step is None or code.reaches(code.handler(failed.pc), step.pc)


def _refuses_a_second(executor: Executor, visit: Visit, path: Visit, write: FileWrite | None) -> bool | None:
    """Whether a second collector surely fails here. None where the event has nothing to do with a lock."""
    event = visit.event
    if write:
        return (write.is_exclusive or _follows_look(executor, visit, path)) if write.is_named("lock_file") else None
    if not isinstance(event, Foreign) or event.instruction.do is not Do.CALL:
        return None
    callee, call = event.callee, event.instruction.expr
    if named(callee.package, "lock_library"):
        return named(callee.name, "locks") or any(_is_inside_with(step, event) for step in steps(path))
    given = [word for value in event.arguments.values() for _, part in parts(value) for word in words_of(part)]
    given += trees.names([*call.args, *call.keywords])
    if named(callee.name, "opens", "makes_folder") and any(named(word, "lock_file") for word in given):
        is_folder = named(callee.name, "makes_folder") and {"recursive", "exist_ok"}.isdisjoint(given)
        return is_folder or any(map(is_exclusive_mode, given))
    return False if named(" ".join(callee.path), "lock_file") and callee.package else None


def _is_inside_with(step: Event, manager: Event) -> bool:
    """A `with` is flattened to a handler on its own line."""
    label = step.instruction.handler
    return (
        step.frame is manager.frame
        and label is not None
        and step.frame.routine.code.instructions[label.pc].line == manager.site.line
    )


def _follows_look(executor: Executor, visit: Visit, path: Visit) -> bool:
    """Whether a PID file is written only once a test of that very file has not stopped the process."""
    exits = (event for event in visit.event.frame.events if isinstance(event, Exit) and event.pc < visit.event.pc)
    for guard in (*tests_of(visit), *tests_of(path), *(guard for event in exits for guard in event.guards)):
        ingredients = executor.ingredients(guard.frame)
        for call in ingredients.spelling(guard.frame.routine.code.instructions[guard.pc].expr, guard.pc, depth=2):
            if isinstance(call, ir.Call) and named(last_name(call), "exists"):
                words = (*words_of(ingredients.given(call, guard.pc)), *trees.names(call))
                if any(named(word, "lock_file") for word in words):
                    return True
    return False


def _state_asks(executor: Executor, append: FileWrite, at: Node | None) -> None:
    fields = list(parts(append.content))
    flags = [(name, value) for name, value in fields if named(name, "source_flag")]
    # A `source` that is always the same names the feed, and says nothing of one ask.
    flagged = any(named(name, "ask") or len(value.atoms) > 1 or not is_constant(value) for name, value in flags)
    for name, value in fields:
        if named(name, "ask") and not named(name, "source_flag", "quantity"):
            told = {each.name for each in (*messages_in(value.sources), *replies_in(value.sources, "price", "book"))}
            origin = "Derived" if any(named(each, "opposite") for each in told) else "Venue"
            is_known = origin == "Derived" or any(named(each, "ask") or each == "a" for each in told)
            executor.state(
                "RecordedAsk", at, name=name, origin=Term(origin if is_known else "Unknown"), flagged=flagged
            )
