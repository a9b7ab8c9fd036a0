"""Reads documents into facts."""

from graphlens.documents.selection import choose_documents
from graphlens.graph.store import Graph
from graphlens.project.files import Project


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's documents to the graph."""
    if chosen := list(choose_documents(project)):
        from graphlens.documents.review import review

        review(chosen, project, graph)
