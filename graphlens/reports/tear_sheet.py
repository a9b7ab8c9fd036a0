"""The tear sheet for the terminal, in Markdown and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import msgspec

from graphlens.metrics.figure import Figure
from graphlens.metrics.grades import DEPLOYMENT_LOSSES, PILOT_LOSSES, SORTINO_BANDS
from graphlens.metrics.handicaps import DEEP, STRESS_FACTOR
from graphlens.metrics.tear_sheet import TearSheet
from graphlens.reports import markdown
from graphlens.reports.figures import amount, figure_json, percent, shown
from graphlens.reports.terminal import printable, style, table, wrap
from graphlens.reports.wording import count


class Row(NamedTuple):
    name: str
    value: str
    remark: str


def tear_sheet_lines(sheet: TearSheet) -> list[str]:
    heading = f"{style('Tear sheet', 'bold')}  {printable(_subject(sheet))}"
    rows = [
        (printable(name), style(value, "yellow" if value == "undefined" else "bold"), style(remark, "dim"))
        for name, value, remark in _rows(sheet)
    ]
    body = table(rows, indent=2) if sheet.trades else []
    return [heading, *body, *(f"  {line}" for note in _notes(sheet) for line in wrap(note, 2))]


def tear_sheet_markdown(sheet: TearSheet) -> list[str]:
    rows = [[markdown.escape(cell) for cell in row] for row in _rows(sheet)]
    body = [*markdown.table(("Figure", "Value", "Remark"), rows), ""] if sheet.trades else []
    return [f"{markdown.escape(_subject(sheet))}.", "", *body, *map(markdown.escape, _notes(sheet)), ""]


def tear_sheet_json(sheet: TearSheet) -> dict[str, Any]:
    def part(of: Any, *names: str) -> dict[str, Any]:
        values = {name: getattr(of, name) for name in names or [each.name for each in fields(of)]}
        return {name: figure_json(value) if isinstance(value, Figure) else value for name, value in values.items()}

    return {
        **part(sheet, "trades", "wins", "losses", "currency"),
        "first_day": sheet.curve[0][0] if sheet.curve else None,
        "last_day": sheet.curve[-1][0] if sheet.curve else None,
        **part(sheet, "profit", "total_return", "win_rate", "expected_profit", "expected_return"),
        **part(sheet, "sharpe", "sortino", "sortino_grade", "calmar", "drawdown", "trade_drawdown", "evidence_grade"),
        "slippage": part(sheet.slippage),
        "fees": part(sheet.fees),
        "regimes": asdict(sheet.regimes),
        "stress": part(sheet.stress),
        "settings": msgspec.structs.asdict(sheet.settings),
        "notes": sheet.notes,
    }


def _subject(sheet: TearSheet) -> str:
    parts = [f"{count(sheet.trades, 'closed trade')}{f' in {sheet.currency}' if sheet.currency else ''}"]
    if sheet.curve:
        parts.append(f"{sheet.curve[0][0]} to {sheet.curve[-1][0]}")
    if sheet.settings.capital:
        parts.append(f"capital {amount(sheet.settings.capital)}")
    return ", ".join(parts)


def _notes(sheet: TearSheet) -> list[str]:
    intervals = f"Brackets hold {sheet.settings.confidence * 100:g}% confidence intervals."
    return [*([] if sheet.win_rate.undefined else [intervals]), *sheet.notes]


def _row(name: str, figure: Figure, write: Callable[[float], str] = amount, remark: str = "") -> Row:
    return Row(name, shown(figure, write), figure.undefined or remark)


def _rows(sheet: TearSheet) -> Iterator[Row]:
    settings = sheet.settings
    hurdle = f"against {settings.hurdle * 100:g}% a year"
    yield _row("Profit", sheet.profit, remark="net of fees" if sheet.fees.total.value is not None else "")
    yield _row("Return on capital", sheet.total_return, percent)
    tally = f"{count(sheet.wins, 'win')}, {count(sheet.losses, 'loss', 'losses')}"
    yield _row("Win rate", sheet.win_rate, percent, tally)
    yield _row("Expected profit", sheet.expected_profit, remark="a trade")
    yield _row("Expected return", sheet.expected_return, percent, "on the money put into a trade")
    bare = "; too few days for an interval" if sheet.sharpe.low is None else ""
    yield _row("Sharpe", sheet.sharpe, remark=f"daily, {settings.days_per_year} days a year{bare}")
    yield _row("Sortino", sheet.sortino, remark=hurdle)
    if sheet.sortino_grade:
        action = next(action for _, letter, action in SORTINO_BANDS if letter == sheet.sortino_grade)
        trusted = sheet.losses >= PILOT_LOSSES
        yield Row("Grade", f"{sheet.sortino_grade} ({sheet.evidence_grade})", action if trusted else "too few losses")
    yield _row("Calmar", sheet.calmar)
    yield _row("Drawdown", sheet.drawdown, percent, "day to day")
    yield _row("Drawdown by trade", sheet.trade_drawdown, percent, "trade to trade")
    needed = next((n for n in (PILOT_LOSSES, DEPLOYMENT_LOSSES, settings.confident_losses) if n > sheet.losses), None)
    losses = count(sheet.losses, "loss", "losses")
    yield Row("Evidence", sheet.evidence_grade, f"{losses}; the next grade needs {needed}" if needed else losses)
    yield from _handicap_rows(sheet)


def _handicap_rows(sheet: TearSheet) -> Iterator[Row]:
    fees, slippage, stress, regimes = sheet.fees, sheet.slippage, sheet.stress, sheet.regimes
    yield _row("Fees", fees.total, remark=f"{shown(fees.per_trade)} a trade; {shown(fees.profit_before)} before them")
    if slippage.required is not None:
        depths = " / ".join(shown(p, percent) for p in (slippage.depth_p50, slippage.depth_p90, slippage.depth_p99))
        yield Row("Depth consumed", depths, "p50 / p90 / p99")
    model = f"taking all the depth is taken to cost {sheet.settings.impact * 100:g}%"
    yield _row("Slippage haircut", slippage.haircut, remark=model)
    if not slippage.haircut.undefined:
        remark = f"quote this one: p90 is above {DEEP:.0%}" if slippage.required else ""
        yield _row("Profit after haircut", slippage.profit_after, remark=remark)

    remarks = ["one regime says nothing of the next"] if len(regimes.each) == 1 else []
    remarks += [f"{count(regimes.unlabelled, 'trade')} in none"] if regimes.unlabelled else []
    yield Row("Regimes", f"{len(regimes.each) or 'undefined'}", regimes.undefined or "; ".join(remarks))
    for each in regimes.each:
        tally = f"{count(each.trades, 'trade')}, {each.wins / each.trades:.0%} won"
        yield Row(f"  {each.name}", amount(each.profit), tally)

    yield _row("Worst loss", stress.worst_loss)
    yield _row("Peak exposure", stress.peak_exposure)
    verdict = {True: "survives", False: "does not survive", None: "undefined"}[stress.survives]
    loss = f"{STRESS_FACTOR} times the worst loss at peak exposure is {shown(stress.loss)}"
    yield Row("Stress", verdict, stress.capital_left.undefined or loss)
