"""The tear sheet of ledgers that have been read."""

from __future__ import annotations

import polars as pl

from graphlens.ledgers.reading import Ledgers
from graphlens.ledgers.trips import DUST
from graphlens.metrics.tear_sheet import TearSheet, tear_sheet
from graphlens.settings.metrics import MetricSettings


def ledger_tear_sheet(ledgers: Ledgers, settings: MetricSettings) -> TearSheet:
    return tear_sheet(ledgers.round_trips(), settings, ledgers.peak_exposure(), caveats(ledgers))


def caveats(ledgers: Ledgers) -> list[str]:
    """A strategy that closes its winners and keeps its losers looks flawless in its closed trades."""
    quantity = pl.col("quantity").cast(pl.Float64)
    markets = ledgers.fills().group_by("market").agg(open=quantity.sum().abs() > DUST * quantity.abs().max())
    still_open = int(markets["open"].sum())
    return (
        [f"Positions that are still open ({still_open:,}) are not counted, and may hide losses."] if still_open else []
    )
