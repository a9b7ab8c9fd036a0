"""A second reader's answer: its check, and the findings that the same queries make of it."""

from pathlib import Path

import msgspec
import pytest

from graphlens import documents
from graphlens.documents.asking import Answer, check, instructions
from graphlens.documents.vocabulary import GUARDS
from graphlens.graph.store import Graph
from graphlens.project.files import find_project
from graphlens.project.lines import Lines
from graphlens.rules.catalog import rules_for
from graphlens.rules.runner import run_rules
from graphlens.settings import load_settings

TEXT = """# Payouts

The **Payer** has another go at the Bank. It is patient.
The Bank honours whatever it is handed.
Each go bears one and the same ticket.
"""


def answer(kind="effect_retry", **changes):
    step = {"kind": kind, "at": [3, "Payer has another go"], "parts": ["Payer", "Bank"], "harm": "money"}
    step |= {"stated": True, "suffers": [4, "honours whatever"]} | changes
    return msgspec.convert({"components": ["Payer", "Bank"], "flows": [["Payer", "Bank", 3]], "steps": [step]}, Answer)


def guard(kind, covers):
    return [{"kind": kind, "at": [5, "the same ticket"], "covers": covers}]


@pytest.fixture
def findings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def find(given, text=TEXT, settings=""):
        Path("design.md").write_text(text, encoding="utf-8")
        Path("graphlens.toml").write_text(settings, encoding="utf-8")
        graph, roots = Graph(), [Path("design.md")]
        reading = check(given, "design.md", text, "a model").reading
        documents.read(find_project(roots, load_settings(roots)), graph, [reading])
        return run_rules(rules_for("documents"), graph, Lines())

    return find


def test_an_unguarded_step_is_a_finding_in_the_documents_own_words(findings):
    [finding] = findings(answer())
    assert (finding.rule, finding.severity, {*finding.components}) == ("unsafe-retry", "critical", {"Payer", "Bank"})
    assert (finding.step("silence").line, finding.step("silence").text) == (3, "The Payer has another go at the Bank.")
    assert finding.step("impact").line == 4


@pytest.mark.parametrize("kind", GUARDS)
def test_each_kind_of_step_gives_one_finding_until_it_has_one_of_its_guards(kind, findings):
    assert [each.severity != "note" for each in findings(answer(kind))] == [True]
    for name in GUARDS[kind]:
        left = [each.severity for each in findings(answer(kind, guards=guard(name, "this")))]
        assert left == (["warning"] if name == "total_cap" else [])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"harm": "work"}, [("warning", "medium")]),
        ({"harm": "minor"}, []),
        ({"stated": False}, [("note", "medium")]),
        ({"suffers": None}, [("note", "medium")]),
        ({"guards": guard("stable_key", "other")}, [("critical", "medium")]),
        ({"guards": guard("stable_key", "planned")}, [("critical", "high")]),
        ({"guards": guard("stable_key", "unsure")}, [("note", "low")]),
    ],
)
def test_harm_and_evidence_set_the_severity(changes, expected, findings):
    assert [(each.severity, each.confidence) for each in findings(answer(**changes))] == expected


@pytest.mark.parametrize("at", [[4, "Payer has another go"], [3, "words that are not there"], [0, "Payouts"], [3, "a"]])
def test_a_step_whose_quote_is_not_on_its_line_is_dropped_and_counted(at):
    reading, dropped = check(answer(at=at), "design.md", TEXT, "a model")
    assert (reading.steps, dropped) == ((), 1)


def test_invented_components_flows_kinds_and_guards_are_dropped():
    lying = msgspec.structs.replace(
        answer(guards=[*guard("outbox", "this"), {"kind": "stable_key", "at": [3, "has a key"], "covers": "this"}]),
        components=("Payer", "Risk Gate"),
    )
    reading, dropped = check(lying, "design.md", TEXT, "a model")
    assert ([part.name for part in reading.parts], reading.flows, dropped) == (["Payer"], (), 4)
    assert (reading.steps[0].parts, reading.steps[0].guards) == (("Payer",), ())
    assert check(answer("mishap"), "design.md", TEXT, "a model").reading.steps == ()


PLAINLY = TEXT.replace("has another go at the Bank", "has another go: on a timeout it resends the transfer to the Bank")
PLAINLY = PLAINLY.replace("one and the same ticket", "a date")


def test_a_finding_of_both_readers_is_one(findings):
    assert [each.severity for each in findings(answer(), PLAINLY)] == ["critical"]


@pytest.mark.parametrize("given", [answer(harm="minor"), Answer((), (), ())], ids=["played down", "left out"])
def test_a_second_reader_can_lower_an_offline_finding_and_never_erase_it(given, findings):
    [finding] = findings(given, PLAINLY)
    assert (finding.severity, finding.doubts) == ("note", ["The second reader, a model, does not report this."])


@pytest.mark.parametrize("fact", ['says = "stable_key"\ncomponent = "Payer"', 'says = "effect_retry"\nholds = false'])
def test_the_settings_outrank_a_second_reader(fact, findings):
    assert findings(answer(), settings=f"[[documents.facts]]\n{fact}\n") == []


def test_the_question_names_every_kind_and_its_example_is_an_answer():
    text = instructions()
    assert all(f"`{kind}`: " in text for step, guards in GUARDS.items() for kind in (step, *guards))
    assert msgspec.json.decode(text[text.index("{") : text.rindex("}") + 1], type=Answer).steps
