"""Recorded positions and balances, set against what the rows add up to."""

from __future__ import annotations

import re
from datetime import timedelta
from itertools import product

import polars as pl

from graphlens.ledgers.accounting.linking import nearness
from graphlens.ledgers.accounting.trips import fee_paid, paid_in
from graphlens.ledgers.events.book import IS_FILL, Book, Row, states
from graphlens.ledgers.events.cells import as_float
from graphlens.ledgers.evidence.reconciliation import (
    KEY,
    MOVED,
    OFFSET,
    RECORD,
    Reading,
    Totals,
    agreements,
    best_reconciliation,
)
from graphlens.ledgers.evidence.witnesses import FIRST, Witnesses, across, around, plot
from graphlens.ledgers.vocabulary.markets import is_base, same_markets
from graphlens.ledgers.vocabulary.meanings import FINAL, OPEN
from graphlens.ledgers.vocabulary.spelling import plain

CHANGE, AMOUNT = as_float(pl.col("change")), as_float(pl.col("amount"))


def state(book: Book, books: list[Book], facts: Witnesses) -> None:
    if book.has("change"):
        _positions([book], facts)
    elif book.records("positions") and (trader := _trader_of(book, books)):
        _positions([trader, book], facts)
    if book.has("balance"):
        _balances(book, facts)


def _trader_of(holdings: Book, books: list[Book]) -> Book | None:
    """The nearest book whose fills should add up to a table of positions."""
    traders = [each for each in books if each.has("change") and each.has("time") and each.meets(holdings)]
    traders = [each for each in traders if same_markets(each.markets, holdings.markets)]
    return max(traders, key=lambda each: nearness(each, holdings), default=None)


def _decimals(book: Book, *roles: str) -> int:
    """How many decimals a total is written with. It is never taken to be rounded to fewer than two."""
    layout = book.layout
    cells = [
        cell for role in roles for name in layout.roles.get(role, ()) for cell in layout.sheet.sample.get(name, ())
    ]
    fractions = (re.search(r"[.,](\d+)\D*$", cell) for cell in cells[:300] if cell)
    return min(max([2, *(len(each[1]) for each in fractions if each)]), 9)


def recorded_position(book: Book) -> pl.Expr | None:
    named = [name for name in ("position", "venue_position") if book.has(name)]
    reports = states("reading", "snapshot") & pl.col("market").is_not_null() & ~IS_FILL
    told = [as_float(pl.col(name)) for name in named]
    reported = book.events.select(reports.any()).item()
    if book.has("quantity") and reported:
        told.append(pl.when(reports).then(as_float(pl.col("quantity"))))
    if not told:
        return None
    record = pl.coalesce(told)
    if reported or not book.has("change"):
        short = ~IS_FILL & (pl.col("sign") < 0) & (reports | (not book.has("change")))
        record = pl.when(short).then(-record.abs()).otherwise(record)
    # On an order's row a position is what the strategy saw, which may lag.
    return pl.when(IS_FILL | pl.col("order").is_null() | reports).then(record)


