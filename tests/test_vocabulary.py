"""The readers and the queries speak the vocabulary, and the facts have the shapes that reports rely on."""

from pathlib import Path

import pyshacl
import pytest
import rdflib

import graphlens
from graphlens.graph.export import to_rdflib
from graphlens.graph.store import Graph, Node, Place
from graphlens.graph.vocabulary import misspellings, words
from graphlens.resources import ONTOLOGIES
from graphlens.rules.catalog import all_rules


@pytest.fixture(scope="module")
def facts():
    return graphlens.analyze(Path(__file__).parents[1] / "samples", cache=False).graph


def violations(graph):
    shapes = rdflib.Graph().parse(ONTOLOGIES / "shapes.ttl")
    conforms, _, text = pyshacl.validate(to_rdflib(graph), shacl_graph=shapes)
    return "" if conforms else text


def test_the_samples_facts_have_the_shapes(facts):
    assert facts.nodes("Mirror")
    assert violations(facts) == ""


def test_the_shapes_catch_a_part_with_no_name_and_a_line_0():
    graph = Graph()
    graph.node("a", "Component", Place("a.ts", 0), input="source", component=Node("nowhere"))
    assert "Results (3)" in violations(graph)


def test_every_class_and_property_in_the_samples_is_described(facts):
    described = {word.name for word in words() if word.meaning}
    used = facts.select("SELECT DISTINCT ?word { { [] a ?word } UNION { [] ?word [] FILTER(?word != rdf:type) } }")
    assert {row["word"] for row in used} - described == set()


def test_no_shipped_query_misspells_a_word(facts):
    assert {str(rule.path): found for rule in all_rules() if (found := misspellings(rule.query, facts))} == {}
