"""Sweeps of execution assumptions: for the terminal, in Markdown, HTML, SVG and CSV, and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from graphlens.metrics.figure import Figure
from graphlens.project.lines import Lines
from graphlens.reports import markdown
from graphlens.reports.figures import LARGEST_PLAIN, amount, figure_json, percent, shown
from graphlens.reports.json_v1 import SCHEMA, finding_json
from graphlens.reports.plot import HEIGHT, WIDTH, line_plot
from graphlens.reports.serial import to_csv, to_json
from graphlens.reports.terminal import printable, style, table, wrap
from graphlens.reports.text import finding_lines
from graphlens.reports.wording import count
from graphlens.sensitivity.assumptions import Assumption
from graphlens.sensitivity.facts import plot_of
from graphlens.sensitivity.results import Curve, Point, Robustness, Sensitivity, Sweep

BAR = 24
NOT_DUE = to_json({"schema": SCHEMA, "due": False})


def render_sensitivity(result: Sensitivity, format: str, folder: Path = Path()) -> str:
    if format == "json":
        return to_json(sensitivity_json(result))
    if format == "markdown":
        title = f"# Sensitivity of {markdown.escape(result.file)}"
        return "\n".join([markdown.FIRST_LINE, title, "", *sensitivity_markdown(result, folder)])
    writers = {"text": sensitivity_text, "html": sensitivity_html, "svg": sensitivity_svg, "csv": sensitivity_csv}
    return writers[format](result)


def sensitivity_text(result: Sensitivity) -> str:
    lines = []
    for sweep in result.sweeps:
        lines += [style(_heading(sweep), "bold"), *_indented(_subject(sweep.assumption)), ""]
        if sweep.not_swept:
            lines += [*_indented(f"Not swept: {sweep.not_swept}.", "yellow"), ""]
        for curve, robustness in sweep.curves:
            lines += [*_indented(_model(curve), "dim"), *_text_table(sweep.assumption, curve)]
            lines += [*(line for each in _conclusions(curve, robustness) for line in _indented(each)), ""]
    source = Lines()
    for finding in result.findings:
        lines += [*finding_lines(finding, source), ""]
    lines += [style(line, "bold") for sentence in _verdicts(result) for line in wrap(sentence)]
    return "\n".join([*lines, *wrap(_closing(result))])


def _indented(text: str, *styles: str) -> list[str]:
    return [f"  {style(line, *styles)}" for line in wrap(text, 2)]


def _text_table(assumption: Assumption, curve: Curve) -> list[str]:
    metrics = [0, *(point.metric for point in curve.points if point.metric is not None)]
    scale = BAR / (max(metrics) - min(metrics) or 1)
    left = round(-min(metrics) * scale)

    def bar(metric: float | None) -> str:
        cells = "█" * max(round(abs(metric) * scale), 1) if metric else ""
        if metric and metric < 0:
            return style(cells[: left or 1].rjust(left or 1), "red") + "│"
        return " " * (left or 1) + "│" + style(cells, "green")

    head, *rows = _cells(assumption, curve)
    lines = [[*(style(cell, "dim") for cell in head[:-1]), "", ""]]
    for point, (*numbers, mark) in zip(curve.points, rows, strict=True):
        lines.append([*map(printable, numbers), bar(point.metric), style(mark, "red" if point.failure else "bold")])
    return table(lines, right=range(len(head) - 1), indent=4)


def sensitivity_markdown(result: Sensitivity, folder: Path, level: int = 2) -> list[str]:
    """The lines of a section, without its heading. `level` is that of the headings inside it."""
    lines = [*(f"**{markdown.escape(each)}**" for each in _verdicts(result)), markdown.escape(_closing(result)), ""]
    for sweep in result.sweeps:
        lines += [f"{'#' * level} {markdown.escape(_heading(sweep))}", ""]
        lines += [markdown.escape(_subject(sweep.assumption)), ""]
        if sweep.not_swept:
            lines += [f"Not swept: {markdown.escape(sweep.not_swept)}.", ""]
        for curve, robustness in sweep.curves:
            head, *rows = [list(map(markdown.escape, row)) for row in _cells(sweep.assumption, curve)]
            lines += [markdown.escape(_model(curve)), "", *markdown.table(head, rows), ""]
            lines += [*map(markdown.escape, _conclusions(curve, robustness)), ""]
    source = Lines()
    for finding in result.findings:
        lines += markdown.finding_section(finding, source, "#" * level, folder)
    return lines


def sensitivity_html(result: Sensitivity) -> str:
    from markupsafe import Markup

    from graphlens.reports.html import render

    sweeps = [
        {
            "heading": _heading(sweep),
            "subject": _subject(sweep.assumption),
            "not_swept": sweep.not_swept,
            "plot": Markup(line_plot(plot)) if (plot := plot_of(sweep)) else "",
            "curves": [
                (_model(curve), _cells(sweep.assumption, curve), _conclusions(curve, robustness))
                for curve, robustness in sweep.curves
            ],
        }
        for sweep in result.sweeps
    ]
    return render(
        "sensitivity.html", result=result, verdicts=_verdicts(result), closing=_closing(result), sweeps=sweeps
    )


def sensitivity_svg(result: Sensitivity) -> str:
    """The plots, one below the other."""
    plots = [line_plot(plot) for sweep in result.sweeps if (plot := plot_of(sweep))]
    pitch = HEIGHT + 20
    placed = (
        f'<svg y="{n * pitch + 10}" width="{WIDTH}" height="{HEIGHT}">{plot}</svg>' for n, plot in enumerate(plots)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {pitch * len(plots)}" width="{WIDTH}">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(placed)}</svg>'
    )


def sensitivity_csv(result: Sensitivity) -> str:
    def rows() -> Iterator[tuple[object, ...]]:
        yield "check", "param_path", "model", "value", "assumed", "metric", "result", "failure"
        for sweep in result.sweeps:
            check = sweep.assumption.check
            if sweep.not_swept:
                yield check.name, check.param_path, "", "", "", "", "", sweep.not_swept
            for curve, _ in sweep.curves:
                for each in curve.points:
                    row = (each.value, each.value == sweep.assumption.assumed, curve.metric, each.metric, each.failure)
                    yield check.name, check.param_path, curve.name, *row

    return to_csv(rows())


def sensitivity_json(result: Sensitivity) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "due": True,
        "file": result.file,
        "method": result.method,
        "targets": [
            {
                "target": each.target,
                "composite_score": each.score,
                **_robustness_json(each.expected),
                "worst_case": _robustness_json(each.worst_case),
            }
            for each in result.verdicts
        ],
        "checks": [_sweep_json(sweep) for sweep in result.sweeps],
        "findings": [finding_json(finding) for finding in result.findings],
        "notes": result.notes,
        "unread": [asdict(each) for each in result.unread],
    }


def _sweep_json(sweep: Sweep) -> dict[str, Any]:
    assumption, check = sweep.assumption, sweep.assumption.check
    return {
        "name": check.name,
        "param_path": check.param_path,
        "target": assumption.target.name,
        "assumed": assumption.assumed,
        "observed": assumption.observed,
        "calibration": check.calibration,
        "realistic_range": assumption.realistic,
        "not_swept": sweep.not_swept,
        "curves": [
            {
                "name": curve.name,
                "model": curve.model,
                "worst_case": curve.worst_case,
                "metric": curve.metric,
                "hurdle": curve.hurdle,
                "rows": [{**asdict(point), "assumed": point.value == assumption.assumed} for point in curve.points],
                "zero_crossings": [asdict(each) for each in curve.crossings],
                **_robustness_json(robustness),
            }
            for curve, robustness in sweep.curves
        ],
    }


def _robustness_json(robustness: Robustness) -> dict[str, Any]:
    return {
        "check": robustness.check,
        "pessimistic": robustness.pessimistic,
        "robustness_discount": figure_json(robustness.discount),
        "adjusted_score": figure_json(robustness.adjusted_score),
    }


def _value(value: float) -> str:
    """Five significant digits, or the whole number where it has more."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < LARGEST_PLAIN else f"{value:,.5g}"


