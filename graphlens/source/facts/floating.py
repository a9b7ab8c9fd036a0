"""Work that is started and not waited for, and the decisions that do not wait for it."""

from __future__ import annotations

from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.mirrors import Mirror
from graphlens.source.facts.program import descendants, guard_sources, in_project, repeating_loop
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import Event, Frame, Invoke, Outside, Visit, Wait, Write, visits
from graphlens.source.flow.values import Cell, Promise


def state_floating(facts: Facts) -> None:
    program = facts.program
    started: dict[tuple[Frame, int], list[Invoke]] = {}
    for call in program.survey.events(Invoke):
        is_deferred = call.trigger == "timer" or (call.how != "spawn" and call.callee.function.is_async)
        if is_deferred and "write" in call.callee.does and not _is_handed_out(call) and not _is_service(call):
            start = in_project(call)
            if _first_wait(facts, call, start) != start.pc + 1:
                started.setdefault((start.frame, start.pc), []).append(call)
    for works in started.values():
        _state(facts, works)


def _is_handed_out(call: Invoke, depth: int = 4) -> bool:
    """Whether its promise is returned to a caller that the project does not hold."""
    frame = call.frame
    for _ in range(depth):
        atoms = frame.result.atoms if frame.result else ()
        if not any(isinstance(atom, Promise) and call in atom.works for atom in atoms) or not frame.callers:
            return False
        if frame.callers[0].how == "spawn":
            return frame.callers[0].trigger not in ("listener", "message")
        frame = frame.callers[0].frame
    return False


def _is_service(call: Invoke) -> bool:
    """A loop that runs for good is no piece of work that anybody could wait for."""
    frames = [call.callee, *(event.callee for event in call.callee.events if isinstance(event, Invoke))]
    runs_on = any(step.do is Do.LOOP and step.loop and step.loop.endless for frame in frames for step in frame.routine.code.instructions)
    return runs_on or (call.trigger == "timer" and call.frame in descendants([call.callee], spawns=True))


def _first_wait(facts: Facts, work: Invoke, start: Event) -> int:
    """The instruction of the starting function by which the work has been waited for. Waited elsewhere counts as at once."""
    waits = facts.program.waits(work)
    own = [wait.pc for wait in waits if wait.frame is start.frame]
    return min(own) if own else start.pc + 1 if waits else start.frame.routine.code.end


def _split(facts: Facts, works: list[Invoke]) -> tuple[set[Cell], dict[Mirror, Visit]]:
    """What the work writes before it first waits, and the mirrors that it writes after."""
    early: set[Cell] = set()
    late: dict[Mirror, Visit] = {}
    for work in works:
        has_waited = work.trigger == "timer"
        for visit in visits(work.callee.events, depth=6):
            event = visit.event
            has_waited = has_waited or (isinstance(event, Wait) and not _waits_for_callee(event)) or (isinstance(event, Outside) and not event.deferred)
            if isinstance(event, Write):
                claim = facts.mirrors.claim(event)
                if not has_waited and _raises_flag(event):
                    early.add(event.cell)
                elif has_waited and claim and claim.quantity in ("position", "order", "balance") and claim.says not in ("doubt", "halt"):
                    late.setdefault(claim.mirror, visit)
    return early, late


def _waits_for_callee(wait: Wait) -> bool:
    return False


def _raises_flag(write: Write) -> bool:
    return write.how != "delete" and write.value.atoms not in ((False,), (None,), (0,))


def _state(facts: Facts, works: list[Invoke]) -> None:
    start = in_project(works[0])
    early, late = _split(facts, works)
    if not late:
        return
    acts = any(not work.callee.does.isdisjoint(("submit", "transfer")) for work in works) or any(
        isinstance(event, Outside) and event.is_effect and event.pc < start.pc and not facts.program.waits(event) and event.deferred for event in start.frame.events
    )
    if works[0].trigger == "timer" and not acts:
        return
    until = min(_first_wait(facts, work, start) for work in works)
    for path in facts.program.paths(start)[:8]:
        flags = set(early)
        steps = [step for step in (start, *reversed(path.through))][: 4 if acts else 2]
        for position, step in enumerate(steps):
            frame = step.frame
            flags |= {visit.event.cell for visit in visits([each for each in frame.events if each.pc < step.pc or (position == 0 and each.pc > step.pc and isinstance(each, Write))], "write", depth=2) if isinstance(visit.event, Write) and _raises_flag(visit.event) and facts.mirrors.claim(visit.event) not in (None,) + tuple() or isinstance(visit.event, Write) and _raises_flag(visit.event)}
            if _decides(facts, start, step, position, steps, until, acts, flags, late):
                return
            if (position == 0 and until < frame.routine.code.end) or getattr(steps[position + 1] if position + 1 < len(steps) else None, "how", "spawn") == "spawn":
                break


def _decides(facts: Facts, start: Event, step: Event, position: int, steps: list[Event], until: int, acts: bool, flags: set[Cell], late: dict[Mirror, Visit]) -> bool:
    frame = step.frame
    above = steps[position + 1] if position + 1 < len(steps) else None
    is_waited = position == 0 and until < frame.routine.code.end
    loop = None if is_waited or not acts else repeating_loop(step) or next(iter(step.instruction.loops()), None) if frame.routine.module else None
    again = acts and not is_waited and isinstance(above, Invoke) and above.trigger in ("listener", "message", "interval")
    following = [
        event
        for event in frame.events
        if again or (loop and loop.holds(event.pc) and (not loop.each or repeating_loop(step))) or (step.pc < event.pc < (until if position == 0 else frame.routine.code.end) and frame.routine.code.reaches(step.pc, event.pc))
    ]
    for visit in visits(following, "submit", "transfer", depth=6):
        effect = visit.event
        if not (isinstance(effect, Outside) and effect.kind in ("submit", "transfer")):
            continue
        tested = guard_sources(visit)
        is_later = visit.top.pc > step.pc
        fresh = frozenset().union(*(guard.value.sources for guard in visit.guards if not (is_later and guard in step.guards)))
        for mirror, written in late.items():
            if facts.mirrors.cells(mirror).isdisjoint(fresh | facts.request(effect).size):
                continue
            guarded = not flags.isdisjoint(tested)
            if facts.is_new("floating", start.site, guarded):
                assert isinstance(written.event, Write)
                claim = facts.mirrors.claim(written.event)
                assert claim
                test = next((guard for guard in visit.guards if not facts.mirrors.cells(mirror).isdisjoint(guard.value.sources)), None)
                decided = [facts.site(test.site, f"`{mirror.name}` is tested before the work has changed it", mirror=facts.mirror(mirror))] if test else []
                facts.state(
                    "Floating",
                    write=facts.write(written.event, claim, ", but only after a wait"),
                    silence=facts.site(start.site, f"{caller_of(start)} starts {callee_of(start)} and does not wait for it"),
                    callee=callee_of(start),
                    impact=facts.trail([*decided, facts.site(visit.top.site if is_later else effect.site, "an order is sent on the old value")]),
                    mirror=facts.mirror(mirror),
                    sendsOrder=acts,
                    inFlightGuard=guarded,
                )
            return True
    return False
