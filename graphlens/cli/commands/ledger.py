from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.metric_options import Capital, Currency, Hurdle, Seed, with_options
from graphlens.cli.options import Config, Output, format_option

FORMATS = ("text", "json", "markdown", "csv")


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", readable=False, help="CSV, TSV, JSON, JSON lines, Parquet or SQLite."),
    ],
    capital: Capital = None,
    hurdle: Hurdle = None,
    currency: Currency = None,
    seed: Seed = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    config: Config = None,
) -> None:
    """Positions and the tear sheet of a ledger."""
    from graphlens.cli.output import check_target, choose_format, emit, folder_of, tell
    from graphlens.ledgers.reading import read_ledgers
    from graphlens.ledgers.summary import summarise
    from graphlens.metrics.from_ledgers import ledger_tear_sheet
    from graphlens.reports.ledger import render_ledger
    from graphlens.settings import load_settings

    format = choose_format(format, output, FORMATS, files)
    settings = load_settings(files, config)
    metrics = with_options(settings.metrics, capital=capital, hurdle=hurdle, currency=currency, seed=seed)
    ledgers = read_ledgers(files, settings)
    if output:
        check_target(output, [part.file.path for part in ledgers.parts])
    for each in ledgers.unread:
        tell(str(each))
    summary = summarise(ledgers)
    emit(render_ledger(summary, ledger_tear_sheet(ledgers, metrics), ledgers.unread, format, folder_of(output)), output)
