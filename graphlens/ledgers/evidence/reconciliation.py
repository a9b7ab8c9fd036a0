"""Compares a running total with the movements that should explain it, under each way of reading them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from graphlens.ledgers.events.book import keyed
from graphlens.ledgers.events.runs import starts, together

KEY, RECORD, MOVED, OFFSET = pl.col("key"), pl.col("record"), pl.col("moved"), pl.col("offset")
#: Readings are compared on so many rows around the first break.
JUDGED = 4_000
#: So many rows on either side of anything notable are kept.
CONTEXT = 150
#: What a float's rounding can do to a total: an amount, and a share of it.
ROUNDING, RELATIVE_ROUNDING = 1e-8, 1e-12
#: In choosing a reading, one total that is not explained outweighs so many that are.
BREAK_COST = 3


@dataclass(frozen=True, slots=True)
class Reading:
    #: The name of a way to work out each row's movement, and the columns that tell one total from another.
    movement: str
    keys: tuple[str, ...]
    #: Whether a row's total is from before its own movement, or is written without its sign.
    before: bool = False
    unsigned: bool = False
    order: str = "by time"


@dataclass(frozen=True, slots=True)
class Totals:
    #: book, rank, place, time, record, rebases (the total moves here by an unknown amount), repeats, and whatever
    #: the movements and keys need.
    rows: pl.DataFrame
    movements: dict[str, pl.Expr]
    #: How many decimals the totals are written with.
    decimals: int


def reconcile(totals: Totals, reading: Reading) -> pl.DataFrame:
    """The rows that record a total, each total's together. `parts` marks those that their movements do not explain."""
    rows = totals.rows
    if reading.order == "written":
        rows = rows.sort("place")
    elif reading.order == "ties reversed":
        rows = rows.reverse().sort("time", maintain_order=True)
    running = _running(rows, reading, totals.movements[reading.movement])
    running = _eventful(running.drop_nulls("record") if running["record"].has_nulls() else running)
    checked = _checked(rows.select("book", "rank", "time")[running["source"]].hstack(running), totals.decimals)
    if checked["parts"].any() and _has_ties(checked):
        return _checked(_settled(checked, reading.before), totals.decimals)
    return checked


def _running(rows: pl.DataFrame, reading: Reading, movement: pl.Expr) -> pl.DataFrame:
    """Each total's rows together, with how far and how often it has moved."""
    own, repeat = pl.col("own"), pl.col("repeat")
    flags = {"repeat": pl.col("repeats").is_not_null(), "rebases": pl.col("rebases")}
    flags = {name: flag for name, flag in flags.items() if rows.select(flag.any()).item()}
    rows = rows.select("record", key=keyed(*reading.keys), own=movement, **flags).with_row_index("source")
    rows = together(rows, "key").with_columns(key=starts("key").cum_sum().set_sorted())
    steps = {"moved": own.fill_null(0), "moves": own.is_not_null()}
    if "repeat" in flags:
        steps |= {"moved": pl.when(~repeat).then(own).fill_null(0), "repeated": pl.when(repeat).then(own).fill_null(0)}
    sums = {name: step.cum_sum() - step if reading.before else step.cum_sum() for name, step in steps.items()}
    sums |= {"era": pl.col("rebases").cum_sum()} if "rebases" in flags else {}
    sums = {"repeated": pl.lit(0.0), "era": pl.lit(0)} | {name: each.over("key") for name, each in sums.items()}
    rows = rows.select("source", "record", "key", reports=own.is_null(), **sums)
    return rows.with_columns(record=RECORD * MOVED.round(9).sign().replace(0, 1)) if reading.unsigned else rows


def _eventful(rows: pl.DataFrame) -> pl.DataFrame:
    """A long stretch in which all is well is cut down to a count of rows `skipped`."""
    rows = rows.with_row_index("at").with_columns(offset=RECORD - MOVED)
    if rows.height > 2 * CONTEXT:
        notable = starts("key") | starts("key").shift(-1, fill_value=True) | (OFFSET.diff().abs() > ROUNDING)
        rows = rows.with_columns(notable=notable).with_columns(passed=pl.col("notable").cum_sum())
        passed = pl.col("passed")
        rows = rows.filter(passed.shift(-CONTEXT).ne_missing(passed.shift(CONTEXT)) | pl.col("notable"))
    return rows.with_columns(skipped=(pl.col("at").diff() - 1).fill_null(0))


