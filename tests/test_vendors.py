"""What is known of a vendor belongs in ontologies/, so that a new one takes no code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
VENDORS = re.compile(
    "alpaca|axios|binance|bybit|ccxt|coinbase|drizzle|freqtrade|hyperliquid|kalshi|kraken|okx|paypal|polymarket"
    "|prisma|solana|sqlalchemy|stripe",
    re.IGNORECASE,
)


def test_no_vendor_is_named_in_code_or_in_a_query():
    paths = [*ROOT.glob("graphlens/**/*.py"), *ROOT.glob("queries/**/*.rq")]
    assert len(paths) > 100
    assert {path: names for path in paths if (names := VENDORS.findall(path.read_text(encoding="utf-8")))} == {}
