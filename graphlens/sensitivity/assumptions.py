"""What each check varies: its kind, its assumed and observed values, and the values to try."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

from graphlens.errors import nearest
from graphlens.graph.store import Place
from graphlens.metrics.figure import UndefinedError
from graphlens.metrics.ratios import Numbers
from graphlens.metrics.trades import Trades
from graphlens.sensitivity.lab_files import LARGEST, dig, error_at, number
from graphlens.sensitivity.plan import Check, Kind, Plan, Unit
from graphlens.sensitivity.record import Record
from graphlens.sensitivity.targets import Target

USUAL_PATHS = ("execution.fill_probability", "execution.cost_per_trade", "execution.position_size")
_UNITS: dict[Unit, set[str]] = {
    "bps": {"bps", "bp"},
    "percent": {"pct", "percent"},
    "fraction": {"rate", "fraction", "frac", "ratio"},
    "money": {"trade", "trip", "usd", "fixed", "flat"},
}
_COST_WORDS = {"per", "round", "transaction", "trading", "total"}.union(*_UNITS.values())
#: A key is of a kind when it has one of the first words and no word beyond both sets. `batch_size` is of none.
_KINDS: dict[Kind, tuple[set[str], set[str]]] = {
    "fill": ({"fill"}, {"probability", "prob", "p", "rate", "ratio", "chance", "order", "limit"}),
    "cost": ({"cost", "costs", "fee", "fees", "commission"}, _COST_WORDS),
    "slippage": ({"slippage"}, _COST_WORDS),
    "size": ({"size", "notional", "stake"}, {"position", "trade", "order", "bet", "amount", "per", "usd"}),
}
_SHARE_OF_TURNOVER = {"fraction": 1, "percent": 1e-2, "bps": 1e-4}


@dataclass(frozen=True, slots=True)
class Assumption:
    check: Check
    target: Target
    #: None where a ledger cannot be replayed under it, or the unit of a cost is not stated.
    kind: Kind | None
    unit: Unit | None
    assumed: float | None
    #: Where the assumed value stands, or else the check's `param_path`.
    place: Place
    #: Whether the assumed value was stated, as against taken from the ledger.
    stated: bool
    observed: float | None
    swept: list[float]

    @property
    def realistic(self) -> tuple[float, float]:
        return self.check.realistic_range or (min(self.swept), max(self.swept))

    @property
    def values(self) -> list[float]:
        """The rows of the table."""
        others = (self.assumed, self.observed, self.check.pessimistic, *(self.check.realistic_range or ()))
        return sorted({*self.swept, *(value for value in others if value is not None)})

    @property
    def bounds(self) -> tuple[float, float]:
        """The values that mean anything. With no fills or no size there is no trading, and no crossing."""
        if self.kind is None:
            return -LARGEST, LARGEST
        return (1e-9 if self.kind in ("fill", "size") else 0), (1 if self.kind == "fill" else LARGEST)


def resolve(
    plan: Plan, check: Check, target: Target, given: float | None, record: Record | None, replaying: bool
) -> Assumption:
    """`given` is an assumed value from the command line."""
    kind, unit = _kind_and_unit(check)
    assumed, place = _stated(plan, check, target, given, known=kind is not None or not replaying)
    stated = assumed is not None
    recorded = _recorded(kind, unit, record) if record else None
    if not stated and replaying:
        assumed = recorded
    swept = check.sweep_values or [_tidy(each * (assumed or 0)) for each in check.sweep_multipliers or ()]
    if check.sweep_multipliers and assumed is None and not replaying:
        cause = f"sweep_multipliers needs the assumed value; give --assume {check.param_path}=VALUE"
        raise error_at(plan.place(check, "sweep_multipliers"), cause)
    observed = recorded if record and _is_observed(kind, unit, record) else None
    assumption = Assumption(check, target, kind, unit, assumed, place, stated, observed, swept)
    _check_values(plan, assumption, replaying)
    return assumption


def _kind_and_unit(check: Check) -> tuple[Kind | None, Unit | None]:
    """As the check states them, or else as the last key of its `param_path` suggests."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", check.param_path.split(".")[-1]).lower()))
    kind = check.model or next((k for k, (core, rest) in _KINDS.items() if words & core and words <= core | rest), None)
    return kind, check.unit or next((unit for unit, names in _UNITS.items() if words & names), None)


def _is_observed(kind: Kind | None, unit: Unit | None, record: Record) -> bool:
    """Whether the ledger shows the real value: it must be a log of orders, and for a cost it must record fees."""
    shows_cost = kind == "cost" and unit is not None and record.trades.records("fees")
    return record.fill_rate is not None and (kind == "fill" or shows_cost)


def _check_values(plan: Plan, assumption: Assumption, replaying: bool) -> None:
    check = assumption.check
    if assumption.kind == "fill" and replaying and not all(0 <= value <= 1 for value in assumption.values):
        raise error_at(plan.place(check), f"{check.param_path} is a probability, so its values run from 0 to 1")
    if assumption.kind == "size" and min(assumption.values) < 0:
        raise error_at(plan.place(check), f"{check.param_path} is a size, so it cannot be negative")


def _stated(plan: Plan, check: Check, target: Target, given: float | None, known: bool) -> tuple[float | None, Place]:
    path = check.param_path
    if given is not None or check.assumed is not None:
        return (check.assumed if given is None else given), plan.place(check, "assumed")
    found = dig(target.config, path.split("."))
    if found is not None:
        if (value := number(found)) is None or abs(value) >= LARGEST:
            raise error_at(target.place(path), f"{path} is not a number that can be swept")
        return value, target.place(path)
    if target.config or not known:
        hint = nearest(path, target.paths() or USUAL_PATHS)
        raise error_at(plan.place(check, "param_path"), f"unknown param_path '{path}'{hint}")
    return None, plan.place(check, "param_path")


def cost_base(trades: Trades, unit: Unit | None) -> Numbers:
    """What each trade pays when the cost is 1."""
    if unit is None:
        raise UndefinedError(
            "its name does not give its unit; add `unit: money`, fraction, percent or bps to the check"
        )
    return trades.profit * 0 + 1 if unit == "money" else trades.turnover * _SHARE_OF_TURNOVER[unit]


def _recorded(kind: Kind | None, unit: Unit | None, record: Record) -> float | None:
    """The value under which the ledger stands as it is."""
    with suppress(UndefinedError):
        if kind == "fill":
            return 1.0 if record.fill_rate is None else _tidy(record.fill_rate)
        if kind == "cost":
            return _tidy(record.trades.fees.sum() / cost_base(record.trades, unit).sum())
        if kind == "size":
            return _tidy(record.trades.notional.mean())
    return 0.0 if kind in ("cost", "slippage") else None


def _tidy(value: float) -> float:
    """Without the last digits of a float, so that 3 times 0.1 is the row 0.3."""
    return float(f"{value:.12g}")
