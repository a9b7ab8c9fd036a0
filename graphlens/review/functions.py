"""The functions on the order paths, as the graph states them."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.graph.store import Graph, Node

#: The name that the graph gives the statements outside any function.
TOP_LEVEL = "the module"


@dataclass(frozen=True, slots=True, order=True)
class Function:
    file: str
    first: int
    last: int
    node: Node


class Functions:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.by_node: dict[Node, Function] = {}
        self._by_file: dict[str, list[Function]] = {}
        for node in graph.nodes("Function"):
            if (place := graph.place(node)) and (last := graph.text(node, "endLine")):
                function = self.by_node[node] = Function(*place, int(last), node)
                if place.line > 1 or graph.text(node, "name") != TOP_LEVEL:
                    self._by_file.setdefault(place.file, []).append(function)

    def in_file(self, file: str) -> list[Function]:
        """Less the top level, whose lines are all of the file's."""
        return self._by_file.get(file, [])

    def around(self, file: str, line: int) -> list[Function]:
        """The functions that hold a line, outermost first."""
        holding = (each for each in self.in_file(file) if each.first <= line <= each.last)
        return sorted(holding, key=lambda each: (each.first, -each.last))
