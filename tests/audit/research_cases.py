"""For each check of the collector, the scorer and the records: projects, and the status that each earns."""

import hashlib
import json
from pathlib import Path

from tests.audit.executors import (
    INERT,
    RUN,
    experiment,
    ledger,
    py_collector,
    py_scorer,
    score,
    sheet,
    stamp,
    ts_collector,
    ts_scorer,
    ts_trader,
)

LOCK = 'fs.writeFileSync("feed.pid", String(process.pid), { flag: "wx" });'
DATA = {"data/quotes.jsonl": '{"bid": 1}\n'}
DERIVED = "const row = { bid: quote.bid, ask: quote.ask ?? 1 - quote.noBid, FLAG };"
STRATEGY = {"strategy.ts": "export function wants(quote) { return quote.ask < 100; }"}
USES = {"top": 'import { wants } from "./strategy";'}
SHARING = STRATEGY | ts_trader(decide="if (!wants(ticker)) return;", **USES)
SORT = "quotes.sort((a, b) => a.time - b.time);"
PAY = "const fee = quote.ask * 0.001; cash -= quote.ask + fee;"
CHECKLIST = "## Trust Checklist\n- [x] fees\n- [{}] regimes"
LAB = Path(__file__).parents[2] / "samples" / "sensitivity"
PLAN = {name: (LAB / name).read_bytes() for name in ("branches.yaml", "graphlens.toml", "orders.csv")}
MILD_PLAN = """
    production_baseline: {config: {cost_per_trade: 1}}
    execution_audit:
      checks:
        - {name: cost, param_path: cost_per_trade, sweep_values: [1, 1.1], calibration: "the fee schedule"}
"""


def manifest(source):
    return {"data/manifest.json": json.dumps({"collectorHash": hashlib.sha256(source.encode()).hexdigest()})}


