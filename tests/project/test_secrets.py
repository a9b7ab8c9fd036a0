import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphlens.project.secrets import MASK, mask, mask_literals

RANDOM = "q7Zk2LmX9vB4nR8tY1cW5pD3sF6gH0jA"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('const apiKey = "%s";', "hunter-two"),
        ('const API_SECRET: string = "%s";', "hunter-two"),
        ("new Client({ passphrase: '%s' })", "open sesame"),
        ('process.env.PRIVATE_KEY || "%s"', "hunter-two"),
        ('os.getenv("API_SECRET", "%s")', "Hunter2two"),
        ('headers = {"X-API-KEY": "%s"}', "hunter-two"),
        ("DB_PASSWORD=%s", "hunter22"),
        ("| api key | %s |", "abc123def"),
        ("Bearer %s", "abc123def456ghi"),
        ("postgres://bot:%s@db/orders", "hunter"),
        ("https://rpc.example/?key=%s", "abcdefgh12"),
        ("https://rpc.example/v2/%s", RANDOM),
        ('new Wallet("0x1234%s")', "ab12" * 15),
        ("sign(sk_" + "live_%s)", "a" * 24),
        ("Keypair.fromSecretKey([%s])", ", ".join(["17"] * 64)),
        ('fromPhrase("%s")', " ".join(["apple", "river", "stone"] * 4)),
        ("%s", RANDOM * 2),
    ],
)
def test_a_secret_is_masked(line, secret):
    masked = mask(line % secret)
    assert MASK in masked
    assert secret[-6:] not in masked


@pytest.mark.parametrize(
    "line",
    [
        "const apiKey = process.env.API_KEY;",
        "new Client({ apiKey, secret: this.config.secret })",
        "headers: { Authorization: `Bearer ${token}` }",
        'required = ["api_key", "api_secret"]',
        "await this.cancelAllOpenOrdersForMarketAndWaitForConfirmation(id)",
        "src/strategies/market-making/inventory-skew-calculator.ts",
        "7c9e6679-7425-40de-944b-e07fc1f90ae7,BTC-USD,0.25",
        "0x2791Bca1f2de4661ED88A30C99A7a9449Aa84174",
        "The secret is kept in the vault, and the token is rotated.",
    ],
)
def test_ordinary_text_stays(line):
    assert mask(line) == line


@pytest.mark.parametrize(
    "source",
    [
        'api = TradeAPI(key, secret, "%s")',
        'api = Client(\n    "k",\n    "%s",\n)',
        'venue = Spot("abc123def456", "%s")',
        'post(url, auth=HTTPBasicAuth("trader", "%s"))',
        'session.auth = ("trader", "%s")',
        'post(url, { auth: { username: "trader", pass: "%s" } })',
        'mailer.login("trader", "%s")',
        'PASSWORD = \\\n    "%s"',
        'const apiSecret: string =\n  "%s";',
        'const options = {\n  secret:\n    "first half" +\n    "%s",\n};',
        'headers["X-ACCESS-PASSPHRASE"] = (\n    "%s")',
        'S = "%s"\nclient = Client(K, S)',
        'S = "%s"\nvenue = connect({"secret": S})',
        '# client = Client("k", "%s")',
        'PRIVATE_KEY = """\n%s\n"""',
        'secret = os.getenv(\n    "VENUE_SECRET",\n    "%s",\n)',
        "api_secret:\n  %s",
    ],
)
def test_a_literal_is_masked_by_where_it_goes(source):
    masked = mask_literals(source % "opensesame")
    assert "opensesame" not in masked
    assert masked.count("\n") == source.count("\n")


@pytest.mark.parametrize(
    "source",
    [
        'exchange.create_order("BTC/USDT", "limit", "sell", size)',
        'client = Client("https://api.venue.example", os.environ["API_KEY"], config.get("secret"))',
        'raise AuthError("the key was refused")',
        'if not api_key:\n    status = "disabled"',
        'def sign(secret):\n    return hmac.new(secret.encode("utf-8"), body, "sha256")',
        'const auth = () => {\n  order.status = "cancelled";\n};',
        'def send(api_key: str) -> str:\n    """Sends it."""\nsource: str = "unknown"',
        'folder = Path("data/phase2/markets")',
        'order = Order("BTC-USD", "limit")',
        "The gateway's retry doesn't check the order's state.",
    ],
)
def test_other_literals_stay(source):
    assert mask_literals(source) == source


ROW = {"time": "2026-01-01T10:00:00Z", "fill_id": "f1", "market": "BTC-USD", "side": "buy", "quantity": 1.5}
LEDGERS = {
    "fills.csv": ";".join([*ROW, "note"]) + "\n" + (";".join([*map(str, ROW.values()), "opensesame"]) + "\n") * 2,
    "fills.jsonl": (json.dumps(ROW | {"request": {"headers": {"X": "opensesame"}}, "note": "opensesame"}) + "\n") * 2,
    "fills.json": json.dumps([{"note": "opensesame"} | ROW] * 2, indent=1),
    "trades.json": json.dumps({"login": "opensesame", "fills": [ROW, ROW]}),
}


@pytest.mark.parametrize("format", ["text", "markdown", "html", "sarif"])
@pytest.mark.parametrize("name", LEDGERS)
def test_a_report_shows_only_the_columns_that_a_finding_needs(name, format, project, cli):
    project({name: LEDGERS[name]})
    out = cli("chains", "--format", format).out
    assert "BTC-USD" in out
    assert "opensesame" not in out


@settings(derandomize=True, deadline=None)
@given(st.text("\"'`()[]{},:=#/\n \\aK", max_size=60), st.sampled_from(["secret=", "Client(", ""]))
def test_masking_keeps_every_line_of_any_text(text, start):
    assert mask_literals(start + text).count("\n") == text.count("\n")
