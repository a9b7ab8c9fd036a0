"""Graphviz: the nodes and edges of a directed graph written a statement to a line."""

from __future__ import annotations

import re
from itertools import pairwise

from graphlens.documents.diagrams.labels import name_box
from graphlens.documents.markup import label_lines
from graphlens.documents.model import Line, Sketch

_NAME = r'"[^"]*"|\w+'
_STATEMENT = re.compile(rf"((?:{_NAME})(?:\s*->\s*(?:{_NAME}))*)\s*(?:\[(.*)\])?\s*;?")
_LABEL = re.compile(rf"\blabel\s*=\s*({_NAME})")
_DECORATION = re.compile(r"(?:strict|digraph|subgraph|graph|node|edge)\b|\w+\s*=|[{}#]|//|$")


def read_dot(lines: list[Line]) -> Sketch:
    sketch = Sketch()
    for line in lines:
        if _DECORATION.match(line.text.strip()):
            continue
        if not (statement := _STATEMENT.fullmatch(line.text.strip())):
            sketch.skip(line, "Graphviz")
            continue
        keys = [key.strip('"') for key in re.findall(_NAME, statement[1])]
        attributes = statement[2] or ""
        label = label_lines("".join(_LABEL.findall(attributes)[:1]).strip('"'))
        for start, end in pairwise(keys):
            sketch.connect(start, end, line.number, " ".join(label))
        if len(keys) == 1:
            box = name_box(sketch, keys[0], [Line(line.number, text) for text in label or keys])
            box.stores = "cylinder" in attributes
    return sketch
