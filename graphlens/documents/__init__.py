"""Reads documents into facts.

For a second reader: `selection.choose_documents` lists the documents, `asking` has the question and checks an answer,
and `read` takes the readings that result.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from graphlens.documents.selection import choose_documents
from graphlens.graph.store import Graph
from graphlens.project.files import Project

if TYPE_CHECKING:
    from graphlens.documents.vocabulary import Reading


def read(project: Project, graph: Graph, second: Iterable[Reading] = ()) -> None:
    """Add the facts of the project's documents to the graph. `second` has a second reader's readings of any of them."""
    if chosen := list(choose_documents(project)):
        from graphlens.documents.review import review

        review(chosen, {reading.file: reading for reading in second}, project, graph)
