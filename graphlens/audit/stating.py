"""The two kinds of node that every fact of the audit is made of."""

from __future__ import annotations

from graphlens.graph.store import Graph, Node, Place, Values


def site(graph: Graph, place: Place, proven: bool | None = None) -> Node:
    """A cited line. Of a line of source it may be said whether it is seen to run."""
    return graph.node(f"audit/{place.file}:{place.line}/{proven}", "Site", place, proven=proven)


def state(graph: Graph, kind: str, at: Node | None, /, **facts: Values) -> Node:
    """A fact about a cited line. The same one, met in another context, is the same node."""
    return graph.node("/".join(["audit", kind, str(at), *map(str, facts.values())]), kind, at=at, **facts)
