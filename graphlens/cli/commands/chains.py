from typing import Annotated

import typer

from graphlens.cli.options import (
    BaselineFile,
    Config,
    MinSeverity,
    NoCache,
    Output,
    Paths,
    ReviewFile,
    Rules,
    format_option,
)

FORMATS = ("text", "json", "markdown", "sarif", "html", "dot", "svg", "png", "mermaid")


def command(
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    rule: Rules = None,
    min_severity: MinSeverity = "note",
    fail_on: Annotated[
        str | None, typer.Option(metavar="SEVERITY", help="Exit with 1 on a finding at least this severe, or a gap.")
    ] = None,
    baseline: BaselineFile = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Accept today's findings and gaps in the baseline file.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="FINDING", help="Accept only this finding or gap: its FILE:LINE or its fingerprint."),
    ] = None,
    review: ReviewFile = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Find the chains in the source, documents and ledgers under the paths."""
    from graphlens.cli.output import choose_format, emit, folder_of
    from graphlens.cli.running import check_severity, run_report
    from graphlens.reports.formats import render_chains

    format = choose_format(format, output, FORMATS, [*(paths or ()), *filter(None, [baseline, config])])
    floor = fail_on and check_severity(fail_on, "--fail-on")
    report = run_report(paths, config, no_cache, output, rule, min_severity, baseline, update_baseline, accept, review)
    emit(render_chains(report, format, folder_of(output)), output)
    if floor and report.fails(floor):
        raise typer.Exit(1)
