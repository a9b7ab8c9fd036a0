"""Which source the questions hold, in a project too large to show whole."""

import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from graphlens.rules.catalog import rules_for
from tests.review.bot import BOT, DESIGN, ON_DESIGN, chain, cite

DESKS = 24
VENUE = """\
import ccxt

exchange = ccxt.kraken()


def send(market, size):
    return exchange.create_market_buy_order(market, size)
"""
STOP = """\
import signal
import sys


def leave(number, frame):
    sys.exit(0)


signal.signal(signal.SIGTERM, leave)
"""


def sums(name, length, last):
    return f"def {name}(size):\n" + "".join(f"    size += {n}\n" for n in range(length)) + f"    return {last}\n\n\n"


def large_project():
    files = {"venue.py": VENUE, "stop.py": STOP}
    for n in range(DESKS):
        files[f"desk{n}.py"] = "from venue import send\n\n\n" + sums(f"enter{n}", 140, f'send("M{n}", size)')
        files[f"chart{n}.py"] = "".join(sums(f"draw{k}", 100, "size") for k in range(7))
    return files


def texts(folder):
    return [path.read_text() for path in sorted(Path(folder).glob("*.txt"))]


def answer_all(folder):
    for path in Path(folder).glob("*.txt"):
        path.with_suffix(".json").write_text('{"chains": []}')


def test_a_large_project_shows_every_order_path_and_asks_little_after_an_edit(project, cli):
    project(large_project())
    plan = cli("review", "--questions", "../asked", "-f", "json").json
    assert plan["source_lines"] > 20_000 > 3 * sum(each["lines"] for each in plan["open"])
    questions = texts("../asked")
    for n in range(DESKS):
        [own] = [text for text in questions if f"4| def enter{n}(" in text]
        assert "exchange.create_market_buy_order" in own
    assert any("sys.exit(0)" in text for text in questions)
    assert not any("def draw" in text for text in questions)

    answer_all("../asked")
    assert cli("review", "--answers", "../asked", "-f", "json").json["open"] == []
    edited = Path(f"desk{random.Random(1).randrange(DESKS)}.py")
    edited.write_text(edited.read_text().replace("size += 7\n", "size -= 7\n    size *= 2\n"))
    Path("chart0.py").write_text("")
    [again] = cli("review", "--dry-run", "-f", "json").json["open"]
    assert edited.name in again["files"]


def test_the_question_follows_the_rules_and_leaves_out_those_that_are_off(project, cli):
    project({"bot.py": BOT, "graphlens.toml": '[severities]\nstuck-latch = "off"\n'})
    cli("review", "--questions", "asked")
    [text] = texts("asked")
    assert [rule.name for rule in rules_for("source") if rule.summary not in text] == ["stuck-latch"]


def test_a_chain_between_functions_that_nothing_joins_is_dropped(project, cli, reader):
    other = VENUE.replace("def send", "def elsewhere")
    project({"bot.py": BOT, "other.py": other})
    apart = chain("unaborted-timeout", "fetch_balance", "create_market_sell_order", cite("return", other, "other.py"))
    reader.review(source={"chains": [apart, apart | {"rule": "parallel-model"}]})
    [answer] = json.loads(Path("graphlens-review.json").read_text())["answers"].values()
    assert ([each["rule"] for each in answer["chains"]], answer["dropped"]) == (["parallel-model"], 1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_review_keeps_its_answers_and_ends_its_readers(project, reader, stop):
    project({"bot.py": BOT, "design.md": DESIGN})
    reader.review("--dry-run", source="hang", document=ON_DESIGN)
    program = "from graphlens.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", program, "review", "--with", reader.command]) as running:
        while running.poll() is None and not (Path("graphlens-review.json").exists() and len(reader.calls) == 2):
            time.sleep(0.05)
        running.send_signal(stop)
        assert running.wait(30) == 130
    assert len(json.loads(Path("graphlens-review.json").read_text())["answers"]) == 1
    assert not any(Path(call["folder"]).exists() for call in reader.calls)
