"""Records that hold their rows in a list: a batch of fills, a transaction's legs, an order's trades."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

from graphlens.ledgers.vocabulary.lexicon import (
    OwnEntry,
    OwnFills,
    columns,
    formats,
    is_named_for,
    roles_named,
    squeezed,
)

Record = dict[str, Any]
Numbered = tuple[int, Record]

#: Lists whose entries are the real rows of the record that holds them.
LEGS = ("legs", "postings", "entries", "lines", "splits")
OF_AN_ORDER = ("fills", "executions")
BATCHES = ("data", "fills", "trades", "executions", "events", "orders", "positions", "balances")


def tells_a_trade(record: Record) -> bool:
    return any(is_named_for(key, "side", among_first=1) for key in record)


@cache
def is_wrapper(key: str) -> bool:
    return bool(re.fullmatch(columns().wrappers, squeezed(key)))


def expansion(sample: list[Record]) -> Callable[[Iterable[Numbered]], Iterable[Numbered]]:
    """How to get rows from records like these."""
    keys = {key for record in sample for key in record}
    for each in formats() if len(keys) > 3 else ():
        if (own := each.own_entry) and own.entries in keys:
            return lambda records: ((line, row) for line, record in records for row in _own_entries(record, own))
        if (fills := each.own_fills) and keys >= set(each.has) and any(_objects(r.get(fills.entries)) for r in sample):
            return partial(_with_own_fills, fills)
    return _by_lists(sample)


def _by_lists(sample: list[Record]) -> Callable[[Iterable[Numbered]], Iterable[Numbered]]:
    """For records of no known format: a row for each entry of their lists, or else the records themselves."""
    wrappers = {
        key
        for record in sample
        for key, inner in record.items()
        if isinstance(inner, dict) and is_wrapper(key) and any(_objects(inner[name]) for name in _lists(inner))
    }

    def opened(record: Record) -> Record:
        for key in sorted(wrappers):
            if isinstance(inner := record.get(key), dict):
                record = {name: value for name, value in record.items() if name != key} | inner
        return record

    lists = sorted({key for record in sample for key in _lists(opened(record))})
    if not lists:
        return lambda records: records
    return lambda records: ((line, row) for line, record in records for row in _entries(opened(record), lists, line))


def _objects(value: Any) -> list[Record]:
    return value if isinstance(value, list) and all(isinstance(entry, dict) for entry in value) else []


def _has(record: Record, *roles: str) -> bool:
    return any(role in roles_named(key) for key in record for role in roles)


def _are_legs(key: str, value: Any) -> bool:
    """Under any name, a list of amounts by account is one of legs."""
    if key.lower() in LEGS + BATCHES:
        return key.lower() in LEGS
    return any(_has(entry, "account") and _has(entry, "amount", "debit") for entry in _objects(value)[:1])


def _lists(record: Record) -> Iterator[str]:
    for key, value in record.items():
        if not isinstance(value, list | dict):
            continue
        if key in OF_AN_ORDER or ((key.lower() in BATCHES or _are_legs(key, value)) and not tells_a_trade(record)):
            yield key


def _entries(record: Record, lists: list[str], line: int) -> list[Record]:
    """The entries of a record's list, each with the record's own fields; or else the record."""
    legs: list[Record] = []
    for key in lists:
        entries = record.get(key)
        if isinstance(entries, dict) and key.lower() == "positions":
            entries = [
                {"symbol": name, **(held if isinstance(held, dict) else {"position": held})}
                for name, held in entries.items()
            ]
        if not entries or not _objects(entries):
            continue
        shared = {name: value for name, value in record.items() if name != key}
        if not _are_legs(key, entries):
            if key in OF_AN_ORDER and "id" in shared:
                shared["order_id"] = shared.pop("id")
            return [shared | entry for entry in entries]
        if "id" in shared or not _has(shared, "transaction", "id"):
            shared["transaction"] = shared.pop("id", line)
        if _has({key: entries}, "debit", "credit"):
            shared["dr_cr"] = "debit" if "debit" in roles_named(key) else "credit"
        legs += [shared | entry for entry in entries]
    return legs or [record]


def _with_own_fills(own: OwnFills, records: Iterable[Numbered]) -> Iterator[Numbered]:
    """Each report on an order, after those of its trades that no earlier report listed."""
    listed: set[str] = set()
    for line, record in records:
        order = {key: record.get(key) for key in own.shared}
        entries = [(f"{order} {entry.get('id') or entry}", entry) for entry in _objects(record.get(own.entries))]
        for name, entry in entries:
            if name not in listed:
                yield line, order | {own.status: "partially filled", own.entries: entry}
        listed.update(name for name, _ in entries)
        yield line, record


def _own_entries(record: Record, own: OwnEntry) -> list[Record]:
    """A trade as the account took part in it, where the record tells it from the other party's side."""
    listed = record.get(own.entries)
    if any(record.get(key) != value for key, value in own.when.items()) or not isinstance(listed, list):
        return [record]
    entries = [entry for entry in listed if isinstance(entry, dict)]
    mine = [entry for entry in entries if any(key in record and entry.get(key) == record[key] for key in own.owner)]
    rows: list[Record] = []
    for entry in mine or entries:
        same_market = entry.get(own.market, record.get(own.market)) == record.get(own.market)
        they_bought = str(record.get(own.side)).lower() == "buy"
        side = {own.side: "BUY" if they_bought != same_market else "SELL"}
        rows.append(record | side | {own.rename.get(key, str(key)): value for key, value in entry.items()})
    return rows or [record]
