"""Which rows are fills, and how much each books."""

from __future__ import annotations

import polars as pl

from graphlens.ledgers.columns.recognition import SIDES
from graphlens.ledgers.containers.sheet import MOST_PROBLEMS
from graphlens.ledgers.events import runs
from graphlens.ledgers.events.book import IS_FILL, Book, keyed, states
from graphlens.ledgers.events.cells import AMOUNT, as_float
from graphlens.ledgers.events.loading import ranked
from graphlens.ledgers.vocabulary.lexicon import columns, is_named_for, says, spaced
from graphlens.ledgers.vocabulary.meanings import ASIDE, FINAL, OPEN, is_position_word, side_says

#: What a column means is judged on so many rows.
JUDGED = 20_000
NONE = pl.lit(None, AMOUNT)
QUANTITY, FILLED, ORDER = pl.col("quantity").abs(), pl.col("filled").abs(), pl.col("order")
#: Where all repeats have one id, more rows than this show a placeholder and not a fill that was booked again.
MOST_COPIES = 5


def book_fills(book: Book) -> None:
    """Adds `change`, `ordered` and `total` to the events, which already have their `order`."""
    trades = book.records("trades") or book.records("orders")
    if book.records("round trips"):
        book.events = _entries_and_exits(book)
    elif trades:
        _sign_and_price(book)
        _amounts(book)
        _settle(book)
        _correct(book)
    else:
        book.events = book.events.with_columns(change=NONE, ordered=NONE, total=NONE)


def _signed(amount: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("sign") != 0).then(pl.when(pl.col("sign") > 0).then(amount).otherwise(-amount))


def _first(book: Book, *roles: str) -> pl.Expr:
    present = [name for name in roles if book.has(name)]
    return pl.coalesce(present).abs() if present else NONE


def _as_yes(book: Book, role: str) -> pl.Expr:
    """A trade in "no" counts as the opposite trade in "yes", and so takes the price of "yes"."""
    price, names = pl.col(role), book.layout.roles.get(role, [])
    if not book.events["inverted"].any() or any("yes" in name.lower() for name in names):
        return price
    return pl.when("inverted").then(pl.when(price.max() <= 1).then(1).otherwise(100) - price).otherwise(price)


def _entries_and_exits(book: Book) -> pl.DataFrame:
    """A row that tells a whole round trip is two fills, or one while it is open."""
    quantity = _first(book, "executed", "filled", "quantity", "size")
    sign = pl.when(pl.col("sign") != 0).then("sign").when(pl.col("quantity") < 0).then(-1).otherwise(1).cast(pl.Int8)
    trips = book.events.with_columns(
        sign=sign,
        entry_price=_as_yes(book, "entry_price" if book.has("entry_price") else "price"),
        exit_price=_as_yes(book, "exit_price"),
        opened_at=pl.coalesce("opened_at", "created"),
        closed_at=pl.coalesce("closed_at", "time"),
        fill_id=pl.lit(None, pl.String),
        ordered=NONE,
        total=NONE,
    ).filter(~states("cancel", "reject", "error", *ASIDE))
    closed = pl.col("exit_price").is_not_null() | (pl.col("profit").is_not_null() & (not book.has("exit_price")))
    if book.has("order_id") or book.has("fill_id"):  # written once when it opens and again when it closes
        trip = keyed("order_id", "market", "entry_price", "quantity")
        trips = trips.filter(closed | ~closed.any().over(trip))
    entries = trips.with_columns(time="opened_at", price="entry_price", change=_signed(quantity), exits=False)
    entries = entries.with_columns(fee=pl.when(~closed).then("fee"), further_fees=pl.when(~closed).then("further_fees"))
    entries = entries.with_columns(profit=NONE, balance=NONE, position=NONE)
    exits = trips.filter(closed).with_columns(
        time="closed_at", price="exit_price", change=-_signed(quantity), exits=True
    )
    return ranked(pl.concat([entries, exits]).sort("place", maintain_order=True))


