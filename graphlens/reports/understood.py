"""The graph for the terminal: what was understood, part by part."""

from __future__ import annotations

from graphlens.findings import Coverage
from graphlens.graph.overview import Overview, Part
from graphlens.graph.store import Edge
from graphlens.reports.terminal import location, printable, style, table
from graphlens.reports.text import coverage_lines
from graphlens.reports.wording import count, spaced


def graph_text(overview: Overview, coverage: Coverage) -> str:
    leaving: dict[str, list[Edge]] = {}
    for edge in overview.edges:
        leaving.setdefault(edge.start, []).append(edge)
    lines = []
    for kind in sorted({part.kind for part in overview.parts.values()}):
        parts = [part for part in overview.parts.values() if part.kind == kind]
        lines += [style(count(len(parts), kind), "bold"), ""]
        for part in parts:
            lines.append(_heading(part))
            lines += table([_edge_row(edge, overview) for edge in leaving.get(part.id, ())], indent=6)
        lines.append("")
    return "\n".join([*lines, *coverage_lines(coverage)])


def _heading(part: Part) -> str:
    aliases = [style(f"also {', '.join(part.aliases)}", "dim")] if part.aliases else []
    return "  ".join(["", style(part.name, "bold"), *([location(part.file, part.line)] if part.file else []), *aliases])


def _edge_row(edge: Edge, overview: Overview) -> list[str]:
    target = printable(overview.parts[edge.end].name) + (" " + style("(silent)", "magenta") if edge.silent else "")
    return [style(spaced(edge.kind), "dim"), target, location(*edge.place)]
