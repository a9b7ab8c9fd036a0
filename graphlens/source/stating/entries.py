"""Entries, and the limits that stand on the way to each."""

from __future__ import annotations

from graphlens.graph.store import Node, Term
from graphlens.source.linking.atoms import Site
from graphlens.source.relations.bypasses import Bypass, Bypasses
from graphlens.source.relations.entries import Entries, Entry
from graphlens.source.relations.limits import Limit
from graphlens.source.stating.nodes import Nodes, callee_name, function_name

#: A finding shows this many steps of a role, and its entries share them.
MOST_STEPS = 6
_BOUNDS = {
    "cluster": "caps a group of markets",
    "total": "caps total exposure, whatever the markets have in common",
    "count": "caps the number of positions, whatever their markets have in common",
    "single": "caps one order or market, and no group of markets",
    "loss": "caps the loss",
    "check": "is the risk check",
    "slot": "allows one position at a time",
}


def state_entries(nodes: Nodes) -> None:
    program = nodes.program
    found = Entries(program)
    entries = found.all()
    keeps_many = found.keeps_many or found.limits.has_cluster
    room = max(MOST_STEPS // (len({each.decided for each in entries}) or 1), 2)
    bypasses = {each.entry: each for each in Bypasses(program, entries).all()}
    for entry in entries:
        node = _state_entry(nodes, entry, room)
        nodes.graph.add(node, severalAtOnce=found.opens_several(entry))
        nodes.graph.add(
            node,
            keepsPositions=keeps_many and (bool(entry.keeper) or len(entry.sites) > 1),
            fromList=entry.chosen == "list",
        )
        if entry in bypasses:
            _state_bypass(nodes, node, bypasses[entry])


def _guard(nodes: Nodes, limit: Limit) -> Node:
    line = limit.site.frame.code.function.line if limit.name.endswith("()") else 0
    text = f"{limit.name or 'this test'} {limit.flaw or _BOUNDS[limit.kind]}"
    return nodes.site(limit.site, text, line, type=Term("Guard"), bounds=limit.kind)


def _calls(nodes: Nodes, sites: list[Site], lacking: str) -> list[Node]:
    return [nodes.site(each, f"{function_name(each.frame)} calls {callee_name(each)} {lacking}") for each in sites]


def _state_entry(nodes: Nodes, entry: Entry, room: int) -> Node:
    flawed = [limit for limit in entry.limits if limit.flaw]
    cap = (
        "Cluster" if entry.has("cluster") else "NeverBinding" if flawed else "Total" if entry.has("total") else "NoCap"
    )
    sites, decided = entry.sites[entry.way.first_call :] or entry.sites, entry.decided
    depth = sites.index(decided) if decided in sites else 0
    around = sorted(sites, key=lambda site: abs(sites.index(site) - depth - 0.25))
    calls = _calls(nodes, around, f"{'under a' if cap == 'Cluster' else 'with no'} cap on related exposure")
    wide = [_guard(nodes, limit) for limit in entry.caps[:1] if limit.kind != "single"]
    narrow = [_guard(nodes, limit) for limit in entry.caps[:1] if limit.kind == "single"]
    cited = dict.fromkeys((sites[depth], *reversed(sites[depth:])))
    opening = [nodes.site(each, f"{callee_name(each)} opens one more position") for each in cited]
    return nodes.fact(
        "Entry",
        sends=nodes.outside(entry.way.outside),
        decidedAt=calls[0],
        silence=nodes.trail([*wide, calls[0], *narrow, *calls[1:]][:room]),
        opensAt=nodes.trail(opening[:room]),
        passesLimit=[_guard(nodes, limit) for limit in entry.limits],
        cap=Term(cap),
        flaw=f"{flawed[0].name} {flawed[0].flaw}" if flawed else None,
        opens=entry.opens,
        hedged=entry.is_hedged,
        countsPositions=entry.has("count"),
        oneAtATime=entry.has("slot"),
        limits=len(entry.limits),
        recurs=any(map(nodes.program.lifetime.recurs, entry.way.sites)),
    )


def _state_bypass(nodes: Nodes, node: Node, bypass: Bypass) -> None:
    nodes.graph.add(
        node,
        partsAt=nodes.trail(_calls(nodes, bypass.own[:3], f"without {bypass.limit.name}")),
        opensUnchecked=nodes.trail(
            nodes.site(each, f"{callee_name(each)} opens a position that {bypass.limit.name} has not seen")
            for each in (bypass.own[0], *reversed(bypass.entry.sites[-2:]))
        ),
        parting=nodes.site(bypass.own[0], "this way parts from the others"),
        skips=_guard(nodes, bypass.limit),
        skipped=bypass.limit.name,
        sharesOrder=bypass.shares_order,
        checkedWays=bypass.checked,
        uncheckedWays=bypass.unchecked,
    )
