"""CLEAN means that graphlens looked: what could hide a finding is read or is a gap, and what is harmless is neither."""

import gzip
import io
import json
import os
import zipfile

import pytest

SOUND = 'import ccxt\nexchange = ccxt.binance()\ndef pull(order_id):\n    exchange.cancel_order(order_id, "ETH/USDT")\n'
PYTHON = """\
import ccxt
exchange = ccxt.binance()
open_orders = {}
def cancel(order_id):
    try:
        exchange.cancel_order(order_id, "BTC/USDT")
    except Exception as error:
        print(error)
    del open_orders[order_id]
"""
SCRIPT = """\
import ccxt from "ccxt";
const exchange = new ccxt.binance();
const openOrders = new Map();
export async function cancel(id) {
  try { await exchange.cancelOrder(id, "BTC/USDT"); } catch (error) { console.log(error); }
  openOrders.delete(id);
}
"""
HEADER = "time,fill_id,market,side,quantity,price\n"
FILLS = HEADER + "2026-01-01T10:00:00Z,f1,BTC-USD,buy,1,100\n" * 2 + "2026-01-02T10:00:00Z,f2,BTC-USD,sell,1,101\n"
RECORD = {"time": "2026-01-02T10:00:00Z", "event": "fill", "fill_id": "f1", "market": "X", "side": "buy", "quantity": 1}
GO = "package main\n\nfunc flatten() { client.CancelOrder(id) }\n"


def notebook(*cells, indent=1):
    listed = [{"cell_type": kind, "metadata": {}, "source": text.splitlines(keepends=True)} for kind, text in cells]
    return json.dumps({"cells": listed, "metadata": {}, "nbformat": 4}, indent=indent)


def zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def run(project, cli):
    def run(files, *options):
        project({"hedge.py": SOUND, **files})
        return cli("chains", "--format", "json", "--fail-on", "warning", *options)

    return run


READ = {
    "Panel.svelte": f'<script lang="ts">\n{SCRIPT.replace("(id)", "(id: string)", 1)}</script>\n<p>{{1 < 2}}</p>\n',
    "Panel.vue": f"<template>\n<p>it's</p>\n</template>\n<script>let a</script>\n<script setup>\n{SCRIPT}</script>",
    "window.pyw": PYTHON,
    "bin/trade": f"#!/usr/bin/env node\n{SCRIPT}",
    "magics.ipynb": notebook(
        ("markdown", "# It's\n"), ("code", "%%bash\nls (\n"), ("code", f"!pip install x\n{PYTHON}")
    ),
    "copy/hedge.py": PYTHON,
    "generic.py": PYTHON + "def first[\n    T: (int, str) = int,\n](items: list[T]) -> T:\n    return items[0]\n",
    "fills.csv.gz": gzip.compress(FILLS.encode()),
    "log.jsonl.2.gz": gzip.compress(f"{json.dumps(RECORD)}\n".encode() * 2),
    "events.json": json.dumps([{"time": RECORD["time"], "event": "beat"}] * 3000 + [RECORD] * 2, indent=1).encode(),
    "events.csv": "time,event,fill_id,market,side,quantity\n"
    + "2026-01-01T10:00:00Z,heartbeat,,,,\n" * 3000
    + "2026-01-02T10:00:00Z,fill,f1,X,buy,1\n" * 2,
}


@pytest.mark.parametrize("name", READ)
def test_a_fault_is_found_in(name, run):
    outcome = run({name: READ[name]})
    steps = outcome.json["findings"][0]["steps"]
    assert (outcome.status, steps[0]["file"], outcome.json["coverage"]["unread"]) == (1, name, [])
    if isinstance(READ[name], str) and not name.endswith(".csv"):
        assert "BTC/USDT" in READ[name].split("\n")[steps[0]["line"] - 1]


