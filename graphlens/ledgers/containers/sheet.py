"""A table of text, before its columns have a meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from types import NoneType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

#: The column of a batch that holds each row's line, or its number where the format has no lines.
LINE = "\0line"
SAMPLE_ROWS = 1_000
#: So many rows are added to a sample for each column or kind of record that first appears after it.
LATE_ROWS = 20
BATCH_ROWS = 20_000
MOST_COLUMNS = 2_000
MOST_PROBLEMS = 20
BLANKS = ("", "-", "--", "n/a", "na", "null", "none", "nan", "undefined")


class UnreadableError(Exception):
    """A file cannot be read as a ledger. The message gives the cause."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line


class EmptyError(UnreadableError):
    """Nothing has been written yet."""


@dataclass(slots=True)
class Problems:
    """The rows that were left out or are in doubt. The first are kept with their lines and the rest counted."""

    first: list[tuple[int, str]] = field(default_factory=list)
    count: int = 0

    def add(self, line: int, cause: str) -> None:
        self.add_many([(line, cause)], 1)

    def add_many(self, examples: Iterable[tuple[int, str]], count: int) -> None:
        self.first += islice(examples, MOST_PROBLEMS - len(self.first))
        self.count += count

    def listed(self) -> list[tuple[int, str]]:
        more = self.count - len(self.first)
        return sorted(self.first) + ([(0, f"{more:,} more rows have problems like those listed")] if more else [])


@dataclass(slots=True)
class Sheet:
    #: The table's name, where a file can hold several.
    table: str
    #: Every column with its first values. A blank is None.
    sample: dict[str, list[str | None]]
    #: Yields the named columns as text, with LINE.
    batches: Callable[[list[str], Problems], Iterator[pl.DataFrame]]
    separator: str = ""
    #: Whether the lines that it gives are row numbers.
    numbers_rows: bool = False
    #: The columns of a line, where each line is one row of delimited text.
    header: list[str] = field(default_factory=list)
    #: Whether it goes on past the sample with rows that were not looked at.
    goes_on: bool = False
    #: Whether its numbers were stored as numbers, so that a point in one marks the decimals.
    is_typed: bool = False


def cell_text(value: Any) -> str | None:
    """A typed cell as text. A list or an object has none."""
    if value is None or isinstance(value, str):
        return value
    return None if isinstance(value, list | dict | bytes) else str(value)


def sample_of(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, list[str | None]]:
    if len(names) > MOST_COLUMNS:
        raise UnreadableError(f"{len(names):,} columns; the limit is {MOST_COLUMNS:,}")
    sample: dict[str, list[str | None]] = {name: [] for name in names}
    for row in rows:
        for index, cells in enumerate(sample.values()):
            text = (cell_text(row[index]) or "").strip() if index < len(row) else ""
            cells.append(None if text.lower() in BLANKS else text)
    return sample


def with_late_columns(sheet: Sheet, matters: Callable[[str], object]) -> Sheet:
    """Adds to the sample the first rows that fill a column which matters and is blank so far."""
    blank = [name for name, cells in sheet.sample.items() if not any(cells) and matters(name)]
    if not (blank and sheet.goes_on):
        return sheet
    names, rows = list(sheet.sample), list[tuple[Any, ...]]()
    for batch in sheet.batches(names, Problems()):
        for name in [name for name in blank if batch[name].null_count() < batch.height]:
            filled = batch.filter(~batch[name].str.strip_chars().str.to_lowercase().is_in(BLANKS)).head(LATE_ROWS)
            if filled.height:
                rows += [row for row in zip(*(filled[each] for each in names), strict=True) if row not in rows]
                blank.remove(name)
        if not blank:
            break
    late = sample_of(names, rows)
    return replace(sheet, sample={name: cells + late[name] for name, cells in sheet.sample.items()})


def batched(rows: Iterable[tuple[int, Any]], columns: dict[str, Callable[[Any], Any]]) -> Iterator[pl.DataFrame]:
    """Batches from numbered rows, given the function that takes each column's cell from a row."""
    import polars as pl

    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_ROWS)):
        lines, records = zip(*batch, strict=True)
        cells = [pl.Series(name, _texts(list(map(cell, records))), pl.String) for name, cell in columns.items()]
        yield pl.DataFrame([pl.Series(LINE, lines, pl.UInt32), *cells])


def _texts(cells: list[Any]) -> list[str | None]:
    return cells if set(map(type, cells)) <= {str, NoneType} else list(map(cell_text, cells))
