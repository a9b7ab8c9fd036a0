"""From a recognised table to its events: typed, given a meaning, and oldest first."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from decimal import Decimal
from functools import reduce

import polars as pl

from graphlens.ledgers.columns.recognition import TIMES, Layout, lists_cancels
from graphlens.ledgers.containers.sheet import LINE, Problems, UnreadableError
from graphlens.ledgers.events import cells
from graphlens.ledgers.events.book import IDS, STATE, TYPES, Book, Part, keyed, states
from graphlens.ledgers.events.cells import AMOUNT, TIME
from graphlens.ledgers.events.dating import dated, is_newest_first, report_unreadable
from graphlens.ledgers.vocabulary.lexicon import PATH, find_column, words
from graphlens.ledgers.vocabulary.markets import is_pair
from graphlens.ledgers.vocabulary.meanings import Label, is_true, meanings, state_of
from graphlens.ledgers.vocabulary.spelling import DATE_ORDERS, needs_date_order

FLAGS = ("is_buy", "is_sell", "is_snapshot", "simulated", "in_quote")
LABELS = (*Label._fields, *FLAGS)
#: A cell of these that cannot be read changes a result, and is reported.
VITAL = (*TIMES, "quantity", "executed", "filled", "price", "debit", "credit", "position", "balance", "sequence")
COSTLY = ("fee", "profit", "entry_price", "exit_price", "multiplier")
EITHER_MARK = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"
EITHER_ORDER = r"^\s*(?:0?[1-9]|1[012])[-/](?:0?[1-9]|1[012])[-/]\d\d"
UNIT = r"\d ?[A-Z]{2,}$"
MOST_LABELS = 20_000
AT_ONCE = 3


def load(part: Part) -> Book:
    layout = part.layout
    filters = [find_column(name, layout.sheet.sample) for name in (*layout.format.keep, *layout.format.needs)]
    wanted = list(dict.fromkeys(filter(None, [*(name for names in layout.roles.values() for name in names), *filters])))
    wanted += [name for name in layout.costs.added if name not in wanted]
    batches = list(_typed_batches(part, wanted))
    if not sum(map(len, batches)):
        raise UnreadableError("it has no rows")
    events = pl.concat(batches, how="diagonal", rechunk=False)
    del batches
    part.rows = events.height
    for name in events.columns:  # one at a time, so that the table is never held twice
        column = events[name].rechunk()
        if column.dtype == pl.Categorical and name not in LABELS:
            column = cells.names(column, fold_case=name in ("market", "currency"))
        events = events.with_columns(column)
    events, in_order = dated(events, part)
    events = _meant(events, part)
    if lists_cancels(layout.roles) and "updated_at" in events.columns:
        ended = pl.when(pl.col("updated_at").is_null()).then(pl.lit("cancelling")).otherwise(pl.lit("cancel"))
        events = events.with_columns(state=ended.cast(STATE), executes=False)
    absent = {name: pl.lit(None, kind) for name, kind in TYPES.items() if name not in events.columns}
    events = _oldest_first(events.with_columns(**absent, part=pl.lit(0, pl.UInt16)), layout)
    if "orders" in layout.kinds and events.select((pl.col("executes") | pl.col("settling")).all()).item():
        layout.kinds.remove("orders")  # its statuses are those of trades
    return Book([part], events, in_order)


def _typed_batches(part: Part, wanted: list[str]) -> Iterator[pl.DataFrame]:
    """Batches are converted while the next are read, and their problems are noted in the file's order."""
    layout = part.layout
    pending: deque[Future[tuple[pl.DataFrame, Problems]]] = deque()

    def oldest() -> pl.DataFrame:
        typed, problems = pending.popleft().result()
        part.problems.add_many(problems.first, problems.count)
        return typed

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for batch in layout.sheet.batches(wanted, part.problems):
            pending.append(pool.submit(_typed, _kept(batch, layout), layout))
            if len(pending) > AT_ONCE:
                yield oldest()
        while pending:
            yield oldest()


