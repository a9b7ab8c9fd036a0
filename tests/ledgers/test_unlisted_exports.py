"""Exports that are read by what their columns hold."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import graphlens
from graphlens.ledgers.reading import read_ledgers
from graphlens.settings import load_settings

_, *PARTS = re.split(
    r"^=== (.+) \| (\d+) \| (.*)=(.+)\n",
    Path(__file__).with_name("exports.txt").read_text(encoding="utf-8"),
    flags=re.M,
)
EXPORTS = {PARTS[start]: PARTS[start + 1 : start + 5] for start in range(0, len(PARTS), 5)}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_fills_and_no_finding(name, net, rules):
    fills, market, position, text = EXPORTS[name]
    assert net(text, name) == (int(fills), {market: position})
    assert rules({name: text}) == []


def test_a_table_below_the_trades_is_reported(read):
    *_, text = EXPORTS["positions below the trades.csv"]
    assert [(each.line, each.reason[:13]) for each in read(text).unread] == [(4, "another table")]


def test_a_log_of_submits_alone_leaves_no_order_unresolved(rules):
    log = """\
        time,order_id,symbol,side,qty,price,status
        2025-03-03T10:00:00Z,1,KO,buy,500,70,rejected
        2025-03-03T11:00:00Z,2,KO,buy,5,70,submitted
        2025-03-03T12:00:00Z,3,KO,buy,5,70,rejected
        """
    assert rules({"orders.csv": log}) == []


def test_a_database_counts_orders_and_neither_round_trips_nor_backups(tmp_path):
    path = tmp_path / "trades.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE orders (id, ft_pair, ft_order_side, order_id, status, symbol, side, price, amount, filled,
                remaining, order_date);
            INSERT INTO orders VALUES
                (1, 'ETH/BTC', 'buy', '81', 'closed', 'ETH/BTC', 'buy', 0.05, 2, 2, 0, '2024-03-14 10:00:00'),
                (2, 'ETH/BTC', 'sell', '82', 'closed', 'ETH/BTC', 'sell', 0.06, 1.99, 1.99, 0, '2024-03-15 10:00:00');
            CREATE TABLE orders_bak0 AS SELECT * FROM orders WHERE id = 1;
            CREATE TABLE trades (id, pair, amount, open_rate, close_rate, open_date, close_date);
            INSERT INTO trades VALUES (1, 'ETH/BTC', 1.99, 0.05, 0.06, '2024-03-14 10:00:00', '2024-03-15 10:00:00');
        """)
    assert read_ledgers([path], load_settings([path])).fills().height == 2
    assert list(graphlens.analyze([path]).findings) == []


def test_one_name_in_two_unicode_forms_is_one_market(net):
    log = "time,symbol,side,qty,price\n2025-03-03,Nestl\u00e9,buy,5,90\n2025-03-04,Nestle\u0301,sell,2,91\n"
    assert net(log) == (2, {"Nestl\u00e9": "3"})


def test_a_trade_in_words_does_not_override_the_columns(net):
    log = """\
        time,symbol,side,qty,note
        2025-03-03,KO,buy,5,
        2025-03-04,KO,sell,2,first bought 5 at 70
        """
    assert net(log) == (2, {"KO": "3"})
