"""The models as the analysis uses them: the same caller is faulty under one library and sound under another."""

import pytest

from tests.source.models.test_manual import EXAMPLES, EXTENSION


def rules(analysis):
    return {finding.rule for finding in analysis.findings if finding.severity != "note"}


PYTHON = """
{setup}
orders = {{}}


def withdraw(order_id):
    reply = {cancel}
    {test}
    del orders[order_id]
"""
CANCELS = [
    ("from py_clob_client.client import ClobClient\nc = ClobClient()", "c.cancel(order_id)", 'reply["not_canceled"]'),
    ("import lighter\nc = lighter.SignerClient()", "c.cancel_order(0, order_id)", "reply[2] is not None"),
    ("import pyupbit\nc = pyupbit.Upbit()", "c.cancel_order(order_id)", "reply is None"),
    ("from okx.Trade import TradeAPI\nc = TradeAPI()", 'c.cancel_order("X", order_id)', 'reply["code"] != "0"'),
    (
        "from coinbase.rest import RESTClient\nc = RESTClient()",
        "c.cancel_orders([order_id])",
        'not reply["results"][0]["success"]',
    ),
    ("import braintree\nc = braintree.BraintreeGateway()", "c.transaction.void(order_id)", "not reply.is_success"),
    (
        "import betfairlightweight\nc = betfairlightweight.APIClient()",
        'c.betting.cancel_orders("1", [order_id])',
        'reply.status != "SUCCESS"',
    ),
    ("from schwab.auth import easy_client\nc = easy_client()", "c.cancel_order(order_id)", "reply.is_error"),
]


@pytest.mark.parametrize(("setup", "cancel", "failed"), CANCELS)
def test_a_failure_in_the_reply_must_be_tested(analyze, setup, cancel, failed):
    def found(test):
        return rules(analyze({"bot.py": PYTHON.format(setup=setup, cancel=cancel, test=test)}))

    assert found("print(reply)") == {"unchecked-outcome"}
    assert found(f"if {failed}: return") == set()


@pytest.mark.parametrize(
    ("setup", "cancel"),
    [
        ("import ccxt\nc = ccxt.kraken()", "c.cancel_order(order_id)"),
        ("from pybit.unified_trading import HTTP\nc = HTTP()", "c.cancel_order(orderId=order_id)"),
        ("from kiteconnect import KiteConnect\nc = KiteConnect()", 'c.cancel_order("regular", order_id)'),
    ],
)
def test_a_library_that_raises_needs_no_test(analyze, setup, cancel):
    assert rules(analyze({"bot.py": PYTHON.format(setup=setup, cancel=cancel, test="print(reply)")})) == set()


@pytest.mark.parametrize(("options", "expected"), [("", {"unchecked-outcome"}), ("throwExceptions: true", set())])
def test_a_client_s_option_changes_how_it_fails(analyze, options, expected):
    source = f"""
    import {{ RestClientV5 }} from "bybit-api";
    const client = new RestClientV5({{ {options} }});
    const orders = new Map();
    export async function withdraw(orderId: string) {{
      await client.cancelOrder({{ orderId }});
      orders.delete(orderId);
    }}
    """
    assert rules(analyze({"bot.ts": source})) == expected


def test_the_manual_s_model_finds_a_chain(analyze):
    bot = PYTHON.format(setup="import acme_trade\nc = acme_trade.Client()", cancel="c.yank(order_id)", test="")
    assert rules(analyze({"bot.py": bot})) == set()
    assert rules(analyze({"bot.py": bot, **EXTENSION})) == {"unchecked-outcome"}


def test_the_manual_s_declarations_find_a_chain(analyze):
    bot = """
    class Desk:
        def pull(self, ticket):
            return self.wire.write(ticket)

    class Quoter:
        def __init__(self):
            self.desk = Desk()
            self.slots = {}

        def clear(self, ticket):
            self.desk.pull(ticket)
            del self.slots[ticket]
    """
    assert rules(analyze({"bot.py": bot})) == set()
    assert rules(analyze({"bot.py": bot, "graphlens.toml": EXAMPLES["toml"]})) == {"unchecked-outcome"}


def test_the_manual_s_routes_find_a_chain(analyze):
    cancel = 'requests.post("https://acme.example/v2/rpc", json={"do": "yank", "id": order_id})'
    bot = PYTHON.format(setup="import requests", cancel=cancel, test="")
    assert rules(analyze({"bot.py": bot})) == set()
    assert rules(analyze({"bot.py": bot, **EXTENSION})) == {"unchecked-outcome"}


@pytest.mark.parametrize(
    ("setup", "cancel"),
    [
        ("import krakenex\nc = krakenex.API()", 'c.query_private("CancelOrder", {"txid": order_id})'),
        ("import requests", 'requests.post("https://api.kraken.com/0/private/CancelOrder", data={"txid": order_id})'),
        (
            "import requests",
            'requests.post("https://api.hyperliquid.xyz/exchange", json={"type": "cancel", "o": order_id})',
        ),
        ("import requests", 'requests.post("https://api.bitflyer.com/v1/me/cancelchildorder", json={"id": order_id})'),
    ],
)
def test_a_raw_cancel_is_followed(analyze, setup, cancel):
    assert rules(analyze({"bot.py": PYTHON.format(setup=setup, cancel=cancel, test="")})) == {"unchecked-outcome"}
