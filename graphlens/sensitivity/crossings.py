"""Where a metric crosses zero."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from graphlens.sensitivity.assumptions import Assumption
from graphlens.sensitivity.results import Crossing, Point

PRECISION = 1e-11
#: A model is asked at so many values between two rows, since it can cross zero and come back between them.
STEPS = 64


def between(values: list[float], steps: int = STEPS) -> list[float]:
    """The values, and others between them: evenly spread, and by equal ratios where both are positive."""
    found = set(values)
    for low, high in pairwise(sorted(found)):
        found.update(np.linspace(low, high, steps + 1).tolist())
        found.update(np.geomspace(low, high, steps + 1)[1:-1].tolist() if low > 0 and high > 2 * low else ())
    return sorted(found)


def solved(edge: Callable[[float], float], assumption: Assumption) -> list[Crossing]:
    """The crossings of a model that can be asked for any value, found by halving."""
    lowest, highest = assumption.bounds
    tried = assumption.values
    values = between([lowest, highest, *(value for value in tried if value >= lowest or value < 0)])
    signs = [(value, edge(value) > 0) for value in values]
    roots = []
    for (low, gains), (high, gains_above) in pairwise(signs):
        if gains != gains_above:
            while high - low > PRECISION * max(abs(low), abs(high), PRECISION):
                middle = (low + high) / 2
                low, high = (middle, high) if (edge(middle) > 0) == gains else (low, middle)
            roots.append(low)
    return _ranked(roots, tried, assumption)


def interpolated(points: list[Point], assumption: Assumption) -> list[Crossing]:
    """The crossings of straight lines between the points or, with none, of the line through the last two."""
    known = [(point.value, point.metric) for point in points if point.metric is not None]
    roots = [_root(a, b) for a, b in pairwise(known) if (a[1] > 0) != (b[1] > 0)]
    if not roots and len(known) > 1:
        lowest, highest = assumption.bounds
        ends = [(known[0], known[1]), (known[-1], known[-2])]
        beyond = [_root(outer, inner) for outer, inner in ends if abs(outer[1]) < abs(inner[1])]
        roots = [root for root in beyond if lowest <= root <= highest]
    return _ranked(roots, [value for value, _ in known], assumption)


def _root(a: tuple[float, float], b: tuple[float, float]) -> float:
    return a[0] + (b[0] - a[0]) * (a[1] / (a[1] - b[1]))


def _ranked(roots: list[float], tried: list[float], assumption: Assumption) -> list[Crossing]:
    rounded = sorted({round(float(f"{root:.9g}"), 15) for root in roots})
    rounded.sort(key=lambda root: abs(root - (assumption.assumed or 0)))
    return [Crossing(root, extrapolated=not tried[0] <= root <= tried[-1]) for root in rounded]