def _checked(rows: pl.DataFrame, decimals: int) -> pl.DataFrame:
    opens = starts("key") | starts("era")
    unit = 10.0**-decimals
    units = (MOVED.diff() / unit).abs()
    rounded = (units - units.round()).abs() > 1e-3  # the movement has digits that the total cannot show
    scale = pl.max_horizontal(RECORD.abs(), RECORD.shift().abs(), MOVED.abs())
    rows = rows.with_columns(
        opens=opens,
        step=pl.when(pl.col("skipped") == 0).then(OFFSET.diff()).otherwise(0),
        twice=pl.col("repeated").diff(),
        tolerance=pl.when(rounded).then(1.01 * unit).otherwise(0) + ROUNDING + RELATIVE_ROUNDING * scale,
        opening=pl.when(opens).then(OFFSET).forward_fill(),
    )
    tolerance = pl.col("tolerance")
    mended = (OFFSET - pl.col("opening")).abs() <= tolerance
    return rows.with_columns(parts=~pl.col("opens") & (pl.col("step").abs() > tolerance) & ~mended)


def _has_ties(rows: pl.DataFrame) -> bool:
    return bool(rows.select(((pl.col("time") == pl.col("time").shift()) & (KEY.shift() == KEY)).any()).item())


def _settled(rows: pl.DataFrame, before: bool) -> pl.DataFrame:
    """Without the totals from inside one instant that the rows around it confirm.

    Fills of one instant may be listed in any order, may all carry the total after the last of them, and both
    halves of a trade with oneself carry the same one.
    """

    def tied(by: int) -> pl.Expr:
        return ((pl.col("time") == pl.col("time").shift(by)) & (KEY.shift(by) == KEY)).fill_null(False)

    def twin(by: int) -> pl.Expr:
        return tied(by) & (RECORD.shift(by) == RECORD)

    rows = rows.filter(~twin(1 if before else -1))
    shared = tied(1) | tied(-1)
    anchor = pl.when(~shared).then(OFFSET)
    return rows.filter(~(shared & _near(anchor.forward_fill(), anchor.backward_fill()).over("key")).fill_null(False))


def _near(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return (one - other).abs() <= pl.col("tolerance")


def best_reconciliation(totals: Totals, readings: Sequence[Reading]) -> tuple[Reading, pl.DataFrame]:
    """The reading with the fewest breaks, and its checked rows. The first reading is the usual one, and wins a tie."""
    rows = totals.rows
    opening = _fittest(replace(totals, rows=rows.head(JUDGED)), readings)
    checked = reconcile(totals, opening)
    if rows.height <= JUDGED or not checked["parts"].any():
        return opening, checked
    first = checked.filter("parts").sort("time", "rank").row(0, named=True)
    index = rows.select(((pl.col("rank") == first["rank"]) & (pl.col("book") == first["book"])).arg_max()).item()
    best = _fittest(replace(totals, rows=rows.slice(max(index - JUDGED // 2, 0), JUDGED)), [opening, *readings])
    if best == opening:
        return opening, checked
    return min((opening, checked), (best, reconcile(totals, best)), key=lambda each: each[1]["parts"].sum())


def _fittest(totals: Totals, readings: Sequence[Reading]) -> Reading:
    rows, best, most = totals.rows, readings[0], -math.inf
    orders = ["by time"]
    if rows["book"].n_unique() == 1:
        orders += [] if rows["place"].is_sorted() else ["written"]
        orders += ["ties reversed"] if rows["time"].is_duplicated().any() else []
    others = (replace(reading, order=order) for order, reading in product(orders, readings))
    for reading in dict.fromkeys([best, *others]):
        checked = reconcile(totals, reading)
        breaks = int(checked["parts"].sum())
        # A reading must not win by checking few rows, or by taking a break for the opening of another total.
        openings = checked.filter(pl.col("opens") & (OFFSET.abs() > pl.col("tolerance"))).height
        if (fit := agreements(checked) - BREAK_COST * (breaks + openings)) > most:
            best, most = reading, fit
            if not breaks and (fit > 0 or reading == readings[0]):
                break
    return best


def agreements(checked: pl.DataFrame) -> int:
    """How many totals follow from the movements since the one before."""
    from_nothing = (OFFSET.abs() <= pl.col("tolerance")) & (pl.col("moves") > 0)
    agrees = pl.when("opens").then(from_nothing).otherwise(~pl.col("parts") & starts("moves"))
    return int(checked.select(agrees.sum() + pl.col("skipped").sum()).item())
