"""Brings the review file to bear on the findings of a run, and says what it changed."""

from __future__ import annotations

from graphlens.findings import Finding
from graphlens.graph.store import Graph
from graphlens.project.files import Project
from graphlens.project.lines import Lines
from graphlens.review.file import Review
from graphlens.review.functions import Functions
from graphlens.review.pins import pin_of
from graphlens.review.triage import apply_marks, own_findings


def apply_review(review: Review, found: list[Finding], project: Project, graph: Graph, lines: Lines) -> list[Finding]:
    """The findings with persons' own among them, each with its pin and its mark, best first."""
    findings = [*found, *own_findings(review, project, graph, lines)]
    functions = Functions(graph)
    for finding in findings:
        finding.pin = pin_of(finding, functions, lines)
    unused = apply_marks(findings, review)
    is_whole = any(review.path.is_relative_to(root.resolve()) for root in project.roots)
    counts = {
        "Findings that persons lowered": sum(1 for each in findings if each.is_lowered),
        "Marks that are stale, and not used": sum(1 for each in findings if each.mark and each.mark.is_stale),
        "Marks whose finding is gone": len(unused) if is_whole else 0,
    }
    project.coverage.notes += [f"{what}, in {review.name}: {number:,}." for what, number in counts.items() if number]
    return sorted(findings, key=Finding.rank)
