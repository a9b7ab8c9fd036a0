"""Sums up each order: its size, what filled, and how it ended. Only irregular orders are followed row by row."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from graphlens.ledgers.accounting.comparing import Comparison
from graphlens.ledgers.events.book import IS_TRUE_FILL, STATE, Book, states
from graphlens.ledgers.events.cells import as_float
from graphlens.ledgers.vocabulary.meanings import FINAL, OPEN

ORDER, TURN, AMOUNT, SIZE, TOTAL = (pl.col(name) for name in ("order", "turn", "amount", "size", "total"))
#: A float's rounding, as a share of an amount.
SLACK = 1e-9


@dataclass
class Lifecycles:
    #: The rows of all the books, oldest first. A row's `turn` is its index here.
    rows: pl.DataFrame
    #: Every order, roughly, and the irregular ones exactly.
    every: pl.DataFrame
    irregular: pl.DataFrame


def follow(group: list[Book], comparisons: list[Comparison]) -> Lifecycles | None:
    if not any(book.has("order") and (book.records("orders") or book.has("ordered")) for book in group):
        return None
    ahead = {each.second: each.ahead for each in comparisons if each.first in group}
    frames = [_rows(book, number, ahead.get(book, 0), alone=len(group) == 1) for number, book in enumerate(group)]
    rows = frames[0]
    if len(frames) > 1:
        # Within one instant, an order is sent, then fills, then ends.
        phase = pl.when(AMOUNT.is_not_null()).then(1).when(states(*FINAL)).then(2).otherwise(0)
        rows = pl.concat(frames).sort("time", phase, maintain_order=True)
    rows = rows.with_row_index("turn")
    every = _roughly(rows, len(group))
    odd = (pl.col("filled") > SIZE * (1 + SLACK)) | (pl.col("fill") > pl.col("end")) | ~pl.col("settled")
    odd |= ~pl.col("about") & (pl.col("filled") > 0) & every["about"].any()
    keys = every.filter(odd)["order"]
    return Lifecycles(rows, every, _exactly(rows.filter(ORDER.is_in(keys.implode()))))


def _roughly(rows: pl.DataFrame, books: int) -> pl.DataFrame:
    """One summary row for each order. Books that record the same fills are not added together."""
    amounts = {f"amount {number}": pl.when(pl.col("book") == number).then(AMOUNT) for number in range(books)}
    totals = ["total"] if rows["total"].count() else []
    fills = AMOUNT.is_not_null() | (TOTAL > 0)
    filled = pl.max_horizontal(*amounts, *totals)
    return (
        rows.lazy()
        .drop_nulls("order")
        .with_columns(**amounts, fill=pl.when(fills).then(TURN), end=pl.when("ends").then(TURN), final=states(*FINAL))
        .group_by("order")
        .agg(
            pl.col("fill", "about", "final", *totals).max(),
            pl.col("end", "size").min(),
            pl.col(*amounts).sum(),
            first=TURN.min(),
            last=TURN.max(),
        )
        .with_columns(filled=filled, settled=pl.col("final") | (filled >= SIZE * (1 - SLACK)).fill_null(filled > 0))
        .drop(*amounts, *totals, "final")
        .collect(engine="streaming")
    )


def is_table(book: Book) -> bool:
    """Whether each order has one row, which bears its last status and the time at which it was sent."""
    if book.layout.has("updated_at", "closed_at") and book.has("time"):
        return False
    time = book.events["time"].head(1000).drop_nulls()
    if time.is_empty() or (time.dt.truncate("1d") == time).all():
        return True
    return not book.events.head(20_000).filter(~pl.col("executes"))["order"].drop_nulls().is_duplicated().any()


def _rows(book: Book, number: int, ahead: int, *, alone: bool) -> pl.DataFrame:
    total = as_float(pl.col("total")) if book.has("total") else pl.lit(None, pl.Float64)
    if book.has("repeats") and book.has("total"):  # a total may have counted the repeat
        total = pl.when(~ORDER.is_in(ORDER.filter(pl.col("repeats").is_not_null()).implode())).then(total)
    # Beside another book's fills, a cancel of unknown time shows only whether it admits to them.
    cancels = states("cancel") & (total.is_not_null() if not alone and is_table(book) else pl.lit(True))
    bare = states("partial", "done") & pl.col("ordered").is_null()
    return book.events.select(
        "rank",
        "order",
        "state",
        "market",
        "sign",
        "price",
        "executes",
        pl.col("time", "created") - timedelta(microseconds=ahead) if ahead else pl.col("time", "created"),
        book=pl.lit(number, pl.UInt8),
        amount=pl.when(IS_TRUE_FILL).then(as_float(pl.col("change")).abs()),
        size=pl.when(pl.col("ordered") > 0).then(as_float(pl.col("ordered"))),
        total=total,
        ends=(cancels | states("reject")) & ~pl.col("settling") & book.in_order & book.records("orders"),
        about=ORDER.is_not_null()
        & ~states("reading", "apart")
        & ~pl.col("executes")
        & (~bare | (not alone and book.records("orders"))),
    )


def _exactly(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.sort("order", maintain_order=True)
    told = pl.when(states(*OPEN, *FINAL)).then("state")
    # A word that is not understood may be the order's end.
    standing = (
        pl.when(AMOUNT.is_not_null()).then(pl.lit("partial", STATE)).when(states("none")).then("state").otherwise(told)
    )
    rows = rows.with_columns(
        before=told.forward_fill().shift().over("order"), was=SIZE.forward_fill().shift().over("order")
    )
    # An id that is used again starts a new life. The venue's late word that it accepted an order does not.
    ended, before = pl.col("before").is_in(FINAL), pl.col("before")
    otherwise = (before == "done") | (pl.col("was") != SIZE) | (pl.col("time").diff() > timedelta(hours=8))
    again = ended & (states("submit") | (states("accept") & otherwise)) & (pl.col("book") == pl.col("book").shift())
    again &= TOTAL.fill_null(0) == 0
    rows = rows.with_columns(life=(ORDER.ne_missing(ORDER.shift()) | again.fill_null(False)).cum_sum())

    so_far = AMOUNT.fill_null(0).cum_sum().over("life", "book")
    rows = rows.with_columns(reached=pl.max_horizontal(so_far, TOTAL))
    rows = rows.with_columns(reached=pl.col("reached").cum_max().over("life"))
    reached = pl.col("reached")
    # After an amendment, a size is either the whole order's or what is left of it.
    amended = pl.when(states("amend", "replaced")).then(SIZE + reached).last(ignore_nulls=True)
    rows = rows.with_columns(
        rises=reached > reached.shift(fill_value=0).over("life") * (1 + SLACK),
        end=pl.when("ends").then(TURN).min().over("life"),
        allowed=pl.min_horizontal(SIZE.max(), amended).over("life"),
    )
    rises = pl.col("rises")
    return (
        rows.group_by("life")
        .agg(
            pl.col("order", "end", "market", "price").first(),
            pl.col("about", "executes").any(),
            sign=pl.col("sign").filter(pl.col("sign") != 0).first(),
            first=TURN.first(),
            last=TURN.last(),
            size=pl.col("allowed").first(),
            filled=reached.last(),
            first_fill=TURN.filter(rises).first(),
            late_fill=TURN.filter(rises & (pl.col("end") < TURN)).first(),
            excess_fill=TURN.filter(rises & (reached > pl.col("allowed") * (1 + SLACK))).first(),
            sized=TURN.filter(SIZE.is_not_null()).first(),
            final=TURN.filter(states(*FINAL)).last(),
            standing=standing.cast(pl.String).last(ignore_nulls=True),
        )
        .sort("first")
    )
