"""The answer to a user's query, as a table, JSON or CSV."""

from __future__ import annotations

import math

from graphlens.graph.answers import Answer
from graphlens.graph.store import Term, Value
from graphlens.project.secrets import mask
from graphlens.reports.json_v1 import SCHEMA
from graphlens.reports.serial import to_csv, to_json
from graphlens.reports.terminal import printable, style, table
from graphlens.reports.wording import count


def render_answer(answer: Answer, format: str) -> str:
    rows = [{name: _shown(value) for name, value in row.items()} for row in answer.rows]
    if format == "json":
        return to_json({"schema": SCHEMA, "columns": answer.columns, "rows": rows})
    cells = [[row.get(column, "") for column in answer.columns] for row in rows]
    if format == "csv":
        return to_csv([answer.columns, *cells])
    head = [style(column, "bold") for column in answer.columns]
    lines = table([head, *([printable(cell) for cell in row] for row in cells)])
    return "\n".join([*lines, style(count(len(rows), "row"), "dim")])


def _shown(value: Value) -> Value:
    if isinstance(value, Term):
        return f"gl:{value}"
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no spelling for these
        return str(value)
    return mask(value) if isinstance(value, str) else value
