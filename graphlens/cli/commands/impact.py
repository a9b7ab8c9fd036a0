from typing import Annotated

import typer

from graphlens.cli.options import Config, MaxBoxes, NoCache, Output, Paths, format_option

FORMATS = ("text", "json", "dot", "svg", "png", "mermaid")


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A component, resource or mirror, in any spelling.")],
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    max_boxes: MaxBoxes = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Show what a component's failure reaches, and which hops are silent."""
    from graphlens.cli.output import choose_format, emit
    from graphlens.cli.running import run_analysis, warn_of_gaps
    from graphlens.reports.formats import render_impact

    format = choose_format(format, output, FORMATS, paths)
    analysis = run_analysis(paths, config, no_cache, output)
    emit(render_impact(analysis, name, format, max_boxes), output)
    warn_of_gaps(analysis)
