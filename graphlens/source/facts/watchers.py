"""Loops and listeners that keep a mirror fresh, and what becomes of them after an error."""

from __future__ import annotations

from itertools import chain

from graphlens.graph.store import Node
from graphlens.source.facts import endings
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.claims import lowers
from graphlens.source.facts.liveness import is_heeded
from graphlens.source.facts.mirrors import Claim, Mirror, written_sources
from graphlens.source.facts.program import (
    ACCOUNT,
    TRADES,
    cells_in,
    descendants,
    guard_sources,
    is_call,
    messages_in,
    repeating_loop,
    replies_in,
    steps_of,
)
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import (
    Check,
    Event,
    Exit,
    Foreign,
    Frame,
    Guard,
    Invoke,
    Lap,
    Outside,
    Pause,
    Visit,
    Write,
    acts,
    visits,
)
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import SIGN, TOLD, Cell, Opaque, Promise, computed, flag_of, marks
from graphlens.source.flow.walks import Ending, Level, climb
from graphlens.source.words import means

_NORMAL_CLOSURE = 1000


def state_watchers(facts: Facts) -> None:
    program = facts.program
    decisions: dict[Mirror, Visit | None] = {}
    fed: dict[Outside, tuple[Write, Claim, Visit]] = {}
    for write, claim in facts.mirrors.claims("position", "balance", "order", "price", "book"):
        if claim.mirror not in decisions:
            decisions[claim.mirror] = _decision(facts, claim.mirror)
        if (decision := decisions[claim.mirror]) and program.runs(write.frame):
            for call in _feeders(write):
                fed.setdefault(call, (write, claim, decision))
    for call, (write, claim, decision) in fed.items():
        if call.kind == "subscribe":
            ended = _is_never_reopened(facts, call)
        else:
            ended = _end_of_loop(facts, call) if call.kind == "receive" or _is_polled(facts, call) else None
        if (
            ended
            and not _is_supervised(facts, call)
            and facts.is_new("watcher", (facts.graph.links(ended, "step") or [ended])[-1])
        ):
            _state(facts, call, write, claim, decision, ended)


def _is_supervised(facts: Facts, call: Outside) -> bool:
    """Whether the end of the task that watches is answered, by a callback or by whoever asks if it still runs."""
    program = facts.program
    routines = {
        step.frame.routine
        for path in program.paths(call)
        for step in steps_of(path)
        if step.frame.does.isdisjoint(TRADES)
    }
    told = [
        each for each in program.survey.events(Invoke) if each.how == "spawn" and means(each.topic, "call.when_done")
    ]
    asking = (check.frame for check in program.survey.events(Check) if marks(check.guard.value.sources, "ended"))
    asked = [each for frame in asking for each in frame.events if marks(guard_sources(Visit(each, ())), "ended")]
    for event, through in visits([*told, *asked], spawns=True, depth=4):
        claim = facts.mirrors.claim(event)
        restarts = isinstance(event, Invoke) and event.callee.routine in routines and event not in told
        if restarts or isinstance(event, Exit) or (claim and claim.says == "halt" and through):
            return True
    return False


def _feeders(write: Write) -> list[Outside]:
    sources = written_sources(write)
    parts_ = (*messages_in(sources), *replies_in(sources, *ACCOUNT, "price", "book"))
    return list(dict.fromkeys(part.call for part in parts_ if part.call))


def _decision(facts: Facts, mirror: Mirror) -> Visit | None:
    cells = facts.mirrors.cells(mirror)
    trades = facts.program.trades
    return next((path for call, path, tested in trades if cells & tested or cells & facts.request(call).sources), None)


def _is_polled(facts: Facts, read: Outside) -> bool:
    """Whether it is read by a loop or a timer that does not itself trade."""
    steps = (step for path in facts.program.paths(read) for step in (*path.through, read))
    return any(
        _watches(step) or any(call.trigger in ("timer", "interval") for call in step.frame.callers) for step in steps
    )


