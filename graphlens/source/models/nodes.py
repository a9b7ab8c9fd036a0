"""Model files as linked nodes, whose statements keep the order in which they were written."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import pyoxigraph

NAMESPACE = "urn:graphlens:models#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
#: A literal with one of these tags holds for that language alone.
LANGUAGE_TAGS = {"ts": "typescript", "py": "python"}
_SUBJECT = re.compile(r"\n:(\w+)(?: a (?:rdfs?)?:(\w+))?")
_PACKAGES = re.compile(r":packages\s([^;]*)")


class Fact(NamedTuple):
    predicate: str
    value: Node | str
    tag: str | None

    def holds_for(self, language: str) -> bool:
        """Every fact holds where the language is empty."""
        return not (self.tag and language) or LANGUAGE_TAGS.get(self.tag) == language


class Node:
    def __init__(self, identifier: str) -> None:
        self.name = identifier.rpartition("#")[2]
        self.is_ours = identifier.startswith(NAMESPACE)
        self.is_linked = False
        self.facts: list[Fact] = []
        self._by_predicate: dict[str, list[Fact]] = {}

    def add(self, fact: Fact) -> None:
        self.facts.append(fact)
        self._by_predicate.setdefault(fact.predicate, []).append(fact)

    def is_a(self, kind: str) -> bool:
        return any(each.name == kind for each in self.links("a"))

    def links(self, predicate: str) -> list[Node]:
        return [value for _, value, _ in self._by_predicate.get(predicate, ()) if isinstance(value, Node)]

    def texts(self, predicate: str, language: str = "") -> list[str]:
        facts = self._by_predicate.get(predicate, ())
        return [fact.value for fact in facts if isinstance(fact.value, str) and fact.holds_for(language)]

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
    """Every node of the files read so far. A shelved file is parsed only when something in it is asked for."""

    def __init__(self) -> None:
        self._by_id: dict[str, Node] = {}
        self._numbers = count()
        self._shelf: dict[int, str] = {}
        #: The shelved files by what they hold: `:subject`, `a Class`, or a package.
        self._index: dict[str, list[int]] = defaultdict(list)
        self._members: dict[str, list[tuple[int, int, Node]]] = defaultdict(list)

    def __getitem__(self, name: str) -> Node:
        self._take(f":{name}")
        return self._node(NAMESPACE + name)

    def of_class(self, kind: str) -> list[Node]:
        self._take(f"a {kind}")
        return self._read_so_far(kind)

    def providing(self, package: str, language: str) -> list[Node]:
        if package not in self._index:
            return []
        self._take(package)
        return [node for node in self._read_so_far("Library") if package in words_of(node.texts("packages", language))]

    def with_error(self, name: str) -> list[Node]:
        """The models that name an error class."""
        for number in [number for number, turtle in self._shelf.items() if name[:1].isupper() and name in turtle]:
            self._unshelve(number)
        return [
            node
            for node in self._read_so_far("Library")
            if any(name in words_of(each.texts("errors")) for each in node.lineage())
        ]

    def read(self, turtle: str) -> list[tuple[Node, Fact]]:
        """Adds one file and gives its statements. Those in another vocabulary are passed over."""
        number = next(self._numbers)
        statements = self._parse(turtle, number)
        for _, (predicate, value, _) in statements:
            for package in value.split() if predicate == "packages" and isinstance(value, str) else ():
                self._index[package].append(number)
        return statements

    def shelve(self, turtle: str) -> None:
        """Adds a file in which each subject starts a line, with its class next to it."""
        number = next(self._numbers)
        self._shelf[number] = turtle
        subjects = _SUBJECT.findall(turtle)
        packages = " ".join(_PACKAGES.findall(turtle)).replace('"', " ").split()
        for key in {*packages, *(key for name, kind in subjects for key in (f":{name}", f"a {kind}"))}:
            self._index[key].append(number)
        if any(NAMESPACE + name in self._by_id for name, _ in subjects):
            self._unshelve(number)

    def _read_so_far(self, kind: str) -> list[Node]:
        """In the order of the files, whichever was parsed first."""
        return [node for *_, node in sorted(self._members[kind], key=lambda member: member[:2])]

    def _take(self, key: str) -> None:
        for number in self._index.get(key, ()):
            self._unshelve(number)

    def _unshelve(self, number: int) -> None:
        if number in self._shelf:
            for _, fact in self._parse(self._shelf.pop(number), number):
                if isinstance(fact.value, Node):
                    self._take(f":{fact.value.name}")

    def _parse(self, turtle: str, number: int) -> list[tuple[Node, Fact]]:
        def term(term: object) -> Node:
            return self._node(term.value if isinstance(term, pyoxigraph.NamedNode) else f"{number}{term}")

        added: list[tuple[Node, Fact]] = []
        for subject, verb, value, _ in pyoxigraph.parse(turtle.encode(), pyoxigraph.RdfFormat.TURTLE):
            predicate = "a" if verb.value == _TYPE else verb.value.removeprefix(NAMESPACE)
            if ":" in predicate:
                continue
            node = term(subject)
            if isinstance(value, pyoxigraph.Literal):
                fact = Fact(predicate, value.value, value.language)
            else:
                target = term(value)
                target.is_linked = True
                fact = Fact(predicate, target, None)
                if predicate == "a":
                    self._members[target.name].append((number, len(added), node))
            node.add(fact)
            added.append((node, fact))
        return added

    def _node(self, identifier: str) -> Node:
        if identifier not in self._by_id:
            self._by_id[identifier] = Node(identifier)
        return self._by_id[identifier]
