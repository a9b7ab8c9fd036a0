"""Ledgers that are packed: workbooks, whose rows are cited by their number, and gzip files."""

from __future__ import annotations

import csv
import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from graphlens.ledgers.containers.sheet import Sheet, UnreadableError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
GZIP = b"\x1f\x8b"
#: A small file can unpack to fill a disk, or the memory.
LARGEST_UNPACKED, LARGEST_WORKBOOK = 2 << 30, 512 << 20
_BLOCK = 1 << 20
#: A spreadsheet keeps fifteen digits of a number.
_EXACT_BELOW = 10**15


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder that only its owner can read, and that is removed when the process ends."""
    return tempfile.TemporaryDirectory(prefix="graphlens-")


def _new_file(name: str) -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch().name), name)


@contextmanager
def opened_gzip(path: Path) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.open(path) as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UnreadableError(f"a damaged gzip file: {error}") from error


def unpacked(path: Path) -> Path:
    """A copy of a gzip file's content, under the name that it had before it was packed."""
    copy = _new_file(path.stem)
    with opened_gzip(path) as source, copy.open("wb") as target:
        while block := source.read(_BLOCK):
            target.write(block)
            if target.tell() > LARGEST_UNPACKED:
                raise UnreadableError(f"it unpacks to more than {LARGEST_UNPACKED >> 30} GB; unpack it first")
    return copy


def workbook_sheets(path: Path, read_csv: Callable[[Path], list[Sheet]]) -> list[Sheet]:
    """Each worksheet is read as its export to CSV would be, with a line for each row. No formula or macro is run."""
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = []
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > LARGEST_WORKBOOK:
                    raise UnreadableError(f"it unpacks to more than {LARGEST_WORKBOOK >> 20} MB; export it as CSV")
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        for name in book.sheet_names:
            copy = _new_file("sheet.csv")
            with copy.open("w", encoding="utf-8", newline="") as target:
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                csv.writer(target, lineterminator="\n").writerows(map(_text, row) for row in rows)
            sheets += [replace(each, table=each.table or name, header=[], is_typed=True) for each in read_csv(copy)]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UnreadableError(f"not a workbook that can be read: {error}") from error
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        return f"{cell:.15g}" if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    return " ".join(str(cell).splitlines())
