"""Code that resembles a chain and is none, each beside the version that is one."""

import pytest

CCXT = "import signal, sys, threading, time\nimport ccxt\nexchange = ccxt.kraken()\n"
CCXT_TS = 'import ccxt from "ccxt";\nconst exchange = new ccxt.kraken();\n'

SWEEP = """def requote(orders, size):
    for order in orders:
        exchange.cancel_order(order["id"])
        done = order["filled"]
    @@exchange.create_limit_buy_order("BTC/USD", size - done, order["price"])
"""
OLD_COVER = """def move(stop_id):
    probe = exchange.create_limit_buy_order("ETH/USD", 2, 5)
    exchange.cancel_order(@@)
    try:
        exchange.create_order("BTC/USD", "stop_market", "sell", 1, None, {"stopPrice": 9})
    except Exception as error:
        print(error)
move(sys.argv[1])
"""
LEGS = """def send(side, size):
    return exchange.create_order("BTC/USD", "market", side, size)
def hedge(side, other, size):
    try:
        send(side, size)
        send(@@, size)
    except Exception as error:
        print(error)
hedge(*sys.argv)
"""
BASKET = """positions = {}
def @@(symbols):
    for symbol in symbols:
        if len(positions) < 5:
            positions[symbol] = exchange.create_market_buy_order(symbol, 1)["cost"]
"""
EXIT = """def check():
    if exchange.fetch_balance()["total"] < 5:
        raise @@("stop trading")
def connect():
    while True:
        try:
            done = check()
        except UserWarning:
            time.sleep(1)
        else:
            return done
while True:
    try:
        connect()
    except Exception as error:
        print(error)
    exchange.create_market_buy_order("BTC/USD", 1)
"""
COMMANDS = """import { program } from "commander";
async function trade() { await exchange.createLimitBuyOrder("BTC/USD", 1, 5); }
async function watch() { console.log(await exchange.fetchTicker("BTC/USD")); }
program.command("buy").action(async () => { await trade(); });
program.command("run").action(async () => {
  process.on("SIGINT", () => process.exit(0));
  await @@();
});
"""
BREAKER = """class CircuitBreakerOpen(Exception):
    pass
failures = []
def guarded(request):
    if len(failures) > 3:
        raise CircuitBreakerOpen()
    return request()
def buy():
    return exchange.create_market_buy_order("BTC/USD", 1)
while True:
    try:
        guarded(lambda: exchange.fetch_balance())
    except Exception as error:
        failures.append(error)
    try:
        @@
    except CircuitBreakerOpen:
        time.sleep(60)
"""
WATCHER = """prices = {}
def watch():
    while True:
        for symbol in sys.argv:
            try:
                prices[symbol] = exchange.fetch_ticker(symbol)["last"]
            except Exception:
                @@
threading.Thread(target=watch).start()
while True:
    exchange.create_limit_buy_order("ETH/EUR", 1, prices["ETH/EUR"])
"""
AT_ONCE = """import WebSocket from "ws";
let position = 0;
function book() { position += 1; }
function enter() {
  if (position > 0) return;
  const sent = exchange.createMarketBuyOrder("ETH/USDT", 1);
  @@;
}
new WebSocket("wss://feed.example").on("message", () => { exchange.fetchTime().then(enter); });
"""
VERBS = """const BASE = "https://api.alpaca.markets";
async function request(path, { method = "GET", body } = {}) {
  return (await fetch(BASE + path, { method, body: JSON.stringify(body) })).json();
}
export const submit = (order) => request("/v2/orders", { method: "POST", body: order });
export async function again() {
  for (let attempt = 0; attempt < 3; attempt++) {
    try { return await request("/v2/orders"@@); } catch (error) { console.log(error); }
  }
}
"""
BRANCHES = """import requests
def request(method, path, body=None):
    if method.upper() == "GET":
        return requests.get("https://www.okx.com" + path).json()
    return requests.post("https://www.okx.com" + path, json=body).json()
def again(order):
    for attempt in range(3):
        try:
            return request(@@, "/api/v5/trade/order", order)
        except Exception as error:
            print(error)
"""

CASES = [
    ("cancel-fill-race", "bot.py", CCXT + SWEEP, "    ", ""),
    ("unprotected-position", "bot.py", CCXT + OLD_COVER, "stop_id", 'probe["id"]'),
    ("unprotected-position", "bot.py", CCXT + LEGS, "other", "side"),
    ("uncapped-cluster", "bot.py", CCXT + BASKET, "scan", "scan_for_arbitrage"),
    ("swallowed-fatal", "bot.py", CCXT + EXIT, "RuntimeError", "SystemExit"),
    ("swallowed-fatal", "bot.py", CCXT + BREAKER, "buy()", "guarded(buy)"),
    ("dead-watcher", "bot.py", CCXT + WATCHER, "return", "continue"),
    ("fire-and-forget", "bot.ts", CCXT_TS + AT_ONCE, "sent.then(book)", "book()"),
    ("unsafe-shutdown", "bot.ts", CCXT_TS + COMMANDS, "trade", "watch"),
    ("unsafe-retry", "bot.js", VERBS, ', { method: "POST", body: { qty: 1 } }', ""),
    ("unsafe-retry", "bot.py", BRANCHES, '"post"', '"get"'),
]


@pytest.mark.parametrize(("rule", "file", "text", "faulty", "safe"), CASES, ids=[each[0] for each in CASES])
def test_only_the_faulty_version_raises_an_alarm(analyze, rule, file, text, faulty, safe):
    def alarms(part):
        findings = analyze({file: text.replace("@@", part)}).findings
        return [each for each in findings if each.rule == rule and each.severity != "note"]

    assert alarms(faulty)
    assert alarms(safe) == []


def test_an_uncapped_entry_is_cited_where_it_is_decided(analyze):
    wrapper = "def buy(symbol):\n    return exchange.create_market_buy_order(symbol, 1)\n"
    basket = BASKET.replace("@@", "scan").replace("exchange.create_market_buy_order(symbol, 1)", "buy(symbol)")
    findings = analyze({"bot.py": CCXT + wrapper + basket}).findings
    [finding] = [each for each in findings if each.rule == "uncapped-cluster"]
    assert finding.step("impact").text.startswith("buy()")


def test_a_class_of_an_unknown_package_sends_no_order(analyze):
    source = """
    import some_sdk

    client = some_sdk.Client()

    def buy(size):
        client.place_order(some_sdk.LimitOrder(side="buy", size=size))
    """
    assert analyze({"bot.py": source}).coverage.effects == 1
