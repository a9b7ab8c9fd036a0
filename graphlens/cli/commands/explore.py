from pathlib import Path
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

FORMATS = ("html", "json", "text")


def command(
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Write the page, and start no browser.")] = False,
    rule: Rules = None,
    min_severity: MinSeverity = "note",
    baseline: BaselineFile = None,
    review: ReviewFile = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Write the offline HTML explorer and open it.

    Without --output the page goes to a new temporary folder, whose path is printed.
    """
    import sys
    import tempfile
    import webbrowser

    from graphlens.cli.output import choose_format, emit
    from graphlens.cli.running import run_report
    from graphlens.project.writing import write_atomically
    from graphlens.reports.explorer import explorer_page
    from graphlens.reports.formats import render_chains

    format = choose_format(format, output, FORMATS, [*(paths or ()), *filter(None, [baseline])])
    report = run_report(paths, config, no_cache, output, rule, min_severity, baseline, review=review)
    if format != "html":
        emit(render_chains(report, format), output)
        return
    page = output or Path(tempfile.mkdtemp(prefix="graphlens-")) / "explorer.html"
    write_atomically(page, explorer_page(report, page.parent).encode())
    emit(f"{report.verdict}  {report.tally}\n{page.resolve().as_uri()}")
    if sys.stdout.isatty() and not no_open:
        webbrowser.open(page.resolve().as_uri())
