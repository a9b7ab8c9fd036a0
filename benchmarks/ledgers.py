"""All ledger rules on a large CSV, against polars reading the same file.

python benchmarks/ledgers.py [--rows 10000000] [--runs 3] [--only orders]

Each run is a fresh process, so both sides pay for their imports. The files hold known faults, and a run that does not
find exactly those fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MARKETS = 20
SETTINGS = '[clusters.majors]\nmarkets = ["M0-USD", "M1-USD", "M2-USD"]\ncap = 1000000000000\n'
FAULTS = {
    "orders": {"duplicate-fill", "fill-after-cancel", "orphan-fill", "overfill", "position-drift", "unresolved-order"},
    "statuses": {"fill-after-cancel"},
    "fills": {"duplicate-fill", "position-drift"},
    "journal": {"unbalanced-entry"},
    "stream": {"sequence-gap"},
}


def write(shape: str, rows: int, path: str) -> None:
    import polars as pl

    i = pl.col("i")
    start = pl.select(i=pl.int_range(rows)).lazy()
    stamp = (pl.datetime(2025, 1, 1) + pl.duration(milliseconds=i * 137)).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
    middle = rows // 80 * 40

    def at(offset: int, then: object, otherwise: pl.Expr) -> pl.Expr:
        return pl.when(i == middle + offset).then(then).otherwise(otherwise)

    def trade(number: pl.Expr) -> dict[str, pl.Expr]:
        """Each market buys an amount and then sells it."""
        return {
            "symbol": pl.format("M{}-USD", number // 2 % MARKETS),
            "side": pl.when(number % 2 == 0).then(pl.lit("buy")).otherwise(pl.lit("sell")),
            "lots": ((number // 2).hash() % 900 + 100).cast(pl.Int64),
            "price": (number.hash(1) % 2000 + 100_000) / 100,
        }

    def with_position(frame: pl.LazyFrame, fills: pl.Expr) -> pl.LazyFrame:
        signed = pl.when(pl.col("side") == "buy").then("lots").otherwise(-pl.col("lots"))
        held = pl.when(fills).then(signed).cum_sum().over("symbol")
        position = (held + pl.when(i > middle + 4000).then(7).otherwise(0)) / 100
        columns = {"qty": pl.col("lots") / 100, "fee": pl.when(fills).then(pl.col("lots") / 1000), "position": position}
        return frame.with_columns(**columns).drop("i", "lots")

    if shape == "orders":  # each order is placed, fills twice and has its rest cancelled
        step, order = i % 4, i // 4
        event = step.replace_strict({0: "placed", 1: "fill", 2: "fill", 3: "cancelled"})
        event = at(1, pl.lit("cancelled"), at(403, pl.lit("timeout"), event))
        fills = pl.col("event") == "fill"
        table = start.with_columns(
            time=stamp, event=event, order_id=pl.format("o-{}", at(801, -1, order)), **trade(order)
        )
        table = table.with_columns(
            fill_id=pl.when(fills).then(pl.format("f-{}", at(1202, i - 1, i))),
            lots=at(1600, 1, pl.when(fills).then("lots").otherwise(3 * pl.col("lots"))),
        )
        table = with_position(table, fills)
    elif shape == "statuses":  # the same orders as a venue reports them, with running totals
        step, order = i % 4, i // 4
        status = step.replace_strict({0: "NEW", 1: "PARTIALLY_FILLED", 2: "PARTIALLY_FILLED", 3: "CANCELED"})
        table = start.with_columns(time=stamp, order_id=order, status=at(1, pl.lit("CANCELED"), status), **trade(order))
        table = table.with_columns(
            order_qty=pl.col("lots") * 3 / 100, filled_qty=pl.col("lots") * step.clip(0, 2) / 100
        )
        table = table.drop("i", "lots")
    elif shape == "fills":
        number = at(40, i - 40, i)
        table = start.with_columns(time=stamp, fill_id=pl.format("f-{}", number), order_id=pl.format("o-{}", number))
        table = with_position(table.with_columns(**trade(number)), pl.lit(True))
    elif shape == "journal":
        amount = at(0, 0.01, ((i // 2).hash() % 100_000 + 2) / 100)
        sides = {"debit": pl.when(i % 2 == 0).then(amount), "credit": pl.when(i % 2 == 1).then(amount)}
        account = pl.format("account-{}", i.hash() % 50)
        table = start.select(
            time=stamp, txn_id=pl.format("T-{}", i // 2), account=account, **sides, currency=pl.lit("USD")
        )
    else:
        kind = pl.when(i < MARKETS).then(pl.lit("snapshot")).otherwise(pl.lit("delta"))
        number = i // MARKETS + pl.when(i >= middle).then(5).otherwise(0)
        table = start.with_columns(time=stamp, type=kind, seq=number, **trade(2 * i)).rename({"lots": "size"}).drop("i")
    table.collect().write_csv(path)


def run(command: list[str], folder: str) -> tuple[float, float, float, bytes]:
    """Wall seconds, CPU seconds, peak gigabytes and the output."""
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    unit = 1e9 if sys.platform == "darwin" else 1e6
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, output


def measure(shape: str, rows: int, runs: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, or its memory would count as the children's.
        subprocess.run(
            [sys.executable, __file__, "--write", f"{folder}/log.csv", "--only", shape, "--rows", str(rows)], check=True
        )
        Path(folder, "graphlens.toml").write_text(SETTINGS)
        ours = [str(Path(sys.executable).with_name("graphlens")), "chains", "log.csv", "--format", "json"]
        theirs = [sys.executable, "-c", "import polars; polars.read_csv('log.csv')"]
        results = [(run(theirs, folder), run(ours, folder)) for _ in range(runs)]
        size = Path(folder, "log.csv").stat().st_size / 1e6
    read, rules = (min(side) for side in zip(*results, strict=True))
    if (found := {each["rule"] for each in json.loads(rules[3])["findings"]}) != FAULTS[shape]:
        sys.exit(f"{shape}: found {sorted(found)}, and the file holds {sorted(FAULTS[shape])}")
    print(
        f"{shape:8} {rows:>11,} {size:6.0f} {read[0]:8.2f} {rules[0]:8.2f} "
        f"{rules[0] / read[0]:6.1f} {rules[1] / read[1]:10.1f} {rules[2]:6.2f}",
        flush=True,
    )
    return rules[0], rules[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=FAULTS, action="append")
    parser.add_argument("--write", metavar="FILE", help="only write the file")
    options = parser.parse_args()
    if options.write:
        write(options.only[0], options.rows, options.write)
        return
    print("shape           rows     MB  read, s rules, s  ratio  CPU ratio     GB")
    for shape in options.only or FAULTS:
        small, large = (measure(shape, rows, options.runs) for rows in (options.rows // 10, options.rows))
        print(
            f"{'':8} ten times the rows: {large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} the memory"
        )


if __name__ == "__main__":
    main()
