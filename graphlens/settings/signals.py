"""The `[signals]` table: the thresholds of the classifier rules."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta, field

from graphlens.settings.section import Section

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
#: A query compares decimals of up to 18 places, so weights and their thresholds are kept well inside that.
LARGEST_WEIGHT = 10**9


class SignalSettings(Section):
    #: `pattern_b_1` needs this many sub-signals present, weighing over `min_weight`. It is high from `high_weight`.
    min_sub_signals: Count = 2
    min_weight: Decimal = Decimal("0.30")
    high_weight: Decimal = Decimal("0.5")
    #: `weight_drift` allows the weights to sum this far from 1.
    weight_tolerance: Decimal = Decimal("0.05")
    #: `l3_calibration_skew` needs this many ideas, none of them with `high_conviction` or more.
    min_ideas: Count = 6
    high_conviction: Count = 4
    #: The labels that `cross_tf_contradiction` sets against each other.
    healthy: list[str] = field(
        default_factory=lambda: ["HEALTHY_UPTREND", "HEALTHY_PULLBACK_UPTREND", "HEALTHY_DOWNTREND"]
    )
    weakening: list[str] = field(default_factory=lambda: ["WEAKENING", "DEGRADING"])

    def __post_init__(self) -> None:
        for name in ("min_weight", "high_weight", "weight_tolerance"):
            value = getattr(self, name)
            if not (value.is_finite() and 0 <= value < LARGEST_WEIGHT):
                raise ValueError(f"{name} is a weight of 0 or more, not {value}")
