"""The robustness discount, and the score after it."""

from __future__ import annotations

import math

from graphlens.metrics.figure import Figure, UndefinedError, measure
from graphlens.sensitivity.assumptions import Assumption
from graphlens.sensitivity.results import Curve, Robustness, Sweep, Verdict


def robustness(assumption: Assumption, curve: Curve) -> Robustness:
    pessimistic = measure(lambda: _pessimistic(assumption, curve))
    discount = measure(lambda: _discount(assumption, curve))
    return Robustness(assumption.check.name, pessimistic.value, discount, _adjusted(assumption.target.score, discount))


def _pessimistic(assumption: Assumption, curve: Curve) -> float:
    """The stated value, or else the realistic one with the lowest metric."""
    if assumption.check.pessimistic is not None:
        return assumption.check.pessimistic
    lowest, highest = assumption.realistic
    if assumption.kind == "size":  # to trade less earns less, and is a choice, not a risk
        lowest, highest = assumption.assumed or lowest, max(highest, assumption.assumed or 0)
    realistic = [point for point in curve.points if lowest <= point.value <= highest]
    scored = [(point.metric, point.value) for point in realistic if point.metric is not None]
    if not scored:
        raise UndefinedError("no realistic value has a result")
    worst, centre = min(scored)[1], assumption.assumed or 0
    for point in realistic:
        if point.metric is None and (point.value - worst) * (worst - centre) >= 0:
            raise UndefinedError(f"there is no result at {point.value:.6g}, which may be the worst value")
    return worst


def _discount(assumption: Assumption, curve: Curve) -> float:
    if assumption.assumed is None:
        raise UndefinedError(f"the assumed value is unknown; give --assume {assumption.check.param_path}=VALUE")
    at_assumed = curve.metric_at(assumption.assumed)
    if at_assumed is None:
        raise UndefinedError("there is no result at the assumed value")
    if at_assumed <= 0:
        raise UndefinedError(
            f"{curve.metric} is {at_assumed:.4g} at the assumed value, so there is nothing to discount"
        )
    at_pessimistic = curve.metric_at(_pessimistic(assumption, curve))
    if at_pessimistic is None:
        raise UndefinedError("there is no result at the pessimistic value")
    return min(at_pessimistic / at_assumed, 1)


def _adjusted(score: float | None, discount: Figure) -> Figure:
    if discount.value is None:
        return Figure(undefined="there is no discount")
    if score is None:
        return Figure(undefined="the composite score is unknown; give --score")
    if score <= 0:
        return Figure(undefined="a discount would raise a score of zero or below")
    return Figure(score * discount.value)


def verdicts(sweeps: list[Sweep]) -> list[Verdict]:
    """A discount that is undefined may be the lowest, so it leaves its target's undefined."""

    def size(result: Robustness) -> float:
        return -math.inf if result.discount.value is None else result.discount.value

    found = []
    for name, score in {each.assumption.target.name: each.assumption.target.score for each in sweeps}.items():
        curves = [each for sweep in sweeps if sweep.assumption.target.name == name for each in sweep.curves]
        if expected := [result for curve, result in curves if not curve.worst_case]:
            bounds = [result for curve, result in curves if curve.worst_case]
            found.append(Verdict(name, score, min(expected, key=size), min(expected + bounds, key=size)))
    return found
