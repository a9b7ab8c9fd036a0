"""States the irregular orders, each with the rows that show what happened to it."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from graphlens.graph.store import Node, Term, Values
from graphlens.ledgers.events.book import Book, Row, states
from graphlens.ledgers.evidence.lifecycles import AMOUNT, ORDER, SIZE, SLACK, Lifecycles, is_table
from graphlens.ledgers.evidence.witnesses import FIRST, STATE_TERMS, Witnesses
from graphlens.ledgers.vocabulary.meanings import FINAL
from graphlens.ledgers.vocabulary.spelling import plain

FILLED, TIME = pl.col("filled"), pl.col("time")
#: Orders sent within a burst are the rungs of one ladder. A moment is how long a replacement overlaps what it replaces.
BURST, MOMENT = timedelta(seconds=1), timedelta(seconds=5)
#: An order that follows one in doubt as soon as this is taken to replace it, whatever its price.
SOON = timedelta(minutes=10)
#: A replacement's price is within this share of the order's: the first in a table of orders, the second in a log.
NEARBY, WITHIN_REACH = 0.01, 0.1


def state(group: list[Book], lifecycles: Lifecycles, facts: Witnesses) -> None:
    writer = _Writer(group, lifecycles, facts)
    known = lifecycles.every.select(
        orders=pl.col("about").sum(),
        settledOrders=(pl.col("about") & pl.col("settled")).sum(),
        filledOrders=((pl.col("about") | SIZE.is_not_null()) & (FILLED > 0)).sum(),
    ).row(0, named=True)
    writer.summary = facts.summary(group[0], "OrderRecord", "", **known)
    writer.state("filledAfterEnd", lifecycles.irregular.drop_nulls("late_fill").sort("late_fill"))
    writer.state("overfilled", lifecycles.irregular.drop_nulls("excess_fill").sort("excess_fill"))
    if known["orders"] and any(book.records("orders") for book in group) and all(book.in_order for book in group):
        writer.state_orphans(_orphans(group, lifecycles))
        if all(book.layout.has("event", "status") for book in group if book.records("orders")):
            writer.state("leftOpen", _replaced(group, lifecycles))


class _Writer:
    summary: Node

    def __init__(self, group: list[Book], lifecycles: Lifecycles, facts: Witnesses) -> None:
        self._group, self._rows, self._facts = group, lifecycles.rows, facts

    def _row(self, turn: int, **facts: Values) -> Node:
        book, rank = self._rows["book"][turn], self._rows["rank"][turn]
        changes = "order" if self._rows["amount"][turn] is None else "position"
        return self._facts.row(self._group[book], rank, changes, turn=turn, **facts)

    def state(self, tally: str, orders: pl.DataFrame) -> None:
        self._facts.graph.add(self.summary, **{tally: orders.height})
        self._facts.told.update(orders["order"] if tally != "leftOpen" else ())
        for each in orders.head(FIRST).iter_rows(named=True):
            self._order(each)

    def _order(self, life: Row) -> None:
        turns = [life[name] for name in ("first", "sized", "end", "late_fill", "excess_fill", "final", "last")]
        rows = {turn: self._row(turn) for turn in sorted(set(turns) - {None})}
        graph = self._facts.graph
        for turn in {life["late_fill"], life["excess_fill"]} - {None}:
            graph.add(rows[turn], raisesFilled=True)
        self._facts.summary(
            self._group[0],
            "Order",
            life["first"],
            name=graph.text(rows[life["first"]], "orderId"),
            record=self.summary,
            market=life["market"],
            size=life["size"] and plain(life["size"]),
            filled=plain(life["filled"]),
            event=list(rows.values()),
            firstRow=rows[life["first"]],
            lastRow=rows[life["last"]],
            sizeRow=rows.get(life["sized"]),
            endRow=rows.get(life["end"]),
            excessRow=rows.get(life["excess_fill"]),
            standing=Term(STATE_TERMS[life["standing"]]) if life["standing"] in STATE_TERMS else None,
            replacedBy=self._row(life["next"]) if "next" in life else None,
        )

    def state_orphans(self, turns: pl.Series) -> None:
        self._facts.graph.add(self.summary, strayFills=len(turns))
        self._facts.told.update(self._rows["order"].gather(turns).drop_nulls())
        for turn in turns.head(FIRST):
            self._row(turn, record=self.summary)


def _orphans(group: list[Book], lifecycles: Lifecycles) -> pl.Series:
    """The first fill of each unknown order, and each fill that names none, from the time that the record covers."""
    rows = lifecycles.rows
    turns = lifecycles.irregular.filter(~pl.col("about"))["first_fill"].drop_nulls()
    unnamed = rows.select(
        pl.col("turn").filter(AMOUNT.is_not_null() & ORDER.is_null() & pl.col("executes"))
    ).to_series()
    strays = rows[pl.concat([turns, unnamed]).sort()]
    if strays.is_empty():
        return strays["turn"]
    about = rows.filter("about")
    # What fills before the first order is recorded was sent before the record began.
    strays = strays.filter(pl.col("turn") > about["turn"][0])
    if len(group) > 1:
        own = pl.col("book").is_in(about["book"].unique().implode())
        traded = rows.filter(ORDER.is_in(about["order"].implode()))["market"].unique()
        start, end = about["time"].min(), about["time"].max()
        soon = (end + (end - start) / 2 >= TIME) if end else pl.lit(True)  # type: ignore[operator]
        strays = strays.filter(own | (soon & pl.col("market").is_in(traded.implode())) | (strays.height < 3))
    return strays["turn"]


def _replaced(group: list[Book], lifecycles: Lifecycles) -> pl.DataFrame:
    """The orders that never end, with the `next` order if that was sent in their place."""
    rows = lifecycles.rows
    ended = pl.col("final").is_not_null() | (FILLED >= SIZE * (1 - SLACK)).fill_null(FILLED > 0)
    left = lifecycles.irregular.filter(
        pl.col("about"), ~ended, pl.col("standing") != "none", pl.col("sign").is_not_null()
    )
    if left.height > 1 and not (rows["state"] == "cancel").any():  # this ledger records only the request
        left = left.filter(pl.col("standing") != "cancelling")
    if not rows.select((states("done", "cancel", "replaced") | AMOUNT.is_not_null()).any()).item():
        left = left.filter(pl.col("standing") == "doubt")  # this ledger records only the answers to its submits
    left = _not_swept(group, left, rows)
    if left.is_empty():
        return left
    starts = _starts(lifecycles, left["market"].unique())
    left = left.join(starts.select("first", "sent", "laddered", "next", pl.col("^next_.*$")), on="first")
    left = left.with_columns(seen=pl.lit(rows["time"]).gather(pl.col("last")))

    def about_equal(one: pl.Expr, other: pl.Expr, share: float) -> pl.Expr:
        return (one - other).abs() <= share * other.abs()

    size, price = pl.col("next_size"), pl.col("next_price")
    remainder = (FILLED > 0) & about_equal(size, SIZE - FILLED, SLACK)
    # A table that calls an order open speaks of now, so more is needed to doubt it than in a log of events.
    # One tick of a yes-or-no market is already a large share of its price.
    strict = is_table(group[0]) and not group[0].layout.has("outcome")
    alike = about_equal(price, pl.col("price"), NEARBY if strict else WITHIN_REACH).fill_null(True)
    # An order that still rested would have filled before a like one behind it did.
    behind = (pl.col("sign") * (pl.col("price") - price) > 0) & (pl.col("next_filled") > 0)
    alike |= (behind & about_equal(size, SIZE, SLACK) & about_equal(price, pl.col("price"), WITHIN_REACH)).fill_null(
        False
    )
    rung = pl.col("laddered") & (price != pl.col("price"))
    soon = (pl.col("next_sent") - pl.col("seen") < SOON).fill_null(True)
    overdue = (pl.lit(rows["time"]).max() - pl.col("seen") > MOMENT).fill_null(True)
    in_its_place = (
        ((pl.col("standing") == "doubt") & (soon | alike))
        | ((pl.col("standing") == "cancelling") & (pl.col("next_settled") | overdue))
        | ((pl.col("next") > pl.col("last")) & (remainder | (alike & ~rung.fill_null(False) & pl.col("next_settled"))))
    )
    return left.filter(pl.col("next").is_not_null(), in_its_place).sort("first")


def _not_swept(group: list[Book], left: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the orders that a later one names as replaced, or that a cancel of everything took with it."""
    for book in (book for book in group if book.has("replaces")):
        named = book.events["replaces"].drop_nulls().implode()
        replaced = book.rows(pl.col("order_id").is_in(named) | pl.col("client_id").is_in(named), "order")
        left = left.filter(~ORDER.is_in(replaced["order"].implode()) | (pl.col("standing") == "doubt"))
    sweeps = rows.filter(states("cancel", "cancelling") & ORDER.is_null()).group_by("market").agg(pl.col("turn").max())
    last = dict(sweeps.iter_rows())
    everywhere = last.pop(None, -1)
    swept = pl.col("market").cast(pl.String).replace_strict(last, default=-1, return_dtype=pl.Int64)
    return left.filter(pl.col("first") > pl.max_horizontal(swept, everywhere)) if sweeps.height else left


