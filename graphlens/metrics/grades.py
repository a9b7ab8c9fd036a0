"""The letter that a Sortino ratio earns, and the weight of evidence that a count of losses gives."""

from __future__ import annotations

import math

#: Worst first: the least Sortino ratio, the letter and what it calls for.
SORTINO_BANDS = (
    (-math.inf, "F", "kill"),
    (0.0, "D", "keep testing"),
    (1.0, "C", "pilot eligible"),
    (2.5, "B", "full deploy eligible"),
    (5.0, "A", "deploy and monitor"),
    (10.0, "A+", "deploy, and verify that it is real"),
)
#: Worst first.
EVIDENCE = ("hypothesis", "pilot", "deployment", "deployment-confident")
PILOT_LOSSES, DEPLOYMENT_LOSSES = 10, 30


def sortino_grade(ratio: float) -> str:
    return next(letter for least, letter, _ in reversed(SORTINO_BANDS) if ratio >= least)


def evidence_grade(losses: int, confident_losses: int) -> str:
    return EVIDENCE[sum(losses >= least for least in (PILOT_LOSSES, DEPLOYMENT_LOSSES, confident_losses))]
