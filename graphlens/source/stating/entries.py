"""Entries, and the limits that stand on the way to each."""

from __future__ import annotations

from graphlens.graph.store import Node, Term
from graphlens.source.linking.atoms import Site
from graphlens.source.relations.entries import Entries, Entry
from graphlens.source.relations.limits import Limit
from graphlens.source.stating.nodes import Nodes, callee_name, function_name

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
    entries = Entries(nodes.program).all()
    unused = nodes.program.lifetime.unused
    entries = [each for each in entries if each.root not in unused] or entries
    checked = [each for each in entries if each.is_checked]
    for entry in entries:
        node = _state_entry(nodes, entry)
        if not entry.is_checked:
            _state_bypass(nodes, node, entry, entries, checked)


def _guard(nodes: Nodes, limit: Limit) -> Node:
    line = limit.site.frame.code.function.line if limit.name.endswith("()") else 0
    text = f"{limit.name or 'this test'} {limit.flaw or _BOUNDS[limit.kind]}"
    return nodes.site(limit.site, text, line, type=Term("Guard"), bounds=limit.kind)


def _calls(nodes: Nodes, sites: list[Site], lacking: str) -> list[Node]:
    return [nodes.site(each, f"{function_name(each.frame)} calls {callee_name(each)} {lacking}") for each in sites]


def _state_entry(nodes: Nodes, entry: Entry) -> Node:
    flawed = [limit for limit in entry.limits if limit.flaw]
    cap = (
        "Cluster" if entry.has("cluster") else "NeverBinding" if flawed else "Total" if entry.has("total") else "NoCap"
    )
    kinds = ("cluster", "count", "total", "single")
    caps = sorted((each for each in entry.limits if each.kind in kinds), key=lambda each: kinds.index(each.kind))
    sites = entry.sites[entry.way.is_triggered :] or entry.sites
    decided = entry.limits[caps[0]].in_project if caps else _deciding(sites)
    others = [site for site in reversed(sites) if site != decided]
    lacking = "with no cap on related exposure" if cap != "Cluster" else "under a cap on related exposure"
    calls = _calls(nodes, [decided, *others], lacking)
    guards = [_guard(nodes, limit) for limit in caps[:2]]
    opening = [nodes.site(each, f"{callee_name(each)} opens one more position") for each in reversed(sites)]
    is_counted = entry.has("count")
    return nodes.fact(
        "Entry",
        sends=nodes.outside(entry.way.outside),
        decidedAt=calls[0],
        silence=nodes.trail([*guards, *calls]),
        opensAt=nodes.trail(opening),
        passesLimit=[_guard(nodes, limit) for limit in entry.limits],
        cap=Term(cap),
        flaw=f"{flawed[0].name} {flawed[0].flaw}" if flawed else None,
        opens=entry.opens,
        countsPositions=is_counted,
        oneAtATime=entry.has("slot"),
        severalAtOnce=(entry.varies or is_counted or cap in ("Cluster", "NeverBinding"))
        and not entry.has("slot")
        and (entry.way.outside.kind == "submit" or is_counted),
        limits=len(entry.limits),
    )


def _deciding(sites: list[Site]) -> Site:
    """The call that the market is chosen for: the innermost in a loop over a list, or else the order itself."""
    in_lists = (each for each in reversed(sites) if any(loop.item >= 0 for loop in each.instruction.each_loop()))
    return next(in_lists, sites[-1])


def _state_bypass(nodes: Nodes, node: Node, entry: Entry, entries: list[Entry], checked: list[Entry]) -> None:
    """Where a way with no check parts from those that have one."""
    lifetime = nodes.program.lifetime
    peers = [each for each in checked if any(limit.kind != "slot" for limit in each.limits)]
    if not peers:
        return
    shared = {site for each in peers for site in each.sites}
    own = [site for site in reversed(entry.sites) if site not in shared]
    if not own:
        return
    is_started = entry.way.is_triggered or any(lifetime.recurs(site) for site in entry.sites)
    is_alike = all(each.root.closure and not each.way.is_triggered for each in peers) and bool(entry.root.closure)
    unchecked = {site for each in entries if not each.is_checked for site in _parting(each, shared)}
    limit = min(
        (limit for each in peers for limit in each.limits if limit.kind != "slot"),
        key=lambda each: (each.kind != "check", -sum(each in peer.limits for peer in peers)),
    )
    nodes.graph.add(
        node,
        partsAt=nodes.trail(_calls(nodes, own[:3], "with no risk check")),
        parting=nodes.site(own[0], "this way parts from the others"),
        skips=_guard(nodes, limit),
        skipped=limit.name,
        runsWithThem=is_started or is_alike or any(each.root is entry.root for each in peers),
        checkedWays=len({each.way.sites[:2] if len(each.way.sites) > 1 else each.way.sites for each in peers}),
        uncheckedWays=len(unchecked),
    )


def _parting(entry: Entry, shared: set[Site]) -> list[Site]:
    return [site for site in reversed(entry.sites) if site not in shared][:1]
