"""A book: the event table of one ledger, which may have been kept in several files."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, reduce
from operator import xor
from typing import Any, cast

import polars as pl

from graphlens.ledgers.columns.recognition import Layout
from graphlens.ledgers.containers.sheet import Problems
from graphlens.ledgers.events.cells import AMOUNT, TIME
from graphlens.ledgers.vocabulary.meanings import STATES, Label
from graphlens.project.files import File

Row = dict[str, Any]
STATE = pl.Enum(STATES)
IDS = ("order_id", "client_id", "fill_id", "replaces", "corrects", "transaction")
NAMES = ("market", "underlying", "account", "strategy", "venue", "leg", "currency", "fee_currency", "channel")
AMOUNTS = (
    "quantity",
    "executed",
    "filled",
    "remaining",
    "size",
    "fee",
    "charge",
    "further_fees",
    "profit",
    "amount",
    "debit",
    "credit",
)
TOTALS = ("position", "position_before", "venue_position", "balance")
MEASURES = ("price", "entry_price", "exit_price", "expected_price", "multiplier", "depth", "depth_consumed")
#: The type of each role's column. Every book has them all, and an absent one takes no memory.
TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(IDS, pl.String()),
    **dict.fromkeys((*NAMES, "partition", "session", "regime", "keeper"), pl.Categorical()),
    **dict.fromkeys((*AMOUNTS, *TOTALS), AMOUNT),
    **dict.fromkeys(MEASURES, pl.Float64()),
    **dict.fromkeys(("sequence", "first_sequence", "next_sequence", "previous_sequence"), pl.Int64()),
    **dict.fromkeys(("time", "executed_at", "updated_at", "opened_at", "closed_at"), TIME),
}

#: A fill as booked, and one that is not the repeat of another.
IS_FILL = pl.col("change").is_not_null()
IS_TRUE_FILL = IS_FILL & pl.col("repeats").is_null()


@dataclass(eq=False)
class Part:
    """One table of one file."""

    file: File
    layout: Layout
    labels: list[Label] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    rows: int = 0

    @property
    def name(self) -> str:
        table = self.layout.sheet.table
        return f"{self.file.name} ({table})" if table else self.file.name

    def word(self, label: int) -> str:
        """What the ledger itself calls a row's event."""
        said = self.labels[label]
        return said.event or said.status


@dataclass(eq=False)
class Book:
    """`events` has a row an event, oldest first: the columns of `TYPES`, and these.

    rank, place       its index by time, and in the order of writing
    part, line, label where it stands, and the index of its own words
    created           when its order was sent, or else when it was written
    state, sign, executes, inverted, settling, refreshes, takes_back: see `Meaning`
    order             a key that the rows of one order share, in every book that knows the order
    change            the signed quantity that it books, if it is a fill
    repeats           the rank of the fill that it books a second time
    ordered, total    its order's size, and how much of it has filled, where the row tells
    """

    parts: list[Part]
    events: pl.DataFrame
    #: False where dates could not be read, so that it is unknown which row came first.
    in_order: bool = True
    #: Whether its fills are only inferred from the statuses of orders.
    implied: bool = False
    #: Whose rows these are, where one file holds two books.
    keeper: str = ""

    @property
    def layout(self) -> Layout:
        return self.parts[0].layout

    @property
    def name(self) -> str:
        more = len(self.parts) - 1
        return self.parts[0].name + (f" and {more} more" if more else "") + (f" ({self.keeper})" if self.keeper else "")

    def has(self, column: str) -> bool:
        return self.events[column].null_count() < self.events.height

    def records(self, kind: str) -> bool:
        return any(kind in part.layout.kinds for part in self.parts)

    @cached_property
    def span(self) -> tuple[datetime, datetime] | None:
        time = self.events["time"]
        return (cast(datetime, time.min()), cast(datetime, time.max())) if self.has("time") else None

    @cached_property
    def markets(self) -> list[str]:
        return _distinct(self.events["market"])

    @cached_property
    def traded(self) -> list[str]:
        """The markets that have fills."""
        return _distinct(self.events["market"].filter(self.events["change"].is_not_null()))

    def meets(self, other: Book, slack: timedelta = timedelta(days=1)) -> bool:
        """Whether the two could cover the same time."""
        if not self.span or not other.span:
            return True
        return self.span[0] - slack <= other.span[1] and other.span[0] - slack <= self.span[1]

    def rows(self, where: pl.Expr, *columns: str | pl.Expr) -> pl.DataFrame:
        """Some columns of some rows, without copying the others."""
        return self.events.lazy().filter(where).select(*columns).collect(engine="in-memory")

    def row(self, rank: int) -> Row:
        return self.events.row(rank, named=True)


def _distinct(names: pl.Series) -> list[str]:
    return sorted(names.gather(names.to_physical().arg_unique()).drop_nulls())


def keyed(*columns: str | pl.Expr) -> pl.Expr:
    """One number for the values of several columns, by which rows are grouped far more quickly than by text."""
    values = (pl.col(column).to_physical() if isinstance(column, str) else column for column in columns)
    hashes = [value.hash(seed) for seed, value in enumerate(values)]
    return reduce(xor, hashes) if hashes else pl.repeat(0, pl.len(), dtype=pl.UInt64)


def states(*names: str) -> pl.Expr:
    return pl.col("state").is_in(names)
