"""CSV and TSV, with title rows, ragged rows and statements of several tables."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from graphlens.ledgers.containers.records import record_sheet
from graphlens.ledgers.containers.sheet import (
    LINE,
    SAMPLE_ROWS,
    Problems,
    Sheet,
    UnreadableError,
    batched,
    sample_of,
)
from graphlens.ledgers.vocabulary.lexicon import roles_named

if TYPE_CHECKING:
    import polars as pl

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 30
CHUNK, LONGEST_LINE = 8 << 20, 32 << 20
#: Below this size the standard library is as quick as polars.
SMALL_CHUNK = 64 << 10
Row = tuple[int, list[str]]
#: A row with fewer cells is a note or a subtotal, and no header of a further table.
NARROWEST_TABLE = 4


def sheets(path: Path, head: bytes) -> list[Sheet]:
    text = head.decode("utf-8-sig", errors="replace")
    _, separator, line, header = max(_header(text, separator) for separator in SEPARATORS)
    if len(header) < 2:
        return []
    if header[1].strip() == "Header":
        return _sections(path, separator)
    names = _distinct([name.strip() for name in header])
    rows = [cells for number, cells in _rows(text, separator, 1, Problems()) if number > line]
    whole = rows if len(head) == path.stat().st_size else rows[:-1]
    whole = list(takewhile(lambda cells: not _starts_another(cells, names), whole))
    sample = sample_of(names, [cells for cells in whole if len(cells) > 1 and cells != header][:SAMPLE_ROWS])
    batches = partial(_batches, path, separator, line, names)
    goes_on = len(head) < path.stat().st_size or len(whole) > SAMPLE_ROWS
    return [Sheet("", sample, batches, separator, header=names, goes_on=goes_on)]


def _rows(text: str, separator: str, first_line: int, problems: Problems) -> Iterator[Row]:
    """The rows that are not blank, each with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != "\t")
    while True:
        line = first_line + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            problems.add(line, f"the row is left out: {error}")
        else:
            if "".join(cells).strip():
                yield line, cells


def _header(text: str, separator: str) -> tuple[tuple[int, int, int], str, int, list[str]]:
    """The row that reads most like a header under one separator, after its score."""
    best: tuple[tuple[int, int, int], str, int, list[str]] = ((0, 0, 0), separator, 1, [])
    for line, cells in islice(_rows(text, separator, 1, Problems()), MOST_TITLE_ROWS):
        if len(cells) < 2:
            continue
        if cells[1] == "Header":
            return (len(text), 0, 0), separator, line, cells
        names = [cell.strip() for cell in cells[:200] if re.match(r"\W*[^\W\d]", cell)]
        if best[3] and (2 * len(names) <= len(cells) or any(re.fullmatch(r"-?[\d.,]+", cell) for cell in cells)):
            continue
        known = len({role for name in names for role in list(roles_named(name))[:1]})
        best = max(best, ((known, sum(map(bool, cells)), -line), separator, line, cells))
    return best


def _starts_another(cells: list[str], names: list[str]) -> bool:
    """Whether a row is the header of another table below this one, as against one of details under a row."""
    if len(cells) < NARROWEST_TABLE or not cells[0].strip() or any(re.match(r"\W*\d", cell) for cell in cells):
        return False
    known = {role for cell in cells for role in list(roles_named(cell.strip()))[:1]}
    return len(known) > 3 and not _repeats(cells, names)


def _repeats(cells: list[str], names: list[str]) -> bool:
    return all(
        cell.strip() in (name, name.rpartition("#")[0].strip()) for cell, name in zip(cells, names, strict=False)
    )


