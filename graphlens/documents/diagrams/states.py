"""State diagrams, which Mermaid and PlantUML spell alike."""

from __future__ import annotations

import re

from graphlens.documents.markup import label_lines
from graphlens.documents.model import Line, Remark, Sketch

OUTSIDE = "[*]"
_TRANSITION = re.compile(
    r"(\[\*\]|[\w.]+)(?::::\w+)?\s*-+(?:\w+-+|\[.*?\]-*)?>\s*(\[\*\]|[\w.]+)(?::::\w+)?\s*(?::(.*))?"
)
_NAMED = re.compile(r'state\s+"([^"]*)"\s+as\s+(\w+).*')
_DESCRIBED = re.compile(r"(?:note \w+ of |state )?(\w+)\s*:(.*)")
_NOTE = re.compile(r"note \w+ of (\w+)")
_NESTING = re.compile(r"state\s+(?:\".*\"\s+as\s+)?(\w+)\s*\{")
_DECORATION = re.compile(r"(?:state|direction|classDef|class|style|hide|title|skinparam|scale|acc\w+)\b|--|\|\||\w+$")


def read_states(lines: list[Line], notation: str) -> Sketch:
    sketch = Sketch(kind="states")
    noted = ""
    around: list[str] = []
    for line in lines:
        number, text = line
        group = around[-1] if around else ""
        if nesting := _NESTING.fullmatch(text):
            around.append(nesting[1])
        if noted:
            noted = "" if text.replace(" ", "") == "endnote" else noted
            if noted:
                sketch.remarks.append(Remark(f"{noted}: {text}", number))
        elif match := _TRANSITION.fullmatch(text):
            sketch.box(match[1], number, group)
            sketch.box(match[2], number, group)
            sketch.connect(match[1], match[2], number, " ".join(label_lines(match[3] or "")))
        elif match := _NAMED.fullmatch(text):
            sketch.box(match[2], number, group).name = match[1]
        elif match := _DESCRIBED.fullmatch(text):
            sketch.remarks.append(Remark(f"{match[1]}: {' '.join(label_lines(match[2]))}", number))
        elif match := _NOTE.fullmatch(text):
            noted = match[1]
        elif text == "}":
            del around[-1:]
        elif not _DECORATION.match(text):
            sketch.skip(line, notation)
    return sketch
