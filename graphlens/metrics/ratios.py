"""Ratios over the simple returns of equal periods, as empyrical defines them. A hurdle is a yearly return."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from graphlens.metrics.figure import UndefinedError

Numbers = NDArray[np.float64]
#: A deviation this small beside the mean is the rounding of equal returns.
ROUNDING = 1e-9


def excess(returns: Numbers, hurdle: float, periods: int) -> Numbers:
    if len(returns) < 2:
        raise UndefinedError("all trades fall on one day")
    return returns - math.expm1(math.log1p(hurdle) / periods)


def sharpe(returns: Numbers, hurdle: float, periods: int, added_variance: float = 0) -> float:
    """`added_variance` is what each period has beyond the variance that `returns` shows."""
    above = excess(returns, hurdle, periods)
    mean, deviation = float(above.mean()), math.sqrt(max(above.var(ddof=1) + added_variance, 0))
    if deviation <= abs(mean) * ROUNDING:
        raise UndefinedError("the daily returns do not vary")
    return mean / deviation * math.sqrt(periods)


def sortino(returns: Numbers, hurdle: float, periods: int) -> float:
    above = excess(returns, hurdle, periods)
    downside = math.sqrt(np.mean(np.minimum(above, 0) ** 2))
    if downside <= abs(above.mean()) * ROUNDING:
        raise UndefinedError("no day falls below the hurdle")
    return float(above.mean()) / downside * math.sqrt(periods)


def drawdown(equity: Numbers) -> float:
    """The worst fall from a peak, as a negative fraction. `equity` starts with the capital."""
    return float((equity / np.maximum.accumulate(equity)).min()) - 1


def yearly_return(equity: Numbers, periods: int) -> float:
    try:
        return math.pow(equity[-1] / equity[0], periods / (len(equity) - 1)) - 1
    except OverflowError as error:
        raise UndefinedError("the period is too short to compound over a year") from error


def calmar(equity: Numbers, periods: int) -> float:
    fall = -drawdown(equity)
    if fall <= ROUNDING**1.5:
        raise UndefinedError("no day closes below an earlier peak")
    return yearly_return(equity, periods) / fall
