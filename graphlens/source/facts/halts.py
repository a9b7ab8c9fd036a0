"""Errors that are raised to stop trading, and whether they do."""

from __future__ import annotations

from collections import Counter

from graphlens.source import ir
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.liveness import is_heeded
from graphlens.source.facts.program import TRADES, acts_before, cells_in, descendants, dominates, guard_sources, is_call
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow import classes
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Event, Exit, Foreign, Frame, Invoke, Lap, Throw, Visit, Write, acts, visits
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import SIGN, Obj, Opaque, Site, Value, flag_of, parts, words_of
from graphlens.source.flow.walks import Ending, climb
from graphlens.source.words import means

MOST_CONTEXTS = 6


def state_fatal_errors(facts: Facts) -> None:
    contexts: Counter[Site] = Counter()
    ending = _classes_that_halt(facts)
    for throw in facts.program.survey.events(Throw):
        contexts[throw.site] += 1
        if (
            contexts[throw.site] <= MOST_CONTEXTS
            and (name := _fatal_name(throw.error, ending))
            and not _halts_first(facts, throw)
            and not _only_refuses(facts, throw, name, ending)
        ):
            raised = Ending("raised", f"raises {name}")
            for level, alive in climb(
                facts.program.machine, Walk(frozenset(), invents=False), throw, None, [raised], 9
            ):
                if alive and _ends_here(Trace(facts, level, raised, [raised]), name):
                    alive.clear()


def _classes_that_halt(facts: Facts) -> set[str]:
    """The names of the classes that a handler answers by ending the process."""
    names: set[str] = set()
    for event in facts.program.survey.events(Exit):
        for guard in event.guards[-1:]:
            step = guard.frame.routine.code.instructions[guard.pc]
            if step.do is Do.CATCH and step.expr:
                names.update(map(last_name, step.expr.items if isinstance(step.expr, ir.Items) else [step.expr]))
            elif isinstance(step.expr, ir.Op) and step.expr.operator == "instance" and guard.holds:
                names.add(last_name(step.expr.operands[1]))
    return names


def _fatal_name(error: Value, ending: set[str]) -> str:
    fields = list(parts(error, depth=1))
    is_said = _says_to_stop(error)
    is_marked = any(means(name, "error.fatal") and flag_of(part) for name, part in fields)
    for atom in error.atoms:
        names = [each.name for each in classes.lineage(atom)] if isinstance(atom, Obj) else []
        is_handled_so = bool(names) and names[0] in ending and not means(names[0], "error.of_setup")
        names += [atom.name] if isinstance(atom, Opaque) and atom.root in ("made", "package") else []
        is_named = any(means(name, "error.fatal") and not means(name, "error.harmless") for name in names)
        if names and (is_said or is_marked or is_named or is_handled_so):
            return names[0]
    return ""


def _says_to_stop(error: Value) -> bool:
    """In its message, or by a code."""
    words = (word for _, part in parts(error, depth=1) for word in words_of(part))
    return any(
        means(word, "error.fatal_text") or (word.isidentifier() and means(word, "error.fatal_code")) for word in words
    )


def _only_refuses(facts: Facts, throw: Throw, name: str, ending: set[str]) -> bool:
    """A breach that is raised by a test which the order has to pass stops that order, and is meant to do no more."""
    if name in ending or not means(name, "error.refusal") or means(name, "state.halt") or _says_to_stop(throw.error):
        return False
    tests = {(guard.site, guard.pc) for guard in throw.guards[-1:]}
    return any((guard.site, guard.pc) in tests for _, path, _ in facts.program.trades for guard in path.guards)


def _is_halt(facts: Facts, event: Event) -> bool:
    claim = facts.mirrors.claim(event)
    return isinstance(event, Exit) or (
        isinstance(event, Write) and claim is not None and claim.says == "halt" and is_heeded(facts.program, event)
    )


def _halts_first(facts: Facts, throw: Throw) -> bool:
    """Whether a kill switch is set before the error is raised, or is the very reason for it."""
    reasons = (cell for guard in throw.guards[-1:] for cell in cells_in(guard.value.sources))
    if any(cell.volatile and means(cell.name, "state.halt") for cell in reasons):
        return True
    return any(_is_halt(facts, visit.event) and dominates(visit.top, throw) for visit in acts_before(throw))


