"""Running values within runs of rows. With millions of short runs, polars' own windows are some fifty times slower.

Each function takes rows in which a run stands together, and the name of a column that is true where one starts.
"""

from __future__ import annotations

import polars as pl


def together(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """The rows of each key side by side, in their own order."""
    indexes = rows.select(key).with_row_index("index_").group_by(key, maintain_order=True).agg("index_")
    return rows if indexes.height in (1, rows.height) else rows[indexes["index_"].explode()]


def starts(key: str) -> pl.Expr:
    return pl.col(key).ne_missing(pl.col(key).shift())


def carried(value: pl.Expr, first: str) -> pl.Expr:
    """The last value so far."""
    known = pl.when(value.is_not_null() | pl.col(first)).then(value.is_not_null()).forward_fill()
    return pl.when(known).then(value.forward_fill())


def summed(exact: pl.Expr, first: str) -> pl.Expr:
    total = exact.cum_sum()
    return total - pl.when(first).then(total - exact).forward_fill()


def highest(exact: pl.Expr, first: str) -> pl.Expr:
    """The largest so far of amounts that are not negative. Each run is lifted above all those before it."""
    floor = pl.when(first).then(exact.cum_sum() - exact).forward_fill()
    return (exact + floor).cum_max() - floor
