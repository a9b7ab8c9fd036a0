"""Sweeps and classifier scans beside the time that it takes to load their input. The target is under 10 times.

python benchmarks/research.py [--trades N] [--tickers N]
"""

import argparse
import gc
import json
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from graphlens.metrics.tear_sheet import tear_sheet
from graphlens.metrics.trades import Trades
from graphlens.reports.sensitivity import render_sensitivity
from graphlens.reports.serial import to_json
from graphlens.reports.signals import signals_json
from graphlens.sensitivity.plan import read_plan
from graphlens.sensitivity.record import Record, read_record
from graphlens.sensitivity.sweeping import Choices, run_plan
from graphlens.settings import Settings
from graphlens.settings.metrics import MetricSettings
from graphlens.signals.scanning import scan

RUNS = 3
SWEEPS = {"fill_probability": (0.6, 0.05), "cost_per_trade": (0.5, 0.25), "position_size": (500, 250)}
LABELS = ("HEALTHY_UPTREND", "HEALTHY_DOWNTREND", "HEALTHY_PULLBACK_UPTREND", "WEAKENING", "RANGE", "BREAKOUT")


def best(work):
    """The least CPU time of a few runs, over all threads, and the work's result."""
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def show(name, seconds, baseline):
    print(f"  {name:<58} {seconds:6.2f} s  {seconds / baseline:5.1f} x")


def write_trades(path, count):
    chance = np.random.default_rng(0)
    opened = np.datetime64("2024-01-01T00:00:00", "ms") + np.arange(count) * np.timedelta64(60, "s")
    entry = np.round(chance.uniform(90, 110, count), 2)
    exit = np.round(entry * (1 + chance.normal(0.003, 0.01, count)), 2)
    columns = {
        "opened_at": opened,
        "closed_at": opened + np.timedelta64(45, "s"),
        "market": chance.choice([f"M{n}-USD" for n in range(20)], count),
        "side": ["long"] * count,
        "quantity": [5] * count,
        "entry_price": entry,
        "exit_price": exit,
        "fee": [0.5] * count,
        "net_pnl": np.round((exit - entry) * 5 - 0.5, 2),
        "depth_consumed": np.round(chance.uniform(0, 0.1, count), 3),
    }
    pl.DataFrame(columns).write_csv(path)


def sweeps(folder, count):
    ledger, settings = folder / "trades.csv", Settings(metrics=MetricSettings(capital=1e6))
    write_trades(ledger, count)
    parse, _ = best(lambda: pl.read_csv(ledger, try_parse_dates=True))
    load, record = best(lambda: read_record([ledger], settings))
    assert len(record.trades) == count
    print(f"{count:,} trades, {ledger.stat().st_size / 1e6:.0f} MB")
    show("polars.read_csv", parse, parse)
    show("the ledger reader", load, parse)
    for name, (assumed, step) in SWEEPS.items():
        check = {"param_path": name, "assumed": assumed, "sweep_values": [round(step * n, 2) for n in range(1, 17)]}
        (folder / "plan.yaml").write_text(json.dumps({"execution_audit": {"checks": [check]}}))

        def sweep():
            fresh = Record(Trades(record.trades.frame, settings.metrics), record.place)
            result = run_plan(read_plan(folder / "plan.yaml"), fresh, Choices())
            assert all(len(curve.points) == 16 for curve, _ in result.sweeps[0].curves) and result.has_numbers
            return render_sensitivity(result, "json")

        seconds, _ = best(sweep)
        show(f"16 values of {name}", seconds, parse)
        show("  with the reader, against the reader", load + seconds, load)
    show("the tear sheet", best(lambda: tear_sheet(record.trades.frame, settings.metrics))[0], parse)


def envelope(count, fixed_weights):
    """Two timeframes of three skills and a strategy for each ticker. A real classifier's weights are fixed."""
    chance = random.Random(0)

    def skill():
        weights = (
            [0.3, 0.25, 0.2, 0.15, 0.1] if fixed_weights else [round(chance.gauss(0.2, 0.01), 6) for _ in range(5)]
        )
        present = [chance.random() < 0.35 for _ in weights]
        fired = sum(weight for weight, on in zip(weights, present, strict=True) if on) > 0.4
        label = chance.choice(LABELS) if fired != (chance.random() < 0.01) else None
        return {
            "pattern": {"present": fired, "classification": label, "confidence": 3, "max_confidence": 5},
            "signals": {f"signal_{n}": {"present": present[n], "weight": weight} for n, weight in enumerate(weights)},
            "input_scores": {"rsi": round(chance.uniform(10, 90), 2), "atr": round(chance.random(), 4)},
            "narrative": "Price holds above its moving averages on falling volume.",
        }

    def timeframe():
        ideas = [{"direction": "long", "conviction": chance.randint(1, 4)} for _ in range(chance.randint(0, 7))]
        return {"skills": {name: skill() for name in "abc"}, "strategies": {"follow": {"ideas": ideas}}}

    return {"data": {"tickers": {f"T{n}": {"tfs": {"1h": timeframe(), "4h": timeframe()}} for n in range(count)}}}


def scans(count):
    for fixed_weights, indent in ((True, 2), (True, None), (False, 2)):
        content = json.dumps(envelope(count, fixed_weights), indent=indent).encode()
        load, _ = best(lambda content=content: len(json.loads(content)))
        seconds, report = best(lambda content=content: to_json(signals_json(scan([("scan.json", content)]))))
        kind = f"{'fixed weights' if fixed_weights else 'no two weights alike'}{'' if indent else ', on one line'}"
        print(f"{count:,} tickers, {len(content) / 1e6:.0f} MB, {kind}")
        show("json.loads", load, load)
        show(f"read, scan and write {len(json.loads(report)['findings']):,} findings", seconds, load)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trades", type=int, default=1_000_000)
    parser.add_argument("--tickers", type=int, default=10_000)
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # as the command line does; it speeds the loaders up too
    if arguments.trades:
        with tempfile.TemporaryDirectory() as name:
            sweeps(Path(name), arguments.trades)
    if arguments.tickers:
        scans(arguments.tickers)
