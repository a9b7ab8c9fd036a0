import pytest


def route(models, request, package="axios"):
    """`POST /orders side size`: the verb, the URL, then the words of the body."""
    verb, url, *words = request.split()
    transport = models.operation(package, ("fetch",) if not package else (), "typescript")
    return models.route(transport, verb, url, frozenset(words))


ROUTES = {
    "submit": """POST {}/v1/orders; POST https://api.kraken.com/0/private/AddOrder; POST /v5/order/create
        POST /api/v5/trade/order; POST /fapi/v1/order?{}; POST /api/v2/mix/order/place-order; DELETE /v2/positions/{}
        POST /trade-api/v2/portfolio/orders/batched; GET https://www.deribit.com/api/v2/private/buy
        POST {}/exchange action type order; POST {} symbol side qty; POST https://api.kite.trade/orders/regular
        ? /0/private/AddOrder; POST oandapyV20/endpoints/orders/OrderCreate
        POST /v1/accounts/{}/orders; POST /v1/me/sendchildorder; POST /v1/orders/iceberg side""",
    "cancel": """DELETE /v1/orders/{}; POST /orders/{}/cancel; POST /0/private/CancelOrder
        DELETE /fapi/v1/allOpenOrders; ? /0/private/CancelAll
        POST {}/exchange type cancel; PUT /v3/accounts/{}/orders/{}/cancel
        POST /api/v3/brokerage/orders/batch_cancel""",
    "transfer": """POST /v1/payouts; POST /v2/checkout/orders/{}/capture
        POST https://api.mollie.com/v2/payments/{}/refunds
        POST https://api.paystack.co/transfer; POST {} jsonrpc method sendTransaction
        POST /sapi/v1/capital/withdraw/apply""",
    "read order": "GET /v1/orders/{}; GET /v2/orders:by_client_order_id; POST {}/info type orderStatus",
    "read orders": "GET /api/v3/openOrders; POST /0/private/OpenOrders; POST {}ClosedOrders; GET /v5/order/realtime",
    "read fills": "GET /portfolio/fills?ticker={}; GET /api/v3/myTrades; GET /v5/execution/list",
    "read position": "GET /fapi/v2/positionRisk; POST https://api.hyperliquid.xyz/info type clearinghouseState",
    "read balance": "GET /api/v3/account; POST /0/private/Balance; GET /v5/account/wallet-balance",
    "sign": "POST https://quote-api.jup.ag/v6/swap; POST https://trade-api.gateway.uniswap.org/v1/swap",
    "": """POST https://api.telegram.org/bot{}/sendMessage text; POST https://hooks.slack.com/services/orders
        POST https://api.openai.com/v1/chat/completions; POST /api/v3/order/test symbol side quantity
        POST /oauth/token; POST /fapi/v1/leverage; POST /api/v3/userDataStream; POST {} text; GET /health
        POST {} symbol side volume profit; POST buy
        POST https://api.paypal.com/v2/checkout/orders; POST {}/rest/v1/orders; POST /v1/analytics/orders""",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [(text.strip(), kind) for kind, texts in ROUTES.items() for text in texts.replace("\n", ";").split(";")],
)
def test_what_a_request_does(models, text, expected):
    operation = route(models, text)
    assert (f"{operation.kind} {operation.subject}".strip() if operation else "") == expected


def test_the_transport_decides_whether_an_http_error_is_raised(models):
    def outage(package):
        return next(each for each in route(models, "POST /orders", package).failures if "5xx" in each.text)

    assert outage("axios").classes[0] == "AxiosError"
    assert (outage("").classes, outage("").shape["ok"]) == ((), False)


def test_a_venue_s_refusal_is_the_body_of_a_good_response(models):
    refusal = route(models, "POST https://api.bybit.com/v5/order/create", "").failures[-1]
    assert refusal.shape["ok"]
    assert refusal.shape["body"]["retCode"] != 0


def test_a_venue_s_own_client_gives_the_body_alone(models):
    transport = models.operation("oandapyV20", ("API", "request"), "python")
    order = models.route(transport, "", "oandapyV20/endpoints/orders/OrderCreate", frozenset())
    assert order.done["orderFillTransaction"] == "?"
    assert order.failures[-1].shape["orderCancelTransaction"] == "?"


def test_only_a_body_makes_a_request_with_no_verb_a_write(models):
    assert route(models, "? /orders cache no-store", "").kind == "read"
    assert route(models, "? /orders body", "").kind == "submit"


def test_a_remote_procedure_s_method_is_no_verb(models):
    post = models.operation("axios", ("post",), "typescript")
    assert models.route(post, "sendBundle", "{}/api/v1/bundles", frozenset({"jsonrpc"})).kind == "transfer"
