"""A figure is right, or the report says why it may not be."""

import json
import sqlite3
from contextlib import closing

import pytest

HEADER = "time,market,side,quantity,price"
TRIP = ("2026-01-05T10:00:00Z,BTC-USD,buy,1,100", "2026-01-06T10:00:00Z,BTC-USD,sell,1,110")


def with_columns(names, cells):
    return {"fills.csv": "\n".join([f"{HEADER},{names}", *(f"{row},{cells}" for row in TRIP), ""])}


def late(fee):
    """Trips that make 1 each. The last 200 rows of 3,000 have the fee."""
    for n in range(3000):
        row = {"time": 1767225600 + 60 * n, "market": "BTC-USD", "side": ("buy", "sell")[n % 2], "quantity": 1}
        yield row | {"price": 100 + n % 2, "fee": fee if n >= 2800 else None}


@pytest.fixture
def sheet(project, cli):
    def run(files):
        project(files)
        return cli("ledger", *files, "--capital", "1000", "--format", "json").json["tear_sheet"]

    return run


@pytest.mark.parametrize(
    ("names", "cells", "profit"),
    [
        ("commission,exchange_fee", "1,0.5", 7),
        ("Commission,Clearing Fee,Tax", "-1,-0.5,-0.25", 6.5),
        ("fee,fee_rate", "1,0.001", 8),
        ("fee,commission", "1,1", 8),
        ("total_fees,exchange_fee", "1,0.5", 8),
    ],
)
def test_each_cost_is_counted_once(names, cells, profit, sheet):
    assert sheet(with_columns(names, cells))["profit"]["value"] == profit


@pytest.mark.parametrize(
    ("names", "cells", "word"),
    [("fee,funding", "1,0.5", "funding"), ("fee,fee_currency", "1,BNB", "BNB"), ("fee,fee_eur", "1,0.9", "fee_eur")],
)
def test_a_cost_that_cannot_be_counted_is_named(names, cells, word, sheet):
    assert word in " ".join(sheet(with_columns(names, cells))["notes"])


def test_fees_that_start_late_are_counted_in_csv(sheet):
    rows = (",".join(str(cell or "") for cell in row.values()) for row in late(5))
    assert sheet({"fills.csv": "\n".join([f"{HEADER},fee", *rows, ""])})["profit"]["value"] == 500


@pytest.mark.parametrize("fee", [5, {"cost": 5, "currency": "USD"}])
@pytest.mark.parametrize("name", ["fills.jsonl", "fills.json"])
def test_fees_that_start_late_are_counted_in_json(name, fee, sheet):
    text = "\n".join(map(json.dumps, late(fee))) if name.endswith("l") else json.dumps(list(late(fee)))
    assert sheet({name: text})["profit"]["value"] == 500


def test_fees_that_start_late_are_counted_in_a_database(sheet, tmp_path):
    with closing(sqlite3.connect(tmp_path / "made.db")) as database, database:
        database.execute(f"CREATE TABLE fills ({HEADER}, fee)")
        database.executemany("INSERT INTO fills VALUES (?, ?, ?, ?, ?, ?)", [tuple(row.values()) for row in late(5)])
    assert sheet({"fills.db": (tmp_path / "made.db").read_bytes()})["profit"]["value"] == 500


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_a_point_that_could_group_thousands_is_refused_with_its_line(separator, project, cli):
    text = "Datum;Symbol;Seite;Menge;Preis\n15.01.2026;X;Kauf;2;10\n16.01.2026;X;Kauf;1.500;12\n"
    project({"fills.csv": text.replace(";", separator)})
    assert cli("ledger", "fills.csv").refusal.startswith("fills.csv:3: the point of '1.500' in 'Menge'")


@pytest.mark.parametrize(("price", "position"), [("10,5", "1500"), ("10.5", "1.5"), ("1.000.000", "1500")])
def test_another_number_settles_the_decimal_mark(price, position, project, cli):
    project({"fills.csv": f"Datum;Symbol;Seite;Menge;Preis\n15.01.2026;X;Kauf;1.500;{price}\n"})
    assert cli("ledger", "fills.csv", "-f", "json").json["positions"] == {"X": position}


@pytest.mark.parametrize(
    ("dates", "is_flagged"),
    [
        (["13/01/2026", "01/14/2026", "02/02/2026"], True),
        (["2026-01-05"] * 120 + ["01/02/2026"], True),
        (["20/01/2026", "05/01/2026", "25/01/2026", "13/01/2026"], False),
    ],
)
def test_dates_in_two_orders_are_flagged(dates, is_flagged, project, cli):
    project({"fills.csv": "\n".join([HEADER, *(f"{date},X,buy,1,100" for date in dates), ""])})
    assert bool(cli("ledger", "fills.csv", "-f", "json").json["unread"]) == is_flagged


@pytest.mark.parametrize("rounded", ["1.23457E+17", '"1,23457E+17"', "1.2345678901234568e+17", "123456789012345000"])
def test_rounded_ids_are_a_gap_and_no_duplicates(rounded, project, cli):
    project({"fills.csv": f"{HEADER},fill_id\n" + f"{TRIP[0]},{rounded}\n" * 2})
    report = cli("chains", "-f", "json").json
    assert report["findings"] == []
    assert "rounded" in report["coverage"]["gaps"][0]["reason"]


def test_fills_with_no_side_are_said_to_be_taken_as_buys(project, cli):
    project({"fills.csv": "time,fill_id,market,quantity,price\n2026-01-05T10:00:00Z,f1,BTC-USD,1,100\n"})
    assert "every fill is a buy" in cli("ledger", "fills.csv", "-f", "json").json["notes"][0]
