"""A number that may have no honest value."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass


class UndefinedError(Exception):
    """The figure cannot be had from this input. The message is the reason."""


@dataclass(frozen=True, slots=True)
class Figure:
    """A finite value, perhaps with a confidence interval, or else the reason why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    undefined: str | None = None


def measure(compute: Callable[[], float | Figure]) -> Figure:
    try:
        result = compute()
    except UndefinedError as error:
        return Figure(undefined=str(error))
    if isinstance(result, Figure):
        return result
    return Figure(float(result)) if math.isfinite(result) else Figure(undefined="it is too large to state")