def _ends_here(trace: Trace, name: str) -> bool:
    """State where trading goes on. Gives whether the error's story ends at this level."""
    facts, chain = trace.facts, trace.level.chain()
    throw, frame = chain[0].entry, trace.level.frame(trace.ending)
    assert frame
    if any(_is_halt(facts, visit.event) and visit.event.site != throw.site for visit in trace.visits) or _unschedules(
        frame
    ):
        return True
    if any(_shuts_a_gate(facts, visit) for visit in trace.visits):
        return True
    if _is_raised_again(trace):
        return False
    caught: list[Event] = [
        catch
        for level in chain
        for catch in level.catches(trace.ending)
        if catch.how == "handler"
        or (catch.how == "finally" and level.catches(trace.ending) == [catch] and not level.raises(trace.ending))
    ]
    if last_resort := _process_handler(trace):
        caught.append(last_resort)
    onward = _next_trade(trace, frame, last_resort is not None) if caught else None
    if onward and facts.is_new("fatal", throw.site, caught[-1].site):
        steps = [facts.site(caught[-1].site, f"the handler in {caller_of(caught[-1])} absorbs it")]
        steps += [facts.site(catch.site, f"the handler in {caller_of(catch)} takes it first") for catch in caught[:-1]]
        facts.state(
            "Fatal",
            raisedAt=facts.site(throw.site, f"{caller_of(throw)} raises {name} to stop trading"),
            error=name,
            silence=facts.trail(steps),
            impact=facts.site(onward.site, f"{callee_of(onward)} trades again"),
        )
    return onward is not None


def _shuts_a_gate(facts: Facts, visit: Visit) -> bool:
    """Whether the error leads to the setting of a flag that trades depend on, whatever that is called."""
    write = visit.event
    if not (isinstance(write, Write) and flag_of(write.value) is not None):
        return False
    is_caused = any(SIGN in guard.value.sources for guard in visit.guards[-1:])
    if not (is_caused or SIGN in write.value.sources) or means(write.cell.name, "state.busy"):
        return False
    guards = (guard for _, path, tested in facts.program.trades if write.cell in tested for guard in path.guards)
    return any(write.cell in guard.value.sources and guard.holds != flag_of(write.value) for guard in guards)


def _is_raised_again(trace: Trace) -> bool:
    """Whether a loop over gathered results finds the error among them and raises it."""
    frame = trace.level.frame(trace.ending)
    throws = (visit for visit in visits(frame.events if frame else [], depth=2) if isinstance(visit.event, Throw))
    sure = (
        visit
        for visit in throws
        if any(guard.kind == "loop" and guard.holds for guard in visit.guards)
        and any(guard.kind == "test" and guard.decided and SIGN in guard.value.sources for guard in visit.guards)
    )
    return trace.level.raises(trace.ending) and any(sure)


def _process_handler(trace: Trace) -> Invoke | None:
    """The handler of last resort, where the error leaves a callback and that handler keeps the process going."""
    frame, facts = trace.level.entry.frame, trace.facts
    if not (trace.level.raises(trace.ending) and _is_rerun(frame)):
        return None
    spawns = [call for call in facts.program.survey.events(Invoke) if call.how == "spawn" and call.topic]
    kinds = ("trigger.unhandled", "trigger.uncaught") if frame.function.is_async else ("trigger.uncaught",)
    handlers = next(filter(None, ([call for call in spawns if means(call.topic, kind)] for kind in kinds)), [])
    for event, _ in visits(list(handlers), spawns=True):
        stops = isinstance(event, Foreign) and means(event.callee.name, "call.unschedule", "state.kill")
        if stops or isinstance(event, Throw) or _is_halt(facts, event):
            return None
    return next(iter(handlers), None)


def _is_rerun(frame: Frame) -> bool:
    return any(call.how == "spawn" and call.trigger in ("interval", "listener", "message") for call in frame.callers)


def _next_trade(trace: Trace, frame: Frame, outlived: bool) -> Event | None:
    """A trade in the rest of the function, in its loop's next pass, or in its next call by a timer or a listener."""
    entry = trace.level.entry
    for visit in (each for each in trace.visits if is_call(each.event, *TRADES)):
        if not trace.facts.request(visit.event).is_exit(visit.through) and not trace.is_verified(visit):
            return visit.top
    trades = [visit.top for visit in acts(entry.frame) if is_call(visit.event, *TRADES)]
    for lap in (event for event in frame.events if isinstance(event, Lap)):
        if not any(map(trace.verifies, lap.guards)):
            return next((trade for trade in trades if lap.loop.holds(trade.pc)), None)
    survives = outlived or (frame.result and not trace.level.raises(trace.ending))
    timers = (visit.event for visit in visits(frame.events, depth=2) if getattr(visit.event, "trigger", "") == "timer")
    again = descendants((timer.callee for timer in timers if isinstance(timer, Invoke)), spawns=True)
    is_rerun = _is_rerun(entry.frame) or any(each.routine is entry.frame.routine for each in again)
    return trades[0] if trades and survives and is_rerun else None


def _unschedules(frame: Frame) -> bool:
    calls = (visit for visit in visits(frame.events, depth=3) if SIGN in guard_sources(visit))
    return any(isinstance(call.event, Foreign) and means(call.event.callee.name, "call.unschedule") for call in calls)
