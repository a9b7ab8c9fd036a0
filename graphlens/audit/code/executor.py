"""An executor as the audit sees it: the processes that it can be started as, and which code surely runs in them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from graphlens.audit import stating
from graphlens.audit.code import trees
from graphlens.audit.code.ingredients import Ingredients
from graphlens.graph.store import Node, Place
from graphlens.settings.audit import AuditSettings
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.program import descendants, repeating_loop
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import Check, Event, Frame, Invoke, Outside, Visit, visits
from graphlens.source.flow.values import Cell, Opaque, Routine, Site, Sources, deep_sources, words_of
from graphlens.source.modules import Module
from graphlens.source.words import means

AnyEvent = TypeVar("AnyEvent", bound=Event)
Answer = TypeVar("Answer")
MOST_PATHS, LONGEST_PATH = 24, 24
_CALLED_BACK = ("listener", "message", "callback")


@dataclass(eq=False)
class Process:
    """What runs when one module is started. With no entry, it is whatever an unseen caller may run."""

    entry: Module | None
    roots: list[Frame]
    frames: set[Frame]


class Executor:
    def __init__(self, facts: Facts, settings: AuditSettings, is_part: Callable[..., bool]) -> None:
        self.facts = facts
        self.program = facts.program
        self.machine = facts.program.machine
        self.settings = settings
        self.ingredients = cache(partial(Ingredients, self.machine))
        self.is_part = is_part
        self.state = partial(stating.state, facts.graph)
        self.paths = cache(self._paths)
        self._answers: dict[tuple[object, ...], Any] = {}
        self._contents: dict[Cell, Sources] = {}

    def once(self, question: Callable[..., Answer], *about: object) -> Answer:
        """`question(executor, *about)`, which the many paths through one step all ask."""
        key = question, *about
        if key not in self._answers:
            self._answers[key] = question(self, *about)
        answer: Answer = self._answers[key]
        return answer

    # What runs.

    @cached_property
    def _imports(self) -> dict[Module, list[Module]]:
        imports: dict[Module, list[Module]] = {}
        for module in self.machine.modules.all:
            for importer in self.machine.modules.importers.get(module, ()):
                imports.setdefault(importer, []).append(module)
        return imports

    @cached_property
    def processes(self) -> list[Process]:
        roots: dict[Module | None, list[Frame]] = {}
        for frame in (*self.machine.roots, *self._registered()):
            roots.setdefault(frame.routine.module, []).append(frame)
        on_import = cache(lambda module: _run_from(roots.get(module, ()), as_main=False))
        found = []
        for entry in (each for each in self.machine.modules.all if each in roots):
            own, importers = roots[entry], set(self.machine.modules.importers.get(entry, ()))
            if importers <= {entry} or any(is_main_only(event) for frame in own[:1] for event in frame.events):
                modules = self._with_imports(entry)
                frames = _run_from(own, as_main=True).union(*map(on_import, modules[1:]))
                found.append(Process(entry, [frame for module in modules for frame in roots.get(module, ())], frames))
        return found

    def _with_imports(self, entry: Module) -> list[Module]:
        modules, seen = [entry], {entry}
        for module in modules:
            fresh = [each for each in self._imports.get(module, ()) if each not in seen]
            seen.update(fresh)
            modules += fresh
        return modules

    def _registered(self) -> list[Frame]:
        """The functions that a library was told to call, by a decorator."""
        calls = (event for frame in self.machine.outsiders for event in frame.events if isinstance(event, Invoke))
        return [call.callee for call in calls if call.trigger != "outside"]

    @cached_property
    def running(self) -> set[Frame]:
        return set().union(*(process.frames for process in self.processes))

    @cached_property
    def possible(self) -> set[Frame]:
        """What runs, and what may: a function that is named somewhere can be called in a way that was not followed."""
        if not self.program.has_main:
            return set(self.program.survey.frames)
        mentioned = set().union(*(module.outline.mentions for module in self.machine.modules.all))
        calls = (event for frame in self.machine.outsiders for event in frame.events if isinstance(event, Invoke))
        called = [call.callee for call in calls if call.callee.routine.name in mentioned]
        return self.program.started | descendants(called, spawns=True)

    def events(self, kind: type[AnyEvent], among: set[Frame] | None = None) -> list[AnyEvent]:
        """The events of a kind in these frames, or in all that can run."""
        frames = self.possible if among is None else among
        return [event for event in self.program.survey.events(kind) if event.frame in frames]

    def one_frame_each(self, among: set[Frame]) -> list[Frame]:
        """A frame for each of the project's functions among these, one that surely runs if there is one."""
        chosen: dict[Routine, Frame] = {}
        for frame in self.program.survey.frames:
            if frame in among and frame.routine.module and frame.function.body:
                known = chosen.setdefault(frame.routine, frame)
                if known not in self.running and frame in self.running:
                    chosen[frame.routine] = frame
        return list(chosen.values())

    def one_check_each(self, among: set[Frame]) -> list[Check]:
        return [event for frame in self.one_frame_each(among) for event in frame.events if type(event) is Check]

    def _paths(self, event: Event, process: Process | None = None) -> list[Visit]:
        """Some of the ways to an event: within a process, or else those that run before those that only may."""
        frames = process.frames if process else self.running if event.frame in self.running else self.possible
        found = {
            tuple(call.site for call in way): Visit(event, way) for way in _ways_up(event.frame, (), frames, MOST_PATHS)
        }
        return list(found.values())

    # The parts.

    @cached_property
    def traders(self) -> list[Process]:
        """The processes that place orders, without the one-off scripts where there is one that goes on trading."""
        submits = [
            call for call in self.program.calls("submit") if call.frame in self.possible and not _is_to_own_server(call)
        ]
        found = [each for each in self.processes if any(call.frame in each.frames for call in submits)]
        lasting = [each for each in found if any(self.repeats(call, each) for call in submits)]
        if lasting or (found and self.program.has_main):
            return lasting or found
        return [Process(None, [], self.possible)] if submits else []

    @cached_property
    def trading(self) -> set[Frame]:
        return set().union(*(process.frames for process in self.traders))

    def calls(self, *kinds: str, process: Process | None = None) -> list[Outside]:
        """The outside calls of these kinds that a trader makes."""
        frames = process.frames if process else self.trading
        return [call for call in self.program.calls(*kinds) if call.frame in frames and not _is_to_own_server(call)]

    def repeats(self, event: Event, process: Process) -> bool:
        return event.frame in process.frames and any(map(is_repeated, self.paths(event, process)))

    # Where values come from.

    def origins(self, sources: Sources, depth: int = 3) -> Sources:
        """The sources, and those of what was stored in the lasting state among them."""
        found, fresh = set(sources), set(sources)
        for _ in range(depth):
            fresh = set().union(*(self._stored(cell) for cell in fresh if isinstance(cell, Cell))) - found
            found |= fresh
        return frozenset(found)

    def _stored(self, cell: Cell) -> Sources:
        if cell.value is None or isinstance(cell, Opaque):
            return frozenset()
        known = self._contents.get(cell)
        if known is None:
            known = self._contents[cell] = deep_sources(cell.value)
        return known

    # Citing.

    def cite(self, event: Event | None, line: int = 0) -> Node | None:
        """The line of an event. It is `proven` where it is seen to run, and only then can it earn a PASS."""
        if event is None:
            return None
        site = event.site._replace(line=line or event.site.line)
        return self._cited(site, event.frame in self.running and not is_switched_off(event))

    def cite_line(self, frame: Frame, line: int) -> Node:
        """A line that has no event of its own. The last event before it tells whether it is switched off."""
        assert frame.routine.module
        tests = (event for event in frame.events if event.site.line <= line)
        is_off = any(_holds_line(event, line) for event in tests)
        return self._cited(Site(frame.routine.module.name, line, frame.routine), frame in self.running and not is_off)

    def _cited(self, site: Site, proven: bool) -> Node:
        return stating.site(self.facts.graph, Place(*site.place), proven)

    def vouch_for_chain_sites(self) -> None:
        """Say of the lines that the chain rules' facts cite, too, whether they are seen to run."""
        graph = self.facts.graph
        running = {
            (frame.routine.module.name, frame.routine.qualified_name) for frame in self.running if frame.routine.module
        }
        for site in graph.nodes("Site", "Read"):
            if graph.values(site, "scope"):
                graph.add(site, proven=(graph.text(site, "file"), graph.text(site, "scope")) in running)


