"""Questions about the surveyed program as a whole: what leads where, what recurs, what is waited for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from graphlens.source.flow.code import Loop
from graphlens.source.flow.events import Event, Frame, Invoke, Outside, Visit, Wait, Write
from graphlens.source.flow.survey import Survey
from graphlens.source.flow.values import Cell, Opaque, Sources
from graphlens.source.models import EFFECTS

#: The subjects of the reads that tell the account's own state.
ACCOUNT = frozenset({"order", "orders", "fills", "position", "balance"})
MOST_PATHS, MOST_CONTEXTS = 40, 40
_RECURRING = ("interval", "listener", "message", "callback")


class Program:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.machine = survey.machine
        self._paths: dict[Event, list[Visit]] = {}

    def calls(self, *kinds: str) -> list[Outside]:
        """The outside calls of these kinds, each in a limited number of its contexts."""
        seen: dict[object, int] = {}
        found = []
        for call in self.survey.events(Outside):
            if call.kind in kinds:
                key = call.site, call.operation
                seen[key] = seen.get(key, 0) + 1
                found += [call] if seen[key] <= MOST_CONTEXTS else []
        return found

    @cached_property
    def effects(self) -> list[Outside]:
        return self.calls(*EFFECTS)

    @cached_property
    def writes(self) -> dict[Cell, list[Write]]:
        found: dict[Cell, list[Write]] = {}
        for write in self.survey.events(Write):
            found.setdefault(write.cell, []).append(write)
        return found

    def paths(self, event: Event) -> list[Visit]:
        """Some of the ways from a root down to an event, no two through the same lines."""
        if event not in self._paths:
            found: dict[object, Visit] = {}
            for through in islice(_ways_up(event.frame, ()), 4 * MOST_PATHS):
                found.setdefault(tuple(call.site for call in through), Visit(event, through))
            self._paths[event] = list(found.values())[:MOST_PATHS]
        return self._paths[event]

    @cached_property
    def started(self) -> set[Frame]:
        """The frames that run when the project's modules are, or that a library was told to call."""
        registered = (
            event.callee
            for frame in self.machine.outsiders
            for event in frame.events
            if isinstance(event, Invoke) and event.how == "spawn" and event.trigger != "outside"
        )
        return descendants([*self.machine.roots, *registered], spawns=True)

    @cached_property
    def has_main(self) -> bool:
        """Whether the project runs by itself. If so, a function that nothing calls is never called."""
        calls = [call for call in self.survey.events(Outside) if call.is_effect] or self.survey.events(Outside)
        sites = {call.site for call in calls}
        return 2 * len({call.site for call in calls if call.frame in self.started}) > len(sites) - 1 >= 0

    def runs(self, frame: Frame) -> bool:
        return not self.has_main or frame.scratch or frame in self.started

    @cached_property
    def _recurring(self) -> set[Frame]:
        seeds = [
            call.callee
            for call in self.survey.events(Invoke)
            if (call.trigger == "outside" and not self.has_main)
            or (self.runs(call.frame) and (repeating_loop(call) or self._repeats(call)))
        ]
        return descendants(seeds, spawns=True, skip="once")

    def _repeats(self, call: Invoke) -> bool:
        if call.how == "spawn" and call.trigger in _RECURRING:
            return True
        return call.trigger == "timer" and call.frame in descendants([call.callee], spawns=True)

    def recurs(self, event: Event) -> bool:
        return event.frame in self._recurring or (self.runs(event.frame) and repeating_loop(event) is not None)

    @cached_property
    def _waits(self) -> dict[Event, list[Wait]]:
        found: dict[Event, list[Wait]] = {}
        for wait in self.survey.events(Wait):
            for work in wait.works:
                found.setdefault(work, []).append(wait)
        return found

    def waits(self, work: Event, depth: int = 8) -> list[Wait]:
        """Where the project waits for something that it started. A wait in the prelude only passes the work on."""
        found = []
        for wait in self._waits.get(work, ()):
            if wait.frame.routine.module:
                found.append(wait)
            elif depth:
                for call in wait.frame.callers:
                    found += self.waits(call, depth - 1) if call.callee.function.is_async else [wait]
        return found

    def is_waited_in(self, work: Event, frames: Iterable[Frame]) -> bool:
        return not {wait.frame for wait in self._waits.get(work, ())}.isdisjoint(frames)


def _ways_up(frame: Frame, below: tuple[Invoke, ...]) -> Iterator[tuple[Invoke, ...]]:
    entered = {call.callee for call in below} | {frame}
    callers = {(call.site, call.frame.closure): call for call in reversed(frame.callers) if call.frame not in entered}
    if not callers or len(below) > 24:
        yield below
        return
    # Each caller gets its share, so that one busy caller does not hide the others.
    for call in reversed(callers.values()):
        yield from islice(_ways_up(call.frame, (call, *below)), max(2, 4 * MOST_PATHS // len(callers)))


def descendants(frames: Iterable[Frame], spawns: bool = False, skip: str | None = None) -> set[Frame]:
    waiting = list(frames)
    found = set(waiting)
    for frame in waiting:
        for event in frame.events:
            if type(event) is Invoke and (spawns or event.how != "spawn") and event.trigger != skip:
                if event.callee not in found:
                    found.add(event.callee)
                    waiting.append(event.callee)
    return found


def repeating_loop(event: Event) -> Loop | None:
    """The innermost loop around an event that runs again and again, rather than over a collection."""
    if event.frame.routine.module is None:
        return None
    streams = {each.pc for each in event.frame.events if isinstance(each, Outside) and each.kind == "receive"}
    return next((loop for loop in event.instruction.loops() if not loop.each or loop.head + 1 in streams), None)


def replies_in(sources: Sources, *subjects: str) -> list[Opaque]:
    """The parts of replies to reads of these subjects that something depends on."""
    return [
        source
        for source in sources
        if type(source) is Opaque and source.call and source.root == "reply" and source.call.operation.subject in subjects
    ]


def messages_in(sources: Sources) -> list[Opaque]:
    return [source for source in sources if type(source) is Opaque and source.root == "message"]


def guard_sources(visit: Visit) -> Sources:
    return frozenset().union(*(guard.value.sources for guard in visit.guards))


def before(event: Event) -> list[Event]:
    """What can happen earlier in the same call of a function, and the same pass of its loops."""
    code = event.frame.routine.code
    return [each for each in event.frame.events if each.pc < event.pc and code.reaches(each.pc, event.pc)]


def dominates(earlier: Event, later: Event) -> bool:
    """Whether one event of a frame has always happened when another does."""
    sides = {(guard.frame, guard.pc, guard.holds) for guard in later.guards}
    return earlier.pc < later.pc and all(
        (guard.frame, guard.pc, guard.holds) in sides and (guard.frame, guard.pc, not guard.holds) not in sides
        for guard in earlier.guards
        if not any(other.pc == guard.pc and other.holds != guard.holds for other in earlier.guards)
    )


def in_project(event: Event) -> Event:
    """The event, or the project's call of the prelude function that it happens in."""
    while event.frame.routine.module is None and event.frame.callers:
        event = event.frame.callers[0]
    return event
