"""Turns the rows of a rule's query into findings.

A row binds `?origin`, `?silence` and `?impact` to nodes that have a place. Rows that share `?key`
(by default `?silence`) are one fault. `docs/extending.md` lists the other variables and header keys.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence

from graphlens.findings import CONFIDENCES, SEVERITIES, Finding, Step
from graphlens.graph.store import Graph, Node, Place, Row
from graphlens.project.lines import Lines
from graphlens.rules.catalog import Rule
from graphlens.rules.folding import fold

MOST_STEPS_A_ROLE = 6


def run_rules(rules: Sequence[Rule], graph: Graph, lines: Lines) -> list[Finding]:
    findings = []
    for rule in rules:
        faults: dict[str, list[Row]] = {}
        for row in sorted(graph.select(rule.query), key=lambda row: _row_order(rule, graph, row)):
            faults.setdefault(str(row.get("key", row.get("silence"))), []).append(row)
        found = [finding for rows in faults.values() if (finding := _finding(rule, graph, rows))]
        _fingerprint(found, graph, lines)
        findings += found
    return fold(findings, rules)


def fill(template: str, graph: Graph, row: Row) -> str:
    """Replace `{variable}` by its value or its node's name, and `{variable.property}` by that fact."""

    def value(match: re.Match[str]) -> str:
        current = row.get(match[1], "")
        for name in match[2].split(".")[1:]:
            current = next(iter(graph.values(str(current), name)), "")
        return graph.text(current, "name") if isinstance(current, Node) else str(current)

    return re.sub(r"\{(\w+)((?:\.\w+)*)\}", value, template)


def _severity(rule: Rule, row: Row) -> str:
    return str(row.get("severity", rule.header["severity"]))


def _confidence(rule: Rule, row: Row) -> str:
    return str(row.get("confidence", rule.header.get("confidence", "high")))


def _row_order(rule: Rule, graph: Graph, row: Row) -> tuple[object, ...]:
    """The row that tells the story comes first, whatever order the engine gave."""
    places = [graph.place(str(row.get(role))) or Place("", 0) for role in ("silence", "impact", "origin")]
    return (
        SEVERITIES.index(_severity(rule, row)),
        CONFIDENCES.index(_confidence(rule, row)),
        row.get("order", 0),
        places,
        sorted((name, str(value)) for name, value in row.items()),
    )


def _steps(rule: Rule, graph: Graph, role: str, rows: list[Row]) -> list[Step]:
    """One step for each line that the rows cite in a role. A node with `gl:step` values stands for those."""
    steps: dict[Place, Step] = {}
    for row in rows:
        bound = row.get(role)
        if not isinstance(bound, Node):
            continue
        parts = graph.links(bound, "step")
        for node in parts or [bound]:
            place = graph.place(node)
            if place and place not in steps and len(steps) < MOST_STEPS_A_ROLE:
                template = "" if parts else rule.header.get(role, "")
                text = fill(template, graph, row) or graph.text(node, "text") or graph.text(node, "name")
                steps[place] = Step(role, *place, text, node, graph.text(graph.text(node, "component"), "name"))
    return list(steps.values())


def _finding(rule: Rule, graph: Graph, rows: list[Row]) -> Finding | None:
    first = rows[0]
    steps = [
        *_steps(rule, graph, "origin", rows),
        *_steps(rule, graph, "silence", rows),
        *_steps(rule, graph, "via", [row for row in rows if row.get("impact") == first.get("impact")]),
        *_steps(rule, graph, "impact", rows),
        *_steps(rule, graph, "witness", rows),
    ]
    if not steps:
        return None
    named = [graph.text(str(row["component"]), "name") for row in rows if "component" in row]

    def sentences(variable: str, among: list[Row]) -> list[str]:
        return list(dict.fromkeys(fill("{" + variable + "}", graph, row) for row in among if row.get(variable)))

    def header(key: str) -> str:
        return str(first[key]) if key in first else fill(rule.header.get(key, ""), graph, first)

    peers = [row for row in rows if row.get("impact") == first.get("impact")]
    return Finding(
        rule=rule.name,
        severity=_severity(rule, first),
        confidence=_confidence(rule, first),
        title=header("title"),
        fingerprint=header("identity"),
        components=list(dict.fromkeys(filter(None, [*named, *(step.component for step in steps)]))),
        steps=steps,
        fix=header("fix"),
        input=rule.input,
        doubts=sentences("doubt", peers),
        question=header("question"),
        remarks=sentences("remark", rows),
        reach=int(first.get("reach", len({(row.get("origin"), row.get("impact")) for row in rows}))),
        plot=json.loads(str(first["plot"])) if "plot" in first else None,
    )


def _fingerprint(findings: list[Finding], graph: Graph, lines: Lines) -> None:
    """Identify each finding by what its silence says and where it stands, never by a line number."""
    seen: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda each: (each.step("silence").file, each.step("silence").line)):
        silence = finding.step("silence")
        content = finding.fingerprint or "".join(lines.line(silence.file, silence.line).split())
        identity = "\0".join([finding.rule, silence.file, graph.text(silence.node, "scope"), content])
        seen[identity] += 1
        finding.fingerprint = hashlib.sha256(f"{identity}\0{seen[identity]}".encode(errors="replace")).hexdigest()[:20]
