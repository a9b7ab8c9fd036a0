from pathlib import Path

import pytest
import rdflib
from rdflib.compare import isomorphic

import graphlens


def test_graph_lists_parts_and_edges(planted, cli):
    planted()
    graph = cli("graph", "-f", "json").json
    nodes = {node["name"]: node for node in graph["nodes"]}
    assert [nodes[name]["kind"] for name in ("Venue", "Bus", "Sweeper.orders")] == ["component", "resource", "mirror"]
    assert nodes["Venue"].items() >= {"aliases": ["the adapter"], "file": "src/venue.ts", "line": 1}.items()
    flow = {"from": "Gateway", "to": "Bus", "kind": "flowsTo", "file": "overview.md", "line": 3, "silent": False}
    assert flow in graph["edges"]
    assert "calls Venue (silent) src/sweep.ts:3" in " ".join(cli("graph").out.split())


def test_graph_and_impact_show_where_the_samples_best_chain_goes_silent(cli):
    source = Path(__file__).parents[2] / "samples/executor/src"
    graph = cli("graph", source, "-f", "json").json
    names = {node["id"]: node["name"] for node in graph["nodes"]}
    silent = {(names[edge["from"]], names[edge["to"]]): edge["silent"] for edge in graph["edges"]}
    assert (silent["OrderManager", "Gateway"], silent["Gateway", "Venue"]) == (True, False)
    hops = {each["name"]: each["hop"] for each in cli("impact", "Venue", source, "-f", "json").json["reached"]}
    assert names[hops["OrderManager"]["from"]] == "Gateway"


@pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")
@pytest.mark.parametrize("format", ["turtle", "json-ld"])
def test_an_export_holds_every_fact(format, planted, cli):
    planted()
    exported = rdflib.Graph().parse(data=cli("graph", "-f", format).out, format=format)
    assert isomorphic(exported, graphlens.analyze().to_rdflib())


def test_impact_follows_a_failure_and_marks_the_silent_hop(planted, cli):
    planted()
    blast = cli("impact", "Exchange", "-f", "json").json
    reached = [(each["name"], each["depth"], each["unnoticed"]) for each in blast["reached"]]
    assert reached == [("Venue", 1, False), ("Sweeper", 2, True), ("Sweeper.orders", 3, True)]
    assert [(hop["from"], hop["to"], hop["line"]) for hop in blast["silent_hops"]] == [
        ("Venue", "Sweeper", 3),
        ("Sweeper", "Sweeper.orders", 4),
    ]
    assert [finding["rule"] for finding in blast["findings"]] == ["lost-cancel"]
    text = cli("impact", "Exchange").out
    assert text.startswith("A failure of Exchange reaches 3 parts, over 2 silent hops.")
    assert [line.split()[1] for line in text.splitlines() if "SILENT" in line] == ["Sweeper", "Sweeper.orders"]


def test_a_failure_travels_with_a_documents_flows_and_not_against_them(planted, cli):
    planted()
    assert [each["name"] for each in cli("impact", "Bus", "-f", "json").json["reached"]] == ["Tenants"]


@pytest.mark.parametrize("name", ["venue", "The_Adapter", "src/venue.ts"])
def test_impact_takes_any_spelling(name, planted, cli):
    planted()
    assert "Venue" in [each["name"] for each in cli("impact", name, "-f", "json").json["sources"]]


def test_impact_names_the_nearest_part(planted, cli):
    planted()
    assert cli("impact", "Sweper").refusal.endswith("did you mean 'Sweeper'?")
