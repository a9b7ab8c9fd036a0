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
    # A person outranks a model, and so does a ledger that shows the chain happening.
    unmarked = [each for each in findings if not each.mark or each.mark.is_stale]
    doubted = [each for each in unmarked if each.opinion and not each.opinion.is_real and not each.witnessed]
    for finding in doubted:
        finding.rate("note")
    lowered = [each for each in findings if each.is_lowered]
    aside = [each for each in lowered if each.severity == "note"]
    for finding in (each for each in unmarked if any(map(each.follows_from, aside))):
        finding.severity = "note"
        finding.doubts.append("The chain that it rests on was lowered to a note.")
    by_model = sum(1 for each in doubted if each.is_lowered)
    readers = ", ".join(sorted({answered.reader for answered, _ in standing.fresh}))
    counts = {
        f"answers in use, by {readers}": len(standing.fresh),
        "calls that they declare as effects or reads": len(standing.calls),
        "their statements that failed a check": sum(answered.dropped for answered, _ in standing.fresh),
        "stale answers, not used": len(standing.stale),
        "answers that rest on files outside these paths, not used": len(standing.wider),
        "findings lowered by a second reader": by_model,
        "findings lowered by a person": len(lowered) - by_model,
        "stale marks, not used": sum(1 for each in findings if each.mark and each.mark.is_stale),
        "marks whose finding is gone": len(unused) if standing.is_whole else 0,
    }
    if said := "; ".join(f"{what}: {number:,}" for what, number in counts.items() if number):
        coverage.review_notes.append(f"From {review.name}: {said}.")
    coverage.notes += coverage.review_notes
    coverage.gaps += standing.gaps()
    return sorted(findings, key=Finding.rank)
