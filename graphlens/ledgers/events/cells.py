"""Columns of text as numbers, times and names. Polars takes the usual spellings and `spelling` the rest."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

from graphlens.ledgers.containers.sheet import BLANKS
from graphlens.ledgers.vocabulary.spelling import DECIMALS, WHOLE_DIGITS, parse_number, parse_time

AMOUNT = pl.Decimal(WHOLE_DIGITS + DECIMALS, DECIMALS)
TIME = pl.Datetime("us")
#: What programs write where they have no id.
NO_IDS = [spelled for word in (*BLANKS, "unknown", "pending", "?") for spelled in {word, word.upper(), word.title()}]
#: Below so many values, Python is quicker than finding the pattern.
FEW = 200
SPREADSHEET_DIGITS = 15
MOST_AHEAD = 14 * 3600 * 10**6
_CLOCKS = ("T%H:%M:%S%.f", " %H:%M:%S%.f", " %H:%M:%S%.f UTC", " %H:%M:%S%.f%#z", " %H:%M", " %I:%M:%S %p", "")
_DATES = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y", "year-first": "%y-%m-%d"}
#: A name of so many characters is an address on a chain, in which case matters.
SHORTEST_ADDRESS = 30


def as_float(amount: pl.Expr) -> pl.Expr:
    """Many times quicker than a cast."""
    return amount.to_physical().cast(pl.Float64) / float(10**DECIMALS)


def failed(text: pl.Series, parsed: pl.Series) -> pl.Series:
    """The positions of the cells that say something and could not be read."""
    if parsed.null_count() == text.null_count():
        return pl.Series(dtype=pl.UInt32)
    positions = (parsed.is_null() & text.is_not_null()).arg_true()
    return positions.filter(~text.gather(positions).str.strip_chars().str.to_lowercase().is_in(BLANKS))


def _completed(text: pl.Series, parsed: pl.Series, parse: Callable[[str], Any], kind: Any) -> pl.Series:
    if (positions := failed(text, parsed)).is_empty():
        return parsed
    rest = text.gather(positions).unique()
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
    parsed = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    rest = text
    for fixed in (True, False):
        if rest.count() > FEW and (quick := _quick_times(rest, order, fixed=fixed)) is not None:
            parsed = quick if rest is text else parsed.zip_with(parsed.is_not_null(), quick)
            if parsed.null_count() == text.null_count():
                break
            rest = text.set(parsed.is_not_null(), None)
    return _completed(text, parsed, lambda cell: parse_time(cell, order), pl.Int64).cast(TIME)


def _quick_times(text: pl.Series, order: str, *, fixed: bool) -> pl.Series | None:
    """The times by a pattern that reads the first of them as `parse_time` does. One of fixed width is far quicker."""
    first = text.slice(text.is_not_null().arg_max() or 0, 1)
    expected = parse_time(first[0], order)
    if expected is None:
        return None
    if found := re.fullmatch(r"(\d{9,13}|\d{15,19})(\.\d+)?", first[0]):
        return _from_epoch(text, len(found[1]), whole=not found[2])
    separator = "".join(re.findall(r"[-/.]", first[0])[:1])
    dates = [date.replace("-", separator) for date in ("%Y-%m-%d", _DATES[order], _DATES[order].replace("Y", "y"))]
    clocks: tuple[str, ...] = _CLOCKS
    if fixed:
        shape = re.fullmatch(r"[-/.\d]+([T ])\d\d:\d\d:\d\d(\.\d{9}|\.\d{6}|\.\d{3})?(Z| UTC|[-+][\d:]+|)", first[0])
        if not shape:
            return None
        clocks = (f"{shape[1]}%H:%M:%S{f'.%{len(shape[2]) - 1}f' if shape[2] else ''}{shape[3]}",)
    for pattern in [*(() if fixed else ("%+",)), *(date + clock for date in dates for clock in clocks)]:
        read = _by_pattern(first, pattern)[0]
        # A pattern of fixed width spells the zone out, and so leaves it to be taken off.
        if read == expected or (fixed and read is not None and 0 < abs(read - expected) <= MOST_AHEAD):
            return _by_pattern(text, pattern) + int(expected - read)
    return None


def _from_epoch(text: pl.Series, digits: int, *, whole: bool) -> pl.Series:
    scale = 10.0 ** (16 - digits)
    count = text.cast(pl.Int64 if whole else pl.Decimal(38, 6), strict=False)
    exact = count if whole else count.to_physical().cast(pl.Int64, strict=False)
    power = 16 - digits - (0 if whole else 6)
    micros = exact * 10**power if power >= 0 else exact // 10**-power
    plausible = (count.cast(pl.Float64) * scale).is_between(1e15, 5e15)
    return pl.select(pl.when(plausible).then(micros)).to_series()


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_physical()


def ids(text: pl.Series, sample: list[str | None]) -> pl.Series:
    """Ids stay text. A column with gaps that went through a spreadsheet or a data frame ends each in `.0`."""
    text = text.str.strip_chars()
    if any(cell and re.fullmatch(r"\d+\.0", cell) for cell in sample[:FEW]):
        text = text.str.strip_suffix(".0")
    missing = text.is_in(NO_IDS)
    return text.set(missing, None) if missing.any() else text


def rounded_ids(text: pl.Series, sample: list[str | None]) -> pl.Series:
    """Which ids a spreadsheet took for numbers: it writes `1.23457E+17`, or fifteen digits and then zeros."""
    long = [cell for cell in sample if cell and cell.isdecimal() and len(cell) > SPREADSHEET_DIGITS + 1]
    if long and not any(cell[SPREADSHEET_DIGITS:].strip("0") for cell in long):
        return text.str.contains(rf"^\d{{{SPREADSHEET_DIGITS}}}00+$").fill_null(False)
    has_plus = text.str.contains("+", literal=True).fill_null(False)
    return text.str.contains(r"^\d(?:[.,]\d+)?[eE]\+\d+$").fill_null(False) if has_plus.any() else has_plus


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lower()


def names(column: pl.Series, *, fold_case: bool = False) -> pl.Series:
    """A column of few distinct values, without stray spaces. Folding gives each name its first spelling."""
    spellings: dict[str, str] = {}
    changes: dict[str, str | None] = {}
    distinct = column.unique().drop_nulls().cast(pl.String).to_list()
    if fold_case and len({_folded(name) for name in distinct}) < len(distinct):
        distinct = column.unique(maintain_order=True).drop_nulls().cast(pl.String).to_list()
    for name in distinct:
        plain = name.strip()
        plain = spellings.setdefault(_folded(plain), plain) if fold_case and len(plain) < SHORTEST_ADDRESS else plain
        if plain != name or plain in NO_IDS:
            changes[name] = None if plain in NO_IDS else plain
    return column.cast(pl.String).replace(changes).cast(pl.Categorical) if changes else column
