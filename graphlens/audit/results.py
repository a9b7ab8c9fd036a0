"""What an audit gives. Data only."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from graphlens.findings import Finding, Unread
from graphlens.graph.store import Place

if TYPE_CHECKING:
    from pathlib import Path

    from graphlens.analysis import Analysis
    from graphlens.audit.checks import Check
    from graphlens.audit.records.promotions import Recomputed
    from graphlens.audit.signoffs import SignOff
    from graphlens.sensitivity.results import Sensitivity
    from graphlens.signals.model import Scan

#: Worst first. A check has the worst status of what was observed.
STATUSES = ("FAIL", "WARN", "REVIEW", "NOTE", "PASS", "N/A")
SEVERITY_OF = {"FAIL": "critical", "WARN": "warning", "NOTE": "note"}
STAGES = ("collect", "score", "promote", "live")


@dataclass(frozen=True, slots=True)
class Observation:
    status: str
    text: str
    places: tuple[Place, ...] = ()
    #: The chain that it stands for.
    finding: Finding | None = field(default=None, compare=False)


@dataclass(slots=True)
class Result:
    check: Check
    #: Worst first, and never empty.
    observations: list[Observation]
    sign_off: SignOff | None = None
    #: Whether the code that the sign-off was given for has changed since.
    lapsed: bool = False
    #: What it would say if there were no gap.
    withheld: list[Observation] = field(default_factory=list)

    @property
    def is_signed(self) -> bool:
        return self.sign_off is not None and not self.lapsed

    @property
    def reviews(self) -> list[Observation]:
        return [each for each in self.observations if each.status == "REVIEW"]

    @property
    def is_open(self) -> bool:
        """Whether it awaits a person."""
        return bool(self.reviews) and not self.is_signed

    @property
    def status(self) -> str:
        worst = self.observations[0].status
        return "PASS" if worst == "NOTE" or (worst == "REVIEW" and self.is_signed) else worst

    @property
    def shown(self) -> list[Observation]:
        """What is wrong or open, or else the evidence."""
        first = self.observations[0].status
        wrong = [each for each in self.observations if each.status not in ("PASS", "N/A")]
        return wrong or [each for each in self.observations if each.status == first]

    @property
    def faults(self) -> list[Observation]:
        return [each for each in self.observations if each.status in SEVERITY_OF]


@dataclass(frozen=True, slots=True)
class Gate:
    stage: str
    results: list[Result]

    @property
    def blockers(self) -> list[Result]:
        """A failure or an open review blocks, and so does anything but a pass of what the gate itself asks for."""
        return [
            each
            for each in self.results
            if each.status == "FAIL" or each.is_open or (self.stage in each.check.required and each.status != "PASS")
        ]

    @property
    def passed(self) -> bool:
        return not self.blockers


@dataclass(frozen=True, slots=True)
class Fix:
    severity: str
    result: Result
    observations: list[Observation]

    @property
    def advice(self) -> str:
        finding = self.observations[0].finding
        return finding.fix if finding and finding.fix else self.result.check.fix


@dataclass(frozen=True, slots=True)
class Inventory:
    venues: list[str]
    stages: list[str]
    packages: list[str]
    #: Each experiment doc's name and status.
    experiments: dict[str, str]
    languages: list[str]
    files: int
    lines: int


@dataclass(slots=True)
class Audit:
    folder: Path
    as_of: datetime
    analysis: Analysis
    inventory: Inventory
    results: list[Result]
    tear_sheets: list[Recomputed]
    sweeps: list[Sensitivity]
    scans: dict[str, Scan]
    unread: list[Unread]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def verdict(self) -> str:
        statuses = {each.status for each in self.results}
        if "FAIL" in statuses:
            return "BLOCKED"
        if "WARN" in statuses:
            return "CONCERNS"
        return "INCONCLUSIVE" if any(each.is_open for each in self.results) else "CLEAN"

    def gate(self, stage: str) -> Gate:
        return Gate(stage, [each for each in self.results if stage in each.check.stages])

    def of_class(self, name: str) -> list[Result]:
        return [each for each in self.results if each.check.error_class == name]

    def of_section(self, name: str) -> list[Result]:
        return [each for each in self.results if each.check.section == name]

    @property
    def fix_plan(self) -> list[Fix]:
        """A fix for each chain, and one for the rest of each check. Chains come first: they show the way to a loss."""
        fixes = []
        for result in self.results:
            own = [each for each in result.faults if each.finding is None]
            groups = [[each] for each in result.faults if each.finding] + ([own] if own else [])
            fixes += [Fix(SEVERITY_OF[group[0].status], result, group) for group in groups]

        def rank(fix: Fix) -> tuple[object, ...]:
            first = fix.observations[0]
            is_live = fix.result.check.persona == "operator"
            return STATUSES.index(first.status), not first.finding, first.finding and first.finding.rank(), not is_live

        return sorted(fixes, key=rank)


def worst(results: list[Result]) -> str:
    return min((each.status for each in results), key=STATUSES.index, default="N/A")