COLLECT_AND_SCORE = {
    "data-file": {
        "PASS": [
            ts_collector() | DATA,
            {"feed.ts": ts_collector()["feed.ts"].replace('"data/quotes.jsonl"', "`out/${quote.day}.txt`")}
            | {"out/monday.txt": "{}"},
        ],
        "WARN": [ts_collector(), ts_collector() | {"data/quotes.jsonl": ""}],
    },
    "collector-lock": {
        "PASS": [
            ts_collector(start=LOCK),
            ts_collector(start='fs.mkdirSync("data/feed.lock");'),
            py_collector(start='if os.path.exists("feed.pid"): sys.exit(1)\nopen("feed.pid", "w").write("1")'),
            ts_collector(start=f"try {{ {LOCK} }} catch {{ process.exit(1); }}"),
            py_collector(start='handle = open("feed.lock", "w")\nfcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)'),
        ],
        "FAIL": [
            ts_collector(top=f"function acquireLock() {{ {LOCK} }} // lockfile"),
            ts_collector(start=f"try {{ {LOCK} }} catch {{}}"),
            py_collector(),
            ts_collector(start=LOCK.replace("feed.pid", "header.json").replace("process.pid", "1")),
        ],
        "REVIEW": [
            ts_collector(top='import { acquireLock } from "singleton";', start="acquireLock();"),
            ts_collector(start=LOCK.replace(', { flag: "wx" }', "")),
            ts_collector(start=f"if (process.argv[2]) {LOCK}"),
        ],
        "N/A": [ts_trader()],
    },
    "collector-version": {
        "PASS": [ts_collector() | DATA | manifest(ts_collector()["feed.ts"])],
        "WARN": [ts_collector() | DATA | manifest("an older collector")],
        "REVIEW": [ts_collector() | DATA],
    },
    "ask-source": {
        "PASS": [py_collector(), ts_collector(row=DERIVED.replace("FLAG", "askDerived: quote.ask === undefined"))],
        "WARN": [
            ts_collector(row=DERIVED.replace("FLAG", "/* askSource */")),
            ts_collector(row=DERIVED.replace("FLAG", 'source: "websocket"')),
            py_collector(row='row = {"ask": ticker["bid"] + 0.01}'),
        ],
    },
    "dropped-data": {
        "PASS": [ts_collector(top="let crossed = 0;", gate="if (quote.bid > quote.ask) { crossed += 1; return; }")],
        "WARN": [
            ts_collector(gate="if (quote.bid > quote.ask) return; // dropped += 1"),
            py_scorer(decide='if quote["ask_size"] <= 0: continue'),
        ],
        "N/A": [ts_scorer()],
    },
    "venue-coupling": {
        "PASS": [SHARING],
        "WARN": [
            SHARING
            | {"strategy.ts": 'import ccxt from "ccxt";\nexport const wants = (quote) => quote.ask < ccxt.limit;'}
        ],
    },
    "look-ahead": {
        "PASS": [ts_scorer(start=SORT), py_scorer(start='quotes.sort(key=lambda quote: quote["time"])')],
        "FAIL": [
            ts_scorer(start=SORT, decide="if (quotes[i + 1].bid < quote.ask) continue;"),
            py_scorer(decide='later = quotes[i + 1]\nif later["bid"] < quote["ask"]: continue'),
        ],
        "REVIEW": [
            ts_scorer(start=SORT, trade="trades.push({ price: quotes[i + 1].ask, size: 1 });"),
            ts_scorer(start=SORT, decide="if (!quote.settlement) continue;"),
        ],
        "decoy": [
            ts_scorer(top=f"function ordered(quotes) {{ {SORT} }}"),
            ts_scorer(top="const SORTS = false;", start=f"if (SORTS) {{\n{SORT}\n}}"),
        ],
    },
    "empty-book": {
        "PASS": [
            ts_scorer(decide="if (!(quote.askSize > 0)) continue;"),
            py_scorer(decide='if not quote["asks"]: continue'),
        ],
        "FAIL": [ts_scorer(top="function hasDepth(quote) { if (quote.askSize > 0) return true; }"), py_scorer()],
    },
    "shared-decisions": {
        "PASS": [SHARING | ts_scorer(decide="if (!wants(quote)) continue;", **USES)],
        "FAIL": [SHARING | ts_scorer(**USES)],
        "decoy": [SHARING | ts_scorer(pay="wants(quote);", **USES)],
    },
    "capital-and-fees": {
        "PASS": [ts_scorer(pay=PAY), py_scorer(top="FEE = 0.001", pay='cash = cash - quote["ask"] * (1 + FEE)')],
        "FAIL": [ts_scorer(top=f"function pay(quote, cash) {{ {PAY} }}")],
        "decoy": [
            ts_scorer(top="const FEE = 0;", pay="cash -= quote.ask + FEE;"),
            ts_scorer(pay="const fee = 1; cash -= quote.ask;"),
        ],
    },
    "depth-consumed": {
        "PASS": [
            ts_scorer(trade="trades.push({ price: quote.ask, size: 1, depthConsumedFraction: 1 / quote.askSize });")
        ],
        "FAIL": [py_scorer(), ts_scorer(trade="trades.push({ price: quote.ask, size: 1, depthConsumedFraction: 0 });")],
    },
    "deterministic-scorer": {
        "PASS": [
            ts_scorer(start="const began = Date.now();"),
            py_scorer(start="random.seed(7)", decide="if random.random() > 0.5: continue"),
        ],
        "FAIL": [
            ts_scorer(report="return { trades, at: Date.now() };"),
            py_scorer(report='print(json.dumps({"trades": trades, "at": time.time()}))'),
            py_scorer(top="def seeded(): random.seed(7)", decide="if random.random() > 0.5: continue"),
            py_scorer(top="import numpy as np", trade='trades.append({"price": np.random.normal(), "size": 1})'),
        ],
    },
}

