from graphlens.findings import Finding, Step
from graphlens.graph.blast import blast_radius
from graphlens.graph.overview import overview_of
from graphlens.graph.routes import route_of
from graphlens.graph.store import Graph, Place


def reached(calls, chain=()):
    """`calls` are pairs of one-letter names, and `chain` the parts of an origin, a silence and an impact."""
    graph = Graph()
    for pair in calls.split():
        caller, callee = (graph.node(name, "Component", name=name) for name in pair)
        graph.edge(caller, "calls", callee, Place("a.ts", 1))
    steps = [
        Step(role, "a.ts", 1, "", part) for role, part in zip(("origin", "silence", "impact"), chain, strict=False)
    ]
    overview = overview_of(graph)
    routes = [route_of(Finding("r", "note", "high", "", "", [], steps, ""), graph, overview)] if steps else []
    return {name: each.unnoticed for name, each in blast_radius(overview, "v", routes).reached.items()}


def test_a_failure_climbs_to_the_callers_and_survives_a_cycle():
    assert reached("ev me em es") == {"e": False, "m": False}


def test_a_chain_makes_its_hops_silent_and_carries_the_failure_down_to_a_callee():
    assert reached("ev es", chain="vve") == {"e": True}
    assert reached("ev es", chain="ves") == {"e": False, "s": True}


def test_a_chain_is_followed_through_a_wrapper_that_it_does_not_cite():
    assert reached("wv ew", chain="vve") == {"w": True, "e": True}
    assert reached("wv ew xv ex", chain="vve") == {"w": False, "x": False, "e": False}


def test_a_chain_adds_no_hop_where_there_is_no_edge():
    assert reached("ev xy", chain="vex") == {"e": False}
