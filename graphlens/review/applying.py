"""Brings the review file to bear on the findings of a run, and says what it changed."""

from __future__ import annotations

from graphlens.documents.vocabulary import OFFLINE
from graphlens.findings import BUILT_IN, Finding
from graphlens.graph.store import Graph
from graphlens.project.files import Project
from graphlens.project.lines import Lines
from graphlens.review.functions import Functions
from graphlens.review.pins import pin_of
from graphlens.review.standing import Standing
from graphlens.review.triage import apply_marks, own_findings


def apply_review(
    standing: Standing, found: list[Finding], project: Project, graph: Graph, lines: Lines
) -> list[Finding]:
    """The findings with persons' own among them, each with its pin and its mark, best first."""
    review, coverage = standing.review, project.coverage
    findings = [*found, *own_findings(review, project, graph, lines)]
    functions = Functions(graph)
    for finding in findings:
        finding.pin = pin_of(finding, functions, lines)
        if finding.input == "documents" and (reader := graph.text(finding.step("silence").node, "readBy")):
            finding.readers = [BUILT_IN if reader == OFFLINE else reader]
    unused = apply_marks(findings, review)
    by_model = _apply_opinions(findings)
    _lower_what_follows(findings)
    coverage.review_notes += _notes(standing, findings, by_model, len(unused))
    coverage.notes += coverage.review_notes
    coverage.gaps += standing.gaps()
    return sorted(findings, key=Finding.rank)


def _is_marked(finding: Finding) -> bool:
    return finding.mark is not None and not finding.mark.is_stale


def _apply_opinions(findings: list[Finding]) -> int:
    """Returns how many were lowered. A person outranks a model, and so does a ledger that shows the chain happening."""
    doubted = [each for each in findings if each.opinion and not each.opinion.is_real]
    doubted = [each for each in doubted if not (_is_marked(each) or each.witnessed)]
    for finding in doubted:
        finding.rate("note")
    return sum(1 for each in doubted if each.is_lowered)


def _lower_what_follows(findings: list[Finding]) -> None:
    aside = [each for each in findings if each.is_lowered and each.severity == "note"]
    for finding in findings:
        if not _is_marked(finding) and any(map(finding.follows_from, aside)):
            finding.severity = "note"
            finding.doubts.append("The chain that it rests on was lowered to a note.")


def _notes(standing: Standing, findings: list[Finding], by_model: int, unused_marks: int) -> list[str]:
    readers = ", ".join(sorted({answered.reader for answered, _ in standing.fresh}))
    counts = {
        f"answers in use, by {readers}": len(standing.fresh),
        "calls that they declare as effects or reads": len(standing.calls),
        "their statements that failed a check": sum(answered.dropped for answered, _ in standing.fresh),
        "stale answers, not used": len(standing.stale),
        "answers that rest on files outside these paths, not used": len(standing.wider),
        "findings lowered by a second reader": by_model,
        "findings lowered by a person": sum(1 for each in findings if each.is_lowered) - by_model,
        "stale marks, not used": sum(1 for each in findings if each.mark and each.mark.is_stale),
        "marks whose finding is gone": unused_marks if standing.is_whole else 0,
    }
    said = "; ".join(f"{what}: {number:,}" for what, number in counts.items() if number)
    return [f"From {standing.review.name}: {said}."] if said else []
