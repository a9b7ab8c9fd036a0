import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from graphlens.audit.results import STAGES
from tests.audit.executors import INERT, RUN, experiment, ledger, sheet, stamp, ts_trader

SAMPLES = Path(__file__).parents[2] / "samples"
AS_OF = "--as-of", "2026-04-16T12:00"
SIGNED = "--by", "A. Reader", "--why", "the caller restarts it"
UNSURE = ts_trader(start="try { await venue.fetchBalance(); } catch {}")


@pytest.fixture
def twin(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "executor-repaired", tmp_path / "twin"))


def check(outcome, name):
    return next(each for each in outcome.json["checks"] if each["check"] == name)


def test_the_faulty_sample_is_blocked_and_passes_no_gate(cli):
    outcome = cli("audit", SAMPLES / "executor", "-f", "json")
    assert (outcome.status, outcome.json["verdict"]) == (1, "BLOCKED")
    assert [gate["passed"] for gate in outcome.json["gates"].values()] == [False] * 4
    assert outcome.json["fix_plan"][0]["check"] == "verified-cancel"
    severities = [each["severity"] for each in outcome.json["fix_plan"]]
    assert severities == sorted(severities, key=["critical", "warning", "note"].index)


def test_its_twin_is_clean_and_passes_every_gate(cli):
    outcome = cli("audit", SAMPLES / "executor-repaired", "-f", "json")
    assert (outcome.status, outcome.json["verdict"], outcome.json["fix_plan"]) == (0, "CLEAN", [])
    assert {stage: gate["passed"] for stage, gate in outcome.json["gates"].items()} == dict.fromkeys(STAGES, True)
    assert outcome.json["tear_sheets"][0]["sortino_grade"] == "B"
    for each in outcome.json["checks"]:
        assert all(seen["places"] if each["status"] == "PASS" else seen["text"] for seen in each["evidence"])


def test_a_missing_stamp_is_outstanding_and_holds_the_live_gate_alone(cli, twin):
    Path("research/evidence/prosecution-dip.md").unlink()
    outcome = cli("audit", "-f", "json")
    assert (outcome.status, outcome.json["verdict"]) == (0, "INCONCLUSIVE")
    assert [gate["blocked_by"] for gate in outcome.json["gates"].values()] == [[], [], [], ["outside-review"]]
    assert (cli("audit", "--stage", "promote").status, cli("audit", "--stage", "live").status) == (0, 1)


def test_as_of_moves_the_review_clock(cli, twin):
    outcome = cli("audit", "--as-of", "2026-04-18", "-f", "json")
    assert (outcome.json["verdict"], check(outcome, "daily-review")["status"]) == ("CONCERNS", "WARN")


def test_a_hurdle_lowers_the_grade(cli, twin):
    outcome = cli("audit", "--stage", "promote", "--hurdle", "0.2", "-f", "json")
    assert (outcome.status, outcome.json["passed"]) == (1, False)
    assert check(outcome, "sortino-promote-bar")["status"] == "FAIL"


def test_a_gate_with_nothing_to_judge_is_not_passed(cli, project):
    project(INERT)
    assert [cli("audit", "--stage", stage).status for stage in STAGES] == [1] * 4


def test_the_report_has_its_parts_in_order(cli, project):
    project(ts_trader())
    headings = re.findall(r"^## (\w+)", cli("audit", "-f", "markdown").out, re.MULTILINE)
    parts = "Summary Executor Machine Error Statistical Operational Adversarial Experiment Fix Verdict"
    assert headings[:10] == parts.split()


def test_the_report_leads_with_the_worst_and_folds_what_does_not_apply(cli):
    report = cli("audit", SAMPLES / "executor", "-f", "markdown").out
    checks = cli("audit", SAMPLES / "executor", "-f", "json").json["checks"]
    shown, folded = report.split("<details>")
    assert "| 1 | CRITICAL | A failed cancel" in shown.partition("## Executor Inventory")[0]
    assert "| N/A |" not in shown and "**N/A**" not in shown
    assert {each["status"] for each in checks} > {"N/A"}
    for each in checks:
        assert f"`{each['check']}`" in (folded if each["status"] == "N/A" else shown)


def test_save_never_overwrites_and_its_reports_change_nothing(cli, project):
    project(ts_trader())
    cli("audit", "--save", *AS_OF)
    first = Path("research/audit-2026-04-16.md").read_text()
    assert "audit-2026-04-16-2.md" in cli("audit", "--save", *AS_OF).err
    assert (
        Path("research/audit-2026-04-16.md").read_text() == Path("research/audit-2026-04-16-2.md").read_text() == first
    )
    assert "(../bot.ts#L1)" in first


