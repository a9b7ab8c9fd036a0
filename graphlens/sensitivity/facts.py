"""States what the sweeps found as a graph, for the rules in `queries/sensitivity`."""

from __future__ import annotations

import json
from typing import Any

from graphlens.graph.store import Graph, Node, Place
from graphlens.sensitivity.lab_files import LARGEST
from graphlens.sensitivity.plan import Plan
from graphlens.sensitivity.results import Curve, Sweep

HARMED_BY = {"fill": -1, "cost": 1}


def plot_of(sweep: Sweep) -> dict[str, Any] | None:
    """What `line_plot` draws."""
    series = []
    for curve, _ in sweep.curves:
        rows = [(each.value, each.metric) for each in curve.points if each.metric is not None]
        series.append({"name": curve.name, "points": curve.line or rows, "dots": rows})
    if not any(each["points"] for each in series):
        return None
    return {
        "x": sweep.assumption.check.param_path,
        "y": sweep.curves[0][0].metric,
        "series": series,
        "limit": 0,
        "limit_label": "",
        "mark": sweep.assumption.assumed,
        "mark_label": "assumed",
        "steps": False,
    }


def state_facts(plan: Plan, sweeps: list[Sweep], ledger: Place | None) -> Graph:
    graph = Graph()
    for index, sweep in enumerate(sweeps):
        assumption, check = sweep.assumption, sweep.assumption.check
        assumed = _short(assumption.assumed, 6)
        stated = f"is assumed to be {assumed}" if assumption.stated else "has no stated value"
        lowest, highest = assumption.realistic
        node = graph.node(
            f"sweep:{index}",
            "Sweep",
            plan.place(check),
            name=check.name,
            text=f"{check.name} applies to {assumption.target.name}",
            realisticFrom=_short(lowest, 12),
            realisticTo=_short(highest, 12),
            notSweptBecause=sweep.not_swept,
            sweepPlot=json.dumps(plot) if (plot := plot_of(sweep)) else None,
        )
        source = graph.node(
            f"assumption:{index}",
            "Assumption",
            assumption.place,
            name=check.param_path,
            text=f"{check.param_path} {stated}",
            assumedValue=assumed,
            harmedBy=HARMED_BY.get(assumption.kind or ""),
            calibration=(check.calibration or "").strip() or None,
            sweptBy=node,
        )
        if assumption.observed is not None:
            seen = graph.node(f"observation:{index}", "Observation", ledger, observedValue=_short(assumption.observed))
            graph.add(source, observedAs=seen)
        for curve, _ in sweep.curves:
            graph.add(node, sweepCurve=_state_curve(graph, f"{node}:{curve.name}", curve, assumption.assumed))
    return graph


def _state_curve(graph: Graph, key: str, curve: Curve, assumed: float | None) -> Node:
    node = graph.node(key, "SweepCurve", name=curve.name, metricName=curve.metric, worstCase=curve.worst_case)
    graph.add(node, metricAtAssumed=_short(curve.metric_at(assumed)))
    for index, crossing in enumerate(curve.crossings):
        zero = graph.node(f"{key}:zero:{index}", "ZeroCrossing", sweptValue=_short(crossing.value, 9))
        graph.add(zero, name=str(_short(crossing.value)), extrapolated=crossing.extrapolated)
        graph.add(node, zeroCrossing=zero)
    for index, point in enumerate(curve.points):
        row = graph.node(f"{key}:{index}", "SweepPoint", sweptValue=_short(point.value, 6), failedBecause=point.failure)
        graph.add(node, sweepPoint=row)
    return node


def _short(value: float | None, digits: int = 4) -> float | None:
    """Rounded as a sentence should quote it."""
    if value is None:
        return None
    rounded = float(f"{value:.{digits}g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < LARGEST else rounded
