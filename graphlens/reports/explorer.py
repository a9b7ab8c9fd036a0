"""The explorer: one page that holds its data, its style and its script, and asks the network for nothing."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from graphlens.analysis import Analysis
from graphlens.graph.blast import hops_of
from graphlens.graph.overview import overview_of
from graphlens.graph.routes import Route, route_of
from graphlens.project.files import display_name
from graphlens.project.secrets import mask
from graphlens.reports.excerpts import CONTEXT, excerpts, syntax_of
from graphlens.reports.html import asset, render
from graphlens.reports.impact import relation
from graphlens.reports.json_v1 import Json, finding_json, gap_json, part_json
from graphlens.reports.pictures.scene import legible_scene
from graphlens.reports.pictures.subjects import failure_map
from graphlens.reports.plot import MOST_POINTS, line_plot
from graphlens.reports.report import ROLE_MARKS, Report, afterwords, covered, story
from graphlens.reports.terminal import printable
from graphlens.reports.wording import shorten

SCRIPTS = ("dom.js", "model.js", "stage.js", "scenes.js", "excerpt.js", "detail.js", "sidebar.js", "app.js")
#: For all plots together, so that the page can still be mailed.
PLOT_POINTS = 40_000


def explorer_page(report: Report, folder: Path) -> str:
    """`folder` is where the page will lie. Its links to the editor are relative to that."""
    plots = {finding.fingerprint: finding.plot for finding in report.findings if finding.plot}
    points = min(MOST_POINTS, max(PLOT_POINTS // max(len(plots), 1), 24))
    script = asset(*(f"explorer/{name}" for name in SCRIPTS))
    data = json.dumps(_printable(_data(report, folder)), ensure_ascii=False, separators=(",", ":"))
    return render(
        "explorer/page.html",
        report=report,
        project=shorten(", ".join(root.resolve().name for root in report.analysis.project.roots), 60),
        covered=covered(report.analysis.coverage),
        plots={id: Markup(line_plot(plot, points)) for id, plot in plots.items()},
        data=Markup(data.replace("<", "\\u003c")),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(report: Report, folder: Path) -> Json:
    analysis = report.analysis
    overview = overview_of(analysis.graph)
    routes = [route_of(finding, analysis.graph, overview) for finding in report.findings]
    numbers = {id: number for number, id in enumerate(overview.parts)}
    scene = legible_scene(partial(failure_map, overview, routes))
    for box in scene["boxes"]:
        box["parts"] = [numbers[id] for id in box["parts"]]
    summaries = {(rule.input, rule.name): rule.summary for rule in analysis.rules}
    return {
        "root": display_name(Path.cwd(), folder.resolve()),
        "marks": ROLE_MARKS,
        # The file travels as text, so that the page gives back unchanged what it does not edit.
        "review": {"file": analysis.review.name, "text": json.dumps(json.loads(analysis.review.text))},
        "findings": [
            _finding(route, numbers, analysis)
            | {"summary": summaries.get((route.finding.input, route.finding.rule), "")}
            for route in routes
        ],
        "code": excerpts((step for finding in report.findings for step in finding.steps), analysis.lines),
        "parts": [part_json(part) | {"name": part.label} for part in overview.parts.values()],
        "hops": [
            [numbers[hop.start], numbers[hop.end], hop.edge.silent, relation(hop), *hop.edge.place]
            for hop in hops_of(overview, routes)
        ],
        "map": scene,
        "gaps": [gap_json(gap, gap in report.accepted_gaps) for gap in analysis.coverage.gaps],
    }


def _finding(route: Route, numbers: dict[str, int], analysis: Analysis) -> Json:
    finding = route.finding
    data = finding_json(finding)
    for told, step, part in zip(data["steps"], finding.steps, route.step_parts, strict=True):
        function = analysis.graph.text(step.node, "scope") if syntax_of(step.file) in ("ts", "python") else ""
        told.update(part=numbers.get(part), context=CONTEXT[step.role], scope=mask(function))
    beats = story(finding, analysis.lines)
    for spelled_out in ("fix", "question", "remarks", "doubts"):
        del data[spelled_out]
    return data | {
        "beats": [[finding.steps.index(step) for step in (beat.step, *beat.others)] for beat in beats],
        "afterwords": afterwords(finding),
        "resource": numbers.get(route.resource),
        "mirror": numbers.get(route.mirror),
        "parts": [numbers[id] for id in route.parts],
    }


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(each) for each in value]
    return printable(value) if isinstance(value, str) else value
