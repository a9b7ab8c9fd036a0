"""From modules to facts: link the project, then state what each family of facts finds."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from graphlens.findings import Coverage, Gap
from graphlens.graph.store import Graph
from graphlens.source.linking.linker import link
from graphlens.source.models import Models
from graphlens.source.modules import Module, Modules
from graphlens.source.relations.program import Program
from graphlens.source.stating.consequences import state_consequences
from graphlens.source.stating.entries import state_entries
from graphlens.source.stating.gaps import state_gaps
from graphlens.source.stating.lapses import state_absorbed_halts, state_credited_fills, state_stale_mirrors
from graphlens.source.stating.nodes import Nodes
from graphlens.source.stating.orders import state_orders
from graphlens.source.stating.state import state_lasting_state
from graphlens.source.stating.structure import state_structure
from graphlens.source.stating.tasks import state_shutdowns, state_tasks

#: Each states one family of facts.
STAGES: tuple[Callable[[Nodes], None], ...] = (
    state_consequences,
    state_lasting_state,
    state_tasks,
    state_shutdowns,
    state_entries,
    state_orders,
    state_stale_mirrors,
    state_absorbed_halts,
    state_credited_fills,
)
#: Summaries are made on demand, so Python's stack grows with the project's longest chain of calls.
STACK_FRAMES = 50_000


def linked(modules: Modules, relevant: list[Module], models: Models) -> Program:
    with room_to_run():
        return Program(link(modules, models, relevant))


def state_facts(program: Program, graph: Graph, coverage: Coverage, progress: Callable[[str, int, int], None]) -> None:
    nodes = Nodes(program, graph)
    with room_to_run():
        run_stages(nodes, coverage, progress)
        state_structure(nodes, coverage)
        state_gaps(program, coverage)


def run_stages(nodes: Nodes, coverage: Coverage, progress: Callable[[str, int, int], None]) -> None:
    for done, stage in enumerate(STAGES):
        progress("Following failures", done, len(STAGES))
        with _contained(coverage, stage.__name__.removeprefix("state_").replace("_", " ")):
            stage(nodes)


@contextmanager
def _contained(coverage: Coverage, family: str) -> Iterator[None]:
    """A fault of ours in one family of facts costs that family's findings, and is a gap."""
    try:
        yield
    except (LookupError, AttributeError, TypeError, ValueError, AssertionError, RecursionError) as error:
        if os.environ.get("GRAPHLENS_DEBUG"):
            raise
        coverage.is_partial = True
        reason = f"An internal error ended the search for {family} early: {error!r}. GRAPHLENS_DEBUG=1 shows where."
        coverage.gaps.append(Gap("", 0, reason))


@contextmanager
def room_to_run() -> Iterator[None]:
    """The analysis makes many objects and little garbage, so collecting it only costs time."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, STACK_FRAMES))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            if not gc.get_freeze_count():  # this moves them all to the oldest generation, unexamined
                gc.freeze()
                gc.unfreeze()
            gc.enable()
