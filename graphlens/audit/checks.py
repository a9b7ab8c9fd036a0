"""The checks: a SPARQL file each, whose rows say what was observed and where.

A row binds `?status` and `?why`, and cites `?at`, `?also` and `?too`. `docs/audit.md` lists the header's keys.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from graphlens.audit.knowledge import table
from graphlens.audit.results import SEVERITY_OF, STAGES, STATUSES, Observation, Result
from graphlens.findings import Finding
from graphlens.graph.store import Graph, Node, Place, Row
from graphlens.project.secrets import mask
from graphlens.resources import QUERIES
from graphlens.rules.catalog import read_header
from graphlens.rules.runner import fill

_STATUS_OF = {severity: status for status, severity in SEVERITY_OF.items()}
#: As a check's rules: those that no other check names.
THE_REST = "*"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    query: str
    title: str
    #: The error class, or else the part of the report that shows it: machine, governance or stamp.
    error_class: str
    section: str
    persona: str
    fix: str
    #: Why it does not apply, where the query gives no row.
    absent: str
    #: The chain rules whose findings count against it. `rule/Cancel` takes those that start at a cancel.
    rules: tuple[str, ...]
    #: The gates that ask for a pass of it, and all that it stands in.
    required: tuple[str, ...]
    stages: tuple[str, ...]
    order: int
    #: The kinds of input that its own query is about, so that a gap in one could change it.
    rests_on: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"§{self.error_class} {self.title}" if self.error_class else self.title


@cache
def all_checks() -> list[Check]:
    """In the order of the report."""
    classes = table("classes")["classes"]
    checks = []
    for path in (QUERIES / "audit").glob("*.rq"):
        query = path.read_text(encoding="utf-8")
        header = read_header(query)
        error_class, persona = header.get("class", ""), header.get("persona", "")
        required = tuple(header.get("required", "").split())
        # The live gate asks that every persona passes, and so takes in all of their checks.
        stages = {*required, *header.get("stages", "").split(), *(["live"] if persona else [])}
        stages |= {classes[error_class]["stage"]} if error_class else set()
        checks.append(
            Check(
                name=path.stem,
                query=query,
                title=header["title"],
                error_class=error_class,
                section=header.get("section", ""),
                persona=persona,
                fix=header["fix"],
                absent=header.get("absent", ""),
                rules=tuple(header.get("rules", "").split()),
                required=required,
                stages=tuple(stage for stage in STAGES if stage in stages),
                order=int(header.get("order", 0)),
                rests_on=tuple(header.get("about", "source").split()),
            )
        )
    places = ["machine", *classes, "governance", "stamp"]
    return sorted(checks, key=lambda each: (places.index(each.error_class or each.section), each.order, each.name))


def run_checks(graph: Graph, findings: Sequence[Finding], ignored: Sequence[Finding]) -> list[Result]:
    checks = all_checks()
    chains: dict[str, list[Observation]] = {check.name: [] for check in checks}
    for finding in findings:
        chains[_home(finding, graph, checks).name].append(_of_finding(finding))
    for finding in ignored:  # a comment alone earns no pass
        question = f"A comment sets this chain aside: {finding.title} ({finding.rule}). Is it harmless?"
        chains[_home(finding, graph, checks).name].append(Observation("REVIEW", question, _of_finding(finding).places))
    results = []
    for check in checks:
        rows = sorted(set(_observations(check, graph)), key=lambda each: (each.places, each.text))
        found = sorted([*chains[check.name], *rows], key=lambda each: STATUSES.index(each.status))
        if any(each.status in ("FAIL", "WARN") for each in chains[check.name]):
            found = _without_answered(found)
        results.append(Result(check, found or [Observation("N/A", check.absent)]))
    return results


def _without_answered(found: list[Observation]) -> list[Observation]:
    """Nobody need read a line in order to find what a chain through it already shows."""
    shown = {(step.file, step.line) for each in found if each.finding for step in each.finding.steps}
    return [each for each in found if each.status not in ("REVIEW", "PASS") or shown.isdisjoint(each.places)]


def _home(finding: Finding, graph: Graph, checks: list[Check]) -> Check:
    kinds = graph.values(finding.step("origin").node, "type")
    names = (*(f"{finding.rule}/{kind}" for kind in kinds), finding.rule, THE_REST)
    return next(check for name in names for check in checks if name in check.rules)


def _of_finding(finding: Finding) -> Observation:
    steps = (finding.step(role) for role in ("silence", "impact", "origin"))
    places = tuple(dict.fromkeys(Place(step.file, step.line) for step in steps))
    if finding.is_lowered and (not finding.mark or finding.mark.is_stale):  # a model's word alone earns no pass
        question = f"A second reader calls this chain false: {finding.title} ({finding.rule}). Is it?"
        return Observation("REVIEW", question, places)
    return Observation(_STATUS_OF[finding.severity], f"{finding.title} ({finding.rule})", places, finding)


def _observations(check: Check, graph: Graph) -> Iterator[Observation]:
    for row in graph.select(check.query):
        if "status" not in row:
            continue
        cited = [node for name in ("at", "also", "too") if isinstance(node := row.get(name), Node)]
        places = tuple(dict.fromkeys(place for node in cited if (place := graph.place(node))))
        status, text = str(row["status"]), mask(fill(str(row["why"]), graph, _readable(row)))
        if status == "PASS" and not (places and all(graph.values(node, "proven") != [False] for node in cited)):
            status, text = "REVIEW", f"{text}, but nothing in the project is seen to run this code"
        yield Observation(status, re.sub(r"\s+", " ", text), places)


def _readable(row: Row) -> Row:
    return {name: _rounded(value) if isinstance(value, float) else value for name, value in row.items()}


def _rounded(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 10 else f"{value:.4g}"
