"""Model files as linked nodes, whose statements keep the order in which they were written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyoxigraph

NAMESPACE = "urn:graphlens:models#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
#: A literal with one of these tags holds for that language alone.
LANGUAGE_TAGS = {"ts": "typescript", "py": "python"}


class Fact(NamedTuple):
    predicate: str
    value: Node | str
    tag: str | None


class Node:
    def __init__(self, identifier: str) -> None:
        self.name = identifier.rpartition("#")[2]
        self.is_ours = identifier.startswith(NAMESPACE)
        self.facts: list[Fact] = []

    def is_a(self, kind: str) -> bool:
        return any(each.name == kind for each in self.links("a"))

    def links(self, predicate: str) -> list[Node]:
        return [value for name, value, _ in self.facts if name == predicate and isinstance(value, Node)]

    def texts(self, predicate: str, language: str = "") -> list[str]:
        return [value for name, value in self.about(language) if name == predicate and isinstance(value, str)]

    def about(self, language: str) -> Iterator[tuple[str, Node | str]]:
        """The statements that hold for a language, or all of them where it is empty."""
        for predicate, value, tag in self.facts:
            if not (tag and language) or LANGUAGE_TAGS.get(tag) == language:
                yield predicate, value

    def lineage(self) -> list[Node]:
        """This node, then those that it is `:like`, nearest first."""
        line = [self]
        for node in line:
            line.extend(parent for parent in node.links("like") if parent not in line)
        return line


def nearest_texts(nodes: Iterable[Node], predicate: str, language: str) -> list[str]:
    """What the first node that speaks of `predicate` says."""
    return next((texts for node in nodes if (texts := node.texts(predicate, language))), [])


def words_of(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for text in texts for word in text.split())


class Nodes:
    """Every node of the files read so far."""

    def __init__(self) -> None:
        self._by_id: dict[str, Node] = {}
        self._files = 0

    def __getitem__(self, name: str) -> Node:
        return self._node(NAMESPACE + name)

    def of_class(self, kind: str) -> list[Node]:
        return [node for node in self._by_id.values() if node.is_a(kind)]

    def read(self, turtle: bytes) -> list[tuple[Node, Fact]]:
        """Adds one file and gives its statements. Those in another vocabulary are passed over."""
        self._files += 1
        added = []
        for subject, verb, value, _ in pyoxigraph.parse(turtle, pyoxigraph.RdfFormat.TURTLE):
            predicate = "a" if verb.value == _TYPE else verb.value.removeprefix(NAMESPACE)
            if ":" in predicate:
                continue
            if isinstance(value, pyoxigraph.Literal):
                fact = Fact(predicate, value.value, value.language)
            else:
                fact = Fact(predicate, self._term(value), None)
            node = self._term(subject)
            node.facts.append(fact)
            added.append((node, fact))
        return added

    def _term(self, term: object) -> Node:
        return self._node(term.value if isinstance(term, pyoxigraph.NamedNode) else f"{self._files}{term}")

    def _node(self, identifier: str) -> Node:
        if identifier not in self._by_id:
            self._by_id[identifier] = Node(identifier)
        return self._by_id[identifier]
