"""The source as the joins see it: its modules, their components, and which of them a file can be about."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from graphlens.graph.store import Graph, Node
from graphlens.project.files import Project

if TYPE_CHECKING:
    from graphlens.source.modules import Module, Modules


class Code:
    def __init__(self, project: Project, graph: Graph) -> None:
        self._modules = cast("Modules", project.studied["modules"])
        self._graph = graph
        self._components: dict[str, list[Node]] = {}
        for node in graph.nodes("Component"):
            if graph.text(node, "input") == "source":
                self._components.setdefault(graph.text(node, "file"), []).append(node)
        acting = {graph.text(node, "file") for node in graph.nodes("Effect", "Mirror")}
        self._acting = {module for module in self._modules.all if module.name in acting}
        self._homes = {folder for module in self._acting for folder in Path(module.name).resolve().parents}
        self._programs: dict[Module, frozenset[Module]] = {}
        self._territories: dict[Path | None, tuple[Module, ...]] = {None: tuple(self._modules.all)}

    def covering(self, modules: Iterable[Module]) -> list[Node]:
        return [component for module in modules for component in self.components(module)]

    def near(self, file: str) -> tuple[Module, ...]:
        """The modules under the nearest folder above a file in which something trades or keeps a mirror.

        So a document or ledger in one project of a monorepo says nothing of another.
        """
        home = next((folder for folder in Path(file).resolve().parents if folder in self._homes), None)
        if home not in self._territories:
            inside = (each for each in self._modules.all if home in Path(each.name).resolve().parents)
            self._territories[home] = tuple(inside)
        return self._territories[home]

    def components(self, module: Module, class_name: str = "") -> list[Node]:
        """Those of a module that have a part in the graph, or the one for a class."""
        nodes = self._components.get(module.name, [])
        return [node for node in nodes if not class_name or self._graph.text(node, "name") == class_name]

    def program_of(self, module: Module) -> frozenset[Module]:
        """The modules that imports connect to this one. Empty where none of them trades, as in a lone helper."""
        if module not in self._programs:
            waiting, found = [module], {module}
            for each in waiting:
                waiting += (new := self._neighbours[each] - found)
                found |= new
            self._programs.update(dict.fromkeys(found, frozenset(() if found.isdisjoint(self._acting) else found)))
        return self._programs[module]

    @cached_property
    def _neighbours(self) -> dict[Module, set[Module]]:
        modules = self._modules
        neighbours: dict[Module, set[Module]] = {module: set() for module in modules.all}
        for module in modules.all:
            outline = module.outline
            imported = [modules.resolve(module, specifier) for specifier in outline.specifiers]
            if outline.language == "python":
                imported += [modules.submodule(module, each.specifier, each.name) for each in outline.imports.values()]
            for other in imported:
                if other and other in neighbours:
                    neighbours[module].add(other)
                    neighbours[other].add(module)
        return neighbours
