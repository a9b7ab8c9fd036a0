"""Applies what persons have said: their own findings, and their marks on any finding."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.findings import ROLES, Finding, Mark, Step
from graphlens.graph.store import Graph, Place
from graphlens.project.files import Project
from graphlens.project.lines import Lines
from graphlens.project.secrets import mask
from graphlens.review.file import Cited, Marked, OwnFinding, Review
from graphlens.rules.fingerprints import digest, marks_of

#: The rule of a person's finding that names none.
OWN_RULE = "own-finding"
SOMEONE = "a person"
#: A cited line is looked for so many lines above and below where it was.
FURTHEST_MOVE = 2000


def own_findings(review: Review, project: Project, graph: Graph, lines: Lines) -> Iterator[Finding]:
    """Those that cite a file of this run. One whose cited line has changed stays, and says so."""
    names = {file.name for file in project.files}
    for own in dict.fromkeys(review.content.findings):
        if any(review.shown(cited.file) in names for cited in own.steps):
            yield _finding(own, review, names, graph, lines)


def fingerprint_of(own: OwnFinding) -> str:
    return digest(OWN_RULE, own.title, *((each.role, each.file, each.line) for each in own.steps))


def _finding(own: OwnFinding, review: Review, names: set[str], graph: Graph, lines: Lines) -> Finding:
    fingerprint, steps, doubts = fingerprint_of(own), list[Step](), list[str]()
    for cited in sorted(own.steps, key=lambda each: ROLES.index(each.role)):
        file = review.shown(cited.file)
        if file not in names:  # a report would show the line, and the review may name any file on this machine
            doubts.append(f"It also cites {file}:{cited.line}, which is not among the analysed files.")
            continue
        line = _line_now(cited, file, lines)
        if line is None:
            doubts.append(f"Stale: {file}:{cited.line} has changed since this finding was written. Check it again.")
        place = Place(file, line or cited.line)
        text = mask(cited.text or cited.quote or lines.excerpt(*place).get(place.line, "").strip())
        steps.append(Step(cited.role, *place, text, graph.node(f"own:{fingerprint}:{len(steps)}", "Site", place)))
    finding = Finding(
        own.rule or OWN_RULE, own.severity, "high", mask(own.title), fingerprint, [], steps, mask(own.fix)
    )
    finding.input, finding.readers, finding.doubts = "review", [own.by or SOMEONE], doubts
    finding.remarks = [mask(own.reason)] if own.reason else []
    finding.marks = marks_of(finding, steps, graph, lines)
    return finding


def _line_now(cited: Cited, file: str, lines: Lines) -> int | None:
    """The nearest line that reads as the quote does. A quote may have been cut short."""
    quote = cited.quote.strip().removesuffix("…")
    if quote in lines.excerpt(file, cited.line).get(cited.line, ""):
        return cited.line
    same = (number for number, line in lines.excerpt(file, cited.line, FURTHEST_MOVE).items() if quote in line)
    return min(same, key=lambda number: abs(number - cited.line), default=None)


def apply_marks(findings: list[Finding], review: Review) -> list[str]:
    """Give each finding its mark. Returns the fingerprints of the marks whose finding is not there."""
    marks = review.content.marks
    unused = {key: marks[key] for key in sorted(marks.keys() - {finding.fingerprint for finding in findings})}
    for finding in findings:
        if marked := marks.get(finding.fingerprint):
            _apply(finding, marked, is_stale=marked.pin != finding.pin)
    # A fingerprint changes when a file is moved, and when a cited line is edited. Only then does the pin change too.
    for is_stale in (False, True):
        for finding in (each for each in findings if not each.mark):
            same = (key for key, each in unused.items() if each.title == finding.title)
            if earlier := next((key for key in same if is_stale or unused[key].pin == finding.pin), None):
                _apply(finding, unused.pop(earlier), is_stale=is_stale)
    return list(unused)


def _apply(finding: Finding, marked: Marked, *, is_stale: bool) -> None:
    finding.mark = Mark(marked.status, mask(marked.reason), marked.by, marked.severity or "", is_stale)
    if not is_stale:
        finding.rate("note" if finding.mark.sets_aside else marked.severity or finding.severity)
