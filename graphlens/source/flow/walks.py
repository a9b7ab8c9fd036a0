"""Follows one call's endings from the call up through its callers, a function at a time."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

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
    acts,
    visits,
)
from graphlens.source.flow.machine import Machine, Walk
from graphlens.source.flow.scripts import Script
from graphlens.source.flow.values import (
    CONSTANTS,
    SIGN,
    SIGNED,
    STALLED,
    Closure,
    Obj,
    Promise,
    Value,
    is_constant,
    parts,
)

MOST_LEVELS, THIN_LEVELS = 120, 7
MOST_CALLERS = 24
#: The instructions that the callees of one level may run afresh, and that all the walks of one stage share.
MOST_AFRESH, MOST_WALKED = 3000, 200_000
LEAST_ALLOWANCE, SWEEP_EVERY = 1500, 80_000
Origin = TypeVar("Origin")


@dataclass(frozen=True, eq=False)
class Ending:
    #: done, resting, refused, throttled, ambiguous, stalled, empty, lacking or raised.
    name: str
    #: As a finding tells it: "times out".
    text: str = ""
    script: Script | None = None
    #: Whether it is only a guess that the call can end so.
    guessed: bool = False
    #: An earlier ending that is reported in the same way.
    twin: Ending | None = None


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
    _told: dict[Ending, bool] = field(default_factory=dict)

    def chain(self) -> list[Level]:
        """This level and those below it, the lowest first."""
        return [*self.below.chain(), self] if self.below else [self]

    def frame(self, ending: Ending) -> Frame | None:
        """The rest of the function under an ending. Failures that nothing so far has told apart share it."""
        if ending not in self._frames:
            twin = ending.twin
            shared = self.frame(twin) if twin else None
            is_alike = twin and twin.script and ending.script and twin.script.answers_as(ending.script)
            self._frames[ending] = shared if is_alike else self._own_frame(ending)
        return self._frames[ending]

    def _own_frame(self, ending: Ending) -> Frame | None:
        if ("own", ending) not in self._frames:
            given = _outcome(self.below._own_frame(ending)) if self.below else None
            if given and self.below and isinstance(self.entry, Invoke) and self.entry.how == "execute":
                given = given._replace(settles=self.below._settles(ending))
            is_plain = (
                given
                and given.result
                and not (given.error or given.passed or given.settles)
                and is_constant(given.result)
            )
            key = given if is_plain else ("own", ending)
            if key not in self._frames:
                self._frames[key] = self._resume(ending, given) if given or not self.below else None
            self._frames["own", ending] = self._frames[key]
        return self._frames["own", ending]

    def _resume(self, ending: Ending, given: Outcome | None) -> Frame | None:
        entry, state = self.entry, self.entry.state
        forced: Any = given or ending.script
        if isinstance(entry, Throw):
            sign = Guard(
                entry.site, entry.frame, entry.pc, entry.pc + 1, Value((True,), SIGNED), True, True, start=entry.pc + 1
            )
            state = replace(state, guards=(*state.guards, sign))
        self.machine.walk = self.walk
        budget = self.walk.budget = min(MOST_AFRESH, self.machine.allowance // 4)
        try:
            return frames.resume(self.machine, entry, state, None if isinstance(entry, Throw) else (entry, forced))
        finally:
            self.machine.walk = None
            self.machine.walked += budget - self.walk.budget + entry.frame.routine.code.end - entry.pc

    def outcome(self, ending: Ending) -> Outcome | None:
        return _outcome(self.frame(ending))

    def _settles(self, ending: Ending) -> tuple[Settle, ...]:
        """What has resolved or rejected a promise, here or below."""
        events = [event for level in self.chain() if (frame := level._own_frame(ending)) for event in frame.events]
        found = (visit.event for visit in visits(events, depth=4, spawns=True, only_scratch=True))
        return tuple(event for event in found if isinstance(event, Settle))

    def visits(self, ending: Ending | None) -> list[Visit]:
        """The writes, outside calls and exits in the rest of the function, in order."""
        frame = self.frame(ending) if ending else None
        return acts(frame) if frame else []

    def catches(self, ending: Ending) -> list[Catch]:
        frame = self.frame(ending)
        if frame and "catches" not in frame.made:
            events = (visit.event for visit in visits(frame.events, depth=3, only_scratch=True))
            frame.made["catches"] = [event for event in events if isinstance(event, Catch)]
        return frame.made["catches"] if frame else []

    def raises(self, ending: Ending) -> bool:
        """Whether the function passes the failure on as an error."""
        outcome = self.outcome(ending)
        return outcome is not None and _is_raised(outcome)

    def tells(self, ending: Ending) -> bool:
        """Whether the function's caller can tell the ending from success."""
        if ending not in self._told:
            self._told[ending] = self._tells(ending)
        return self._told[ending]

    def _tells(self, ending: Ending) -> bool:
        outcome = self.outcome(ending)
        if outcome is None or _is_raised(outcome):
            return outcome is not None
        usual = self.outcome(self.success) if self.success else None
        if usual is None or any(SIGN in guard.value.sources for guard in usual.passed):
            return True
        return self._is_executor() or _differ(outcome.result, usual.result)

    def _is_executor(self, depth: int = 3) -> bool:
        """Whether it may have told a promise, which its result does not show."""
        frames_ = [self.entry.frame]
        for _ in range(depth):
            calls = [call for frame in frames_ for call in frame.callers[:2]]
            if any(call.how == "execute" for call in calls):
                return True
            frames_ = [call.frame for call in calls if call.callee.function.name == ""]
        return False

    def quiet_for(self, ending: Ending) -> int:
        """For how many functions the ending has looked like success. Those that only wrap the call do not count."""
        if self.tells(ending):
            return 0
        entry = self.entry
        others = (each.event for each in acts(entry.frame) if each.top.pc != entry.pc)
        sent = "transfer" if getattr(self.chain()[0].entry, "kind", "") == "confirm" else None
        is_busy = any(type(other) is Outside and other.kind != sent for other in others)
        return (is_busy or len(self.chain()) > THIN_LEVELS) + (self.below.quiet_for(ending) if self.below else 0)


