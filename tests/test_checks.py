"""Runs each file of `tests/checks`: one command on a few files, and what it must give.

A check has a header (`why`, `before`, `run`, `expect`) and then its files, each under `=== name`. `before` and `run`
are shell commands. `expect` is Python over `status`, `out`, `err`, `report` (the JSON that was printed), `verdict`,
`findings` (less notes), `rules` and `gaps`.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import Outcome

FOLDER = Path(__file__).parent / "checks"
CHECKS = sorted(FOLDER.rglob("*.txt"))
PLAIN_COMMAND = re.compile(r"graphlens [^;&|<>$`*]*")


def perform(command, cli):
    """Steps that are plain `graphlens` commands run in this process, which spares its start. The rest take a shell."""
    steps = command.split(" && ")
    if not any(map(PLAIN_COMMAND.fullmatch, steps)) or re.search(r"\$\(|\bcd ", command):
        steps = [command]
    for step in steps:
        if PLAIN_COMMAND.fullmatch(step):
            outcome = cli(*shlex.split(step)[1:])
        else:
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            done = subprocess.run(["bash", "-c", step], env=os.environ | {"PATH": path}, capture_output=True, text=True)
            outcome = Outcome(done.returncode, done.stdout, done.stderr)
        if outcome.status:
            break
    return outcome


@pytest.mark.skipif(os.name != "posix", reason="checks are written for a POSIX shell")
@pytest.mark.parametrize("path", CHECKS, ids=lambda path: path.relative_to(FOLDER).with_suffix("").as_posix())
def test_check(path, project, cli):
    head, *parts = re.split(r"^=== (.+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    header = dict(re.findall(r"^(\w+): *(.*)$", head, flags=re.MULTILINE))
    project({name.strip(): body.encode() for name, body in zip(parts[::2], parts[1::2], strict=True)})
    if "before" in header:
        prepared = perform(header["before"], cli)
        assert prepared.status == 0, prepared
    status, out, err = perform(header.get("run", "graphlens chains --format json"), cli)
    report = json.loads(out) if out.startswith("{") else {}
    findings = [each for each in report.get("findings", []) if each["severity"] != "note"]
    names = {"status": status, "out": out, "err": err, "report": report, "verdict": report.get("verdict")}
    names |= {"findings": findings, "rules": [each["rule"] for each in findings]}
    names |= {"gaps": report.get("coverage", {}).get("gaps", [])}
    assert "Traceback" not in err
    assert eval(header["expect"], names), f"{header['why']}\nexit {status}\n{err}\n{out[:3000]}"
