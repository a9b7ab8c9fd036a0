"""Which files belong together: the parts of one log, and an order table with its fills."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from datetime import timedelta
from itertools import combinations, product

import polars as pl

from graphlens.ledgers.events.book import STATE, Book, keyed, states
from graphlens.ledgers.events.loading import ranked
from graphlens.ledgers.vocabulary.lexicon import says, spaced, words
from graphlens.ledgers.vocabulary.markets import underlying_of

#: An id of this length is not shared by two unrelated ledgers by chance.
TELLING_ID = 8
#: Books are matched on so many of their orders.
COMPARED = 200_000


def join_series(books: list[Book]) -> list[Book]:
    """Files of one folder whose names differ only in a date or a number, and that follow one another, are one book."""
    series: dict[tuple[str, str], list[list[Book]]] = {}
    for book in sorted(books, key=lambda each: (not each.span, each.span and each.span[0], each.name)):
        part = book.parts[0]
        stem = re.sub(r"[\W_]*\d[\d\W_]*", "", part.file.path.name).replace(".", "")
        runs = series.setdefault((str(part.file.path.parent / stem), part.layout.sheet.table), [])
        if run := next((run for run in runs if _follows(book, run[-1])), None):
            run.append(book)
        else:
            runs.append([book])
    joined = [_joined(run) for runs in series.values() for run in runs]
    return sorted(joined, key=lambda book: book.name)


def _follows(book: Book, earlier: Book) -> bool:
    if not (book.span and earlier.span) or book.records("round trips") != earlier.records("round trips"):
        return False
    shared = book.layout.roles.keys() & earlier.layout.roles.keys()
    return earlier.span[1] <= book.span[0] and all(
        book.layout.roles[r][0] == earlier.layout.roles[r][0] for r in shared
    )


def _joined(run: list[Book]) -> Book:
    if len(run) == 1:
        return run[0]
    frames, rows = [], 0
    for index, book in enumerate(run):
        frames.append(book.events.with_columns(part=pl.lit(index, pl.UInt16), place=pl.col("place") + rows))
        rows += book.events.height
    events = ranked(pl.concat([frame.select(frames[0].columns) for frame in frames], rechunk=True))
    parts = [book.parts[0] for book in run]
    for part in parts[1:]:  # an event that the first file never had brings its own columns
        parts[0].layout.roles = part.layout.roles | parts[0].layout.roles
    return Book(parts, events, all(book.in_order for book in run))


def split_by_keeper(book: Book) -> list[Book]:
    """A file that tells the same things once as the bot saw them and once as the venue did holds two books."""
    keepers = sorted(book.events["keeper"].unique().drop_nulls())
    own, venue = ([name for name in keepers if says(words().files[whose], spaced(name))] for whose in ("own", "venue"))
    if not (own and venue) or len(own + venue) != len(keepers):
        return [book]
    theirs = pl.col("keeper").is_in(venue).fill_null(False)
    told = pl.col("executes") if book.records("trades") else pl.col("position").is_not_null()
    if book.rows(told, theirs.n_unique()).item() < 2:
        return [book]
    halves = ((own[0], ~theirs), (venue[0], theirs))
    return [replace(book, events=ranked(book.events.filter(rows)), keeper=name) for name, rows in halves]


def nearness(one: Book, other: Book) -> int:
    """The length of the path that two books' files share. Of several partners, the nearest is taken."""
    return len(os.path.commonpath([one.parts[0].file.path, other.parts[0].file.path]))


def link_by_orders(books: list[Book]) -> list[list[Book]]:
    """Groups the books that speak of the same orders, and gives every row its order's key."""
    groups = {book: [book] for book in books}
    renamed: dict[Book, dict[str, str]] = {}
    _settle_order_lists(books)
    pairs, firsts = _sharing_ids(books)
    for pair in sorted(pairs, key=lambda pair: -nearness(*pair)):
        one, other = sorted(pair, key=lambda book: (-len(groups[book]), not book.records("orders")))
        if len(groups[other]) > 1 or (other.records("orders") and any(_alike(other, each) for each in groups[one])):
            continue
        markets = _shared_markets(firsts[one], firsts[other])
        if markets is not None:
            renamed[other] = {own: renamed.get(one, {}).get(theirs, theirs) for own, theirs in markets.items()}
            groups[one].append(other)
            groups[other] = groups[one]
    distinct = list({id(group): group for group in groups.values()}.values())
    for group in distinct:
        _identify_orders(group, renamed)
    return distinct


def _sharing_ids(books: list[Book]) -> tuple[list[tuple[Book, Book]], dict[Book, pl.DataFrame]]:
    """The pairs of books that have an order id in common, and each book's first row for every id."""
    with_ids = [book for book in books if book.has("order_id") or book.has("client_id")]
    pairs = [pair for pair in combinations(with_ids, 2) if _may_link(*pair)]
    firsts = {book: _first_mentions(book) for book in {book for pair in pairs for book in pair}}
    ids = {book: set(rows["id"]) for book, rows in firsts.items()}
    return [(one, other) for one, other in pairs if not ids[one].isdisjoint(ids[other])], firsts


