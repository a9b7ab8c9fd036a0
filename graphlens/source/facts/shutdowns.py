"""What a signal handler does before the process ends."""

from __future__ import annotations

from operator import eq

from graphlens.source import ir
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.floating import joined_at
from graphlens.source.facts.liveness import is_switched_off, may_run
from graphlens.source.facts.program import acts_before, cells_in, is_call, repeating_loop, steps_of
from graphlens.source.facts.requests import Request
from graphlens.source.flow.code import Do, Instruction, last_name, written_path
from graphlens.source.flow.events import Event, Exit, Guard, Invoke, Outside, Visit, Write, acts, visits
from graphlens.source.flow.operators import ORDERS
from graphlens.source.flow.values import Cell, Opaque
from graphlens.source.words import means

_LEFT_OPEN = {"submit": "cancels orders and closes no position", "cancel": "closes positions and cancels no order"}


def state_shutdowns(facts: Facts) -> None:
    for handler in (call for call in facts.program.survey.events(Invoke) if call.trigger == "signal"):
        opened = _what_can_be_open(facts, handler)
        if opened and facts.is_new("shutdown", handler.callee.routine):
            _state(facts, handler, opened)


def _state(facts: Facts, handler: Invoke, opened: Outside) -> None:
    found = list(visits(handler.callee.events, spawns=True))
    exits = [visit for visit in found if isinstance(visit.event, Exit)]
    closing = [
        visit
        for visit in found
        if is_call(visit.event, "cancel", "submit") and not is_switched_off(facts.program, visit.guards)
    ]
    needed = _what_closes(facts)
    fitting = [visit for visit in closing if is_call(visit.event, *needed)]
    if any(isinstance(visit.event, Exit) and visit.event.abrupt for visit in exits):
        closes = any(_is_awaited_before(facts, found, close, last) for close in fitting for last in exits)
    else:  # the program unwinds, or winds itself down
        is_done = any(_is_started_in_time(facts, found, close, exits) for close in fitting)
        closes = (
            is_done
            or any(map(_is_lost_sight_of, found))
            or _cleans_up(facts, handler, needed, in_finally_only=bool(exits))
        )
    # An exit on a timer is the last resort, where there is another.
    end = min(exits, key=lambda visit: visit.spawned).event if exits else None
    inside = (
        end.site
        if end
        else next((visit.event.site for visit in found if not isinstance(visit.event, Invoke)), handler.site)
    )
    start = inside._replace(line=inside.routine.function.line) if inside.routine.parent else inside
    steps = [facts.site(close.top.site, f"{callee_of(close.top)} is not waited for") for close in fitting[:1]]
    lack = "cancels and closes nothing" if fitting or not closing else _LEFT_OPEN[needed[0]]
    steps += [
        facts.site(start, f"the handler {lack}"),
        facts.site(handler.site, "it takes the signal"),
    ]
    facts.state(
        "Shutdown",
        after=facts.call(opened),
        silence=facts.trail(steps),
        impact=facts.site(inside, "the process ends with them still open"),
        closesFirst=closes,
        refusesFirstSignal=bool(exits) and all(_is_refusable(facts, visit) for visit in exits),
    )


def _what_can_be_open(facts: Facts, handler: Invoke) -> Outside | None:
    """A submit of the same program that can leave an order resting or a position open."""
    program = facts.program
    ways = [way for way in program.paths(handler) if program.is_taken(way)]
    for call, path, _ in program.trades:
        is_opening = call.kind == "submit" and not facts.request(call).reduces and program.is_taken(path)
        if is_opening and any(program.run_together(way, path) for way in ways):
            return call
    return None


def _what_closes(facts: Facts) -> tuple[str, ...]:
    """Cancelling closes nothing where no order rests, and a closing order takes no resting one off the book."""
    requests = (
        facts.request(call)
        for call, path, _ in facts.program.trades
        if call.kind == "submit" and not any(each.trigger == "signal" for each in path.through)
    )
    opening = [request for request in requests if not request.reduces]
    if all(map(_never_rests, opening)):
        return ("submit",)
    rests = all(request.may_stay_unfilled and not request.is_immediate for request in opening)
    return ("cancel",) if rests else ("cancel", "submit")


def _never_rests(request: Request) -> bool:
    built = (
        atom.name
        for _, value in request.call.fields
        for atom in value.atoms
        if isinstance(atom, Opaque) and atom.arguments
    )
    return request.is_immediate or (
        not request.values("request.price") and any(means(name, "request.at_market") for name in built)
    )


def _is_lost_sight_of(visit: Visit) -> bool:
    """Whether a function that is named for cancelling could not be followed to its end."""
    call = visit.event
    return isinstance(call, Invoke) and call.callee.result is None and means(call.callee.routine.name, "call.cancels")


def _is_started_in_time(facts: Facts, found: list[Visit], close: Visit, exits: list[Visit]) -> bool:
    """A task that the handler only makes is dropped when the handler then raises the exit."""
    own = [last for last in exits if not last.spawned]
    return not own or any(_is_awaited_before(facts, found, close, last) for last in own)


