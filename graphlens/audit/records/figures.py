"""The figures in an executor's own JSON, under whichever keys it gives them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from graphlens.audit.knowledge import table
from graphlens.graph.store import Place
from graphlens.sensitivity.lab_files import LabFile, number

#: A longer list is one of trades or points, and holds no figure.
LONGEST_LIST, DEEPEST = 24, 6
_NUMBER = r"[-+]?\$?\d[\d,]*\.?\d*(?:e[-+]?\d+)?\s?%?"
_WITH_INTERVAL = re.compile(rf"\s*({_NUMBER})\s*(?:[\[(]\s*({_NUMBER}?)\s*[,;]\s*({_NUMBER})\s*[\])])?\s*")


class Leaf(NamedTuple):
    #: Its keys in one spelling, each after a slash.
    path: str
    trail: tuple[str | int, ...]
    value: Any


@dataclass
class Stated:
    place: Place
    value: float | str | bool
    low: float | None = None
    high: float | None = None


def spelt(key: object) -> str:
    return re.sub(r"[^a-z0-9]", "", str(key).lower())


@cache
def part(name: str) -> re.Pattern[str]:
    return re.compile(table("records")["parts"][name])


class Figures:
    def __init__(self, file: LabFile) -> None:
        self.file = file

    @cached_property
    def leaves(self) -> list[Leaf]:
        """The outermost first."""
        return sorted(_leaves(self.file.data, ()), key=lambda leaf: len(leaf.trail))

    def under(self, name: str) -> list[Leaf]:
        return [leaf for leaf in self.leaves if any(map(part(name).fullmatch, leaf.path.split("/")[:-1]))]

    def get(self, name: str) -> Stated | None:
        """A figure of the whole run, and not of one regime."""
        key = re.compile(rf"/(?:{table('records')['figures'][name]})")
        found: dict[str, Leaf] = {}
        by_regime = set(self.under("regimes"))
        for leaf in self.leaves:
            for rest in _rests(key, leaf.path) if leaf.value is not None and leaf not in by_regime else ():
                for role in ("value", "low", "high"):
                    if part(role).fullmatch(rest):
                        found.setdefault(role, leaf)
        if "value" not in found:
            return None
        leaf = found["value"]
        value, low, high = _numbers(leaf.value)
        if "low" in found and "high" in found:
            low, high = (_numbers(found[role].value)[0] for role in ("low", "high"))
        scale = 100 if leaf.path.endswith(("pct", "percent")) or (name == "win_rate" and (value or 0) > 1) else 1
        value, low, high = (None if each is None else each / scale for each in (value, low, high))
        return Stated(self.file.place(*leaf.trail), leaf.value if value is None else value, low, high)

    def regimes(self) -> tuple[Place, int, bool] | None:
        """Where they are listed, how many there are, and whether each has figures of its own."""
        found: dict[tuple[str | int, ...], Any] = {}
        for leaf in self.under("regimes"):
            listed = self.file.data
            for depth, key in enumerate(leaf.trail[:-1], 1):
                listed = listed[key]
                if part("regimes").fullmatch(spelt(key)):
                    found[leaf.trail[:depth]] = listed
        rows = {trail: _rows(listed) for trail, listed in found.items()}
        best = max(rows, key=lambda trail: (_have_figures(rows[trail]), len(rows[trail])), default=None)
        return (self.file.place(*best), len(rows[best]), _have_figures(rows[best])) if best else None


def _rows(listed: Any) -> list[Any]:
    """A regime is an item of a list or a member of an object, which may stand beside counts and verdicts."""
    if isinstance(listed, list):
        return listed
    inner = next((each for each in listed.values() if isinstance(each, list)), None)
    if inner is not None:
        return inner
    members = [each for each in listed.values() if isinstance(each, dict)]
    return members or [each for key, each in listed.items() if not part("about_regimes").search(spelt(key))]


def _have_figures(rows: list[Any]) -> bool:
    cells = (row.values() if isinstance(row, dict) else [row] for row in rows)
    return bool(rows) and all(any(number(cell) is not None for cell in each) for each in cells)


def _leaves(data: Any, trail: tuple[str | int, ...]) -> Iterator[Leaf]:
    if isinstance(data, dict | list):
        if len(trail) < DEEPEST and (isinstance(data, dict) or len(data) <= LONGEST_LIST):
            for key, value in data.items() if isinstance(data, dict) else enumerate(data):
                if not (isinstance(value, list) and spelt(key) in ("trades", "fills")):
                    yield from _leaves(value, (*trail, key))
    else:
        yield Leaf("".join(f"/{spelt(key)}" for key in trail), trail, data)


def _rests(key: re.Pattern[str], path: str) -> Iterator[str]:
    """What follows each way in which a path holds a figure's key."""
    for start in (at for at, character in enumerate(path) if character == "/" and key.match(path, at)):
        yield from (
            path[end:].replace("/", "") for end in range(start + 2, len(path) + 1) if key.fullmatch(path, start, end)
        )


def _numbers(value: Any) -> tuple[float | None, float | None, float | None]:
    """A number, or a text such as `55% [48%, 62%]`."""
    written = _WITH_INTERVAL.fullmatch(value[:200].lower()) if isinstance(value, str) else None
    if written is None:
        return number(value), None, None
    point, low, high = (_number(each or "") for each in written.groups())
    return point, low, high


def _number(text: str) -> float | None:
    value = number(re.sub(r"[$,%\s]", "", text))
    return value / 100 if value is not None and "%" in text else value
