"""SQLite and Parquet. Rows are cited by their number."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from graphlens.ledgers.containers.sheet import LINE, SAMPLE_ROWS, Problems, Sheet, UnreadableError, batched, sample_of
from graphlens.ledgers.vocabulary.lexicon import PATH

if TYPE_CHECKING:
    import sqlite3

    import polars as pl


@contextmanager
def _connection(path: Path) -> Iterator[sqlite3.Connection]:
    import sqlite3

    # Even a read-only connection creates files beside a database in WAL mode, unless told that it cannot change.
    mode = "mode=ro" if path.with_name(path.name + "-wal").exists() else "immutable=1"
    try:
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
        try:
            connection.text_factory = partial(bytes.decode, errors="replace")
            connection.execute("PRAGMA trusted_schema = OFF")
            yield connection
        finally:
            connection.close()
    except sqlite3.Error as error:
        raise UnreadableError(f"SQLite cannot read it: {error}") from error


def _select_all(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))


def sqlite_sheets(path: Path) -> list[Sheet]:
    """One sheet a stored table. Views are passed over, since reading one runs the file's own SQL."""
    sheets = []
    with _connection(path) as connection:
        stored = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY name"
        for (table,) in connection.execute(stored).fetchall():
            cursor = connection.execute(_select_all(table))
            names = [column[0] for column in cursor.description]
            sample = sample_of(names, cursor.fetchmany(SAMPLE_ROWS))
            batches = partial(_sqlite_batches, path, table, names)
            sheets.append(Sheet(table, sample, batches, numbers_rows=True, goes_on=cursor.fetchone() is not None))
    return sheets


def _sqlite_batches(path: Path, table: str, names: list[str], wanted: list[str], _: Problems) -> Iterator[pl.DataFrame]:
    with _connection(path) as connection:
        rows = enumerate(connection.execute(_select_all(table)), 1)
        yield from batched(rows, {name: itemgetter(names.index(name)) for name in wanted})


@contextmanager
def _parquet(path: Path) -> Iterator[pl.LazyFrame]:
    """The file's plain columns, and the fields of its structs, as text."""
    import polars as pl

    def as_text(column: pl.Expr, name: str, kind: pl.DataType) -> Iterator[pl.Expr]:
        if isinstance(kind, pl.Struct):
            for field in kind.fields:
                yield from as_text(column.struct.field(field.name), f"{name}{PATH}{field.name}", field.dtype)  # type: ignore[arg-type]
        elif not kind.is_nested() and kind not in (pl.Binary, pl.Duration):
            yield column.cast(pl.String).alias(name)

    try:
        table = pl.scan_parquet(path, glob=False)
        schema = enumerate(table.collect_schema().items())
        yield table.select(text for index, (name, kind) in schema for text in as_text(pl.nth(index), name, kind))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise UnreadableError(f"not valid Parquet: {str(error).splitlines()[0]}") from error


def parquet_sheet(path: Path) -> Sheet:
    def batches(wanted: list[str], _: Problems) -> Iterator[pl.DataFrame]:
        with _parquet(path) as table:
            yield from table.select(wanted).with_row_index(LINE, 1).collect_batches(chunk_size=500_000)

    with _parquet(path) as table:
        first = table.head(SAMPLE_ROWS).collect()
    sample = sample_of(first.columns, first.iter_rows())
    return Sheet("", sample, batches, numbers_rows=True, goes_on=first.height == SAMPLE_ROWS)