def _watches(step: Event) -> bool:
    loop = repeating_loop(step)
    if loop is None or any(means(name, "call.retry") for name in loop.carried):
        return False
    receives = any(is_call(event, "receive") for event in step.frame.events)
    return receives or not any(is_call(each.event, *TRADES) and loop.holds(each.top.pc) for each in acts(step.frame))


def _state(facts: Facts, call: Outside, write: Write, claim: Claim, decision: Visit, silence: Node) -> None:
    effect, mirror = decision.event, facts.mirror(claim.mirror)
    assert isinstance(effect, Outside)
    near = descendants([write.frame, call.frame, *(each.frame for each in write.frame.callers[:4])])
    deciding = {step.frame for step in steps_of(decision) if marks(guard_sources(Visit(step, ())), "clock")}

    def is_stamp(cell: Cell) -> bool:
        if any(each.frame in deciding and each.frame is not write.frame for each in facts.program.writes.get(cell, ())):
            return False  # the loop that trades renews it
        writes = (each for each in facts.program.writes.get(cell, ()) if each.frame in near)
        is_time = means(cell.name, "reply.time")
        return means(cell.name, "state.age") or any(is_time or marks(written_sources(each), "clock") for each in writes)

    tests = [guard.value.sources for guard in decision.guards]
    steps = [
        facts.site(write.site, f"`{claim.target}` is no longer refreshed", mirror=mirror),
        facts.site(effect.site, f"{effect.label} is still decided on it"),
    ]
    facts.state(
        "Watcher",
        after=facts.call(call),
        silence=silence,
        impact=facts.trail(steps),
        mirror=mirror,
        ageTested=any(marks(sources, "clock") and any(map(is_stamp, cells_in(sources))) for sources in tests),
        endTested=any(marks(sources, "ended") for sources in tests),
    )


def _end_of_loop(facts: Facts, call: Outside) -> Node | None:
    failures = [each for each in endings.failures(call) if endings.is_raised(each)][:1]
    done = endings.done(call)
    for level, alive in climb(
        facts.program.machine, Walk(frozenset(), invents=False), call, done, failures, patience=4
    ):
        for ending in list(alive):
            trace = Trace(facts, level, ending, [done])
            if stop := _stops_own_interval(trace):
                text = f"{caller_of(level.entry)} stops its own timer on its first error"
                return facts.site(stop.site, text)
            watching = next((each for each in level.chain() if _is_watch(each, done)), None)
            is_beside = watching is not None and _runs_beside(trace)
            is_left = watching is not None and watching is not level and _is_left_running(facts, level.entry)
            exits = not is_left and any(isinstance(each.event, Exit) for each in trace.visits)
            if not is_beside and (_goes_on(trace) or _stops_trading(trace) or exits):
                alive.remove(ending)
            elif watching and (is_beside or is_left or _is_detached(facts, level.entry.frame)):
                entry, loop = watching.entry, repeating_loop(watching.entry)
                text = "the handler in {} absorbs the error and does not go back"
                steps = [facts.site(catch.site, text.format(caller_of(catch))) for catch in trace.absorbers[:1]]
                site = entry.site._replace(line=loop.line) if loop else entry.site
                return facts.trail([*steps, facts.site(site, f"{caller_of(entry)} ends on its first error")])
    return None


def _stops_trading(trace: Trace) -> bool:
    """Whether the end leads to an exit, or raises a flag that the ways to a trade heed."""
    for visit in trace.visits:
        event, claim = visit.event, trace.facts.mirrors.claim(visit.event)
        if isinstance(event, Exit) and SIGN in guard_sources(visit):
            return True
        if isinstance(event, Write) and is_heeded(trace.facts.program, event):
            is_own = SIGN in guard_sources(visit) and (lowers(event) or flag_of(event.value))
            if is_own or (claim and claim.says in ("halt", "doubt")):
                return True
    return False


