"""Reads source into facts."""

from graphlens.graph.store import Graph
from graphlens.project.files import Project

_NOTHING_TO_FOLLOW = (
    "No call that moves money was recognised in the source, so there was nothing to follow. If it has a client of its "
    "own, declare its calls under [source.effects] in graphlens.toml."
)


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's source to the graph."""
    from graphlens.source.modules import load_modules

    modules = load_modules(project)
    if not modules.all:
        return
    from graphlens.source.models import load_models
    from graphlens.source.relevance import relevant_modules

    models = load_models(project.settings)
    if relevant := relevant_modules(modules, models):
        from graphlens.source.study import study

        study(project, modules, relevant, models, graph)
    if graph.nodes("Effect", "Absence", "Credit", "Accumulation", "Delta", "TwoModels"):
        project.coverage.followed.add("source")
    else:
        project.coverage.notes.append(_NOTHING_TO_FOLLOW)
