"""States findings as nodes, and amends them with what the queries in `queries/joins/links` find."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from graphlens.findings import ROLES, Finding, Step, at_least
from graphlens.graph.store import Graph, Node, Place, Row
from graphlens.project.secrets import mask
from graphlens.resources import QUERIES
from graphlens.rules.catalog import read_header
from graphlens.rules.folding import MOST_STEPS_A_ROLE
from graphlens.rules.runner import fill

Item = TypeVar("Item")


class Link:
    """A query that amends findings. Its header holds the sentences that it adds."""

    def __init__(self, name: str, graph: Graph) -> None:
        self._query = (QUERIES / "joins" / "links" / f"{name}.rq").read_text(encoding="utf-8")
        self._header, self._graph = read_header(self._query), graph

    def closest(self) -> list[list[Row]]:
        """For each `?key`, the rows with the lowest `?distance`."""
        groups: dict[str, list[Row]] = {}
        for row in sorted(self._graph.select(self._query), key=self._order):
            group = groups.setdefault(str(row["key"]), [])
            if not group or row["distance"] == group[0]["distance"]:
                group.append(row)
        return list(groups.values())

    def _order(self, row: Row) -> tuple[object, ...]:
        places = [(name, self._graph.place(str(value)) or Place("", 0), str(value)) for name, value in row.items()]
        return row["distance"], row.get("order", 0), sorted(places)

    def says(self, key: str, row: Row) -> str:
        return mask(fill(self._header[key], self._graph, row))

    def steps(self, role: str, row: Row, *variables: str) -> list[Step]:
        """A step for each of these variables that the row binds. The header's key of that name gives its text."""
        graph, steps = self._graph, []
        for name in variables:
            if place := graph.place(node := str(row.get(name))):
                component = mask(graph.text(graph.text(node, "component"), "name"))
                steps.append(Step(role, *place, self.says(name, row), node, component))
        return steps


class Chains:
    def __init__(self, findings: list[Finding], graph: Graph, severities: Mapping[str, str]) -> None:
        self._graph, self._severities = graph, severities
        self._findings = {_state(finding, rank, graph): finding for rank, finding in enumerate(findings, 1)}
        self._folded: set[Node] = set()

    @property
    def findings(self) -> list[Finding]:
        return [finding for node, finding in self._findings.items() if node not in self._folded]

    def _finding(self, row: Row, variable: str) -> Finding:
        return self._findings[Node(row[variable])]

    def confirm(self) -> None:
        """One fault is one finding: the code's chain takes in the document's, and cites it."""
        link = Link("confirmed", self._graph)
        for described, rows in _by_described(link).items():
            finding = self._findings[described]
            for row in rows:
                chain = self._finding(row, "chain")
                _cite(chain, link.steps("silence", row, "statement"))
                _add(chain.remarks, [link.says("remark", row)] if row is _first_of(rows, row["chain"]) else [])
                _add(chain.also, [rule for rule in finding.rules if rule != chain.rule])
                _add(finding.remarks, [link.says("in-part", row)])
                self._raise(chain, finding)
                self._graph.add(described, confirmedBy=row["chain"])
            if self._is_all_told(finding, rows):
                self._folded.add(described)

    def answer(self) -> None:
        """The code has the safeguard that the document leaves out. What remains is a note on the document."""
        link = Link("answered", self._graph)
        for described, rows in _by_described(link).items():
            finding = self._findings[described]
            self._graph.add(described, answeredAt=[row["safeguard"] for row in rows])
            if not self._is_all_told(finding, rows):
                _add(finding.remarks, [link.says("in-part", row) for row in rows])
                continue
            _cite(finding, [step for row in rows for step in link.steps("via", row, "safeguard")])
            _add(finding.doubts, [link.says("doubt", row) for row in rows])
            finding.fix, finding.question = link.says("fix", rows[0]), ""
            if finding.rule not in self._severities:
                finding.severity = "note"

    def _is_all_told(self, finding: Finding, rows: list[Row]) -> bool:
        """A document's finding can tell of several components. The rows must reach all."""
        text = self._graph.text

        def subjects(node: str) -> list[str]:
            return [*filter(None, [text(node, "component")]), f"{text(node, 'file')} {text(node, 'scope')}"]

        silences = [step.node for step in finding.steps if step.role == "silence"]
        told = {subjects(node)[0] for node in silences if text(node, "says")}
        reached = {subject for row in rows for subject in subjects(str(row["statement"]))}
        return finding.rule == "uncapped-cluster" or told <= reached

    def witness(self) -> None:
        """Both findings stay: the rows may have another cause, and they must be put right in any case."""
        link = Link("witnessed", self._graph)
        for rows in link.closest():
            for row in {row["chain"]: row for row in reversed(rows)}.values():
                chain = self._finding(row, "chain")
                chain.witnessed = True
                _cite(chain, link.steps("witness", row, "row", "later", "writer"))
                _add(chain.remarks, [link.says("remark", row)])
                _add(chain.doubts, [] if row["direct"] else [link.says("doubt", row)])
                self._graph.add(Node(row["chain"]), witnessedBy=row["row"])
                if "symptom" in row:
                    symptom = self._finding(row, "symptom")
                    _add(symptom.remarks, [link.says("cause", row)])
                    if row["direct"]:
                        self._raise(chain, symptom)

    def _raise(self, finding: Finding, other: Finding) -> None:
        if finding.rule not in self._severities and at_least(other.severity, finding.severity):
            finding.severity = other.severity


def _by_described(link: Link) -> dict[Node, list[Row]]:
    """For each chain of a document, the best row for each of its statements."""
    found: dict[Node, list[Row]] = {}
    for row, *_ in link.closest():
        found.setdefault(Node(row["described"]), []).append(row)
    return found


def _first_of(rows: list[Row], chain: object) -> Row:
    return next(row for row in rows if row["chain"] == chain)


def _state(finding: Finding, rank: int, graph: Graph) -> Node:
    silence = finding.step("silence")
    cited = {
        role: [Node(step.node) for step in finding.steps if step.role == role] for role in ROLES if role != "witness"
    }
    sites = [site for role in cited.values() for site in role]
    holders = [*sites, *(mirror for site in sites for mirror in graph.links(site, "mirror"))]
    chain = graph.node(f"chain:{finding.fingerprint}", "Chain", Place(silence.file, silence.line), rank=rank)
    graph.add(
        chain,
        name=finding.title,
        rule=finding.rule,
        namedBy=finding.rules,
        foundIn=finding.input,
        severity=finding.severity,
        confidence=finding.confidence,
        startsAt=cited["origin"],
        hiddenAt=cited["silence"],
        endsAt=cited["impact"],
        firstSilence=Node(silence.node),
        firstImpact=Node(finding.step("impact").node),
        passes=[component for each in holders for component in graph.links(each, "component")],
    )
    return chain


def _add(known: list[Item], more: Iterable[Item]) -> None:
    known += [each for each in dict.fromkeys(more) if each not in known]


def _cite(finding: Finding, steps: list[Step]) -> None:
    for step in steps:
        places = [(each.file, each.line) for each in finding.steps if each.role == step.role]
        if (step.file, step.line) not in places and len(places) < MOST_STEPS_A_ROLE:
            finding.steps.append(step)
    finding.steps.sort(key=lambda step: ROLES.index(step.role))
