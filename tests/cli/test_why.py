import pytest

BOT = """\
import ccxt

exchange = ccxt.kraken({"secret": "hunter-two"})
orders = {}
# no instruction


def withdraw(order_id):
    try:
        exchange.cancel_order(order_id, "BTC/USD")
        return True
    except ccxt.BaseError:
        return False


def careless(order_id):
    withdraw(order_id)
    del orders[order_id]


def careful(order_id):
    if not withdraw(order_id):
        return
    del orders[order_id]
    mystery.poke(order_id)
"""


@pytest.fixture(autouse=True)
def bot(project):
    project({"bot.py": BOT, "notes.txt": "nothing\n"})


def why(cli, line):
    return cli("why", f"bot.py:{line}", "-f", "json").json


def failures(data):
    return [each for each in data["endings"] if each["handler"]]


def test_a_reported_write_shows_its_endings_consequences_and_finding(cli):
    data = why(cli, 18)
    assert [(each["target"], each["is_mirror"], each["claim"]) for each in data["writes"]] == [("orders", True, "gone")]
    assert {(each["arrives"], each["this_line"], each["handler"]) for each in failures(data)} == {
        ("returns False", "unverified", "bot.py:12")
    }
    assert {(each["origin"][0], each["impact"][0]) for each in data["consequences"]} == {("bot.py:10", "bot.py:18")}
    assert [each["roles"] for each in data["findings"]] == [["impact"]]


def test_a_safe_write_shows_the_test_that_keeps_failures_from_it(cli):
    data = why(cli, 24)
    assert {each["this_line"] for each in failures(data)} == {"skipped"}
    assert {(test["line"], test["holds"]) for each in failures(data) for test in each["settles"]} == {(22, True)}
    assert data["findings"] == []


def test_a_call_is_recognised_linked_or_neither(cli):
    (library,), (own,), (unknown,) = (why(cli, line)["calls"] for line in (10, 17, 25))
    assert library["recognised"][0].startswith("cancel")
    assert own["links"] == ["withdraw() at bot.py:8 (call)"]
    assert (unknown["links"], unknown["recognised"]) == ([], [])
    assert "neither linked nor recognised" in cli("why", "bot.py:25").out


def test_the_function_is_listed_with_its_summary(cli):
    (function,) = why(cli, 10)["functions"]
    assert "cancels" in function["traits"]
    assert function["callers"] == ["bot.py:17 (call)", "bot.py:22 (call)"]
    assert "line 11 returns True" in function["exits"]
    marked = [line for line in cli("why", "./bot.py:10").out.splitlines() if line.startswith("  >")]
    assert any("call cancel_order" in line and "on error to" in line for line in marked)


def test_the_line_that_defines_a_function_shows_that_function(cli):
    assert [each["name"] for each in why(cli, 21)["functions"]] == ["careful() at bot.py:21"]


@pytest.mark.parametrize("format", ["text", "json"])
def test_texts_in_the_code_are_not_shown(cli, format):
    out = cli("why", "bot.py:3", "-f", format).out
    assert "kraken" in out
    assert "hunter" not in out


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("bot.py", "is not FILE:LINE"),
        ("bot.py:0", "is not FILE:LINE"),
        ("bot.py:²", "is not FILE:LINE"),
        ("gone.py:3", "there is no such file"),
        ("bot.py:999", "the file has no such line"),
        ("notes.txt:1", "was not followed"),
    ],
)
def test_a_wrong_place_is_refused(cli, place, cause):
    assert cause in cli("why", place).refusal
