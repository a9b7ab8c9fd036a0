import pytest

from graphlens.project.secrets import MASK, mask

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