def _starts(lifecycles: Lifecycles, markets: pl.Series) -> pl.DataFrame:
    """Each order beside the next for its market and side, and whether several usually rest there at once."""
    every = lifecycles.every.filter(pl.col("about") | (FILLED > 0)).select("first", "last", "settled", "size", "filled")
    rows = lifecycles.rows.select("market", "sign", "price", sent="created")[every["first"]].hstack(every)
    rows = rows.filter(pl.col("market").is_in(markets.implode(), nulls_equal=True)).sort("first")
    ended = lifecycles.rows.select(states(*FINAL).cum_sum()).to_series()
    rows = rows.with_columns(until=pl.lit(lifecycles.rows["time"]).gather("last"), ended=pl.lit(ended).gather("first"))
    following = {f"next_{name}": pl.col(name) for name in ("size", "filled", "price", "settled", "sent", "ended")}
    following["next"] = pl.col("first")
    rows = rows.with_columns(**{name: each.shift(-1).over("market", "sign") for name, each in following.items()})
    settled, apart = pl.col("settled"), pl.col("price") != pl.col("next_price")
    at_once = (pl.col("next_sent") - pl.col("sent") <= BURST) & (pl.col("next_ended") == pl.col("ended"))
    burst = (apart & at_once & (~settled | (pl.col("last") > pl.col("next")))).fill_null(False)
    overlaps = apart & settled & (pl.col("until") - pl.col("next_sent") > MOMENT)
    usual = (overlaps | (burst & (settled | pl.col("next_settled")))).any()
    return rows.with_columns(laddered=(burst | burst.shift(fill_value=False) | usual).over("market", "sign"))
