import re
from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import Config, Output, Paths, format_option
from graphlens.errors import GraphlensError

FORMATS = ("text", "json")


def command(
    place: Annotated[str, typer.Argument(metavar="FILE:LINE", help="A line of source.")],
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    config: Config = None,
) -> None:
    """Show what the analysis knows at one line of source.

    Use it to see why something was reported, or why it was not.
    """
    from graphlens.cli.output import choose_format, emit
    from graphlens.cli.running import run_analysis, warn_of_gaps
    from graphlens.reports.formats import render_why

    file, _, line = place.rpartition(":")
    if not (file and re.fullmatch("[0-9]{1,9}", line) and int(line)):
        raise GraphlensError(f"'{place}' is not FILE:LINE, such as src/orders.ts:42")
    if not Path(file).is_file():
        raise GraphlensError(f"{file}: there is no such file")
    format = choose_format(format, output, FORMATS, [Path(file), *(paths or ())])
    analysis = run_analysis(paths, config, no_cache=True, output=output)
    emit(render_why(analysis, file, int(line), format), output)
    warn_of_gaps(analysis)
