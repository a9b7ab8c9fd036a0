import pytest

FILLS = """\
time,type,symbol,side,qty,price,fee,fee_currency
2025-01-01 10:00,deposit,USD,,1000,,,
2025-01-02 10:00,trade,A-USD,buy,0.1,100,0.1,USD
2025-01-03 10:00,trade,A-USD,buy,0.2,130,0.2,USD
2025-01-04 10:00,trade,A-USD,sell,0.5,150,0.5,USD
2025-01-05 10:00,trade,A-USD,buy,0.1,160,0.1,USD
"""


def test_json_has_exact_positions_fees_and_profit(project, cli):
    project({"a.csv": FILLS})
    report = cli("ledger", "a.csv", "-f", "json").json
    assert (report["fills"], report["positions"], report["fees"]) == (4, {"A-USD": "-0.1"}, {"USD": "0.9"})
    assert report["markets"]["A-USD"]["realised_profit"] == "8"  # 5 and 4 on the long, less 1 on the short
    assert (report["other_rows"], report["round_trips"]) == ({"deposit": 1}, 1)
    assert report["ledgers"][0]["columns"]["quantity"] == ["qty"]


def test_a_fill_through_zero_ends_one_round_trip_and_starts_the_next(read):
    ledgers = read(FILLS + "2025-01-06 10:00,trade,A-USD,buy,0.1,120,0.1,USD\n")
    trips = ledgers.round_trips().select("side", "quantity", "entry_price", "exit_price", "fees", "profit").rows()
    assert trips == [pytest.approx((1, 0.3, 120, 150, 0.6, 8.4)), pytest.approx((-1, 0.2, 150, 140, 0.4, 1.6))]
    assert ledgers.peak_exposure() == pytest.approx(39)


def test_a_fee_taken_from_the_holding_still_lets_it_close(read):
    text = "time,symbol,side,qty,price,fee,fee_asset\n2025-01-01,SOLUSDT,buy,10,100,0.1,SOL\n"
    trips = read(text + "2025-01-02,SOLUSDT,sell,9.9,110,1,USDT\n").round_trips()
    assert trips.select("profit", "currency").rows() == [(pytest.approx(9.9 * 110 - 1 - 1000), "USDT")]


def test_rows_that_are_round_trips_keep_their_own_profit(read):
    row = '{"ts":1750000000.5,"ticker":"RAIN","dir":"no","qty":10,"avg_in_yes":60,"exit_yes":55,"est_pnl":%s}\n'
    trips = read(row % 0.5 + row % "null", "a.jsonl").round_trips()
    assert trips.select("side", "profit").rows() == [(-1, 0.5), (-1, None)]


@pytest.mark.parametrize("format", ["text", "markdown", "csv"])
def test_a_ledgers_text_stays_text(format, project, cli):
    project({"a.csv": FILLS.replace("A-USD", "=\x1b[2J<b>")})
    out = cli("ledger", "a.csv", "-f", format).out
    assert "-0.1" in out
    assert "\x1b" not in out
    assert "\n=" not in out or format == "text"
