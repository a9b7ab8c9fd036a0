import json
from pathlib import Path

import pytest

from tests.planted import SWEEP, VENUE

FILE = Path("graphlens-review.json")


def keep(**content):
    FILE.write_text(json.dumps({"version": 1, **content}, indent=2))


def first(cli, rule="lost-cancel"):
    return next(each for each in cli("chains", "-f", "json").json["findings"] if each["rule"] == rule)


def mark(cli, **said):
    found = first(cli)
    keep(marks={found["fingerprint"]: {"pin": found["pin"], "title": found["title"], **said}})


def test_a_false_alarm_stays_as_a_note_and_is_counted(planted, cli):
    planted()
    mark(cli, status="false-alarm", reason="the caller checks", by="Ana")
    found = first(cli)
    assert (found["severity"], found["found_severity"], found["mark"]["stale"]) == ("note", "critical", False)
    text = cli("chains").out
    assert "False alarm, says Ana (found as critical): the caller checks" in text
    assert "CONCERNS" in text and "findings lowered by a person: 1" in text


def test_a_mark_holds_when_its_code_moves(planted, cli):
    planted()
    mark(cli, status="real", severity="warning")
    Path("src/venue.ts").write_text("// a comment\n\n" + VENUE)
    assert first(cli)["severity"] == "warning"


@pytest.mark.parametrize(
    ("file", "text"),
    [("venue", VENUE.replace("log.warn", "log.debug")), ("sweep", SWEEP.replace("delete(id)", "delete(id + 1)"))],
)
def test_a_mark_goes_stale_when_its_code_changes(planted, cli, file, text):
    planted()
    mark(cli, status="accepted", reason="rare")
    Path(f"src/{file}.ts").write_text(text)
    found = first(cli)
    assert (found["severity"], found["mark"]["stale"]) == ("critical", True)


def test_an_own_finding_follows_its_line_and_says_when_that_changes(planted, cli):
    planted()
    step = {"role": "silence", "file": "src/sweep.ts", "line": 4, "quote": "this.orders.delete(id);"}
    keep(findings=[{"title": "Gone too soon", "severity": "warning", "by": "Ana", "steps": [step]}])
    Path("src/sweep.ts").write_text("\n" + SWEEP)
    found = first(cli, "own-finding")
    assert (found["steps"][0]["line"], found["readers"], found["doubts"]) == (5, ["Ana"], [])
    for format in ("text", "markdown", "sarif", "html"):
        assert "Gone too soon" in cli("chains", "-f", format).out
    Path("src/sweep.ts").write_text(SWEEP.replace("delete(id)", "delete(key)"))
    assert first(cli, "own-finding")["doubts"][0].startswith("Stale")


def test_an_own_finding_shows_no_line_from_outside_the_project(planted, cli):
    (planted().parent / "private.txt").write_text("not for the report\n")
    steps = [{"role": "silence", "file": name, "line": 1} for name in ("src/sweep.ts", "../private.txt")]
    keep(findings=[{"title": "Mine", "severity": "note", "steps": steps}])
    assert "not for the report" not in cli("chains").out + cli("chains", "-f", "html").out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1,\n<<<<<<<', "json:2: not JSON"),
        ('{"version": 2}', 'json:1: this graphlens reads a review with "version": 1'),
        ('{"version": 1, "marks": {"a": {"pin": "",\n"status": "fine"}}}', "json:2: Invalid enum value 'fine'"),
        ('{"version": 1,\n\n"mraks": {}}', "json:3: Object contains unknown field `mraks`"),
        ('{"version": 1,\n"marks": {}, "marks": {}}', 'json:2: the key "marks" stands twice'),
        ('{"version": 1, "findings": [{"title": " "}]}', "json:1: The text is empty"),
        ('{"version": 1, "findings": [{"severity": "HIGH"}]}', "write one of critical, warning, note"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(planted, cli, text, cause):
    planted()
    FILE.write_text(text)
    assert cause in cli("chains").refusal