def _positions(books: list[Book], facts: Witnesses) -> None:
    trader, keeper = books[0], books[-1]
    record = recorded_position(keeper)
    before = keeper.has("position_before") and not keeper.has("position")
    if before:
        record = as_float(pl.col("position_before"))
    if record is None:
        return
    movements = {"plain": CHANGE}
    if trader.has("fee"):
        in_base = paid_in(trader, is_base) if trader.has("fee_currency") else CHANGE > 0
        movements["net"] = CHANGE - pl.when(in_base).then(as_float(fee_paid(trader))).fill_null(0)
    if trader.events["inverted"].any():
        movements["held"] = pl.when("inverted").then(-CHANGE).otherwise(CHANGE)
    transfers = states("apart", "none") & ~IS_FILL & pl.col("market").is_not_null() & pl.col("quantity").is_not_null()
    frames = [
        book.events.with_columns(
            book=pl.lit(number, pl.UInt8),
            record=record if book is keeper else pl.lit(None, pl.Float64),
            rebases=transfers | pl.col("corrects").is_not_null(),
        )
        for number, book in enumerate(books)
    ]
    rows = frames[0] if len(books) == 1 else _merged(frames, trader, keeper)
    if not set(keeper.markets) <= set(trader.traded):  # of a market without fills, nothing can be said
        traded = pl.col("market").is_in(trader.traded) | pl.col("market").is_null()
        rows = rows.with_columns(record=pl.when(traded).then(RECORD))
    owners = [name for name in ("account", "strategy", "venue", "leg") if all(book.has(name) for book in books)]
    keys = [("market",), *(("market", name) for name in owners), ("market", *owners)]
    unsigned = not (rows["record"] < 0).any()
    readings = [
        Reading(movement, (*key, "inverted") if movement == "held" else key, early, bare)
        for early, bare, movement, key in product((before, True), (False, unsigned), movements, keys)
    ]
    decimals = _decimals(keeper, "position", "position_before", "venue_position")
    _state_breaks(books, "position", Totals(rows, movements, decimals), readings, facts)


def _merged(frames: list[pl.DataFrame], trader: Book, keeper: Book) -> pl.DataFrame:
    assert trader.span
    names = same_markets(trader.markets, keeper.markets)
    time, end = pl.col("time"), trader.span[1]
    # A position that bears only a date is the one at that day's close.
    dated = (time == time.dt.truncate("1d")).all()
    held = frames[1].filter(time.is_null() | (time <= end + timedelta(days=1)))
    held = held.with_columns(
        pl.col("market").cast(pl.String).replace(names).cast(pl.Categorical),
        time=pl.when(dated).then(time + timedelta(days=1, microseconds=-1)).otherwise(time).fill_null(end),
    )
    return pl.concat([frames[0], held], how="diagonal").sort("time", maintain_order=True)


def _balance_movements(book: Book) -> dict[str, pl.Expr]:
    """Each way in which a row could move the balance, by name."""
    fee = as_float(fee_paid(book)).fill_null(0)
    gross: dict[str, pl.Expr] = {}
    if book.has("debit") or book.has("credit"):
        gross["credits"] = as_float(pl.col("credit").fill_null(0).abs() - pl.col("debit").fill_null(0).abs())
        gross["debits"] = -gross["credits"]
    if book.has("amount"):
        gross["amounts"] = AMOUNT
        if book.layout.has("side"):
            gross["received"] = AMOUNT.abs() * pl.col("sign").replace(0, None)
            gross["paid"] = -gross["received"]
        if not (book.events["amount"] < 0).any():  # only its words say which way an amount goes
            gross["either"] = AMOUNT * as_float(pl.col("balance")).forward_fill().diff().sign()
    if book.has("change"):
        held = pl.when("inverted").then(-CHANGE * (1 - pl.col("price"))).otherwise(CHANGE * pl.col("price"))
        gross["cash"] = -held * pl.col("multiplier").fill_null(1)
        gross["units"] = CHANGE
    if book.has("profit"):
        gross["profits"] = as_float(pl.col("profit")).fill_null(pl.when(IS_FILL).then(0))
    movements = gross | ({f"{name} net": each - fee for name, each in gross.items()} if book.has("fee") else {})
    if book.has("charge"):
        charge = as_float(pl.col("charge")).fill_null(0)
        movements |= {f"{name} less charges": each - fee - charge.abs() for name, each in gross.items()}
        movements |= {f"{name} with charges": each - fee + charge for name, each in gross.items()}
    return movements