def test_nothing_is_written_through_a_link_that_leads_out(cli, project, tmp_path):
    project(UNSURE)
    (tmp_path / "elsewhere").mkdir()
    Path("research").symlink_to(tmp_path / "elsewhere")
    assert "leads out" in cli("audit", "--save").refusal
    assert "leads out" in cli("audit", "--sign-off", "credential-preflight", *SIGNED).refusal
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_sign_off_closes_a_review_until_the_cited_code_changes(cli, project):
    project(UNSURE)
    bot = Path("bot.ts")

    def preflight(*options):
        return check(cli("audit", "-f", "json", *AS_OF, *options), "credential-preflight")

    assert preflight()["awaits_review"]
    signed = preflight("--sign-off", "credential-preflight", *SIGNED)
    assert (signed["status"], signed["sign_off"]["by"]) == ("PASS", "A. Reader")
    bot.write_text("// moved down\n\n" + bot.read_text().replace("> 100", "> 200"))
    assert preflight()["status"] == "PASS"
    bot.write_text(bot.read_text().replace("catch {}", "catch { await sleep(1); }"))
    assert (preflight()["status"], preflight()["sign_off"]["lapsed"]) == ("REVIEW", True)
    assert "has lapsed" in cli("audit").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--stage", "lve"], "did you mean 'live'"),
        (["--as-of", "yesterday"], "is not a date"),
        (["bot.ts"], "name the folder"),
        (["--sign-off", "credential-preflight"], "takes all of"),
        (["--sign-off", "credential-prefligt", *SIGNED], "did you mean 'credential-preflight'"),
        (["--sign-off", "shutdown", *SIGNED], "is FAIL, and only a REVIEW"),
        (["--sign-off", "outside-review", *SIGNED], "only the outside reviewers"),
        (["-o", "experiments/dip.md"], "is an input"),
    ],
)
def test_bad_usage_is_refused(cli, project, options, cause):
    project(UNSURE | experiment())
    assert cause in cli("audit", *options).refusal
    assert not Path("research").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"version": 1,\n"sign_offs": {,}}', ":3: not JSON"),
        ('{"version": 2}', ":1: this graphlens reads sign-offs of version 1"),
        ('{"version": 1, "sign_offs": {\n"shutdown": {"by": " "}}}', ":2: a sign-off has by"),
    ],
)
def test_broken_sign_offs_are_refused_and_kept(cli, project, content, cause):
    project(UNSURE | {"research/audit-signoffs.json": content})
    assert f"audit-signoffs.json{cause}" in cli("audit", "--sign-off", "credential-preflight", *SIGNED).refusal
    assert Path("research/audit-signoffs.json").read_text() == content


def test_a_projects_text_stays_text(cli, project):
    hostile = "<script>|\x1b[2J"
    project(experiment("active-edge", body=f"[x](evidence/{hostile})") | sheet(evidenceGrade=hostile) | stamp(hostile))
    markdown, text = cli("audit", "-f", "markdown").out, cli("audit").out
    assert "script" in markdown and "<script" not in markdown.replace("\\<", "")
    assert "script" in text and "\x1b" not in markdown + text


def test_the_tear_sheet_that_the_ledger_command_writes_is_understood(cli, twin):
    run = Path("research/evidence/dip/2026-04-01")
    cli("ledger", run / "trades.csv", "-o", run / "tearsheet.json")
    statuses = {each["status"] for each in cli("audit", "-f", "json").json["checks"] if each["class"] == "18"}
    assert statuses == {"PASS"}


def test_sweeps_count_and_classifier_output_does_not(cli, project):
    project(INERT | ledger(1, -1) | experiment() | {RUN + "scan.json": (SAMPLES / "signals/scan.json").read_bytes()})
    report = cli("audit", "-f", "json", *AS_OF).json
    assert list(report["signals"]) == [RUN + "scan.json"]
    assert "scan.json" not in json.dumps(report["fix_plan"])
    assert "## Classifier Output" in cli("audit", "-f", "markdown").out
    assert "fill_probability" in cli("audit", SAMPLES / "sensitivity", "-f", "markdown").out
    swept = cli("audit", SAMPLES / "sensitivity", "-f", "json").json
    assert swept["sensitivity"] and "execution-assumptions" in {each["check"] for each in swept["fix_plan"]}


def test_the_report_does_not_depend_on_the_hash_seed(tmp_path):
    def report(seed):
        command = [
            sys.executable,
            "-c",
            "from graphlens.cli import main; main()",
            "audit",
            "-f",
            "json",
            "--no-cache",
            *AS_OF,
        ]
        return subprocess.run(command, cwd=tmp_path, env={"PYTHONHASHSEED": seed}, capture_output=True).stdout

    shutil.copytree(SAMPLES / "executor/src", tmp_path / "src")
    assert report("1") == report("2") != b""