def _heading(sweep: Sweep) -> str:
    return f"{sweep.assumption.check.name} ({sweep.assumption.target.name})"


def _subject(assumption: Assumption) -> str:
    if assumption.assumed is None:
        parts = ["no assumed value"]
    elif assumption.stated:
        parts = [f"assumed {_value(assumption.assumed)}"]
    else:
        parts = [f"no assumed value is stated, so the ledger's {_value(assumption.assumed)} stands in"]
    if assumption.observed is not None:
        parts.append(f"observed {_value(assumption.observed)}")
    if assumption.realistic[0] < assumption.realistic[1]:
        parts.append("realistic from {} to {}".format(*map(_value, assumption.realistic)))
    if assumption.check.calibration:
        parts.append(f"calibration: {assumption.check.calibration}")
    return f"{assumption.check.param_path}: {'; '.join(parts)}."


def _model(curve: Curve) -> str:
    return f"{curve.name.capitalize()}. {curve.model}"


def _cells(assumption: Assumption, curve: Curve) -> list[list[str]]:
    """The head and the rows of a curve's table. The last column holds the marks."""
    columns = list(dict.fromkeys(name for point in curve.points for name in point.figures)) or [curve.metric]

    def cell(point: Point, name: str) -> str:
        value = point.figures.get(name)
        if value is None:
            return "undefined" if point.figures else "failed"
        if curve.name == "scorer":
            return _value(value)
        return percent(value) if name == "return" else amount(value)

    def mark(point: Point) -> str:
        names = {"current assumption": assumption.assumed, "observed": assumption.observed}
        marks = ", ".join(name for name, value in names.items() if value == point.value)
        return "; ".join(filter(None, [marks and f"← {marks}", point.failure]))

    head = [assumption.check.param_path.split(".")[-1], *columns, ""]
    return [head, *([_value(each.value), *(cell(each, name) for name in columns), mark(each)] for each in curve.points)]


