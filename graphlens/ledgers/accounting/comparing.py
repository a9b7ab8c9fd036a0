"""Two books of the same trades, such as the bot's and the venue's, laid side by side."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations
from typing import cast

import polars as pl

from graphlens.ledgers.accounting.linking import nearness
from graphlens.ledgers.events.book import IS_FILL, IS_TRUE_FILL, Book, keyed
from graphlens.ledgers.events.cells import as_float
from graphlens.ledgers.vocabulary.lexicon import says, spaced, words
from graphlens.ledgers.vocabulary.markets import same_markets

#: In microseconds: how late a book may record a trade, and how far apart two time zones can be.
LAG, ZONES, DAY = 120 * 10**6, 27 * 3600 * 10**6, 24 * 3600 * 10**6
#: A book is tried against so many of its nearest neighbours.
MOST_TRIES = 8
MARKET, TIME, CHANGE, SECOND = pl.col("market"), pl.col("time"), pl.col("change"), pl.col("second")
#: A row's part in the first book's position less the second's.
DIFFERENCE = pl.when(SECOND).then(-CHANGE).otherwise(CHANGE)
#: Two records of one fill may differ in price by this share, through rounding or averaging.
SAME_PRICE = 0.01


@dataclass
class Comparison:
    #: The second is the venue's, where that can be told.
    first: Book
    second: Book
    #: The first book's name for each market of the second.
    markets: dict[str, str]
    #: How far the second book's clock is ahead, in microseconds.
    ahead: int
    #: The fills that the other book should have and has not, oldest first: second, rank, market, time, change.
    unmatched: pl.DataFrame
    #: The ranks of the second book's fills from the time and the markets that the first covers.
    covered: pl.Series


def compare_all(books: list[Book]) -> list[Comparison]:
    """Each book is compared with its nearest counterpart, if it has one."""
    trading = [book for book in books if book.has("change") and book.has("time")]
    trading.sort(key=lambda book: (is_venues(book), bool(book.layout.format.name)))
    pairs = [pair for pair in combinations(trading, 2) if _may_compare(*pair)]
    comparisons: list[Comparison] = []
    compared: set[Book] = set()
    tries: Counter[Book] = Counter()
    for pair in sorted(pairs, key=lambda pair: (pair[0].implied or pair[1].implied, -nearness(*pair))):
        if compared.issuperset(pair) or min(tries[book] for book in pair) >= MOST_TRIES:
            continue
        tries.update(pair)
        if comparison := _compare(*pair):
            comparisons.append(comparison)
            compared.update(pair)
    return comparisons


def _where(book: Book) -> str:
    return spaced(book.keeper or f"{book.parts[0].file.inner} {book.layout.sheet.table}")


def is_venues(book: Book) -> bool:
    return says(words().files["venue"], _where(book))


def is_trial(book: Book) -> bool:
    return says(words().files["trial"], _where(book))


def _may_compare(one: Book, other: Book) -> bool:
    """Two runs of one program, such as backtests, share many trades and are still not one account."""
    if not one.meets(other) or (one.records("round trips") and other.records("round trips")):
        return False
    trials = {is_trial(one), is_trial(other)}
    names = {spaced(book.keeper or book.parts[0].file.path.stem).partition(" ")[0] for book in (one, other)}
    alike = one.layout.roles == other.layout.roles and is_venues(one) == is_venues(other)
    return len(trials) == 1 and not (alike and (True in trials or (len(names) == 1 and not one.has("fill_id"))))


def _fills(book: Book) -> pl.DataFrame:
    name = pl.coalesce("order_id", "client_id")
    return book.rows(
        IS_TRUE_FILL & TIME.is_not_null(),
        "rank",
        MARKET.cast(pl.String).fill_null(""),
        TIME.to_physical(),
        "change",
        pl.col("price").round_sig_figs(7),
        pl.when(pl.col("fill_id").is_not_null()).then(pl.col("fill_id").hash()).alias("fill"),
        pl.when(name.is_not_null()).then(name.hash()).alias("order"),
    )


def _anchors(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Pairs of rows that are surely the same trade."""
    found = []
    for key in (["fill", "change"], ["order", CHANGE > 0], ["change", "price"], ["change"]):
        sides = [
            rows.drop_nulls([name for name in key if isinstance(name, str)])
            .select("market", "time", "price", key=keyed(*key))
            .unique("key", keep="first" if key[0] == "order" else "none")
            for rows in (one, other)
        ]
        both = sides[0].join(sides[1], on="key", suffix="_other").with_columns(ahead=pl.col("time_other") - TIME)
        same_price = ((pl.col("price") / pl.col("price_other") - 1).abs() < SAME_PRICE).fill_null(True)
        both = both.filter(pl.col("ahead").abs() <= ZONES, same_price)
        found.append(both)
        if 2 * both.height >= min(one.height, other.height):
            break
    return max(found, key=len)


