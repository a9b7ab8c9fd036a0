"""The part of the graph that users see: components, resources and mirrors, and the edges between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from graphlens.graph.store import Edge, Graph, Node
from graphlens.project.secrets import mask

KINDS = ("Resource", "Mirror", "Component")
#: A failure travels against these edges, from what is depended on to what depends on it, and along all others.
DEPENDENCIES = ("calls", "uses", "reads")


@dataclass(frozen=True, slots=True)
class Part:
    id: str
    kind: str
    name: str
    aliases: tuple[str, ...] = ()
    file: str = ""
    line: int = 0
    input: str = ""
    #: The id of the component that holds a mirror.
    owner: str = ""
    #: The id of the component in the source that a document's part stands for.
    twin: str = ""

    @property
    def label(self) -> str:
        """The name or, where that is a path, its last piece."""
        return self.name.rpartition("/")[2] if self.name == self.file else self.name


@dataclass(frozen=True)
class Overview:
    parts: dict[str, Part]
    edges: list[Edge]

    @cached_property
    def onward(self) -> dict[str, set[str]]:
        """For each part, the parts that its failure reaches in one hop."""
        onward: dict[str, set[str]] = {id: set() for id in self.parts}
        for start, end in map(failure_ends, self.edges):
            onward[start].add(end)
        return onward

    def with_twins(self, parts: Iterable[Part]) -> list[Part]:
        """The parts, the code that they stand for, and the documents' other parts for that code. Code comes first."""
        codes = dict.fromkeys(self._code_of(part) for part in parts)
        return [part for code in codes for part in self._twins[code]]

    def _code_of(self, part: Part) -> str:
        return part.twin if part.twin in self.parts else part.id

    @cached_property
    def _twins(self) -> dict[str, list[Part]]:
        twins: dict[str, list[Part]] = defaultdict(list)
        for part in sorted(self.parts.values(), key=lambda part: self._code_of(part) != part.id):
            twins[self._code_of(part)].append(part)
        return twins

    @cached_property
    def qualifiers(self) -> dict[str, str]:
        """For each part whose label another has too, the shortest end of its file's path that tells them apart."""
        namesakes: dict[str, list[Part]] = defaultdict(list)
        for part in self.parts.values():
            namesakes[part.label.casefold()].append(part)
        shared = (parts for parts in namesakes.values() if len(set(map(self._code_of, parts))) > 1)
        return {id: text for parts in shared for id, text in _told_apart(parts).items()}


def _told_apart(parts: list[Part]) -> dict[str, str]:
    """Within one file it takes the line, and on one line the kind."""

    def spellings(part: Part) -> list[str]:
        pieces = part.file.split("/")
        ends = ["/".join(pieces[start:]) for start in reversed(range(len(pieces)))]
        return [*ends, f"{ends[0]}:{part.line}", f"{part.kind}, {part.file}:{part.line}"]

    spelled = {part.id: spellings(part) for part in parts}
    uses = Counter(text for texts in spelled.values() for text in texts)
    return {id: next((text for text in texts if uses[text] == 1), texts[-1]) for id, texts in spelled.items()}


def failure_ends(edge: Edge) -> tuple[str, str]:
    """An edge's ends, in the order in which a failure crosses it."""
    return (edge.end, edge.start) if edge.kind in DEPENDENCIES else (edge.start, edge.end)


def overview_of(graph: Graph) -> Overview:
    edges = sorted(graph.edges.values(), key=lambda edge: (edge.place, edge.start, edge.end, edge.kind))
    nodes = {*graph.nodes(*KINDS), *(end for edge in edges for end in (edge.start, edge.end))}
    parts = sorted((part_of(graph, node) for node in nodes), key=lambda part: (part.file, part.line, part.id))
    return Overview({part.id: part for part in parts}, edges)


def part_of(graph: Graph, node: Node) -> Part:
    classes = graph.values(node, "type")
    kind = next((kind for kind in KINDS if kind in classes), graph.text(node, "type") or "Component")
    return Part(
        node,
        kind.lower(),
        mask(graph.text(node, "name") or node),
        tuple(mask(str(alias)) for alias in graph.values(node, "alias")),
        *(graph.place(node) or ("", 0)),
        graph.text(node, "input"),
        graph.text(node, "component"),
        graph.text(node, "implementedBy"),
    )
