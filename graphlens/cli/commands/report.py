from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import Config, NoCache, Output, Paths, ReviewFile, format_option

FORMATS = ("markdown", "html", "json")


def command(
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    since: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Say what has changed since this earlier report."),
    ] = None,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Also tell in full the findings that nobody has marked.")
    ] = False,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The heading.  [default: Review of FOLDER]")] = "",
    byline: Annotated[str, typer.Option(metavar="TEXT", help="Under the heading: the auditor, date and commit.")] = "",
    review: ReviewFile = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Write the report for a client: the scope, a summary, and each confirmed finding.

    Confirm findings in the explorer first. Until one is marked, all are told in full, as not reviewed.
    """
    from graphlens.cli.output import choose_format, emit
    from graphlens.cli.running import run_analysis
    from graphlens.reports.client import render_client_report
    from graphlens.reports.client.changes import read_earlier
    from graphlens.reports.client.content import client_report

    format = choose_format(format, output, FORMATS, [*(paths or ()), *filter(None, [since, config, review])])
    earlier = read_earlier(since) if since else None
    analysis = run_analysis(paths, config, no_cache, output, review)
    report = client_report(analysis, title, byline, earlier, unreviewed)
    emit(render_client_report(report, format), output)
