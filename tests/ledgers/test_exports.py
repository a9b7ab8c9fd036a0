"""Exports in the shapes that venues, brokers and bots write them. The rows are invented."""

import json
import sqlite3
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

import graphlens

TOKEN = "7132104567925221259462638553270691275033272857194253228963137931245558399256"
MATCH = {"market": "0xc0", "asset_id": TOKEN, "price": "0.4", "match_time": "1750000000", "owner": "me"}
EXPORTS = {
    "spot with units glued on.csv": (
        """\
        Date(UTC),Pair,Side,Price,Executed,Amount,Fee
        2024-03-02 10:00:00,1INCHUSDT,SELL,0.5,5.51INCH,2.75USDT,0.002USDT
        2024-03-01 10:00:00,1000SATSUSDT,BUY,0.0004,"1,0001000SATS",0.4USDT,11000SATS
        2024-03-01 09:00:00,SOLUSDT,BUY,130,0.18SOL,23.4USDT,0.00004BNB
        2024-03-01 09:00:00,SOLUSDT,BUY,130,0.18SOL,23.4USDT,0.00004BNB
        """,
        (4, {"1INCHUSDT": "-5.5", "1000SATSUSDT": "1000", "SOLUSDT": "0.36"}),
    ),
    "old spot.csv": (
        """\
        Date(UTC);Market;Type;Price;Amount;Total;Fee;Fee Coin
        2018-01-02 10:00:00;ETHBTC;BUY;0.05;2;0.1;0.002;ETH
        2018-01-01 10:00:00;ETHBTC;SELL;0.06;0.5;0.03;0.00003;BTC
        """,
        (2, {"ETHBTC": "1.5"}),
    ),
    "french spot.csv": (
        """\
        Date(UTC),Paire,Côté,Prix,Exécuté,Montant,Frais
        2024-03-01 09:00:00,SOLEUR,BUY,130,2SOL,260EUR,0.002SOL
        """,
        (1, {"SOLEUR": "2"}),
    ),
    "fills nested under orders.csv": (
        """\
        Date(UTC),Pair,Type,Order Price,Order Amount,AvgTrading Price,Filled,Total,status
        2021-01-02 10:00:00,ADAUSDT,BUY,0.2,300,0.2,300,60,Filled
        ,Date(UTC),Trading Price,Filled,Total,Fee,,,
        ,2021-01-02 10:00:01,0.2,100,20,0.1ADA,,,
        ,2021-01-02 10:00:02,0.2,200,40,0.2ADA,,,
        2021-01-01 10:00:00,ADAUSDT,SELL,0.3,50,0,0,0,Canceled
        """,
        (1, {"ADAUSDT": "300"}),
    ),
    "futures.csv": (
        """\
        Time,Symbol,Side,Price,Quantity,Amount,Fee,Realized Profit,Trade ID,Order ID
        25-03-10 12:00:00,BTCUSDT,SELL,80000,0.002,160,0.08 USDT,1.2,11,5
        25-03-09 12:00:00,BTCUSDT,BUY,79400,0.005,397,0.2 USDT,0,10,4
        """,
        (2, {"BTCUSDT": "0.003"}),
    ),
    "retail with a title.csv": (
        """\
        Transactions
        User,Jo,0f1e

        ID,Timestamp,Transaction Type,Asset,Quantity Transacted,Price Currency,Price at Transaction,Subtotal,Notes
        6a1,2025-01-07 19:26:56 UTC,Send,ETH,-0.18,EUR,€3302.65,-€597.49,Sent
        6a2,2024-12-05 06:33:40 UTC,Convert,BTC,0.003,EUR,€96847.40,€338.92,Converted
        6a3,2024-03-25 06:45:27 UTC,Advanced Trade Sell,BTC,-0.0005,EUR,€60000,-€30,Sold
        6a4,2022-03-25 06:45:27 UTC,Buy,BTC,0.0016,EUR,€39999.33,€67.01,Bought
        """,
        (2, {"BTC": "0.0011"}),
    ),
    "activity statement.csv": (
        """\
        Statement,Header,Field Name,Field Value
        Statement,Data,Title,Activity Statement
        Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Mult,Cost Price
        Open Positions,Data,Summary,Stocks,USD,F,700,1,10
        Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,Comm/Fee
        Trades,Data,Order,Stocks,USD,F,"2024-01-02, 09:30:00","-1,000",12,-1
        Trades,Data,Trade,Stocks,USD,F,"2024-01-02, 09:30:00",-400,12,-0.4
        Trades,Data,Trade,Stocks,USD,F,"2024-01-02, 09:30:01",-600,12,-0.6
        Trades,Data,ClosedLot,Stocks,USD,F,2023-01-02,"1,000",10,
        Trades,SubTotal,,Stocks,USD,F,,"-1,000",,-1
        Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,Comm in USD
        Trades,Data,Order,Forex,USD,EUR.USD,"2024-01-03, 10:00:00","2,000",1.1,-2
        """,
        (3, {"F": "-1000", "EUR.USD": "2000"}),
    ),
    "flex with a cancellation.csv": (
        """\
        "Symbol","DateTime","Buy/Sell","Quantity","TradePrice","IBCommission","LevelOfDetail","TradeID"
        "VT","2024-08-01;153045","BUY","10","110","-1","EXECUTION","1"
        "VT","2024-08-01;153045","BUY","10","110","-1","ORDER",""
        "VT","2024-08-02;100000","BUY","5","111","-1","EXECUTION","2"
        "VT","2024-08-02;110000","BUY (Ca.)","-5","111","1","EXECUTION","3"
        """,
        (3, {"VT": "10"}),
    ),
    "names beside codes.csv": (
        """\
        Datum,Tijd,Product,ISIN,Beurs,Aantal,Koers,,Order ID
        22-03-2024,15:31,ACME HOLDING NV,NL0000000001,EAM,-3,"41,5",EUR,7f3a-1
        14-03-2024,09:05,ACME HOLDING NV,NL0000000001,EAM,10,"40,25",EUR,7f3a-2
        """,
        (2, {"NL0000000001": "7"}),
    ),
    "two legs.csv": (
        """\
        Date,Sent Amount,Sent Currency,Received Amount,Received Currency,Label
        2024-01-01 10:00,1000,USD,0.025,BTC,
        2024-01-02 10:00,0.01,BTC,450,USD,
        2024-01-03 10:00,0.01,BTC,0.2,ETH,
        2024-01-04 10:00,,,5,DOT,reward
        """,
        (2, {"BTC": "0.015"}),
    ),
    "actions in sentences.csv": (
        """\
        Run Date,Action,Symbol,Quantity,Price ($),Commission ($),Fees ($),Amount ($),Cash Balance ($)
        03/15/2024, YOU SOLD BEST BUY INC (Cash), BBY,-2,80,1,0.01,158.99,263.99
        03/14/2024, DIVIDEND RECEIVED BEST BUY INC (Cash), BBY,0.000,,,,5,105
        03/13/2024, YOU BOUGHT OPEN INCOME FUND (Cash), OIF,10,40,,,-400,100
        """,
        (2, {"BBY": "-2", "OIF": "10"}),
    ),
    "a balance with swaps.csv": (
        """\
        Time,Deal,Symbol,Type,Volume,Price,Commission,Swap,Profit,Balance
        2024.03.01 00:00:00,1,,balance,,,0,0,10 000.00,10 000.00
        2024.03.01 10:00:00,2,EURUSD,buy,0.10,1.0810,-0.35,0,0.00,9 999.65
        2024.03.01 12:00:00,3,EURUSD,sell,0.10,1.0830,-0.35,0,20.00,10 019.30
        2024.03.04 10:00:00,4,EURUSD,sell,0.20,1.0850,-0.70,0,0.00,10 018.60
        2024.03.05 10:00:00,5,EURUSD,buy,0.10,1.0840,-0.70,-1.10,20.00,10 036.80
        """,
        (4, {"EURUSD": "-0.1"}),
    ),
    "funding among executions.csv": (
        """\
        execTime,execId,orderId,symbol,side,execType,execQty,orderQty,execPrice
        1672272000000,e0,f1,ETHUSDT,Sell,Funding,0.3,0,1190
        1672282722429,e1,o1,ETHUSDT,Buy,Trade,0.1,0.1,1190.15
        """,
        (1, {"ETHUSDT": "0.1"}),
    ),
    "tags.csv": (
        """\
        60,17,37,11,55,54,32,38,31,39,150,14,151
        20250303-14:30:00,E1,O1,C1,IBM,2,0,100,0,0,0,0,100
        20250303-14:30:01,E2,O1,C1,IBM,2,40,100,250,1,F,40,60
        20250303-14:30:02,E3,O1,C1,IBM,2,0,100,0,4,4,40,0
        """,
        (1, {"IBM": "-40"}),
    ),
    "activities.json": (
        [
            {"id": "3", "activity_type": "FEE", "date": "2025-01-03", "net_amount": "-0.01"},
            {"id": "2", "activity_type": "FILL", "transaction_time": "2025-01-02T15:00:00Z", "type": "fill"}
            | {"symbol": "KO", "side": "sell_short", "qty": "6", "cum_qty": "10", "price": "70", "order_id": "o1"},
            {"id": "1", "activity_type": "FILL", "transaction_time": "2025-01-02T14:00:00Z", "type": "partial_fill"}
            | {"symbol": "KO", "side": "sell_short", "qty": "4", "cum_qty": "4", "price": "70", "order_id": "o1"},
            {"id": "0", "activity_type": "SPLIT", "date": "2025-01-01", "symbol": "KO", "qty": "100"},
        ],
        (2, {"KO": "-10"}),
    ),
    "yes and no.json": (
        {
            "fills": [
                {"fill_id": f"f{n}", "ticker": "RAIN", "outcome_side": side, "count_fp": count}
                | {"yes_price_dollars": "0.40", "created_time": f"2025-01-0{n}T00:00:00Z", **old}
                for n, side, count, old in [
                    (1, "yes", "10.50", {}),
                    (2, "no", "3.00", {}),
                    (3, "yes", "1.00", {"action": "sell", "side": "no"}),
                    (4, "no", "2.00", {"action": "sell", "side": "yes"}),
                ]
            ]
        },
        (4, {"RAIN": "6.5"}),
    ),
    "own side of a match.json": (
        [
            MATCH
            | {"id": "a1", "taker_order_id": "0x1", "side": "BUY", "size": "100", "status": "CONFIRMED"}
            | {"trader_side": "MAKER"}
            | {
                "maker_orders": [
                    {"order_id": "0x2", "owner": "other", "matched_amount": "70", "asset_id": TOKEN, "price": "0.4"},
                    {"order_id": "0x3", "owner": "me", "matched_amount": "30", "asset_id": TOKEN, "price": "0.4"},
                ]
            },
            MATCH | {"id": "b2", "taker_order_id": "0x4", "side": "BUY", "size": "5", "status": "MATCHED"},
            MATCH | {"id": "b2", "taker_order_id": "0x4", "side": "BUY", "size": "5", "status": "FAILED"},
            *(
                MATCH | {"id": "c3", "taker_order_id": "0x5", "side": "BUY", "size": "8", "status": status}
                for status in ("MATCHED", "RETRYING", "RETRYING", "MINED", "CONFIRMED")
            ),
        ],
        (2, {TOKEN: "-22"}),
    ),
    "activity by token.json": (
        [
            {"conditionId": "0xc0", "asset": TOKEN, "slug": "rain", "outcome": "No", "timestamp": 1750000000 + n}
            | {"type": kind, "side": side, "size": size, "usdcSize": 1, "price": 0.3}
            for n, (kind, side, size) in enumerate([("TRADE", "BUY", 9), ("TRADE", "SELL", 2), ("REDEEM", "", 7)])
        ],
        (2, {TOKEN: "7"}),
    ),
    "size in quote.json": (
        {
            "fills": [
                {"entry_id": f"e{n}", "trade_id": f"t{n}", "order_id": "o1", "product_id": "BTC-USD", "side": "BUY"}
                | {"trade_time": "2025-01-01T00:00:00Z", "trade_type": "FILL", "price": "50000", "commission": "1"}
                | {"size": size, "size_in_quote": quoted}
                for n, (size, quoted) in enumerate([("0.5", False), ("1000", True)])
            ]
        },
        (2, {"BTC-USD": "0.52"}),
    ),
    "keyed by market.json": (
        {"BTC_LTC": [{"tradeID": 5, "date": "2016-05-03 01:29:55", "rate": "0.01", "amount": "3", "type": "sell"}]},
        (1, {"BTC_LTC": "-3"}),
    ),
    "restated.jsonl": (
        """\
        {"ts":1770000000000,"fill_id":"a1","market":"M","side":"buy","fillPrice":0.5,"fillSizeShares":10}
        {"ts":1770000001000,"fill_id":"a2","market":"M","side":"buy","fillPrice":0.5,"fillSizeShares":8,"corrects":"a1"}
        {"ts":1770000002000,"fill_id":"a3","market":"M","side":"buy","fillPrice":0.5,"fillSizeShares":9,"dry_run":true}
        """,
        (1, {"M": "8"}),
    ),
    "partial fills share an id.jsonl": (
        '{"ts_ms":1770000000000,"market":"M","external_id":"x1","side":"Buy","price":"2","qty":"1.5","fee":"0"}\n' * 2,
        (2, {"M": "3"}),
    ),
    "orders and no fills.jsonl": (
        """\
        {"ts":"2025-01-01T10:00:00","symbol":"A","action":"order_created","order_id":"unknown","qty":null,"side":"buy"}
        {"ts":"2025-01-02T10:00:00","symbol":"A","action":"order_created","order_id":"b7","qty":5,"side":"buy"}
        {"ts":"2025-01-03T10:00:00","symbol":"A","action":"order_created","order_id":"c8","qty":5,"side":"buy"}
        """,
        (0, {}),
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_exactly_and_raises_no_alarm(name, net):
    content, expected = EXPORTS[name]
    assert net(content if isinstance(content, str) else json.dumps(content, indent=1), name) == expected
    assert graphlens.analyze(name).findings == []


def database(path, **tables):
    with sqlite3.connect(path) as connection:
        for name, (columns, *rows) in tables.items():
            connection.execute(f'CREATE TABLE "{name}" ({columns})')
            connection.executemany(f'INSERT INTO "{name}" VALUES ({",".join("?" * len(rows[0]))})', rows)
    connection.close()
    return path.read_bytes()


def test_a_database_of_orders_and_round_trips_counts_each_fill_once(net, tmp_path):
    content = database(
        tmp_path / "made",
        trades=[
            "id, pair, is_open, amount, open_rate, close_rate, close_profit_abs, open_date, close_date, is_short",
            (1, "ETH/USDT", 0, 2.0, 100.0, 110.0, 19.6, "2025-01-01 10:00:00", "2025-01-02 10:00:00", 0),
        ],
        orders=[
            "id, ft_trade_id, ft_order_side, ft_pair, order_id, status, side, price, amount, filled, order_date",
            (1, 1, "buy", "ETH/USDT", "91", "closed", "buy", 100.0, 2.0, 2.0, "2025-01-01 10:00:00"),
            (2, 1, "stoploss", "ETH/USDT", "92", "canceled", "sell", 90.0, 2.0, 0.0, "2025-01-01 10:01:00"),
            (3, 1, "sell", "ETH/USDT", "93", "canceled", "sell", 110.0, 2.0, 0.5, "2025-01-02 10:00:00"),
        ],
    )
    assert net(content, "bot.sqlite") == (2, {"ETH/USDT": "1.5"})


def test_a_database_with_scaled_integers_is_read_and_left_as_it_was(net, tmp_path):
    content = database(
        tmp_path / "made",
        TradeFill=[
            "market, symbol, timestamp, order_id, trade_type, price, amount, trade_fee, exchange_trade_id",
            ("venue", "ETH-USDT", 1750000001000, "B-1", "BUY", 2500_000000, 250_000, "{}", "71"),
            ("venue", "ETH-USDT", 1750000002000, "B-1", "BUY", 2500_000000, 250_000, "{}", "72"),
        ],
        Order=[
            "id, market, symbol, creation_timestamp, amount, price, last_status, last_update_timestamp",
            ("B-1", "venue", "ETH-USDT", 1750000000000, 500_000, 2500_000000, "BuyOrderCompleted", 1750000002000),
        ],
    )
    assert net(content, "bot.db") == (2, {"ETH-USDT": "0.5"})
    analysis = graphlens.analyze(".")
    assert analysis.findings == []
    assert [(file.name, file.path.read_bytes()) for file in analysis.project.files] == [("bot.db", content)]


def test_parquet_keeps_exact_amounts_and_cites_row_numbers(net, tmp_path):
    pl.DataFrame(
        {
            "time": [datetime(2025, 1, day) for day in (1, 2, 2)],
            "fill_id": [2**60 + 1, 2**60 + 2, 2**60 + 2],
            "symbol": "A-USD",
            "side": "buy",
            "qty": [Decimal("0.100000000000000001")] * 3,
            "price": 2.5,
        }
    ).write_parquet(tmp_path / "made")
    assert net((tmp_path / "made").read_bytes(), "fills.parquet") == (3, {"A-USD": "0.300000000000000003"})
    (finding,) = graphlens.analyze(".").findings
    assert (finding.rule, finding.step("silence").line) == ("duplicate-fill", 3)