def _is_awaited_before(facts: Facts, found: list[Visit], close: Visit, last: Visit) -> bool:
    """An exit in a `then` waits for all that comes before it in the chain."""
    program = facts.program
    is_chained = any(call.callee.routine.module is None and call.callee.function.is_async for call in last.through)
    works: list[Event] = [call for call in close.through if call.how != "spawn" and call.callee.function.is_async]
    works += [close.event] if isinstance(close.event, Outside) and close.event.deferred else []
    is_waited = all(
        work in last.through or program.waits(work) or (is_chained and work in program.waiters) for work in works
    )
    threads = (call for call in close.through if call.trigger == "thread" and call not in last.through)
    is_abrupt = isinstance(last.event, Exit) and last.event.abrupt
    is_cut_off = any(
        (is_abrupt or _is_daemon(call)) and joined_at(call) == call.frame.routine.code.end for call in threads
    )
    return is_waited and not is_cut_off and found.index(close) < found.index(last)


def _is_daemon(thread: Invoke) -> bool:
    return any(entry.key == ir.Const("daemon") for entry in getattr(thread.instruction.expr, "keywords", ()))


def _cleans_up(facts: Facts, handler: Invoke, kinds: tuple[str, ...], in_finally_only: bool) -> bool:
    """Whether something cancels or closes on the way out: in a `finally`, at exit, or after the main loop."""
    program = facts.program
    for path in (path for call in program.calls(*kinds) for path in program.paths(call)):
        if handler.callee.routine in {call.callee.routine for call in path.through if call.trigger == "signal"}:
            continue
        if not (may_run(program, path.event.frame)):
            continue
        if any(call.trigger in ("exit", "signal") for call in path.through):
            return True
        is_closing = is_call(path.event, "cancel") or facts.request(path.event).is_exit(path.through)
        is_last = is_closing and not any(map(repeating_loop, steps_of(path)))
        for step in steps_of(path):
            earlier = step.frame.routine.code.instructions[: step.pc]
            if any(each.do is Do.FINALLY and each.detail[1].pc > step.pc for each in earlier):
                return True
            name = step.frame.routine.name
            if name in ("__exit__", "__aexit__") or any(
                each.do is Do.CATCH and _takes_exit(each) and each.detail[1].pc > step.pc for each in earlier
            ):
                return True
            if not in_finally_only and (
                _winds_down(name) or _follows_main_loop(step) or (is_last and _follows_the_flag(step, handler))
            ):
                return True
    return False


def _winds_down(name: str) -> bool:
    return means(name, "call.cleanup") and not means(name, "request.exit", "state.loss")


def _takes_exit(handler: Instruction) -> bool:
    named = handler.expr.items if isinstance(handler.expr, ir.Items) else [handler.expr] if handler.expr else []
    return any(last_name(each) in ("SystemExit", "KeyboardInterrupt", "CancelledError") for each in named)


def _follows_main_loop(step: Event) -> bool:
    loops = (visit.top.instruction.loop for visit in acts_before(step) if is_call(visit.event, "submit"))
    return step.instruction.loop is None and any(loop and not loop.each for loop in loops)


def _follows_the_flag(step: Event, handler: Invoke) -> bool:
    """Whether it comes after a wait for, or a test of, something that the handler sets."""
    raised = {
        name for visit in acts(handler.callee) if isinstance(visit.event, Write) for name in visit.event.path[-1:]
    }
    earlier = (each for each in step.frame.routine.code.instructions[: step.pc] if each.do in (Do.CALL, Do.BRANCH))
    return any(not raised.isdisjoint(written_path(getattr(each.expr, "callee", each.expr))) for each in earlier)


def _is_refusable(facts: Facts, visit: Visit) -> bool:
    """Whether it exits only on a second signal, or only when nothing is open."""
    watched = {mirror.home for mirror in facts.mirrors.writes if mirror.quantity in ("position", "order")}
    for guard in (each for each in visit.guards if each.kind == "test"):
        controls = not any(other.pc == guard.pc and other.holds != guard.holds for other in visit.guards)
        kept = (cell for cell in cells_in(guard.value.sources) if cell.volatile)
        if controls and (
            not watched.isdisjoint(guard.value.sources) or any(_needs_a_second(guard, cell) for cell in kept)
        ):
            return True
    return False


def _needs_a_second(guard: Guard, cell: Cell) -> bool:
    """Whether a test of a flag or a count stops the first signal. One that must be clear only stops the second."""
    types = {type(atom) for atom in cell.value.atoms} if cell.value else set()
    is_raised = any(isinstance(each, Write) and each.cell is cell and each.pc < guard.pc for each in guard.frame.events)
    test = guard.frame.routine.code.instructions[guard.pc].expr
    if int in types and isinstance(test, ir.Op) and isinstance(bound := test.operands[-1], ir.Const):
        compare = {**ORDERS, "==": eq}.get(test.operator)
        return (
            compare is None or not isinstance(bound.value, int) or compare(int(is_raised), bound.value) != guard.holds
        )
    return int in types or (bool in types and guard.holds and not is_raised)
