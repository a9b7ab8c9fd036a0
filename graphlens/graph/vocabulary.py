"""The words of the graph, as `ontologies/vocabulary` describes them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

import pyoxigraph

from graphlens.errors import nearest
from graphlens.graph.store import PREFIXES, VOCABULARY, Graph
from graphlens.resources import ONTOLOGIES


@dataclass(frozen=True, slots=True)
class Word:
    name: str
    #: The name of the file that describes it: core, source, documents and so on.
    area: str
    meaning: str


@cache
def words() -> list[Word]:
    """The shared words come first."""
    found = []
    for path in sorted((ONTOLOGIES / "vocabulary").glob("*.ttl"), key=lambda path: (path.stem != "core", path)):
        meanings: dict[str, str] = {}
        for subject, predicate, value, _ in pyoxigraph.parse(path=path):
            if subject.value.startswith(VOCABULARY):
                name = subject.value.removeprefix(VOCABULARY)
                is_comment = predicate.value == PREFIXES["rdfs"] + "comment"
                meanings[name] = value.value if is_comment else meanings.get(name, "")
        found += [Word(name, path.stem, meaning) for name, meaning in meanings.items()]
    return found


def misspellings(query: str, graph: Graph) -> list[str]:
    """A sentence for each `gl:` word that does not exist. It would match nothing, and look like good news."""
    used = dict.fromkeys(re.findall(r"\bgl:(\w+)", re.sub(r"(?m)(^|\s)#.*", "", query)))
    known = {word.name for word in words()}
    if not known.issuperset(used):
        known |= graph.terms()
    return [f"gl:{name} is not in the vocabulary{nearest(name, known)}" for name in used if name not in known]