def _balances(book: Book, facts: Witnesses) -> None:
    if not (movements := _balance_movements(book)):
        return
    owners = [name for name in ("account", "currency", "market", "strategy") if book.has(name)]
    # Beside trades, a deposit or a settlement moves the balance by an amount that no column is sure to give.
    listed = book.layout.roles.get("amount") == book.layout.roles.get("quantity") or not book.has("change")
    unknown = pl.all_horizontal(pl.col("amount", "debit", "credit").is_null()) | (not listed)
    rows = book.events.with_columns(
        book=pl.lit(0, pl.UInt8),
        record=as_float(pl.col("balance")),
        rebases=(~IS_FILL & unknown & states("apart", "none"))
        | (~IS_FILL & states(*FINAL, *OPEN) & ~states("done"))
        | pl.col("corrects").is_not_null(),
    )
    usual = tuple(name for name in owners if name in ("account", "currency"))
    keys = dict.fromkeys([usual, *((name,) for name in owners), ()])
    # Only a balance of units is kept for each market.
    readings = [Reading(how, key) for key, how in product(keys, movements) if "market" not in key or "units" in how]
    _state_breaks([book], "balance", Totals(rows, movements, _decimals(book, "balance")), readings, facts)


def _state_breaks(books: list[Book], quantity: str, totals: Totals, readings: list[Reading], facts: Witnesses) -> None:
    reading, checked = best_reconciliation(totals, readings)
    checked = checked.with_row_index("index")
    agreeing = agreements(checked)
    breaks = checked.filter("parts")
    if quantity == "position":
        breaks = pl.concat([breaks, _unexplained_openings(checked, alone=len(books) == 1)])
    explained = (pl.col("step") - pl.col("twice")).abs() <= pl.col("tolerance")
    cases = breaks.filter(~explained).height
    for _, each in breaks.sort("time", "rank").group_by(explained, maintain_order=True):
        for row in each.unique("key", keep="first", maintain_order=True).head(FIRST).iter_rows(named=True):
            total = checked.filter(row["key"] == KEY)
            _state_break(books, quantity, reading, total, row, facts, cases=cases, agreements=agreeing)


def _unexplained_openings(checked: pl.DataFrame, *, alone: bool) -> pl.DataFrame:
    """A first report of a position that differs from the fills before it. The ledger may have opened with one."""
    only = pl.col("opens").shift(-1, fill_value=True)
    first = pl.col("opens") & (pl.col("era") == 0) & (pl.col("moves") > 0)
    flat = OFFSET.abs() <= pl.col("tolerance")
    reported = checked.filter(first, pl.col("reports"), ~flat, (first & flat).any() | (only & alone))
    return reported.with_columns(step=OFFSET, twice=pl.col("repeated"), opening=0.0)


def _state_break(
    books: list[Book], quantity: str, reading: Reading, total: pl.DataFrame, row: Row, facts: Witnesses, **counts: int
) -> None:
    book, index = books[row["book"]], row["index"] - total["index"][0]
    earlier, last = total.row(max(index - 1, 0), named=True), total.row(-1, named=True)
    lasting = abs(last["offset"] - row["opening"]) > last["tolerance"]
    names = [book.row(row["rank"])[name] for name in reading.keys if name != "inverted"]
    drawn = around(total, index).with_columns(across(book))
    added = "the fills" if quantity == "position" else "the rows"
    series = {"recorded": drawn.select("x", y=RECORD), f"sum of {added}": drawn.select("x", y=MOVED + row["opening"])}
    facts.summary(
        book,
        "Reckoning",
        f"{quantity}:{row['rank']}",
        name=" ".join(filter(None, names)) or "the account",
        quantity=quantity,
        against=added if len(books) == 1 else f"the fills in {books[0].name}",
        recorded=plain(row["record"]),
        expected=plain(row["record"] - row["step"], row["record"]),
        bookedTwice=plain(row["twice"], row["record"]),
        tolerance=plain(row["tolerance"]),
        assumesFlatStart=row["opens"],
        fromRow=facts.row(books[earlier["book"]], earlier["rank"]),
        toRow=facts.row(book, row["rank"], quantity),
        lastRow=facts.row(book, last["rank"] if lasting else row["rank"], quantity),
        plot=plot(quantity, series, drawn.filter(pl.col("index") == row["index"])),
        cases=counts["cases"],
        agreements=counts["agreements"],
    )
