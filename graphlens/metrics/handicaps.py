"""What stands between a replayed profit and a live one: slippage, fees, regimes and a worse loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from graphlens.metrics.figure import Figure, UndefinedError, measure
from graphlens.metrics.trades import Trades

#: Where one trade in ten takes more of the visible depth than this, the profit to quote is the one after the haircut.
DEEP = 0.10
STRESS_FACTOR = 3


@dataclass(frozen=True, slots=True)
class Slippage:
    depth_p50: Figure
    depth_p90: Figure
    depth_p99: Figure
    haircut: Figure
    profit_after: Figure
    #: Whether the haircut must be applied. None where the depth is unknown.
    required: bool | None


@dataclass(frozen=True, slots=True)
class Fees:
    total: Figure
    per_trade: Figure
    profit_before: Figure


@dataclass(frozen=True, slots=True)
class Regime:
    name: str
    trades: int
    wins: int
    losses: int
    profit: float


@dataclass(frozen=True, slots=True)
class Regimes:
    #: Trades with no label are in none of these.
    each: list[Regime]
    unlabelled: int
    undefined: str | None = None


@dataclass(frozen=True, slots=True)
class Stress:
    worst_loss: Figure
    peak_exposure: Figure
    #: Three times the worst loss, had that trade been as large as the peak exposure.
    loss: Figure
    capital_left: Figure
    survives: bool | None


def slippage(trades: Trades) -> Slippage:
    def depth(share: float) -> Figure:
        return measure(lambda: np.quantile(trades.depth_consumed, share))

    p90 = depth(0.9)
    return Slippage(
        depth_p50=depth(0.5),
        depth_p90=p90,
        depth_p99=depth(0.99),
        haircut=measure(lambda: trades.slippage.sum()),
        profit_after=measure(lambda: (trades.profit - trades.slippage).sum()),
        required=None if p90.value is None else p90.value > DEEP,
    )


def fees(trades: Trades) -> Fees:
    before = measure(lambda: (trades.profit + trades.fees).sum())
    if before.undefined:
        return Fees(before, before, before)
    return Fees(measure(trades.fees.sum), measure(trades.fees.mean), before)


def regimes(trades: Trades) -> Regimes:
    unlabelled = trades.frame["regime"].null_count()
    try:
        profit = pl.col(trades.column("profit").name)
    except UndefinedError as error:
        return Regimes([], unlabelled, str(error))
    rows = (
        trades.frame.drop_nulls("regime")
        .group_by("regime")
        .agg(pl.len(), (profit > 0).sum().alias("wins"), (profit < 0).sum().alias("losses"), profit)
        .with_columns(profit.list.sum())  # in row order, so that the last digit is the same on every run
        .sort("regime")
    )
    each = [Regime(*row) for row in rows.iter_rows()]
    return Regimes(each, unlabelled, None if each else "the ledger labels no regime")


def stress(trades: Trades) -> Stress:
    def worst_loss() -> float:
        trades.need_losses()
        return -float(trades.profit.min())

    def stressed_loss() -> float:
        loss = worst_loss()
        size = float(trades.notional[trades.profit == -loss].min())
        if not size:
            raise UndefinedError("the worst trade has no size")
        return STRESS_FACTOR * loss * trades.peak_exposure / size

    left = measure(lambda: -stressed_loss() + trades.capital)
    return Stress(
        worst_loss=measure(worst_loss),
        peak_exposure=measure(lambda: trades.peak_exposure),
        loss=measure(stressed_loss),
        capital_left=left,
        survives=None if left.value is None else left.value > 0,
    )
