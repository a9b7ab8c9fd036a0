"""Cells that hold several fields: a JSON object, or a trade in words. Each field becomes a column."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from graphlens.ledgers.containers.records import fields_in
from graphlens.ledgers.containers.sheet import MOST_COLUMNS, Problems, Sheet
from graphlens.ledgers.vocabulary.lexicon import PATH, words
from graphlens.ledgers.vocabulary.meanings import sign_of

if TYPE_CHECKING:
    import polars as pl

#: A column is searched for JSON in so many of its cells.
SEARCHED = 20


def _with_parts(sheet: Sheet, source: str, split: Callable[[str], dict[str, str | None]]) -> Sheet:
    def parts(cells: list[str | None]) -> list[dict[str, str | None]]:
        return [{source + PATH + key: part for key, part in split(cell).items()} if cell else {} for cell in cells]

    first = parts(sheet.sample[source])
    names = list(dict.fromkeys(name for row in first for name in row if name not in sheet.sample))[: MOST_COLUMNS // 4]

    def batches(wanted: list[str], problems: Problems) -> Iterator[pl.DataFrame]:
        import polars as pl

        own = [name for name in wanted if name in names]
        stored = [name for name in wanted if name not in own]
        if own and source not in wanted:
            stored.append(source)
        for batch in sheet.batches(stored, problems):
            rows = parts(batch[source].to_list()) if own else []
            yield batch.with_columns(pl.Series(name, [row.get(name) for row in rows], pl.String) for name in own)

    sample = sheet.sample | {name: [row.get(name) or None for row in first] for name in names}
    return replace(sheet, sample=sample, batches=batches)


def with_nested_fields(sheet: Sheet) -> Sheet:
    """A table of events often keeps each event's own fields as JSON in one column."""
    for name, cells in list(sheet.sample.items()):
        if any(cell and cell.startswith('{"') for cell in cells[:SEARCHED]):
            sheet = _with_parts(sheet, name, fields_in)
            del sheet.sample[name]
    return sheet


def _trade_in(text: str) -> dict[str, str | None]:
    found = re.search(words().phrase, text[:200]) if "@" in text or " at " in text else None
    if not found or not (sign := sign_of(found["side"])):
        return {}
    return found.groupdict() | {"side": "buy" if (sign > 0) != bool(found["closes"]) else "sell"}


def with_phrases(sheet: Sheet) -> tuple[Sheet, dict[str, list[str]]] | None:
    """A statement of cash may tell its trades only as `Buy 3 @ 139.74`. Gives the roles of the new columns too."""
    counts = {name: sum(bool(_trade_in(cell)) for cell in cells if cell) for name, cells in sheet.sample.items()}
    source = max(counts, key=counts.__getitem__, default="")
    if not counts.get(source):
        return None
    sheet = _with_parts(sheet, source, _trade_in)
    roles = {role: [source + PATH + role] for role in ("side", "quantity", "price")}
    return sheet, roles