def _settle_order_lists(books: list[Book]) -> None:
    """A file named for orders, with no word on what became of them, lists orders if another has their fills."""
    lists = [book for book in books if _is_order_list(book)]
    for book, other in product(lists, [each for each in books if each not in lists and each.records("trades")]):
        ours = _first_mentions(book)
        if not book.records("orders") and _shared_markets(ours, _first_mentions(other)) is not None:
            book.layout.kinds.append("orders")
            book.events = book.events.with_columns(state=pl.lit("submit", STATE), executes=False)


def _is_order_list(book: Book) -> bool:
    named = says(words().files["orders"], spaced(book.layout.sheet.table or book.parts[0].file.path.stem))
    named |= book.layout.has("size") and not book.layout.has("quantity")
    named |= says("limit", spaced(book.layout.roles.get("price", [""])[0])) and not book.layout.has("fill_id")
    return named and not book.layout.has("event", "status", "filled", "executed", "fee")


def _alike(one: Book, other: Book) -> bool:
    return one.layout.roles == other.layout.roles and one.keeper == other.keeper


def _may_link(one: Book, other: Book) -> bool:
    return (one.records("orders") or other.records("orders")) and one.meets(other, timedelta(days=7))


def _first_mentions(book: Book) -> pl.DataFrame:
    rows = book.events.head(COMPARED).select("order_id", "client_id", "sign", pl.col("market").cast(pl.String))
    named = pl.concat([rows.select("sign", "market", id=name) for name in ("order_id", "client_id")]).drop_nulls("id")
    sign = pl.col("sign")
    return named.group_by("id").agg(pl.col("market").drop_nulls().first(), sign.filter(sign != 0).first())


def _shared_markets(one: pl.DataFrame, other: pl.DataFrame) -> dict[str, str] | None:
    """The first book's name for each market of the other, or None where their ids are not the same orders'."""
    both = one.join(other, on="id", suffix="_other")
    telling = pl.col("id").str.len_chars() >= TELLING_ID
    pairs = both.group_by("market", "market_other").agg(
        rows=pl.len(), telling=telling.all(), opposed=(pl.col("sign") != pl.col("sign_other")).sum()
    )
    agreeing = 0
    markets: dict[str, str] = {}
    for mine, theirs, rows, told, opposed in pairs.sort("rows", "market", "market_other").iter_rows():
        if told or not mine or not theirs or underlying_of(mine) == underlying_of(theirs):
            agreeing += rows - opposed
            markets |= {theirs: mine} if mine and theirs else {}
    enough = pairs["telling"].all() or 4 * both.height >= min(one.height, other.height)
    return markets if agreeing and enough and agreeing >= 0.8 * both.height else None


def _identify_orders(group: list[Book], renamed: dict[Book, dict[str, str]]) -> None:
    """Adds `order`, and gives a row that names only its order that order's market, side and price."""
    if not any(book.has("order_id") or book.has("client_id") for book in group):
        group[0].events = group[0].events.with_columns(order=pl.lit(None, pl.UInt64), reference=pl.lit(None, pl.UInt64))
        return
    aliases = _aliases(group)
    for book in group:
        name = pl.coalesce([column for column in ("order_id", "client_id") if book.has(column)])
        key = name.hash()
        if not aliases.is_empty():
            key = key.replace(aliases["client"], aliases["order"])
        book.events = book.events.with_columns(reference=pl.when(name.is_not_null()).then(key))
    _inherit(group, "market", pl.col("market").is_null())
    _inherit(group, "sign", (pl.col("sign") == 0) & (pl.col("executes") | states("partial", "done")))
    _inherit(group, "price", pl.col("price").is_null() & (pl.col("executes") | states("partial", "done")))
    for book in group:
        market = pl.col("market")
        if renamed.get(book):
            market = market.cast(pl.String).replace(renamed[book]).cast(pl.Categorical)
        # Some venues number each market's orders apart.
        book.events = book.events.with_columns(order=pl.col("reference") ^ keyed(market.to_physical()))


def _aliases(group: list[Book]) -> pl.DataFrame:
    """The venue's id for each id that the client gave, where some rows have only the latter."""
    order, client = pl.col("order_id"), pl.col("client_id")
    alone = any(book.rows(order.is_null() & client.is_not_null(), pl.len()).item() for book in group)
    if not (alone or len(group) > 1):
        return pl.DataFrame()
    both = order.is_not_null() & client.is_not_null()
    pairs = pl.concat(book.rows(both, client.hash().alias("client"), order.hash().alias("order")) for book in group)
    pairs = pairs.unique("client", keep="first", maintain_order=True)
    return pairs.filter(~pl.col("client").is_in(pl.col("order").implode()))


def _inherit(group: list[Book], column: str, lacking: pl.Expr) -> None:
    reference = pl.col("reference")
    told = pl.col(column) != 0 if column == "sign" else pl.col(column).is_not_null()
    for book in group:
        needed = book.rows(lacking & reference.is_not_null(), reference)["reference"]
        if needed.is_empty():
            continue
        wanted = told & reference.is_in(needed.implode())
        known = pl.concat(each.rows(wanted, reference, column) for each in (book, *group))
        known = known.unique("reference", keep="first")
        if not known.is_empty():
            given = reference.replace_strict(known["reference"], known[column], default=None)
            filled = pl.when(lacking).then(given.fill_null(pl.col(column))).otherwise(column)
            book.events = book.events.with_columns(filled.alias(column))
