import re
import socket

import pytest

from graphlens.graph import store

NAMES = "SELECT ?name ?line WHERE { ?part a gl:Resource ; gl:name ?name ; gl:line ?line }"


@pytest.fixture(autouse=True)
def in_project(planted):
    planted({"names.rq": "\ufeff" + NAMES, "bad.rq": "SELECT *\nWHERE {\n  ?a ?b .\n}\n"})


@pytest.fixture
def server():
    """The address of a local socket, which must have had no visitor when the test ends."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_query_is_given_inline_or_in_a_file(cli):
    assert cli("query", NAMES, "-f", "json").json["rows"] == [
        {"name": "Bus", "line": 3},
        {"name": "Exchange", "line": 5},
    ]
    assert cli("query", "names.rq", "-f", "csv").out == "name,line\nBus,3\nExchange,5\n"
    assert cli("query", NAMES + " ORDER BY DESC(?line)").out == "name      line\nExchange  5\nBus       3\n2 rows\n"


def test_ask_and_construct_are_tables_too(cli):
    assert cli("query", "ASK { ?a gl:calls ?b }", "-f", "json").json["rows"] == [{"answer": True}]
    rows = cli("query", "CONSTRUCT WHERE { ?a gl:calls ?b }", "-f", "json").json["rows"]
    assert rows == [{"subject": "Sweeper", "predicate": "gl:calls", "object": "Venue"}]


def test_odd_literals_stay_text(cli):
    query = 'SELECT * { BIND("many"^^xsd:integer AS ?a) BIND(1e0 / 0 AS ?b) BIND("=1+1" AS ?c) }'
    assert cli("query", query, "-f", "json").json["rows"] == [{"a": "many", "b": "inf", "c": "=1+1"}]
    assert cli("query", query, "-f", "csv").out.endswith(",'=1+1\n")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * {\n SERVICE <%s> { ?a ?b ?c } }",
        "SELECT * {\n service silent<%s>{ ?a ?b ?c } }",
        "PREFIX : <%s>\nASK { FILTER EXISTS { SERVICE:x { ?a ?b ?c } } }",
        "SELECT * {\n SERVIC\\u0045 <%s> { ?a ?b ?c } }",
        "SELECT * {\n SERVICQ <%s> { ?a ?b ?c } }",
        "# a comment\nLOAD <%s>",
        "PREFIX : <%s>\nINSERT DATA { :a :b :c }",
    ],
)
def test_a_query_can_only_read_the_graph(query, server, cli):
    assert cli("query", query % server).refusal.startswith("query:2: ")


def test_from_fetches_nothing(server, cli):
    assert cli("query", f"SELECT * FROM <{server}> {{ ?a ?b ?c }}", "-f", "json").json["rows"] == []


def test_a_projects_own_rule_is_checked_alike(server, planted, cli):
    planted({"rules/far.rq": f"# title: t\n# severity: note\nSELECT * {{ SERVICE <{server}> {{ ?a ?b ?c }} }}"})
    assert cli("chains").refusal.startswith("rules/far.rq:3: SERVICE is not allowed")


def test_a_misspelt_word_does_not_pass_for_an_empty_answer(planted, cli):
    query = "SELECT * { ?silence gl:flowTo ?impact } # gl:other"
    hint = "gl:flowTo is not in the vocabulary; did you mean 'flowsTo'?"
    assert cli("query", query).err == f"graphlens: query: {hint}\n"
    planted({"rules/own.rq": f"# title: t\n# severity: note\n{query}"})
    assert cli("chains", "-f", "json").json["coverage"]["notes"] == [f"rules/own.rq: {hint}"]


def test_explain_lists_the_vocabulary(cli):
    assert re.search(r"gl:Mirror +Local state", cli("explain", "--vocabulary").out)
    assert "flowsTo" in [word["name"] for word in cli("explain", "--vocabulary", "-f", "json").json["words"]]


def test_the_word_service_is_harmless_elsewhere(cli):
    query = 'SELECT ?service { BIND("Order service" AS ?service) } # SERVICE'
    assert cli("query", query, "-f", "json").json["rows"] == [{"service": "Order service"}]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("bad.rq", "bad.rq:3: syntax error in '?a ?b .'"),
        ("missing.rq", "missing.rq: No such file"),
        ("SELECT * {\n ?a x:b ?c\n\n}", "query:2: syntax error in '?a x:b ?c': unknown prefix"),
        ("SELECT * { ?a foaf:name ?b }", "unknown prefix"),
        ("SELECT * { ?a ?b ?c", "a bracket has no partner"),
        ("ASK { FILTER(" + "!" * 9000 + "true) }", "at most 800 brackets and operators"),
        ("ASK {} #" + "x" * 20_000, "at most 20,000 characters"),
    ],
    ids=range(7),
)
def test_a_bad_query_is_refused(query, message, cli):
    assert message in cli("query", query).refusal


def test_an_answer_and_a_graph_have_limits(cli, monkeypatch):
    monkeypatch.setattr(store, "MOST_ROWS", 1000)
    assert "more than 1,000 rows" in cli("query", "SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }").refusal
    monkeypatch.setattr(store, "MOST_FACTS", 50)
    assert "grown past 50 facts" in cli("chains").refusal
