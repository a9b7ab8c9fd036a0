"""Closed round trips as arrays. Asking for what the ledger does not record raises `UndefinedError`."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphlens.errors import GraphlensError, nearest
from graphlens.metrics.figure import UndefinedError
from graphlens.metrics.ratios import Numbers
from graphlens.settings.metrics import MetricSettings

#: The columns of a frame of trades. All but `profit`, which is net of fees, may be missing or null.
COLUMNS: dict[str, pl.DataType] = {
    "profit": pl.Float64(),
    "fees": pl.Float64(),
    "notional": pl.Float64(),
    "turnover": pl.Float64(),
    "quantity": pl.Float64(),
    "depth": pl.Float64(),
    "depth_consumed": pl.Float64(),
    "opened_at": pl.Datetime("us"),
    "closed_at": pl.Datetime("us"),
    "currency": pl.String(),
    "regime": pl.String(),
}
MEANINGS = {
    "profit": "profit",
    "fees": "fees",
    "notional": "size",
    "depth_consumed": "depth consumed",
    "opened_at": "time of opening",
    "closed_at": "time of closing",
}
#: A wider span comes from a wrong date, and its idle days would drown the real ones.
MOST_YEARS = 50


@dataclass(frozen=True, slots=True)
class Calendar:
    """Every day from the first trade to the last, idle ones included."""

    days: NDArray[np.datetime64]
    #: For each trade, the position in `days` of the day on which it closed.
    day_of: NDArray[np.int64]

    def daily(self, amounts: Numbers) -> Numbers:
        return np.bincount(self.day_of, amounts, len(self.days)).astype(np.float64)


class Trades:
    def __init__(self, frame: pl.DataFrame, settings: MetricSettings, peak_exposure: float | None = None) -> None:
        self.settings = settings
        #: What the reader of any figure should know about the trades behind it.
        self.notes: list[str] = []
        frame = frame.select(
            (pl.col(name) if name in frame.columns else pl.repeat(None, frame.height)).cast(kind).alias(name)
            for name, kind in COLUMNS.items()
        )
        taken = pl.when(pl.col("depth") > 0).then(pl.col("quantity") / pl.col("depth"))
        frame = self._in_one_currency(frame.with_columns(pl.col("depth_consumed").fill_null(taken).abs()))
        self.currencies: list[str] = sorted(frame["currency"].drop_nulls().unique())
        # The caller's peak counts open positions too, but it spans all currencies.
        self._known_peak = None if self.notes else peak_exposure
        if len(self.currencies) == 1 and (unnamed := frame["currency"].null_count()):
            self.notes.append(f"Trades whose currency is unknown are taken to be in {self.currencies[0]}: {unnamed:,}.")
        known = frame.filter(pl.col("profit").is_finite())
        if known.height < frame.height:
            self.notes.append(f"{frame.height - known.height:,} of {frame.height:,} trades have no profit recorded.")
        times = known["closed_at"]
        self.frame = known if times.has_nulls() or times.is_sorted() else known.sort("closed_at", maintain_order=True)

    def _in_one_currency(self, frame: pl.DataFrame) -> pl.DataFrame:
        wanted, present = self.settings.currency, set(frame["currency"].drop_nulls().unique())
        if wanted is None or not present:
            return frame
        if wanted.upper() not in {each.upper() for each in present}:
            raise GraphlensError(f"currency: no trade is in '{wanted}'{nearest(wanted.upper(), present)}")
        chosen = frame.filter(pl.col("currency").str.to_uppercase() == wanted.upper())
        if chosen.height < frame.height:
            self.notes.append(f"Trades that are not in {wanted} are left out: {frame.height - chosen.height:,}.")
        return chosen

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def wins(self) -> int:
        return int((self.frame["profit"] > 0).sum())

    @cached_property
    def losses(self) -> int:
        return int((self.frame["profit"] < 0).sum())

    def records(self, name: str) -> bool:
        return self.frame[name].null_count() < len(self)

    def column(self, name: str) -> pl.Series:
        """A column that every trade has, in amounts that can be added."""
        if not len(self):
            raise UndefinedError("no trade has closed")
        if len(self.currencies) > 1:
            raise UndefinedError(f"profits are in {', '.join(self.currencies[:6])}; choose one with --currency")
        missing = self.frame[name].null_count()
        if missing == len(self):
            raise UndefinedError(f"the ledger records no {MEANINGS[name]}")
        if missing:
            raise UndefinedError(f"{missing:,} of {len(self):,} trades have no {MEANINGS[name]}")
        return self.frame[name]

    @cached_property
    def profit(self) -> Numbers:
        return self.column("profit").to_numpy()

    @cached_property
    def fees(self) -> Numbers:
        """Where some trades have fees, the others paid none."""
        return (self.frame["fees"].fill_null(0) if self.records("fees") else self.column("fees")).to_numpy()

    @cached_property
    def notional(self) -> Numbers:
        sizes = self.column("notional").abs().to_numpy()
        if not sizes.any():
            raise UndefinedError("the trades have no size")
        return sizes

    @cached_property
    def turnover(self) -> Numbers:
        """The money that each trade moves: its size on the way in and, unless recorded, as much on the way out."""
        return self.frame["turnover"].fill_null(pl.Series(2 * self.notional)).to_numpy()

    @cached_property
    def depth_consumed(self) -> Numbers:
        """A trade that has none is taken to be as deep as the 90th percentile of the others."""
        depth = self.frame["depth_consumed"] if self.records("depth_consumed") else self.column("depth_consumed")
        return depth.fill_null(depth.quantile(0.9, "linear")).to_numpy()

    @cached_property
    def slippage(self) -> Numbers:
        """What each trade loses where the price gives way in proportion to the depth that it takes."""
        return self.depth_consumed * self.settings.impact * self.turnover

    @property
    def capital(self) -> float:
        if self.settings.capital is None:
            raise UndefinedError("the capital is unknown; give --capital")
        return self.settings.capital

    def need_sample(self) -> None:
        if len(self) < 2:
            raise UndefinedError("one trade is no sample" if len(self) else "no trade has closed")

    def need_losses(self) -> None:
        self.need_sample()
        if not self.losses:
            raise UndefinedError("no trade has lost, so the downside is unknown")

    @cached_property
    def span(self) -> tuple[date, date]:
        closed = self.column("closed_at")
        first, last = pl.concat([closed[:1], self.frame["opened_at"]]).min(), closed[-1]
        assert isinstance(first, date)
        return date(first.year, first.month, first.day), last.date()

    @cached_property
    def calendar(self) -> Calendar:
        first, last = self.span
        if last.year - first.year > MOST_YEARS:
            raise UndefinedError(f"the trades run from {first} to {last}, over {MOST_YEARS} years; check the dates")
        week = "1111111" if self.settings.days_per_year == 365 else "1111100"
        start, end = np.busday_offset(np.array([first, last], "datetime64[D]"), 0, "forward", week)
        dates = np.arange(start, end + np.timedelta64(1, "D"))
        days = dates[np.is_busday(dates, week)]
        return Calendar(days, np.searchsorted(days, self.frame["closed_at"].dt.date().to_numpy()))

    @cached_property
    def peak_exposure(self) -> float:
        """The most money in open trades at once. A trade that closes frees its money for one that opens then."""
        sizes = self.notional
        if self._known_peak:
            return self._known_peak
        times = np.concatenate([self.column("closed_at").to_numpy(), self.column("opened_at").to_numpy()])
        changes = np.concatenate([-sizes, sizes])[np.argsort(times, kind="stable")]
        return float(max(np.cumsum(changes).max(), sizes.max()))
