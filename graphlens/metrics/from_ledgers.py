"""The tear sheet of ledgers that have been read."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from graphlens.ledgers.accounting.trips import DUST
from graphlens.ledgers.reading import Ledgers
from graphlens.metrics.figure import Figure
from graphlens.metrics.handicaps import Fees
from graphlens.metrics.tear_sheet import TearSheet, tear_sheet
from graphlens.settings.metrics import MetricSettings


def ledger_tear_sheet(ledgers: Ledgers, settings: MetricSettings) -> TearSheet:
    sheet = tear_sheet(ledgers.round_trips(), settings, ledgers.peak_exposure(), caveats(ledgers))
    if units := ledgers.unconverted_fees():
        unknown = Figure(undefined=f"fees are paid in {', '.join(units)}, and the ledger gives no rate")
        before = sheet.profit if sheet.fees.total.undefined else sheet.fees.profit_before
        return replace(sheet, fees=Fees(unknown, unknown, before))
    return sheet


def caveats(ledgers: Ledgers) -> list[str]:
    """What the figures leave out. A strategy that closes its winners looks flawless in its closed trades."""
    quantity = pl.col("quantity").cast(pl.Float64)
    markets = ledgers.fills().group_by("market").agg(open=quantity.sum().abs() > DUST * quantity.abs().max())
    still_open = int(markets["open"].sum())
    notes = ledgers.cost_notes()
    if still_open:
        notes.append(f"Positions that are still open ({still_open:,}) are not counted, and may hide losses.")
    if flawed := sum(part.problems.count for part in ledgers.parts):
        notes.append(f"Rows or cells that were not read as written ({flawed:,}) may make these figures wrong.")
    return notes
