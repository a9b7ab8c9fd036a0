"""The lines that the explorer's steps show. No other line of the project enters the page."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import PurePosixPath

from graphlens.findings import Step
from graphlens.project.lines import Lines
from graphlens.reports.json_v1 import Json
from graphlens.reports.wording import shorten

#: Lines shown on each side of a cited one.
CONTEXT = {"origin": 2, "silence": 3, "via": 1, "impact": 2, "witness": 1}
LONGEST_CONTEXT = 200
#: A table's heading is sought in this many first lines, since a title may stand above it.
HEADING_WITHIN = 20
SYNTAXES = {
    **dict.fromkeys((".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"), "ts"),
    **dict.fromkeys((".md", ".mdx", ".markdown", ".txt", ".rst"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    ".py": "python",
}


def syntax_of(file: str) -> str:
    return SYNTAXES.get(PurePosixPath(file).suffix.lower(), "")


def excerpts(steps: Iterable[Step], lines: Lines) -> dict[str, Json]:
    """For each file, its syntax and its shown lines by number. A table's lines are lists of cells."""
    files: dict[str, Json] = {}
    for step in steps:
        shown = files.setdefault(step.file, {"syntax": syntax_of(step.file), "lines": {}})["lines"]
        for number, text in lines.excerpt(step.file, step.line, CONTEXT[step.role]).items():
            if number == step.line:
                shown[number] = text
            else:
                shown.setdefault(number, shorten(text, LONGEST_CONTEXT))
    for file, entry in files.items():
        if entry["syntax"] == "csv" and entry["lines"]:
            entry.update(_as_table(entry["lines"], lines.excerpt(file, 1, HEADING_WITHIN)))
    return files


def _as_table(shown: dict[int, str], top: dict[int, str]) -> Json:
    delimiter = max(",;\t|", key="".join(shown.values()).count)

    def cells(line: str) -> list[str]:
        return next(csv.reader([line.replace("\r", " ")], delimiter=delimiter), [])

    rows = {number: cells(line) for number, line in shown.items()}
    columns = max(map(len, rows.values()))
    heading = next((number for number, line in top.items() if len(cells(line)) >= columns), 1)
    return {"lines": rows | {heading: cells(top[heading])}, "heading": heading}
