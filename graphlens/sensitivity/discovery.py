"""Finding a plan's ledger, and the plans in a project. Nothing here runs a scorer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from graphlens.errors import GraphlensError
from graphlens.findings import Unread
from graphlens.project.files import File, find_project
from graphlens.project.secrets import mask
from graphlens.sensitivity.lab_files import LARGEST_YAML
from graphlens.sensitivity.plan import BLOCK, Plan, read_plan
from graphlens.sensitivity.record import read_record
from graphlens.sensitivity.results import Sensitivity
from graphlens.sensitivity.sweeping import Choices, run_plan
from graphlens.sensitivity.targets import project_folder
from graphlens.settings import Settings

_BLOCK = re.compile(rf"^(?:\ufeff)?[\"']?{BLOCK}[\"']?\s*:", re.MULTILINE)


def named_ledger(plan: Plan) -> list[Path]:
    if plan.ledger is None:
        return []
    return [plan.file.linked(plan.ledger, [BLOCK, "ledger"], [plan.file.path.parent], project_folder(plan))]


def ledger_beside(plan: Plan, settings: Settings) -> list[Path]:
    """The one ledger in the plan's own folder. Of several, none can be taken for the champion's."""
    from graphlens.ledgers.discovery import find_ledgers

    project = find_project([plan.file.path.parent], settings)
    project.files = [file for file in project.files if "/" not in file.inner]
    found: Sequence[File] = list(dict.fromkeys(each.file for each in find_ledgers(project)))
    if len(found) == 1:
        return [found[0].path]
    problem = f"several ledgers lie beside it ({', '.join(file.inner for file in found[:5])})"
    advice = f"give --ledger FILE or --scorer COMMAND, or add `ledger:` to {BLOCK}"
    raise plan.file.error([BLOCK], f"{problem if found else 'no ledger lies beside it'}; {advice}")


def sweeps_in(files: Iterable[File], settings: Settings) -> tuple[list[Sensitivity], list[Unread]]:
    """A replay of each plan among a project's files, whatever its schedule, and the plans that cannot be replayed."""
    results, unread = [], []
    for file in files:
        try:
            if file.suffix in (".yaml", ".yml") and _has_block(file.path):
                plan = read_plan(file.path)
                record = read_record(named_ledger(plan) or ledger_beside(plan, settings), settings)
                results.append(run_plan(plan, record, Choices(severities=settings.severities)))
        except (GraphlensError, OSError) as error:
            unread.append(Unread(file.name, 0, mask(str(error))))
    return results, unread


def _has_block(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as stream:
        return bool(_BLOCK.search(stream.read(LARGEST_YAML)))
