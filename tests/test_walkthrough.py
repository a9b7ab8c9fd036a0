"""The audit of `docs/walkthrough.md`, run from the page."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def commands():
    """Each command of the page's consoles, with the lines that it is said to print."""
    page = (ROOT / "docs/walkthrough.md").read_text("utf-8")
    consoles = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    return [each.splitlines() for each in re.split(r"^\$ ", consoles, flags=re.MULTILINE)[1:]]


@pytest.fixture
def llm(tmp_path, monkeypatch):
    """A scripted reader under the name `llm`. Returns the file in which it logs its questions."""
    (tmp_path / "script.json").write_text("{}")
    program = tmp_path / "llm"
    reader = shlex.join([sys.executable, str(ROOT / "tests/review/reader.py"), str(tmp_path)])
    program.write_text(f"#!/bin/sh\nexec {reader}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "calls.jsonl"


@pytest.mark.skipif(sys.platform == "win32", reason="the page is written for a POSIX shell")
def test_the_walkthrough_ends_with_a_report_of_the_confirmed_findings(project, cli, llm, monkeypatch):
    shutil.copytree(ROOT / "samples", project({}) / "samples")
    for command, *shown in commands():
        program, *arguments = shlex.split(command)
        if program == "graphlens":
            status, out, err = cli(*arguments)
            assert status == 0, (command, err)
            printed = " ".join(f"{out} {err}".split())
            assert [line for line in shown if " ".join(line.split()) not in printed] == [], command
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            subprocess.run(command, shell=True, check=True)

    assert "sendProfit" in llm.read_text()
    assert cli("chains", "executor", "--format", "json").json["coverage"]["gaps"] == []
    assert not Path("executor/graphlens-review.json").exists()
    report = Path("report.html").read_text("utf-8")
    assert all(reason in report for reason in ("filled after such a cancel", "pays the profit out twice", "one market"))
