"""Questions about the surveyed program as a whole: what leads where, what recurs, what is waited for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from graphlens.source.flow.code import Loop
from graphlens.source.flow.events import Event, Frame, Invoke, Outside, Visit, Wait, Write, acts
from graphlens.source.flow.survey import Survey
from graphlens.source.flow.values import Cell, Opaque, Sources
from graphlens.source.models import EFFECTS
from graphlens.source.modules import Module

#: The subjects of the reads that tell the account's own state.
ACCOUNT = frozenset({"order", "orders", "fills", "position", "balance"})
#: The kinds of effect that take on a risk.
TRADES = ("submit", "transfer")
MOST_PATHS, MOST_CONTEXTS = 32, 40
_RECURRING = ("interval", "listener", "message", "callback")
Way = tuple[Invoke, ...]


class Program:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.machine = survey.machine
        self._ways: dict[Frame, list[Way]] = {}
        self._calls: dict[tuple[str, ...], list[Outside]] = {}

    def calls(self, *kinds: str) -> list[Outside]:
        """The outside calls of these kinds, each in a limited number of its contexts."""
        if kinds not in self._calls:
            contexts: Counter[object] = Counter()
            found = self._calls[kinds] = []
            for call in self.survey.events(Outside):
                contexts[call.site, call.operation] += 1
                if call.kind in kinds and contexts[call.site, call.operation] <= MOST_CONTEXTS:
                    found.append(call)
        return self._calls[kinds]

    @property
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
        return [Visit(event, way) for way in self._ways_to(event.frame)]

    def _ways_to(self, frame: Frame) -> list[Way]:
        if frame not in self._ways:
            self._ways[frame] = []  # a way round a cycle is no new way
            each = [[(*way, call) for way in self._ways_to(call.frame)] for call in frame.callers[: 2 * MOST_PATHS]]
            found: dict[object, Way] = {}
            # The callers take turns, so that one busy caller does not hide the others.
            for way in (ways[turn] for turn in range(MOST_PATHS) for ways in each if turn < len(ways)):
                if len(found) < MOST_PATHS:
                    found.setdefault(tuple(call.site for call in way), way)
            self._ways[frame] = list(found.values()) or [()]
        return self._ways[frame]

    @cached_property
    def trades(self) -> list[tuple[Outside, Visit, Sources]]:
        """Each way to a submit or a transfer, with what its tests depend on."""
        return [(call, path, guard_sources(path)) for call in self.calls(*TRADES) for path in self.paths(call)]

    @cached_property
    def started(self) -> set[Frame]:
        """The frames that run when the project's modules are, or that a library was told to call."""
        calls = (event for frame in self.machine.outsiders for event in frame.events if isinstance(event, Invoke))
        registered = (call.callee for call in calls if call.how == "spawn" and call.trigger != "outside")
        return descendants([*self.machine.roots, *registered], spawns=True)

    @cached_property
    def has_main(self) -> bool:
        """Whether the project runs by itself. If so, a function that nothing calls is never called."""
        calls = self.calls(*TRADES) or self.effects or self.survey.events(Outside)
        running = {call.site for call in calls if call.frame in self.started}
        return bool(running) and 2 * len(running) >= len({call.site for call in calls})

    def runs(self, frame: Frame) -> bool:
        return not self.has_main or frame.scratch or frame in self.started

    def is_taken(self, path: Visit) -> bool:
        """Whether a way starts where the program can."""
        return not (self.has_main and path.through and path.through[0].trigger == "outside")

    def programs(self, path: Visit) -> frozenset[Module]:
        """The modules that, when run, start a way: the one at its top, and all that import it."""
        top = path.top.site.routine.module
        return self._importers(top) if top and path.top.frame in self.machine.roots else frozenset()

    def _importers(self, module: Module) -> frozenset[Module]:
        found = [module]
        for each in found:
            found += [importer for importer in self.machine.modules.importers.get(each, ()) if importer not in found]
        return frozenset(found)

    def run_together(self, one: Visit, other: Visit) -> bool:
        """Whether two ways can be of one process. A script of its own is not part of the bot."""
        ours, theirs = self.programs(one), self.programs(other)
        return not (ours and theirs and ours.isdisjoint(theirs))

    @cached_property
    def _recurring(self) -> set[Frame]:
        seeds = [
            call.callee
            for call in self.survey.events(Invoke)
            if (call.trigger == "outside" and not self.has_main)
            or (self.runs(call.frame) and (repeating_loop(call) or _repeats(call)))
        ]
        return descendants(seeds, spawns=True, skip="once")

    def recurs(self, event: Event) -> bool:
        return event.frame in self._recurring or (self.runs(event.frame) and repeating_loop(event) is not None)

    @cached_property
    def waiters(self) -> dict[Event, list[Wait]]:
        """Where each piece of work is waited for, the prelude included."""
        found: dict[Event, list[Wait]] = {}
        for wait in self.survey.events(Wait):
            for work in wait.works:
                found.setdefault(work, []).append(wait)
        return found

    def waits(self, work: Event, depth: int = 8) -> list[Wait]:
        """Where the project waits for something that it started. A wait in the prelude only passes the work on."""
        found = []
        for wait in self.waiters.get(work, ()):
            if wait.frame.routine.module:
                found.append(wait)
            elif depth:
                for call in wait.frame.callers:
                    found += self.waits(call, depth - 1) if call.callee.function.is_async else [wait]
        return found

    def floats(self, call: Invoke) -> bool:
        return call.how != "spawn" and call.callee.function.is_async and not self.waits(call)


