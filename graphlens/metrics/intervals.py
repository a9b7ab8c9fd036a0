"""Confidence intervals. The same input and seed give the same bounds."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from graphlens.metrics.figure import Figure
from graphlens.metrics.ratios import ROUNDING, Numbers

RESAMPLES = 2000
#: More values than this are resampled as runs of neighbours, which bounds the work.
MOST_RUNS = 1000


def share_interval(hits: int, total: int, confidence: float) -> Figure:
    """Wilson's interval. Resampling would give a run of wins no width at all."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (hits + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(hits * (total - hits) / total + z * z / 4) / (total + z * z)
    return Figure(hits / total, max(centre - reach, 0), min(centre + reach, 1))


def ratio_interval(top: Numbers, bottom: Numbers, confidence: float, seed: int) -> Figure:
    """The sum of `top` over the sum of `bottom`, which is positive."""
    tops, bottoms = _resampled_sums([top, bottom], seed)
    return _between(float(top.sum() / bottom.sum()), tops / bottoms, confidence)


def sharpe_interval(value: float, above: Numbers, periods: int, confidence: float, seed: int) -> Figure:
    """`above` holds each period's return less the hurdle."""
    counts, sums, squares = _resampled_sums([np.ones(len(above)), above, above**2], seed)
    means = sums / counts
    variances = (squares - sums * means) / (counts - 1)
    varied = variances > means**2 * ROUNDING
    # A draw of equal days has no ratio. Leaving those out would narrow the interval, so many of them void it.
    if 1 - varied.mean() > (1 - confidence) / 2:
        return Figure(value)
    return _between(value, means[varied] / np.sqrt(variances[varied]) * math.sqrt(periods), confidence)


def _resampled_sums(columns: list[Numbers], seed: int) -> list[Numbers]:
    size = len(columns[0])
    runs = min(size, MOST_RUNS)
    starts = np.arange(runs) * size // runs
    picks = np.random.default_rng(seed).integers(runs, size=(RESAMPLES, runs))
    return [np.add.reduceat(column, starts)[picks].sum(axis=1) for column in columns]


def _between(value: float, draws: Numbers, confidence: float) -> Figure:
    low, high = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Figure(value, float(low), float(high))
