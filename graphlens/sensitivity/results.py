"""What a sweep gives."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphlens.findings import Finding, Unread
from graphlens.metrics.figure import Figure
from graphlens.sensitivity.assumptions import Assumption


@dataclass(frozen=True, slots=True)
class Point:
    value: float
    #: None where the run failed, and `failure` says why.
    metric: float | None
    #: The other columns of the table, by name.
    figures: dict[str, float | None] = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True, slots=True)
class Crossing:
    value: float
    #: It lies beyond the values that were tried.
    extrapolated: bool


@dataclass(frozen=True, slots=True)
class Curve:
    """The metric over the values of one assumption, under one model."""

    name: str
    model: str
    metric: str
    points: list[Point]
    #: The nearest to the assumed value comes first.
    crossings: list[Crossing]
    #: The model is a bound, not an expectation.
    worst_case: bool = False
    #: The metric between the points too, where the model can be asked for any value.
    line: list[tuple[float, float]] = field(default_factory=list)
    #: The yearly return that is taken off before the metric is worked out.
    hurdle: float = 0

    def metric_at(self, value: float | None) -> float | None:
        return next((point.metric for point in self.points if point.value == value), None)


@dataclass(frozen=True, slots=True)
class Robustness:
    """The metric at the pessimistic value over the metric at the assumed one, and the score times that."""

    check: str
    pessimistic: float | None
    discount: Figure
    adjusted_score: Figure


@dataclass(frozen=True, slots=True)
class Sweep:
    assumption: Assumption
    curves: list[tuple[Curve, Robustness]]
    #: Why there is no curve.
    not_swept: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """The lowest discount among the checks of one target: by the expected models, and by all of them."""

    target: str
    score: float | None
    expected: Robustness
    worst_case: Robustness


@dataclass(frozen=True, slots=True)
class Sensitivity:
    file: str
    #: One sentence on where the numbers come from.
    method: str
    sweeps: list[Sweep]
    verdicts: list[Verdict]
    findings: list[Finding]
    notes: list[str]
    unread: list[Unread]

    @property
    def has_numbers(self) -> bool:
        curves = (curve for sweep in self.sweeps for curve, _ in sweep.curves)
        return any(point.metric is not None for curve in curves for point in curve.points)
