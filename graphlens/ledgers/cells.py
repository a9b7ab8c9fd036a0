"""Columns of text as numbers, times and names. Polars takes the usual spellings and `spelling` the rest."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

from graphlens.ledgers.containers.sheet import BLANKS
from graphlens.ledgers.spelling import DECIMALS, WHOLE_DIGITS, parse_number, parse_time

AMOUNT = pl.Decimal(WHOLE_DIGITS + DECIMALS, DECIMALS)
TIME = pl.Datetime("us")
#: What programs write where they have no id.
NO_IDS = [spelled for word in (*BLANKS, "unknown", "pending", "?") for spelled in {word, word.upper(), word.title()}]
#: Below so many values, Python is quicker than finding the pattern.
FEW = 200
_CLOCKS = ("T%H:%M:%S%.f", " %H:%M:%S%.f", " %H:%M:%S%.f UTC", " %H:%M:%S%.f%#z", " %H:%M", " %I:%M:%S %p", "")
_DATES = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y", "year-first": "%y-%m-%d"}


def as_float(amount: pl.Expr) -> pl.Expr:
    """Many times quicker than a cast."""
    return amount.to_physical().cast(pl.Float64) / 10**DECIMALS


def failed(text: pl.Series, parsed: pl.Series) -> pl.Series:
    """The positions of the cells that say something and could not be read."""
    if parsed.null_count() == text.null_count():
        return pl.Series(dtype=pl.UInt32)
    positions = (parsed.is_null() & text.is_not_null()).arg_true()
    return positions.filter(~text.gather(positions).str.strip_chars().str.to_lowercase().is_in(BLANKS))


def _completed(text: pl.Series, parsed: pl.Series, parse: Callable[[str], Any], kind: Any) -> pl.Series:
    rest = text.gather(failed(text, parsed)).unique()
    if rest.is_empty():
        return parsed
    values = pl.Series([parse(cell.strip()) for cell in rest], dtype=kind).cast(parsed.dtype, strict=False)
    return parsed.zip_with(parsed.is_not_null(), text.replace_strict(rest, values, default=None))


def numbers(text: pl.Series, mark: str, kind: pl.DataType) -> pl.Series:
    def parse(cell: str) -> str | None:
        number = parse_number(cell, mark)
        return None if number is None or abs(number) >= Decimal(10) ** WHOLE_DIGITS else f"{number:f}"

    plain = text
    if mark == ",":
        plain = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    parsed = plain.cast(kind, strict=False)
    if len(failed(text, parsed)) > FEW:
        bare = plain.str.extract(r"^\s*[$€£]?(-?\d+(?:\.\d+)?) ?[A-Z]*\s*$")
        parsed = parsed.zip_with(parsed.is_not_null(), bare.cast(kind, strict=False))
    if kind == pl.Float64:
        parsed = pl.select(pl.when(parsed.abs() < 10.0**WHOLE_DIGITS).then(parsed)).to_series()
    return _completed(text, parsed, parse, pl.String)


def times(text: pl.Series, order: str) -> pl.Series:
    quick = _quick_times(text, order) if len(text) - text.null_count() > FEW else None
    parsed = text.clear(len(text)).cast(pl.Int64) if quick is None else quick
    return _completed(text, parsed, lambda cell: parse_time(cell, order), pl.Int64).cast(TIME)


def _quick_times(text: pl.Series, order: str) -> pl.Series | None:
    """The times by the one pattern that reads the first of them as `parse_time` does."""
    first = text.head(FEW).drop_nulls().head(5) if text[0] else text.drop_nulls().head(5)
    expected = [parse_time(cell, order) for cell in first]
    if expected[0] is None:
        return None
    if re.fullmatch(r"\d{9,19}", first[0]) and len(first[0]) != 14:
        count = text.cast(pl.Int64, strict=False)
        power = 16 - len(first[0])
        micros = count * 10**power if power >= 0 else count // 10**-power
        return pl.select(pl.when(count.is_between(10 ** (15 - power), 5 * 10 ** (15 - power))).then(micros)).to_series()
    separator = re.search(r"[-/.]|$", first[0])[0]  # type: ignore[index]
    dates = ["%Y-%m-%d", _DATES[order], _DATES[order].replace("Y", "y")]
    for pattern in ["%+", *(date.replace("-", separator) + clock for date in dates for clock in _CLOCKS)]:
        if _by_pattern(first, pattern).to_list() == expected:
            return _by_pattern(text, pattern)
    return None


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_physical()


def ids(text: pl.Series, sample: list[str | None]) -> pl.Series:
    """Ids stay text. A column with gaps that went through a spreadsheet or a data frame ends each in `.0`."""
    text = text.str.strip_chars()
    if any(cell and re.fullmatch(r"\d+\.0", cell) for cell in sample[:FEW]):
        text = text.str.strip_suffix(".0")
    missing = text.is_in(NO_IDS)
    return text.set(missing, None) if missing.any() else text


def names(column: pl.Series, *, fold_case: bool = False) -> pl.Series:
    """A column of few distinct values, without stray spaces. Folding gives each name its first spelling."""
    spellings: dict[str, str] = {}
    changes: dict[str, str | None] = {}
    distinct = column.unique().drop_nulls().cast(pl.String).to_list()
    if fold_case and len({name.strip().lower() for name in distinct}) < len(distinct):
        distinct = column.unique(maintain_order=True).drop_nulls().cast(pl.String).to_list()
    for name in distinct:
        plain = name.strip()
        plain = spellings.setdefault(plain.lower(), plain) if fold_case and len(plain) < 30 else plain
        if plain != name or plain in NO_IDS:
            changes[name] = None if plain in NO_IDS else plain
    return column.cast(pl.String).replace(changes).cast(pl.Categorical) if changes else column
