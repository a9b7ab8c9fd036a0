"""Runs a plan: by replaying a ledger, or with the user's scorer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from graphlens.errors import GraphlensError, nearest
from graphlens.metrics.figure import UndefinedError
from graphlens.project.lines import Lines
from graphlens.rules.catalog import rules_for
from graphlens.rules.runner import run_rules
from graphlens.sensitivity.assumptions import Assumption, resolve
from graphlens.sensitivity.facts import state_facts
from graphlens.sensitivity.plan import BLOCK, Plan
from graphlens.sensitivity.record import Record
from graphlens.sensitivity.replay import Replay
from graphlens.sensitivity.results import Curve, Sensitivity, Sweep
from graphlens.sensitivity.robustness import robustness, verdicts
from graphlens.sensitivity.scorer import Scorer
from graphlens.sensitivity.targets import find_target


@dataclass(frozen=True, slots=True)
class Choices:
    """What the command line says beyond the plan."""

    scorer: Scorer | None = None
    metric: str | None = None
    #: Assumed values by `param_path`.
    assumed: Mapping[str, float] = field(default_factory=dict)
    score: float | None = None
    impact_bps: float | None = None
    severities: Mapping[str, str] = field(default_factory=dict)
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None


def run_plan(plan: Plan, record: Record | None, choices: Choices) -> Sensitivity:
    assumptions = _assumptions(plan, record, choices)
    file = plan.file.place().file
    if choices.scorer:
        curves = choices.scorer.curves(assumptions, choices.metric, choices.progress)
        sweeps = [_sweep(assumption, [curve]) for assumption, curve in zip(assumptions, curves, strict=True)]
        method, notes = f"Ran the scorer {sum(len(curve.points) for curve in curves):,} times.", []
    elif record:
        try:
            replay = Replay(record.trades, choices.metric)
        except UndefinedError as error:
            raise GraphlensError(f"{record.place.file}: cannot be replayed: {error}") from error
        sweeps = [_replayed(replay, assumption) for assumption in assumptions]
        method = f"Replayed the closed trades of {record.place.file} ({len(record.trades):,}), with no compounding."
        notes = [*record.trades.notes, *replay.notes]
    else:
        raise GraphlensError(f"{file}: a sweep needs a ledger or a scorer")
    graph = state_facts(plan, sweeps, record.place if record else None)
    findings = run_rules(rules_for("sensitivity"), graph, Lines(), choices.severities)
    return Sensitivity(file, method, sweeps, verdicts(sweeps), findings, notes, record.unread if record else [])


def _assumptions(plan: Plan, record: Record | None, choices: Choices) -> list[Assumption]:
    paths = [check.param_path for check in plan.checks]
    for path in choices.assumed:
        if path not in paths:
            raise GraphlensError(f"--assume: no check has the param_path '{path}'{nearest(path, paths)}")
    assumptions = []
    for check in plan.checks:
        target = find_target(plan, check)
        if choices.score is not None:
            target = replace(target, score=choices.score)
        if choices.impact_bps is not None:
            check.impact_bps = choices.impact_bps
        given = choices.assumed.get(check.param_path)
        assumptions.append(resolve(plan, check, target, given, record, replaying=choices.scorer is None))
    targets = sorted({each.target.name for each in assumptions})
    if len(targets) > 1 and not choices.scorer:
        cause = f"one ledger cannot stand for {' and '.join(targets)}; give --scorer, or apply every check to one"
        raise plan.file.error([BLOCK, "checks"], cause)
    return assumptions


def _replayed(replay: Replay, assumption: Assumption) -> Sweep:
    try:
        return _sweep(assumption, replay.curves(assumption))
    except UndefinedError as error:
        return Sweep(assumption, [], str(error))


def _sweep(assumption: Assumption, curves: list[Curve]) -> Sweep:
    return Sweep(assumption, [(curve, robustness(assumption, curve)) for curve in curves])
