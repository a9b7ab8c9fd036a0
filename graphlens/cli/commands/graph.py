from typing import Annotated

from graphlens.cli.options import Config, MaxBoxes, NoCache, Output, Paths, format_option

FORMATS = ("text", "json", "turtle", "json-ld", "dot", "svg", "png", "mermaid")


def command(
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    max_boxes: MaxBoxes = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Show or export what was understood."""
    from graphlens.cli.output import choose_format, emit
    from graphlens.cli.running import run_analysis
    from graphlens.reports.formats import render_graph

    format = choose_format(format, output, FORMATS, paths)
    emit(render_graph(run_analysis(paths, config, no_cache, output), format, max_boxes), output)
