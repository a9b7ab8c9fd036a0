"""What `ledger` prints: positions, fees and the tear sheet."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from graphlens.reports import markdown
from graphlens.reports.json_v1 import SCHEMA
from graphlens.reports.serial import to_csv, to_json
from graphlens.reports.tear_sheet import tear_sheet_json, tear_sheet_lines, tear_sheet_markdown
from graphlens.reports.terminal import printable, style, table, wrap
from graphlens.reports.wording import count, shorten

if TYPE_CHECKING:
    from graphlens.findings import Unread
    from graphlens.ledgers.summary import Summary, Table
    from graphlens.metrics.tear_sheet import TearSheet

HEAD = ("market", "fills", "bought", "sold", "position", "realised profit")
MOST_MARKETS = 40


def render_ledger(summary: Summary, sheet: TearSheet, unread: list[Unread], format: str, folder: Path) -> str:
    if format == "json":
        return to_json(
            {
                "schema": SCHEMA,
                "fills": summary.fills,
                "positions": {name: each.position for name, each in summary.markets.items()},
                "markets": summary.markets,
                "fees": summary.fees,
                "round_trips": summary.round_trips,
                "other_rows": summary.other_rows,
                "ledgers": summary.tables,
                "notes": summary.notes,
                "unread": unread,
                "tear_sheet": tear_sheet_json(sheet),
            }
        )
    if format == "csv":
        markets = summary.markets.items()
        return to_csv([HEAD, *((n, m.fills, m.bought, m.sold, m.position, m.realised_profit) for n, m in markets)])
    return "\n".join(_markdown(summary, sheet, unread, folder) if format == "markdown" else _text(summary, sheet))


def _exact(amount: Decimal) -> str:
    return f"{amount:,f}"


def _rows(summary: Summary) -> list[list[str]]:
    def profit(amount: Decimal | None) -> str:
        return "unknown" if amount is None else f"{amount:,.2f}" if abs(amount) >= 1 else f"{float(amount):.3g}"

    return [
        [name or "(no market)", f"{m.fills:,}", *map(_exact, (m.bought, m.sold, m.position)), profit(m.realised_profit)]
        for name, m in summary.markets.items()
    ]


def _subject(each: Table) -> str:
    name = f"{each.file} ({each.table})" if each.table else each.file
    return f"{name}: {count(each.rows, 'row')} of {each.format or ', '.join(each.records)}"


def _columns(each: Table) -> str:
    return "  ".join(f"{role}={'|'.join(names)}" for role, names in each.columns.items())


def _totals(summary: Summary) -> Iterator[str]:
    markets = count(len(summary.markets), "market")
    yield f"{count(summary.fills, 'fill')} in {markets}, and {count(summary.round_trips, 'round trip')}."
    if summary.fees:
        yield "Fees: " + ", ".join(f"{_exact(fee)} {unit}".strip() for unit, fee in summary.fees.items()) + "."
    if summary.other_rows:
        yield "Counted apart: " + ", ".join(f"{number:,} {word}" for word, number in summary.other_rows.items()) + "."
    yield from summary.notes


def _text(summary: Summary, sheet: TearSheet) -> Iterator[str]:
    for each in summary.tables:
        yield style(_subject(each), "bold")
        yield from ("  " + style(line, "dim") for line in wrap(_columns(each), 2))
    if rows := _rows(summary):
        shown = sorted(sorted(rows, key=lambda row: row[4] == "0")[:MOST_MARKETS])
        cells = [[printable(shorten(cell, 40)) for cell in row] for row in shown]
        yield ""
        yield from table([[style(name, "dim") for name in HEAD], *cells], right=range(1, len(HEAD)))
        if len(rows) > len(shown):
            yield style(f"and {len(rows) - len(shown):,} more: use --format csv", "dim")
    yield ""
    yield from (line for sentence in _totals(summary) for line in wrap(sentence))
    if summary.round_trips:
        yield ""
        yield from tear_sheet_lines(sheet)


def _markdown(summary: Summary, sheet: TearSheet, unread: list[Unread], folder: Path) -> Iterator[str]:
    escape = markdown.escape
    yield from (markdown.FIRST_LINE, "# Ledger", "")
    yield from (f"- {escape(_subject(each))}. Columns: {escape(_columns(each))}" for each in summary.tables)
    yield from (f"- {markdown.link(each.file, each.line, folder)}: {escape(each.reason)}" for each in unread)
    yield ""
    yield from markdown.table(HEAD, ([escape(cell) for cell in row] for row in _rows(summary)))
    yield from ("", " ".join(map(escape, _totals(summary))), "", "## Tear sheet", "")
    yield from tear_sheet_markdown(sheet)
