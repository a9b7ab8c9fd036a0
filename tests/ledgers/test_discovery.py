import json
import subprocess
import sys

FILLS = "time,fill_id,symbol,side,qty,price\n" + "2025-03-11 09:30:00,f1,A,buy,1,10\n" * 2
OTHER_DATA = {
    "index.ts": "export const a = 1;\n",
    "package.json": '{"name": "bot", "type": "module", "size": 3}',
    "package-lock.json": '{"packages": {"a": {"version": "1"}}}',
    "contracts/Pool.json": json.dumps([{"name": "swap", "type": "function", "inputs": [{"name": "amount"}]}] * 3),
    "config/ladder.json": json.dumps({"orders": [{"side": "buy", "size": 1, "price": n} for n in range(3)]}),
    "data/candles.csv": "time,symbol,open,high,low,close,volume\n2025-01-01,A,1,2,0.5,1.5,100\n",
    "data/prices.csv": "date,ticker,price,volume\n2025-01-01,A,1,100\n",
    "data/people.csv": "id,name,status,created_at\n1,Jo,active,2025-01-01\n2,Al,cancelled,2025-01-02\n",
    "data/chat.jsonl": '{"ts": 1750000000, "type": "message", "id": "m1", "text": "buy"}\n' * 2,
    "data/standings.csv": "date,item,position\n2025-01-01,Reds,1\n2025-01-08,Reds,2\n",
    "logs/app.log": "2025-01-01 started\n",
    "tests/fixtures/fills.csv": FILLS,
}


def test_other_data_is_left_alone_and_polars_is_not_imported(project):
    project(OTHER_DATA)
    check = (
        "import sys, graphlens; c = graphlens.analyze('.').coverage; print(c.files, c.unread, 'polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == ["1", "[]", "False"]


def test_a_fixture_is_read_when_it_is_named(project, cli):
    project(OTHER_DATA)
    assert cli("ledger", "tests/fixtures/fills.csv", "-f", "json").json["fills"] == 2


def test_a_file_named_like_a_ledger_that_is_none_is_reported(analyze):
    analysis = analyze({"fills.csv": FILLS, "trades.jsonl": '{"prompt": "what now?"}\n' * 2, "orders.csv": ""})
    assert [each.file for each in analysis.coverage.unread] == ["trades.jsonl"]


def test_ledgers_that_git_ignores_are_named_and_not_read(analyze):
    ignored = {"data/fills.csv": FILLS, "data/candles.csv": OTHER_DATA["data/candles.csv"], "old/fills.csv": FILLS}
    analysis = analyze({"a.ts": "let a;\n", ".gitignore": "data/\n", "graphlens.toml": 'exclude = ["old"]', **ignored})
    assert analysis.findings == []
    assert [gap.file for gap in analysis.coverage.gaps if "git ignores" in gap.reason] == ["data/fills.csv"]
