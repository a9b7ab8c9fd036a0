"""Fills that share an id."""

from __future__ import annotations

import polars as pl

from graphlens.ledgers.events.book import Book
from graphlens.ledgers.evidence.witnesses import FIRST, Witnesses


def state(book: Book, facts: Witnesses) -> None:
    if not book.has("repeats"):
        return
    repeats = book.rows(pl.col("repeats").is_not_null(), "repeats", "rank", "fill_id")
    for first, again, name in repeats.head(FIRST).iter_rows():
        trade = facts.summary(book, "Trade", first, name=name, cases=repeats.height)
        for rank in (first, again):
            facts.row(book, rank, "position", books=trade)
