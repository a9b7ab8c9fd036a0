"""What the analysis could not follow, for the report to say."""

from __future__ import annotations

from graphlens.findings import Unread
from graphlens.project.files import Project
from graphlens.source.facts.citing import Facts


def report_gaps(facts: Facts, project: Project) -> None:
    machine, declared, notes = facts.program.machine, project.settings.source, project.coverage.notes
    defined = {name for module in machine.modules.all for name in module.outline.functions}
    unknown = [
        name
        for name in (*declared.effects, *declared.reads, *declared.guards)
        if name.rpartition(".")[2] not in defined
    ]
    notes += [f"`{name}` is declared under [source], and the project has no such function." for name in unknown]
    if machine.budget <= 0:
        notes.append(
            "The project is too large to follow whole, and some calls were left out. Analyse a folder at a time."
        )
    project.coverage.unread += [
        Unread(*site.place, "calls lead too deep from here to follow") for site in machine.unfollowed
    ]
