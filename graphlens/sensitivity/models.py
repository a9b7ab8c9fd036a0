"""What a ledger would have earned under another fill probability, cost or size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphlens.metrics.figure import UndefinedError
from graphlens.metrics.ratios import Numbers
from graphlens.metrics.trades import Trades
from graphlens.sensitivity.assumptions import Assumption, cost_base


@dataclass(frozen=True, slots=True)
class Days:
    """Trades, each in the day of its close. Where there are no times, all are in one day."""

    trades: Trades
    day_of: NDArray[np.int64]
    count: int

    def sums(self, amounts: Numbers) -> Numbers:
        return np.bincount(self.day_of, amounts, self.count).astype(np.float64)


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    statement: str
    #: Each day's profit at a value of the assumption, and the variance of a day's profit that chance adds there.
    profits: Callable[[float], Numbers]
    noise: Callable[[float], float] = lambda value: 0
    worst_case: bool = False


def models_for(assumption: Assumption, days: Days) -> list[Model]:
    if assumption.kind is None:
        raise UndefinedError("a ledger cannot be replayed under it; give --scorer, or name its `model` in the check")
    if assumption.check.sweep_multipliers and not assumption.assumed:
        path = assumption.check.param_path
        raise UndefinedError(f"its multipliers need an assumed value other than 0; give --assume {path}=VALUE")
    build = {"fill": _fill_models, "cost": _cost_models, "slippage": _slippage_models, "size": _size_models}
    return build[assumption.kind](assumption, days)


def _fill_models(assumption: Assumption, days: Days) -> list[Model]:
    recorded = assumption.assumed if assumption.observed is None else assumption.observed
    if not recorded:
        raise UndefinedError("a fill probability of 0 cannot have given these trades")
    profit = days.trades.profit
    whole, squares = days.sums(profit), float(np.square(profit).sum()) / days.count
    order = np.argsort(profit, kind="stable")
    worst_first, day_of = profit[order], days.day_of[order]

    variance = float(whole.var(ddof=1)) if days.count > 1 else 0

    def noise(value: float) -> float:
        """Misses add chance to each day. Further fills average some of it out, at best as independent trades do."""
        scale = value / recorded
        return scale * (1 - scale) * (squares if scale < 1 else min(squares, variance))

    def without_the_best(value: float) -> Numbers:
        if value >= recorded:
            return whole * (value / recorded)
        kept, part = divmod(len(profit) * value / recorded, 1)
        last = min(int(kept), len(profit) - 1)
        daily = np.bincount(day_of[:last], worst_first[:last], days.count).astype(np.float64)
        daily[day_of[last]] += worst_first[last] * (part + kept - last)
        return daily

    basis = f"{recorded:.4g}, the {'assumed' if assumption.observed is None else 'observed'} rate"
    return [
        Model(
            "random misses",
            f"The ledger is what fills at {basis}. Each trade is as likely to be missed as any other, "
            "which scales the profit and cannot turn it into a loss. Further fills are like the recorded ones.",
            lambda value: whole * (value / recorded),
            noise,
        ),
        Model(
            "adverse selection",
            f"Below {recorded:.4g} the trades that are missed are the most profitable ones. This is the worst case.",
            without_the_best,
            lambda value: min(noise(value), 0),
            worst_case=True,
        ),
    ]


def _charge(assumption: Assumption) -> str:
    return {
        "money": "for each round trip",
        "fraction": "as a fraction of the money traded, in and out",
        "percent": "as a percentage of the money traded, in and out",
        "bps": "in basis points of the money traded, in and out",
    }[assumption.unit or "money"]


def _cost_models(assumption: Assumption, days: Days) -> list[Model]:
    trades = days.trades
    base = days.sums(cost_base(trades, assumption.unit))
    if trades.records("fees"):
        before, how = days.sums(trades.profit + trades.fees), "in place of the ledger's fees"
    else:
        before, how = days.sums(trades.profit), "in full, since the ledger records no fees"
    return [Model("cost", f"The cost is charged {_charge(assumption)}, {how}.", lambda value: before - value * base)]


def _slippage_models(assumption: Assumption, days: Days) -> list[Model]:
    base, whole = days.sums(cost_base(days.trades, assumption.unit)), days.sums(days.trades.profit)
    included = assumption.assumed or 0
    statement = f"The ledger's prices hold a slippage of {included:.4g}. The rest is charged {_charge(assumption)}."
    return [Model("slippage", statement, lambda value: whole - (value - included) * base)]


def _size_models(assumption: Assumption, days: Days) -> list[Model]:
    trades, check, size = days.trades, assumption.check, assumption.assumed
    if check.impact_bps is not None:
        impact, exponent = days.sums(trades.turnover) * check.impact_bps * 1e-4, check.impact_exponent
        how = f"{check.impact_bps:g} bps of the money traded at that size, growing as size to the power {exponent:g}"
    elif trades.records("depth_consumed"):
        impact, exponent = days.sums(trades.slippage), 1
        how = f"{trades.settings.impact * 100:g}% of the price for all the visible depth, and in proportion for a part"
    else:
        raise UndefinedError(
            "size needs depth or an impact model, and the ledger records no depth; "
            "give --impact-bps, or add `impact_bps` to the check"
        )
    if not size:
        raise UndefinedError(f"the size behind the ledger is unknown; give --assume {check.param_path}=VALUE")
    whole = days.sums(trades.profit)
    statement = f"The ledger is at size {size:,.6g}. Profit and fees scale with size. Impact is charged on top: {how}."
    return [
        Model("market impact", statement, lambda value: (whole - impact * (value / size) ** exponent) * value / size)
    ]