def _compare(first: Book, second: Book) -> Comparison | None:
    one, other = _fills(first), _fills(second)
    anchors = _anchors(one, other)
    dated = any((rows["time"] % DAY == 0).all() for rows in (one, other))
    lag = DAY if dated else LAG
    ahead = 0 if dated else _clock_difference(anchors["ahead"])
    markets = _same_markets(anchors, one["market"].unique().to_list(), other["market"].unique().to_list())
    if not markets:
        return None
    markets |= _stray_markets(one, other, markets)
    other = other.with_columns(MARKET.replace_strict(markets, default=None), TIME - ahead).drop_nulls("market")
    one = one.filter(MARKET.is_in(list(markets.values())))
    rows = pl.concat([one.with_columns(second=False), other.with_columns(second=True)])
    rows = rows.with_columns(
        expected=pl.when(SECOND).then(_within(first, 0, dated)).otherwise(_within(second, ahead, dated))
    )
    if first.records("orders"):  # a fill of a known order belongs in the book, however late it comes
        known = first.events.select(pl.coalesce("order_id", "client_id").drop_nulls().hash()).to_series()
        rows = rows.with_columns(
            pl.col("expected") | (SECOND & pl.col("order").is_in(known.implode())).fill_null(False)
        )
    rest = _unmatched(rows, lag)
    if dated:  # on the first or last day, a trade that both books have in different sizes is no edge of either
        rest = rest.with_columns(pl.col("expected") | (SECOND.n_unique().over(MARKET, CHANGE > 0, TIME // DAY) > 1))
    unmatched = rest.filter("expected")
    matched = rows.height - rest.height
    if matched < 2 * min(2, one.height, other.height) or matched < unmatched.height:
        return None
    apart = rest.filter(SECOND & ~pl.col("expected"))["rank"]
    covered = other["rank"].filter(~other["rank"].is_in(apart.implode()))
    covered = pl.concat([covered, second.rows(IS_FILL & ~IS_TRUE_FILL, "rank")["rank"]])
    return Comparison(first, second, markets, ahead, unmatched.sort("time", "second", "rank"), covered)


def _clock_difference(differences: pl.Series) -> int:
    """Clocks differ by whole quarters of an hour, as time zones do, or hardly at all."""
    quarter = 15 * 60 * 10**6
    usual = round(cast(float, differences.median() or 0) / quarter) * quarter
    return usual if 2 * ((differences - usual).abs() <= LAG).sum() > len(differences) else 0


def _within(book: Book, ahead: int, dated: bool) -> pl.Expr:
    """Whether a row falls in the time that a book covers."""
    assert book.span
    start, end = (pl.lit(edge - timedelta(microseconds=ahead)).dt.epoch("us") for edge in book.span)
    return (TIME // DAY).is_between(start // DAY, end // DAY, closed="none") if dated else TIME.is_between(start, end)


def _same_markets(anchors: pl.DataFrame, mine: list[str], theirs: list[str]) -> dict[str, str]:
    """The first book's name for each market of the other: the same, the only one of that asset, or as trades show."""
    markets = same_markets(mine, theirs)
    pairs = anchors.group_by("market_other", "market").len().sort("len", "market", "market_other")
    shown = {name: own for name, own, count in pairs.iter_rows() if count > 1 or anchors.height > 2}
    return {name: own for name, own in shown.items() if own not in markets.values()} | markets


def _stray_markets(one: pl.DataFrame, other: pl.DataFrame, markets: dict[str, str]) -> dict[str, str]:
    """Where two books share all their several markets but for a fill or two, the other should have those too."""
    mine, theirs = one.filter(~MARKET.is_in(list(markets.values()))), other.filter(~MARKET.is_in(list(markets)))
    if len(markets) < 2 or (mine.height and theirs.height) or mine.height + theirs.height > 2:
        return {}
    return {name: name for name in [*mine["market"], *theirs["market"]]}


def _unmatched(rows: pl.DataFrame, lag: int) -> pl.DataFrame:
    """The fills with no counterpart, after matching by trade, then by order, then by sums close in time."""
    for name in ("fill", "order"):
        rows = _without_even(rows, pl.when(pl.col(name).is_not_null()).then(keyed(name, "market", CHANGE > 0)))
    for key in (keyed("market", "change", "price"), keyed("market", "change")):
        rows = _in_bursts(rows, key, lag).with_columns(turn=pl.int_range(pl.len()).over("burst", "second"))
        rows = _without_even(rows, keyed("burst", "turn"))
    return _without_even(_in_bursts(rows, keyed("market", CHANGE > 0), lag), pl.col("burst"))


def _in_bursts(rows: pl.DataFrame, key: pl.Expr, lag: int) -> pl.DataFrame:
    rows = rows.with_columns(key=key).sort("key", "time", "rank")
    return rows.with_columns(
        burst=((pl.col("key") != pl.col("key").shift()) | (TIME.diff() > lag)).fill_null(True).cum_sum()
    )


def _without_even(rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(key=key, signed=as_float(DIFFERENCE))
    signed = pl.col("signed")
    even = signed.sum().over("key").abs() <= 1e-9 * signed.abs()
    return rows.filter(pl.col("key").is_null() | ~even)
