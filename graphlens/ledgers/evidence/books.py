"""States where two books of the same trades differ."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from graphlens.ledgers.accounting.comparing import DIFFERENCE, MARKET, SECOND, Comparison
from graphlens.ledgers.events.book import IS_TRUE_FILL, Book, Row, states
from graphlens.ledgers.events.cells import TIME, as_float
from graphlens.ledgers.evidence.witnesses import FIRST, Witnesses, around, plot
from graphlens.ledgers.vocabulary.meanings import FINAL
from graphlens.ledgers.vocabulary.spelling import plain


def state(pair: Comparison, facts: Witnesses) -> None:
    start = facts.ledger(pair.second)
    facts.graph.edge(start, "flowsTo", facts.ledger(pair.first), facts.graph.place(start))  # type: ignore[arg-type]
    unmatched = _telling(pair, facts.told)
    for row in unmatched.unique("market", keep="first", maintain_order=True).head(FIRST).iter_rows(named=True):
        _state_parting(pair, unmatched, row, facts)


def _telling(pair: Comparison, told: set[int]) -> pl.DataFrame:
    """A status says how much filled only once its order has ended, and then only of an order that it lists."""
    statuses = next((book for book in (pair.first, pair.second) if book.implied and book.records("orders")), None)
    if statuses is None:
        return pair.unmatched
    settled = states("done") | (states(*FINAL) & pl.col("total").is_not_null())
    known = statuses.rows(settled, pl.coalesce("order_id", "client_id").hash().alias("id"), "order")
    untold = known.filter(~pl.col("order").is_in(list(told)).any().over("id"))
    return pair.unmatched.filter(pl.col("order").is_in(untold["id"].implode()))


def _running(book: Book, markets: list[str], ahead: int) -> pl.DataFrame:
    fills = IS_TRUE_FILL & MARKET.cast(pl.String).fill_null("").is_in(markets) & pl.col("time").is_not_null()
    x = pl.col("time") - timedelta(microseconds=ahead)
    return book.rows(fills, "rank", x.alias("x"), as_float(pl.col("change")).cum_sum().alias("y"))


def _state_parting(pair: Comparison, unmatched: pl.DataFrame, row: Row, facts: Witnesses) -> None:
    market, moment = row["market"], pl.Series([row["time"]]).cast(TIME)
    lines = [
        _running(pair.first, [market], 0),
        _running(pair.second, [theirs for theirs, own in pair.markets.items() if own == market], pair.ahead),
    ]
    indexes = [line["x"].search_sorted(moment)[0] for line in lines]
    # The books agree up to here, whatever each opened with.
    opening = [line["y"][index - 1] if index else 0 for line, index in zip(lines, indexes, strict=True)]
    lines[1] = lines[1].with_columns(pl.col("y") + opening[0] - opening[1])

    same = pl.col("rank").eq(row["rank"]) & (row["second"] == SECOND)
    for name in ("fill", "order"):
        same |= (pl.col(name) == pl.lit(row[name], pl.UInt64)).fill_null(False)
    together = unmatched.filter(market == MARKET, same | (pl.col("time") == row["time"]))
    own, venue = (together.filter(second == SECOND)["change"].sum() for second in (False, True))
    if own == venue:
        own, venue = (0, row["change"]) if row["second"] else (row["change"], 0)

    holder, other = (pair.second, pair.first) if row["second"] else (pair.first, pair.second)
    line, index = (lines[0], indexes[0]) if row["second"] else (lines[1], indexes[1])
    counterpart = together.filter(row["second"] != SECOND)["rank"]
    parting = facts.row(holder, row["rank"], "position")

    def near(at: int) -> int:
        return int(line["rank"][min(max(at, 0), line.height - 1)])

    facts.summary(
        pair.first,
        "Reckoning",
        f"{pair.second.name}:{market}",
        name=market or "the account",
        quantity="position",
        against=f"the fills in {pair.second.name}",
        otherLedger=facts.ledger(pair.second),
        recorded=plain(opening[0] + float(own), opening[0]),
        expected=plain(opening[0] + float(venue), opening[0]),
        difference=plain(unmatched.filter(market == MARKET).select(DIFFERENCE.sum()).item()),
        bookedTwice=0,
        tolerance=0,
        fromRow=facts.row(other, near(index - 1)) if line.height else parting,
        toRow=parting,
        lastRow=facts.row(other, counterpart[0] if len(counterpart) else near(index), "position")
        if line.height
        else parting,
        plot=plot(
            "position",
            {
                book.name: around(each, at)
                for book, each, at in zip((pair.first, pair.second), lines, indexes, strict=True)
            },
            moment.to_frame("x"),
        ),
        cases=unmatched.height,
    )
