import pytest

from graphlens.audit.checks import all_checks
from graphlens.audit.knowledge import table
from graphlens.graph.store import Graph
from graphlens.graph.vocabulary import misspellings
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
