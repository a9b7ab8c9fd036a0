"""How much was open at once in each cluster, at fill prices."""

from __future__ import annotations

import polars as pl

from graphlens.ledgers.accounting.comparing import is_trial
from graphlens.ledgers.events.book import IS_TRUE_FILL, Book
from graphlens.ledgers.events.cells import as_float
from graphlens.ledgers.evidence import clusters
from graphlens.ledgers.evidence.clusters import Cluster
from graphlens.ledgers.evidence.totals import recorded_position
from graphlens.ledgers.evidence.witnesses import Witnesses, across, around, plot
from graphlens.ledgers.reading import Ledgers
from graphlens.ledgers.vocabulary.spelling import plain
from graphlens.settings import Settings

MARKET, OPEN, EXPOSURE = pl.col("market"), pl.col("open"), pl.col("exposure")
#: With no cap, exposure is set against this many times the largest single position.
MULTIPLE = 3
MOST_CLUSTERS = 50
#: An open amount below this is what rounding leaves of a closed position.
FLAT = 1e-6


def state(ledgers: Ledgers, settings: Settings, facts: Witnesses) -> None:
    seconds = {each.second for each in ledgers.comparisons if each.first in ledgers.counted}
    traded = {
        book: book.traded
        for book in ledgers.counted
        if book.in_order and book.has("change") and book.has("price") and book not in seconds
    }
    if not traded:
        traded = {book: book.markets for book in ledgers.books if _values_positions(book)}
    positions: dict[Book, pl.DataFrame] = {}

    def follow(books: list[Book], cluster: Cluster) -> None:
        positions.update({book: _positions(book) for book in books if book not in positions})
        _state_cluster(books, [positions[book] for book in books], cluster, facts)

    declared = clusters.declared(settings, sorted({market for markets in traded.values() for market in markets}))
    for cluster in declared:
        for books in _accounts(cluster, traded):
            follow(books, cluster)
    capped = [set(each.markets) for each in declared]
    for book, markets in traded.items():
        for cluster in clusters.found(book, markets, settings.ledgers.correlation)[:MOST_CLUSTERS]:
            if not any(set(cluster.markets) <= each for each in capped):
                follow([book], cluster)


def _values_positions(book: Book) -> bool:
    priced = book.has("price") or book.has("entry_price")
    return book.records("positions") and book.in_order and book.has("position") and priced and not book.has("change")


def _rounded(amount: float, limit: float) -> float:
    """To cents, unless that would hide how it stands to the limit."""
    return round(amount, 2 if abs(amount - limit) > 1 else 8)


def _accounts(cluster: Cluster, traded: dict[Book, list[str]]) -> list[list[Book]]:
    """Books of one period that each trade other markets of a cluster add up. Those that share one may be copies."""
    held = {book: members for book, markets in traded.items() if (members := set(markets) & set(cluster.markets))}
    books = list(held)
    apart = sum(map(len, held.values())) == len(cluster.markets) or _trade_apart(books)
    together = apart and all(book.has("time") and book.meets(books[0]) for book in books)
    return [books] if together else [[book] for book in books]


def _trade_apart(books: list[Book]) -> bool:
    """Live logs of one kind that share no fill are those of several strategies."""
    if len(books) < 2 or any(is_trial(book) or book.layout.roles != books[0].layout.roles for book in books):
        return False
    ids = pl.concat(book.rows(IS_TRUE_FILL, "fill_id") for book in books)["fill_id"]
    return not ids.has_nulls() and ids.n_unique() == len(ids)


def _positions(book: Book) -> pl.DataFrame:
    """After each fill, the signed notional that is `open` in its market, and by how much that `moved`."""
    value = (pl.coalesce("price", "entry_price") * pl.col("multiplier").fill_null(1)).alias("value")
    change, told = as_float(pl.col("change")), IS_TRUE_FILL
    if not book.has("change") and (record := recorded_position(book)) is not None:
        change, told = (record - record.shift(fill_value=0).over("market")).alias("change"), record.is_not_null()
    before = pl.coalesce(as_float(pl.col("position_before")), as_float(pl.col("position")) - change)
    opened = (
        before if book.has("change") and (book.has("position") or book.has("position_before")) else pl.lit(0.0)
    ).alias("opened")
    rows = book.rows(told, "rank", "market", "time", across(book), change, value, opened)
    held = pl.col("change").cum_sum() + pl.col("opened").first().fill_null(0)
    rows = rows.with_columns(open=(held.round(9) * pl.col("value").forward_fill()).fill_null(0).over("market"))
    return rows.with_columns(moved=(OPEN - OPEN.shift(fill_value=0)).over("market")).drop("value", "opened")


def _state_cluster(books: list[Book], positions: list[pl.DataFrame], cluster: Cluster, facts: Witnesses) -> None:
    frames = [
        rows.filter(MARKET.is_in(cluster.markets)).with_columns(book=number) for number, rows in enumerate(positions)
    ]
    fills = (
        frames[0]
        if len(frames) == 1
        else pl.concat(each.with_columns(x="time") for each in frames).sort("time", maintain_order=True)
    )
    largest = fills.select(OPEN.abs().max()).item()
    limit = MULTIPLE * largest if cluster.cap is None else float(cluster.cap)
    total, time = pl.col("total"), pl.col("time")
    fills = fills.with_row_index("index").with_columns(total=pl.col("moved").cum_sum())
    # The legs of one instant, such as a position and its hedge, count together. Only a fill can add exposure:
    # a price that has moved does not.
    closes = time.ne_missing(time.shift(-1)) | time.is_null() | (time.dt.truncate("1d") == time)
    fills = fills.with_columns(exposure=total.abs().round(6), counts=closes, adds=pl.col("change") * total > 0)
    instant = pl.col("counts").shift(fill_value=False).cum_sum()
    over = (
        fills.filter(limit * (1 + 1e-9) < EXPOSURE) if fills.select((limit < EXPOSURE).any()).item() else fills.clear()
    )
    if not over.is_empty():
        added = fills.select(pl.col("adds").any().over(instant) & pl.col("counts")).to_series()
        over = over.filter(added.gather(over["index"]))
    reached = over if not over.is_empty() else fills.filter(pl.col("counts") & pl.col("adds") & (limit >= EXPOSURE))
    if reached.is_empty():
        return
    peak = reached.row(reached["exposure"].arg_max() or 0, named=True)
    first = over.row(0, named=True) if not over.is_empty() else peak
    held = (
        fills.head(first["index"] + 1).unique(["book", "market"], keep="last").filter(OPEN.abs() > FLAT).sort("index")
    )
    drawn = around(fills, first["index"])
    facts.summary(
        books[0],
        "Exposure",
        cluster.name,
        name=cluster.name,
        basis=cluster.basis,
        market=list(cluster.markets),
        openMarkets=", ".join(held["market"].cast(pl.String).unique().sort().head(8)),
        cap=cluster.cap,
        largestPosition=plain(_rounded(largest, 0)),
        exposure=plain(_rounded(first["exposure"], limit)),
        peak=plain(_rounded(peak["exposure"], limit)),
        openRow=[facts.row(books[book], rank) for book, rank in held.select("book", "rank").tail(6).iter_rows()],
        toRow=facts.row(books[first["book"]], first["rank"], "position"),
        lastRow=facts.row(books[peak["book"]], peak["rank"], "position"),
        cases=over.height,
        plot=plot("exposure", {cluster.name: drawn.select("x", y=EXPOSURE)}, fills.slice(first["index"], 1), limit),
    )