def _sign_and_price(book: Book) -> None:
    events, layout = book.events, book.layout
    if not layout.has(*SIDES) and not (events["sign"] != 0).any():
        signed = next((name for name in ("executed", "quantity", "filled", "size") if book.has(name)), "quantity")
        sells = pl.col(signed) < 0
        if not events.select(sells.any()).item() and book.has("price"):  # then a sale is what brings cash in
            paid = (events["amount"] < 0).any() and layout.roles["amount"] != layout.roles.get(signed)
            sells = pl.col("amount") > 0 if paid else pl.col("credit") > 0
        events = events.with_columns(sign=pl.when(sells).then(-1).otherwise(1).cast(pl.Int8))
    elif _names_only_the_position(book):
        events = events.with_columns(sign=pl.col("quantity").sign().fill_null(0).cast(pl.Int8))
    if layout.has("entry_price", "exit_price"):
        events = events.with_columns(price=pl.coalesce("exit_price", "price", "entry_price"))
    book.events = events
    events = events.with_columns(price=_as_yes(book, "price").abs())
    if _counts_money(book):
        events = events.with_columns(in_quote=pl.col("price") > 0)
    if events["in_quote"].any():
        in_base = (as_float(pl.col("quantity")) / pl.col("price")).round(10).cast(AMOUNT, strict=False)
        events = events.with_columns(quantity=pl.when("in_quote").then(in_base).otherwise("quantity"))
    book.events = events


def _counts_money(book: Book) -> bool:
    """Whether the only amounts are sums of money, with no total or order in the same unit to check them against."""
    names = book.layout.roles.get("quantity", [])
    alone = not book.layout.has("position", "venue_position", "size", "filled", "executed", "remaining", "event")
    return alone and len(names) == 1 and says(columns().in_money, spaced(names[0]))


def _names_only_the_position(book: Book) -> bool:
    """Beside "long" or "short" alone, a quantity that takes both signs under one word gives the side."""
    said = {label.side for part in book.parts for label in part.labels if label.side}
    if not said or any(side_says("buy", each) or side_says("sell", each) for each in said):
        return False
    rows = book.events.head(JUDGED).filter(pl.col("sign") != 0, QUANTITY > 0)
    return rows.select("sign", pl.col("quantity") > 0).n_unique() > rows["sign"].n_unique()


def _mark_executions(book: Book) -> None:
    """Sets `executes` on the rows that report a fill, by their words, ids and amounts."""
    executes = pl.col("executes")
    if book.has("fill_id") and not book.has("executed"):
        unworded = states("none") & (pl.col("sign") != 0) & ORDER.is_not_null()
        unworded |= states("accept") & pl.col("fee").is_not_null() & (not book.layout.has("event"))
        executes |= (states("partial", "done") | unworded) & pl.col("fill_id").is_not_null()
    if book.has("executed"):
        reported = states("partial", "done", "none") if book.events["executes"].any() else ~states("reject", *ASIDE)
        executes |= (reported & (pl.col("executed") != 0)).fill_null(False)
    if book.has("time") and book.has("market"):  # a row with neither is a total
        executes &= pl.col("time").is_not_null() | pl.col("market").is_not_null()
    book.events = book.events.with_columns(executes=executes & ~states("snapshot", "delta", "reading"))


