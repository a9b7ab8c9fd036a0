"""Reads source into facts."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from graphlens.findings import Coverage
from graphlens.graph.store import Graph
from graphlens.project.files import Project

if TYPE_CHECKING:
    from graphlens.source.modules import Modules

_NOTHING_TO_FOLLOW = (
    "No call that moves money was recognised in the source, so there was nothing to follow. If it has a client of its "
    "own, declare its calls under [source.effects] in graphlens.toml."
)


def survey_of(project: Project) -> object:
    """What the study left. Where its facts came from the cache, the survey alone is made now."""
    if "source" not in project.studied and callable(survey := project.studied.get("survey")):
        survey()
    return project.studied.get("source")


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's source to the graph."""
    from graphlens.source.modules import load_modules
    from graphlens.source.skipped import account_for, nothing_to_follow

    modules = project.studied["modules"] = load_modules(project)
    if modules.all:
        _study(project, modules, graph)
    account_for(project, modules)
    if "source" not in project.coverage.followed:
        nothing_to_follow(project, modules)


def _study(project: Project, modules: Modules, graph: Graph) -> None:
    from graphlens.source.models import load_models
    from graphlens.source.relevance import relevant_modules

    models = load_models(project.settings)
    relevant = relevant_modules(modules, models)
    if relevant and os.environ.get("GRAPHLENS_ENGINE") == "new":
        from graphlens.source.engine import linked, state_facts

        program = linked(modules, relevant, models)
        project.studied.update(modules=modules, program=program)
        state_facts(program, graph, project.coverage, project.progress)
    elif relevant:
        from graphlens.source.remembering import studied_once

        def follow(coverage: Coverage) -> None:
            from graphlens.source.study import study

            study(project, modules, relevant, models, graph, coverage)

        def survey() -> None:
            from graphlens.source.study import surveyed

            surveyed(project, modules, relevant, models, graph)

        project.studied.update(modules=modules, survey=survey)
        studied_once(project, modules, graph, follow)
    if graph.nodes("Effect", "Consequence", "Absence", "Credit", "Accumulation", "Delta", "TwoModels"):
        project.coverage.followed.add("source")
    else:
        project.coverage.notes.append(_NOTHING_TO_FOLLOW)
