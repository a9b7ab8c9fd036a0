"""C4 macros, which Mermaid and PlantUML spell alike."""

from __future__ import annotations

import re

from graphlens.documents.markup import label_lines
from graphlens.documents.model import Line, Remark, Sketch

_MACRO = re.compile(r"(\w+)\s*\((.*)\)\s*\{?")
_ARGUMENT = re.compile(r'\s*(?:"([^"]*)"|([^,"]+))\s*(?:,|$)')
_ELEMENT = re.compile(r"(?:Person|System|Container|Component)(Db|Queue)?(?:_Ext)?")
_DECORATION = re.compile(r"Update|Add|Lay_|LAYOUT|SHOW|HIDE|Set|.*Boundary|(?:Deployment_)?Node")


def read_macro(sketch: Sketch, line: Line) -> bool:
    """Add what a macro declares. False if the line is none."""
    match = _MACRO.fullmatch(line.text)
    if not match:
        return False
    macro = match[1]
    given = [quoted or bare.strip() for quoted, bare in _ARGUMENT.findall(match[2]) if not bare.startswith("$")]
    texts = [" ".join(label_lines(argument)) for argument in given]
    if (element := _ELEMENT.fullmatch(macro)) and len(given) >= 2:
        box = sketch.box(given[0], line.number)
        box.name, box.stores = texts[1] or given[0], bool(element[1])
        box.aliases.append(given[0])
        if any(texts[2:]):
            sketch.remarks.append(Remark(": ".join(filter(None, texts[2:])), line.number, (given[0],)))
    elif macro.startswith(("Rel", "BiRel")) and len(given) >= 2 + (skip := macro.startswith("RelIndex")):
        start, end = given[skip : skip + 2]
        label = "".join(texts[skip + 2 : skip + 3])
        if "Back" not in macro:
            sketch.connect(start, end, line.number, label)
        if "Back" in macro or macro.startswith("Bi"):
            sketch.connect(end, start, line.number, label)
    else:
        return bool(_DECORATION.match(macro))
    return True