def _outcome(frame: Frame | None) -> Outcome | None:
    return Outcome(frame.result, frame.error, frame.passed) if frame and (frame.result or frame.error) else None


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


def in_turn(machine: Machine, origins: list[Origin]) -> Iterator[Origin]:
    """Gives each its part of the work that is left. Most need little, so each is allowed several parts."""
    usual, limit, swept = machine.allowance, machine.walked + MOST_WALKED, machine.walked
    for done, origin in enumerate(origins):
        machine.allowance = max(LEAST_ALLOWANCE, (limit - machine.walked) * 6 // (len(origins) - done + 11))
        yield origin
        if machine.walked > swept + SWEEP_EVERY:
            swept = machine.walked
            machine.walk_frames.clear()
            gc.collect(0)  # finished walks are cycles, and the only garbage to speak of
    machine.allowance = usual


def climb(
    machine: Machine, walk: Walk, origin: Outside | Throw, success: Ending | None, endings: list[Ending], patience: int
) -> Iterator[tuple[Level, list[Ending]]]:
    """Each level with the endings that reach it. Whoever reads them may remove an ending, to end its way there.

    A call is made in many contexts. A level that an earlier one has been through, by the same lines, is passed unread.
    """
    study = origin.site, walk.invents, patience, tuple((ending.name, ending.text) for ending in endings)
    waiting = [(Level(machine, walk, origin, None, success), endings)]
    limit = machine.walked + machine.allowance
    for level, alive in waiting:
        key = study, *(_identity(each.entry) for each in level.chain()[-3:])
        if key not in machine.climbed:
            if machine.walked > limit:
                machine.cut_short.add(origin.site)
                return
            alive = [ending for ending in alive if level.frame(ending)]
            yield level, alive
            alive = [ending for ending in alive if level.outcome(ending) and level.quiet_for(ending) <= patience]
            machine.climbed[key] = {endings.index(ending) for ending in alive}
        alive = [ending for ending in alive if endings.index(ending) in machine.climbed[key]]
        entered = {each.entry.frame for each in level.chain()}
        for call in _callers(level.entry) if alive else ():
            if call.frame not in entered and len(waiting) < MOST_LEVELS:
                waiting.append((Level(machine, walk, call, level, success), alive))


def _identity(event: Event) -> tuple[object, ...]:
    """A place in the code, with the functions and flags that its function was given."""
    frame = event.frame
    given = (atom for value in frame.arguments.values() for atom in value.atoms)
    telling = tuple(
        atom.routine if isinstance(atom, Closure) else atom for atom in given if isinstance(atom, Closure | bool)
    )
    scope, this = frame.closure.scope, frame.this.atoms[0] if frame.this else None
    wrapped = scope.frame.site if scope and scope.frame and scope.escapes else None
    return event.site, event.pc, telling, wrapped, this.site if isinstance(this, Obj) else None


def _callers(event: Event) -> list[Invoke]:
    """Each place takes its turn, where the same function calls in many of its frames."""
    calls: dict[object, list[Invoke]] = {}
    for call in event.frame.callers:
        if call.how != "spawn":
            calls.setdefault(_identity(call), []).append(call)
    return [alike[turn] for turn in range(4) for alike in calls.values() if turn < len(alike)][:MOST_CALLERS]
