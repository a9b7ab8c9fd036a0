"""JSON and JSON lines: finding the records, and reading nested fields as columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from graphlens.ledgers.containers.nesting import BATCHES, Numbered, Record, expansion, is_wrapper, tells_a_trade
from graphlens.ledgers.containers.sheet import (
    LATE_ROWS,
    MOST_COLUMNS,
    SAMPLE_ROWS,
    Problems,
    Sheet,
    UnreadableError,
    batched,
    cell_text,
    sample_of,
)
from graphlens.ledgers.vocabulary.lexicon import PATH

if TYPE_CHECKING:
    import polars as pl


LARGEST_DOCUMENT = 512 << 20
DEEPEST_TABLE = 5
DEEPEST_FIELD = 3
MOST_TABLES = 50
#: Records that are keyed by id each have a shape of their own, and only so many are remembered.
MOST_SHAPES = 50_000
#: Numbers keep the digits with which they were written.
_decode = msgspec.json.Decoder(float_hook=str).decode


def sheets(path: Path, start: bytes) -> list[Sheet]:
    lines = [line.strip() for line in start.splitlines()[:50] if line.strip()]
    whole_objects = sum(line.startswith(b"{") and line.endswith(b"}") for line in lines)
    if (
        not start.startswith(b"[")
        and (whole_objects > 1 or path.suffix.lower() in (".jsonl", ".ndjson"))
        and whole_objects
    ):
        return [_sheet("", lambda problems: _lines(path, problems))]
    return _document(path)


def record_sheet(table: str, records: list[Numbered]) -> Sheet:
    return _sheet(table, lambda _: records)


def _parse(text: bytes) -> Any:
    try:
        return _decode(text)
    except msgspec.DecodeError:
        # Python's own writer emits NaN and Infinity, which strict JSON lacks.
        return _decode(re.sub(rb"(?<=[:,\[])(\s*)(?:NaN|-?Infinity)(?=\s*[,}\]])", rb"\1null", text))


def fields_in(text: str) -> dict[str, str | None]:
    """The fields of the JSON object in a cell, if it holds one."""
    try:
        record = _parse(text.encode())
    except (ValueError, RecursionError):
        return {}
    return {PATH.join(trail): cell_text(value) for trail, value in _fields(record, ())} if type(record) is dict else {}


def _lines(path: Path, problems: Problems) -> Iterator[Numbered]:
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            try:
                record = _parse(line if number > 1 else line.removeprefix(b"\xef\xbb\xbf"))
            except (ValueError, RecursionError) as error:
                if line.strip():
                    what = "the line is left out" if line.endswith(b"\n") else "the last line is cut short and left out"
                    problems.add(number, f"{what}: {error}")
                continue
            if type(record) is dict:
                yield number, record
            else:
                problems.add(number, "the line is left out: it is not a JSON object")


def _document(path: Path) -> list[Sheet]:
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise UnreadableError(f"a JSON document over {LARGEST_DOCUMENT >> 20} MB; save it as JSON lines or CSV")
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        document = _parse(text)
    except (ValueError, RecursionError) as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = text.count(b"\n", 0, int(byte[1]) if byte else len(text.rstrip())) + 1
        raise UnreadableError(f"not valid JSON: {error}", line) from error
    has_lines = b"\n" in text.strip()

    @cache
    def starts() -> dict[int, int]:
        return _start_lines(text, document) if has_lines else {}

    def sheet(table: str, records: list[tuple[Record, Record]]) -> Sheet:
        def numbered(_: Problems) -> Iterator[Numbered]:
            for number, (written, record) in enumerate(records, 1):
                line = starts().get(id(written), number)
                # Records that were written as one object are its entries, a line each.
                yield line + number * (has_lines and written is records[number - 2][0] and len(records) > 1), record

        found = _sheet(table, numbered, [(0, record) for _, record in records])
        found.numbers_rows = not has_lines
        return found

    return [sheet(*table) for table in islice(_tables(document, ()), MOST_TABLES)]


def _tables(value: Any, trail: tuple[str, ...]) -> Iterator[tuple[str, list[tuple[Record, Record]]]]:
    """Each list of objects, and each object of like objects keyed by id. A record comes as written and as read."""
    if isinstance(value, list):
        rows = [row for item in value for row in (item if isinstance(item, list) else [item]) if isinstance(row, dict)]
        if rows:
            yield PATH.join(trail), [(row, row) for row in rows]
    elif isinstance(value, dict) and value and len(trail) < DEEPEST_TABLE:
        yield from _tables_in_object(value, trail)


def _tables_in_object(value: Record, trail: tuple[str, ...]) -> Iterator[tuple[str, list[tuple[Record, Record]]]]:
    if rows := _data_frame(value):
        yield PATH.join(trail), [(row, row) for row in rows]
    elif _is_keyed_by_id(value):
        yield PATH.join(trail), [(row, {"id": key, **row}) for key, row in value.items()]
    elif (not trail or is_wrapper(trail[-1])) and _is_flat(value) and tells_a_trade(value):
        yield "", [(value, value)]
    else:
        if isinstance(held := value.get("positions"), dict) and held and _is_flat({"": 0, **held}):
            yield PATH.join((*trail, "positions")), [(held, value | {"positions": {n: held[n]}}) for n in held]
        for key, inner in value.items():
            yield from _tables(inner, (*trail, key))


def _is_keyed_by_id(value: Record) -> bool:
    """Whether an object holds flat records under keys that look like ids or tickers."""
    holds_records = all(isinstance(row, dict) and _is_flat(row) for row in value.values())
    return holds_records and bool(re.search(r"[\d/-]|^[A-Z]+$", min(value)))


def _data_frame(value: Record) -> list[Record]:
    """The rows of a table that was saved by columns, or as names and lists of cells."""
    names, cells = value.get("columns"), value.get("data", value.get("rows"))
    if isinstance(names, list) and isinstance(cells, list):
        return [dict(zip(map(str, names), row, strict=False)) for row in cells if isinstance(row, list)]
    first = next(iter(value.values()))
    if tells_a_trade(value) and all(isinstance(each, dict) and each.keys() == first.keys() for each in value.values()):
        return [{name: each[index] for name, each in value.items()} for index in first]
    return []


def _is_flat(record: Record) -> bool:
    nested = [key.lower() for key, value in record.items() if value and isinstance(value, dict | list)]
    tables = any(
        key in BATCHES and isinstance(record.get(key), list) and isinstance(record[key][0], dict) for key in nested
    )
    return 2 * len(nested) < len(record) > 1 and not tables


def _start_lines(text: bytes, document: Any) -> dict[int, int]:
    """The line on which each object starts, by its identity. Objects open in the order in which a walk meets them."""
    lines, line = [], 1
    for mark in re.sub(rb'"(?:[^"\\]|\\.)*+"|[^{\n"]+', b"", text):
        if mark == ord("{"):
            lines.append(line)
        else:
            line += 1
    objects, pending = [], [document]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            objects.append(id(value))
        inner = value.values() if isinstance(value, dict) else value
        pending += [each for each in reversed(inner) if isinstance(each, dict | list)]
    return dict(zip(objects, lines, strict=False))


def _sheet(table: str, records: Callable[[Problems], Iterable[Numbered]], first: list[Numbered] | None = None) -> Sheet:
    searched = _varied(records(Problems()) if first is None else first)
    expand = expansion([record for _, record in searched])
    early, late = expand(searched[:SAMPLE_ROWS]), expand(searched[SAMPLE_ROWS:])
    flat = [dict(_fields(record, ())) for part in (early, late) for _, record in islice(part, 5 * SAMPLE_ROWS)]
    counts = Counter(trail for record in flat for trail in record)
    trails = {PATH.join(trail): trail for trail, _ in counts.most_common(MOST_COLUMNS // 4)}

    def batches(wanted: list[str], problems: Problems) -> Iterator[pl.DataFrame]:
        return batched(expand(records(problems)), {name: _getter(trails[name]) for name in wanted})

    rows = ([record.get(trail) for trail in trails.values()] for record in flat)
    return Sheet(table, sample_of(list(trails), rows), batches)


def _varied(records: Iterable[Numbered]) -> list[Numbered]:
    """The first records, and after them the first few of each further shape, wherever in the file they stand."""
    seen: dict[tuple[object, ...], int] = {}
    filled: set[tuple[str, ...]] = set()
    kept: list[Numbered] = []
    for numbered in records:
        count = seen.get(shape := _shape(numbered[1], 1), 0)
        if count >= LATE_ROWS and len(kept) >= SAMPLE_ROWS:
            continue
        if count or len(seen) < MOST_SHAPES:
            seen[shape] = count + 1
        fields = {trail for trail, value in _fields(numbered[1], ()) if value not in (None, "")}
        if len(kept) < 2 * SAMPLE_ROWS or (len(kept) < 3 * SAMPLE_ROWS and not fields <= filled):
            kept.append(numbered)
            filled |= fields
    return kept


def _shape(record: Record, depth: int) -> tuple[object, ...]:
    """Its keys and which of them are filled, and the same of the objects in it."""
    values = record.values()
    shape = (*record, *map(bool, values))
    if depth < DEEPEST_FIELD and not {dict, list}.isdisjoint(map(type, values)):
        firsts = (value[0] if type(value) is list and value else value for value in values)
        return *shape, *(_shape(each, depth + 1) for each in firsts if type(each) is dict)
    return shape


def _fields(record: Record, trail: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in record.items():
        if not isinstance(value, dict | list):
            yield (*trail, key), value
        elif isinstance(value, dict) and len(trail) < DEEPEST_FIELD - 1:
            yield from _fields(value, (*trail, key))


def _getter(trail: tuple[str, ...]) -> Callable[[Record], Any]:
    def nested(value: Any) -> Any:
        for key in trail:
            value = value.get(key) if type(value) is dict else None
        return value

    return methodcaller("get", trail[0]) if len(trail) == 1 else nested
