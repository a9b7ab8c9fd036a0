import json
import random
import subprocess

import pytest

import graphlens
from graphlens.audit.auditing import audit
from graphlens.graph.store import Place
from graphlens.graph.vocabulary import words
from tests.audit.executors import INERT, RUN, SHEET, experiment, sheet, ts_collector
from tests.audit.test_command import SAMPLES

DOC = "experiments/dip.md"


@pytest.mark.parametrize(
    ("file", "content", "line", "cause"),
    [
        (RUN + "tearsheet.json", '{\n "calmar": 2,\n "sortino" 3\n}', 3, "not JSON"),
        (RUN + "score.json", "", 1, "not JSON"),
        (RUN + "session-summary.json", "[" * 100_000, 1, "nested too deeply"),
        (DOC, "---\nstatus: testing\nreviewed: [2026\nother: 1\n---\n", 3, "not YAML"),
        (DOC, "---\nstatus: testing\n# Dip\n", 1, "never closed"),
        (DOC, "# Dip\n", 1, "no front matter"),
        (DOC, "---\nreviewed: 2026-04-16\n---\n", 1, "no status"),
        (DOC, "---\nstatus: testing\nreviewed: 2026-13-45\n---\n", 3, "is not a date"),
    ],
    ids=range(8),
)
def test_a_broken_record_is_a_finding_with_its_file_and_line(checked, file, content, line, cause):
    (seen,) = checked("readable-records", INERT | {file: content}).observations
    assert (seen.status, seen.places) == ("FAIL", (Place(file, line),))
    assert cause in seen.text


def test_a_doc_as_windows_saves_it_reads_the_same(checked):
    saved = (
        '\ufeff---\r\nStatus: "Active Edge"\r\nreviewed: "2026-04-16"\r\n---\r\n## Trust checklist\r\n* [X] fees\r\n'
    )
    for name in ("status-accuracy", "daily-review"):
        assert checked(name, INERT | {DOC: saved.encode()}).status == "PASS"


def test_only_the_newest_sheet_of_each_living_variant_counts(checked):
    bad = json.dumps(SHEET | {"calmar": 0.1})
    older, other = RUN.replace("04-16", "03-01"), RUN.replace("dip", "fade")
    assert checked("calmar-bar", sheet() | {older + "tearsheet.json": bad}).status == "PASS"
    assert checked("calmar-bar", sheet() | {other + "tearsheet.json": bad}).status == "FAIL"
    assert (
        checked("calmar-bar", sheet() | {other + "tearsheet.json": bad} | experiment("dead", name="fade")).status
        == "PASS"
    )


def test_a_broken_sheet_does_not_fall_back_on_an_older_one(checked):
    files = sheet() | {RUN.replace("04-16", "04-17") + "tearsheet.json": "{"}
    assert checked("calmar-bar", files).status == "N/A"


def test_a_regimes_figure_is_not_the_runs(checked):
    regimes = {"calm": {"calmar": 5}, "wild": {"calmar": 6}}
    assert checked("calmar-bar", sheet(calmar=None, regimes=regimes)).status == "WARN"


def test_evidence_that_git_ignores_is_found(checked):
    assert checked("tear-sheet", sheet() | {".gitignore": "research/\n"}).status == "PASS"


def test_a_commit_stamps_the_data_until_the_collector_changes(project):
    folder = project(ts_collector() | {"data/quotes.jsonl": "{}\n"})
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "feed.ts"], ["commit", "-qm", "Collect"]):
        subprocess.run([*git, *step], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    def status(stamp):
        (folder / "data/manifest.json").write_text(json.dumps({"commit": stamp}))
        results = audit(graphlens.analyze(".", cache=False))[0].results
        return next(each.status for each in results if each.check.name == "collector-version")

    assert (status(commit), status("0" * 40)) == ("PASS", "REVIEW")
    (folder / "feed.ts").write_text(ts_collector(gate="if (!quote) return;")["feed.ts"])
    assert status(commit) == "WARN"


def test_any_json_gives_a_verdict_and_no_clean_one(audited):
    chance = random.Random(5)
    keys = [*SHEET, "params", "capital", "trades", "ci", "value", "p90", "survives", "sortinoGrade", ""]

    def anything(depth):
        if depth and chance.random() < 0.6:
            items = {chance.choice(keys): anything(depth - 1) for _ in range(chance.randrange(7))}
            return items if depth == 3 or chance.random() < 0.7 else list(items.values())
        return chance.choice([None, True, 0, -3, 1e308, 10**400, float("nan"), "", "B", "5% [", "1 [2, 3]"])

    for _ in range(15):
        files = {RUN + name: json.dumps(anything(3)) for name in ("tearsheet.json", "score.json")}
        assert audited(INERT | files).verdict == "BLOCKED"


@pytest.mark.parametrize("sample", ["executor", "executor-repaired"])
def test_every_word_of_the_audits_facts_is_described(sample):
    analysis = graphlens.analyze(SAMPLES / sample, cache=False)
    before = analysis.graph.terms()
    audit(analysis)
    assert analysis.graph.terms() - before - {word.name for word in words() if word.meaning} == set()
