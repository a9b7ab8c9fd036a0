"""A picture as DOT, built with pydot and laid out by the Graphviz that pygraphviz bundles."""

from __future__ import annotations

import html
import json
import os
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydot

from graphlens.project.files import REPORT_MARK
from graphlens.reports.pictures.model import COLOURS, TINTS, Arrow, Box, Picture
from graphlens.reports.terminal import printable

FONT = "Helvetica,Arial,sans-serif"
SHAPES = {"resource": "cylinder", "mirror": "note", "folder": "folder"}
#: The room in which a picture is looked at, in points.
SCREEN = (1040, 600)
LARGEST_PNG_INCHES = 40


def to_dot(picture: Picture) -> str:
    """Left to right, which any Graphviz can lay out; no layout is tried."""
    return f"// {REPORT_MARK}\n{_graph(picture, 'LR').to_string()}"


def to_svg(picture: Picture) -> str:
    svg = run(_best_graph(picture), "svg").decode()
    return re.sub(r"<title>[^<]*</title>\n|<!--.*?-->\n", "", svg[svg.index("<svg") :], flags=re.DOTALL)


def to_png(picture: Picture) -> bytes:
    graph = _best_graph(picture)
    graph.set_graph_defaults(dpi=144, size=LARGEST_PNG_INCHES)
    return run(graph, "png")


def _best_graph(picture: Picture) -> pydot.Dot:
    if picture.lanes:
        return _graph(picture, "LR")
    return best_layout(lambda direction: _graph(picture, direction))[0]


def best_layout(build: Callable[[str], pydot.Dot]) -> tuple[pydot.Dot, dict[str, Any]]:
    """The graph and its layout: left to right, unless top to bottom fits a screen clearly better."""

    def trial(direction: str, favour: float) -> tuple[float, pydot.Dot, dict[str, Any]]:
        graph = build(direction)
        layout = json.loads(run(graph, "json0"))
        return favour * fitted_scale(layout), graph, layout

    return max(trial("LR", 1.08), trial("TB", 1), key=lambda each: each[0])[1:]


def fitted_scale(layout: dict[str, Any]) -> float:
    """How far a layout must shrink to fit a screen."""
    size = map(float, layout["bb"].split(",")[2:])
    return min(1, *(room / max(need, 1) for room, need in zip(SCREEN, size, strict=True)))


def run(graph: pydot.Dot, format: str) -> bytes:
    import pygraphviz

    with _quiet():
        return bytes(pygraphviz.AGraph(string=graph.to_string()).draw(format=format, prog="dot"))


@contextmanager
def _quiet() -> Iterator[None]:
    """The bundled font library complains about the system's font settings, straight to standard error."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _graph(picture: Picture, direction: str) -> pydot.Dot:
    heading = [_row(picture.title, 17, "ink", bold=True), *(_row(each, 11, "soft") for each in picture.captions)]
    graph = pydot.Dot("graphlens", rankdir=direction, nodesep=0.28, ranksep=0.5, pad=0.3, fontname=_quoted(FONT))
    graph.set_graph_defaults(label=_table(_legend(picture)), labelloc="b", labeljust="l")
    graph.set_node_defaults(fontname=_quoted(FONT), margin=_quoted("0.14,0.07"))
    graph.set_edge_defaults(fontname=_quoted(FONT), arrowsize=0.7)
    # A graph has one label, which the legend takes, so the heading is that of a frameless cluster around all.
    body = pydot.Subgraph("cluster", label=_table([*heading, _row(" ", 8, "ink")]), labelloc="t", peripheries=0)
    for lane in reversed(picture.lanes):  # Graphviz stacks them upwards
        label = _table([_row(lane.title, 12, lane.tone, bold=True)])
        cluster = pydot.Subgraph(
            f"cluster{lane.boxes[0]}", label=label, style="rounded", peripheries=1, color=_colour("rule"), margin=12
        )
        for index in lane.boxes:
            cluster.add_node(pydot.Node(f"n{index}"))
        body.add_subgraph(cluster)
    for index, box in enumerate(picture.boxes):
        body.add_node(_node(index, box))
    graph.add_subgraph(body)
    for arrow in picture.arrows:
        graph.add_edge(_edge(arrow))
    return graph


def _legend(picture: Picture) -> list[str]:
    rows = [_row(" ", 6, "ink")]
    for number, (severity, title, place) in enumerate(picture.legend, 1):
        cells = ((number, "soft"), (severity, severity), (title, "ink"), (place, "soft"))
        rows.append(f"<tr>{''.join(_cell(f'  {text}', 11, colour) for text, colour in cells)}</tr>")
    return rows


def _node(index: int, box: Box) -> pydot.Node:
    is_step = box.kind == "step"
    name = textwrap.wrap(box.name, 46 if is_step else 32, max_lines=4, placeholder="…", break_on_hyphens=False) or [" "]
    rows = [
        *([_row(box.eyebrow, 9, box.tone or "soft")] if box.eyebrow else []),
        *(_row(line, 12, "ink", bold=not is_step) for line in name),
        *([_row(box.detail, 9, "soft")] if box.detail else []),
    ]
    dashes = ",dashed" if box.tone == "silence" else ""
    return pydot.Node(
        f"n{index}",
        label=_table(rows, width=290 if is_step else 0),
        shape=SHAPES.get(box.kind, "box"),
        style=_quoted(("filled" if box.kind in SHAPES else "filled,rounded") + dashes),
        color=_colour(box.tone or "line"),
        fillcolor=_quoted(TINTS[box.tone]),
    )


def _edge(arrow: Arrow) -> pydot.Edge:
    label: dict[str, Any] = {"label": _table([_row(arrow.label, 9, arrow.tone or "soft")])} if arrow.label else {}
    return pydot.Edge(
        f"n{arrow.start}",
        f"n{arrow.end}",
        color=_colour(arrow.tone or "line"),
        style="dashed" if arrow.silent else "solid",
        dir="both" if arrow.both else "forward",
        penwidth=1.6 if arrow.tone else 1,
        **label,
    )


def _table(rows: list[str], width: int = 0) -> str:
    return f'<<table border="0" cellspacing="0" cellpadding="1" width="{width}">{"".join(rows)}</table>>'


def _row(text: str, size: int, colour: str, bold: bool = False) -> str:
    return f"<tr>{_cell(text, size, colour, bold)}</tr>"


def _cell(text: str, size: int, colour: str, bold: bool = False) -> str:
    """The one place where untrusted text enters DOT. Ids are generated."""
    inert = html.escape(printable(text).replace("\\", "\\\\")) or " "
    font = f'<font point-size="{size}" color="{COLOURS[colour]}">{f"<b>{inert}</b>" if bold else inert}</font>'
    return f'<td align="left">{font}</td>'


def _colour(name: str) -> str:
    return _quoted(COLOURS[name])


def _quoted(text: str) -> str:
    return f'"{text}"'
