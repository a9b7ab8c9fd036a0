"""Fills with their value, round trips, profit and exposure."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from graphlens.ledgers.events.book import IS_FILL, Book, states
from graphlens.ledgers.events.cells import AMOUNT, TIME, as_float
from graphlens.ledgers.events.runs import starts, summed, together
from graphlens.ledgers.vocabulary.lexicon import is_named_for
from graphlens.ledgers.vocabulary.markets import is_base, is_quote, quote_of
from graphlens.ledgers.vocabulary.meanings import FINAL, OPEN

#: The columns of `fills_of` that only this module reads.
INNER = ("held", "unit", "paired", "repeated")
#: What is left of a position after a sale, as a share of it, and still counts as flat.
DUST = 0.002
TRIP: dict[str, pl.DataType] = {
    **dict.fromkeys(("file", "market", "currency", "regime"), pl.String()),
    "line": pl.UInt32(),
    "side": pl.Int8(),
    **dict.fromkeys(("opened_at", "closed_at"), TIME),
    **dict.fromkeys(("quantity", "entry_price", "exit_price", "notional", "turnover", "fees", "profit"), pl.Float64()),
    **dict.fromkeys(("slippage", "depth", "depth_consumed"), pl.Float64()),
}
MARKET = pl.col("market")
NAMED = MARKET.cast(pl.String).fill_null("")


def _file(book: Book) -> pl.Expr:
    names = [part.file.name for part in book.parts]
    return (pl.lit(pl.Series(names)).gather(pl.col("part")) if len(names) > 1 else pl.lit(names[0])).alias("file")


def _currency(book: Book) -> pl.Expr:
    """The currency of a fill's price: as its market's name says, or else as its row does."""
    quotes = {name: quote_of(name) for name in book.events["market"].unique().drop_nulls()}
    told = pl.col("currency").cast(pl.String)
    return (
        NAMED.replace_strict(quotes, default=None, return_dtype=pl.String)
        .fill_null(pl.when(told != NAMED).then(told))
        .alias("currency")
    )


def paid_in(book: Book, test: Callable[[str, str], bool]) -> pl.Expr:
    """Whether a row's fee currency stands in some relation to its market."""
    if not book.has("fee_currency"):
        return pl.lit(False)
    pair = pl.concat_str("fee_currency", "market", separator="\0")
    pairs = book.events.select("fee_currency", "market").unique().drop_nulls().iter_rows()
    return pair.is_in([f"{unit}\0{market}" for unit, market in pairs if test(unit, market)]).fill_null(False)


def fee_paid(book: Book) -> pl.Expr:
    """A cost as a positive amount. Where most fees are negative, that is how the ledger writes a cost."""
    fees = book.events["fee"]
    return -pl.col("fee") if book.has("fee") and (fees < 0).sum() > 2 * (fees > 0).sum() else pl.col("fee")


def all_fees(book: Book) -> pl.Expr:
    """The fee, and the other columns of costs."""
    fee, further = fee_paid(book), pl.col("further_fees")
    return pl.coalesce(fee + further, fee, further).cast(AMOUNT).alias("fee") if book.has("further_fees") else fee


def foreign_fees(book: Book, where: pl.Expr) -> list[str]:
    """The currencies of the fees that are in neither of their market's two."""
    if not book.has("fee_currency") or book.records("round trips"):
        return []
    foreign = where & ~paid_in(book, is_base) & ~paid_in(book, is_quote) & (pl.col("fee") != 0)
    return book.rows(foreign, pl.col("fee_currency").cast(pl.String).drop_nulls().unique()).to_series().to_list()


def _profit_is_net(book: Book) -> bool:
    return any(is_named_for(name, "profit", among_first=1) for name in book.layout.roles.get("profit", ()))


