"""What a market's name tells."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache

from graphlens.ledgers.vocabulary.lexicon import words


@lru_cache(maxsize=4096)
def underlying_of(market: str) -> str:
    """The asset or the event behind a market: `BTC` for `XBTUSD`, `BTC-PERP` and `BTC-27JUN25-90000-C`."""
    known = words().markets
    for pattern in known.shapes:
        if found := re.fullmatch(pattern.replace("<quote>", f"(?:{known.quotes})"), market[:80].upper()):
            return known.aliases.get(found[1], found[1])
    return known.aliases.get(market.upper(), market.upper())


def quote_of(market: str) -> str | None:
    found = re.fullmatch(rf"[A-Z\d]{{2,}}?[-/_ ]?({words().markets.quotes})(?:[-:_.].*)?", market[:80].upper())
    return found[1] if found else None


def is_pair(name: str) -> bool:
    """Whether a name can only be a market's, as `BTC-USD`, `ETHUSDT` and an ISIN can."""
    return bool(
        re.fullmatch(r"[A-Z\d]{2,12}[-/_][A-Z]{3,5}(?:[-:_]\w+)?|[A-Z\d]{2,10}USD[TC]?|[A-Z]{2}[A-Z\d]{9}\d", name)
    )


def is_base(currency: str, market: str) -> bool:
    """Whether a fee in this currency is taken from what the market trades."""
    plain, name = currency.upper(), market.upper()
    return name.startswith(plain) or underlying_of(plain) == underlying_of(market)


def is_quote(currency: str, market: str) -> bool:
    plain = currency.upper()
    return not is_base(plain, market) and (plain in market.upper() or bool(re.fullmatch(words().markets.cash, plain)))


def same_markets(mine: list[str], theirs: list[str]) -> dict[str, str]:
    """My name for each of their markets: the same, or that of my only market in its underlying."""
    akin = defaultdict(list)
    for name in mine:
        akin[underlying_of(name)].append(name)
    own, others = set(mine), set(theirs)
    markets = {name: name for name in theirs if name in own}
    for name in theirs:
        candidates = akin[underlying_of(name)]
        if name not in own and len(candidates) == 1 and candidates[0] not in others:
            markets[name] = candidates[0]
    return markets
