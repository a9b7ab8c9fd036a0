"""The client's report in Markdown. It is handed on without the project, so a place is text and not a link."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from graphlens.findings import SEVERITIES, Unread
from graphlens.reports.client.changes import Entry, manifest_comment
from graphlens.reports.client.content import LABELS, ClientReport, Item
from graphlens.reports.json_v1 import Json
from graphlens.reports.markdown import FIRST_LINE, escape, table
from graphlens.reports.pictures.mermaid import to_mermaid
from graphlens.reports.pictures.model import Arrow, Box, Picture
from graphlens.reports.terminal import printable
from graphlens.version import __version__


def client_markdown(report: ClientReport) -> str:
    blocks = [f"{FIRST_LINE}\n# {escape(report.title)}", escape(report.byline), *_scope(report), *_summary(report)]
    blocks += ["## Findings", *(block for item in report.told for block in _finding(item))] if report.told else []
    if report.changes is not None:
        rows = [(each.kind, *_cells(each.entry), each.detail) for each in report.changes]
        head = ("Change", "Severity", "Finding", "Where", "Standing")
        blocks += ["## Changes since the earlier report", _table(head, rows) or "Nothing has changed."]
    for heading, items in report.listed.items():
        rows = [(str(item.number), *_cells(item.entry), escape(item.reason)) for item in items]
        blocks += [f"## {heading}", _table(("#", "Severity", "Finding", "Where", "Reason"), rows)]
    if report.scope.skipped:
        blocks += ["## Also not read or not followed", _unread(report.scope.skipped)]
    blocks += [f"Written with graphlens {__version__}.", manifest_comment(report.entries)]
    return "\n\n".join(filter(None, blocks))


def _table(head: tuple[str, ...], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(table(head, rows)) if rows else ""


def _place(file: str, line: int) -> str:
    return escape(f"{file}:{line}" if line else file)


def _cells(entry: Entry) -> tuple[str, str, str]:
    return entry.severity, escape(entry.title), _place(entry.file, entry.line)


def _unread(unread: list[Unread]) -> str:
    return _table(("Where", "Why"), [(_place(each.file, each.line), escape(each.reason)) for each in unread])


def _scope(report: ClientReport) -> Iterator[str]:
    scope = report.scope
    yield from ("## Scope", *map(escape, scope.examined), "### Not covered", *map(escape, scope.not_examined))
    if scope.gaps:
        yield from ("These were not read or not understood, and could hide a finding:", _unread(scope.gaps))


def _summary(report: ClientReport) -> Iterator[str]:
    yield from ("## Summary", f"**{report.verdict}.** {report.summary[0]}")
    yield "\n".join(f"- {escape(sentence)}" for sentence in report.summary[1:])
    counts = [(standing.capitalize(), *map(str, numbers)) for standing, numbers in report.counts.items()]
    yield _table(("", *map(str.capitalize, SEVERITIES)), counts)
    rows = [(str(item.number), *_cells(item.entry), item.entry.standing) for item in report.summarised]
    yield _table(("#", "Severity", "Finding", "Where", "Standing"), rows)
    if len(report.told) > len(rows):
        yield f"These are the first {len(rows)} of {len(report.told):,}."


def _finding(item: Item) -> Iterator[str]:
    yield f"### {item.number}. {escape(item.entry.title)}"
    yield " · ".join([f"**{item.entry.severity}**", *map(escape, item.facts)])
    here = f"At {_place(item.impact['file'], item.impact['line'])}: {escape(item.impact['text'])}"
    yield f"**What is lost:** {escape(item.loss)}"
    yield here
    yield item.reason and f"**The reviewer's note:** {escape(item.reason)}"
    yield _fenced(to_mermaid(_picture(item)), "mermaid")
    for label, heading in LABELS.items():
        for pieces in (pieces for each, pieces in item.told["afterwords"] if each == label):
            yield f"**{heading}:** {escape(''.join(piece['text'] for piece in pieces))}"
    for beat in item.beats:
        step = beat[0]
        yield f"**{step['role'].capitalize()}**, {_place(step['file'], step['line'])}: {escape(step['text'])}"
        yield _code(step)
        yield "\n".join(
            f"- Also {', '.join(_place(each['file'], each['line']) for each in steps)}: {escape(text)}"
            for text, steps in item.further(beat).items()
        )


def _picture(item: Item) -> Picture:
    steps = [beat[0] for beat in item.beats]
    tones = {"origin": "note", "silence": "silence", "impact": item.entry.severity}
    boxes = [
        Box(
            "step",
            each["role"],
            each["holder"],
            f"{each['file'].rpartition('/')[2]}:{each['line']}",
            tones.get(each["role"], ""),
        )
        for each in steps
    ]
    arrows = [Arrow(start, end, silent=steps[start]["role"] != "origin") for start, end in pairwise(range(len(steps)))]
    return Picture(f"Finding {item.number}", boxes, arrows)


def _code(step: Json) -> str:
    heading, rows = step["excerpt"]["heading"], step["excerpt"]["rows"]
    numbered = {f"{'▸' if number == step['line'] else ' '} {number}": row for number, row in rows.items()}
    if heading:
        cells = [(number, *map(escape, row)) for number, row in numbered.items()]
        return _table(("Line", *map(escape, heading)), cells)
    lines = [f"{number}  {printable(line)}" for number, line in numbered.items()]
    return _fenced("\n".join(lines), step["excerpt"]["syntax"]) if lines else ""


def _fenced(text: str, syntax: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{syntax}\n{text}\n{fence}"