def fills_of(book: Book, where: pl.Expr) -> pl.DataFrame:
    in_base, fee = paid_in(book, is_base), all_fees(book)
    in_quote = paid_in(book, is_quote) | pl.col("fee_currency").is_null()
    unit = pl.col("price") * pl.col("multiplier").fill_null(1)
    return book.rows(
        where,
        _file(book),
        "line",
        "time",
        NAMED,
        pl.coalesce("order_id", "client_id"),
        pl.col("change").alias("quantity"),
        "price",
        (as_float(pl.col("change")).abs() * unit).alias("notional"),
        pl.when(in_base).then(as_float(fee) * unit).when(in_quote).then(as_float(fee)).alias("fee"),
        as_float(pl.col("profit")),
        "expected_price",
        "depth",
        "depth_consumed",
        pl.col("regime").cast(pl.String),
        (pl.col("change") - pl.when(in_base & (pl.col("change") > 0)).then(fee).fill_null(0)).alias("held"),
        _currency(book),
        unit.alias("unit"),
        pl.lit(book.records("round trips")).alias("paired"),
        pl.col("repeats").is_not_null().alias("repeated"),
    ).with_columns(pl.col("held").cast(AMOUNT))


def flat_to_flat(fills: pl.DataFrame) -> pl.DataFrame:
    """A fill that takes a position through zero ends one trip and starts the next."""
    rows = together(fills.filter(~pl.col("repeated")).drop("order_id", "profit", "quantity"), "market")
    held = summed(pl.col("held"), "first")
    rows = rows.with_row_index("rank").with_columns(first=starts("market"))
    rows = rows.with_columns(after=as_float(held), moved=as_float(pl.col("held"))).drop("held")
    after, moved = pl.col("after"), pl.col("moved")
    before = pl.when("first").then(0).otherwise(after.shift())
    flat = (after.abs() <= DUST * moved.abs()) & (before * moved < 0)
    crosses = (after * before < 0) & ~flat & (before.abs() > DUST * moved.abs())
    rows = rows.with_columns(ends=flat | crosses, share=pl.when(crosses).then(-before / moved).otherwise(1.0))
    reopened = rows.filter(crosses).with_columns(ends=False, first=False, share=1 - pl.col("share"))
    if not reopened.is_empty():
        rows = pl.concat([rows, reopened]).sort("rank", maintain_order=True)
    begins = pl.col("first") | pl.col("ends").shift(fill_value=False)
    rows = rows.with_columns(
        pl.col("moved", "fee", "notional") * pl.col("share"),
        trip=begins.cum_sum().set_sorted(),
        side=pl.when(begins).then(moved.sign()).forward_fill(),
    )
    enters = moved * pl.col("side") > 0
    slipped = (pl.col("price") - pl.col("expected_price")) * moved * pl.col("unit") / pl.col("price")
    rows = rows.with_columns(
        entered=pl.when(enters).then(moved.abs()),
        cost=pl.when(enters).then("notional"),
        paid=pl.when(enters).then(moved.abs() * pl.col("price")),
        got=pl.when(~enters).then(moved.abs() * pl.col("price")),
        cash=-moved * pl.col("unit"),
        slipped=slipped,
    )
    trips = rows.group_by("trip", maintain_order=True).agg(
        pl.col("market", "file", "line", "ends", "unit").last(),
        pl.col("side", "currency", "regime", "depth").first(),
        pl.col("depth_consumed").max(),
        pl.col("paid", "got", "cash", "moved").sum(),
        opened_at=pl.col("time").first(),
        closed_at=pl.col("time").last(),
        quantity=pl.col("entered").sum(),
        notional=pl.col("cost").sum(),
        turnover=pl.col("notional").sum(),
        fees=pl.col("fee").sum(),
        charged=pl.col("fee").count(),
        unpriced=pl.col("unit").null_count(),
        slippage=pl.col("slipped").sum(),
        expected=pl.col("slipped").count(),
    )
    priced = pl.col("unpriced") == 0
    gross = pl.col("cash") + moved * pl.col("unit")  # the dust is valued at the last price
    return _as_trips(
        trips.filter("ends").with_columns(
            entry_price=pl.when(priced).then(pl.col("paid") / pl.col("quantity")),
            exit_price=pl.when(priced).then(pl.col("got") / (pl.col("quantity") - moved * pl.col("side"))),
            profit=pl.when(priced).then((gross - pl.col("fees")).round(10)),
            fees=pl.when(pl.col("charged") > 0).then("fees"),
            notional=pl.when(priced).then("notional"),
            turnover=pl.when(priced).then("turnover"),
            slippage=pl.when(pl.col("expected") > 0).then("slippage"),
        )
    )


