"""Reads classifier output: flat or by timeframe, wrapped in `data` or not, and state files."""

from __future__ import annotations

import json
import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache
from typing import Any

from graphlens.errors import GraphlensError
from graphlens.settings.signals import LARGEST_WEIGHT
from graphlens.signals.located_json import ITEMS, Items, Member, Members, Outline, read_documents
from graphlens.signals.model import (
    SEVERITY_OF,
    Anomaly,
    Envelopes,
    Failure,
    Ideas,
    Reading,
    SkillRow,
    Spot,
    StrategyRow,
)

SKILL_TIERS, STRATEGY_TIERS = ("skills", "l2"), ("strategies", "l3")
_TIERS: Outline = {tier: {"*": {}} for tier in (*SKILL_TIERS, *STRATEGY_TIERS)}
_BODY: Outline = {
    "tickers": {"*": {**_TIERS, "tfs": {"*": _TIERS}}},
    **dict.fromkeys(("open_findings", "findings", "failed", "errors"), ITEMS),
}
OUTLINE: Outline = {**_BODY, "data": _BODY}
KINDS = ("tickers", "open_findings", "findings")
SEVERITY_BY_TAG = {"[BUG]": "high", "[DRIFT]": "medium"}
ZERO = Decimal(0)
UNKNOWN_TIMEFRAME = "?"
#: A strategy that crashed has no ideas, and says so only in its narrative.
_CRASH = re.compile(r"error:|skill not found", re.IGNORECASE)


class _ShapeError(Exception):
    """One row is not what the rules can read. The others are still checked."""


def read_envelopes(content: bytes, file: str, into: Envelopes) -> None:
    documents = read_documents(content, file, OUTLINE)
    if not documents:
        raise GraphlensError(f"{file}: is empty")
    for document in documents:
        _Envelope(file, into).read(document)


class _Envelope:
    def __init__(self, file: str, into: Envelopes) -> None:
        self.file, self.into = file, into

    def read(self, document: Member) -> None:
        outer = document.value if isinstance(document.value, Members) else Members()
        wrapped = isinstance(_get(outer, "data"), Members) and not any(kind in outer for kind in KINDS)
        body: Members = outer["data"].value if wrapped else outer
        known = len(self.into.failures)
        if "tickers" in body:
            self._tickers(body)
        elif kind := next((kind for kind in KINDS if kind in body), None):
            self._recorded(body, kind)
        else:
            raise GraphlensError(f"{self.file}:{document.line}: {_unknown(body, outer)}")
        listed = {f"{each.ticker}: {each.error}" for each in self.into.failures[known:]}
        for each in _items(outer, "errors"):
            if _text(each.value) not in listed:
                self._fail(each, None, None, None, _text(each.value))

    def _spot(self, member: Member) -> Spot:
        return Spot(self.file, member.line, member.column)

    def _fail(self, member: Member, ticker: str | None, tf: str | None, name: str | None, error: str) -> None:
        self.into.failures.append(
            Failure(ticker, None if tf == UNKNOWN_TIMEFRAME else tf, name, error, self._spot(member))
        )

    def _tickers(self, body: Members) -> None:
        tickers, interval = body["tickers"], _get(body, "interval")
        if not isinstance(tickers.value, Members):
            raise GraphlensError(f"{self.file}:{tickers.line}: 'tickers' must be an object with a key for each ticker")
        for ticker, entry in tickers.value.items():
            self.into.tickers.add(ticker)
            timeframes = _get(entry.value, "tfs")
            if not timeframes:
                self._timeframe(entry, ticker, UNKNOWN_TIMEFRAME if interval is None else _text(interval))
                continue
            if error := _get(entry.value, "error"):
                self._fail(entry, ticker, None, None, _text(error))
            if isinstance(timeframes, Members):
                for tf, each in timeframes.items():
                    self._timeframe(each, ticker, tf)
            else:
                self._fail(entry, ticker, None, None, "unknown shape: 'tfs' is not an object")

    def _timeframe(self, entry: Member, ticker: str, tf: str) -> None:
        error = _get(entry.value, "error")
        tiers = {tier: rows for tier in _TIERS if (rows := _get(entry.value, tier))}
        if error or not tiers:
            self._fail(entry, ticker, tf, None, _text(error or "it has no results under 'skills' or 'strategies'"))
        for tier, rows in tiers.items():
            if not isinstance(rows, Members):
                self._fail(entry, ticker, tf, None, f"unknown shape: '{tier}' is not an object")
                continue
            for name, row in rows.items():
                try:
                    self._row(tier, row, ticker, tf, name)
                except _ShapeError as problem:
                    self._fail(row, ticker, tf, name, f"unknown shape: {problem}")

    def _row(self, tier: str, row: Member, ticker: str, tf: str, name: str) -> None:
        if not isinstance(row.value, dict):
            raise _ShapeError("the result is not an object")
        if error := row.value.get("error") or _crash(row.value):
            self._fail(row, ticker, tf, name, _text(error))
        elif tier in SKILL_TIERS:
            self.into.skills.append(SkillRow(ticker, tf, name, self._spot(row), *_reading(row.value)))
        else:
            self.into.strategies.append(StrategyRow(ticker, tf, name, self._spot(row), _ideas(row.value)))

    def _recorded(self, body: Members, kind: str) -> None:
        entries = body[kind]
        if not isinstance(entries.value, Items):
            raise GraphlensError(f"{self.file}:{entries.line}: '{kind}' must be a list")
        recorded = self.into.recorded = self.into.recorded or []
        for entry in entries.value:
            if not isinstance(entry.value, dict):
                raise GraphlensError(f"{self.file}:{entry.line}: an entry of '{kind}' must be an object")
            recorded.append(Anomaly(_translated(entry.value, from_state=kind == "open_findings"), self._spot(entry)))
        for each in _items(body, "failed"):
            told = each.value if isinstance(each.value, dict) else {"error": each.value}
            ticker, tf, name = (_text(told[key]) if told.get(key) else None for key in ("ticker", "tf", "name"))
            self._fail(each, ticker, tf, name, _text(told.get("error")))


