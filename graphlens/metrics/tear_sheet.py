"""The tear sheet of a frame of closed trades."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from graphlens.metrics import handicaps, intervals, ratios
from graphlens.metrics.figure import Figure, UndefinedError, measure
from graphlens.metrics.grades import evidence_grade, sortino_grade
from graphlens.metrics.ratios import Numbers
from graphlens.metrics.trades import Trades
from graphlens.settings.metrics import MetricSettings

#: A record shorter than this says little about a year.
FEW_DAYS = 30


@dataclass(frozen=True, slots=True)
class TearSheet:
    settings: MetricSettings
    currency: str | None
    trades: int
    wins: int
    losses: int
    #: Each day, and the profit up to its end. Empty where the trades have no times.
    curve: list[tuple[date, float]]
    profit: Figure
    total_return: Figure
    win_rate: Figure
    #: The mean profit of a trade, and the profit for each unit of money put into trades.
    expected_profit: Figure
    expected_return: Figure
    sharpe: Figure
    sortino: Figure
    sortino_grade: str | None
    calmar: Figure
    #: Between the ends of days, as Calmar takes it, and between one trade and another.
    drawdown: Figure
    trade_drawdown: Figure
    evidence_grade: str
    slippage: handicaps.Slippage
    fees: handicaps.Fees
    regimes: handicaps.Regimes
    stress: handicaps.Stress
    notes: list[str]


def tear_sheet(
    frame: pl.DataFrame,
    settings: MetricSettings | None = None,
    peak_exposure: float | None = None,
    notes: Iterable[str] = (),
) -> TearSheet:
    """`frame` has the columns of `trades.COLUMNS`. `notes` are the caller's caveats, which the sheet repeats."""
    settings = settings or MetricSettings()
    trades = Trades(frame, settings, peak_exposure)
    account = _Account(trades)
    sortino, curve = measure(account.sortino), account.curve()
    notes = [*notes, *trades.notes]
    expected = measure(lambda: account.expected(per_size=False))
    if (expected.low or 0) < 0 < (expected.value or 0):
        notes.append("The interval of the expected profit reaches below zero, so the profit may be luck.")
    if sortino.value is not None and len(curve) < FEW_DAYS:
        notes.append(f"The ratios scale {len(curve)} days up to a year.")
    if trades.records("depth_consumed") and (shallow := trades.frame["depth_consumed"].null_count()):
        notes.append(f"Trades with no depth recorded are taken at the others' 90th percentile: {shallow:,}.")
    return TearSheet(
        settings=settings,
        currency=trades.currencies[0] if len(trades.currencies) == 1 else None,
        trades=len(trades),
        wins=trades.wins,
        losses=trades.losses,
        curve=curve,
        profit=measure(lambda: trades.profit.sum()),
        total_return=measure(lambda: trades.profit.sum() / trades.capital),
        win_rate=measure(account.win_rate),
        expected_profit=expected,
        expected_return=measure(lambda: account.expected(per_size=True)),
        sharpe=measure(account.sharpe),
        sortino=sortino,
        sortino_grade=None if sortino.value is None else sortino_grade(sortino.value),
        calmar=measure(account.calmar),
        drawdown=measure(lambda: ratios.drawdown(account.daily_equity)),
        trade_drawdown=measure(lambda: ratios.drawdown(account.equity)),
        evidence_grade=evidence_grade(trades.losses, settings.confident_losses),
        slippage=handicaps.slippage(trades),
        fees=handicaps.fees(trades),
        regimes=handicaps.regimes(trades),
        stress=handicaps.stress(trades),
        notes=notes,
    )


class _Account:
    """The capital, with each trade's profit added as it closes."""

    def __init__(self, trades: Trades) -> None:
        self.trades = trades
        self.settings = trades.settings
        self.periods = trades.settings.days_per_year

    @cached_property
    def equity(self) -> Numbers:
        self.trades.need_losses()
        return self._grown_by(self.trades.profit)

    @cached_property
    def daily_equity(self) -> Numbers:
        self.trades.need_losses()
        daily = self.trades.calendar.daily(self.trades.profit)
        if len(daily) < 2:
            raise UndefinedError("all trades fall on one day")
        return self._grown_by(daily)

    def _grown_by(self, profits: Numbers) -> Numbers:
        return np.cumsum(np.insert(profits, 0, self.trades.capital))

    @cached_property
    def returns(self) -> Numbers:
        self._need_solvency()
        return np.diff(self.daily_equity) / self.daily_equity[:-1]

    def _need_solvency(self) -> None:
        if min(self.daily_equity.min(), self.equity.min()) <= 0:
            raise UndefinedError("the losses use up the capital")

    def curve(self) -> list[tuple[date, float]]:
        with suppress(UndefinedError):
            calendar = self.trades.calendar
            totals = np.cumsum(calendar.daily(self.trades.profit))
            return list(zip(calendar.days.tolist(), totals.tolist(), strict=True))
        return []

    def win_rate(self) -> Figure:
        self.trades.need_sample()
        return intervals.share_interval(self.trades.wins, len(self.trades), self.settings.confidence)

    def expected(self, per_size: bool) -> Figure:
        self.trades.need_losses()
        profit = self.trades.profit
        units = self.trades.notional if per_size else np.ones(len(profit))
        if not units.all():
            raise UndefinedError("some trades have no size")
        return intervals.ratio_interval(profit, units, self.settings.confidence, self.settings.seed)

    def sharpe(self) -> Figure:
        terms = (self.returns, self.settings.hurdle, self.periods)
        return intervals.sharpe_interval(
            ratios.sharpe(*terms), ratios.excess(*terms), self.periods, self.settings.confidence, self.settings.seed
        )

    def sortino(self) -> float:
        return ratios.sortino(self.returns, self.settings.hurdle, self.periods)

    def calmar(self) -> float:
        self._need_solvency()
        return ratios.calmar(self.daily_equity, self.periods)