def _stops_own_interval(trace: Trace) -> Event | None:
    """The call by which a failure clears the interval that polls, where nothing else is stopped, flagged or started."""
    frame, rest = trace.level.entry.frame, trace.level.frame(trace.ending)
    own = {(call.frame, call.pc) for call in frame.callers if call.trigger == "interval"}
    if not (own and rest and frame.does.isdisjoint(TRADES)) or trace.halts:
        return None
    stop = None
    for visit in visits(rest.events, depth=4):
        event = visit.event
        is_flag = isinstance(event, Write) and bool in map(type, event.value.atoms)
        if is_flag or isinstance(event, Exit) or (isinstance(event, Invoke) and event.how == "spawn"):
            return None
        if isinstance(event, Foreign) and means(event.callee.name, "call.unschedule"):
            surveyed = (each for each in trace.facts.program.survey.events(Foreign) if each.site == event.site)
            handles = computed(*(each.arguments.at(0) for each in surveyed))
            handles = computed(handles, *(cell.value for cell in cells_in(handles.sources) if cell.value))
            cleared = {(mark.frame, mark.pc) for mark in marks(handles.sources, "interval")}
            if not (cleared and cleared <= own):
                return None
            is_counted = any(
                marks(guard.value.sources, "order", "equal") for guard in visit.guards if not guard.decided
            )
            if SIGN in guard_sources(visit) and not is_counted:
                stop = event
    return stop


def _is_watch(level: Level, done: Ending) -> bool:
    """Whether the function comes round again, or sets a timer to, whenever the call succeeds."""
    usual = level.frame(done)
    if usual is None:
        return False
    # A loop that the answer can end only waits for something.
    laps = [event for event in usual.events if isinstance(event, Lap)]
    tests = (guard for lap in laps for guard in lap.guards if guard.kind == "test" and guard.until >= lap.loop.exit.pc)
    comes_round = bool(laps) and not (
        usual.result and any(TOLD in test.value.sources and not test.decided for test in tests)
    )
    return (comes_round and _watches(level.entry)) or (
        level.entry.frame.does.isdisjoint(TRADES) and _reschedules(level, usual)
    )


def _reschedules(level: Level, rest: Frame) -> bool:
    calls = (visit.event for visit in visits(rest.events, depth=2))
    timers = [call.callee for call in calls if isinstance(call, Invoke) and call.trigger == "timer"]
    return any(frame.routine is level.entry.frame.routine for frame in descendants(timers, spawns=True))


def _goes_on(trace: Trace) -> bool:
    rest = trace.level.frame(trace.ending)
    assert rest
    if any(isinstance(event, Lap) for event in rest.events) or _reschedules(trace.level, rest):
        return True
    routines = {level.entry.frame.routine for level in trace.level.chain() if level.entry.frame.routine.module}
    calls = (visit.event for visit in visits(rest.events, "outside", spawns=True, depth=4))
    return any(isinstance(call, Invoke) and call.callee.routine in routines for call in calls)


def _is_detached(facts: Facts, frame: Frame) -> bool:
    """Whether the program goes on without this function."""
    for call in frame.callers:
        if call.how == "spawn":
            if call.trigger in ("thread", "timer"):
                return True
        elif _is_task(call) and call not in facts.program.waiters and not _is_all_there_is(call):
            return True
    return False


def _is_left_running(facts: Facts, call: Event) -> bool:
    """Whether only a chained handler hears of its end, while its caller goes on."""
    if not (isinstance(call, Invoke) and call.frame.routine.module and _is_task(call)):
        return False
    return facts.program.floats(call) and not _is_all_there_is(call)


def _is_task(call: Invoke) -> bool:
    """A generator is async too, but it runs only as its caller draws on it."""
    return call.callee.function.is_async and not any(isinstance(event, Pause) for event in call.callee.events)


