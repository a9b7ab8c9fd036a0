"""Follows one call's endings from the call up through its callers, a function at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from graphlens.source.flow import frames
from graphlens.source.flow.events import (
    Catch,
    Event,
    Frame,
    Guard,
    Invoke,
    Outcome,
    Outside,
    Settle,
    Throw,
    Visit,
    visits,
)
from graphlens.source.flow.machine import Machine, Walk
from graphlens.source.flow.scripts import Script
from graphlens.source.flow.values import CONSTANTS, SIGN, SIGNED, STALLED, Obj, Promise, Value, is_constant, parts

MOST_LEVELS = 120
MOST_CALLERS = 24


@dataclass(frozen=True, eq=False)
class Ending:
    #: done, resting, refused, throttled, ambiguous, stalled, empty, lacking or raised.
    name: str
    #: As a finding tells it: "times out".
    text: str = ""
    script: Script | None = None
    #: Whether it is only a guess that the call can end so.
    guessed: bool = False


@dataclass(eq=False)
class Level:
    """One function on the way up, taken up at its call of the level below."""

    machine: Machine
    walk: Walk
    entry: Outside | Invoke | Throw
    below: Level | None
    #: The ending that the others are compared with.
    success: Ending | None
    _frames: dict[object, Frame | None] = field(default_factory=dict)
    _visits: dict[Frame, list[Visit]] = field(default_factory=dict)

    def chain(self) -> list[Level]:
        """This level and those below it, the lowest first."""
        return [*self.below.chain(), self] if self.below else [self]

    def frame(self, ending: Ending) -> Frame | None:
        """The rest of the function under an ending. Endings that arrive looking alike share it."""
        if ending not in self._frames:
            given = self.below.outcome(ending) if self.below else None
            is_plain = given and given.result and not (given.error or given.passed or given.settles) and is_constant(given.result)
            key = given if is_plain else ending
            if key not in self._frames:
                self._frames[key] = self._resume(ending, given) if given or not self.below else None
            self._frames[ending] = self._frames[key]
        return self._frames[ending]

    def _resume(self, ending: Ending, given: Outcome | None) -> Frame | None:
        entry, state = self.entry, self.entry.state
        forced: Any = given or ending.script
        if isinstance(entry, Throw):
            sign = Guard(entry.site, entry.frame, entry.pc, entry.pc + 1, Value((True,), SIGNED), True, True, start=entry.pc + 1)
            state = replace(state, guards=(*state.guards, sign))
        self.machine.walk = self.walk
        self.walk.budget = Walk.BUDGET
        try:
            return frames.resume(self.machine, entry, state, None if isinstance(entry, Throw) else (entry, forced))
        finally:
            self.machine.walk = None

    def outcome(self, ending: Ending) -> Outcome | None:
        frame = self.frame(ending)
        if frame is None:
            return None
        earlier = self.below.outcome(ending) if self.below and self.machine.has_executors else None
        later = (visit.event for visit in visits(frame.events, depth=4, spawns=True, only_scratch=True)) if self.machine.has_executors else ()
        settles = (*(earlier.settles if earlier else ()), *(event for event in later if isinstance(event, Settle)))
        if frame.result is None and frame.error is None:
            return None
        return Outcome(frame.result, frame.error, frame.passed, settles)

    def visits(self, ending: Ending | None) -> list[Visit]:
        """All that happens in the rest of the function, in order."""
        frame = self.frame(ending) if ending else None
        if frame is None:
            return []
        if frame not in self._visits:
            self._visits[frame] = list(visits(frame.events, depth=6))
        return self._visits[frame]

    def catches(self, ending: Ending) -> list[Catch]:
        frame = self.frame(ending)
        events = visits(frame.events, only_scratch=True) if frame else ()
        return [visit.event for visit in events if isinstance(visit.event, Catch)]

    def raises(self, ending: Ending) -> bool:
        """Whether the function passes the failure on as an error."""
        outcome = self.outcome(ending)
        return outcome is not None and _is_raised(outcome)

    def tells(self, ending: Ending) -> bool:
        """Whether the function's caller can tell the ending from success."""
        outcome = self.outcome(ending)
        if outcome is None or _is_raised(outcome):
            return outcome is not None
        usual = self.outcome(self.success) if self.success else None
        return usual is None or bool(outcome.settles) or _differ(outcome.result, usual.result)

    def quiet_for(self, ending: Ending) -> int:
        """For how many of the project's functions the ending has looked like success."""
        if self.tells(ending):
            return 0
        return (self.entry.frame.routine.module is not None) + (self.below.quiet_for(ending) if self.below else 0)


def _is_raised(outcome: Outcome) -> bool:
    if outcome.error and (SIGN in outcome.error.sources or outcome.result is None):
        return True
    atoms = outcome.result.atoms if outcome.result else ()
    return any(isinstance(atom, Promise) and atom.studied and atom.value is None for atom in atoms)


def _differ(failed: Value | None, done: Value | None) -> bool:
    if failed is None or done is None:
        return failed is not done
    return _looks(failed) != _looks(done) or any(
        SIGN in part.sources and not all(isinstance(atom, (*CONSTANTS, Obj, Promise)) for atom in part.atoms)
        for value in (failed, done)
        for _, part in parts(_settled(value), depth=2)
    )


def _settled(value: Value) -> Value:
    atom = value.atoms[0]
    return (atom.value or STALLED) if isinstance(atom, Promise) else value


def _looks(value: Value) -> set[tuple[str, object]]:
    found = parts(_settled(value), depth=2)
    return {(name, atom if isinstance(atom, CONSTANTS) else "?") for name, part in found for atom in part.atoms}


def climb(
    machine: Machine, walk: Walk, origin: Outside | Throw, success: Ending | None, endings: list[Ending], patience: int
) -> Iterator[tuple[Level, list[Ending]]]:
    """Each level with the endings that reach it. Whoever reads them may remove an ending, to end its way there."""
    waiting = [(Level(machine, walk, origin, None, success), endings)]
    for level, alive in waiting:
        alive = [ending for ending in alive if level.frame(ending)]
        yield level, alive
        alive = [ending for ending in alive if level.outcome(ending) and level.quiet_for(ending) <= patience]
        entered = {each.entry.frame for each in level.chain()}
        for call in _callers(level.entry) if alive else ():
            if call.frame not in entered and len(waiting) < MOST_LEVELS:
                waiting.append((Level(machine, walk, call, level, success), alive))


def _callers(event: Event) -> list[Invoke]:
    """One call from each place, where the same function calls in many of its frames."""
    found: dict[object, list[Invoke]] = {}
    for call in event.frame.callers:
        if call.how != "spawn":
            found.setdefault((call.site, call.frame.routine, call.pc, call.frame.closure.scope), []).append(call)
    return [call for calls in found.values() for call in calls[:3]][:MOST_CALLERS]