def _is_to_own_server(call: Outside) -> bool:
    """Only a page in a browser can fetch a path with no host."""
    addresses = [word for name, value in call.fields if name == "url" for word in words_of(value)]
    return (
        bool(call.receiver and not call.receiver.package and addresses)
        and not call.guessed
        and all(each[:1] == "/" for each in addresses)
    )


def _ways_up(frame: Frame, below: tuple[Invoke, ...], among: set[Frame], most: int) -> list[tuple[Invoke, ...]]:
    """Unlike `Program.paths`, it stays among given frames, and tells a function's call at start from its timer's."""
    entered = {frame, *(call.callee for call in below)}
    calls = (call for call in frame.callers if call.frame in among and call.frame not in entered)
    callers = {(call.site, tuple(each.site for each in call.frame.callers[:2])): call for call in calls}
    if not callers or len(below) > LONGEST_PATH:
        return [below]
    ways: list[tuple[Invoke, ...]] = []
    chosen = list(callers.values())[:most]
    for position, call in enumerate(chosen):
        ways += _ways_up(call.frame, (call, *below), among, (most - len(ways)) // (len(chosen) - position))
    return ways


def _run_from(roots: Iterable[Frame], as_main: bool) -> set[Frame]:
    waiting = list(roots)
    found = set(waiting)
    for frame in waiting:
        for event in frame.events:
            if type(event) is not Invoke or event.callee in found or is_switched_off(event):
                continue
            if as_main or frame.routine.parent or not is_main_only(event):
                found.add(event.callee)
                waiting.append(event.callee)
    return found


def is_main_only(event: Event) -> bool:
    """Whether it stands under `if __name__ == "__main__"` or `if (require.main === module)`."""
    tests = (guard.frame.routine.code.instructions[guard.pc].expr for guard in event.guards if guard.kind == "test")
    return any({"__name__", "main"} & set(trees.names(test)) for test in tests)


def is_switched_off(event: Event) -> bool:
    """Whether a constant flag keeps it from happening. The survey goes both ways on any flag."""
    off = [guard for guard in event.guards if guard.kind == "test" and guard.value.atoms == (not guard.holds,)]
    return any(
        not any(other.pc == guard.pc and other.holds != guard.holds for other in event.guards)
        and not any(getattr(source, "volatile", True) for source in guard.value.sources)
        for guard in off
    )


def _holds_line(event: Event, line: int) -> bool:
    """Whether an event is the test of a constant flag whose dead side holds a line."""
    guard = getattr(event, "guard", None)
    if guard is None or guard.value.atoms not in ((True,), (False,)):
        return False
    if any(getattr(source, "volatile", True) for source in guard.value.sources):
        return False
    code = event.frame.routine.code
    branch = code.instructions[event.pc]
    if branch.do is not Do.BRANCH or branch.jump is None:
        return False
    taken = branch.jump.pc if guard.value.atoms[0] == branch.detail else event.pc + 1
    on_line = [pc for pc, each in enumerate(code.instructions) if each.line == line and pc > event.pc]
    return any(code.reaches(event.pc, pc) for pc in on_line) and not any(code.reaches(taken, pc) for pc in on_line)


def is_repeated(path: Visit) -> bool:
    """Whether a way can be taken again and again: by the clock, or because a stream or a library calls it."""
    return is_periodic(path) or any(call.how == "spawn" and call.trigger in _CALLED_BACK for call in path.through)


def is_periodic(path: Visit) -> bool:
    """Whether a way leads through a loop that goes on, or through a timer that does."""
    for step in (*path.through, path.event):
        loop = repeating_loop(step) if step.instruction.loop else None
        if loop and not any(means(name, "call.retry") for name in loop.carried):
            return True
    return any(call.trigger == "interval" or (call.trigger == "timer" and _rearms(call)) for call in path.through)


def _rearms(timer: Invoke) -> bool:
    found = visits(timer.callee.events, depth=2, spawns=True)
    return any(visit.event.site == timer.site for visit in found)
