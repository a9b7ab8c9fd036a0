from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from graphlens.graph.store import Graph, Node, Place, Term


@settings(derandomize=True, max_examples=60, deadline=None)
@given(key=st.text(), text=st.text())
def test_any_id_and_any_text_come_back_from_a_query_unchanged(key, text):
    graph = Graph()
    graph.node(key, "Site", text=text)
    assert graph.select("SELECT * { ?site gl:text ?text }") == [{"site": key, "text": text}]


def test_values_keep_their_types():
    graph = Graph()
    facts = {"a": 3, "b": Decimal("-0.25"), "c": 0.5, "d": False, "e": Node("other"), "f": Term("Cancel"), "g": "3"}
    graph.add(Node("n"), **facts)
    (row,) = graph.select("SELECT * { " + " ".join(f"[] gl:{name} ?{name} ." for name in facts) + " }")
    assert {name: (type(value), value) for name, value in row.items()} == {
        name: (type(value), value) for name, value in facts.items()
    }


def test_a_query_sees_facts_stated_after_an_earlier_one():
    graph = Graph()
    first = graph.node("a", "Component", Place("a.ts", 1), alias=["x", "y"])
    assert len(graph.select("SELECT * { ?a gl:alias ?b }")) == 2
    graph.node("a", "Component", Place("a.ts", 9), alias=["y", "z"])
    assert len(graph.select("SELECT * { ?a gl:alias ?b }")) == 3
    assert (graph.values(first, "alias"), graph.place(first)) == (["x", "y", "z"], ("a.ts", 1))


def test_of_two_like_edges_the_silent_one_is_shown():
    graph = Graph()
    for line, silent in enumerate([False, True, False], 1):
        graph.edge(Node("a"), "calls", Node("b"), Place("a.ts", line), silent=silent)
    assert [(edge.place.line, edge.silent) for edge in graph.edges.values()] == [(2, True)]
