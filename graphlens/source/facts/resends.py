"""Where an order that may have been accepted is sent again, and under which key."""

from __future__ import annotations

from collections.abc import Callable

from graphlens.graph.store import Node, Term
from graphlens.source.facts.attempts import runs_once
from graphlens.source.facts.citing import callee_of
from graphlens.source.facts.program import cells_in, descendants, guard_sources, is_call, replies_in
from graphlens.source.facts.requests import Request
from graphlens.source.facts.tracing import Trace, spot
from graphlens.source.flow import heap
from graphlens.source.flow.code import Do, Loop, last_name
from graphlens.source.flow.events import Frame, Guards, Invoke, Lap, Outside, Throw, Visit, Write, acts, visits
from graphlens.source.flow.values import SIGN, TOLD, Mark, Obj, Opaque, Site, Sources, deep_sources, marks
from graphlens.source.flow.walks import Ending
from graphlens.source.words import means


def state_resends(trace: Trace, request: Request) -> None:
    ending, facts, entry = trace.ending, trace.facts, trace.level.entry
    frame, usual = trace.level.frame(ending), None
    is_live = (not request.amends and ending.name in ("ambiguous", "stalled", "aborted")) or (
        ending.name == "resting" and not (request.is_immediate or request.amends)
    )
    if not (frame and is_live and frame.events) or not (usual := trace.level.frame(trace.successes[0])):
        return
    for lap in (event for event in frame.events if isinstance(event, Lap)):
        signed = _signed_sends(entry.frame, lap.loop) if request.call.kind != "submit" else None
        if signed != [] and _is_retry(trace, request, lap, usual) and not runs_once(entry, lap):
            is_own = entry.frame.routine.module is not None
            head = entry.frame.routine.module and Site(
                entry.frame.routine.module.name, lap.loop.line, entry.frame.routine
            )
            loop = facts.site(head or entry.site, "it is tried again")
            sent = _transfers(entry.frame, lap.loop)[0].top if request.call.kind == "confirm" else entry
            impact = facts.site(
                sent.site, f"{callee_of(sent)} is called once more" if is_own else "the call is repeated"
            )
            _state(trace, request, request, impact, signed or _renewed(request, _made_in(entry.frame, lap.loop)), loop)
    usual_calls = {event.pc for event in usual.events}
    only_now = [
        event
        for event in frame.events
        if event.pc not in usual_calls or (isinstance(event, Invoke) and event.callee.scratch)
    ]
    for visit in visits(only_now, "outside", spawns=True, depth=6):
        again = visit.event
        if isinstance(again, Outside) and _is_second_attempt(trace, request, visit, again):
            second = request if again.kind == "http" else facts.request(again)
            impact = facts.site(visit.top.site, f"{callee_of(visit.top)} sends it again")
            _state(trace, request, second, impact, _renewed(second, _made_on_the_way(request, visit)), None)


def _looks_up(trace: Trace, guards: Guards) -> bool:
    """Whether going on depends on what the venue has said since, or on what was noted of the ending."""
    later = (guard for guard in guards if not guard.decided and guard not in trace.level.entry.guards)
    end = trace.level.entry.frame.routine.code.end
    return any(TOLD in guard.value.sources or trace.shows_ending(guard.value.sources, end) for guard in later)


