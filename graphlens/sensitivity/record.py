"""A ledger, as a sweep needs it: the closed trades and what its orders show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from graphlens.errors import GraphlensError
from graphlens.findings import Unread
from graphlens.graph.store import Place
from graphlens.ledgers.accounting.trips import DUST
from graphlens.ledgers.reading import read_ledgers
from graphlens.ledgers.vocabulary.meanings import FINAL
from graphlens.metrics.from_ledgers import caveats
from graphlens.metrics.trades import Trades
from graphlens.settings import Settings

#: The states of an order that has had its chance to fill. One that was replaced lives on in its successor.
ENDED = [state for state in FINAL if state != "replaced"]


@dataclass(frozen=True, slots=True)
class Record:
    trades: Trades
    #: The first order or trade, for a finding to cite.
    place: Place
    #: The mean share of an entry order that filled. None where no orders are recorded.
    fill_rate: float | None = None
    unread: list[Unread] = field(default_factory=list)


def read_record(paths: Sequence[Path], settings: Settings) -> Record:
    ledgers = read_ledgers(paths, settings)
    trips, size, filled = ledgers.round_trips(), pl.col("size"), pl.col("filled").fill_null(0)
    orders = ledgers.orders().filter(size > 0, pl.col("state").is_in(ENDED) | (filled >= size))
    if orders.height:
        orders = _entries(orders, ledgers.fills())
    if not (trips.height or orders.height):
        raise GraphlensError(f"{', '.join(map(str, paths))}: cannot be replayed: no trade has closed")
    first = (orders if orders.height else trips).select("file", "line").row(0)
    fill_rate = orders.select((filled / size).clip(0, 1).mean()).item()
    trades = Trades(trips, settings.metrics)
    trades.notes += caveats(ledgers)
    return Record(trades, Place(*first), fill_rate, ledgers.unread)


def _entries(orders: pl.DataFrame, fills: pl.DataFrame) -> pl.DataFrame:
    """Without the orders that reduce a position. Exits nearly always fill, and would flatter the rate."""
    if orders["time"].has_nulls() or fills["time"].has_nulls():
        return orders
    held = fills.sort("time", maintain_order=True).select(
        "time", "market", held=pl.col("quantity").cum_sum().over("market").cast(pl.Float64)
    )
    placed = orders.sort("time", maintain_order=True).join_asof(
        held, on="time", by="market", allow_exact_matches=False, check_sortedness=False
    )
    return placed.filter((pl.col("held") * pl.col("side")).fill_null(0) > -DUST * pl.col("size"))
