"""A picture as bare geometry, for the explorer to draw in its own style."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import pydot

from graphlens.reports.pictures.graphviz import best_layout, fitted_scale
from graphlens.reports.pictures.model import Box, Picture
from graphlens.reports.terminal import cells_wide

BOX_COUNTS = (40, 34, 28, 24, 20)
#: Of `graphviz.SCREEN`. The stage of a small laptop is a little lower, and there a name is then 10 px high.
LEGIBLE_SCALE = 0.84
#: In pixels, as `stage.js` sets them.
NAME_SIZE, QUALIFIER_SIZE, LINE_HEIGHT, PADDING, NARROWEST = 13, 12, 15, 7, 76
LETTERS_A_LINE = 34
POINTS_AN_INCH = 72


def legible_scene(picture_in: Callable[[int], Picture]) -> dict[str, Any]:
    """The most detailed picture that can still be read on a laptop. `picture_in` takes the most boxes."""
    for most in BOX_COUNTS:
        picture = picture_in(most)
        layout = min((best_layout(partial(_skeleton, picture, rows))[1] for rows in (True, False)), key=_tangle)
        if fitted_scale(layout) >= LEGIBLE_SCALE:
            break
    return _scene(picture, layout)


def _tangle(layout: dict[str, Any]) -> float:
    """Long, winding arrows and small print both make a layout hard to read."""
    courses = [[tuple(map(float, at.split(","))) for at in edge["pos"].split()[1:]] for edge in layout.get("edges", ())]
    return sum(math.dist(*pair) for course in courses for pair in pairwise(course)) / fitted_scale(layout) ** 2


def _scene(picture: Picture, layout: dict[str, Any]) -> dict[str, Any]:
    """Boxes by their top left corner, and arrows as SVG paths. A leap has no path, and does not bend the layout."""
    width, height = map(float, layout["bb"].split(",")[2:])

    def point(text: str) -> tuple[int, int]:
        x, y = text.split(",")[-2:]
        return round(float(x)), round(height - float(y))

    boxes = []
    for box, placed in zip(picture.boxes, layout.get("objects", ()), strict=True):
        x, y = point(placed["pos"])
        across, down = _size(box)
        size = {"x": x - across // 2, "y": y - down // 2, "width": across, "height": down}
        text = {"lines": _lines(box.name), "qualifier": box.eyebrow}
        boxes.append({**size, **text, **{key: getattr(box, key) for key in ("kind", "name", "parts", "findings")}})
    courses = {(edge["tail"], edge["head"]): edge["pos"].split() for edge in layout.get("edges", ())}
    arrows = []
    for arrow in picture.arrows:
        facts = {key: getattr(arrow, key) for key in ("start", "end", "silent", "both", "findings")}
        if course := courses.get((arrow.start, arrow.end)):
            tip, first, *curve = ("{} {}".format(*point(each)) for each in course)
            facts["path"] = f"M{first}C{' '.join(curve)}L{tip}"
        arrows.append(facts)
    return {"width": width, "height": height, "boxes": boxes, "arrows": arrows, "captions": picture.captions}


def _skeleton(picture: Picture, rows: bool, direction: str) -> pydot.Dot:
    """It holds no text, so the layout does not depend on the machine's fonts.

    With `rows`, a plain arrow cannot move the boxes of a chain, which then reads as a row.
    """
    graph = pydot.Dot(rankdir=direction, nodesep=0.22, ranksep=0.55 if direction == "LR" else 0.4, mclimit=4)
    graph.set_node_defaults(shape="box", label='""', fixedsize="true")
    for index, box in enumerate(picture.boxes):
        width, height = (side / POINTS_AN_INCH for side in _size(box))
        graph.add_node(pydot.Node(f"n{index}", width=width, height=height))
    arrows = [arrow for arrow in picture.arrows if arrow.weight]
    on_chains = {box for arrow in arrows if arrow.findings for box in (arrow.start, arrow.end)}
    laid = set()
    for arrow in arrows:
        # Of two arrows that run against each other, the better chain's decides which box comes first.
        follows = (arrow.end, arrow.start) in laid or (rows and not arrow.findings and arrow.end in on_chains)
        weight = 4 if arrow.findings else 1
        graph.add_edge(pydot.Edge(f"n{arrow.start}", f"n{arrow.end}", weight=weight, constraint=not follows))
        laid.add((arrow.start, arrow.end))
    return graph


def _lines(name: str) -> list[str]:
    return textwrap.wrap(name, LETTERS_A_LINE) or [name]


def _size(box: Box) -> tuple[int, int]:
    """Room for the whole name."""
    rows = [_ems(line) * NAME_SIZE for line in _lines(box.name)]
    rows += [_ems(box.eyebrow) * QUALIFIER_SIZE] if box.eyebrow else []
    return max(math.ceil(max(rows)) + 2 * PADDING + 8, NARROWEST), len(rows) * LINE_HEIGHT + 2 * PADDING


def _ems(text: str) -> float:
    """About how wide it is in DejaVu Sans, the widest of the common fonts."""

    def width(letter: str) -> float:
        if letter in "mwMW@%" or cells_wide(letter) > 1:
            return 1
        if letter in "fijlrtI.,:;-/() ":
            return 0.38
        return 0.74 if letter.isupper() else 0.63

    return sum(map(width, text))
