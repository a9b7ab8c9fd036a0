"""The explorer: one page that holds its data, its style and its script, and asks the network for nothing."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from graphlens.graph.blast import Spread
from graphlens.graph.overview import Part
from graphlens.graph.routes import Route
from graphlens.project.files import display_name
from graphlens.reports.html import asset, render
from graphlens.reports.impact import relation
from graphlens.reports.json_v1 import Json, gap_json, part_json
from graphlens.reports.pictures.scene import legible_scene
from graphlens.reports.pictures.subjects import failure_map
from graphlens.reports.plot import MOST_POINTS, line_plot
from graphlens.reports.report import ROLE_MARKS, Report, covered
from graphlens.reports.telling import Teller
from graphlens.reports.terminal import printable
from graphlens.review.triage import fingerprint_of

SCRIPTS = (
    *("dom", "model", "address", "review", "filters"),
    *("stage", "scenes", "excerpt", "triage", "detail", "sidebar", "app"),
)
#: For all plots together, so that the page can still be mailed.
PLOT_POINTS = 40_000


def explorer_page(report: Report, folder: Path) -> str:
    """`folder` is where the page will lie. Its links to the editor are relative to that."""
    teller = Teller(report.analysis, report.findings)
    plots = {finding.fingerprint: finding.plot for finding in report.findings if finding.plot}
    points = min(MOST_POINTS, max(PLOT_POINTS // max(len(plots), 1), 24))
    script = asset(*(f"explorer/{name}.js" for name in SCRIPTS))
    data = json.dumps(_printable(_data(report, teller, folder)), ensure_ascii=False, separators=(",", ":"))
    return render(
        "explorer/page.html",
        report=report,
        paths=teller.paths,
        covered=covered(report.analysis.coverage),
        plots={id: Markup(line_plot(plot, points)) for id, plot in plots.items()},
        data=Markup(data.replace("<", "\\u003c")),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(report: Report, teller: Teller, folder: Path) -> Json:
    """Parts, hops and findings refer to each other by their index."""
    analysis, overview, paths = report.analysis, teller.overview, teller.paths
    routes = [teller.route(finding) for finding in report.findings]
    numbers = {id: number for number, id in enumerate(overview.parts)}
    scene = legible_scene(partial(failure_map, overview, routes))
    for box in scene["boxes"]:
        box["parts"] = [numbers[id] for id in box["parts"]]
    return {
        "root": display_name(paths.top, folder.resolve()),
        "roleMarks": ROLE_MARKS,
        "review": _review(teller),
        "findings": [teller.finding(route) | {"parts": [numbers[id] for id in route.parts]} for route in routes],
        "unlisted": report.unlisted,
        "code": teller.code(report.findings),
        **_parts_and_hops(teller, [teller.route(finding) for finding in analysis.findings], numbers),
        "map": scene,
        "gaps": [
            gap_json(gap, gap in report.accepted_gaps) | {"file": paths.file(gap.file)}
            for gap in analysis.coverage.gaps
        ],
    }


def _parts_and_hops(teller: Teller, routes: list[Route], numbers: dict[str, int]) -> Json:
    """Each part has the blast radius that `impact` gives, which rests on every finding, listed or not."""
    overview, paths = teller.overview, teller.paths
    spread = Spread(overview, routes)
    hops = {id(hop): number for number, hop in enumerate(spread.hops)}

    def told(part: Part) -> Json:
        blast = spread.blast([part])
        return part_json(part) | {
            "name": paths.text(part.label),
            "qualifier": overview.qualifiers.get(part.id, ""),
            "file": paths.file(part.file),
            "sources": [numbers[each.id] for each in blast.sources],
            "reached": [(hops[id(each.hop)], each.depth, int(each.unnoticed)) for each in blast.reached.values()],
            "silent": [hops[id(hop)] for hop in blast.silent],
        }

    return {
        "parts": [told(part) for part in overview.parts.values()],
        "hops": [
            [numbers[hop.start], numbers[hop.end], hop.edge.silent, relation(hop), paths.file(file), line]
            for hop in spread.hops
            for file, line in [hop.edge.place]
        ],
    }


def _review(teller: Teller) -> Json:
    review = teller.analysis.review
    return {
        "file": teller.paths.file(review.name),
        # Each file that can be cited, and its name in the review file.
        "spellings": {teller.paths.file(name): review.stored(name) for name in sorted(teller.analysis.project.taken)},
        # The file travels as text, so that the page gives back unchanged what it does not edit.
        "text": json.dumps(json.loads(review.text)),
        "own": [fingerprint_of(each) for each in review.content.findings],
    }


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(each) for each in value]
    return printable(value) if isinstance(value, str) else value
