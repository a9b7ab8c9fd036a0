"""The survey, carried on into the collector and the scorer. The search for chains leaves out what reaches no venue."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from graphlens.audit.knowledge import named
from graphlens.graph.store import Graph
from graphlens.project.files import Project
from graphlens.project.patterns import Patterns
from graphlens.settings.audit import AuditSettings
from graphlens.source import survey_of
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.program import Program
from graphlens.source.flow.machine import Machine
from graphlens.source.flow.survey import survey
from graphlens.source.models import load_models
from graphlens.source.modules import Module, load_modules
from graphlens.source.study import _room_to_run

_APPENDING = ("appendFile", "appendFileSync", "createWriteStream", "writerow")


def is_part(folder: Path, settings: AuditSettings, module: Module, part: str, *kinds: str) -> bool:
    """Whether a module belongs to the collector, scorer or strategy: as the settings say, or else by its path."""
    inner = module.path.as_posix().removeprefix(f"{folder.as_posix()}/")
    if patterns := getattr(settings, part):
        parents = (f"{each}/" for each in PurePosixPath(inner).parents)
        return any(map(Patterns(patterns).match, (inner, *parents)))
    return any(named(piece, *kinds) for piece in inner.rpartition(".")[0].split("/"))


def whole_survey(project: Project, graph: Graph, is_part: Callable[..., bool]) -> Facts | None:
    """None where there is no source."""
    studied = survey_of(project)
    facts = studied if isinstance(studied, Facts) else None
    machine = facts.program.machine if facts else _new_machine(project)
    wanted = [
        module
        for module in machine.modules.all
        if module not in machine.relevant
        and (
            is_part(module, "scorer", "scorer", "backtest")
            or is_part(module, "collector", "collector")
            or _appends(module)
        )
    ]
    if not machine.modules.all or (facts and not wanted):
        return facts
    reached = {*wanted, *machine.relevant}
    for module in wanted:
        importers = [each for each in machine.modules.importers.get(module, ()) if each not in reached]
        reached.update(importers)
        wanted += importers
    machine.relevant = frozenset(reached)
    for frame in facts.program.survey.frames if facts else ():
        frame.callers.clear()  # they are linked again, with the new ones
    with _room_to_run():
        return Facts(Program(survey(machine, wanted)), graph)


def _new_machine(project: Project) -> Machine:
    coverage = project.coverage
    said = list(coverage.unread), list(coverage.notes)
    modules = load_modules(project)
    coverage.unread, coverage.notes = said
    return Machine(modules, load_models(project.settings), frozenset())


def _appends(module: Module) -> bool:
    """Whether its names are those of a collector, whatever the file is called."""
    mentions = module.outline.mentions
    return not mentions.isdisjoint(_APPENDING) and any(named(name, "market_data") for name in mentions)
