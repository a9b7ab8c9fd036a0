"""Curves from a ledger alone."""

from __future__ import annotations

from functools import partial

import numpy as np

from graphlens.errors import GraphlensError, nearest
from graphlens.metrics import ratios
from graphlens.metrics.figure import UndefinedError, measure
from graphlens.metrics.trades import Trades
from graphlens.sensitivity.assumptions import Assumption
from graphlens.sensitivity.crossings import between, solved
from graphlens.sensitivity.models import Days, Model, models_for
from graphlens.sensitivity.results import Curve, Point

METRICS = ("sharpe", "return", "profit")
#: About so many points make a curve look smooth.
DRAWN_POINTS = 100


class Replay:
    """Returns are taken on the starting capital. Sizes are fixed, so nothing compounds, and no sweep ends in ruin."""

    def __init__(self, trades: Trades, metric: str | None) -> None:
        self.trades, self.settings = trades, trades.settings
        try:
            self.days = Days(trades, trades.calendar.day_of, len(trades.calendar.days))
        except UndefinedError:
            self.days = Days(trades, np.zeros(len(trades.profit), np.int64), 1)
        reasons = {
            "sharpe": measure(self._recorded_sharpe).undefined,
            "return": measure(lambda: trades.capital).undefined,
            "profit": None,
        }
        self.columns = [name for name in METRICS if reasons[name] is None]
        self.notes = [f"{name.capitalize()} is undefined: {reason}." for name, reason in reasons.items() if reason]
        self.metric = (metric or ("profit" if reasons["sharpe"] else "sharpe")).lower().replace("pnl", "profit")
        if self.metric not in METRICS:
            raise GraphlensError(
                f"--metric: '{metric}' is not one of {', '.join(METRICS)}{nearest(self.metric, METRICS)}"
            )
        if reasons[self.metric]:
            raise GraphlensError(f"--metric: {self.metric} is undefined: {reasons[self.metric]}")

    def _recorded_sharpe(self) -> float:
        self.trades.need_losses()
        return self._sharpe(self.trades.calendar.daily(self.trades.profit), 0)

    @property
    def _stake(self) -> float:
        """With no hurdle, the capital cancels out of the ratio."""
        return self.trades.capital if self.settings.hurdle else 1

    def _sharpe(self, profits: ratios.Numbers, noise: float) -> float:
        stake = self._stake
        return ratios.sharpe(profits / stake, self.settings.hurdle, self.settings.days_per_year, noise / stake**2)

    def curves(self, assumption: Assumption) -> list[Curve]:
        return [self._curve(model, assumption) for model in models_for(assumption, self.days)]

    def _curve(self, model: Model, assumption: Assumption) -> Curve:
        points = [self._point(model, value) for value in assumption.values]
        crossings = solved(partial(self._edge, model), assumption)
        steps = max(DRAWN_POINTS // len(points), 1)
        drawn = sorted(
            {*between(assumption.values, steps), *(each.value for each in crossings if not each.extrapolated)}
        )
        line = [(value, metric) for value in drawn if (metric := self._point(model, value).metric) is not None]
        hurdle = self.settings.hurdle if self.metric == "sharpe" else 0
        return Curve(model.name, model.statement, self.metric, points, crossings, model.worst_case, line, hurdle)

    def _edge(self, model: Model, value: float) -> float:
        """Has the sign of the metric."""
        profits = model.profits(value)
        if self.metric == "sharpe":
            profits = ratios.excess(profits / self._stake, self.settings.hurdle, self.settings.days_per_year)
        return float(profits.sum())

    def _point(self, model: Model, value: float) -> Point:
        profits = model.profits(value)
        figures = {
            "sharpe": measure(lambda: self._sharpe(profits, model.noise(value)) if profits.any() else 0),
            "return": measure(lambda: profits.sum() / self.trades.capital),
            "profit": measure(profits.sum),
        }
        chosen = figures[self.metric]
        return Point(value, chosen.value, {name: figures[name].value for name in self.columns}, chosen.undefined)
