"""A ledger beside the code: a chain is witnessed only by its own symptom, in a ledger that is tied to it."""

import pytest

from tests.joins.bots import BASKET, JOURNAL, LATE_FILL, REPLAYED, SWEEPER, TWO_MODELS, UNKEYED_RETRY, cited, found

LEDGER = "data/events.jsonl"
BOT = {"sweeper.py": SWEEPER, "journal.py": JOURNAL}
EXPORT = """\
Date,Order No,Pair,Side,Amount,Rate,State
2026-03-02 10:00:00,77,XRP-EUR,buy,50,2.1,new
2026-03-02 10:00:30,77,XRP-EUR,buy,50,2.1,canceled
2026-03-02 10:01:30,77,XRP-EUR,buy,50,2.1,filled
"""


def witnessed(analysis):
    return [finding.rule for finding in analysis.findings if finding.witnessed]


def test_a_swallowed_cancel_is_witnessed_through_the_line_that_writes_its_row(analyze):
    analysis = analyze({**BOT, "a_retry.py": UNKEYED_RETRY, LEDGER: LATE_FILL})
    chain = analysis.findings[0]
    assert witnessed(analysis) == [chain.rule] == ["swallowed-error"]
    assert cited(chain, "witness") == [f"{LEDGER}:2", f"{LEDGER}:3", "sweeper.py:22"]
    assert chain.remarks[0].startswith("Consistent with a ledger: Order a1 is booked as cancelled, and then fills.")
    assert "sweeper.py:19" in found(analysis, "fill-after-cancel", "ledgers").remarks[0]
    assert chain.fingerprint == found(analyze(BOT), "swallowed-error").fingerprint


WRITER = """\
import csv

def save(file, row):
    csv.DictWriter(file, ["Date", "Order No", "Pair", "Side", "Amount", "Rate", "State"]).writerow(row)

def record(event, **fields):
    pass
"""


@pytest.mark.parametrize(
    ("files", "tie"),
    [
        ({LEDGER: LATE_FILL}, "file, at journal.py:6"),
        ({"data/events-2026-03-02.jsonl": LATE_FILL}, "file, at journal.py:6"),
        (
            {"journal.py": JOURNAL.replace('"data/events.', 'f"data/run_{time.time()}.'), "run_7.jsonl": LATE_FILL},
            "file",
        ),
        ({"copy.jsonl": LATE_FILL}, "event words, at sweeper.py:"),
        ({"journal.py": WRITER, "export.csv": EXPORT}, "columns, at journal.py:4"),
        ({"config.yaml": "pairs:\n  - XRP/EUR\n", "export.csv": EXPORT}, "markets (XRP-EUR), at config.yaml:2"),
    ],
)
def test_what_ties_a_ledger_to_the_code(analyze, files, tie):
    assert f"the ledger's {tie}" in found(analyze({**BOT, **files}), "swallowed-error").remarks[0]


@pytest.mark.parametrize("name", ["export.csv", "data/events.csv"])
def test_an_unrelated_ledger_joins_with_nothing(analyze, name):
    code = {**BOT, "journal.py": JOURNAL.replace("jsonl", "csv")}
    apart = [*analyze(code).findings, *analyze({name: EXPORT}).findings]
    assert {"swallowed-error", "fill-after-cancel"} <= {each.rule for each in apart}
    together = analyze({**code, name: EXPORT})
    assert together.findings == sorted(apart, key=lambda each: each.rank())
    assert any(name in note for note in together.coverage.notes)


def test_the_venues_export_is_tied_to_the_code_that_trades_there(analyze):
    report = '{"e":"executionReport","E":%d,"s":"BNBUSDT","c":"x","S":"BUY","o":"LIMIT","q":"2","p":"600","x":"%s","X":"%s","i":7,"l":"%d","z":"%d","L":"600","T":%d,"t":%d}\n'  # noqa: E501
    states = [("NEW", "NEW", 0), ("CANCELED", "CANCELED", 0), ("TRADE", "FILLED", 2)]
    times = range(1760000000000, 1760000180000, 60000)
    stream = "".join(report % (at, x, y, n, n, at, n or -1) for at, (x, y, n) in zip(times, states, strict=True))
    chain = found(analyze({**BOT, "stream.jsonl": stream}), "swallowed-error")
    assert "calls the ledger's venue, at sweeper.py:8" in chain.remarks[0]
    assert chain.doubts[-1].startswith("Nothing shows that this very code")
    assert not witnessed(analyze({**BOT, "sweeper.py": SWEEPER.replace("binance", "kraken"), "stream.jsonl": stream}))


