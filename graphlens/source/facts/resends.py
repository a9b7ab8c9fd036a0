"""Where an order that may have been accepted is sent again, and under which key."""

from __future__ import annotations

from graphlens.graph.store import Node, Term
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.program import descendants
from graphlens.source.facts.requests import Request
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.code import Loop
from graphlens.source.flow.events import Guard, Invoke, Lap, Outside, Visit, visits
from graphlens.source.flow.values import SIGN, TOLD, Mark, Obj, Opaque, deep_sources, marks
from graphlens.source.words import means

_NEW_EACH_TIME = ("fresh", "clock", "pass")


def state_resends(facts: Facts, request: Request, trace: Trace) -> None:
    if trace.ending.name not in ("ambiguous", "stalled", "resting") or (trace.ending.name == "resting" and request.is_immediate):
        return
    frame = trace.level.frame(trace.ending)
    assert frame
    for lap in (event for event in frame.events if isinstance(event, Lap)):
        if _is_retry(request, trace, lap):
            entry = trace.level.entry
            text = f"{caller_of(entry)} comes round and calls {callee_of(entry)} again" if entry.frame.routine.module else "it is sent again"
            loop = facts.site(entry.site._replace(line=lap.loop.line) if entry.frame.routine.module else entry.site, "the loop tries again")
            _state(facts, request, request, trace, facts.site(entry.site, text), _made_in_loop(trace, lap.loop, request), loop)
    for visit in visits(frame.events, "outside", spawns=True, depth=6):
        again = visit.event
        if isinstance(again, Outside) and _is_second_attempt(facts, request, trace, visit, again):
            second = request if again.kind == "http" else facts.request(again)
            impact = facts.site(visit.top.site, f"{callee_of(visit.top)} sends it again")
            _state(facts, request, second, trace, impact, _made_on_the_way(request, second, visit), None)


def _looks_up(trace: Trace, guards: tuple[Guard, ...]) -> bool:
    return any(not guard.decided and (TOLD in guard.value.sources or not guard.value.sources.isdisjoint(trace.recorded)) for guard in guards if guard.frame.scratch or guard.kind == "passed")


def _is_retry(request: Request, trace: Trace, lap: Lap) -> bool:
    """Whether it is the ending that makes the loop come round, for the same order."""
    if _looks_up(trace, lap.guards) or _is_cancelled(trace) or _is_another_order(request, trace, lap.loop):
        return False
    usual = trace.level.frame(trace.successes[0])
    laps = [event for event in (usual.events if usual else ()) if isinstance(event, Lap) and event.loop is lap.loop]
    if not laps:
        return usual is not None
    counts_attempts = any(means(name, "call.retry") for name in lap.loop.carried)
    return counts_attempts and trace.ending.name != "resting" and all(any(TOLD in guard.value.sources and not guard.decided for guard in each.guards) for each in laps)


def _is_cancelled(trace: Trace) -> bool:
    calls = (visit.event for level in trace.level.chain() for visit in level.visits(trace.ending))
    return any(isinstance(call, Outside) and call.kind == "cancel" for call in calls)


def _is_another_order(request: Request, trace: Trace, loop: Loop) -> bool:
    entry = trace.level.entry
    item = entry.state.variables.get(entry.frame.routine.code.instructions[loop.head + 1].name) if loop.each else None
    if item is None or not any(isinstance(atom, Obj | Opaque | str) for atom in item.atoms):
        return False
    own = {mark for mark in marks(item.sources, "pass") if mark.frame is entry.frame}
    named = request.values("request.market") or [value for name, value in request.call.fields if name not in ("url", "options")]
    return any(not own.isdisjoint(value.sources) for value in named)


def _is_second_attempt(facts: Facts, request: Request, trace: Trace, visit: Visit, again: Outside) -> bool:
    if again.kind == "http":  # the failed request's own settings, sent once more
        return any(SIGN in value.sources and any(getattr(atom, "root", "") == "error" for atom in value.atoms) for name, value in again.fields if name in ("url", "options"))
    if again.kind != request.call.kind or not any(SIGN in guard.value.sources for guard in visit.guards):
        return False
    usual = trace.level.frame(trace.successes[0])
    if usual is None or any(event.pc == visit.top.pc for event in usual.events):
        return False
    if _looks_up(trace, visit.guards) or trace.is_verified(visit) and not visit.spawned or _is_cancelled(trace):
        return False
    second = facts.request(again)
    if second.side != request.side and second.side and request.side:
        return False
    if second.is_exit(visit.through) != request.is_exit(level.entry for level in reversed(trace.level.chain()[1:])):
        return False
    markets = [deep_sources(*each.values("request.market")) for each in (request, second)]
    return again.site == request.call.site and (markets[0] == markets[1] or not markets[0].isdisjoint(markets[1])) or not request.size.isdisjoint(second.size)


def _made_in_loop(trace: Trace, loop: Loop, request: Request) -> list[Mark]:
    frame = trace.level.entry.frame
    inside = descendants(event.callee for event in frame.events if isinstance(event, Invoke) and loop.holds(event.pc))
    return _renewed(request, lambda mark: (mark.frame in inside and mark.kind != "pass") or (mark.frame is frame and loop.holds(mark.pc) and (mark.kind != "pass" or mark.pc <= loop.head + 1)))


def _made_on_the_way(request: Request, second: Request, visit: Visit) -> list[Mark]:
    inside = descendants(call.callee for call in visit.through[:1])
    handed = deep_sources(*visit.through[0].arguments.values()) if visit.through else frozenset()
    first = deep_sources(*request.keys)
    return _renewed(second, lambda mark: mark.kind != "pass" and (mark not in first and not _has_twin(mark, first) or (mark.frame in inside and mark not in handed)))


def _has_twin(mark: Mark, others: frozenset[object]) -> bool:
    return mark.frame is not None and not mark.frame.scratch and any(isinstance(other, Mark) and other is mark for other in others)


def _renewed(request: Request, is_inside: object) -> list[Mark]:
    """What makes the key differ between attempts. One key that stays the same is enough."""
    found = [[mark for mark in marks(deep_sources(key), *_NEW_EACH_TIME) if is_inside(mark)] for key in request.keys]  # type: ignore[operator]
    return [mark for each in found for mark in each] if all(found) else []


def _state(facts: Facts, request: Request, second: Request, trace: Trace, impact: Node, renewed: list[Mark], loop: Node | None) -> None:
    origin = request.call
    key = "None" if not (request.keys and second.keys) else "NewEachTime" if renewed else "Same"
    if key == "None" and request.is_partly_unseen:
        key = "Unseen"
    if not facts.is_new(origin.site, "resend", trace.ending.name, trace.silence.place, impact, key):
        return
    made = [facts.site(mark.site, "a new key is made for each attempt") for mark in renewed[:1] if mark.site]
    sent = facts.site(origin.site, f"{origin.label} places it a second time" if origin.kind == "submit" else f"{origin.label} moves the money a second time")
    node = trace.state(origin, "Resend", facts.trail([impact, sent]) or impact, None, key=Term(key))
    facts.graph.add(node, repeatedAt=facts.trail([*made, *([loop] if loop else [])]))
