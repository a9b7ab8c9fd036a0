"""Reads source into facts."""

from graphlens.graph.store import Graph
from graphlens.project.files import Project


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's source to the graph."""