def _conclusions(curve: Curve, robustness: Robustness) -> list[str]:
    places = [f"{_value(each.value)}{' (extrapolated)' * each.extrapolated}" for each in curve.crossings]
    metrics = [point.metric for point in curve.points if point.metric is not None]
    if places:
        crossing = f"{curve.metric} crosses 0 at {' and '.join(places)}"
    elif metrics:
        crossing = f"none found; {curve.metric} stays from {amount(min(metrics))} to {amount(max(metrics))}"
    else:
        crossing = "unknown"
    if curve.hurdle:
        crossing += f", after a hurdle of {curve.hurdle * 100:g}% a year on the capital"
    at = f", at {_value(robustness.pessimistic)}" if robustness.pessimistic is not None else ""
    return [f"Zero crossing: {crossing}.", f"Robustness discount: {_told(robustness.discount, at)}."]


def _told(figure: Figure, suffix: str = "") -> str:
    return f"none, because {figure.undefined}" if figure.undefined else shown(figure) + suffix


def _verdicts(result: Sensitivity) -> list[str]:
    def sentence(lead: str, found: Robustness, score: float | None) -> str:
        told = f"{lead}: {_told(found.discount)} ({found.check})."
        adjusted = _told(found.adjusted_score, f", from {amount(score or 0)}")
        return told if found.discount.undefined else f"{told} Adjusted score: {adjusted}."

    sentences = []
    for each in result.verdicts:
        sentences.append(sentence(f"Robustness discount of {each.target}", each.expected, each.score))
        if each.worst_case is not each.expected:
            sentences.append(sentence("In the worst case", each.worst_case, each.score))
    return sentences


def _closing(result: Sensitivity) -> str:
    left_out = [f"Not read: {count(len(result.unread), 'row or file', 'rows or files')}."] if result.unread else []
    return " ".join([f"{count(len(result.findings), 'finding')}.", result.method, *result.notes, *left_out])