def _distinct(names: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        seen[f"{name} #{number}".strip() if not name or name in seen else name] = None
    return list(seen)


def _sections(path: Path, separator: str) -> list[Sheet]:
    """A statement whose first column names a table and whose second says whether the row is its header or data."""
    headers: dict[str, list[str]] = {}
    tables: dict[str, list[tuple[int, dict[str, str]]]] = {}
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for line, (section, *cells) in _rows(text, separator, 1, Problems()):
        if cells[:1] == ["Header"]:
            headers[section] = _distinct(cells[1:])
        elif cells[:1] == ["Data"] and section in headers:
            tables.setdefault(section, []).append((line, dict(zip(headers[section], cells[1:], strict=False))))
    return [record_sheet(section, rows) for section, rows in tables.items()]


def _chunks(path: Path, header_line: int) -> Iterator[bytes]:
    """The file below its header, cut between rows."""
    with path.open(encoding="latin-1", newline="") as lines:
        start = sum(map(len, islice(lines, header_line)))
    with path.open("rb") as stream:
        while True:
            stream.seek(start + CHUNK)
            rest = len(stream.readline(LONGEST_LINE))
            if rest == LONGEST_LINE:
                raise UnreadableError(f"a line is longer than {LONGEST_LINE >> 20} MB")
            stream.seek(start)
            if not (pieces := [stream.read(CHUNK + rest)])[0]:
                return
            quotes = pieces[0].count(b'"') if b'"' in pieces[0] else 0
            while quotes % 2 and len(pieces) < 1_000 and pieces[-1]:  # a quoted cell goes on below
                pieces.append(stream.readline(LONGEST_LINE))
                quotes += pieces[-1].count(b'"')
            start = stream.tell()
            yield b"".join(pieces)


def _batches(
    path: Path, separator: str, header_line: int, names: list[str], wanted: list[str], problems: Problems
) -> Iterator[pl.DataFrame]:
    line, elsewhere = header_line + 1, False

    def own(rows: Iterator[Row]) -> Iterator[Row]:
        nonlocal elsewhere
        for number, cells in rows:
            if _starts_another(cells, names):
                elsewhere = True
                problems.add(number, "another table starts here and is left out; save it as a file of its own")
            elif len(cells) > 1 and _repeats(cells, names):
                elsewhere = False
            elif not elsewhere:
                yield number, cells

    for chunk in _chunks(path, header_line):
        regular = _regular(chunk, separator, names, line) if len(chunk) > SMALL_CHUNK and not elsewhere else None
        if regular is not None:
            yield regular.select(LINE, *map(_exactly, wanted))
            line += regular.height
        else:
            text = chunk.decode(errors="replace")
            unended = 0 if text.endswith(("\n", "\r")) else line + text.count("\n")
            rows = _checked(own(_rows(text, separator, line, problems)), names, unended, problems)
            yield from batched(rows, {name: itemgetter(names.index(name)) for name in wanted})
            line += chunk.count(b"\n")


def _exactly(name: str) -> pl.Expr:
    import polars as pl

    return pl.selectors.by_name(name).as_expr()


def _regular(chunk: bytes, separator: str, names: list[str], line: int) -> pl.DataFrame | None:
    """The chunk as polars reads it, provided that each of its lines is one whole row."""
    import polars as pl

    try:
        frame = pl.read_csv(chunk, has_header=False, separator=separator, schema=dict.fromkeys(names, pl.String))
    except pl.exceptions.PolarsError:
        return None
    if b'"' in chunk and frame.height != chunk.count(b"\n") + (0 if chunk.endswith(b"\n") else 1):
        return None
    last = frame[names[-1]]
    if last.null_count() and chunk.count(separator.encode()) != frame.height * (len(names) - 1):
        return None
    return None if (last == names[-1]).any() else frame.with_row_index(LINE, line)


def _checked(rows: Iterator[Row], names: list[str], unended: int, problems: Problems) -> Iterator[Row]:
    """The rows, each as wide as the header. Those that are not are reported."""
    width = len(names)
    needed = max(index for index, name in enumerate(names, 1) if index == 1 or not name.startswith("#"))
    for line, cells in rows:
        shape = f"{len(cells)} cells where the header has {width}"
        if len(cells) < needed and line == unended:
            problems.add(line, f"the last line is cut short and left out: {shape}")
        elif len(cells) == 1 or any(cell.strip() for cell in cells[width:]):
            problems.add(line, f"the row is left out: {shape}")
        else:
            if len(cells) < needed:
                problems.add(line, f"the row has {shape}; the last cells are taken as empty")
            yield line, cells + [""] * (width - len(cells))
