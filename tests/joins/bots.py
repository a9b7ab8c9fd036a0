"""Small bots, each with one chain, and what the tests look for in an analysis."""

GATEWAY = """\
import time
import uuid

import ccxt


class OrderGateway:
    def __init__(self):
        self.exchange = ccxt.binance()

    def place(self, symbol, amount):
        params = %s
        for attempt in range(3):
            try:
                return self.exchange.create_order(symbol, "market", "buy", amount, None, params)
            except ccxt.RequestTimeout:
                time.sleep(1)
"""
UNKEYED_RETRY, KEYED_RETRY = GATEWAY % "{}", GATEWAY % '{"clientOrderId": str(uuid.uuid4())}'

SWEEPER = """\
import ccxt

from journal import record


class OrderManager:
    def __init__(self):
        self.exchange = ccxt.binance()
        self.orders = {}

    def place(self, symbol, amount, price):
        order = self.exchange.create_order(symbol, "limit", "buy", amount, price)
        self.orders[order["id"]] = order
        record("placed", order_id=order["id"], symbol=symbol, side="buy", qty=amount, price=price)

    def sweep(self, order_id):
        try:
            self.exchange.cancel_order(order_id)
        except ccxt.BaseError as error:
            print(error)
        del self.orders[order_id]
        record("cancelled", order_id=order_id)
"""
JOURNAL = """\
import json
import time


def record(event, **fields):
    with open("data/events.jsonl", "a") as file:
        file.write(json.dumps({"ts": time.time(), "event": event, **fields}) + "\\n")
"""
LATE_FILL = """\
{"ts": 1760000000, "event": "placed", "order_id": "a1", "symbol": "ETH/USDT", "side": "buy", "qty": 2, "price": 3000}
{"ts": 1760000030, "event": "cancelled", "order_id": "a1"}
{"ts": 1760000090, "event": "fill", "order_id": "a1", "symbol": "ETH/USDT", "side": "buy", "qty": 2, "price": 3000}
"""

FEED = """\
import WebSocket from "ws";

export class FillFeed {
  private positions = new Map<string, number>();
  private seen = new Set<string>();

  connect(): void {
    const socket = new WebSocket("wss://venue.example/fills?replay=60");
    socket.on("message", (data) => {
      const fill = JSON.parse(data.toString());
      %s
      this.positions.set(fill.market, (this.positions.get(fill.market) ?? 0) + fill.size);
    });
    socket.on("close", () => this.connect());
  }
}
"""
REPLAYED, DEDUPLICATED = FEED % "", FEED % "if (this.seen.has(fill.fillId)) return; this.seen.add(fill.fillId);"

TWO_MODELS = """\
import ccxt


class PositionBook:
    def __init__(self):
        self.positions = {}

    def add(self, symbol, amount):
        self.positions[symbol] = self.positions.get(symbol, 0) + amount


class RiskDesk:
    def __init__(self):
        self.position = 0

    def reserve(self, amount):
        self.position += amount


def main():
    exchange, book, desk = ccxt.binance(), PositionBook(), RiskDesk()
    while True:
        if desk.position < 10:
            amount = float(input())
            desk.reserve(amount)
            order = exchange.create_order("ETH/USDT", "market", "buy", amount)
            book.add("ETH/USDT", order["filled"])


main()
"""

BASKET = """\
import ccxt

MARKETS = ["BTC/USDT", "ETH/USDT", "SOL/USDT"]


class BasketTrader:
    def __init__(self):
        self.exchange = ccxt.binance()
        self.positions = {}

    def enter(self):
        for symbol in MARKETS:
            order = self.exchange.create_order(symbol, "market", "buy", 1)
            self.positions[symbol] = order["filled"]
"""


def overview(*sentences):
    return "# Architecture\n\n" + "\n".join(sentences) + "\n"


def found(analysis, rule, input="source"):
    """The one finding of a rule in an input."""
    (finding,) = (each for each in analysis.findings if (each.rule, each.input) == (rule, input))
    return finding


def rules(analysis):
    return sorted(f"{each.input}/{each.rule}" for each in analysis.findings)


def cited(finding, role):
    return [f"{step.file}:{step.line}" for step in finding.steps if step.role == role]
