from typing import Annotated

from graphlens.cli.options import Config, NoCache, Output, Paths, format_option

FORMATS = ("text", "json")


def command(
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Show or export what was understood."""
    from graphlens.cli.output import choose_format, emit
    from graphlens.cli.running import run_analysis
    from graphlens.graph.overview import overview_of
    from graphlens.reports.json_v1 import graph_json
    from graphlens.reports.serial import to_json

    choose_format(format, output, FORMATS, paths)
    analysis = run_analysis(paths, config, no_cache)
    emit(to_json(graph_json(overview_of(analysis.graph), analysis.coverage)), output)
