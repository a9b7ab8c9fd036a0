"""Tells a diagram's notation from its content, and reads it into a sketch."""

from __future__ import annotations

import re

from graphlens.documents.diagrams import mermaid, plantuml
from graphlens.documents.diagrams.art import read_art
from graphlens.documents.diagrams.dot import read_dot
from graphlens.documents.model import Line, Sketch

LONGEST_LINE = 1_000
_ART = re.compile(r"[─-╿▲▼►◄▶◀]|\+[-=]{2,}|[-=]{2,}\+")
_WIRES_ONLY = re.compile(r"\s*[|v^V↓↑][\s|v^V↓↑]*")
_GRAPHVIZ = re.compile(r"\s*(?:strict )?digraph\b")
_FENCE = re.compile(r"[\s>]*(```|~~~)")


def notation(lines: list[Line]) -> str:
    """The diagram language that the lines are written in, or nothing."""
    first = next((text for _, text in mermaid.statements(lines[:60])), "")
    if mermaid.HEADER.match(first):
        return "mermaid"
    if first.startswith("@startuml"):
        return "plantuml"
    return "dot" if _GRAPHVIZ.match(first) else ""


def read_diagram(lines: list[Line], language: str = "") -> Sketch | None:
    """The diagram in the lines, or None where they hold text or code."""
    sketch = _read([line if len(line.text) <= LONGEST_LINE else Line(line.number, "") for line in lines], language)
    if sketch:
        reason = f"a diagram line of more than {LONGEST_LINE:,} characters"
        sketch.unread += [Line(number, reason) for number, text in lines if len(text) > LONGEST_LINE]
    return sketch


def _read(lines: list[Line], language: str) -> Sketch | None:
    match language or notation(lines):
        case "mermaid" | "mmd":
            return mermaid.read_mermaid(lines)
        case "plantuml" | "puml" | "uml" | "c4plantuml":
            return plantuml.read_plantuml(lines)
        case "dot" | "graphviz":
            return read_dot(lines)
        case "":
            return read_art(lines)
    return None


def bare_diagrams(texts: list[str]) -> list[list[Line]]:
    """The runs of lines outside fences that are box art or PlantUML, which Markdown would take for prose."""
    runs: list[list[Line]] = [[]]
    fenced = in_uml = False
    for number, text in enumerate(texts, 1):
        fenced ^= bool(_FENCE.match(text))
        in_uml = not fenced and (in_uml or text.lstrip().startswith("@startuml"))
        goes_on = runs[-1] and (text.lstrip().startswith("|") or text.startswith("  ") or _WIRES_ONLY.fullmatch(text))
        if in_uml or (not fenced and (goes_on or _ART.search(text))):
            runs[-1].append(Line(number, text))
        elif runs[-1]:
            runs.append([])
        in_uml &= "@enduml" not in text
    return [run for run in runs if len(run) >= 3]
