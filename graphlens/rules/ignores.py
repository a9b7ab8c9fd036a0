"""Comments that set a finding aside: the tool's name, a colon, then `ignore[rule] reason`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from graphlens.errors import nearest
from graphlens.findings import Finding
from graphlens.project.files import File, Project
from graphlens.project.lines import SMALL_FILE, Lines
from graphlens.project.secrets import mask

_COMMENT = re.compile(r"(?<![`\"'])(//|/\*|#|<!--|%%|^\s*[*'])[ \t*]{0,8}graphlens: ?ignore\b(?:\[([^\]]*)\])?(.*)")


@dataclass(frozen=True, slots=True)
class Ignore:
    file: str
    line: int
    rules: tuple[str, ...]
    reason: str
    covers: range


@dataclass(frozen=True, slots=True)
class Ignored:
    finding: Finding
    comment: Ignore


@dataclass(frozen=True, slots=True)
class IgnoreProblem:
    """A comment that does nothing, or does not say why."""

    file: str
    line: int
    problem: str


def apply_ignores(
    findings: list[Finding], project: Project, lines: Lines, known_rules: Collection[str]
) -> tuple[list[Finding], list[Ignored], list[IgnoreProblem]]:
    """The findings that stay, those that a comment sets aside, and what is wrong with the comments."""
    read = [file for file in (*project.files, *project.hidden) if file.name in project.taken]
    comments = {file.name: list(_comments(file, lines)) for file in read}
    kept, ignored = [], []
    used: set[tuple[Ignore, str]] = set()
    for finding in findings:
        cited = [*(step for step in finding.steps if step.role == "silence"), finding.step("impact")]
        matches = [
            (comment, rule)
            for step in cited
            for comment in comments.get(step.file, ())
            for rule in comment.rules
            if step.line in comment.covers and rule in finding.rules
        ]
        used.update(matches)
        if matches:
            ignored.append(Ignored(finding, matches[0][0]))
        else:
            kept.append(finding)
    problems = [
        IgnoreProblem(comment.file, comment.line, problem)
        for in_file in comments.values()
        for comment in in_file
        for problem in _problems(comment, used, known_rules)
    ]
    return kept, ignored, problems


def _comments(file: File, lines: Lines) -> Iterator[Ignore]:
    try:
        if file.path.stat().st_size > SMALL_FILE or b"graphlens:" not in file.path.read_bytes():
            return
    except OSError:  # its reader has reported it
        return
    text = lines.span(file.name, 1, SMALL_FILE)
    for index, line in enumerate(text):
        if match := _COMMENT.search(line):
            rules = tuple((match[2] or "").replace(",", " ").split())
            reason = mask(re.split(r"-->|\*/", match[3])[0].strip(" \t:-—"))
            yield Ignore(file.name, index + 1, rules, reason, _covered(text, index, match))


def _covered(text: list[str], index: int, comment: re.Match[str]) -> range:
    """The numbers of the lines that the comment in `text[index]` speaks of."""
    if text[index][: comment.start()].strip():
        return range(index + 1, index + 2)
    # A formatter moves a comment from behind an opening brace to the line below.
    first = index - 1 if index and text[index - 1].rstrip().endswith("{") else index
    last = index + 1
    while last < len(text) and (not text[last].strip() or text[last].lstrip().startswith(comment[1].strip())):
        last += 1
    if comment[1] == "<!--":  # a comment cannot stand inside a paragraph or a table, so it covers the whole of it
        while last + 1 < len(text) and text[last + 1].strip():
            last += 1
    return range(first + 1, last + 2)


def _problems(comment: Ignore, used: set[tuple[Ignore, str]], known_rules: Collection[str]) -> Iterator[str]:
    if not comment.rules:
        yield "this ignore comment names no rule; write ignore[rule] and the reason"
    for rule in comment.rules:
        if rule not in known_rules:
            yield f"ignore[{rule}] names no rule{nearest(rule, known_rules)}"
        elif (comment, rule) not in used:
            yield f"ignore[{rule}] is unused: no such finding has its silence or impact here"
        elif not comment.reason:
            yield f"ignore[{rule}] gives no reason"
