"""What a failed read is taken for: which orders go ahead on it, and which mirrors take it."""

import textwrap

import pytest

RULES = ("unknown-as-default", "guard-fails-open")

BOT = """import ccxt
exchange = ccxt.bybit()
positions = {{}}
def read():
    try:
        return exchange.{read}
    except ccxt.BaseError:
        return {default}
def run(symbol, size):
    answer = read()
{body}
"""
BUY = "exchange.create_market_buy_order(symbol, size)"

WRAPPED = """import ccxt from "ccxt";
const exchange = new ccxt.bybit();
const ask = (symbol) => exchange.fetchOpenOrders(symbol);
function openOrders(symbol) {
  return ask(symbol);
}
export async function quote(symbol) {
  let orders = [];
  try {
    orders = await openOrders(symbol);
  } catch (error) {
    console.warn(error);
  }
  if (orders.length === 0) await exchange.createLimitBuyOrder(symbol, 1, 100);
}
"""

DEPTH = """import ccxt
exchange = ccxt.bybit()
def enter(symbol, size):
    try:
        book = exchange.fetch_order_book(symbol)
        if book["asks"][0][1] < size:
            exchange.load_markets()
            return
    except ccxt.BaseError:
        {handler}
    exchange.create_market_buy_order(symbol, size)
"""

FILL = """import ccxt
exchange = ccxt.bybit()
positions = {{}}
def enter(symbol, size, quote):
    order = exchange.create_market_buy_order(symbol, size)
    try:
        price = exchange.fetch_order(order["id"], symbol)["average"]
    except ccxt.BaseError:
        price = {fallback}
    positions[symbol] = {{"price": price}}
"""


def found(analyze, files):
    return [each for each in analyze(files).findings if each.rule in RULES and each.severity != "note"]


def bot(read, default, body):
    return {"bot.py": BOT.format(read=read, default=default, body=textwrap.indent(body, "    "))}


@pytest.mark.parametrize(
    "body",
    [
        f"if not answer:\n    {BUY}",
        f"for each in answer:\n    if each['symbol'] == symbol:\n        return\n{BUY}",
        f"held = False\nfor each in answer:\n    held = held or each['symbol'] == symbol\nif not held:\n    {BUY}",
        f"if symbol in {{each['symbol'] for each in answer}} or size > 5:\n    return\n{BUY}",
        f"if answer:\n    return\nsize = exchange.fetch_balance()['free']['USDT']\nif size < 1:\n    return\n{BUY}",
        "for gone in set(positions) - {each['symbol'] for each in answer}:\n    del positions[gone]",
        "positions.clear()\nfor each in answer:\n    positions[each['symbol']] = each",
    ],
)
def test_an_empty_list_of_positions_is_taken_for_a_flat_account(analyze, body):
    [finding] = found(analyze, bot("fetch_positions()", "[]", body))
    assert finding.step("silence").line == 7
    assert finding.step("silence").text == "the handler in read() takes the error"


@pytest.mark.parametrize(
    ("read", "default", "body"),
    [
        ("fetch_positions()", "[]", f"if answer:\n    {BUY}"),
        (
            "fetch_positions()",
            "[]",
            "for held in {each['symbol'] for each in answer} - set(positions):\n    del positions[held]",
        ),
        ("fetch_positions()", "None", f"if answer is None or answer:\n    return\n{BUY}"),
        ("fetch_balance()['free']['USDT']", "0", f"if answer - 10 < size:\n    return\n{BUY}"),
        ("fetch_balance()['free']['BTC']", "None", "positions['BTC'] = size if answer is None else answer"),
        ("fetch_order('1')['status']", "'unknown'", f"if answer == 'closed':\n    return\n{BUY}"),
    ],
)
def test_a_default_that_refuses_or_owns_up_is_safe(analyze, read, default, body):
    assert found(analyze, bot(read, default, body)) == []


def test_a_mirror_that_is_cleared_before_the_read_stays_empty(analyze):
    files = bot("fetch_positions()", "[]", "for each in answer:\n    positions[each['symbol']] = each")
    assert found(analyze, files) == []
    cleared = files["bot.py"].replace("    answer = read()", "    positions.clear()\n    answer = read()")
    assert len(found(analyze, {"bot.py": cleared})) == 1


def test_a_made_up_balance_passes_a_test_of_funds(analyze):
    body = f"if answer - 10 < size:\n    return\n{BUY}"
    assert len(found(analyze, bot("fetch_balance()['free']['USDT']", "10_000", body))) == 1


def test_a_default_left_standing_is_found_behind_functions_that_return_a_promise(analyze):
    [finding] = found(analyze, {"bot.ts": WRAPPED})
    assert (finding.rule, finding.step("silence").line, finding.step("impact").line) == ("unknown-as-default", 11, 14)


@pytest.mark.parametrize(("handler", "rules"), [("pass", ["guard-fails-open"]), ("return", [])])
def test_a_handler_that_jumps_over_a_limit_fails_open(analyze, handler, rules):
    assert [each.rule for each in found(analyze, {"bot.py": DEPTH.format(handler=handler)})] == rules


@pytest.mark.parametrize(
    ("fallback", "is_found"), [("quote", True), ("exchange.fetch_ticker(symbol)['last']", True), ("None", False)]
)
def test_a_quote_is_no_fill_price(analyze, fallback, is_found):
    assert bool(found(analyze, {"bot.py": FILL.format(fallback=fallback)})) == is_found
