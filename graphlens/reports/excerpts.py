"""The lines that the explorer's steps show. No other line of the project enters the page."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable
from pathlib import PurePosixPath

from graphlens.findings import Step
from graphlens.project.lines import Lines
from graphlens.reports.json_v1 import Json

#: Lines shown on each side of a cited one.
CONTEXT = {"origin": 2, "silence": 3, "via": 1, "impact": 2, "witness": 1}
#: A paragraph on one line fits. What is longer was written by a machine, and would swell the page.
LONGEST_LINE = 4000
#: A table's heading is sought in this many first lines, since a title may stand above it.
HEADING_WITHIN = 20
SYNTAXES = {
    **dict.fromkeys((".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".vue", ".svelte"), "ts"),
    **dict.fromkeys((".md", ".mdx", ".markdown", ".txt", ".rst"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".py", ".pyw", ".ipynb"), "python"),
}


def syntax_of(file: str) -> str:
    return SYNTAXES.get(PurePosixPath(file).suffix.lower(), "")


def excerpts(steps: Iterable[Step], lines: Lines) -> dict[str, Json]:
    """For each file, its syntax and its shown lines by number. A ledger's are lists of cells, under a heading."""
    shown: dict[str, dict[int, str]] = {}
    for step in steps:
        shown.setdefault(step.file, {}).update(lines.excerpt(step.file, step.line, CONTEXT[step.role], LONGEST_LINE))
    files = {}
    for file, texts in shown.items():
        syntax, table = syntax_of(file), None
        if texts and syntax == "csv":
            table = _csv_table(texts, lines.excerpt(file, 1, HEADING_WITHIN))
        elif syntax == "json":
            table = _json_table(texts)
        files[file] = table or {"syntax": syntax, "lines": texts}
    return files


def _json_table(shown: dict[int, str]) -> Json | None:
    """Where each line is one record. Numbers keep their spelling."""
    try:
        records = {at: json.loads(line.rstrip(","), parse_float=str) for at, line in shown.items() if line.strip(" []")}
    except (ValueError, RecursionError):
        return None
    if not records or not all(isinstance(record, dict) for record in records.values()):
        return None
    heading = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = {at: [_cell(record.get(key, "")) for key in heading] for at, record in records.items()}
    return {"lines": rows, "heading": heading}


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).replace('"', "")


def _csv_table(shown: dict[int, str], top: dict[int, str]) -> Json:
    delimiter = max(",;\t|", key="".join(shown.values()).count)

    def cells(line: str) -> list[str]:
        return next(csv.reader([line.replace("\r", " ")], delimiter=delimiter), [])

    rows = {number: cells(line) for number, line in shown.items()}
    columns = max(map(len, rows.values()))
    at = next((number for number, line in top.items() if len(cells(line)) >= columns), 1)
    return {"lines": {number: row for number, row in rows.items() if number > at}, "heading": cells(top[at])}
