"""What the analysis could not follow, for the report to say."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from graphlens.findings import Coverage, Unread
from graphlens.settings import Settings
from graphlens.source.facts.citing import Facts


@contextmanager
def contained(coverage: Coverage, question: str) -> Iterator[None]:
    """A fault of ours in one question costs that question's findings, and not the others'."""
    try:
        yield
    except (LookupError, AttributeError, TypeError, ValueError, AssertionError, RecursionError) as error:
        if os.environ.get("GRAPHLENS_DEBUG"):
            raise
        coverage.is_partial = True
        coverage.notes.append(
            f"An internal error ended the search for {question} early, so findings may be missing: {error!r}. "
            "GRAPHLENS_DEBUG=1 shows where."
        )


def report_gaps(facts: Facts, settings: Settings, coverage: Coverage) -> None:
    machine, declared, notes = facts.program.machine, settings.source, coverage.notes
    defined = {name for module in machine.modules.all for name in module.outline.functions}
    unknown = [
        name
        for name in (*declared.effects, *declared.reads, *declared.guards)
        if name.rpartition(".")[2] not in defined
    ]
    notes += [f"`{name}` is declared under [source], and the project has no such function." for name in unknown]
    coverage.unread += [
        Unread(*place, "this call has too many callers to follow them all")
        for place in sorted({site.place for site in machine.cut_short})
    ]
    if machine.budget <= 0:
        coverage.is_partial = True
        notes.append(
            "The project is too large to follow whole, and some calls were left out. Analyse a folder at a time."
        )
    coverage.unread += [Unread(*site.place, "calls lead too deep from here to follow") for site in machine.unfollowed]
