"""Which markets move together: as the settings say, by a shared underlying or event, or by their returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase

import polars as pl

from graphlens.ledgers.events.book import IS_FILL, Book, states
from graphlens.ledgers.vocabulary.lexicon import squeezed
from graphlens.ledgers.vocabulary.markets import underlying_of
from graphlens.settings import Settings

#: Fewer positions cannot add up to over three times the largest.
FEWEST_MARKETS = 4
#: Returns are compared among the most traded markets, over at most so many periods.
MOST_MARKETS, MOST_PERIODS, MOST_PRICES = 40, 400, 200_000
PERIODS = (1, 10, 60, 300, 900, 1800, 3600, 4 * 3600, 86_400, 7 * 86_400)
#: A correlation counts when it stands this many standard errors above none.
SIGNIFICANT, FEWEST_RETURNS = 4.0, 4


@dataclass(frozen=True, slots=True)
class Cluster:
    name: str
    markets: tuple[str, ...]
    #: Why they belong together, to follow "they".
    basis: str
    cap: Decimal | None = None


def declared(settings: Settings, markets: list[str]) -> list[Cluster]:
    def listed(market: str, names: list[str]) -> bool:
        same = (squeezed(market), squeezed(underlying_of(market)))
        return any(
            fnmatchcase(market.upper(), name.upper()) or ("*" not in name and squeezed(name) in same) for name in names
        )

    return [
        Cluster(name, members, "are declared as one cluster", each.cap)
        for name, each in settings.clusters.items()
        if (members := tuple(market for market in markets if listed(market, each.markets)))
    ]


def found(book: Book, markets: list[str], threshold: float) -> list[Cluster]:
    if len(markets) < FEWEST_MARKETS:
        return []
    stated = (
        dict(book.events.select("market", "underlying").drop_nulls().unique(maintain_order=True).iter_rows())
        if book.has("underlying")
        else {}
    )
    shared = defaultdict(list)
    for market in markets:
        shared[stated.get(market) or underlying_of(market)].append(market)
    clusters = [Cluster(name, tuple(members), "share one underlying or event") for name, members in shared.items()]
    for members in _correlated(book, markets, threshold):
        name = f"{members[0]} and {len(members) - 1} more"
        clusters.append(Cluster(name, tuple(members), f"have returns that correlate at {threshold:g} or more"))
    clusters.sort(key=lambda each: -len(each.markets))
    return [
        each
        for index, each in enumerate(clusters)
        if len(each.markets) >= FEWEST_MARKETS
        if not any(set(each.markets) <= set(larger.markets) for larger in clusters[:index])
    ]


def _correlated(book: Book, markets: list[str], threshold: float) -> list[list[str]]:
    """Groups in which each market's returns correlate with those of most of the others."""
    closes = _closes(book, markets)
    alike = set(_moving_together(closes, threshold).iter_rows()) if not closes.is_empty() else set()
    alike |= {(other, one) for one, other in alike}
    partners = Counter(one for one, _ in alike)
    groups: list[list[str]] = []
    for market in sorted(partners, key=lambda name: (-partners[name], name)):
        for group in groups:
            if 2 * sum((market, member) in alike for member in group) >= len(group):
                group.append(market)
                break
        else:
            groups.append([market])
    return [sorted(group) for group in groups]


def _closes(book: Book, markets: list[str]) -> pl.DataFrame:
    """Each market's last price in each period, for the length of period in which most markets are seen together."""
    quoted = (
        (IS_FILL | states("none", "idle", "reading", "delta")) & (pl.col("price") > 0) & pl.col("time").is_not_null()
    )
    rows = book.events.select("market", "price", "time", "change", "state")
    rows = rows.gather_every(1 + rows.height // MOST_PRICES).filter(quoted, pl.col("market").is_in(markets))
    rows = rows.select(pl.col("market").cast(pl.String), "price", second=pl.col("time").dt.epoch("s"))
    busiest = (
        rows.group_by("market").len().filter(pl.col("len") > FEWEST_RETURNS).sort("len", "market").tail(MOST_MARKETS)
    )
    if busiest.height < FEWEST_MARKETS:
        return rows.clear()
    rows = rows.filter(pl.col("market").is_in(busiest["market"].implode()))
    span = rows.select(pl.col("second").max() - pl.col("second").min()).item()
    best, most = rows.clear(), 0
    for length in PERIODS:
        if rows.height > 20 * MOST_PERIODS and length * MOST_PERIODS * 10 < span and length != PERIODS[-1]:
            continue  # a long ledger has enough to compare in longer periods
        closes = rows.group_by("market", period=pl.col("second") // length).agg(pl.col("price").last())
        closes = closes.filter(pl.len().over("period") >= FEWEST_MARKETS)
        closes = closes.filter(pl.col("period").rank("dense") <= MOST_PERIODS)
        if closes.height > most:
            best, most = closes, closes.height
    return best


def _moving_together(closes: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """The pairs of markets whose returns correlate, between the periods in which both are seen."""
    pair, r = ("market", "market_other"), pl.col("r")
    both = closes.join(closes, on="period", suffix="_other").filter(pl.col(pair[0]) < pl.col(pair[1]))
    returns = both.sort(*pair, "period").with_columns(pl.col("price", "price_other").log().diff().over(pair))
    pairs = returns.drop_nulls().group_by(pair).agg(r=pl.corr("price", "price_other").fill_nan(0), count=pl.len())
    significant = r**2 * (pl.col("count") - 2) >= SIGNIFICANT**2 * (1 - r**2)
    return pairs.filter(pl.col("count") >= FEWEST_RETURNS, r >= threshold, significant).select(pair)
