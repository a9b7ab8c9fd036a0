"""Which of day and month comes first in a ledger's dates, and the cells that cannot be read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from math import inf

import polars as pl

from graphlens.ledgers.columns.recognition import TIMES, Layout
from graphlens.ledgers.containers.sheet import MOST_PROBLEMS, Problems
from graphlens.ledgers.events import cells
from graphlens.ledgers.events.book import Part
from graphlens.ledgers.vocabulary.spelling import DATE_ORDERS


def report_unreadable(
    problems: Problems, layout: Layout, role: str, lines: pl.Series, text: pl.Series, parsed: pl.Series
) -> None:
    bad = cells.failed(text, parsed)
    first = bad.head(MOST_PROBLEMS)
    column, kind = layout.roles[role][0], "a time" if role in TIMES else "a number"
    causes = (f"'{cell[:40]}' in '{column}' is not {kind}, and is taken as empty" for cell in text.gather(first))
    problems.add_many(zip(lines.gather(first), causes, strict=True), len(bad))


def dated(events: pl.DataFrame, part: Part) -> tuple[pl.DataFrame, bool]:
    """Reads dates such as 01/02/2025 in the one order that fits the whole file. Says whether rows can be ordered."""
    waiting = [role for role in TIMES if events.schema.get(role) == pl.String]
    if not waiting:
        return events, True
    text = events[waiting[0]]
    days = pl.concat([events[role].str.extract(r"\d+\D+\d+\D+\d+", 0) for role in waiting]).unique(maintain_order=True)
    readings = {order: cells.times(days, order) for order in DATE_ORDERS}
    orders = _best_fitting(days, readings)
    parsed = {order: cells.times(text, order) for order in orders}
    sorting = [order for order, each in parsed.items() if _is_monotonic(each.drop_nulls())]
    orders = sorting or orders
    if (mixed := _mixed_orders(text, is_sorted=bool(sorting))) is not None:
        cause = f"some dates have the day first and others the month, as '{text[mixed]}' shows, so times are not used"
        part.problems.add(events["line"][mixed], f"{cause}; write them all in one order")
        return events.drop(waiting), False
    if all(readings[order].equals(readings[orders[0]]) for order in orders):
        for role in waiting:
            read = parsed[orders[0]] if role == waiting[0] else cells.times(events[role], orders[0])
            report_unreadable(part.problems, part.layout, role, events["line"], events[role], read)
            events = events.with_columns(read.alias(role))
        return events, True
    first = (parsed[orders[0]] != parsed[orders[1]]).arg_max() or 0
    part.problems.add(
        events["line"][first],
        f"day and month cannot be told apart in '{text[first]}', so times are not used; "
        f"set ledgers.dates in graphlens.toml to {' or '.join(orders)}",
    )
    directions = {is_newest_first(parsed[order]) for order in orders}
    events = events.drop(waiting)
    return events.reverse() if directions == {True} else events, bool(sorting) and len(directions) == 1


def _best_fitting(days: pl.Series, readings: dict[str, pl.Series]) -> list[str]:
    """The orders in which the most days can be read."""
    fewest = min(each.null_count() for each in readings.values())
    orders = [order for order, each in readings.items() if each.null_count() == fewest]
    return orders[:1] if days.str.contains(r"\d\.\d").any() else orders  # no country puts the month first with dots


def _mixed_orders(text: pl.Series, *, is_sorted: bool) -> int | None:
    """The row that shows dates to be written in both orders, if one does.

    Either some can only be day-first and others only month-first, or the rows run in time only if both are allowed.
    """
    days = text.str.extract(r"\d+\D+\d+\D+\d+", 0)
    rows = (days.is_not_null() & days.ne_missing(days.shift())).arg_true()
    day_first, month_first = (cells.times(days.gather(rows), order) for order in DATE_ORDERS[:2])
    only = [one.is_not_null() & other.is_null() for one, other in permutations((day_first, month_first))]
    if all(each.any() for each in only):
        return int(rows[max(each.arg_max() or 0 for each in only)])
    if is_sorted:
        return None
    choices = [pair for pair in zip(day_first.to_physical(), month_first.to_physical(), strict=True) if any(pair)]
    if any(_can_rise([(pair[order],) for pair in way]) for order in (0, 1) for way in (choices, choices[::-1])):
        return None  # only the times within a day are out of order
    return int(rows[(only[0] | only[1]).arg_max() or 0]) if _can_rise(choices) or _can_rise(choices[::-1]) else None


def _can_rise(choices: Sequence[tuple[int | None, ...]]) -> bool:
    """Whether one of each pair can be taken so that none is below the one before it."""
    reached = -inf
    for pair in choices:
        onward = [each for each in pair if each is not None and each >= reached]
        if not onward:
            return False
        reached = min(onward)
    return True


def _is_monotonic(times: pl.Series) -> bool:
    return times.is_sorted() or times.is_sorted(descending=True)


def is_newest_first(times: pl.Series) -> bool:
    steps = times.drop_nulls().to_physical().diff()
    return bool((steps < 0).sum() > (steps > 0).sum())
