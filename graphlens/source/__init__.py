"""Reads source into facts."""

from graphlens.graph.store import Graph
from graphlens.project.files import Project


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's source to the graph."""
    from graphlens.source.modules import load_modules

    modules = load_modules(project)
    if modules.all:
        from graphlens.source.study import study

        study(project, modules, graph)
