"""A finding's way across the map: which part each step lies in, and the legs between those parts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise, product

from graphlens.findings import Finding, Step
from graphlens.graph.overview import Overview, failure_ends
from graphlens.graph.store import Graph

MOST_WRAPPERS = 3
MOST_WAYS = 200


@dataclass(frozen=True, slots=True)
class Leg:
    start: str
    end: str
    #: Whether it lies past the silence.
    silent: bool


@dataclass(frozen=True, slots=True)
class Route:
    finding: Finding
    #: The part of each step, or "" where it has none.
    step_parts: list[str]
    #: The resource that fails at the origin and the mirror that is wrong at the impact, or "".
    resource: str
    mirror: str
    legs: list[Leg]
    #: Every part on the way, in order.
    parts: list[str]


def route_of(finding: Finding, graph: Graph, overview: Overview) -> Route:
    step_parts = [_part_of(step, graph, overview) for step in finding.steps]
    resource = _linked(finding.step("origin"), "resource", graph, overview)
    mirror = _linked(finding.step("impact"), "mirror", graph, overview)

    def parts_in(role: str) -> list[str]:
        return [part for step, part in zip(finding.steps, step_parts, strict=True) if step.role == role and part]

    before = [[resource], parts_in("origin"), parts_in("silence")[:1]]
    after = [*([part] for part in parts_in("via")), parts_in("impact"), [mirror]]
    before, after = ([stage for stage in stages if any(stage)] for stages in (before, after))
    legs = [*_legs(before, graph, silent=False), *_legs([*before[-1:], *after], graph, silent=True)]
    legs = [Leg(*ends, leg.silent) for leg in legs for ends in pairwise(_way(leg, graph, overview))]
    parts = [*(end for leg in legs for end in (leg.start, leg.end)), resource, *step_parts, mirror]
    return Route(finding, step_parts, resource, mirror, [*dict.fromkeys(legs)], [*dict.fromkeys(filter(None, parts))])


def silent_legs(routes: Iterable[Route]) -> set[tuple[str, str]]:
    return {(leg.start, leg.end) for route in routes for leg in route.legs if leg.silent}


def with_silences(overview: Overview, findings: Iterable[Finding], graph: Graph) -> Overview:
    crossed = silent_legs(route_of(finding, graph, overview) for finding in findings)
    edges = [replace(edge, silent=True) if failure_ends(edge) in crossed else edge for edge in overview.edges]
    return Overview(overview.parts, edges)


def _way(leg: Leg, graph: Graph, overview: Overview) -> list[str]:
    """A leg's ends, with the wrappers between them where the edges allow one shortest way only."""
    ways = [[leg.start]]
    for _ in range(0 if graph.joins(leg.start, leg.end) else MOST_WRAPPERS):
        ways = [[*way, part] for way in ways for part in overview.onward[way[-1]] if part not in way]
        arriving = [way for way in ways if leg.end in overview.onward[way[-1]]]
        if len(arriving) == 1:
            return [*arriving[0], leg.end]
        if arriving or len(ways) > MOST_WAYS:
            break
    return [leg.start, leg.end]


def _legs(stages: list[list[str]], graph: Graph, silent: bool) -> list[Leg]:
    """From each stage's first part to the next one's, and between their others where an edge joins them."""
    return [
        Leg(start, end, silent)
        for starts, ends in pairwise(stages)
        for start, end in product(starts, ends)
        if start != end and ((start, end) == (starts[0], ends[0]) or graph.joins(start, end))
    ]


def _part_of(step: Step, graph: Graph, overview: Overview) -> str:
    return next((node for node in (step.node, graph.text(step.node, "component")) if node in overview.parts), "")


def _linked(step: Step, kind: str, graph: Graph, overview: Overview) -> str:
    linked = (overview.parts.get(node) for node in graph.neighbours(step.node))
    return next((part.id for part in linked if part and part.kind == kind), "")