def _is_all_there_is(call: Invoke) -> bool:
    """Whether its end is passed on, or leaves nothing that trades."""
    returned = call.frame.result.atoms if call.frame.result else ()
    is_main = call.frame.routine.parent is None and not call.callee.does.isdisjoint(TRADES)
    return is_main or any(isinstance(atom, Promise) and call in atom.works for atom in returned)


def _runs_beside(trace: Trace) -> bool:
    """Whether the caller gathers it with other work that never ends, and so never learns that it returned."""
    level = trace.level
    # A gathering that collects failures, rather than raising the first, hides a death as well.
    collects = any(
        catch.how == "handler"
        and catch.instruction.do is Do.CALL
        and means(last_name(catch.instruction.expr), "call.gathers")
        for catch in level.catches(trace.ending)
    )
    if level.below is None or (level.below.raises(trace.ending) and not collects):
        return False
    waits = trace.facts.program.waits(level.entry)
    started = (
        [work for work in wait.works if isinstance(work, Invoke) and work.frame is level.entry.frame] for wait in waits
    )
    return any(sum(work.callee.routine.module is not None for work in works) > 1 for works in started)


def _closed_cleanly(guard: Guard) -> bool:
    sources = guard.value.sources
    is_normal = any(mark.operands[-1].atoms == (_NORMAL_CLOSURE,) for mark in marks(sources, "equal"))
    return guard.holds and (is_normal or any(means(cell.name, "trigger.clean") for cell in cells_in(sources)))


def _is_consulted(facts: Facts, cell: Cell) -> bool:
    """Whether anything tests it, or may do so from outside."""
    program = facts.program
    returned = (frame.result.sources for frame in program.survey.frames if frame.result)
    tested = (check.guard.value.sources for check in program.survey.events(Check))
    return any(cell in sources for sources in chain(tested, () if program.has_main else returned))


def _is_never_reopened(facts: Facts, call: Outside) -> Node | None:
    """A plain socket whose closing is not answered by a new one, an exit or a flag."""
    socket = call.receiver.owner if call.receiver else None
    opened = socket.call if isinstance(socket, Opaque) and "event" in call.operation.fixed else None
    # Other libraries take the handlers first, and connect in a call that lasts as long as the connection.
    later = (
        each
        for each in facts.program.calls("connect")
        if each.operation.library == call.operation.library and not each.operation.parameters
    )
    opened = opened or next((each for each in later if each.site.file == call.site.file), None)
    if not (opened and opened.kind == "connect" and opened.receiver):
        return None
    is_automatic = means(
        " ".join((opened.receiver.package, *opened.receiver.path, *dict(opened.fields))), "trigger.reconnecting"
    )
    ways = (way for caller in opened.frame.callers for way in facts.program.paths(caller))
    is_choosy = any(_closed_cleanly(guard) for way in ways for guard in way.guards)
    is_repeated = facts.program.has_main and facts.program.recurs(opened) and not is_choosy
    if is_automatic or repeating_loop(opened) or is_repeated:
        return None
    spawns = (event for event in facts.program.survey.events(Invoke) if event.how == "spawn")
    closers = [
        each
        for each in spawns
        if means(each.topic, "trigger.closed", "reply.error") and each.site.file == call.site.file
    ]
    for event in (
        visit.event for visit in visits(list(closers), spawns=True) if not any(map(_closed_cleanly, visit.guards))
    ):
        is_flag = isinstance(event, Write) and _is_consulted(facts, event.cell)
        reopens = isinstance(event, Invoke) and event.callee.routine is opened.frame.routine
        if is_flag or reopens or isinstance(event, Exit) or is_call(event, "connect"):
            return None
    steps = [facts.site(closer.site, "the end of the stream is only noted") for closer in closers[:2]]
    return facts.trail(
        [
            *steps,
            facts.site(opened.site, "it is opened only once"),
            facts.site(call.site, "nothing opens this stream again"),
        ]
    )
