"""A pin is a digest of the text that a verdict rests on. It stays the same when that text only moves."""

from __future__ import annotations

from collections.abc import Iterable

from graphlens.findings import Finding, Step
from graphlens.project.lines import Lines
from graphlens.review.functions import Functions
from graphlens.rules.fingerprints import digest

#: Outside a function, a verdict rests on the paragraph of a cited line, and on no more lines either side than this.
PARAGRAPH = 20


def pin_of_text(lines: Iterable[str]) -> str:
    """Blank lines and spaces at the end of a line do not count. Indentation does, since it has meaning in Python."""
    return digest(*(line.rstrip() for line in lines if line.strip()))


def pin_of(finding: Finding, functions: Functions, lines: Lines) -> str:
    """Of each function or paragraph that the chain passes. In a ledger, of the faulty rows."""
    if finding.input == "ledgers":
        return digest(*sorted(finding.marks))
    steps = [*finding.marks.values(), *(step for step in finding.steps if step.role == "via")]
    spans = {(step.file, *span_of(step, functions, lines)) for step in steps}
    return digest(*sorted({pin_of_text(lines.span(*span)) for span in spans}))


def span_of(step: Step, functions: Functions, lines: Lines) -> tuple[int, int]:
    """The first and last line of the innermost function, or else the paragraph, that holds a step."""
    if around := functions.around(step.file, step.line):
        return around[-1].first, around[-1].last
    first = last = step.line
    while first > step.line - PARAGRAPH and first > 1 and lines.line(step.file, first - 1).strip():
        first -= 1
    while last < step.line + PARAGRAPH and lines.line(step.file, last + 1).strip():
        last += 1
    return first, last
