import re
import tomllib
from pathlib import Path

import pytest

import graphlens.audit
from graphlens.audit.checks import all_checks
from graphlens.audit.knowledge import table
from graphlens.graph.store import Graph
from graphlens.graph.vocabulary import misspellings
from graphlens.resources import ONTOLOGIES
from graphlens.rules.catalog import all_rules
from tests.audit.live_cases import LIVE
from tests.audit.research_cases import COLLECT_AND_SCORE, RECORDS

CASES = LIVE | COLLECT_AND_SCORE | RECORDS
EACH = [
    pytest.param(name, status, files, id=f"{name}-{status}-{number}")
    for name, statuses in CASES.items()
    for status, projects in statuses.items()
    for number, files in enumerate(projects)
]


@pytest.mark.parametrize(("name", "status", "files"), EACH)
def test_a_check_gives_its_status(checked, name, status, files):
    result = checked(name, files)
    assert result.status != "PASS" if status == "decoy" else result.status == status, result.observations
    if status in ("PASS", "FAIL"):
        assert all(each.places for each in result.shown)


def test_every_check_has_a_case_that_is_sound_and_one_that_is_not():
    assert CASES.keys() == {check.name for check in all_checks()}
    for name, statuses in CASES.items():
        assert statuses.keys() & {"PASS", "N/A"} and statuses.keys() & {"FAIL", "WARN", "REVIEW"}, name


def test_every_error_class_has_a_check():
    assert {check.error_class for check in all_checks()} - {""} == table("classes")["classes"].keys()


def test_the_checks_name_only_rules_and_words_that_exist():
    named = {rule.partition("/")[0] for check in all_checks() for rule in check.rules}
    assert named - {rule.name for rule in all_rules()} == {"*"}
    assert [found for check in all_checks() for found in misspellings(check.query, Graph())] == []


def test_every_kind_of_name_that_the_audit_asks_about_is_listed_and_the_reverse():
    """A kind of the source's that is gone would match nothing, without a word."""
    code = "".join(path.read_text() for path in Path(graphlens.audit.__file__).parent.rglob("*.py"))
    tables = tomllib.loads((ONTOLOGIES / "source" / "words.toml").read_text())
    asked = re.findall(rf'"({"|".join(tables)})\.(\w+)"', code)
    assert asked and [kind for kind in asked if kind[1] not in tables[kind[0]]] == []
    assert [kind for kind in table("words") if f'"{kind}"' not in code] == []
