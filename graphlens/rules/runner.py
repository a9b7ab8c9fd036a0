"""Turns the rows of a rule's query into findings.

A row binds `?origin`, `?silence` and `?impact` to nodes that have a place. Rows that share `?key`
(by default `?silence`) are one fault. `docs/extending.md` lists the other variables and header keys.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from graphlens.errors import GraphlensError
from graphlens.findings import CONFIDENCES, SEVERITIES, Finding, Step
from graphlens.graph.store import Graph, Node, Place, Row
from graphlens.project.files import display_name, repository_of
from graphlens.project.lines import Lines
from graphlens.project.secrets import mask
from graphlens.rules.catalog import Rule
from graphlens.rules.folding import fold

MOST_STEPS_A_ROLE = 6


def run_rules(
    rules: Sequence[Rule], graph: Graph, lines: Lines, severities: Mapping[str, str] | None = None
) -> list[Finding]:
    """The findings, best first. `severities` gives a rule's findings another severity, or turns it "off"."""
    findings = []
    for rule in rules:
        severity = (severities or {}).get(rule.name)
        if severity != "off":
            findings += [replace(each, severity=severity or each.severity) for each in _run(rule, graph)]
    _fingerprint(findings, graph, lines)
    return fold(findings, rules)


def _run(rule: Rule, graph: Graph) -> list[Finding]:
    faults: dict[str, list[Row]] = {}
    try:
        for row in sorted(graph.select(rule.query), key=lambda row: _row_order(rule, graph, row)):
            faults.setdefault(str(row.get("key", row.get("silence"))), []).append(row)
        return [_finding(rule, graph, rows) for rows in faults.values()]
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise GraphlensError(f"{display_name(rule.path)}: {error}") from error


def fill(template: str, graph: Graph, row: Row) -> str:
    """Replace `{variable}` by its value or its node's name, and `{variable.property}` by that fact."""

    def value(match: re.Match[str]) -> str:
        current = row.get(match[1], "")
        for name in match[2].split(".")[1:]:
            current = next(iter(graph.values(str(current), name)), "")
        return graph.text(current, "name") if isinstance(current, Node) else str(current)

    return re.sub(r"\{(\w+)((?:\.\w+)*)\}", value, template)


def _severity(rule: Rule, row: Row) -> str:
    return _one_of(SEVERITIES, row.get("severity", rule.header["severity"]))


def _confidence(rule: Rule, row: Row) -> str:
    return _one_of(CONFIDENCES, row.get("confidence", rule.header.get("confidence", "high")))


def _one_of(choices: Sequence[str], value: object) -> str:
    if value not in choices:
        raise ValueError(f"a row binds '{value}' where one of {', '.join(choices)} is needed")
    return str(value)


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
                component = graph.text(graph.text(node, "component"), "name")
                steps[place] = Step(role, *place, mask(text), node, mask(component))
    return list(steps.values())


def _finding(rule: Rule, graph: Graph, rows: list[Row]) -> Finding:
    first = rows[0]
    peers = [row for row in rows if row.get("impact") == first.get("impact")]
    steps = [
        *_steps(rule, graph, "origin", rows),
        *_steps(rule, graph, "silence", rows),
        *_steps(rule, graph, "via", peers),
        *_steps(rule, graph, "impact", rows),
        *_steps(rule, graph, "witness", rows),
    ]
    if not steps:
        raise ValueError("a row cites no line: bind ?origin, ?silence and ?impact to nodes that have a gl:file")
    named = [mask(graph.text(str(row["component"]), "name")) for row in rows if "component" in row]

    def sentences(variable: str, among: list[Row]) -> list[str]:
        return list(dict.fromkeys(mask(fill("{" + variable + "}", graph, row)) for row in among if row.get(variable)))

    def header(key: str) -> str:
        return mask(str(first[key]) if key in first else fill(rule.header.get(key, ""), graph, first))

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
        witnessed=any(step.role == "witness" for step in steps),
        reach=int(first.get("reach", len({(row.get("origin"), row.get("impact")) for row in rows}))),
        plot=json.loads(str(first["plot"])) if "plot" in first else None,
    )


def _fingerprint(findings: list[Finding], graph: Graph, lines: Lines) -> None:
    """Identify each finding by what its silence says and where it stands, never by a line number."""
    seen: Counter[str] = Counter()
    # Within a checkout the fingerprint is the same from whichever folder graphlens is run.
    top = repository_of(Path.cwd())
    for finding in sorted(findings, key=lambda each: (each.step("silence").file, each.step("silence").line)):
        silence = finding.step("silence")
        content = finding.fingerprint or "".join("".join(lines.excerpt(silence.file, silence.line).values()).split())
        file = display_name(silence.file, top)
        identity = "\0".join([finding.rule, file, graph.text(silence.node, "scope"), content])
        seen[identity] += 1
        finding.fingerprint = hashlib.sha256(f"{identity}\0{seen[identity]}".encode(errors="replace")).hexdigest()[:20]
