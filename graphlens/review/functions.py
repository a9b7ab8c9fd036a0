"""The functions on the order paths, as the graph states them."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.graph.store import Graph, Node


@dataclass(frozen=True, slots=True, order=True)
class Function:
    file: str
    first: int
    last: int
    name: str
    node: Node

    @property
    def is_module(self) -> bool:
        """Whether it is the top level of a file."""
        return self.name.startswith("<module")


class Functions:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.by_node: dict[Node, Function] = {}
        self._by_file: dict[str, list[Function]] = {}
        for node in graph.nodes("Function"):
            if (place := graph.place(node)) and (last := graph.text(node, "endLine")):
                name = graph.text(node, "scope") or graph.text(node, "name")
                function = self.by_node[node] = Function(*place, int(last), name, node)
                self._by_file.setdefault(place.file, []).append(function)

    def in_file(self, file: str) -> list[Function]:
        return [each for each in self._by_file.get(file, ()) if not each.is_module]

    def around(self, file: str, line: int) -> list[Function]:
        """The functions that hold a line, outermost first."""
        holding = (each for each in self.in_file(file) if each.first <= line <= each.last)
        return sorted(holding, key=lambda each: (each.first, -each.last))