def _as_trips(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.col(name).cast(kind) for name, kind in TRIP.items())


def recorded(book: Book) -> pl.DataFrame:
    """The round trips of a ledger that has a row for each."""
    quantity, scale = as_float(pl.col("change")).abs(), pl.col("multiplier").fill_null(1)
    entry, exit_, fees = pl.col("entry_price"), pl.col("exit_price"), as_float(all_fees(book)).fill_null(0)
    gross = as_float(pl.col("profit")) if book.has("profit") else (exit_ - entry) * quantity * scale * pl.col("sign")
    return _as_trips(
        book.events.filter("exits").with_columns(
            _file(book),
            NAMED,
            _currency(book),
            side="sign",
            quantity=quantity,
            notional=quantity * entry * scale,
            turnover=quantity * (entry + exit_) * scale,
            fees=as_float(all_fees(book)),
            profit=gross if _profit_is_net(book) else (gross - fees).round(10),
            slippage=(entry - pl.col("expected_price")) * quantity * scale * pl.col("sign"),
        )
    )


def realised(fills: pl.DataFrame) -> dict[str, float | None]:
    """What was paid and received, less the cost of the latest entries, which make up what is still open."""
    moved = pl.col("moved")
    rows = fills.select(
        "market", "unit", moved=as_float(pl.col("held")), open=as_float(pl.col("held").sum().over("market"))
    )
    entry = pl.when(moved * pl.col("open") > 0).then(moved.abs()).otherwise(0)
    rows = rows.with_columns(entry=entry).with_columns(later=pl.col("entry").cum_sum(reverse=True).over("market"))
    kept = (pl.col("open").abs() - pl.col("later") + pl.col("entry")).clip(0, pl.col("entry")) * pl.col("open").sign()
    rows = rows.with_columns(gain=(kept - moved) * pl.col("unit"))
    gain = pl.col("gain")
    return dict(
        rows.group_by("market").agg(pl.when(gain.null_count() == 0).then(gain.sum().round(8) + 0.0)).iter_rows()
    )


def peak_exposure(fills: pl.DataFrame) -> float | None:
    rows = fills.filter(~pl.col("repeated")).select("market", "held", "unit")
    open_ = (as_float(pl.col("held").cum_sum()) * pl.col("unit").forward_fill()).abs().fill_null(0)
    gross = (open_ - open_.shift(fill_value=0)).over("market").cum_sum()
    return round(rows.select(gross.max()).item() or 0, 8) or None


def orders_of(group: list[Book]) -> pl.DataFrame:
    keeper = next((book for book in group if book.records("orders")), group[0])
    filler = next((book for book in group if book.has("change") and not book.implied), keeper)
    about = states(*OPEN, *FINAL) & pl.col("order").is_not_null() & keeper.records("orders")
    rows = keeper.rows(about, _file(keeper), "line", "created", NAMED, "sign", "ordered", "state", "order")
    orders = rows.group_by("order", maintain_order=True).agg(
        pl.col("file", "line").first(),
        time=pl.col("created").first(),
        market=MARKET.first(),
        side=pl.col("sign").first(),
        size=as_float(pl.col("ordered")).max(),
        state=pl.col("state").last().cast(pl.String),
    )
    filled = filler.rows(IS_FILL, "order", as_float(pl.col("change")).abs().alias("filled")).group_by("order").sum()
    orders = orders.join(filled, on="order", how="left", maintain_order="left")
    return orders.with_columns(pl.col("filled").fill_null(0)).drop("order")
