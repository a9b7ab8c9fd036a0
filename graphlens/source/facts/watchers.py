"""Loops and listeners that keep a mirror fresh, and what becomes of them after an error."""

from __future__ import annotations

from graphlens.graph.store import Node
from graphlens.source.facts import endings
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.program import descendants, guard_sources, repeating_loop
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.events import Event, Exit, Invoke, Lap, Outside, Visit, Write, visits
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import Cell, Opaque, marks
from graphlens.source.flow.walks import Ending, Level, climb
from graphlens.source.words import means

_FEEDS = ("position", "balance", "order", "price", "book")


def state_watchers(facts: Facts) -> None:
    fed: dict[Outside, tuple[Write, Claim]] = {}
    for writes in facts.mirrors.writes.values():
        for write, claim in writes:
            if claim.quantity in _FEEDS and facts.program.runs(write.frame):
                calls = {source.call for source in written_sources(write) if isinstance(source, Opaque) and source.call}
                for call in sorted(calls, key=lambda each: each.site.place):
                    if call.kind in ("read", "receive", "subscribe") and (call not in fed or _decision(facts, claim)):
                        fed[call] = write, claim
    for call, (write, claim) in fed.items():
        if (call.kind != "read" or facts.program.recurs(call)) and (decision := _decision(facts, claim)):
            ended = _is_never_reopened(facts, call) if call.kind == "subscribe" else _end_of_loop(facts, call)
            if ended and facts.is_new("watcher", ended):
                _state(facts, call, write, claim, decision, ended)


def _decision(facts: Facts, claim: Claim) -> Visit | None:
    cells = facts.mirrors.cells(claim.mirror)
    for call in facts.program.calls("submit", "transfer"):
        for path in facts.program.paths(call):
            if not cells.isdisjoint(guard_sources(path) | facts.request(call).sources):
                return path
    return None


def _state(facts: Facts, call: Outside, write: Write, claim: Claim, decision: Visit, silence: Node) -> None:
    effect = decision.event
    assert isinstance(effect, Outside)
    near = descendants([write.frame, call.frame, *(each.frame for each in write.frame.callers[:4])])
    stamps = {cell for cell, writes in facts.program.writes.items() if any(each.frame in near and (marks(written_sources(each), "clock") or means(cell.name, "reply.time")) for each in writes)}
    tested = any(marks(guard.value.sources, "clock") and any(isinstance(source, Cell) and (source in stamps or means(source.name, "state.age")) for source in guard.value.sources) for guard in decision.guards)
    facts.state(
        "Watcher",
        after=facts.call(call),
        silence=silence,
        impact=facts.trail([facts.site(write.site, f"`{claim.target}` is no longer refreshed", mirror=facts.mirror(claim.mirror)), facts.site(effect.site, f"{effect.label} is still decided on it")]),
        mirror=facts.mirror(claim.mirror),
        ageTested=tested,
    )


def _end_of_loop(facts: Facts, call: Outside) -> Node | None:
    failures = [each for each in endings.failures(call) if endings.is_raised(each)][:1]
    done = endings.done(call)
    for level, alive in climb(facts.program.machine, Walk(frozenset(), invents=False), call, done, failures, patience=4):
        for ending in list(alive):
            frame = level.frame(ending)
            assert frame
            trace = Trace(facts, level, ending, [done])
            watching = next((each for each in level.chain() if _is_watch(facts, each, done)), None)
            is_beside = watching is not None and level is not watching and _runs_beside(facts, level, ending)
            if not is_beside and (_goes_on(level, ending) or trace.halts or any(isinstance(visit.event, Exit) for visit in trace.visits)):
                alive.remove(ending)
            elif watching and (is_beside or _is_detached(facts, level)):
                catches = [catch for each in level.chain()[: -1 if is_beside else None] for catch in each.catches(ending) if catch.how == "handler"]
                loop = repeating_loop(watching.entry)
                site = watching.entry.site._replace(line=loop.line) if loop else watching.entry.site
                steps = [facts.site(catch.site, f"the handler in {caller_of(catch)} absorbs the error and does not go back") for catch in catches[-1:]]
                return facts.trail([*steps, facts.site(site, f"{caller_of(watching.entry)} ends on its first error")])
    return None


