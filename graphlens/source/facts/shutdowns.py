"""What a signal handler does before the process ends."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.program import acts_before, cells_in, is_call, steps_of
from graphlens.source.flow.code import Do, Instruction, last_name
from graphlens.source.flow.events import Event, Exit, Invoke, Outside, Visit, visits
from graphlens.source.words import means


def state_shutdowns(facts: Facts) -> None:
    for handler in (call for call in facts.program.survey.events(Invoke) if call.trigger == "signal"):
        opened = _what_can_be_open(facts, handler)
        if opened and facts.is_new("shutdown", handler.callee.routine):
            _state(facts, handler, opened)


def _state(facts: Facts, handler: Invoke, opened: Outside) -> None:
    found = list(visits(handler.callee.events, spawns=True))
    exits = [visit for visit in found if isinstance(visit.event, Exit)]
    closing = [visit for visit in found if is_call(visit.event, "cancel", "submit")]
    if any(isinstance(visit.event, Exit) and visit.event.abrupt for visit in exits):
        closes = any(_is_awaited_before(facts, found, close, last) for close in closing for last in exits)
    else:  # the program unwinds, or winds itself down
        closes = bool(closing) or _cleans_up(facts, in_finally_only=bool(exits))
    # An exit on a timer is the last resort, where there is another.
    end = min(exits, key=lambda visit: visit.spawned).event if exits else None
    inside = (
        end.site
        if end
        else next((visit.event.site for visit in found if not isinstance(visit.event, Invoke)), handler.site)
    )
    start = inside._replace(line=inside.routine.function.line) if inside.routine.parent else inside
    steps = [facts.site(close.top.site, f"{callee_of(close.top)} is not waited for") for close in closing[:1]]
    steps += [
        facts.site(start, "the handler cancels and closes nothing"),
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


def _is_awaited_before(facts: Facts, found: list[Visit], close: Visit, last: Visit) -> bool:
    """An exit in a `then` waits for all that comes before it in the chain."""
    program = facts.program
    is_chained = any(call.callee.routine.module is None and call.callee.function.is_async for call in last.through)
    works: list[Event] = [call for call in close.through if call.how != "spawn" and call.callee.function.is_async]
    works += [close.event] if isinstance(close.event, Outside) and close.event.deferred else []
    is_waited = all(
        work in last.through or program.waits(work) or (is_chained and work in program.waiters) for work in works
    )
    return is_waited and found.index(close) < found.index(last)


def _cleans_up(facts: Facts, in_finally_only: bool) -> bool:
    """Whether something cancels or closes on the way out: in a `finally`, at exit, or after the main loop."""
    program = facts.program
    for path in (path for call in program.calls("cancel", "submit") for path in program.paths(call)):
        if any(call.trigger in ("exit", "signal") for call in path.through):
            return True
        for step in steps_of(path):
            earlier = step.frame.routine.code.instructions[: step.pc]
            if any(each.do is Do.FINALLY and each.detail[1].pc > step.pc for each in earlier):
                return True
            name = step.frame.routine.name
            if name in ("__exit__", "__aexit__") or any(
                each.do is Do.CATCH and _takes_exit(each) and each.detail[1].pc > step.pc for each in earlier
            ):
                return True
            if not in_finally_only and (_winds_down(name) or _follows_main_loop(step)):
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


def _is_refusable(facts: Facts, visit: Visit) -> bool:
    """Whether it exits only on a second signal, or only when nothing is open."""
    watched = {mirror.home for mirror in facts.mirrors.writes if mirror.quantity in ("position", "order")}
    for guard in (each for each in visit.guards if each.kind == "test"):
        kept = [cell for cell in cells_in(guard.value.sources) if cell.volatile and cell.value]
        types = {type(atom) for cell in kept if cell.value for atom in cell.value.atoms}
        # A flag that must be clear only keeps the handler from running twice.
        controls = not any(other.pc == guard.pc and other.holds != guard.holds for other in visit.guards)
        if controls and (
            int in types or (bool in types and guard.holds) or not watched.isdisjoint(guard.value.sources)
        ):
            return True
    return False
