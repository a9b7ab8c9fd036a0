"""The corpus command, on a corpus of two repositories that the test makes."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.corpus.judging import Drawn, draw
from benchmarks.corpus.labels import HALVES, Target, half_of, load_targets
from benchmarks.corpus.running import Finding, Step

BOT = """import ccxt

venue = ccxt.kraken()
orders = {}


def place(symbol):
    order = venue.create_order(symbol, "limit", "buy", 1, 100)
    orders[order["id"]] = order


def withdraw(order_id):
    try:
        venue.cancel_order(order_id)
    except Exception as error:
        print(error)
    del orders[order_id]


def tick(symbol):
    for order_id in list(orders):
        withdraw(order_id)
    place(symbol)



def idle():
    pass
"""
REPOSITORIES = {"open": ("plain/bot", "shown.py"), "sealed": ("veiled/bot", "hidden.py")}


@pytest.fixture
def measure(tmp_path):
    for half, (repo, file) in REPOSITORIES.items():
        clone = tmp_path / "repos" / repo.replace("/", "+")
        clone.mkdir(parents=True)
        (clone / file).write_text(BOT)
        git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *arguments], check=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        common = {"repo": repo, "commit": commit, "root": ".", "lang": "py", "rule": "swallowed-error", "why": "Why."}
        found, nowhere = {"file": file, "lines": [15, 16]}, {"file": file, "lines": [28, 28]}
        labels = [
            common | {"verdict": "fault", "origin": {"file": file, "lines": [14, 14]}, "silence": found},
            common | {"verdict": "fault", "origin": nowhere, "silence": nowhere},
            common | {"verdict": "safe", "silence": nowhere},
        ]
        (tmp_path / half).mkdir()
        (tmp_path / half / "source.jsonl").write_text("\n".join(map(json.dumps, labels)))
        (tmp_path / half / "documents.jsonl").touch()
        (tmp_path / half / "document-graphs.jsonl").touch()

    def run(*arguments):
        places = ["--repos", tmp_path / "repos", "--labels", tmp_path, "--keep", tmp_path / "runs", "--reuse"]
        command = [sys.executable, "-m", "benchmarks.corpus", *places, *arguments]
        done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
        return done.returncode, "\n".join(" ".join(line.split()) for line in (done.stdout + done.stderr).splitlines())

    return run


def test_both_halves_are_counted_and_only_the_open_one_is_named(measure):
    status, out = measure("--misses", "--unlabelled", "--draw", "5", "--rewrites", "rename_locals")
    assert status == 0
    assert "faults found 1/2 (50%) 1/2 (50%)" in out
    assert "look-alikes flagged 0/1 (0%) 0/1 (0%)" in out
    assert "origins recognised 1/2 (50%) 1/2 (50%)" in out
    assert "MISSED swallowed-error py [origin not recognised]" in out
    assert "shown.py:28" in out
    assert "veiled" not in out and "hidden.py" not in out


def test_a_sealed_repository_cannot_be_singled_out(measure):
    assert measure("--repo", "veiled")[0] == 2
    assert measure("--half", "sealed", "--misses")[0] == 2


def test_a_missing_clone_is_a_failed_run_whose_faults_are_missed(measure, tmp_path):
    (tmp_path / "repos/veiled+bot").rename(tmp_path / "elsewhere")
    _, out = measure("--half", "sealed")
    assert "failed runs 1/1 (100%)" in out and "faults found 0/2 (0%)" in out
    assert "veiled" not in out


def test_a_bad_label_is_refused_with_its_line(measure, tmp_path):
    (tmp_path / "open/documents.jsonl").write_text('\n{"repo": "a/b"}\n')
    status, out = measure()
    assert status == 2 and "documents.jsonl:2: Object missing required field" in out


def test_a_verdict_is_kept_and_not_asked_for_again(measure, tmp_path):
    drawing = ("--half", "open", "--rule", "swallowed-error", "--draw", "5", "--judge", tmp_path / "judge")
    assert "still to be judged 1" in measure(*drawing)[1]
    [question] = (tmp_path / "judge/open").iterdir()
    assert "venue.cancel_order(order_id)" in question.read_text()
    question.write_text("verdict: maybe\nwhy: Unsure.\n")
    assert measure(*drawing)[0] == 2
    question.write_text("verdict: real\nwhy: The order is forgotten.\n")
    measure(*drawing)
    question.unlink()
    assert "real 1/1 (100%)" in measure(*drawing)[1]
    assert not question.exists()


def test_a_draw_is_capped_for_each_repository_and_survives_the_loss_of_other_findings():
    def finding(repo, line):
        steps = [Step("silence", "a.py", line, "")]
        target = Target("open", repo, "0" * 40, ".", is_document=False, seen=False)
        return Drawn(target, Finding("swallowed-error", "warning", "high", "", [], steps))

    findings = [finding(f"owner/{repo}", line) for repo in range(6) for line in range(30)]
    sample = draw(findings, 20, "1")
    assert len(sample) == 20 and max(Counter(each.target.repo for each in sample).values()) == 4
    assert draw([*findings[::-2], *sample], 20, "1") == sample != draw(findings, 20, "2")


def test_the_shipped_halves_share_no_repository():
    opened, sealed = ({target.repo.lower() for target in load_targets(half)} for half in HALVES)
    # Counts, so that a failure prints no sealed name.
    shared, misplaced = len(opened & sealed), len([repo for repo in sealed if half_of(repo) != "sealed"])
    assert (shared, misplaced) == (0, 0)