def _is_watch(facts: Facts, level: Level, done: Ending) -> bool:
    """Whether the function goes round for good, and does not itself trade."""
    entry = level.entry
    if not entry.frame.does.isdisjoint(("submit", "transfer")) and entry.frame.routine.module and not any(isinstance(event, Outside) and event.kind == "receive" for event in entry.frame.events):
        return False
    loop, usual = repeating_loop(entry), level.frame(done)
    comes_round = usual is not None and any(isinstance(event, Lap) and event.loop is loop for event in usual.events)
    is_bounded = loop is not None and any(means(name, "call.retry") for name in loop.carried)
    return (comes_round and not is_bounded) or (usual is not None and _reschedules(level, usual.events))


def _reschedules(level: Level, events: list[Event]) -> bool:
    timers = [visit.event for visit in visits(events, depth=2) if isinstance(visit.event, Invoke) and visit.event.trigger == "timer"]
    return any(frame.routine is level.entry.frame.routine for frame in descendants((timer.callee for timer in timers), spawns=True))


def _goes_on(level: Level, ending: Ending) -> bool:
    frame = level.frame(ending)
    assert frame
    if any(isinstance(event, Lap) for event in frame.events) or _reschedules(level, frame.events):
        return True
    routines = {each.entry.frame.routine for each in level.chain()}
    return any(isinstance(visit.event, Invoke) and visit.event.callee.routine in routines and visit.event.callee.routine.module for visit in visits(frame.events, spawns=True, depth=4))


def _is_detached(facts: Facts, level: Level) -> bool:
    """Whether the program goes on without this function."""
    callers = level.entry.frame.callers
    if any(call.how == "spawn" and call.trigger in ("thread", "timer") for call in callers):
        return True
    floats = [call for call in callers if call.how != "spawn" and call.callee.function.is_async and not facts.program.is_waited_in(call, facts.program.survey.frames)]
    return any(call.frame.routine.module and not _ends_with(call) for call in floats)


def _ends_with(call: Invoke) -> bool:
    """Whether it is all that its caller starts, so that nothing trades once it has ended."""
    return any(getattr(atom, "works", None) and call in atom.works for atom in (call.frame.result.atoms if call.frame.result else ())) or (not call.callee.does.isdisjoint(("submit", "transfer")) and call.frame.routine.parent is None)


def _runs_beside(facts: Facts, level: Level, ending: Ending) -> bool:
    """Whether the caller gathers it with other work that never ends, and so never learns that it returned."""
    if level.below is None or level.below.raises(ending):
        return False
    return any(len([work for work in wait.works if isinstance(work, Invoke) and work.frame is level.entry.frame and work.callee.routine.module]) > 1 for wait in facts.program.waits(level.entry))


def _is_never_reopened(facts: Facts, call: Outside) -> Node | None:
    """A plain socket whose closing is not answered by a new one, an exit or a flag."""
    socket = call.receiver.owner if call.receiver else None
    opened = socket.call if isinstance(socket, Opaque) else None
    if opened is None or opened.kind != "connect" or "event" not in call.operation.fixed or facts.program.recurs(opened) and facts.program.has_main:
        return None
    if means(" ".join((socket.package, *socket.path)), "trigger.reconnecting"):  # type: ignore[union-attr]
        return None
    closers = [event for event in facts.program.survey.events(Invoke) if event.how == "spawn" and means(event.topic, "trigger.closed", "reply.error") and event.site.file == call.site.file]
    for visit in visits(list(closers), spawns=True):
        event = visit.event
        if isinstance(event, Exit) or (isinstance(event, Outside) and event.kind == "connect") or (isinstance(event, Write) and bool in map(type, event.value.atoms)):
            return None
        if isinstance(event, Invoke) and event.callee.routine is opened.frame.routine:
            return None
    steps = [facts.site(closer.site, "the end of the stream is only noted") for closer in closers[:2]]
    return facts.trail([*steps, facts.site(call.site, "nothing opens this stream again")])


