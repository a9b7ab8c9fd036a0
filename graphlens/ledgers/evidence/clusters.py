"""Which markets move together: as the settings say, by a shared underlying or event, or by their returns."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import combinations, pairwise
from statistics import StatisticsError, correlation

import polars as pl

from graphlens.ledgers.book import IS_FILL, Book, states
from graphlens.ledgers.lexicon import squeezed
from graphlens.ledgers.markets import underlying_of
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
    prices = _prices(book, markets)
    alike = {pair for pair in combinations(prices, 2) if _move_together(prices[pair[0]], prices[pair[1]], threshold)}
    alike |= {(other, one) for one, other in alike}
    groups: list[list[str]] = []
    for market in sorted(prices, key=lambda name: (-sum((name, other) in alike for other in prices), name)):
        for group in groups:
            if 2 * sum((market, member) in alike for member in group) >= len(group):
                group.append(market)
                break
        else:
            groups.append([market])
    return [sorted(group) for group in groups]


def _prices(book: Book, markets: list[str]) -> dict[str, dict[int, float]]:
    """Each market's last price in each period, for the length of period in which most markets are seen together."""
    quoted = (
        (IS_FILL | states("none", "apart", "reading", "delta")) & (pl.col("price") > 0) & pl.col("time").is_not_null()
    )
    rows = book.events.select("market", "price", "time", "change", "state")
    rows = rows.gather_every(1 + rows.height // MOST_PRICES).filter(quoted, pl.col("market").is_in(markets))
    rows = rows.select(pl.col("market").cast(pl.String), "price", second=pl.col("time").dt.epoch("s"))
    busiest = (
        rows.group_by("market").len().filter(pl.col("len") > FEWEST_RETURNS).sort("len", "market").tail(MOST_MARKETS)
    )
    if busiest.height < FEWEST_MARKETS:
        return {}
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
    prices: dict[str, dict[int, float]] = defaultdict(dict)
    for market, period, price in best.sort("market", "period").iter_rows() if most else ():
        prices[market][period] = math.log(price)
    return prices


def _move_together(one: dict[int, float], other: dict[int, float], threshold: float) -> bool:
    steps = list(pairwise(period for period in one if period in other))
    if len(steps) < FEWEST_RETURNS:
        return False
    try:
        r = correlation(*([prices[end] - prices[start] for start, end in steps] for prices in (one, other)))
    except StatisticsError:  # a price that never moves
        return False
    return r >= threshold and r * math.sqrt(len(steps) - 2) >= SIGNIFICANT * math.sqrt(max(1 - r * r, 0))
