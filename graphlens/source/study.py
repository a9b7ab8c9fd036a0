"""From modules to facts: survey the project, then state what each kind of question finds."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from graphlens.findings import Coverage
from graphlens.graph.store import Graph
from graphlens.project.files import Project
from graphlens.source.facts import (
    absences,
    blockers,
    bypasses,
    caps,
    deltas,
    floating,
    gaps,
    halts,
    inputs,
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
from graphlens.source.models import Models
from graphlens.source.modules import Module, Modules

_STAGES = (
    outcomes.state_outcomes,
    absences.state_absences,
    inputs.state_failed_inputs,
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
    caps.state_caps,
    bypasses.state_bypasses,
)


def study(
    project: Project, modules: Modules, relevant: list[Module], models: Models, graph: Graph, coverage: Coverage
) -> None:
    with _room_to_run():
        facts = surveyed(project, modules, relevant, models, graph)
        for done, stage in enumerate(_STAGES):
            project.progress("Following failures", done, len(_STAGES))
            with gaps.contained(coverage, stage.__name__.removeprefix("state_").replace("_", " ")):
                stage(facts)
        structure.state_structure(facts, coverage)
    gaps.report_gaps(facts, project.settings, coverage)


def surveyed(project: Project, modules: Modules, relevant: list[Module], models: Models, graph: Graph) -> Facts:
    with _room_to_run():
        project.progress("Following calls", 0, 1)
        facts = Facts(Program(survey(Machine(modules, models, frozenset(relevant)), relevant)), graph)
    project.studied["source"] = facts
    return facts


@contextmanager
def _room_to_run() -> Iterator[None]:
    """The interpreter recurses as the project does, and makes many objects and no garbage to speak of."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, 20_000))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            if not gc.get_freeze_count():  # this moves them all to the oldest generation, unexamined
                gc.freeze()
                gc.unfreeze()
            gc.enable()
