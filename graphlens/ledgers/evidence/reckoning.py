"""A running total beside the movements that should explain it, under each way of reading them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from graphlens.ledgers.book import keyed

KEY, RECORD, MOVED, OFFSET = pl.col("key"), pl.col("record"), pl.col("moved"), pl.col("offset")
#: Readings are compared on so many rows around the first break.
JUDGED = 4_000
#: What a float's rounding can do to a total: an amount, and a share of it.
ROUNDING, RELATIVE_ROUNDING = 1e-8, 1e-12


@dataclass(frozen=True, slots=True)
class Reading:
    #: The column of movements, and those that tell one total from another.
    movement: str
    keys: tuple[str, ...]
    #: Whether a row's total is from before its own movement, or is written without its sign.
    before: bool = False
    unsigned: bool = False
    order: tuple[str, ...] = ()


def reckon(rows: pl.DataFrame, reading: Reading, decimals: int) -> pl.DataFrame:
    """The rows that record a total, each total's together. `parts` marks those that their movements do not explain.

    `rows` has time, record, rebases (the total moves here by an unknown amount), repeat, and the reading's columns.
    """
    movement = pl.col(reading.movement)
    rows = rows.with_columns(key=keyed(pl.col("rank") * 0, *(pl.col(name).to_physical() for name in reading.keys)))
    rows = rows.select(
        "book", "rank", "time", "record", "rebases", "repeat", "key", *reading.order[1:], movement.alias("own")
    )
    if reading.order:
        rows = rows.sort(reading.order, maintain_order=True)
    own = pl.col("own").fill_null(0)
    running = {"moved": pl.when(~pl.col("repeat")).then(own).otherwise(0), "moves": pl.col("own").is_not_null()}
    running |= {"repeated": pl.when("repeat").then(own).otherwise(0)} if rows["repeat"].any() else {}
    running |= {"era": pl.col("rebases")} if rows["rebases"].any() else {}
    rows = rows.sort("key", maintain_order=True) if reading.keys else rows
    first = KEY.ne_missing(KEY.shift())
    sums = {name: step.cum_sum() - (step if reading.before and name != "era" else 0) for name, step in running.items()}
    starts = {name: pl.when(first).then(step.cum_sum() - step).forward_fill() for name, step in running.items()}
    rows = rows.with_columns(**{"repeated": 0.0, "era": 0} | {name: sums[name] - starts[name] for name in running})
    if reading.unsigned:
        rows = rows.with_columns(record=RECORD * MOVED.round(9).sign().replace(0, 1))
    rows = rows.drop_nulls("record").with_columns(offset=RECORD - MOVED)
    checked = _checked(rows, decimals)
    if checked["parts"].any() and _has_ties(checked):
        return _checked(_settled(checked, reading.before), decimals)
    return checked


def _checked(rows: pl.DataFrame, decimals: int) -> pl.DataFrame:
    opens = KEY.ne_missing(KEY.shift()) | (pl.col("era") != pl.col("era").shift())
    unit = 10.0**-decimals
    units = (MOVED.diff() / unit).abs()
    rounded = (units - units.round()).abs() > 1e-3  # the movement has digits that the total cannot show
    scale = pl.max_horizontal(RECORD.abs(), RECORD.shift().abs(), MOVED.abs())
    rows = rows.with_columns(
        opens=opens,
        step=OFFSET.diff(),
        twice=pl.col("repeated").diff(),
        tolerance=pl.when(rounded).then(1.01 * unit).otherwise(0) + ROUNDING + RELATIVE_ROUNDING * scale,
        opening=pl.when(opens).then(OFFSET).forward_fill(),
    )
    tolerance = pl.col("tolerance")
    mended = (OFFSET - pl.col("opening")).abs() <= tolerance
    return rows.with_columns(parts=~pl.col("opens") & (pl.col("step").abs() > tolerance) & ~mended)


def _has_ties(rows: pl.DataFrame) -> bool:
    return bool(rows.select(((pl.col("time") == pl.col("time").shift()) & (KEY == KEY.shift())).any()).item())


def _settled(rows: pl.DataFrame, before: bool) -> pl.DataFrame:
    """Without the totals from inside one instant that the rows around it bear out.

    Fills of one instant may be listed in any order, may all carry the total after the last of them, and both
    halves of a trade with oneself carry the same one.
    """

    def tied(by: int) -> pl.Expr:
        return ((pl.col("time") == pl.col("time").shift(by)) & (KEY == KEY.shift(by))).fill_null(False)

    def twin(by: int) -> pl.Expr:
        return tied(by) & (RECORD == RECORD.shift(by))

    rows = rows.filter(~twin(1 if before else -1))
    shared = tied(1) | tied(-1)
    anchor = pl.when(~shared).then(OFFSET)
    return rows.filter(~(shared & _near(anchor.forward_fill(), anchor.backward_fill()).over("key")).fill_null(False))


def _near(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return (one - other).abs() <= pl.col("tolerance")


def best_reckoning(rows: pl.DataFrame, readings: Sequence[Reading], decimals: int) -> tuple[Reading, pl.DataFrame]:
    """The reckoning under the reading with the fewest breaks. The first reading is the usual one, and wins a tie."""
    usual = reckon(rows, readings[0], decimals)
    if not usual["parts"].any():
        return readings[0], usual
    first = usual.filter("parts").sort("time", "rank").row(0, named=True)
    index = rows.select(((pl.col("rank") == first["rank"]) & (pl.col("book") == first["book"])).arg_max()).item()
    judged = rows.slice(max(index - JUDGED // 2, 0), JUDGED)
    best, fewest = readings[0], None
    for reading in _in_each_order(readings, judged):
        checked = reckon(judged, reading, decimals)
        breaks = int(checked["parts"].sum())
        if (fewest is None or breaks < fewest) and (fewest is None or not checked["opens"].all()):
            best, fewest = reading, breaks
        if not fewest:
            break
    return best, usual if best == readings[0] else reckon(rows, best, decimals)


def _in_each_order(readings: Sequence[Reading], rows: pl.DataFrame) -> Iterator[Reading]:
    """By time; as written; and with the rows of one instant the other way round."""
    orders: list[tuple[str, ...]] = [()]
    if rows["book"].n_unique() == 1:
        orders += [] if rows["place"].is_sorted() else [("book", "place")]
        orders += [("time", "backwards")] if rows["time"].is_duplicated().any() else []
    return (replace(reading, order=order) for order, reading in product(orders, readings))
