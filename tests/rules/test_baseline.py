import json
from pathlib import Path

import pytest

from tests.planted import FILES, VENUE

ACCEPT = ("--baseline", "accepted.json", "--update-baseline")
CHECK = ("--baseline", "accepted.json", "--fail-on", "note")


def accepted():
    return [entry["rule"] for entry in json.loads(Path("accepted.json").read_text())["findings"]]


def test_accepted_findings_survive_moved_and_reindented_lines(planted, cli):
    folder = planted()
    cli("chains", *ACCEPT)
    (folder / "src/venue.ts").write_text("// a licence\n\n" + VENUE.replace("  ", "\t"))
    status, out, _ = cli("chains", *CHECK)
    assert status == 0
    assert "Not listed: 3 findings in the baseline." in out


def test_a_new_finding_fails(planted, cli):
    planted()
    cli("chains", "src", *ACCEPT)
    outcome = cli("chains", *CHECK, "-f", "json")
    assert outcome.status == 1
    assert [finding["rule"] for finding in outcome.json["findings"]] == ["one-bus", "booked-twice"]


def test_a_finding_that_has_grown_more_severe_is_new(planted, cli):
    folder = planted()
    cli("chains", *ACCEPT)
    (folder / "graphlens.toml").write_text(FILES["graphlens.toml"] + '[severities]\none-bus = "critical"\n')
    assert cli("chains", *CHECK).status == 1


def test_an_update_drops_what_was_mended_and_keeps_what_was_not_looked_at(planted, cli):
    folder = planted()
    cli("chains", *ACCEPT)
    (folder / "src/venue.ts").write_text(VENUE.replace("log.warn(error)", "throw error"))
    assert "No longer found: 1 finding" in cli("chains", "src", *CHECK).out
    cli("chains", "src", *ACCEPT)
    assert accepted() == ["booked-twice", "one-bus"]


def test_an_update_accepts_only_the_rules_that_were_asked_for(planted, cli):
    planted()
    cli("chains", "--rule", "one-bus", *ACCEPT)
    cli("chains", "--rule", "booked-twice", *ACCEPT)
    assert accepted() == ["booked-twice", "one-bus"]


def test_the_baseline_holds_from_any_folder_of_a_checkout(planted, cli, monkeypatch):
    planted({".git/HEAD": ""})
    cli("chains", *ACCEPT)
    monkeypatch.chdir("src")
    assert cli("chains", "--baseline", "../accepted.json", "--fail-on", "note").status == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": 3}', "a baseline of version 3"),
        ('{"version": 1, "fin', "not a baseline"),
        ("[]", "not a baseline"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused_and_left_alone(content, message, planted, cli):
    folder = planted({"accepted.json": content})
    assert message in cli("chains", *ACCEPT).refusal
    assert (folder / "accepted.json").read_text() == content


def test_a_missing_baseline_is_not_an_empty_one(planted, cli):
    planted()
    assert "no such baseline" in cli("chains", *CHECK).refusal


def test_a_failed_write_leaves_the_old_baseline_and_no_draft(planted, cli, monkeypatch):
    folder = planted()
    cli("chains", "src", *ACCEPT)
    before = sorted(folder.iterdir())

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", fail)
    assert "No space left" in cli("chains", *ACCEPT).refusal
    assert (accepted(), sorted(folder.iterdir())) == (["lost-cancel"], before)
