"""A picture as bare geometry, for the explorer to draw in its own style."""

from __future__ import annotations

from typing import Any

import pydot

from graphlens.reports.pictures.graphviz import best_layout
from graphlens.reports.pictures.model import Box, Picture
from graphlens.reports.terminal import cells_wide

BOX_HEIGHT = 32
POINTS_AN_INCH = 72


def scene_of(picture: Picture) -> dict[str, Any]:
    """Boxes by their top left corner, and arrows as SVG paths."""
    layout = best_layout(lambda direction: _skeleton(picture, direction))[1]
    width, height = map(float, layout["bb"].split(",")[2:])

    def point(text: str) -> tuple[int, int]:
        x, y = text.split(",")[-2:]
        return round(float(x)), round(height - float(y))

    boxes = []
    for box, placed in zip(picture.boxes, layout.get("objects", ()), strict=True):
        x, y = point(placed["pos"])
        size = {"x": x - _width(box) // 2, "y": y - BOX_HEIGHT // 2, "width": _width(box), "height": BOX_HEIGHT}
        boxes.append({**size, **{key: getattr(box, key) for key in ("kind", "name", "parts", "findings")}})
    courses = {(edge["tail"], edge["head"]): edge["pos"].split() for edge in layout.get("edges", ())}
    arrows = []
    for arrow in picture.arrows:
        tip, first, *curve = ("{} {}".format(*point(each)) for each in courses[arrow.start, arrow.end])
        facts = {key: getattr(arrow, key) for key in ("start", "end", "silent", "both", "findings")}
        arrows.append({"path": f"M{first}C{' '.join(curve)}L{tip}", **facts})
    return {"width": width, "height": height, "boxes": boxes, "arrows": arrows, "captions": picture.captions}


def _skeleton(picture: Picture, direction: str) -> pydot.Dot:
    """It holds no text, so the layout does not depend on the machine's fonts."""
    graph = pydot.Dot(rankdir=direction, nodesep=0.26, ranksep=0.55, mclimit=4)
    graph.set_node_defaults(shape="box", label='""', fixedsize="true", height=BOX_HEIGHT / POINTS_AN_INCH)
    for index, box in enumerate(picture.boxes):
        graph.add_node(pydot.Node(f"n{index}", width=_width(box) / POINTS_AN_INCH))
    for arrow in picture.arrows:
        graph.add_edge(pydot.Edge(f"n{arrow.start}", f"n{arrow.end}", weight=4 if arrow.findings else 1))
    return graph


def _width(box: Box) -> int:
    capitals = sum(map(str.isupper, box.name))
    return min(max(round(cells_wide(box.name) * 7.3 + capitals * 2.2) + 28, 64), 232)
