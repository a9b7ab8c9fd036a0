import math
from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.metric_options import Capital, Currency, Hurdle, with_options
from graphlens.cli.options import Config, Output, format_option
from graphlens.errors import GraphlensError

FORMATS = ("text", "json", "markdown", "html", "svg", "csv")


def command(
    file: Annotated[
        Path, typer.Argument(metavar="CONFIG", readable=False, help="A YAML file with an execution_audit block.")
    ],
    ledger: Annotated[
        list[Path] | None,
        typer.Option(
            "--ledger", metavar="FILE", readable=False, help="The trades.  [default: the ledger beside CONFIG]"
        ),
    ] = None,
    scorer: Annotated[
        str | None,
        typer.Option(
            "--scorer",
            metavar="COMMAND",
            help="Run this for each value, with no shell, in place of a replay. "
            "{value}, {param}, {config} and {output} are filled in.",
        ),
    ] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, max=10**6, help="For one run of the scorer.")] = 300,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="Scorer runs at once.  [default: the cores]")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="sharpe, return or profit, or a dotted path in the scorer's result."),
    ] = None,
    assume: Annotated[
        list[str] | None, typer.Option(metavar="PATH=VALUE", help="The value that the backtest assumed. Repeatable.")
    ] = None,
    score: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="The composite score.  [default: the champion's]")
    ] = None,
    impact_bps: Annotated[
        float | None, typer.Option(metavar="BPS", min=0, max=10_000, help="The market impact at the assumed size.")
    ] = None,
    cycle: Annotated[int | None, typer.Option(metavar="N", min=0, help="Run only if due in this cycle.")] = None,
    event: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run only if due on this event.")] = None,
    capital: Capital = None,
    hurdle: Hurdle = None,
    currency: Currency = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="SEVERITY", help="Exit 1 on a finding this severe: critical, warning or note.")
    ] = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    config: Config = None,
) -> None:
    """Sweep execution assumptions, and show where the result turns into a loss."""
    from graphlens.cli.output import check_target, choose_format, emit, folder_of, tell
    from graphlens.cli.progress import progress_bar
    from graphlens.cli.running import check_severity
    from graphlens.findings import at_least
    from graphlens.reports.sensitivity import NOT_DUE, render_sensitivity
    from graphlens.sensitivity.discovery import ledger_beside, named_ledger
    from graphlens.sensitivity.plan import read_plan
    from graphlens.sensitivity.record import read_record
    from graphlens.sensitivity.scorer import Scorer
    from graphlens.sensitivity.sweeping import Choices, run_plan
    from graphlens.settings import load_settings

    format = choose_format(format, output, FORMATS, [file, *(ledger or ())])
    floor = fail_on and check_severity(fail_on, "--fail-on")
    assumed = dict(map(_assumption, assume or ()))
    _check_finite("--score", score)
    _check_finite("--impact-bps", impact_bps)
    runner = None if scorer is None else Scorer.parse(scorer, timeout, jobs)
    plan, settings = read_plan(file), load_settings([file], config)
    settings.metrics = with_options(settings.metrics, capital=capital, hurdle=hurdle, currency=currency)
    if not plan.is_due(cycle, event or ()):
        tell(f"not due: the audit runs on {' and '.join(plan.occasions)}")
        if format == "json" and output is None:  # the last report stays in its file
            emit(NOT_DUE)
        return

    paths = ledger or named_ledger(plan) or ([] if runner else ledger_beside(plan, settings))
    if output:
        check_target(output, paths)  # a ledger that was found is an input too
    record = read_record(paths, settings) if paths else None
    with progress_bar() as progress:
        choices = Choices(runner, metric, assumed, score, impact_bps, settings.severities, progress)
        result = run_plan(plan, record, choices)
    for each in result.unread[:10]:
        tell(str(each))
    emit(render_sensitivity(result, format, folder_of(output)), output)
    if not result.has_numbers:
        raise GraphlensError("no check gave a result")
    if floor and any(at_least(finding.severity, floor) for finding in result.findings):
        raise typer.Exit(1)


def _check_finite(option: str, value: float | None) -> None:
    if value is not None and not math.isfinite(value):
        raise GraphlensError(f"{option}: {value} is not a number")


def _assumption(given: str) -> tuple[str, float]:
    from graphlens.sensitivity.lab_files import LARGEST, number

    path, _, text = given.partition("=")
    if (value := number(text)) is None or abs(value) >= LARGEST:
        raise GraphlensError(f"--assume: '{given}' is not of the form execution.fill_probability=0.6")
    return path.strip(), value
