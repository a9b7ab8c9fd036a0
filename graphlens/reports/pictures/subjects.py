"""What each command's picture holds."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from graphlens.findings import Finding, Step
from graphlens.graph.blast import Blast, Hop, hops_of
from graphlens.graph.overview import Overview, Part, overview_of
from graphlens.graph.routes import Route, route_of
from graphlens.reports.pictures.folding import folded
from graphlens.reports.pictures.model import Arrow, Box, Lane, Picture
from graphlens.reports.report import Report
from graphlens.reports.wording import count, shorten

MOST_LANES = 8
MOST_LISTED = 20
MOST_CHAIN_BOXES = 28
MAP_KEY = "Arrows are calls and flows; a dashed one hides a failure. Drums are resources, and sheets are mirrors."
FAILURE_KEY = "Arrows show the way a failure travels. Along a dashed one, nobody is told."


def chains_picture(report: Report) -> Picture:
    """A lane for each finding or, where there are many, the chains folded by component."""
    title = f"{report.verdict}: {report.tally}"
    if not report.findings:
        return Picture(title, [Box("step", "verdict", report.meaning)], captions=report.captions)
    if len(report.findings) <= MOST_LANES:
        return _with_key(_lanes(title, report), FAILURE_KEY)
    graph = report.analysis.graph
    overview = overview_of(graph)
    routes = [route_of(finding, graph, overview) for finding in report.findings]
    on_chains = {id for route in routes for id in route.parts}
    parts = [part for part in overview.parts.values() if part.id in on_chains]
    picture = _qualified(folded(title, parts, [], routes, MOST_CHAIN_BOXES), overview)
    for box in picture.boxes:
        box.detail = f"{'chains' if len(box.findings) > 1 else 'chain'} {_numbers(box.findings)}"
    picture.legend = [
        (each.severity, _title(each), _place(each.step("silence"))) for each in report.findings[:MOST_LISTED]
    ]
    picture.captions += report.captions
    if len(routes) > MOST_LISTED:
        picture.captions.append(f"The first {MOST_LISTED} chains are listed.")
    return _with_key(picture, FAILURE_KEY)


def _qualified(picture: Picture, overview: Overview) -> Picture:
    """Namesakes say above their name where they lie."""
    for box in picture.boxes:
        box.eyebrow = "" if box.kind == "folder" else overview.qualifiers.get(box.parts[0], "")
    return picture


def _with_key(picture: Picture, key: str) -> Picture:
    picture.captions = [key, *filter(None, [" ".join(picture.captions)])]
    return picture


def _lanes(title: str, report: Report) -> Picture:
    picture = Picture(title, captions=report.captions)
    for number, finding in enumerate(report.findings, 1):
        lane = range(len(picture.boxes), len(picture.boxes) + 3)
        for role, tone in (("origin", "note"), ("silence", "silence"), ("impact", finding.severity)):
            step = finding.step(role)
            eyebrow = " · ".join(
                filter(None, [role, "" if step.component == step.file else shorten(step.component, 30)])
            )
            picture.boxes.append(Box("step", eyebrow, step.text.replace("`", ""), _place(step), tone))
        for start, end in pairwise(lane):
            picture.arrows.append(Arrow(start, end, silent=start != lane[0], tone=finding.severity))
        picture.lanes.append(Lane(f"{number}. {finding.severity.upper()}  {_title(finding)}", finding.severity, lane))
    return picture


def _title(finding: Finding) -> str:
    return shorten(finding.title.replace("`", ""), 120)


def _place(step: Step) -> str:
    return f"{'/'.join(step.file.split('/')[-2:])}:{step.line}"


def _numbers(indexes: list[int]) -> str:
    return ", ".join(str(index + 1) for index in indexes[:4]) + (f" +{len(indexes) - 4}" if indexes[4:] else "")


def map_picture(overview: Overview, most: int | None = None) -> Picture:
    """Every edge in the direction in which it is stated."""
    links = [Hop(edge.start, edge.end, edge) for edge in overview.edges]
    picture = _connected("What graphlens understood", overview, links, (), most)
    for arrow in picture.arrows:
        arrow.label = arrow.label if arrow.label in ("reads", "writes") else ""  # the boxes make the others plain
        arrow.tone = "silence" if arrow.silent else ""
    return _with_key(picture, MAP_KEY)


def failure_map(overview: Overview, routes: Sequence[Route], most: int) -> Picture:
    """Every edge in the direction in which a failure crosses it, with the chains over them."""
    return _connected("", overview, hops_of(overview), routes, most)


def _connected(title: str, overview: Overview, links: list[Hop], routes: Sequence[Route], most: int | None) -> Picture:
    """Parts that touch nothing would only fill the page, unless they are all there is."""
    touched = {id for link in links for id in (link.start, link.end)} | {id for route in routes for id in route.parts}
    parts: list[Part] = [part for part in overview.parts.values() if part.id in touched or not touched]
    picture = _qualified(folded(title, parts, links, routes, most), overview)
    if len(parts) < len(overview.parts):
        picture.captions.append(f"{count(len(overview.parts) - len(parts), 'unconnected part')} not drawn.")
    return picture


def impact_picture(blast: Blast, overview: Overview, most: int | None = None) -> Picture:
    sources = [part.id for part in blast.sources]
    hops = list(dict.fromkeys([*(each.hop for each in blast.reached.values()), *blast.silent]))
    parts = [overview.parts[id] for id in (*sources, *blast.reached)]
    title = f"A failure of {blast.sources[0].name} reaches {count(len(blast.reached), 'part')}"
    picture = folded(title, parts, hops, most=most, pinned=[*sources, *(hop.end for hop in blast.silent)])
    for box in _qualified(picture, overview).boxes:
        if set(box.parts) & set(sources):
            box.tone, box.detail = "critical", "fails"
        elif blast.reached[box.parts[0]].unnoticed and box.kind != "folder":
            box.tone, box.detail = "silence", "not told"
    for arrow in picture.arrows:
        arrow.label, arrow.tone = ("silent", "silence") if arrow.silent else ("", "")
    return _with_key(picture, FAILURE_KEY)