RECORDS = {
    "readable-records": {"N/A": [sheet()], "FAIL": [INERT | {RUN + "tearsheet.json": "[]"}]},
    "exit-churn": {
        "PASS": [score(total_trades=20, settled_windows=10)],
        "FAIL": [score(totalTrades=21, settledWindows=10)],
        "WARN": [score(trades=21)],
    },
    "expected-profit": {
        "PASS": [score(trades=10, netPnl=5, fees=1)],
        "FAIL": [score(expectedPnlPerTrade=0, fees=1), score(trades=2, profit=5, fees=2) | ledger(1, -3)],
        "REVIEW": [score(trades=10, profit=5)],
    },
    "calmar-bar": {"PASS": [sheet(calmar=1.0)], "FAIL": [sheet(calmar=0.99)], "WARN": [sheet() | ledger(1, 2, 3)]},
    "sortino-promote-bar": {"PASS": [sheet(sortino=1.0)], "FAIL": [sheet(sortino=None, sortinoGrade="D")]},
    "sortino-live-bar": {"PASS": [sheet(sortino=2.5)], "FAIL": [sheet(sortino=2.49, sortinoGrade="A")]},
    "evidence-promote-bar": {"PASS": [sheet(losses=10)], "FAIL": [sheet(losses=9), sheet() | ledger(1, -2, 3)]},
    "evidence-live-bar": {"PASS": [sheet(losses=30)], "FAIL": [sheet(losses=29)], "WARN": [sheet(losses=None)]},
    "execution-assumptions": {
        "PASS": [INERT | ledger(9, -1, 8, 7) | {RUN + "branches.yaml": MILD_PLAN}],
        "WARN": [PLAN],
    },
    "tear-sheet": {
        "PASS": [sheet()],
        "FAIL": [experiment("active-edge")],
        "WARN": [ts_trader()],
        "REVIEW": [INERT | {RUN + "tearsheet.md": "Sharpe 2"}],
    },
    "slippage-haircut": {
        "PASS": [sheet(), sheet(depthConsumed={"p90": 0.4}, slippageHaircut=3)],
        "FAIL": [sheet(depthConsumed=None), sheet(depthConsumed={"p90": 0.4}, slippageHaircut=0)],
    },
    "fee-completeness": {
        "PASS": [sheet() | {"graphlens.toml": '[audit]\nfee_types = ["taker"]'}],
        "FAIL": [sheet(fees=None), sheet() | {"graphlens.toml": '[audit]\nfee_types = ["taker", "funding"]'}],
        "REVIEW": [sheet(fees=0)],
    },
    "confidence-intervals": {
        "PASS": [sheet(winRate="55% [45%, 64%]", sharpe=1.9, sharpe_ci_low=0.2, sharpe_ci_high=3)],
        "FAIL": [sheet(sharpe=1.9), sheet(sharpe={"value": 1.9, "interval": [2, 3]})],
    },
    "sample-adequacy": {"PASS": [sheet()], "FAIL": [sheet(losses=29), sheet(evidenceGrade=None)]},
    "regime-coverage": {
        "PASS": [sheet(), sheet(regimes=[{"name": "calm", "profit": 1}, {"name": "wild", "profit": 2}])],
        "FAIL": [
            sheet(regimes={"calm": {"profit": 3, "trades": 4}}),
            sheet(regimes=["calm", "wild"]),
            sheet(regimes={"observed": 1, "required": 2}),
            sheet(regimes={"each": [], "unlabelled": 4}),
        ],
    },
    "worst-loss-stress": {
        "PASS": [sheet()],
        "FAIL": [sheet(stress=None), sheet(stress={"survives": True, "capitalLeft": -1})],
        "REVIEW": [sheet(stress={"survives": True})],
    },
    "recomputed-numbers": {
        "PASS": [INERT | ledger(3, -1, 2) | {RUN + "tearsheet.json": '{"trades": 3, "netProfit": 4, "winRate": 0.67}'}],
        "FAIL": [INERT | ledger(3, -1, 2) | {RUN + "tearsheet.json": '{"netProfit": 7}'}],
        "WARN": [INERT | ledger(3, -1, 2) | {RUN + "tearsheet.json": '{"netProfit": 2}'}],
    },
    "experiment-docs": {"PASS": [experiment()], "WARN": [INERT, experiment("Tombstone")]},
    "daily-review": {
        "PASS": [experiment(reviewed="2026-04-15T12:00Z")],
        "WARN": [experiment(reviewed="2026-04-15T11:59Z"), experiment(reviewed="2027-01-01")],
        "N/A": [experiment("retired", "2020-01-01")],
    },
    "placeholders": {
        "PASS": [experiment()],
        "FAIL": [experiment(name="placeholder-name"), experiment(body="[Replace with your thesis]")],
    },
    "evidence-links": {
        "PASS": [sheet() | experiment(body=f"[round 1](../{RUN})")],
        "WARN": [experiment(body=f"See `{RUN}`"), experiment("active-edge")],
    },
    "status-accuracy": {
        "PASS": [experiment("active-edge", body=CHECKLIST.format("x")), sheet() | experiment()],
        "WARN": [
            experiment("active-edge", body=CHECKLIST.format(" ")),
            experiment("active-edge", body=f"<!--\n{CHECKLIST.format('x')}\n-->"),
        ],
    },
    "outside-review": {
        "PASS": [
            stamp("## AUDIT\n**Verdict:** SURVIVED. Nothing LANDED."),
            stamp("## AUDIT\nVerdict: WEAKENED\n\nRationale: the gap is in a branch that is switched off."),
            stamp("## PROMOTE\nVerdict: LANDED\n## AUDIT\nVerdict: LANDED\n## AUDIT, round 2\n### Verdict\nSurvived"),
        ],
        "FAIL": [stamp("## AUDIT\n| A | SURVIVED |\n| B | LANDED |")],
        "REVIEW": [
            INERT,
            stamp("## AUDIT\nVerdict: WEAKENED"),
            stamp("## PROMOTE\nVerdict: SURVIVED"),
            stamp("## AUDIT\nVerdict: SURVIVED / WEAKENED / LANDED\n<!-- Verdict: SURVIVED -->"),
        ],
    },
}