def _repeats(call: Invoke) -> bool:
    if call.how == "spawn" and call.trigger in _RECURRING:
        return True
    return call.trigger == "timer" and call.frame in descendants([call.callee], spawns=True)


def descendants(frames: Iterable[Frame], spawns: bool = False, skip: str | None = None) -> set[Frame]:
    waiting = list(frames)
    found = set(waiting)
    for frame in waiting:
        for event in frame.events:
            is_followed = type(event) is Invoke and (spawns or event.how != "spawn") and event.trigger != skip
            if is_followed and isinstance(event, Invoke) and event.callee not in found:
                found.add(event.callee)
                waiting.append(event.callee)
    return found


def repeating_loop(event: Event) -> Loop | None:
    """The innermost loop around an event that runs again and again, rather than over a collection."""
    if event.frame.routine.module is None or event.instruction.loop is None:
        return None
    streams = {each.pc for each in event.frame.events if isinstance(each, Outside) and each.kind == "receive"}
    return next((loop for loop in event.instruction.loops() if not loop.each or loop.head + 1 in streams), None)


def replies_in(sources: Sources, *subjects: str) -> list[Opaque]:
    """The parts of replies to reads of these subjects that something depends on."""
    return _in_order(
        source
        for source in sources
        if type(source) is Opaque and source.call and source.root == "reply"
        if source.call.operation.subject in subjects
    )


def messages_in(sources: Sources) -> list[Opaque]:
    return _in_order(source for source in sources if type(source) is Opaque and source.root == "message")


def _in_order(parts: Iterator[Opaque]) -> list[Opaque]:
    return sorted(parts, key=lambda part: (part.call.site.place if part.call else ("", 0), part.path))


def cells_in(sources: Sources) -> list[Cell]:
    return [source for source in sources if isinstance(source, Cell)]


def names_in(sources: Sources) -> set[str]:
    return {source.name for source in sources if isinstance(source, Cell)}


def guard_sources(visit: Visit) -> Sources:
    return frozenset().union(*(guard.value.sources for guard in visit.guards))


def steps_of(visit: Visit) -> list[Event]:
    """The calls on a way and its last event, where they stand in the project's own code."""
    return [step for step in (*visit.through, visit.event) if step.frame.routine.module and step.frame.function.body]


def before(event: Event) -> list[Event]:
    """What can happen earlier in the same call of a function, and the same pass of its loops."""
    code = event.frame.routine.code
    return [each for each in event.frame.events if each.pc < event.pc and code.reaches(each.pc, event.pc)]


def acts_before(event: Event) -> list[Visit]:
    """The writes, outside calls and exits that can come before an event, in its function or below it."""
    code = event.frame.routine.code
    return [each for each in acts(event.frame) if each.top.pc < event.pc and code.reaches(each.top.pc, event.pc)]


def dominates(earlier: Event, later: Event) -> bool:
    """Whether one event of a frame has always happened when another does."""
    return earlier.pc < later.pc and earlier.frame.routine.code.is_unavoidable(earlier.pc, later.pc)


def in_project(event: Event) -> Event:
    """The event, or the project's call of the prelude function that it happens in."""
    while event.frame.routine.module is None and event.frame.callers:
        event = event.frame.callers[0]
    return event


def is_call(event: Event, *kinds: str) -> bool:
    return isinstance(event, Outside) and event.kind in kinds