def test_a_notebook_on_one_line_is_cited_by_the_lines_of_its_code(project, cli):
    project({"bot.ipynb": notebook(("code", PYTHON), indent=None)})
    assert "bot.ipynb:6  exchange.cancel_order" in cli("chains").out


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "private/\n", "private/venue.js": SCRIPT, "main.js": 'import "./private/venue.js";\n'},
        {".lib/venue.js": SCRIPT, "main.js": 'import "./.lib/venue.js";\n'},
    ],
)
def test_what_is_passed_over_is_read_once_it_is_imported(files, run):
    assert run(files).json["findings"][0]["steps"][0]["file"].endswith("venue.js")


GAPS = {
    "venue.go": {"venue.go": GO},
    "flatten.sh": {"flatten.sh": "curl -X DELETE https://api.venue.example/v1/orders\n"},
    "page.html": {"page.html": "<script>exchange.createOrder(market)</script>"},
    "bot.min.js": {"bot.min.js": SCRIPT.replace("\n", "")},
    "wide.py": {"wide.py": PYTHON.encode("utf-16")},
    "torn.ipynb": {"torn.ipynb": notebook(("code", PYTHON))[:-30]},
    "caller.py": {"caller.py": "from hedge import pull\ndef sweep(:\n    pull(1)\n"},
    "retry.py": {"retry.py": "def again(call:\n    pass\n", "hedge.py": f"import retry\n{SOUND}"},
    "mine.py": {".gitignore": "mine.py\n", "mine.py": PYTHON},
    ".ops/flatten.py": {".ops/flatten.py": PYTHON},
    "e2e/live.py": {"e2e/live.py": f'{PYTHON}if __name__ == "__main__":\n    cancel(1)\n'},
    "test-order.js": {"test-order.js": SCRIPT},
    "data/fills.csv": {".gitignore": "data/\n", "data/fills.csv": FILLS},
    "export.csv": {"export.csv": FILLS.encode("utf-16")},
    "history.zip": {"history.zip": zipped("trades.csv", FILLS)},
    "fills.csv.gz": {"fills.csv.gz": gzip.compress(FILLS.encode())[:-20]},
    "trades.xlsx": {"trades.xlsx": b"PK\x03\x04 torn"},
    "fills.csv": {"fills.csv": HEADER + "2026-01-01T10:00:00Z,f1,BTC-USD,buy,1,100\n2026-01-02T10:00:00Z,f2,BT"},
    "orders.log": {"orders.log": "10:00 BUY 1 BTC at 100\n10:01 SELL 1 BTC at 101\n"},
    "trades.feather": {"trades.feather": b"ARROW1\0\0"},
    "odd.csv": {"odd.csv": "aa,bb,cc\nx,buy,y\nx,sell,y\n"},
    "ARCHITECTURE.md": {"ARCHITECTURE.md": "# Architecture\n".encode("utf-16")},
}


@pytest.mark.parametrize("name", GAPS)
def test_a_gap_keeps_a_run_from_passing_until_it_is_accepted(name, run, cli):
    outcome = run(GAPS[name])
    coverage = outcome.json["coverage"]
    assert (outcome.status, outcome.json["verdict"]) == (1, "INCONCLUSIVE")
    assert {gap["file"] for gap in coverage["gaps"]} == {name} <= {each["file"] for each in coverage["unread"]}
    cli("chains", "--baseline", "accepted.json", "--update-baseline")
    accepted = cli("chains", "--baseline", "accepted.json", "--fail-on", "warning")
    assert accepted.status == 0
    assert "INCONCLUSIVE" in accepted.out


