"""A baseline accepts what it was shown, however that moves, and nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from tests.test_gaps import FILLS, GO, PYTHON

ACCEPT = ("chains", "--baseline", "accepted.json", "--update-baseline")
CHECK = ("chains", "--baseline", "accepted.json", "--fail-on", "warning", "--format", "json")
WRAPPER = """\
import ccxt
exchange = ccxt.binance()
open_orders = {}
def quietly(order_id):
    try:
        exchange.cancel_order(order_id, "BTC/USDT")
    except Exception as error:
        print(error)
"""


def callers(*names):
    return WRAPPER + "".join(f"def {name}(id):\n    quietly(id)\n    del open_orders[id]\n" for name in names)


def duplicates(count):
    return FILLS + "".join(f"2026-02-0{n + 1}T10:00:00Z,g{n},BTC-USD,buy,1,100\n" * 2 for n in range(count))


def test_a_new_impact_past_those_that_are_cited_is_new_and_is_cited(project, cli):
    project({"bot.py": callers(*"abcdefg")})
    cli(*ACCEPT)
    Path("bot.py").write_text(text := callers(*"abcdefgh"))
    (finding,) = cli(*CHECK).json["findings"]
    assert text.count("\n") in [step["line"] for step in finding["steps"] if step["role"] == "impact"]
    assert f"bot.py:{text.count(chr(10))}" in finding["remarks"][0]


def test_a_finding_that_is_mended_in_part_stays_accepted(project, cli):
    project({"bot.py": callers("a", "b")})
    cli(*ACCEPT)
    Path("bot.py").write_text(callers("b"))
    assert cli(*CHECK).status == 0


def test_a_faulty_row_past_those_that_are_cited_is_new(project, cli):
    project({"fills.csv": duplicates(7)})
    cli(*ACCEPT)
    Path("fills.csv").write_text(duplicates(8))
    assert "accepts 8 of these 9" in cli(*CHECK).json["findings"][0]["remarks"][0]


def test_one_faulty_row_does_not_stand_in_for_another(project, cli):
    project({"fills.csv": FILLS})
    cli(*ACCEPT)
    Path("fills.csv").write_text(FILLS.replace("f1", "f7"))
    assert cli(*CHECK).status == 1


def test_a_copy_in_another_folder_is_new(project, cli):
    project({"b/bot.py": PYTHON})
    cli(*ACCEPT)
    shutil.copytree("b", "a")
    assert [each["steps"][0]["file"] for each in cli(*CHECK).json["findings"]] == ["a/bot.py"]


def test_a_formatter_and_a_comment_change_nothing(project, cli):
    project({"bot.py": PYTHON})
    before = cli("chains", "-f", "json").json["findings"][0]["fingerprint"]
    spread = PYTHON.replace('(order_id, "BTC/USDT")', "(\n            order_id,\n            'BTC/USDT',\n        )")
    Path("bot.py").write_text(spread.replace("as error:", "as error:  # quotes expire"))
    assert cli("chains", "-f", "json").json["findings"][0]["fingerprint"] == before


def test_fingerprints_are_the_same_from_any_folder_outside_a_checkout(project, cli, monkeypatch):
    folder = project({"p/src/bot.py": PYTHON, "p/src/venue.go": GO})
    seen = set()
    for place, path in ((".", "p"), ("p", "."), ("p", "src"), ("p/src", "..")):
        monkeypatch.chdir(folder / place)
        report = cli("chains", path, "-f", "json").json
        seen.add(tuple(each["fingerprint"] for each in (*report["findings"], *report["coverage"]["gaps"])))
    assert [len(each) for each in seen] == [2]


@pytest.mark.parametrize("by", ["place", "fingerprint"])
def test_one_finding_can_be_accepted(by, project, cli):
    project({"a.py": PYTHON, "b.py": PYTHON.replace("def ", "def other_")})
    name = "a.py:7" if by == "place" else cli("chains", "-f", "json").json["findings"][0]["fingerprint"][:8]
    cli("chains", "--baseline", "accepted.json", "--accept", name)
    assert [each["steps"][0]["file"] for each in cli(*CHECK).json["findings"]] == ["b.py"]
    assert "not the fingerprint" in cli("chains", "--baseline", "accepted.json", "--accept", "a.py:1").refusal


def test_an_entry_of_version_1_accepts_one_finding_and_is_upgraded(project, cli):
    entry = {"file": "bot.py", "rule": "swallowed-error", "fingerprint": "65b10c5a81f43de3c2f6", "severity": "critical"}
    twice = PYTHON + PYTHON.partition("(order_id):\n")[2].replace("BTC", "ETH")
    project({"bot.py": twice, "accepted.json": json.dumps({"version": 1, "findings": [entry]})})
    outcome = cli(*CHECK)
    assert (outcome.status, outcome.json["left_out"]) == (1, {"baseline": 1})
    assert "version 1" in outcome.err
    cli(*ACCEPT)
    written = json.loads(Path("accepted.json").read_text())
    assert (written["version"], [bool(each["marks"]) for each in written["findings"]]) == (2, [True, True])
