"""A ledger's positions beside the venue's own: on the same rows, or in a table of their own."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from graphlens.ledgers.accounting.comparing import LAG, is_venues
from graphlens.ledgers.accounting.linking import nearness
from graphlens.ledgers.events.book import Book
from graphlens.ledgers.events.cells import as_float
from graphlens.ledgers.evidence.reconciliation import ROUNDING
from graphlens.ledgers.evidence.totals import recorded_position
from graphlens.ledgers.evidence.witnesses import FIRST, Witnesses, across, around, plot
from graphlens.ledgers.vocabulary.markets import same_markets
from graphlens.ledgers.vocabulary.spelling import plain

OWN, VENUE, MARKET = pl.col("own"), pl.col("venue"), pl.col("market")
DIFFERS = (OWN - VENUE).abs() > ROUNDING * (1 + OWN.abs())


def state(book: Book, books: list[Book], facts: Witnesses) -> None:
    if book.has("position") and book.has("venue_position"):
        own, venue = as_float(pl.col("position")), as_float(pl.col("venue_position"))
        rows = book.events.select("rank", "market", across(book), own=own, venue=venue)
        _state_differences(book, rows.drop_nulls(["own", "venue"]), "the venue's own figures", facts)
    elif _only_positions(book) and not is_venues(book):
        others = [each for each in books if _only_positions(each) and is_venues(each) and each.meets(book)]
        if other := max(others, key=lambda each: nearness(each, book), default=None):
            rows = _side_by_side(book, other)
            if not rows.filter(~DIFFERS).is_empty():  # or they are two accounts
                _state_differences(book, rows, f"the positions in {other.name}", facts)


def _only_positions(book: Book) -> bool:
    return book.records("positions") and not book.has("change")


def _side_by_side(book: Book, other: Book) -> pl.DataFrame:
    """Each of the book's positions, with the one that the other reports at about the same time."""
    timed = book.has("time") and other.has("time")
    time = pl.col("time") if timed else pl.datetime(2000, 1, 1).alias("time")
    mine, theirs = (
        each.events.select("rank", time, across(each), MARKET.cast(pl.String), **{name: recorded_position(each)})
        for each, name in ((book, "own"), (other, "venue"))
    )
    theirs = theirs.select("time", "venue", MARKET.replace(same_markets(book.markets, other.markets))).drop_nulls()
    near = timedelta(microseconds=LAG)
    both = mine.drop_nulls().join_asof(
        theirs, on="time", by="market", strategy="nearest", tolerance=near, check_sortedness=False
    )
    return both.drop_nulls("venue")


def _state_differences(book: Book, rows: pl.DataFrame, against: str, facts: Witnesses) -> None:
    """States where the two positions differ. A difference in one reading only is a fill in flight."""
    lasts = DIFFERS.shift(-1, fill_value=True).over("market")
    breaks = rows.filter(DIFFERS & ~DIFFERS.shift(fill_value=False).over("market") & lasts)
    for each in breaks.unique("market", keep="first", maintain_order=True).head(FIRST).iter_rows(named=True):
        same_market = MARKET.eq_missing(each["market"])
        total = rows.filter(same_market)
        index = total["rank"].search_sorted(each["rank"])
        drawn = around(total, index)
        series = {"recorded": drawn.select("x", y=OWN), "the venue's": drawn.select("x", y=VENUE)}
        repeats = pl.col("repeats").is_not_null() & same_market & (pl.col("rank") <= each["rank"])
        facts.summary(
            book,
            "Reckoning",
            f"venue:{each['rank']}",
            name=each["market"] or "the account",
            quantity="position",
            against=against,
            recorded=plain(each["own"]),
            expected=plain(each["venue"]),
            bookedTwice=plain(book.rows(repeats, pl.col("change").sum()).item()),
            tolerance=plain(ROUNDING),
            fromRow=facts.row(book, total["rank"][max(index - 1, 0)]),
            toRow=facts.row(book, each["rank"], "position"),
            lastRow=facts.row(book, total.filter(DIFFERS)["rank"][-1], "position"),
            plot=plot("position", series, total.slice(index, 1)),
            cases=breaks.height,
        )
