"""Measured numbers as text."""

from __future__ import annotations

from collections.abc import Callable

from graphlens.metrics.figure import Figure

#: A float holds no more digits than this, so a larger value is written with an exponent.
LARGEST_PLAIN = 1e15


def amount(value: float) -> str:
    """Two decimals, or three digits where those would hide the value."""
    value = round(value, 12) + 0.0
    return f"{value:,.2f}" if 0.1 <= abs(value) < LARGEST_PLAIN or not value else f"{value:.3g}"


def percent(value: float) -> str:
    return f"{amount(value * 100)}%"


def shown(figure: Figure, write: Callable[[float], str] = amount) -> str:
    """`1.20 [0.40, 2.10]`, or `undefined`."""
    if figure.value is None:
        return "undefined"
    if figure.low is None or figure.high is None:
        return write(figure.value)
    return f"{write(figure.value)} [{write(figure.low)}, {write(figure.high)}]"


def figure_json(figure: Figure) -> dict[str, object]:
    interval = None if figure.low is None else [figure.low, figure.high]
    return {"value": figure.value, "interval": interval, "undefined": figure.undefined}
