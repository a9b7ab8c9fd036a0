"""What `graphlens ledger` tells: how each file was read, and what its fills add up to."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from graphlens.ledgers.accounting.trips import NAMED, all_fees
from graphlens.ledgers.columns.recognition import SIDES
from graphlens.ledgers.events.book import IS_FILL, Book
from graphlens.ledgers.reading import Ledgers
from graphlens.ledgers.vocabulary.spelling import plain

MOST_WORDS = 20


@dataclass(frozen=True, slots=True)
class Table:
    file: str
    table: str
    #: The known export that it is, if any.
    format: str
    records: list[str]
    rows: int
    #: Each role, and the columns that were taken for it.
    columns: dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class Market:
    fills: int
    bought: Decimal
    sold: Decimal
    position: Decimal
    #: First in, first out, before fees, in the market's own currency. None where a fill has no price.
    realised_profit: Decimal | None


@dataclass(frozen=True, slots=True)
class Summary:
    tables: list[Table]
    markets: dict[str, Market]
    #: By currency, which is empty where the ledger names none.
    fees: dict[str, Decimal]
    #: The rows that are no fills, by the ledger's own word for them.
    other_rows: dict[str, int]
    round_trips: int
    notes: list[str]

    @property
    def fills(self) -> int:
        return sum(market.fills for market in self.markets.values())


def summarise(ledgers: Ledgers) -> Summary:
    change, fee = pl.col("change"), pl.col("fee")
    fills = pl.concat(
        book.rows(where, NAMED, change, all_fees(book), pl.coalesce("fee_currency", "currency").cast(pl.String))
        for book, where in ledgers.counted.items()
    )
    sums = fills.group_by("market").agg(
        pl.len(), bought=change.filter(change > 0).sum(), sold=-change.filter(change < 0).sum(), position=change.sum()
    )
    profits = ledgers.realised_profit()
    markets = {
        name: Market(count, *map(plain, amounts), None if (gain := profits[name]) is None else plain(gain))  # type: ignore[call-arg]
        for name, count, *amounts in sums.sort("market").iter_rows()
    }
    fees = fills.drop_nulls("fee").group_by(pl.col("fee_currency").fill_null("")).agg(fee.sum()).sort("fee_currency")
    tables = [
        Table(part.file.name, layout.sheet.table, layout.format.name, layout.kinds, part.rows, layout.roles)
        for part in ledgers.parts
        for layout in [part.layout]
    ]
    others = sum(map(_other_rows, ledgers.books), Counter[str]())
    return Summary(
        tables,
        markets,
        {currency: plain(total) for currency, total in fees.iter_rows()},
        dict(sorted(others.items(), key=lambda each: (-each[1], each[0]))[:MOST_WORDS]),
        ledgers.round_trips().height,
        _notes(ledgers),
    )


def _other_rows(book: Book) -> Counter[str]:
    counts: Counter[str] = Counter()
    for index, label, count in book.rows(~IS_FILL, "part", "label").group_by("part", "label").len().iter_rows():
        part = book.parts[index]
        counts[(part.word(label) or part.labels[label].side)[:80] or "unnamed"] += count
    return counts


def _notes(ledgers: Ledgers) -> list[str]:
    notes = []
    for book in ledgers.books:
        if book not in ledgers.counted:
            notes.append(f"The fills that the statuses in {book.name} imply are not counted again.")
        elif repeats := book.events["repeats"].count():
            notes.append(f"{book.name} books {repeats:,} of its fills a second time. They are counted as booked.")
        is_sideless = book.records("trades") and not book.layout.has(*SIDES)
        if is_sideless and book.has("change") and not (book.events["change"] < 0).any():
            notes.append(f"No column of {book.name} gives the side, and nothing shows a sale, so every fill is a buy.")
    for each in ledgers.comparisons:
        if each.first in ledgers.counted and each.second in ledgers.counted:
            differ = (
                f" They differ in {each.unmatched.height:,}: see `graphlens chains`." if each.unmatched.height else ""
            )
            notes.append(f"{each.second.name} tells the same fills as {each.first.name}, which is counted.{differ}")
    return notes
