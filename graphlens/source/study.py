"""From modules to facts: survey the project, then state what each kind of question finds."""

from __future__ import annotations

import gc
import sys

from graphlens.graph.store import Graph
from graphlens.project.files import Project
from graphlens.source.facts import (
    absences,
    blockers,
    deltas,
    entries,
    floating,
    halts,
    latches,
    outcomes,
    races,
    replays,
    shutdowns,
    structure,
    totals,
    watchers,
)
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.program import Program
from graphlens.source.flow import containers, managers, scalars  # noqa: F401 (they register behaviours)
from graphlens.source.flow.machine import Machine
from graphlens.source.flow.survey import survey
from graphlens.source.models import load_models
from graphlens.source.modules import Modules

_STAGES = (
    outcomes.state_outcomes,
    absences.state_absences,
    races.state_credits,
    floating.state_floating,
    halts.state_fatal_errors,
    shutdowns.state_shutdowns,
    latches.state_latches,
    replays.state_accumulations,
    deltas.state_deltas,
    watchers.state_watchers,
    blockers.state_blocking_records,
    totals.state_running_totals,
    entries.state_entries,
)


def study(project: Project, modules: Modules, graph: Graph) -> None:
    gc.disable()
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
    imported = frozenset(specifier for module in modules.all for specifier in module.outline.specifiers if specifier[:1] != ".")
    machine = Machine(modules, load_models(project.settings), imported)
    facts = Facts(Program(survey(machine, modules.all)), graph)
    project.studied["source"] = facts
    for done, stage in enumerate(_STAGES):
        project.progress("Following failures", done, len(_STAGES))
        stage(facts)
    structure.state_structure(facts, project.coverage)
    if graph.nodes("Effect", "Accumulation", "Delta", "TwoModels"):
        project.coverage.followed.add("source")
