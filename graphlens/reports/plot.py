"""A small line plot in SVG. It takes its colours from the page where the page sets them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from graphlens.reports.terminal import printable
from graphlens.reports.wording import shorten

Point = tuple[float, float]

WIDTH, HEIGHT = 640, 260
LEFT, RIGHT, TOP, BOTTOM = 64, 20, 36, 42
INK, GRID, ALARM = "var(--soft, #57606a)", "var(--rule, #d8dee4)", "var(--critical, #c1272d)"
#: Lines differ in dash as well as in colour.
STROKES = (("var(--accent, #1f5fbf)", "none"), ("var(--warning, #9a5b00)", "6 3"), ("var(--good, #1a7f4b)", "2 3"))
MOST_POINTS = 600


@dataclass(frozen=True, slots=True)
class Axis:
    low: float
    high: float
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, end: float, margin: float = 0) -> Axis:
        low, high = min(values, default=0), max(values, default=1)
        room = (high - low) * margin if high > low else abs(high) / 2 or 1
        return cls(low - room, high + room, start, end)

    def at(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)

    def ticks(self, least_step: float = 0, most: int = 6) -> list[float]:
        rough = (self.high - self.low) / most
        unit = 10.0 ** math.floor(math.log10(rough))
        step = max(least_step, next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough))
        return [step * n for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def line_plot(plot: Mapping[str, Any], most_points: int = MOST_POINTS) -> str:
    """Draw `{"x": label, "y": label, "series": [{"name", "points": [[x, y], ...]}], "limit": y, "mark": x}`.

    Values hold until the next point, as a position does, unless `"steps"` is false. Where x is not a number,
    such as a date, the distinct values are sorted and spaced evenly. `"limit_label"` and `"mark_label"` name the
    two red lines, and `"dots": true` marks each point. A series may list its own `"dots"` instead.
    """
    labels = sorted({x for each in plot["series"] for x, _ in each["points"] if isinstance(x, str)})
    rank = {label: float(number) for number, label in enumerate(labels)}
    lines = [
        _thin([(float(rank.get(x, x)), float(y)) for x, y in each["points"]], most_points) for each in plot["series"]
    ]
    limit = None if plot.get("limit") is None else float(plot["limit"])
    xs, ys = [x for line in lines for x, _ in line], [y for line in lines for _, y in line]
    across = Axis.over(xs, LEFT, WIDTH - RIGHT, margin=0.04)
    up = Axis.over(ys if limit is None else [*ys, limit], HEIGHT - BOTTOM, TOP, margin=0.08)

    labels, day = _without_shared_day(labels)
    parts = _frame(across, up, labels, whole=all(x.is_integer() for x in xs))
    parts.append(_text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 6, f"{plot.get('x', '')} {day}".strip(), "middle"))
    parts.append(_text(WIDTH - RIGHT, 16, plot.get("y", ""), "end"))
    if limit is not None:
        parts.append(_path(f"M{LEFT} {up.at(limit)}H{WIDTH - RIGHT}", ALARM, "8 4"))
        parts.append(
            _text(LEFT + 6, up.at(limit) - 5, plot.get("limit_label", f"limit {_number(limit)}"), "start", ALARM)
        )
    mark = rank.get(plot.get("mark", ""), plot.get("mark"))
    if mark is not None and not isinstance(mark, str):
        parts += _mark(across.at(float(mark)), plot.get("mark_label", ""))
    legend = LEFT
    for number, (series, line) in enumerate(zip(plot["series"], lines, strict=True)):
        stroke, name = STROKES[number % len(STROKES)], shorten(str(series["name"]), 28)
        parts.append(_path(_trace(line, across, up, plot.get("steps", True)), *stroke, width=2))
        dots = series.get("dots", line if plot.get("dots") else ())
        parts += [f'<circle cx="{across.at(x)}" cy="{up.at(y)}" r="3" style="fill:{stroke[0]}"/>' for x, y in dots]
        parts += [_path(f"M{legend} 12h22", *stroke, width=2), _text(legend + 28, 16, name, "start")]
        legend += 44 + 6 * len(name)
    title = escape(printable(f"{plot.get('y', '')} by {plot.get('x', '')}"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" class="plot" role="img" '
        f'aria-label="{title}" font-family="Inter, system-ui, sans-serif" font-size="12">{"".join(parts)}</svg>'
    )


def _without_shared_day(labels: list[str]) -> tuple[list[str], str]:
    """Times of one day are labelled by the clock, and their date is said once."""
    days = {label[:10] for label in labels}
    if len(days) == 1 and all(re.match(r"[\d-]{10}[ T]\d", label) for label in labels):
        return [label[11:19] for label in labels], f"on {days.pop()}"
    return labels, ""


def _thin(points: list[Point], most: int) -> list[Point]:
    """Few enough points to draw, keeping the ends and the extremes of each stretch."""
    points = [point for point in points if math.isfinite(point[1])]
    stride = math.ceil(len(points) * 2 / most)
    if stride <= 2:
        return points
    stretches = [range(start, min(start + stride, len(points))) for start in range(0, len(points), stride)]
    kept = {pick(each, key=lambda index: points[index][1]) for each in stretches for pick in (min, max)}
    return [points[index] for index in sorted(kept | {0, len(points) - 1})]


def _frame(across: Axis, up: Axis, labels: list[str], whole: bool) -> list[str]:
    parts = []
    for tick in up.ticks():
        parts.append(_path(f"M{LEFT} {up.at(tick)}H{WIDTH - RIGHT}", GRID))
        parts.append(_text(LEFT - 8, up.at(tick) + 4, _number(tick), "end"))
    has_long_labels = any(len(label) > len("2025-01-31") for label in labels)
    for tick in across.ticks(least_step=whole, most=4 if has_long_labels else 6):
        if not labels or 0 <= tick < len(labels):
            label = labels[int(tick)][:16] if labels else _number(tick)
            x = min(across.at(tick), WIDTH - 3.6 * len(label))  # or its end would be cut off
            parts.append(_text(x, HEIGHT - BOTTOM + 16, label, "middle"))
    return parts


def _mark(x: float, label: str) -> list[str]:
    """A vertical line, labelled on the side that has room."""
    offset, anchor = (6, "start") if x < WIDTH / 2 else (-6, "end")
    return [_path(f"M{x} {TOP - 6}V{HEIGHT - BOTTOM}", ALARM, "2 3"), _text(x + offset, TOP + 4, label, anchor, ALARM)]


def _trace(points: list[Point], across: Axis, up: Axis, steps: bool) -> str:
    placed = [(across.at(x), up.at(y)) for x, y in points]
    start = [f"M{x} {y}h0.1" for x, y in placed[:1]]
    return "".join(
        start
        + [f"H{x}V{y}" if steps else f"L{x} {y}" for x, y in placed[1:]]
        + [f"H{across.end}"] * (steps and bool(placed))
    )


def _number(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:.6g}{letter}"
    return f"{value + 0.0:,.6g}"


def _path(course: str, colour: str, dash: str = "none", width: float = 1) -> str:
    return f'<path d="{course}" fill="none" style="stroke:{colour}" stroke-width="{width}" stroke-dasharray="{dash}"/>'


def _text(x: float, y: float, text: str, anchor: str, colour: str = INK) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" style="fill:{colour}">{escape(printable(text))}</text>'
