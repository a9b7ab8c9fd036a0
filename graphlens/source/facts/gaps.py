"""What the analysis could not follow, for the report to say."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from graphlens.findings import Unread
from graphlens.project.files import Project
from graphlens.source.facts.citing import Facts


@contextmanager
def contained(project: Project, question: str) -> Iterator[None]:
    """A fault of ours in one question costs that question's findings, and not the others'."""
    try:
        yield
    except (LookupError, AttributeError, TypeError, ValueError, AssertionError, RecursionError) as error:
        if os.environ.get("GRAPHLENS_DEBUG"):
            raise
        project.coverage.is_partial = True
        project.coverage.notes.append(
            f"An internal error ended the search for {question} early, so findings may be missing: {error!r}. "
            "GRAPHLENS_DEBUG=1 shows where."
        )


def report_gaps(facts: Facts, project: Project) -> None:
    machine, declared, notes = facts.program.machine, project.settings.source, project.coverage.notes
    defined = {name for module in machine.modules.all for name in module.outline.functions}
    unknown = [
        name
        for name in (*declared.effects, *declared.reads, *declared.guards)
        if name.rpartition(".")[2] not in defined
    ]
    notes += [f"`{name}` is declared under [source], and the project has no such function." for name in unknown]
    project.coverage.unread += [
        Unread(*place, "this call has too many callers to follow them all")
        for place in sorted({site.place for site in machine.cut_short})
    ]
    if machine.budget <= 0:
        project.coverage.is_partial = True
        notes.append(
            "The project is too large to follow whole, and some calls were left out. Analyse a folder at a time."
        )
    project.coverage.unread += [
        Unread(*site.place, "calls lead too deep from here to follow") for site in machine.unfollowed
    ]
