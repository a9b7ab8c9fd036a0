"""Reads ledgers into facts. Polars is imported only once a ledger has been found."""

from graphlens.graph.store import Graph
from graphlens.ledgers.discovery import find_ledgers, passed_over
from graphlens.project.files import Project

MOST_NAMED = 3


def read(project: Project, graph: Graph) -> None:
    """Add the facts of the project's ledgers to the graph."""
    coverage = project.coverage
    if ignored := passed_over(project):
        more = f" and {len(ignored) - MOST_NAMED} more" if len(ignored) > MOST_NAMED else ""
        coverage.notes.append(
            f"Likely ledgers that git ignores were passed over: {', '.join(ignored[:MOST_NAMED])}{more}. "
            "Name a file to have it read."
        )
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
