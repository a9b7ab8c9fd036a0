"""Writes what a person says into the review file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from graphlens.errors import GraphlensError
from graphlens.findings import Finding
from graphlens.project.files import Project, display_name
from graphlens.project.lines import Lines
from graphlens.review.file import Cited, Marked, OwnFinding, Review, Role
from graphlens.review.triage import fingerprint_of


def _earlier(key: str, marked: Marked, finding: Finding, findings: Sequence[Finding]) -> bool:
    """Whether this is the mark that the finding carries, perhaps under an earlier fingerprint."""
    is_orphan = all(each.fingerprint != key for each in findings)
    said = (marked.title, marked.status, marked.by)
    is_carried = finding.mark is not None and said == (finding.title, finding.mark.status, finding.mark.by)
    return key == finding.fingerprint or (is_orphan and is_carried)


def set_mark(review: Review, finding: Finding, findings: Sequence[Finding], marked: Marked | None) -> None:
    """Put a mark in the place of the one that the finding carries, or only take that one away."""
    with review.changing() as content:
        carried = [key for key, each in sorted(content.marks.items()) if _earlier(key, each, finding, findings)]
        content.marks.pop(finding.fingerprint if finding.fingerprint in carried else "".join(carried[:1]), None)
        if marked:
            content.marks[finding.fingerprint] = marked


def cite(role: Role, place: str, review: Review, project: Project, lines: Lines) -> Cited:
    """`place` is `FILE:LINE`, and may go on with `: what happens there`."""
    if not (match := re.fullmatch(r"(.+?):(\d{1,9})(?::\s*(.*))?", place, re.DOTALL)):
        raise GraphlensError(f"--{role}: '{place}' is not FILE:LINE, or FILE:LINE: TEXT")
    path, line = Path(match[1]), int(match[2])
    file = display_name(path.parent.resolve() / path.name)
    if all(each.name != file for each in project.files):
        raise GraphlensError(f"--{role}: {match[1]} is not among the analysed files")
    if not line or not (quote := lines.excerpt(file, line).get(line, "").strip()):
        raise GraphlensError(f"--{role}: {match[1]} has no text on line {line}")
    return Cited(role, review.stored(file), line, quote, match[3] or "")


def add_finding(review: Review, own: OwnFinding) -> str:
    """Returns its fingerprint. It takes the place of one with the same title and lines."""
    remove_finding(review, fingerprint_of(own), then_add=own)
    return fingerprint_of(own)


def remove_finding(review: Review, fingerprint: str, then_add: OwnFinding | None = None) -> None:
    with review.changing() as content:
        others = [each for each in content.findings if fingerprint_of(each) != fingerprint]
        content.findings = sorted([*others, *filter(None, [then_add])], key=msgspec.json.encode)
        content.marks.pop(fingerprint, None)
