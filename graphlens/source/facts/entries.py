"""The ways that lead to a new position, and the checks that stand on each."""

from __future__ import annotations

from typing import NamedTuple

from graphlens.source.facts.checks import Comparison, risk_checks
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.places import names_of
from graphlens.source.facts.program import cells_in, replies_in
from graphlens.source.facts.requests import Request
from graphlens.source.flow.events import Visit
from graphlens.source.flow.values import Opaque, flag_of, marks, parts
from graphlens.source.words import means, quantity_of


class Entry(NamedTuple):
    request: Request
    path: Visit
    limits: list[Comparison]


def entries_of(facts: Facts) -> list[Entry]:
    ways = ((facts.request(call), path) for call, path, _ in facts.program.trades if facts.program.is_taken(path))
    return [
        Entry(request, path, risk_checks(facts, path))
        for request, path in ways
        if not (request.is_exit(path.through) or _asks_to_reduce(path) or _sends_what_is_held(facts, request))
        and not _is_a_trial(path)
    ]


def _asks_to_reduce(path: Visit) -> bool:
    """Whether a wrapper is asked for an order that only reduces, whatever it makes of that."""
    given = (
        field
        for call in path.through[-3:]
        for name, value in (*(("", each) for each in call.arguments.positional), *call.arguments.keywords)
        for field in parts(value, name, depth=1)
    )
    return any(means(name, "request.closes") and flag_of(value) for name, value in given)


def _is_a_trial(path: Visit) -> bool:
    """Whether it starts in a script that only tries the venue out."""
    return means(path.top.site.file.rpartition("/")[2], "mode.trial")


def _sends_what_is_held(facts: Facts, request: Request) -> bool:
    """Whether the size is that of a position, or a part of it. A target less the position is an entry."""
    size = request.size
    if request.call.kind != "submit" or marks(size, "difference", "product"):
        return False
    kept = [cell for cell in cells_in(size) if cell in facts.program.writes]
    is_held = any(means(name, "state.holding") for cell in kept for name in names_of(cell)[:2])
    told = (field for field in replies_in(size, "position") if not field.cells)
    is_read = any(means(field.name, "request.size") or quantity_of(field.name) == "position" for field in told)
    asked = (cell for cell in cells_in(size) if isinstance(cell, Opaque) and cell.root in ("unknown", "message"))
    return (is_held or is_read) and not any(
        means(cell.name, "request.size") and not cell.holder for cell in asked if not cell.owner
    )
