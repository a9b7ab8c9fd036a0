"""Blast radius: what the failure of one part reaches."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphlens.errors import GraphlensError, nearest
from graphlens.graph.overview import Overview, Part, failure_ends
from graphlens.graph.routes import Route, silent_legs
from graphlens.graph.store import Edge

#: The kind of a hop that only a chain shows.
CARRIED = "chain"


@dataclass(frozen=True, slots=True)
class Hop:
    """An edge, turned the way in which a failure crosses it."""

    start: str
    end: str
    edge: Edge


@dataclass(frozen=True, slots=True)
class Reached:
    hop: Hop
    depth: int
    #: Whether the failure arrives here after a silent hop.
    unnoticed: bool


@dataclass(frozen=True, slots=True)
class Blast:
    sources: list[Part]
    #: Each part with the last hop of a shortest way to it, nearest first.
    reached: dict[str, Reached]
    #: Every silent hop that the failure can cross without turning back, on a shortest way or not.
    silent: list[Hop]


def hops_of(overview: Overview, routes: Sequence[Route] = ()) -> list[Hop]:
    """Silent hops come first, then those of the best chains, so that of two equally short ways theirs is shown.

    A chain shows more than the edges do: each edge that it crosses past its silence is a silent hop, even
    against the usual direction, as when a caller hands a wrong value down.
    """
    hops = [Hop(*failure_ends(edge), edge) for edge in overview.edges if edge.start != edge.end]
    crossed = silent_legs(routes)
    unusual = crossed - {(hop.start, hop.end) for hop in hops}
    against = {(hop.end, hop.start): hop.edge for hop in hops if (hop.end, hop.start) in unusual}
    hops += [Hop(*ends, replace(edge, kind=CARRIED)) for ends, edge in against.items()]
    hops = [_silenced(hop) if (hop.start, hop.end) in crossed else hop for hop in hops]
    best = {(leg.start, leg.end): rank for rank, route in reversed(list(enumerate(routes))) for leg in route.legs}
    return sorted(hops, key=lambda hop: (not hop.edge.silent, best.get((hop.start, hop.end), len(routes))))


def _silenced(hop: Hop) -> Hop:
    return replace(hop, edge=replace(hop.edge, silent=True))


class Spread:
    """The ways in which failures travel, for asking about many parts."""

    def __init__(self, overview: Overview, routes: Sequence[Route] = ()) -> None:
        self._overview = overview
        self.hops = hops_of(overview, routes)
        self._silent = [hop for hop in self.hops if hop.edge.silent]
        self._leaving: dict[str, list[Hop]] = {}
        for hop in self.hops:
            self._leaving.setdefault(hop.start, []).append(hop)

    def blast(self, failing: Sequence[Part]) -> Blast:
        """A document's part and the code that it stands for fail together."""
        sources = self._overview.with_twins(failing)
        depths = {part.id: 0 for part in sources}
        queue = deque((part.id, False) for part in sources)
        reached: dict[str, Reached] = {}
        while queue:
            at, unnoticed = queue.popleft()
            for hop in self._leaving.get(at, ()):
                if hop.end not in depths:
                    depths[hop.end] = depths[at] + 1
                    reached[hop.end] = Reached(hop, depths[hop.end], unnoticed or hop.edge.silent)
                    queue.append((hop.end, unnoticed or hop.edge.silent))
        silent = [hop for hop in self._silent if hop.start in depths and depths[hop.end] >= depths[hop.start]]
        return Blast(sources, reached, silent)


def blast_radius(overview: Overview, name: str, routes: Sequence[Route] = ()) -> Blast:
    return Spread(overview, routes).blast(find_parts(overview, name))


def find_parts(overview: Overview, name: str) -> list[Part]:
    """The parts that go by a name, in any spelling. A document and the source may each have one."""
    parts = overview.parts.values()
    path = os.path.relpath(name).replace(os.sep, "/") if name else ""
    named = [part for part in parts if name == part.id or _plain(name) in map(_plain, (part.name, *part.aliases))]
    # A document that names a file or a class must not stand in for the code itself.
    in_code = [part for part in parts if part.input != "documents" or not named]
    placed = [part for part in in_code if part.file == path or (named and f"/{part.file}".endswith(f"/{path}"))]
    last = [part for part in in_code if _plain(name) == _plain(part.name.rpartition(".")[2])]
    is_in_code = any(part.input != "documents" for part in named)
    found = list({part.id: part for part in (named if is_in_code else [*placed, *last, *named])}.values())
    if not found:
        hint = nearest(name, {part.name for part in parts}) or ": no component was recognised"
        raise GraphlensError(f"no component, resource or mirror is called '{name}'{hint}")
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name