def _amounts(book: Book) -> None:
    _mark_executions(book)
    _report_unknown_words(book)
    executes = pl.col("executes")
    sized = _quantity_is_size(book)
    cumulative = _filled_is_cumulative(book, sized=sized)
    amount = _first(book, "executed", *([] if sized else ["quantity"]), *([] if cumulative else ["filled"]))
    if not book.has("executed") and not book.has("quantity") and not book.has("filled"):
        amount = _first(book, "size")
    if _lists_remainders(book):
        amount -= pl.col("remaining").fill_null(0)
    about_order = (states(*OPEN, *FINAL) | (states("delta") & ORDER.is_not_null())) & ~executes
    telling_size = states("submit", "accept", "amend", "replaced", "doubt") & ~executes
    if sized or book.has("executed") or (book.has("filled") and not book.events["executes"].any()):
        telling_size = about_order | sized
    sizes = [pl.col("size").abs()] if book.has("size") else []
    if book.has("quantity") and book.events.select(telling_size.any()).item():
        sizes.append(pl.when(telling_size).then(QUANTITY))
    ordered = pl.coalesce(sizes) if sizes else NONE
    total = pl.when(about_order | cumulative).then(FILLED) if book.has("filled") else NONE
    if book.has("remaining"):
        left = pl.col("remaining")
        ordered = ordered.fill_null(pl.when(left > 0).then(total + left))
        total = total.fill_null(pl.when(states("accept", "partial") & ~executes).then(ordered - left))
    book.events = book.events.with_columns(
        amount_=pl.when(executes & (amount > 0)).then(amount), ordered=ordered, total=total
    )
    if not book.has("amount_") or _has_bare_statuses(book):
        _infer_from_statuses(book)
    book.events = book.events.with_columns(change=_signed(pl.col("amount_")))
    _report_unbooked(book)
    book.events = book.events.drop("amount_")


def _executions(book: Book) -> pl.DataFrame:
    return book.events.head(JUDGED).select("executes", "order", "quantity", "filled", "size", "remaining", "state")


def _quantity_is_size(book: Book) -> bool:
    """Beside a filled amount, the quantity of an execution is either its own or its order's."""
    if not (book.has("quantity") and (book.has("filled") or book.has("executed"))) or book.has("size"):
        return False
    if book.has("executed"):
        return True
    rows = _executions(book).filter("executes")
    return bool(rows.select((QUANTITY > FILLED).sum() > (QUANTITY < FILLED).sum()).item())


def _lists_remainders(book: Book) -> bool:
    """A list of closed orders with no statuses gives each one's size, and what was left of it."""
    told = book.layout.has("event", "status", "size", "filled", "executed", "order_id", "client_id")
    return book.has("remaining") and not told and not book.rows(pl.col("remaining") > QUANTITY, pl.len()).item()


def _filled_is_cumulative(book: Book, *, sized: bool) -> bool:
    """On an execution, `filled` is either its own amount or the order's so far."""
    if not book.has("filled"):
        return False
    if book.has("executed") or is_named_for(book.layout.roles["filled"][0], "filled", among_first=1):
        return True
    executed, size = FILLED.filter("executes"), pl.col("size")
    orders = (
        _executions(book)
        .drop_nulls("order")
        .group_by("order")
        .agg(
            rises=(executed.diff() > 0).all(),
            steps=executed.count(),
            last=executed.last(),
            left=pl.col("remaining").filter("executes").last().fill_null(0),
            sum=executed.sum(),
            own=QUANTITY.filter("executes").sum(),
            size=pl.coalesce("size", QUANTITY).max(),
        )
        .filter(pl.col("steps") > 1)
        .with_columns(as_float(pl.col("last", "left", "sum", "own", "size")).round_sig_figs(9))
    )
    explains = ((pl.col("last") + pl.col("left")).round_sig_figs(9) == size) | (pl.col("last") == pl.col("own"))
    # Rows that repeat their order's size are reports on the order, and those give what has filled so far.
    reports = (pl.col("sum") > size) & (pl.col("last") <= size) & sized
    return bool(orders.select((pl.col("rises") & (explains | reports)).sum() > (pl.col("sum") == size).sum()).item())


def _has_bare_statuses(book: Book) -> bool:
    """Whether some orders are known to have filled by their status alone, as where only partial fills are named."""
    named = book.rows(pl.col("executes"), states("partial").all()).item()
    return bool(named and book.rows(~pl.col("executes") & states("done"), pl.len()).item())


