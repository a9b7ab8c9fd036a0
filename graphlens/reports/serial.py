"""JSON as every command writes it."""

from __future__ import annotations

import dataclasses
import datetime
import json
from decimal import Decimal
from typing import Any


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
