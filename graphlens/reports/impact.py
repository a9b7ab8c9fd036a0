"""A blast radius for the terminal and as JSON."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.findings import Finding
from graphlens.graph.blast import CARRIED, Blast, Hop, Reached
from graphlens.graph.overview import Overview
from graphlens.reports.json_v1 import SCHEMA, Json, finding_json, part_json
from graphlens.reports.terminal import location, printable, style, table
from graphlens.reports.text import COLOURS
from graphlens.reports.wording import count, spaced

#: How a part stands to the one before it on the failure's way.
RELATIONS = {"flowsTo": "is fed by", "writes": "is written by", CARRIED: "is misled by"}
DEEPEST_INDENT = 12


def relation(hop: Hop) -> str:
    return RELATIONS.get(hop.edge.kind, spaced(hop.edge.kind))


def impact_json(blast: Blast, overview: Overview, chains: list[Finding]) -> Json:
    return {
        "schema": SCHEMA,
        "sources": [part_json(part) for part in blast.sources],
        "reached": [
            {
                **part_json(overview.parts[id]),
                "depth": each.depth,
                "unnoticed": each.unnoticed,
                "hop": _hop_json(each.hop),
            }
            for id, each in blast.reached.items()
        ],
        "silent_hops": [_hop_json(hop) for hop in blast.silent],
        "findings": [finding_json(finding) for finding in chains],
    }


def _hop_json(hop: Hop) -> Json:
    return {
        "from": hop.start,
        "to": hop.end,
        "kind": hop.edge.kind,
        "silent": hop.edge.silent,
        **hop.edge.place._asdict(),
    }


def impact_text(blast: Blast, overview: Overview, chains: list[Finding]) -> str:
    silent = f", over {count(len(blast.silent), 'silent hop')}" if blast.silent else ""
    reach = count(len(blast.reached), "part") if blast.reached else "no other part that was recognised"
    lines = [f"A failure of {style(blast.sources[0].name, 'bold')} reaches {reach}{silent}.", ""]
    children: dict[str, list[Reached]] = {}
    for each in blast.reached.values():
        children.setdefault(each.hop.start, []).append(each)
    rows = []
    for source in blast.sources:
        rows.append([style(source.name, "bold"), style(source.kind, "dim"), "", location(source.file, source.line)])
        rows += _branches(source.id, children, overview)
    lines += table(rows)
    if others := [hop for hop in blast.silent if hop.end not in blast.reached or blast.reached[hop.end].hop != hop]:
        lines += ["", style("Other silent hops on the way", "bold")]
        lines += table([_hop_row(hop, overview) for hop in others], indent=2)
    if chains:
        lines += ["", style("Chains through it", "bold")]
    for finding in chains:
        silence = finding.step("silence")
        severity = style(finding.severity.ljust(8), COLOURS[finding.severity])
        lines += [f"  {severity}  {printable(finding.title)}", " " * 12 + location(silence.file, silence.line)]
    return "\n".join(lines)


def _branches(root: str, children: dict[str, list[Reached]], overview: Overview) -> Iterator[list[str]]:
    pending = [(each, "") for each in reversed(children.get(root, ()))]
    while pending:
        each, stem = pending.pop()
        edge, last = each.hop.edge, each is children[each.hop.start][-1]
        twig = ("└" if last else "├") + ("┄┄ " if edge.silent else "── ")
        mark = (
            style("SILENT", "bold", "magenta")
            if edge.silent
            else style("not told" if each.unnoticed else "", "magenta")
        )
        name = style(stem + twig, "dim") + printable(overview.parts[each.hop.end].name)
        yield [name, style(f"{relation(each.hop)} it", "dim"), mark, location(*edge.place)]
        below = stem + ("    " if last else "│   ") if each.depth < DEEPEST_INDENT else stem
        pending += [(child, below) for child in reversed(children.get(each.hop.end, ()))]


def _hop_row(hop: Hop, overview: Overview) -> list[str]:
    return [
        printable(f"{overview.parts[hop.start].name} ┄┄> {overview.parts[hop.end].name}"),
        location(*hop.edge.place),
    ]