def _infer_from_statuses(book: Book) -> None:
    """Where no row is an execution, a fill is each rise in how much of an order has filled."""
    book.implied = not book.events["executes"].any()
    if not book.events.select((states("partial", "done") | (pl.col("total") > 0)).any()).item():
        return
    alone = ORDER.fill_null(pl.col("rank").cast(pl.UInt64))
    rows = book.events.select("rank", "state", "quantity", "amount_", "ordered", "total", order=alone)
    rows = runs.together(rows, "order")
    # An id that is used again after its order filled is a new order.
    again = states("submit", "accept") & (pl.col("state").shift() == "done") & (pl.col("total").fill_null(0) == 0)
    rows = rows.with_columns(first=runs.starts("order") | again.fill_null(False))
    reached = pl.col("total")
    if not book.events.select((~states("partial", "done") | reached.is_not_null()).all()).item():
        rows = _with_untold_totals(rows)
    rows = rows.select("rank", "first", total=runs.highest(reached.fill_null(0), "first"))
    rise = reached - pl.when("first").then(0).otherwise(reached.shift())
    rises = rows.select("rank", amount_=pl.when(rise > 0).then(rise).cast(AMOUNT))
    places = rises["rank"].clone().scatter(rises["rank"], pl.int_range(rises.height, dtype=pl.UInt32, eager=True))
    book.events = book.events.with_columns(rises["amount_"].gather(places))


def _with_untold_totals(rows: pl.DataFrame) -> pl.DataFrame:
    """A status that gives no total gives the amount of its own fill, or repeats the order's size."""
    size, told, whole = pl.col("size"), pl.col("told"), pl.col("whole")
    filling = states("partial", "done") & pl.col("amount_").is_null()
    rows = rows.with_columns(
        order=pl.col("first").cum_sum(),
        size=runs.carried(pl.col("ordered"), "first"),
        told=pl.when(filling & pl.col("total").is_null()).then(QUANTITY),
    )
    rows = rows.with_columns(whole=(states("done") & filling & (told.fill_null(size) == size)).fill_null(False))
    step = pl.coalesce("amount_", pl.when(~whole & told.ne_missing(size)).then(told)).fill_null(0)
    so_far = runs.summed(step, "first")
    capped = pl.when(ORDER.is_in(ORDER.filter(whole).implode())).then(pl.min_horizontal(so_far, size)).otherwise(so_far)
    return rows.with_columns(total=pl.coalesce("total", pl.when(whole).then(size), capped))


def _report_unknown_words(book: Book) -> None:
    telling = ORDER.is_not_null() | ((pl.col("sign") != 0) & pl.col("quantity").is_not_null())
    rows = book.rows(states("none") & ~pl.col("executes") & telling, "part", "label", "line")
    said = set()
    for index, label, line in rows.unique(["part", "label"], keep="first", maintain_order=True).iter_rows():
        part = book.parts[index]
        if (word := part.word(label)[:40]) and word not in said and not is_position_word(word):
            said.add(word)
            part.problems.add(line, f"'{word}' is not understood; say what it stands for under [ledgers.words]")


def _report_unbooked(book: Book) -> None:
    """Reports the rows that look like trades and book nothing."""
    unsigned = pl.col("amount_").is_not_null() & (pl.col("sign") == 0)
    if book.layout.has("side") and book.layout.roles["side"] == book.layout.roles.get("event"):
        unsigned = pl.lit(False)  # the column lists other kinds of transaction too
    elif book.layout.has("got"):
        unsigned = pl.lit(False)
    no_amount = pl.all_horizontal(pl.col("quantity", "executed", "filled", "size").is_null())
    empty = pl.col("executes") & (pl.col("sign") != 0) & no_amount & pl.col("price").is_not_null()
    rows = book.rows(unsigned | empty, "part", "line", unsigned.alias("unsigned"))
    for (index,), found in rows.group_by("part", maintain_order=True):
        first = found.head(MOST_PROBLEMS).select("line", "unsigned").iter_rows()
        causes = ((line, f"the fill is left out: it has no {'side' if bare else 'quantity'}") for line, bare in first)
        book.parts[index].problems.add_many(causes, found.height)


