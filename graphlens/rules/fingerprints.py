"""Names for findings and gaps that stay the same when lines move, and from whichever folder graphlens is run."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from graphlens.findings import Finding, Gap, Step
from graphlens.graph.store import Graph
from graphlens.project.files import display_name, repository_of
from graphlens.project.lines import Lines
from graphlens.project.secrets import mask

#: A call that a formatter has spread over more lines than this is known by its first ones.
LONGEST_STATEMENT = 12
_ROW_FACTS = ("text", "time", "fillId", "orderId", "sequence")
_STRING = r"\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'|`[^`]*`"
_COMMENT = re.compile(rf"({_STRING})|(?:^|\s)(?:#\s|//|<!--).*|/\*.*?\*/")
_OPENS_BODY = re.compile(r"(?:\)|=>)\s*\{\s*$")
_LAYOUT = re.compile(r"\s|[;\"']|,(?=\s*[)\]}])")


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:20]


def marks_of(finding: Finding, steps: Iterable[Step], graph: Graph, lines: Lines) -> dict[str, Step]:
    """A digest of each origin, silence and impact: of its file's name, its function or heading, and what it says.

    In a ledger only the silences count, since they are the faulty rows. The others move as sound rows are added.
    """
    is_ledger = finding.input == "ledgers"
    seen: Counter[str] = Counter()
    marks = {}
    for step in sorted(steps, key=lambda step: (step.file, step.line)):
        if is_ledger:
            said = [graph.text(step.node, name) for name in _ROW_FACTS] if step.role == "silence" else []
        elif step.role == "silence" and finding.identity:
            said = [finding.identity]
        else:
            said = [graph.text(step.node, "scope"), _statement(step.file, step.line, lines)]
        if said:
            mark = digest(step.role, PurePosixPath(step.file).name, *said)
            seen[mark] += 1
            marks[digest(mark, seen[mark])[:12]] = step
    return marks


def fingerprint_findings(findings: Sequence[Finding]) -> None:
    """Give each finding a fingerprint of its own, made of its rule and its marks."""
    seen: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda each: (each.step("silence").file, each.step("silence").line)):
        identity = digest(finding.rule, _lasting_name(finding.step("silence").file), *sorted(finding.marks))
        seen[identity] += 1
        finding.fingerprint = digest(identity, seen[identity])


def fingerprinted(gaps: Sequence[Gap], lines: Lines) -> list[Gap]:
    """The gaps, each with its mark and its fingerprint. They are given in order of file and line."""
    seen: Counter[str] = Counter()
    named = []
    for gap in gaps:
        said = _statement(gap.file, gap.line, lines) if gap.line else ""
        mark = digest(PurePosixPath(gap.file).name, said, re.sub(r"[\d,]+|\S+/", "", gap.reason))[:12]
        identity = digest(gap.file and _lasting_name(gap.file), mark)
        seen[identity] += 1
        named.append(replace(gap, mark=mark, fingerprint=digest(identity, seen[identity])))
    return named


def _lasting_name(file: str) -> str:
    """Its path in its checkout. Outside one, no folder is the same for every run, so it is the bare name."""
    path = Path(file).absolute()
    top = repository_of(path.parent.resolve())
    return display_name(path, top) if top else path.name


def _statement(file: str, line: int, lines: Lines) -> str:
    """A line and those that close its brackets, less comments and whatever a formatter changes."""
    statement = ""
    for text in lines.span(file, line, line + LONGEST_STATEMENT - 1):
        statement += _COMMENT.sub(lambda match: match[1] or "", text[:1000]) or (text[:1000] if not statement else "")
        bare = re.sub(_STRING, "", statement)
        if bare.count("(") <= bare.count(")") or _OPENS_BODY.search(bare):
            break
    return _LAYOUT.sub("", mask(statement))
