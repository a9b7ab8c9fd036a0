"""Reading a walk: where the ending stopped being visible, and whether anything verified it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from graphlens.graph.store import Node, Term, Values
from graphlens.source.facts import endings
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.program import guard_sources
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import (
    Catch,
    Check,
    Event,
    Exit,
    Foreign,
    Frame,
    Guard,
    Invoke,
    Outside,
    Visit,
    Wait,
    Write,
)
from graphlens.source.flow.values import SIGN, TOLD, Cell, Opaque, Promise, Sources, Value, flag_of, is_constant
from graphlens.source.flow.walks import Ending, Level
from graphlens.source.models import EFFECTS
from graphlens.source.words import means

_CATCHES = {
    "handler": "the handler in {} absorbs the failure",
    "finally": "the finally block in {} runs whether or not it failed",
    "timer": "{} stops waiting, and the request runs on",
}


class Silence(NamedTuple):
    #: Handler, Timer, DroppedValue or NoWait.
    how: str
    level: Level
    catch: Catch | None

    @property
    def place(self) -> tuple[str, int]:
        return (self.catch or self.level.entry).site.place


def spot(visit: Visit) -> tuple[object, ...]:
    """Tells a visit from others, and is the same under every ending."""
    event = visit.event
    return visit.top.pc, event.site, event.cell.name if isinstance(event, Write) else ""


class Trace:
    """One level under one ending, set against success."""

    def __init__(self, facts: Facts, level: Level, ending: Ending, successes: list[Ending]) -> None:
        self.facts = facts
        self.level = level
        self.ending = ending
        self.successes = successes
        self.visits = level.visits(ending)

    def at(self, level: Level) -> Trace:
        return self if level is self.level else Trace(self.facts, level, self.ending, self.successes)

    @property
    def callers(self) -> list[Event]:
        """The calls that lead down to the origin, the outermost first."""
        return [level.entry for level in reversed(self.level.chain()[1:])]

    @cached_property
    def usual(self) -> dict[tuple[object, ...], Visit]:
        """What happens here after a success."""
        found = [visit for ending in self.successes for visit in self.level.visits(ending)]
        claiming = [visit for visit in found if self.facts.mirrors.claim(visit.event)]
        return {spot(visit): visit for visit in (*found, *claiming)}

    @cached_property
    def skipped_quantities(self) -> set[str]:
        """Those that this function books after a success, and does not touch after this ending."""
        ours, theirs = (
            {claim.quantity for visit in visits if (claim := self.facts.mirrors.claim(visit.event))}
            for visits in (self.visits, self.usual.values())
        )
        return theirs - ours - {""}

    def is_usual(self, visit: Visit) -> bool:
        """Whether success leads here as well, and, for a write, with the same claim."""
        other = self.usual.get(spot(visit))
        claims = (self.facts.mirrors.claim(each.event) for each in (visit, other or visit))
        return other is not None and len({claim and claim.says for claim in claims}) == 1

    @cached_property
    def _recorded(self) -> dict[Cell, int]:
        """The cells whose content shows the ending, each with the instruction of this level from which it does."""
        found: dict[Cell, int] = {}
        for level in reversed(self.level.chain()):
            ours, theirs = (_writes(level, ending) for ending in (self.ending, self.successes[0]))
            for cell, pc, _ in (ours ^ theirs) | {each for each in ours if each[2] is TOLD}:
                found[cell] = min(found.get(cell, pc), pc if level is self.level else -1)
        return found

    def shows_ending(self, sources: Sources, pc: int) -> bool:
        return any(noted < pc and cell in sources for cell, noted in self._recorded.items())

    def verifies(self, guard: Guard, pc: int | None = None) -> bool:
        """Whether a test could go either way on what the venue said, or on what was noted of it."""
        if guard.decided or (guard in self.level.entry.guards):
            return False
        sources = guard.value.sources
        is_here = guard.frame.resumes is self.level.entry.frame
        pc = guard.pc if is_here else self.level.entry.frame.routine.code.end if pc is None else pc
        return SIGN in sources or self.shows_ending(sources, pc) or (not guard.frame.scratch and self.confirms(sources))

    def is_verified(self, visit: Visit) -> bool:
        return any(self.verifies(guard, visit.top.pc) for guard in visit.guards)

    def confirms(self, sources: Sources) -> bool:
        """Whether something depends on a read that was made after the call."""
        later = self.later_reads
        return bool(later) and any(isinstance(source, Opaque) and source.call in later for source in sources)

    @cached_property
    def later_reads(self) -> set[Outside]:
        calls = (visit.event for visit in self.visits if isinstance(visit.event, Outside))
        confirming = self.level.walk.confirmed_by
        return {call for call in calls if call.operation.subject in confirming or call.kind == "confirm"}

    def is_resync(self, visit: Visit) -> bool:
        """Whether it is part of a function that only reads the truth afresh."""
        called = (call.callee for call in visit.through if not call.callee.scratch)
        return any(
            (frame.does & self.level.walk.confirmed_by or _is_named_to_reload(frame)) and frame.does.isdisjoint(EFFECTS)
            for frame in called
        )

    @cached_property
    def halts(self) -> bool:
        """Whether this ending, unlike success, stops trading or is noted as doubt."""
        for visit in self.visits:
            claim = self.facts.mirrors.claim(visit.event)
            if claim and claim.says in ("halt", "doubt") and (not self.is_usual(visit) or self.is_led_to(visit)):
                return True
            if isinstance(visit.event, Exit) and SIGN in guard_sources(visit):
                return True
        return False

    def is_led_to(self, visit: Visit) -> bool:
        """Whether this ending surely passes a test that a success only may."""
        open_tests = {guard.site for guard in self.usual[spot(visit)].guards if not guard.decided}
        return any(guard.decided and guard.site in open_tests for guard in visit.guards)

    @cached_property
    def silence(self) -> Silence:
        """The highest place at which the ending could still be told from success."""
        level, ending = self.level, self.ending
        while level.below and not (level.below.tells(ending) or _drops_a_verdict(level.entry)):
            level = level.below
        timers = (catch for each in level.chain() for catch in each.catches(ending) if catch.how == "timer")
        if timer := next(timers, None):
            return Silence("Timer", level, timer)
        if catches := level.catches(ending):
            return Silence("Handler", level, max(reversed(catches), key=lambda catch: catch.how == "handler"))
        if level.entry.frame.routine.module is None and level.below:  # the prelude only passes results on
            return self.at(level.below).silence
        arrives_raised = level.below.raises(ending) if level.below else endings.is_raised(ending)
        entry = level.entry
        if arrives_raised and level.below and isinstance(entry, Invoke) and not entry.callee.function.is_async:
            below = level.below.outcome(ending)
            if below and below.result and not any(isinstance(atom, Promise) for atom in below.result.atoms):
                return self.at(level.below).silence  # it is raised on some ways, and this is one of the others
        return Silence("NoWait" if arrives_raised else "DroppedValue", level, None)

    @cached_property
    def absorbers(self) -> list[Catch]:
        """The handlers that took the failure and did not raise it on, the lowest first."""
        levels = (level for level in self.level.chain() if not level.raises(self.ending))
        return [catch for level in levels for catch in level.catches(self.ending)[-1:] if catch.how != "finally"]

    def cite_catch(self, catch: Catch) -> Node:
        return self.facts.site(catch.site, _CATCHES[catch.how].format(caller_of(catch)))

    def _cite_silence(self) -> list[Node]:
        facts, silence = self.facts, self.silence
        entry = silence.level.entry
        if silence.catch:
            steps = [self.cite_catch(silence.catch)]
        elif silence.how == "NoWait":
            steps = [facts.site(entry.site, f"{caller_of(entry)} does not wait for {callee_of(entry)}")]
        else:
            frame = silence.level.frame(self.ending)
            checks = (event for event in (frame.events if frame else ()) if isinstance(event, Check))
            tests = [check for check in checks if SIGN in check.guard.value.sources and _is_statement(check)]
            verb = "goes on whatever" if tests else "does not test what"
            steps = [facts.site(entry.site, f"{caller_of(entry)} {verb} {callee_of(entry)} returns")]
            steps += [facts.site(test.site, "this test does not stop it") for test in tests[:2]]
        return [*steps, *map(self.cite_catch, reversed(self.absorbers[-2:]))]

    def state(self, kind: str, impact: Node, visit: Visit | None, *first: Node, **more: Values) -> Node:
        """State what this ending leads to. `first` are steps that tell the silence better."""
        facts, chain = self.facts, self.level.chain()
        origin, through = chain[0].entry, visit.through if visit else ()
        assert isinstance(origin, Outside)
        silence = facts.trail([*first, *self._cite_silence()])
        above = [level.entry for level in chain[chain.index(self.silence.level) + 1 :]]
        calls = (*self.callers, *through)
        return facts.state(
            kind,
            after=facts.call(origin),
            ending=Term(self.ending.name.title()),
            failure=self.ending.text,
            guessedEnding=self.ending.guessed,
            hiddenBy=Term(self.silence.how),
            silence=silence,
            fault=silence and facts.graph.links(silence, "step")[0].partition("#")[0],
            callee=callee_of(self.silence.level.entry),
            via=facts.route([*above, *through[1:]]),
            impact=impact,
            linkedByName=origin.guessed or any(isinstance(call, Invoke) and call.guessed for call in calls),
            **more,
        )


def _is_named_to_reload(frame: Frame) -> bool:
    """It is given nothing to write, so it asks a client that no model knows."""
    is_given = len(frame.arguments.values()) > (frame.function.receiver == "first")
    return (
        means(frame.function.name, "call.reloads")
        and not is_given
        and any(type(each) in (Wait, Foreign) for each in frame.events)
    )


def _drops_a_verdict(call: Event) -> bool:
    """Whether a function that answers true or false is called as a statement. That is a fault of its own."""
    if not isinstance(call, Invoke) or call.callee.routine.module is None or call.frame.routine.module is None:
        return False
    answers = {flag_of(value) for _, value in call.callee.returns}
    code = call.frame.routine.code
    last = call.pc + (code.after(call.pc).do is Do.AWAIT)
    name = code.instructions[last].name
    return answers >= {True, False} and (not name or (name[0] == "%" and name not in repr(code.after(last).expr)))


def _is_statement(check: Check) -> bool:
    """Whether it is an `if`, rather than a choice within an expression."""
    following = check.frame.routine.code.after(check.pc)
    return not (following.do is Do.ASSIGN and following.name.startswith("%%"))


def _writes(level: Level, ending: Ending) -> set[tuple[Cell, int, object]]:
    """Each write to something other than a local or a count of attempts, with what the ending has left in its value."""

    def trace_in(value: Value) -> object:
        return TOLD if TOLD in value.sources else value.atoms if SIGN in value.sources and is_constant(value) else None

    writes = ((visit.event, visit.top.pc) for visit in level.visits(ending) if isinstance(visit.event, Write))
    return {
        (write.cell, pc, trace_in(write.value))
        for write, pc in writes
        if write.cell.owner is not None and not (write.how == "add" and means(write.cell.name, "call.retry"))
    }
