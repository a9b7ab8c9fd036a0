"""An executor as the audit sees it: the processes that it can be started as, and which code surely runs in them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from graphlens.audit import stating
from graphlens.audit.code.parts import Parts
from graphlens.audit.code.paths import Handlers, Path, is_main_only, is_repeated, is_switched_off, paths_down
from graphlens.audit.code.values import Slice, Values
from graphlens.graph.store import Graph, Node, Place
from graphlens.source.view import Code, Edge, Frame, Module, Outside, Program, Site, Stack, starters


@dataclass(eq=False)
class Process:
    """What runs when one module is started. With no entry, it is whatever an unseen caller may run."""

    entry: Module | None
    #: The top levels of the entry, and then of the modules that it imports.
    roots: list[Frame] = field(default_factory=list)
    #: Each frame that runs, with the last edge of a shortest path to it.
    frames: dict[Frame, Edge | None] = field(default_factory=dict)
    edges: set[Edge] = field(default_factory=set)

    def stack_to(self, frame: Frame) -> Stack:
        stack: list[Edge] = []
        while edge := self.frames.get(frame):
            stack.append(edge)
            frame = edge.caller
        return tuple(reversed(stack))

    def extend(self, roots: Iterable[Frame], edges: dict[Frame, list[Edge]]) -> None:
        waiting = [root for root in roots if root not in self.frames]
        self.frames.update(dict.fromkeys(waiting))
        for frame in waiting:
            for edge in edges.get(frame, ()):
                if self.entry in (None, frame.module) or not is_main_only(edge.site):
                    self.edges.add(edge)
                    if edge.callee not in self.frames:
                        self.frames[edge.callee] = edge
                        waiting.append(edge.callee)


class Executor:
    def __init__(self, program: Program, graph: Graph, parts: Parts) -> None:
        self.program = program
        self.modules = program.graph.modules
        self.graph = graph
        self.parts = parts
        self.values = Values(program)
        self.handlers = Handlers(program)
        self.state = partial(stating.state, graph)
        self.paths = cache(self._paths)

    # What runs.

    @cached_property
    def _edges(self) -> dict[Frame, list[Edge]]:
        """Each frame's edges that can be taken."""
        found: dict[Frame, list[Edge]] = {}
        for edge in (each for frame in self.program.frames for each in starters(frame)):
            if not is_switched_off(self.program, edge.site):
                found.setdefault(edge.caller, []).append(edge)
        return found

    @cached_property
    def processes(self) -> list[Process]:
        tops = {frame.module: frame for frame in self.program.frames if frame.module and frame.closure is None}
        imports: dict[Module, list[Module]] = {}
        for module in self.modules.all:
            for importer in self.modules.importers.get(module, ()):
                imports.setdefault(importer, []).append(module)
        found = []
        for entry in (module for module in self.modules.all if module in tops):
            is_imported = any(each is not entry for each in self.modules.importers.get(entry, ()))
            if not is_imported or any(is_main_only(Site(tops[entry], call)) for call in tops[entry].code.calls):
                process = Process(entry, [tops[each] for each in _with_imports(entry, imports) if each in tops])
                process.extend(process.roots, self._edges)
                found.append(process)
        return found

    @cached_property
    def running(self) -> Process:
        """All the processes as one."""
        whole = Process(None)
        for process in self.processes:
            whole.frames = process.frames | whole.frames
            whole.edges |= process.edges
        return whole

    @cached_property
    def possible(self) -> Process:
        """What runs, and what may: a function that is named somewhere can be called in a way that was not followed."""
        program = self.program
        # Where nothing that runs trades or calls a function, the project is a library, and all of it may be called.
        is_library = not any(each.anchor.frame in self.running.frames for each in program.outsides.all)
        is_library = is_library and not any(frame.closure for frame in self.running.frames)
        frames = [frame for frame in program.frames if is_library or frame not in program.lifetime.unused]
        edges = {frame: list(frame.each_edge()) for frame in program.frames}
        whole = Process(None)
        whole.extend([frame for frame in frames if not frame.callers], edges)
        whole.extend(frames, edges)
        return whole

    def is_unseen(self, frame: Frame) -> bool:
        """Whether it may run, and nothing is seen to run it."""
        return frame in self.possible.frames and frame not in self.running.frames

    def functions(self, among: Collection[Frame]) -> list[Frame]:
        """A frame for each of the project's functions among these, one that surely runs if there is one."""
        chosen: dict[Code, Frame] = {}
        for frame in self.program.frames:
            if frame.module and frame in among and chosen.setdefault(frame.code, frame) not in self.running.frames:
                chosen[frame.code] = frame
        return list(chosen.values())

    def sites(self, among: Collection[Frame], *ops: str) -> Iterator[Site]:
        """The instructions of these kinds in those functions, less any that a constant switches off."""
        found = (Site(frame, each) for frame in self.functions(among) for each in frame.code.of(*ops))
        return (site for site in found if not is_switched_off(self.program, site))

    def _paths(self, site: Site, process: Process | None = None) -> list[Path]:
        """Paths from where a process starts. Not all: each call that leads to the site lies on at least one."""
        process = process or (self.running if site.frame in self.running.frames else self.possible)
        found: list[Path] = []
        covered: set[Edge] = set()
        for path in paths_down(site):
            if not covered.isdisjoint(path.stack[:1]) or not process.edges.issuperset(path.stack):
                continue
            stack = (*process.stack_to(path.top.frame), *path.stack)
            if len({edge.callee for edge in stack}) == len(stack):  # or else it is recursive
                covered.update(stack)
                found.append(Path(stack, site))
        return found

    def ways(self, call: Outside, process: Process | None = None) -> list[Path]:
        return [Path((*path.stack, *call.stack), call.site) for path in self.paths(call.anchor, process)]

    # The trader.

    def calls(self, *kinds: str, among: Collection[Frame] | None = None) -> list[Outside]:
        """The outside calls of these kinds in some frames, by default a trader's."""
        frames = self.trading if among is None else among
        found = (call for call in self.program.outsides.of(*kinds) if call.anchor.frame in frames)
        return [call for call in found if not self._is_to_own_server(call)]

    @cached_property
    def traders(self) -> list[Process]:
        """The processes that place orders, without the one-off scripts where there is one that goes on trading."""
        found = [each for each in self.processes if self.calls("submit", among=each.frames)]
        lasting = [
            process
            for process in found
            if any(
                is_repeated(self.program, path)
                for call in self.calls("submit", among=process.frames)
                for path in self.paths(call.anchor, process)
            )
        ]
        return lasting or found or ([self.possible] if self.calls("submit", among=self.possible.frames) else [])

    @cached_property
    def trading(self) -> set[Frame]:
        return {frame for process in self.traders for frame in process.frames}

    @cached_property
    def deciding(self) -> Slice:
        """All that the tests before a trader's orders are made from."""
        paths = (path for call in self.calls("submit") for path in self.paths(call.anchor))
        return self.values.deciding(site for path in paths for site in path.sites)

    def addresses(self, call: Outside) -> list[str]:
        fields = self.program.request(call).fields
        whole = next((value for name, value in fields if name == "url"), None)
        return list(self.program.constants.texts(whole)) if whole else []

    def _is_to_own_server(self, call: Outside) -> bool:
        """Only a page in a browser can fetch a path with no host."""
        external = call.called.external
        addresses = self.addresses(call) if external and not external.package else []
        return bool(addresses) and all(each[:1] == "/" for each in addresses)

    # Citing.

    def cite(self, site: Site | None, line: int = 0) -> Node | None:
        """The line of a site. It is `proven` where it is seen to run, and only then can it earn a PASS."""
        if site is None:
            return None
        proven = site.frame in self.running.frames and not is_switched_off(self.program, site)
        return stating.site(self.graph, Place(site.place[0], line or site.place[1]), proven)

    def cite_line(self, frame: Frame, line: int) -> Node | None:
        return self.cite(frame.site(0), max(line, 1))

    def cite_call(self, call: Outside | None) -> Node | None:
        """A raw request is cited where its address is written, and not in the helper that every request shares."""
        return self.cite(call.anchor) if call else None

    def mark_running_sites(self) -> None:
        """Say of the lines that the chain rules' facts cite, too, whether they are seen to run."""
        graph = self.graph
        running = {(frame.module.name, frame.qualified_name) for frame in self.running.frames if frame.module}
        for site in graph.nodes("Site", "Read"):
            if graph.values(site, "scope"):
                graph.add(site, proven=(graph.text(site, "file"), graph.text(site, "scope")) in running)


def _with_imports(entry: Module, imports: dict[Module, list[Module]]) -> list[Module]:
    modules, seen = [entry], {entry}
    for module in modules:
        modules += (new := [each for each in imports.get(module, ()) if each not in seen])
        seen.update(new)
    return modules


def is_raw(call: Outside) -> bool:
    """Whether the project makes the HTTP request itself, with no SDK."""
    return call.called.operation.kind == "http"
