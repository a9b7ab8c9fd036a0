"""The rules on whole overviews, on their own help and on many wordings."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from graphlens.rules.catalog import rules_for

HERE = Path(__file__).parent
SAMPLE = HERE.parents[1] / "samples/overview/overview.md"
#: Each chain of the sample, and words of the line that is its silence.
CHAINS = {
    "shared-resource": "One Tick Bus serves all users",
    "misattribution": "routes each fill back",
    "stale-reference": "cached for the life of the process",
    "precision-loss": "as floating-point numbers",
    "recovery-order": "in the background",
    "duplicate-replay": "replays the day's fills",
    "dual-source": "fully interchangeable",
    "startup-only-reconciliation": "At startup, the Reconciler",
    "stuck-latch": "into close-only mode",
    "identity-drift": "with its own table",
    "parallel-model": "keeps its own view",
    "silent-rejection": "Only approved signals",
    "invariant-conflict": "no order of any kind",
    "guard-bypass": "For a split",
}


def silences(analysis):
    found = (each for each in analysis.findings if each.severity != "note")
    return sorted((each.rule, step.line) for each in found for step in each.steps if step.role == "silence")


def test_the_sample_gives_its_fourteen_chains_and_none_of_its_look_alikes(review):
    text = SAMPLE.read_text(encoding="utf-8")
    analysis = review(text)
    found = [each for each in analysis.findings if each.severity != "note"]
    assert sorted(each.rule for each in found) == sorted(CHAINS)
    cited = [(rule, text.split("\n")[line - 1]) for rule, line in silences(analysis)]
    assert {rule for rule, line in cited if CHAINS[rule] in line} == set(CHAINS)
    assert all(each.question for each in analysis.findings)
    assert analysis.coverage.harmless == []


def test_an_isolation_finding_names_the_claim_and_marks_the_silent_hops(review):
    analysis = review(SAMPLE.read_text(encoding="utf-8"))
    [finding] = [each for each in analysis.findings if each.rule == "shared-resource"]
    assert finding.step("impact").text == "No user's failure or load affects another user."
    assert {"Tick Bus", "Broker Adapter"} <= set(finding.components)
    graph = analysis.graph
    silent = {(graph.text(e.start, "name"), graph.text(e.end, "name")) for e in graph.edges.values() if e.silent}
    assert ("Tick Bus", "Strategy Runner") in silent
    assert ("Strategy Runner", "Signal Filter") not in silent


def test_line_endings_a_bom_and_the_files_name_change_nothing(review, analyze):
    text = SAMPLE.read_text(encoding="utf-8")
    saved = analyze({"über uns/system overview.md": ("\ufeff" + text.replace("\n", "\r\n")).encode()})
    assert silences(saved) == silences(review(text))


def test_the_facts_are_the_same_whatever_the_hash_seed():
    script = "import graphlens, sys; sys.stdout.buffer.write(graphlens.analyze(sys.argv[1]).graph.ntriples().encode())"
    command = [sys.executable, "-c", script, str(SAMPLE)]
    outputs = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(outputs) == 1


@pytest.mark.parametrize("path", sorted((HERE / "overviews").glob("*.md")), ids=lambda path: path.stem)
def test_an_overview_in_other_words_has_most_of_its_chains_found_or_asked_about(path, review):
    findings = review(path.read_text(encoding="utf-8")).findings
    assert len(CHAINS.keys() & {each.rule for each in findings}) >= 11
    assert len(CHAINS.keys() & {each.rule for each in findings if each.severity != "note"}) >= 9


@pytest.mark.parametrize("rule", rules_for("documents"), ids=lambda rule: rule.name)
def test_the_help_is_true(rule, review):
    faulty, fixed = (f"# Design\n\n{text}" for text in re.findall(r"```markdown\n(.*?)```", rule.help, re.DOTALL))
    assert [each.rule for each in review(faulty).findings if each.severity != "note"].count(rule.name) == 1
    assert rule.name not in [each.rule for each in review(fixed).findings if each.severity != "note"]


@pytest.mark.parametrize("path", sorted((HERE / "wordings").glob("*.txt")), ids=lambda path: path.stem)
def test_each_wording_is_told_apart(path, rules):
    """A file is a document with two slots, then wordings: `!` a hazard, `+` a safeguard, `=` neither."""
    document, wordings = path.read_text(encoding="utf-8").split("\n----\n")
    lines = [(line[0], line[2:].replace("\\n", "\n")) for line in wordings.splitlines()]
    rule, wrong = path.stem.split("--")[0], []
    for mark, words in lines:
        hazard, more = (words, "") if mark == "!" else (lines[0][1], words)
        if (rule in rules(document.replace("{hazard}", hazard).replace("{more}", more))) == (mark == "+"):
            wrong.append(words)
    assert wrong == []


def test_the_examples_in_the_manual_work(review):
    manual = (HERE.parents[1] / "docs/documents.md").read_text(encoding="utf-8")
    query, settings = re.findall(r"```(?:sparql|toml)\n(.*?)```", manual, re.DOTALL)
    analysis = review(SAMPLE.read_text(encoding="utf-8"), settings)
    assert any("One Tick Bus" in row["shared"] and "another user" in row["claim"] for row in analysis.query(query))
    assert set(CHAINS) - {each.rule for each in analysis.findings if each.severity != "note"} == {"parallel-model"}
