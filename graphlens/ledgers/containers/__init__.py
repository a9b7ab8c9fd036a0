"""Opens a file as tables of text, whatever holds them. Nothing here knows what a column means."""

from __future__ import annotations

from pathlib import Path

from graphlens.ledgers.containers import databases, delimited, packed, records
from graphlens.ledgers.containers.sheet import EmptyError, Sheet, UnreadableError, with_late_columns
from graphlens.ledgers.vocabulary.lexicon import roles_named

_PLAIN = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".sqlite", ".sqlite3", ".db")
DATA_SUFFIXES = (*_PLAIN, *packed.WORKBOOK_SUFFIXES)
HEAD = 65_536
#: How a file starts, and what to tell a user who brings one.
REFUSED = {
    (b"PK\x03\x04",): "a zip archive; unpack it first",
    (b"\x1f\x8b",): "a gzip file inside another; unpack it first",
    (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "packed with bzip2, xz or zstd; unpack it first",
    (b"<",): "XML or HTML; export the trades as CSV instead",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text; save it as UTF-8",
}


def read_head(path: Path) -> bytes:
    """The start of a file, or of what a gzip file holds."""
    with path.open("rb") as stream:
        head = stream.read(HEAD)
    if head.startswith(packed.GZIP) and path.suffix.lower() == ".gz":
        with packed.opened_gzip(path) as content:
            return content.read(HEAD)
    return head


def content_of(path: Path) -> Path:
    """The file itself, or a copy of what a gzip file holds."""
    with path.open("rb") as stream:
        return packed.unpacked(path) if stream.read(2) == packed.GZIP and path.suffix.lower() == ".gz" else path


def open_sheets(path: Path, head: bytes) -> list[Sheet]:
    """The tables in a file, told by its content: a `.json` file often holds JSON lines."""
    return [with_late_columns(sheet, roles_named) for sheet in _sheets(path, head)]


def _sheets(path: Path, head: bytes) -> list[Sheet]:
    if path.suffix.lower() in packed.WORKBOOK_SUFFIXES and head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return packed.workbook_sheets(path, lambda copy: delimited.sheets(copy, read_head(copy)))
    if head.startswith(b"SQLite format 3\0"):
        return databases.sqlite_sheets(path)
    if head.startswith(b"PAR1"):
        return [databases.parquet_sheet(path)]
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise EmptyError("the file is empty")
    for marks, advice in REFUSED.items():
        if start.startswith(marks):
            raise UnreadableError(f"this is {advice}")
    if start.startswith((b"{", b"[")) or path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return records.sheets(path, start)
    if b"8=FIX" in start[:200]:
        raise UnreadableError("these are raw FIX messages; export the execution reports as CSV, one column a tag")
    return delimited.sheets(path, head)