def _get(parent: object, key: str) -> Any:
    return parent[key].value if isinstance(parent, Members) and key in parent else None


def _items(parent: Members, key: str) -> Items:
    found = _get(parent, key)
    return found if isinstance(found, Items) else Items()


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _unknown(body: Members, outer: Members) -> str:
    errors = [_get(body, "error"), *(each.value for each in _items(outer, "errors"))]
    if error := next(filter(None, errors), None):
        return f"the scan failed upstream: {_text(error)}"
    found = f"its keys are {', '.join(list(body)[:8])}" if body else "it is not an object with keys"
    return f"not a classifier envelope: it needs 'tickers', 'open_findings' or 'findings', and {found}"


def _crash(row: dict[str, Any]) -> str | None:
    narrative = row.get("narrative")
    return narrative if row.get("ideas") == [] and isinstance(narrative, str) and _CRASH.match(narrative) else None


def _reading(row: dict[str, Any]) -> tuple[Reading, list[str]]:
    pattern, signals = row.get("pattern") or {}, row.get("signals") or {}
    if "pattern" not in row and "signals" not in row:
        raise _ShapeError("it has no 'pattern' or 'signals'")
    if not (isinstance(pattern, dict) and isinstance(signals, dict)):
        raise _ShapeError("'pattern' and 'signals' must be objects")
    names, present_weight, total_weight, weighed = [], ZERO, ZERO, 0
    for name, signal in signals.items():
        if isinstance(signal, dict):
            weight = ZERO
            if type(given := signal.get("weight")) in (float, int):
                weight = _exact(given)
                total_weight += weight
                weighed += 1
            if signal.get("present") is True:
                names.append(name)
                present_weight += weight
    present, label = pattern.get("present"), pattern.get("classification")
    reading = Reading(
        present if isinstance(present, bool) else None,
        bool(present),
        None if label is None else _text(label),
        len(names),
        present_weight,
        total_weight if signals else None,
        len(signals) - weighed,
    )
    return reading, names


@lru_cache(maxsize=4096)
def _exact(weight: float) -> Decimal:
    """The weight as it was written, to the 18 places that a query can compare."""
    if abs(weight) >= LARGEST_WEIGHT:
        raise _ShapeError(f"a weight is {LARGEST_WEIGHT:,} or more")
    written = Decimal(repr(weight))
    return written if weight >= 0.01 else round(written, 18)  # a float has 17 digits


def _ideas(row: dict[str, Any]) -> Ideas:
    ideas = row.get("ideas") or []
    if "ideas" not in row or not isinstance(ideas, list):
        raise _ShapeError("it has no list of 'ideas'")
    convictions = Counter(
        idea["conviction"] for idea in ideas if isinstance(idea, dict) and type(idea.get("conviction")) is int
    )
    return Ideas(len(ideas), tuple(sorted(convictions.items())))


def _translated(entry: dict[str, Any], from_state: bool) -> dict[str, Any]:
    tag = _text(entry.get("tag") or "[INFO]")
    severity = SEVERITY_BY_TAG.get(tag, "low")
    fields = {"tag": tag, "shape": "state_tracker", "ticker": None, "tf": None, "skill": None, "summary": ""}
    if from_state:
        return fields | entry | {"tag": tag, "shape": "state_tracker", "severity": severity}
    stated = _text(entry.get("severity"))
    return {"tag": tag} | entry | {"severity": stated if stated in SEVERITY_OF else severity}
