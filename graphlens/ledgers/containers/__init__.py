"""Opens a file as tables of text, whatever holds them. Nothing here knows what a column means."""

from __future__ import annotations

from pathlib import Path

from graphlens.ledgers.containers import databases, delimited, records
from graphlens.ledgers.containers.sheet import EmptyError, Sheet, UnreadableError

DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".sqlite", ".sqlite3", ".db")
HEAD = 65_536
#: How a file starts, and what to tell a user who brings one.
REFUSED = {
    (b"PK\x03\x04",): "a zip archive or workbook; unpack it, or export the trades as CSV or JSON",
    (b"\x1f\x8b",): "a gzip archive; unpack it first",
    (b"<",): "XML or HTML; export the trades as CSV instead",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text; save it as UTF-8",
}


def read_head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD)


def open_sheets(path: Path, head: bytes) -> list[Sheet]:
    """The tables in a file, told by its content: a `.json` file often holds JSON lines."""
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