@pytest.mark.parametrize(
    "files",
    [
        {"plot.py": "import matplotlib\ndef draw(:\n    pass\n"},
        {"table.py": "ROWS = [\n" + "    1,\n" * 400_000 + "]\n", "hedge.py": f"import table\n{SOUND}"},
        {"static/chain.min.js": "a.sendTransaction(b)", "ui.min.js": "a.setSortOrder(b);a.addBorder(c);newRecorder()"},
        {"hedge_old.py": SOUND + "# an earlier try\n"},
        {"tests/fakes.py": "class Venue:\n    def cancel_order(self, id):\n        pass\n", "venue_test.go": GO},
        {".gitignore": "dist/\nenv/\n", "dist/index.js": SCRIPT, "env/pyvenv.cfg": "", "env/bin/bot.py": PYTHON},
        {".ipynb_checkpoints/bot-checkpoint.ipynb": notebook(("code", PYTHON)), ".eslintrc.js": "module.exports = {}"},
        {"plots.ipynb": notebook(("code", "%matplotlib inline\nfiles = !ls\nprint(7\n  % 2)\n"))},
        {"start.sh": "python hedge.py\n", "LICENSE": "MIT\n", "index.html": "<p>Call createOrder() to buy.</p>"},
        {
            "trades.csv": HEADER,
            "prices.csv": "time,open,high,low,close\n2026-01-01,1,2,1,2\n",
            "logo.zip": zipped("a", ""),
        },
    ],
)
def test_what_is_harmless_leaves_the_verdict_clean(files, run):
    outcome = run(files)
    assert (outcome.json["coverage"]["gaps"], outcome.json["verdict"], outcome.status) == ([], "CLEAN", 0)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_is_followed_inside_the_project_and_is_a_gap_outside_it(project, cli):
    elsewhere = project({"venue.py": PYTHON})
    folder = project({".shared/venue.py": PYTHON})
    (folder / "shared").symlink_to(".shared")
    (folder / "outside").symlink_to(elsewhere)
    report = cli("chains", "-f", "json").json
    assert [each["steps"][0]["file"] for each in report["findings"]] == ["shared/venue.py"]
    assert [gap["file"] for gap in report["coverage"]["gaps"]] == ["outside"]


@pytest.mark.parametrize("source", [{"bot.py": "print(1)\n"}, {"main.go": "package main\n"}])
def test_a_ledger_does_not_vouch_for_source_with_no_effect(source, project, cli):
    project({**source, "fills.csv": HEADER + "2026-01-01T10:00:00Z,f1,BTC-USD,buy,1,100\n"})
    outcome = cli("chains", "--fail-on", "critical")
    assert outcome.status == 1
    assert "INCONCLUSIVE" in outcome.out


@pytest.mark.parametrize("format", ["text", "json", "markdown", "sarif", "html", "dot", "svg", "mermaid"])
def test_every_format_shows_gaps_and_rules_that_are_off(format, project, cli):
    project({"hedge.py": SOUND, "venue.go": GO, "graphlens.toml": 'severities = { overfill = "off" }'})
    out = cli("chains", "--format", format).out
    assert "venue.go" in out
    assert "turn off overfill" in " ".join(out.split())
    assert "Nothing was skipped" not in out


def test_impact_and_query_warn_of_a_gap(project, cli):
    project({"hedge.py": SOUND, "venue.go": GO})
    assert "venue.go" in cli("impact", "./hedge.py").err
    assert "venue.go" in cli("query", "ASK {}").err


def test_an_audit_withholds_what_a_gap_could_change_until_it_is_signed_off(project, cli):
    project({"bot.py": f'{SOUND}exchange.create_order("ETH/USDT", "market", "buy", 1)\n', "venue.go": GO})

    def statuses(*options):
        return {each["check"]: each["status"] for each in cli("audit", "-f", "json", *options).json["checks"]}

    before = statuses()
    assert (before["ioc-remainder"], before["other-chains"], before["placeholders"]) == ("REVIEW", "REVIEW", "N/A")
    assert "trade-path" in cli("audit", "--sign-off", "ioc-remainder", "--by", "me", "--why", "read").refusal
    assert statuses("--sign-off", "trade-path", "--by", "me", "--why", "read")["ioc-remainder"] == "N/A"
    assert statuses()["ioc-remainder"] == "N/A"


def test_an_audit_does_not_pass_a_check_whose_rule_is_off(project, cli):
    project({"bot.py": SOUND, "graphlens.toml": 'severities = { unsafe-retry = "off" }'})
    assert "Not known, because the settings turn off unsafe-retry" in cli("audit", "-f", "json").out