def _kept(batch: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Without the rows that the format is known to repeat."""
    sample = layout.sheet.sample
    for name, choices in layout.format.keep.items():
        if column := find_column(name, sample):
            level, detail = pl.col("level").str.strip_chars().str.to_lowercase().fill_null(""), pl.col("detail")
            market = _text(batch, layout, "market") if layout.has("market") else ""
            levels = pl.DataFrame({"level": batch[column], "market": market}).with_columns(
                detail=level.replace_strict({each.lower(): n for n, each in enumerate(choices)}, default=None)
            )
            batch = batch.filter(levels.select((detail == detail.min().over("market")) | (level == "")).to_series())
    for name in layout.format.needs:
        if column := find_column(name, sample):
            batch = batch.filter(batch[column].str.strip_chars() != "")
    return batch


def _text(batch: pl.DataFrame, layout: Layout, role: str) -> pl.Series:
    def either(first: pl.Series, second: pl.Series) -> pl.Series:
        return first.zip_with(~first.is_in(cells.NO_IDS) & first.is_not_null(), second)

    text = reduce(either, (batch[name] for name in layout.roles[role])).alias(role)
    if role == "fill_id" and layout.has("receipt_index"):
        text = text + ":" + _text(batch, layout, "receipt_index")
    if role in TIMES and layout.has("clock") and role == next(each for each in TIMES if layout.has(each)):
        text = text + " " + _text(batch, layout, "clock").fill_null("")
    return text.replace(layout.format.values[role]) if role in layout.format.values and role in IDS else text


def _waits_for_date_order(layout: Layout, role: str) -> bool:
    sample = layout.sheet.sample[layout.roles[role][0]]
    return not layout.dates and any(needs_date_order(cell) for cell in sample[:100] if cell)


def _typed(batch: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Problems]:
    problems = Problems()
    texts = {role: _text(batch, layout, role) for role in layout.roles if role != "clock"}
    texts |= _without_units(texts, layout)
    texts |= _as_trades(texts, layout) if "got" in texts else {}
    if "market" not in texts and is_pair(key := layout.sheet.table.rpartition(PATH)[2]):
        texts["market"] = pl.repeat(key, batch.height, eager=True)
    roles = [role for role in texts if role in TYPES or role in LABELS]
    typed = {role: _converted(texts[role], role, layout) for role in roles}
    for role in (*VITAL, *COSTLY, *(("amount",) if "entries" in layout.kinds else ())):
        if role in typed and role in layout.roles:
            report_unreadable(problems, layout, role, batch[LINE], texts[role], typed[role])
    typed |= _without_rounded_ids(typed, batch[LINE], layout, problems)
    _check_spellings(texts, batch[LINE], layout, problems)
    if layout.costs.added:
        costs = (cells.numbers(batch[name], layout.marks[name], AMOUNT).abs() for name in layout.costs.added)
        typed["further_fees"] = pl.select(pl.sum_horizontal(costs).cast(AMOUNT)).to_series()
    if "reason" in texts:
        typed["ambiguous"] = texts["reason"].str.contains(words().fills["ambiguous"]).fill_null(False)
    return pl.DataFrame({"line": batch[LINE], **typed}), problems


def _without_rounded_ids(
    typed: dict[str, pl.Series], lines: pl.Series, layout: Layout, problems: Problems
) -> dict[str, pl.Series]:
    """Different ids look the same once a spreadsheet has rounded them, so such an id says nothing."""
    changed = {}
    for role in (role for role in IDS if role in typed and role in layout.roles):
        column = layout.roles[role][0]
        if (rounded := cells.rounded_ids(typed[role], layout.sheet.sample[column])).any():
            first = rounded.arg_max() or 0
            cause = f"ids in '{column}' were rounded, as to '{typed[role][first][:40]}', and are not used"
            problems.add(lines[first], f"{cause}; export them again as text")
            changed[role] = typed[role].set(rounded, None)
    return changed


def _check_spellings(texts: dict[str, pl.Series], lines: pl.Series, layout: Layout, problems: Problems) -> None:
    """A number or a date that could be read in two ways is never guessed in silence."""
    for role, text in texts.items():
        column = layout.roles.get(role, [""])[0]
        if layout.mark_in_doubt and column in layout.marks and (either := text.str.contains(EITHER_MARK)).any():
            cell = text[first := either.arg_max() or 0]
            raise UnreadableError(
                f"the {'comma' if ',' in cell else 'point'} of '{cell[:40]}' in '{column}' could mark decimals or "
                "thousands; set ledgers.decimal in graphlens.toml",
                lines[first],
            )
        is_guessed = role in TIMES and not layout.dates and not _waits_for_date_order(layout, role)
        if is_guessed and (either := text.str.contains(EITHER_ORDER)).any():
            first = either.arg_max() or 0
            cause = f"'{text[first][:40]}' is not written as the dates before it, and is taken as day-first"
            problems.add(lines[first], f"{cause}; set ledgers.dates in graphlens.toml")


def _without_units(texts: dict[str, pl.Series], layout: Layout) -> dict[str, pl.Series]:
    """Parts `5.51INCH` into 5.5 and 1INCH by the row's market, and takes a fee's unit for its currency."""
    changed: dict[str, pl.Series] = {}
    for role in ("quantity", "filled", "size", "fee"):
        sample = layout.sheet.sample[layout.roles[role][0]] if role in texts else []
        has_units = any(cell and re.search(UNIT, cell) for cell in sample[:50])
        if not (has_units or (role == "fee" and role in texts and texts[role].str.contains(UNIT).any())):
            continue
        if "market" not in texts:
            changed |= {"market": texts[role].str.extract(r"[A-Z]{2,}$", 0)} if role != "fee" else {}
            continue
        text, lead = pl.lit(texts[role]), pl.lit(texts["market"]).str.extract(r"^\d+[A-Za-z]", 0)
        apart = text.str.split(lead).list.join(" ").str.replace(r" .*", "")
        glued = text.str.contains(lead, literal=True).fill_null(False)
        changed[role] = pl.select(pl.when(glued).then(apart).otherwise(text)).to_series()
        if role == "fee" and "fee_currency" not in texts:
            unit = pl.when(glued).then(lead).otherwise(text.str.extract(r"[A-Za-z]{2,}$", 0))
            changed["fee_currency"] = pl.select(unit).to_series()
    return changed


def _as_trades(texts: dict[str, pl.Series], layout: Layout) -> dict[str, pl.Series]:
    """An exchange against cash is a buy or a sale of the other leg. Any other is a conversion."""
    got, gave = (pl.lit(_converted(texts[role], "quantity", layout, role)).abs() for role in ("got", "gave"))
    assets = [pl.lit(texts[role]).str.strip_chars().str.to_uppercase() for role in ("got_asset", "gave_asset")]
    got_cash, gave_cash = (asset.str.contains(f"^(?:{words().markets.cash})$") for asset in assets)
    buys, sells = gave_cash & ~got_cash & (got > 0) & (gave > 0), got_cash & ~gave_cash & (got > 0) & (gave > 0)

    def either(bought: pl.Expr, sold: pl.Expr) -> pl.Expr:
        return pl.when(buys).then(bought).when(sells).then(sold).cast(pl.String)

    rate = cells.as_float(gave) / cells.as_float(got)
    return pl.select(
        side=either(pl.lit("buy"), pl.lit("sell")),
        market=either(*assets),
        currency=either(*reversed(assets)),
        quantity=either(got, gave),
        price=either(rate, 1 / rate),
    ).to_dict()


def _converted(text: pl.Series, role: str, layout: Layout, read_as: str = "") -> pl.Series:
    kind = TYPES.get(role, pl.Categorical())
    name = layout.roles.get(read_as or role, [""])[0]
    sample = layout.sheet.sample.get(name, [])
    if kind == pl.Categorical:
        if role in LABELS and len(set(sample)) > 50:  # a message, of which only the words matter
            text = text.str.replace_all(r"\S*\d\S*", "")
        return text.cast(pl.Categorical)
    if kind == pl.String:
        return cells.ids(text, sample)
    if kind == TIME:
        return text if _waits_for_date_order(layout, role) else cells.times(text, layout.dates or DATE_ORDERS[0])
    if kind == pl.Int64:
        whole = text.cast(kind, strict=False)
        return cells.numbers(text, ".", AMOUNT).cast(kind, strict=False) if len(cells.failed(text, whole)) else whole
    number = cells.numbers(text, layout.marks.get(name, "."), kind)
    power = (layout.format.scale | (layout.format.stored_scale if layout.sheet.numbers_rows else {})).get(role)
    if power and not any(cell and "." in cell for cell in sample):
        number = number * Decimal(1).scaleb(-power) if kind == AMOUNT else number / 10**power
    return number.cast(kind)


def _meant(events: pl.DataFrame, part: Part) -> pl.DataFrame:
    """Replaces the columns that describe a row by what they mean, worked out once for each distinct wording."""
    present = [name for name in LABELS if name in events.columns]
    wording = events.select("line", *present).select(keyed(*present)).to_series()
    firsts = wording.arg_unique()
    firsts = firsts.gather(wording.gather(firsts).arg_sort())
    if len(firsts) > MOST_LABELS:
        raise UnreadableError(f"over {MOST_LABELS:,} kinds of event; set ledgers.columns.event in graphlens.toml")
    rows = events.select("line", *present)[firsts].to_dicts()
    read = [_label(row, part.layout) for row in rows]
    part.labels = [Label(*((row.get(name) or "").strip() for name in Label._fields)) for row in rows]
    meant = pl.DataFrame([asdict(each) for each in meanings(read)], schema_overrides={"state": STATE, "sign": pl.Int8})
    flags = {name: pl.Series([is_true(row.get(name) or "") for row in rows]) for name in ("simulated", "in_quote")}
    if not flags["simulated"].all():  # trial runs that leaked into a real ledger
        real = ~pl.lit(flags["simulated"])
        meant = meant.with_columns(
            state=pl.when(real).then("state").otherwise(pl.lit("idle", STATE)), executes=pl.col("executes") & real
        )
    label = wording.gather(firsts).search_sorted(wording).cast(pl.UInt16)
    meant = meant.with_columns(in_quote=flags["in_quote"])
    spread = [pl.lit(each[0], each.dtype) if each.n_unique() == 1 else pl.lit(each.gather(label)) for each in meant]
    events = events.drop(present).with_columns(**dict(zip(meant.columns, spread, strict=True)), label=label)
    if "ambiguous" in events.columns:
        doubted = pl.when(states("error") & pl.col("ambiguous")).then(pl.lit("doubt", STATE))
        events = events.with_columns(state=doubted.otherwise("state")).drop("ambiguous")
    return events


def _label(row: dict[str, str | None], layout: Layout) -> Label:
    def said(role: str) -> str:
        value = (row.get(role) or "").strip()
        codes = layout.format.values.get(role, {})
        coded = next((word for code, word in codes.items() if code.lower() == value.lower()), value)
        return layout.words.get(value.lower(), coded)

    label = Label(*map(said, Label._fields))
    for flag, (if_set, if_not) in {"is_buy": ("buy", "sell"), "is_sell": ("sell", "buy")}.items():
        if row.get(flag) and not label.side:
            label = label._replace(side=if_set if is_true(said(flag)) else if_not)
    if layout.has("is_snapshot") and not label.event:
        label = label._replace(event="snapshot" if is_true(said("is_snapshot")) else "delta")
    return label


def _oldest_first(events: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    def first_of(*roles: str) -> pl.Expr:
        return pl.coalesce([role for role in roles if layout.has(role)] or ["time"])

    filling = pl.col("executes") | states("partial", "done")
    written = first_of("time", "opened_at", "executed_at", "updated_at", "closed_at")
    happened = first_of("updated_at", "closed_at", "time", "opened_at", "executed_at")
    if layout.has("executed_at"):
        happened = pl.when(filling).then(pl.col("executed_at").fill_null(happened)).otherwise(happened)
    if layout.has("opened_at") and "orders" not in layout.kinds and not layout.has("closed_at"):
        happened = written
    elif layout.has("opened_at", "closed_at") and layout.has("time") and "orders" not in layout.kinds:
        happened = pl.col("time")
    events = events.with_columns(time=happened, created=written)
    if layout.has("executed_at") and layout.has("updated_at"):
        events = _with_early_cancels(events, layout)
    if is_newest_first(events["time"]):
        stable = layout.format.ties == "oldest-first"
        events = events.sort("time", maintain_order=True) if stable else events.reverse()
    return ranked(events.with_row_index("place"))


def _with_early_cancels(events: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """An order's one row may say that it filled after the time at which it was cancelled. That is two events."""
    late = pl.col("executed_at") > pl.col("updated_at")
    if state_of(layout.roles["updated_at"][0]) != "cancel" or not events.select(late.any()).item():
        return events
    none = dict.fromkeys(("filled", "executed", "remaining"), pl.lit(None, AMOUNT))
    cancels = events.filter(late).with_columns(**none, time="updated_at", state=pl.lit("cancel", STATE), executes=False)
    events = events.with_columns(time=pl.when(late).then("executed_at").otherwise("time"))
    return pl.concat([cancels, events]).sort("line", maintain_order=True)


def ranked(events: pl.DataFrame) -> pl.DataFrame:
    """In order of time, with each row's index as its rank. A row without a time stays behind the one before it."""
    time = events["time"].fill_null(strategy="forward").fill_null(strategy="backward")
    if not time.has_nulls() and not time.is_sorted():
        events = events[time.to_frame().select(pl.arg_sort_by("time", maintain_order=True)).to_series()]
    return events.drop("rank", strict=False).with_row_index("rank")