def _is_retry(trace: Trace, request: Request, lap: Lap, usual: Frame) -> bool:
    """Whether it is the ending that makes the loop come round, for the same order."""
    is_queued = trace.ending.name != "resting" and _is_queued_again(trace, request, trace.ending)
    if is_queued and not any(_is_queued_again(trace, request, each) for each in trace.successes):
        return not any(TOLD in guard.value.sources and not guard.decided for guard in lap.guards)
    if (
        _is_cancelled(trace, lap.loop.exit.pc)
        or _looks_up(trace, lap.guards)
        or _is_another_order(trace.level.entry, request, lap.loop)
        or _is_sized_afresh(trace.level.entry.frame, request, lap.loop)
    ):
        return False
    if request.call.kind == "confirm" and not _transfers(trace.level.entry.frame, lap.loop):
        return False  # asking again sends nothing
    laps = [event for event in usual.events if isinstance(event, Lap) and event.loop is lap.loop]
    # Success comes round too where the loop goes on until all is filled.
    counts_attempts = trace.ending.name != "resting" and any(means(name, "call.retry") for name in lap.loop.carried)
    failed = trace.level.frame(trace.ending)
    if not lap.loop.endless and _moves_on(request, usual) and not _moves_on(request, failed):
        return True
    return not laps or (counts_attempts and all(_looks_up(trace, each.guards) for each in laps))


def _transfers(frame: Frame, loop: Loop) -> list[Visit]:
    return [each for each in acts(frame) if is_call(each.event, "transfer") and loop.holds(each.top.pc)]


def _moves_on(request: Request, frame: Frame | None) -> bool:
    """Whether a pass changes a variable of its loop that the order is built from, such as an index."""
    assert frame
    steps = (each for each in frame.events if type(each) is Write and each.cell.owner is None)
    return bool(sum(-1 if each.instruction.detail == "-" else 1 for each in steps if each.cell in request.size))


def _is_queued_again(trace: Trace, request: Request, ending: Ending) -> bool:
    """Whether what the order was built from is put back where it was taken from."""
    frames = [frame for level in trace.level.chain() if (frame := level.frame(ending))]
    writes = (visit.event for frame in frames for visit in acts(frame))
    added = [(each.cell, each.value) for each in writes if isinstance(each, Write) and each.how == "insert"]
    added += [each for frame in frames for each in heap.added_to_lists(frame)]
    return any(cell in request.subjects and not request.size.isdisjoint(deep_sources(value)) for cell, value in added)


def _signed_sends(frame: Frame, loop: Loop) -> list[Mark] | None:
    """A chain takes the same signed bytes only once. Where a loop sends such bytes, the places where it signs anew."""
    sends = [callee_of(each.event) for each in _transfers(frame, loop)]
    if not sends or not all(means(name, "call.signed") for name in sends):
        return None
    inside = descendants(event.callee for event in frame.events if isinstance(event, Invoke) and loop.holds(event.pc))
    steps = [(each.routine, step) for each in inside for step in each.routine.code.instructions]
    steps += [(frame.routine, step) for step in frame.routine.code.instructions[loop.head : loop.exit.pc]]
    signing = (
        Mark("fresh", Site(routine.module.name, step.line, routine))
        for routine, step in steps
        if routine.module and step.do is Do.CALL and means(last_name(step.expr), "call.signs")
    )
    return marks(signing, "fresh")


def _is_cancelled(trace: Trace, until: int) -> bool:
    below = (visit for level in trace.level.chain()[:-1] for visit in level.visits(trace.ending))
    return any(
        is_call(visit.event, "cancel") for visit in (*below, *(each for each in trace.visits if each.top.pc < until))
    )


def _is_sized_afresh(frame: Frame, request: Request, loop: Loop) -> bool:
    """Each pass reads what is still held, and sends that."""
    reads = {field.call for field in replies_in(request.size, "position")}
    return any(each.event in reads and loop.holds(each.top.pc) for each in acts(frame))


def _is_another_order(entry: Outside | Invoke | Throw, request: Request, loop: Loop) -> bool:
    variable = entry.frame.routine.code.instructions[loop.head + 1].name
    item = entry.state.variables.get(variable) if loop.each else None
    if item is None or not any(isinstance(atom, Obj | Opaque | str) for atom in item.atoms):
        return False
    own = {mark for mark in marks(item.sources, "pass") if mark.frame is entry.frame}
    named = request.values("request.market") or [value for name, value in request.call.fields if name != "url"]
    return any(not own.isdisjoint(value.sources) for value in named)


