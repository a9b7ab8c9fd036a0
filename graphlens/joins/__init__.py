"""Chains that run across source, documents and ledgers.

The other rules have run by now. Their findings become nodes, Python states what ties a document or a ledger to the
code, and the queries in `queries/joins` decide what joins.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphlens.findings import Finding
from graphlens.graph.store import Graph
from graphlens.joins import documents, ledgers
from graphlens.joins.chains import Chains
from graphlens.joins.code import Code
from graphlens.project.files import Project
from graphlens.project.lines import Lines
from graphlens.rules.catalog import Rule
from graphlens.rules.runner import run_rules


def join(findings: list[Finding], rules: Sequence[Rule], project: Project, graph: Graph, lines: Lines) -> list[Finding]:
    """The findings once the source has been set beside the documents and the ledgers, best first."""
    followed, severities = project.coverage.followed, project.settings.severities
    code, chains = Code(project, graph), Chains(findings, graph, severities)
    if "documents" in followed:
        documents.state_matches(code, project, graph, lines)
        chains.confirm()
        chains.answer()
    if "ledgers" in followed and any(finding.input == "source" for finding in findings):
        ledgers.state_ties(code, project, graph, lines)
        chains.witness()
    found = run_rules([rule for rule in rules if rule.input == "joins"], graph, lines, severities)
    return sorted([*chains.findings, *found], key=Finding.rank)
