"""What is read from an envelope, and what a scan gives. Data only."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

#: The classifier's severities, worst first, and the severity of a graphlens finding that each stands for.
SEVERITY_OF = {"high": "critical", "medium": "warning", "low": "note"}


class Spot(NamedTuple):
    file: str
    line: int
    column: int


class Reading(NamedTuple):
    """All that the rules ask of one skill's result. Most rows of a scan share theirs with many others."""

    #: `pattern.present` where it is exactly true or false, and whether it is truthy.
    present: bool | None
    claimed: bool
    label: str | None
    present_signals: int
    present_weight: Decimal
    #: None where there are no sub-signals.
    total_weight: Decimal | None
    #: How many sub-signals have no number for a weight.
    weightless: int


class Ideas(NamedTuple):
    """All that the rules ask of one strategy's result."""

    ideas: int
    #: Each conviction, and how many ideas have it.
    convictions: tuple[tuple[int, int], ...]


class SkillRow(NamedTuple):
    ticker: str
    tf: str
    name: str
    spot: Spot
    reading: Reading
    present_names: list[str]


class StrategyRow(NamedTuple):
    ticker: str
    tf: str
    name: str
    spot: Spot
    ideas: Ideas


class Failure(NamedTuple):
    """A part of the input that could not be checked: it failed upstream, or its shape is unknown."""

    ticker: str | None
    tf: str | None
    name: str | None
    error: str
    spot: Spot


class Anomaly(NamedTuple):
    #: As JSON shows them: tag, shape, ticker, tf, summary, severity and those of the shape.
    fields: dict[str, Any]
    spot: Spot
    #: The other row of a contradiction.
    other: Spot | None = None


@dataclass(slots=True)
class Envelopes:
    tickers: set[str] = field(default_factory=set)
    skills: list[SkillRow] = field(default_factory=list)
    strategies: list[StrategyRow] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    #: The findings of a state file or an earlier scan. None where no such input was given.
    recorded: list[Anomaly] | None = None


@dataclass(frozen=True, slots=True)
class Scan:
    anomalies: list[Anomaly]
    failures: list[Failure]
    tickers: int
    skills: int
    strategies: int
    #: How many of the anomalies were taken from the input and not checked.
    recorded: int