def _settle(book: Book) -> None:
    """A trade that is reported at each stage of its settlement is one fill, and none if it fails."""
    if not (book.has("fill_id") and book.events["settling"].any()):
        return
    trade = keyed("fill_id", "order_id", "market")
    held = pl.col("position")
    moved = held != held.forward_fill().shift().over("market") if book.has("position") else pl.lit(False)
    rows = book.events.select("fill_id", "retrying", "state", trade=trade, stage=keyed(trade, "label"), moved=moved)
    trade = pl.col("trade")

    def among(rows_of: pl.Expr) -> pl.Expr:
        return trade.is_in(trade.filter(rows_of).implode())

    # The same stage twice is a repeat, unless the trade was tried again.
    later = ~trade.is_first_distinct() & (pl.col("stage").is_first_distinct() | among(pl.col("retrying")))
    # So is a further stage by which the recorded position moves again.
    moved = pl.col("moved").fill_null(False)
    later &= ~(moved & among(pl.col("moved").fill_null(True) & trade.is_first_distinct()))
    failed = among(states("reject") & trade.is_last_distinct())
    dropped = pl.lit(rows.select(pl.col("fill_id").is_not_null() & (later | failed)).to_series())
    book.events = book.events.with_columns(change=pl.when(~dropped.fill_null(False)).then("change"))


def _correct(book: Book) -> None:
    """A row that restates a fill takes its place. One that names no known fill, or takes it back, books nothing."""
    if not book.has("corrects"):
        return
    corrects, fill_id = pl.col("corrects"), pl.col("fill_id")
    restating = corrects.is_not_null() & ~corrects.is_in(["0", "false", "False"])
    replaced = fill_id.is_in(corrects.filter(restating).implode()) & (fill_id != corrects).fill_null(True)
    stands = corrects.is_in(fill_id.implode()) & corrects.is_last_distinct() & ~pl.col("takes_back")
    dropped = replaced.fill_null(False) | (restating & ~stands)
    book.events = book.events.with_columns(
        change=pl.when(~dropped).then("change"), corrects=pl.when(dropped | restating).then(pl.lit("corrected"))
    )


def mark_repeats(book: Book) -> None:
    """Adds `repeats`. Equal rows prove nothing without an id, and nor does an id that several fills share."""
    book.events = book.events.with_columns(repeats=pl.lit(None, pl.UInt32))
    if not book.has("fill_id"):
        return
    scope = [name for name in ("market", "account", "venue") if book.has(name)]
    # Both halves of a trade with oneself have its id.
    same = keyed("fill_id", "sign", *scope).alias("same")
    fills = book.rows(IS_FILL & pl.col("fill_id").is_not_null(), "rank", same)
    keys = fills["same"].sort()
    shared = keys.filter(keys == keys.shift())
    if shared.is_empty():
        return
    fills = fills.filter(pl.col("same").is_in(shared.implode()))
    rows = book.events.select("change", "price", "time", "order_id")[fills["rank"]].hstack(fills)
    one_order = pl.col("order_id").fill_null(pl.col("order_id").drop_nulls().first()).over("same")
    rows = rows.with_columns(same=keyed("same", one_order))
    sizes = rows.group_by("same").agg(rows=pl.len(), sizes=pl.col("change").n_unique()).filter(pl.col("rows") > 1)
    uneven = int((sizes["sizes"] > 1).sum())
    # An id that is shared by fills of different sizes, or by every fill, is no fill's id. A sure name excuses one case.
    names_fills = is_named_for(book.layout.roles["fill_id"][0], "fill_id", among_first=1)
    excused = 1 if names_fills else 0
    is_constant = rows["same"].n_unique() == 1 and rows.height > MOST_COPIES
    if is_constant or (uneven > excused and 2 * uneven >= sizes.height):
        return

    def as_first(name: str) -> pl.Expr:
        return pl.col(name).eq_missing(pl.col(name).first()).over("same", "change")

    first = pl.col("rank").first().over("same", "change")
    repeats = rows.with_columns(first=first).filter(
        pl.col("rank") != pl.col("first"), as_first("price") | as_first("time") | names_fills
    )
    book.events = book.events.with_columns(book.events["repeats"].scatter(repeats["rank"], repeats["first"]))