def _is_second_attempt(trace: Trace, request: Request, visit: Visit, again: Outside) -> bool:
    if again.kind in ("http", "read") and not again.operation.subject:  # the failed request's own settings, sent again
        given = (atom for name, value in again.fields if name in ("url", "options") for atom in value.atoms)
        return any(isinstance(atom, Opaque) and atom.root == "error" for atom in given)
    if (
        again.kind != request.call.kind
        or again.kind == "confirm"
        or SIGN not in guard_sources(visit)
        or spot(visit) in trace.usual
    ):
        return False
    if _looks_up(trace, visit.guards) or any(
        guard.kind == "loop" and SIGN in guard.value.sources for guard in visit.guards
    ):
        return False
    second = trace.facts.request(again)
    is_conditional = [bool(each.values("request.trigger")) for each in (request, second)]
    if _is_cancelled(trace, visit.top.pc) or is_conditional[0] != is_conditional[1]:
        return False
    if {second.side, request.side} == {"buy", "sell"} or second.is_exit(visit.through) != request.is_exit(
        trace.callers
    ):
        return False
    ours, theirs = (deep_sources(*each.values("request.market")) for each in (request, second))
    is_repeated = again.site == request.call.site and (ours == theirs or not ours.isdisjoint(theirs))
    return is_repeated or not request.size.isdisjoint(second.size)


def _made_in(frame: Frame, loop: Loop) -> Callable[[Mark], bool]:
    inside = descendants(event.callee for event in frame.events if isinstance(event, Invoke) and loop.holds(event.pc))

    def is_made_anew(mark: Mark) -> bool:
        if mark.kind == "pass":  # the loop's own counter
            return mark.frame is frame and mark.pc in (loop.head, loop.head + 1)
        return mark.frame in inside or (mark.frame is frame and loop.holds(mark.pc))

    return is_made_anew


def _made_on_the_way(first: Request, visit: Visit) -> Callable[[Mark], bool]:
    calls = visit.through[:1]
    inside = descendants((call.callee.resumes or call.callee for call in calls), spawns=True)
    handed = deep_sources(*(value for call in calls for value in call.arguments.values()))
    used = frozenset().union(*first.keys)
    return lambda mark: mark.kind != "pass" and (mark not in used or (mark.frame in inside and mark not in handed))


def _renewed(request: Request, is_made_anew: Callable[[Mark], bool]) -> list[Mark]:
    """What makes the key differ between attempts. One key that stays the same is enough."""
    found = [
        list(filter(is_made_anew, marks(key, "fresh", "clock", "pass"))) if not _is_kept(key) else []
        for key in request.keys
    ]
    return [mark for each in found for mark in each] if all(found) else []


def _is_kept(key: Sources) -> bool:
    """`key ??= make()`: the loop carries it from one pass to the next."""
    carried = (cell for cell in cells_in(key) if cell.owner is None and cell.volatile and cell.value)
    return any(marks(cell.value.sources, "fresh") for cell in carried if cell.value)


def _state(trace: Trace, first: Request, second: Request, impact: Node, renewed: list[Mark], loop: Node | None) -> None:
    facts, origin = trace.facts, first.call
    if first.keys and second.keys:
        key = "NewEachTime" if renewed else "Same"
    else:
        key = "Unseen" if first.is_partly_unseen else "NoKey"
    if facts.is_new(origin.site, "resend", trace.ending.name, trace.silence.place, impact, key, second.reduces):
        made = [facts.site(mark.site, "a new key is made for each attempt") for mark in renewed[:1] if mark.site]
        harm = "places it a second time" if origin.kind == "submit" else "moves the money a second time"
        both = facts.trail([impact, facts.site(second.call.site, f"{second.call.label} {harm}")])
        trace.state(
            "Resend",
            both or impact,
            None,
            key=Term(key),
            closes=second.reduces,
            repeatedAt=facts.trail([*filter(None, [loop]), *made]),
        )
