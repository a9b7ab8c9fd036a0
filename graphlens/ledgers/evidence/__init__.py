"""Sums books up, and states the summaries and the rows that witness them. Queries decide what is a chain."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from graphlens.graph.store import Graph
from graphlens.ledgers.evidence import books, entries, exposures, holdings, orders, repeats, streams, totals
from graphlens.ledgers.evidence.lifecycles import follow
from graphlens.ledgers.evidence.witnesses import Witnesses
from graphlens.ledgers.reading import Ledgers, reported
from graphlens.project.files import Project


def state_facts(ledgers: Ledgers, project: Project, graph: Graph) -> None:
    facts = Witnesses(graph)
    for group in ledgers.groups:
        with reported(project, group[0].parts[0].file), ThreadPoolExecutor(1) as pool:
            lifecycles = pool.submit(follow, group, ledgers.comparisons)  # the longest job runs beside the others
            for book in group:
                facts.ledger(book)
                repeats.state(book, facts)
                entries.state(book, facts)
                if book.in_order:
                    totals.state(book, ledgers.books, facts)
                    holdings.state(book, ledgers.books, facts)
                    streams.state(book, facts)
            if followed := lifecycles.result():
                orders.state(group, followed, facts)
    for comparison in ledgers.comparisons:
        books.state(comparison, facts)
    exposures.state(ledgers, project.settings, facts)
