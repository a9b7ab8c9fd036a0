"""States which of a document's components have no counterpart in the code that it describes."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from graphlens.graph.store import Graph, Node
from graphlens.joins.names import listed, words

if TYPE_CHECKING:
    from graphlens.source.modules import Module


class Spoken:
    """The words that some modules use: in any name at all, and in the names of their files, classes and functions."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self.anywhere: set[str] = set()
        self.defined: set[str] = set()
        for module in modules:
            outline = module.outline
            names = (*PurePosixPath(module.name).with_suffix("").parts[-2:], *outline.classes, *outline.functions)
            self.defined.update(word for name in names for word in words(name))
            self.anywhere.update(word for name in (*outline.mentions, *outline.specifiers) for word in words(name))
        self.anywhere |= self.defined

    def knows(self, word: str) -> bool:
        """Whether some name has the word or its stem, so that `validate` answers for `Validator`."""
        stem = word.removesuffix("er").removesuffix("or").removesuffix("ion").removesuffix("ing")
        return word in self.anywhere or (
            len(word) > len(stem) > 3 and any(each.startswith(stem) for each in self.anywhere)
        )


def state_absences(parts: Iterable[Node], document: Node, spoken: Spoken, graph: Graph, *, is_whole: bool) -> None:
    """Mark each of these unmatched components of which the code knows not even the telling words.

    `is_whole` says that all of the source was read, so that the component cannot be in a part that was not.
    """
    for part in parts:
        names = [graph.text(part, "name"), *map(str, graph.values(part, "alias"))]
        own = {word for name in names for word in words(name)} - listed("bland") - listed("everywhere")
        telling = own - listed("on_the_path")
        if not telling or any(map(spoken.knows, telling)):
            continue
        graph.add(part, missingFrom=document)
        if not is_whole:
            graph.add(part, doubt="Some of the source was not read, and it may be there.")
        elif graph.values(part, "isCheck") and (alike := sorted(spoken.defined & listed("checking"))):
            graph.add(part, doubt=f"The code has names with “{alike[0]}” in them, and one of those may be this check.")
