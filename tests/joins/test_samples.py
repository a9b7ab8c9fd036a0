import subprocess
import sys
from pathlib import Path

import pytest

import graphlens
from graphlens.graph.vocabulary import misspellings
from graphlens.resources import QUERIES
from tests.joins.bots import cited, found

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture
def executor(monkeypatch):
    monkeypatch.chdir(SAMPLES / "executor")
    return graphlens.analyze(".", cache=False)


def test_the_executors_first_chain_runs_through_document_code_and_ledger(executor):
    chain = executor.findings[0]
    assert (chain.rule, chain.witnessed) == ("swallowed-error", True)
    assert {step.file.partition("/")[0] for step in chain.steps} == {"docs", "src", "ledgers"}
    assert cited(found(executor, "broken-claim", "joins"), "silence") == ["docs/overview.md:19"]


def test_the_repaired_executor_is_clean():
    analysis = graphlens.analyze(SAMPLES / "executor-repaired", cache=False)
    assert analysis.verdict == "CLEAN"
    assert analysis.findings == []
    assert analysis.graph.nodes("Document")


def test_no_link_misspells_a_word(executor):
    links = sorted((QUERIES / "joins" / "links").glob("*.rq"))
    assert links
    assert [each for link in links for each in misspellings(link.read_text("utf-8"), executor.graph)] == []


def test_one_kind_of_input_does_not_even_import_the_joins():
    script = "import graphlens, sys; graphlens.analyze(sys.argv[1]); assert 'graphlens.joins' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, SAMPLES / "executor" / "src"], check=True)
