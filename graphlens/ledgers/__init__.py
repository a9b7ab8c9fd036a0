"""Reads ledgers into facts. Polars is imported only once a ledger has been found."""

from graphlens.graph.store import Graph
from graphlens.ledgers.discovery import find_ledgers, report_hidden
from graphlens.project.files import Project


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's ledgers to the graph."""
    coverage = project.coverage
    report_hidden(project)
    if not (found := find_ledgers(project)):
        return
    from graphlens.ledgers.evidence import state_facts
    from graphlens.ledgers.reading import read_found

    ledgers = read_found(project, found)
    if parts := ledgers.parts:
        project.studied["ledgers"] = ledgers
        state_facts(ledgers, project, graph)
        coverage.counts["ledgers"] = len({part.file for part in parts})
        coverage.counts["rows"] = sum(part.rows for part in parts)
        coverage.followed.add("ledgers")
