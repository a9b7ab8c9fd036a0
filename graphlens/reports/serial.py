"""JSON and CSV as every command writes them."""

from __future__ import annotations

import csv
import dataclasses
import datetime
import io
import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from graphlens.reports.terminal import printable

_FORMULA = re.compile(r"(?!-?[\d.]+$)\s*[=+@-]")


def to_json(data: object) -> str:
    """Decimals become exact strings, times ISO 8601, sets sorted lists and dataclasses objects."""
    return json.dumps(data, indent=2, default=_plain, allow_nan=False)


def _plain(value: Any) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return dataclasses.asdict(value)


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a quote before it."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return stream.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return printable("'" + value if _FORMULA.match(value) else value)
    return _plain(value) if isinstance(value, Decimal) else value
