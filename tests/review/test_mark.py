import json
import shutil
from pathlib import Path

import pytest

from tests.review.bot import BOT, findings

FILE = Path("graphlens-review.json")
SAMPLE = Path(__file__).parents[2] / "samples" / "executor"


@pytest.fixture(autouse=True)
def bot(project):
    return project({"bot.py": BOT})


def test_a_mark_is_set_changed_and_cleared(cli):
    def state():
        [found] = findings(cli, "swallowed-error")
        return found["severity"], found["mark"] and found["mark"]["status"]

    cli("mark", "accepted", "bot.py:16", "--reason", "a sweep follows", "--by", "Ana")
    assert state() == ("note", "accepted")
    assert "findings lowered by a person: 1" in cli("audit").out
    cli("mark", "real", "bot.py:16", "--severity", "warning")
    assert state() == ("warning", "real")
    cli("mark", "clear", "bot.py:16")
    assert state() == ("critical", None)
    assert Path("bot.py").read_text() == BOT


def test_marking_again_replaces_a_stale_mark(cli):
    cli("mark", "false-alarm", "bot.py:16", "--reason", "a sweep follows")
    Path("bot.py").write_text(BOT.replace("except Exception", "except BaseException"))
    assert findings(cli, "swallowed-error")[0]["mark"]["stale"]
    cli("mark", "false-alarm", "bot.py:16", "--reason", "it still does")
    assert [mark["reason"] for mark in json.loads(FILE.read_text())["marks"].values()] == ["it still does"]


def test_an_own_finding_is_added_reaches_the_audit_and_is_removed(cli):
    places = ("--silence", "bot.py:23: the reply is dropped", "--impact", "bot.py:24")
    added = cli("mark", "add", "Resting orders are forgotten", *places, "--severity", "critical", "-f", "json").json
    [found] = findings(cli, "own-finding")
    assert found["fingerprint"] == added["fingerprint"]
    assert [step["text"] for step in found["steps"]] == ["the reply is dropped", "orders.clear()"]
    assert "Resting orders are forgotten" in cli("audit").out
    cli("mark", "clear", added["fingerprint"])
    assert not findings(cli, "own-finding")


def test_the_file_holds_no_secret_of_a_cited_line(cli):
    cli("mark", "add", "A key in the source", "--origin", "bot.py:3")
    assert "Zq81xKd0" not in FILE.read_text()
    assert findings(cli, "own-finding")[0]["doubts"] == []


@pytest.mark.parametrize("how", ["mark", "comment"])
def test_a_chain_that_is_set_aside_does_not_come_back_from_the_document(cli, bot, how):
    shutil.copytree(SAMPLE, bot, dirs_exist_ok=True)
    Path("bot.py").unlink()
    if how == "mark":
        cli("mark", "accepted", "src/venue/gateway.ts:18", "--reason", "known")
    else:
        gateway = Path("src/venue/gateway.ts")
        gateway.write_text(
            gateway.read_text().replace("(error) {", "(error) { // graphlens: ignore[swallowed-error] known")
        )
    assert [each for each in findings(cli, "swallowed-error") if each["severity"] != "note"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("acepted", "bot.py:16"), "accepted"),
        (("accepted", "bot.py:16"), "--reason"),
        (("real", "bot.py:1"), "not the fingerprint"),
        (("real", "bot.py:16", "--severity", "dire"), "--severity"),
        (("clear", "bot.py:16"), "no mark"),
        (("add", "Mine"), "at least one of"),
        (("add", "Mine", "--silence", "bot.py"), "not FILE:LINE"),
        (("add", "Mine", "--silence", "bot.py:99"), "no text on line 99"),
        (("add", "Mine", "--silence", "other.py:1"), "not among the analysed files"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(cli, arguments, cause):
    assert cause in cli("mark", *arguments).refusal
    assert not FILE.exists()


def test_a_broken_promise_goes_down_with_the_chain_that_breaks_it(cli, bot):
    shutil.copytree(SAMPLE, bot, dirs_exist_ok=True)
    assert [each["severity"] for each in findings(cli, "broken-claim")] == ["warning"]
    cli("mark", "false-alarm", findings(cli, "unsafe-retry")[0]["fingerprint"], "--reason", "the venue refuses it")
    assert [each["severity"] for each in findings(cli, "broken-claim")] == ["note"]