def test_beside_the_codes_own_log_the_same_market_is_no_tie(analyze):
    files = {**BOT, "config.yaml": "pair: XRP-EUR\n", "export.csv": EXPORT}
    assert witnessed(analyze(files))
    assert not witnessed(analyze({**files, LEDGER: LATE_FILL.replace("cancelled", "accepted")}))


def test_a_ledger_of_another_program_joins_with_nothing(analyze):
    mended = SWEEPER.replace("print(error)", "raise")
    faulty = SWEEPER.replace("from journal import record", "").replace("record(", "print(")
    assert not witnessed(analyze({**BOT, "sweeper.py": mended, "other.py": faulty, LEDGER: LATE_FILL}))
    files = {"a/sweeper.py": SWEEPER, "a/journal.py": JOURNAL, "b/sweeper.py": mended, "b/journal.py": JOURNAL}
    assert not witnessed(analyze({**files, f"b/{LEDGER}": LATE_FILL}))
    assert witnessed(analyze({**files, f"a/{LEDGER}": LATE_FILL}))


@pytest.mark.parametrize("ledger", [LATE_FILL.replace("cancelled", "rejected"), LATE_FILL.rpartition('{"ts"')[0]])
def test_another_symptom_or_none_witnesses_nothing(analyze, ledger):
    assert not witnessed(analyze({**BOT, LEDGER: ledger}))


def test_of_two_chains_the_one_that_writes_the_row_is_witnessed(analyze):
    second = SWEEPER[SWEEPER.index("    def sweep") :].replace("sweep", "expire").replace('"cancelled"', '"expired"')
    analysis = analyze({**BOT, "sweeper.py": SWEEPER + "\n" + second, LEDGER: LATE_FILL})
    chains = {each.step("silence").line: each.witnessed for each in analysis.findings if each.rule == "swallowed-error"}
    assert chains == {19: True, 27: False}


def fills(*rows, more=""):
    lines = (f"2026-03-02 10:{minute:02}:00,{row}\n" for minute, row in enumerate(rows))
    return f"time,fill_id,market,side,size,price{more}\n" + "".join(lines)


def test_a_replay_is_witnessed_by_a_fill_booked_twice(analyze):
    ledger = fills("f1,ETH-USD,buy,1,3000", "f2,ETH-USD,buy,2,3001", "f2,ETH-USD,buy,2,3001")
    chain = analyze({"feed.ts": REPLAYED.replace("=60", '=60", "ETH-USD'), "fills.csv": ledger}).findings[0]
    assert (chain.rule, cited(chain, "witness")) == ("duplicate-replay", ["fills.csv:4"])


DRIFT = fills(*(f"f{n},ETH/USDT,buy,1,3000,{n + (n > 5)}" for n in range(1, 8)), more=",position")
SAVES = '\nopen("fills.csv", "a").write("time,fill_id,market,side,size,price,position")\n'


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({"bot.py": TWO_MODELS}, "warning"),
        ({"bot.py": SAVES + TWO_MODELS}, "critical"),
        ({"bot.py": SAVES + TWO_MODELS, "graphlens.toml": '[severities]\nparallel-model = "note"\n'}, "note"),
    ],
)
def test_a_drift_in_the_codes_own_ledger_makes_two_models_critical(analyze, files, severity):
    chain = found(analyze({**files, "fills.csv": DRIFT}), "parallel-model")
    assert (chain.severity, cited(chain, "witness")[0]) == (severity, "fills.csv:7")


@pytest.mark.parametrize(("cap", "said"), [(5000, "reach 6000"), (None, "reach 6000"), (7000, None)])
def test_an_uncapped_entry_is_witnessed_by_the_exposure_that_it_reached(analyze, cap, said):
    settings = '[clusters.majors]\nmarkets = ["BTC/USDT", "ETH/USDT"]\n' + (f"cap = {cap}\n" if cap else "")
    ledger = fills("f1,BTC/USDT,buy,0.05,60000", "f2,ETH/USDT,buy,1,3000")
    chain = found(analyze({"bot.py": BASKET, "fills.csv": ledger, "graphlens.toml": settings}), "uncapped-cluster")
    assert cited(chain, "witness") == (["fills.csv:3"] if said else [])
    assert not said or said in chain.remarks[0]
