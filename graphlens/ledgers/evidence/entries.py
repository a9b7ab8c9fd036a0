"""The transactions of a double-entry journal, with what their legs add up to."""

from __future__ import annotations

import polars as pl

from graphlens.ledgers.events.book import Book, keyed
from graphlens.ledgers.events.cells import as_float
from graphlens.ledgers.evidence.witnesses import FIRST, Witnesses
from graphlens.ledgers.vocabulary.spelling import plain

LEG, TOTAL = pl.col("leg"), pl.col("total")
#: What a float's rounding can leave over, as a share of a transaction's largest leg.
ROUNDING = 1e-12


def _leg(book: Book) -> pl.Expr:
    if book.has("debit") and book.has("credit"):
        credit = pl.col("credit").fill_null(0)
        negative = (book.events["credit"] < 0).sum() > (book.events["credit"] > 0).sum()
        return pl.col("debit").fill_null(0) + (credit if negative else -credit)
    amount = pl.col("amount")
    if (book.events["amount"] < 0).sum() > (book.events["sign"] < 0).sum() / 2:  # already signed
        return amount
    return pl.when(pl.col("sign") < 0).then(-amount).otherwise(amount)


def _carry_ids_down(book: Book) -> None:
    """A journal may give a transaction's number on its first leg only."""
    ids = book.events["transaction"]
    if 2 * ids.null_count() >= len(ids) - 1 and ids.drop_nulls().is_unique().all():
        book.events = book.events.with_columns(pl.col("transaction").forward_fill().over("part", order_by="line"))


def state(book: Book, facts: Witnesses) -> None:
    if not book.records("entries"):
        return
    _carry_ids_down(book)
    legs = book.rows(
        pl.col("transaction").is_not_null(),
        "rank",
        "currency",
        keyed("transaction").alias("entry"),
        _leg(book).fill_null(0).alias("leg"),
    )
    sums = legs.group_by("entry", "currency").agg(
        total=LEG.sum(), largest=as_float(LEG).abs().max(), first=pl.col("rank").min(), last=pl.col("rank").max()
    )
    out = as_float(TOTAL).abs() > ROUNDING * pl.col("largest")
    suspects = sums.filter(pl.col("entry").is_in(pl.col("entry").filter(out).implode()))
    # An exchange of one currency for another leaves one over and one short, unless the journal books such a
    # trade through accounts that balance each currency.
    exchange = (pl.len() > 1) & (out & (TOTAL > 0)).any() & (out & (TOTAL < 0)).any() & (TOTAL.sum() != 0)
    unbalanced = suspects.filter(out, ~exchange.over("entry")).sort("first")
    cases, entries = unbalanced["entry"].n_unique(), sums["entry"].n_unique()
    balanced = entries - suspects["entry"].n_unique()
    for each in unbalanced.head(FIRST).iter_rows(named=True):
        facts.summary(
            book,
            "JournalEntry",
            each["first"],
            name=book.row(each["first"])["transaction"],
            firstRow=facts.row(book, each["first"]),
            lastRow=facts.row(book, each["last"], "balance"),
            sum=plain(each["total"]),
            currency=each["currency"],
            cases=cases,
            agreements=balanced,
        )
