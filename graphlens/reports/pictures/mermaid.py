"""A picture as a Mermaid flowchart."""

from __future__ import annotations

import re

from graphlens.project.files import REPORT_MARK
from graphlens.reports.pictures.model import COLOURS, TINTS, Box, Picture
from graphlens.reports.terminal import printable
from graphlens.reports.wording import shorten

BRACKETS = {"resource": ("[(", ")]"), "mirror": ("([", "])"), "folder": ("[[", "]]")}


def to_mermaid(picture: Picture) -> str:
    lines = [_box(index, box) for index, box in enumerate(picture.boxes)]
    for number, lane in enumerate(picture.lanes):
        members = [f"  n{index}" for index in lane.boxes]
        lines += [f'subgraph lane{number} ["{_escape(lane.title)}"]', "  direction LR", *members, "end"]
        lines.append(f"style lane{number} fill:none,stroke:{COLOURS['line']}")
    for arrow in picture.arrows:
        label = f'|"{_escape(arrow.label)}"|' if arrow.label else ""
        lines.append(f"n{arrow.start} {'<' * arrow.both}{'-.->' if arrow.silent else '-->'}{label} n{arrow.end}")
    lines += [f"lane{number - 1} ~~~ lane{number}" for number in range(1, len(picture.lanes))]  # keeps their order
    lines += [f"linkStyle {at} stroke:{COLOURS[each.tone]}" for at, each in enumerate(picture.arrows) if each.tone]
    for tone in sorted({box.tone for box in picture.boxes} - {""}):
        lines.append(f"classDef {tone} fill:{TINTS[tone]},stroke:{COLOURS[tone]},color:{COLOURS['ink']}")
    legend = [f"{number}. {severity}: {title}" for number, (severity, title, _) in enumerate(picture.legend, 1)]
    lines += [f'legend["{"<br>".join(map(_escape, legend))}"]'] if legend else []
    comments = [f"%% {_escape(text)}" for text in (REPORT_MARK, picture.title, *picture.captions)]
    return "\n".join([*comments, "flowchart TB" if picture.lanes else "flowchart LR", *(f"  {line}" for line in lines)])


def _box(index: int, box: Box) -> str:
    opening, closing = BRACKETS.get(box.kind, ("(", ")"))
    label = "<br>".join(_escape(shorten(text, 120)) for text in (box.eyebrow, box.name, box.detail) if text)
    return f'n{index}{opening}"{label}"{closing}' + (f":::{box.tone}" if box.tone else "")


def _escape(text: str) -> str:
    """Whatever Mermaid, Markdown or HTML could take for syntax becomes an entity."""
    return re.sub(r"[^\w .,:/+·…'-]|:(?=\S*[^\w\s./])", lambda match: f"#{ord(match[0])};", printable(text))
