import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import Config, NoCache, Output, Paths, format_option

FORMATS = ("text", "json", "csv")


def command(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="SPARQL, a file that holds it, or - for standard input.")
    ],
    paths: Paths = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Run your own SPARQL over the graph.

    The prefixes gl:, rdf:, rdfs: and xsd: are declared. graphlens explain --vocabulary lists the words.
    A query cannot change the graph or reach the network.
    """
    from graphlens.cli.output import choose_format, emit, tell
    from graphlens.cli.running import run_analysis, warn_of_gaps
    from graphlens.graph.answers import ask
    from graphlens.graph.sandbox import check_query
    from graphlens.graph.vocabulary import misspellings
    from graphlens.reports.answer import render_answer

    text, source = _read(query)
    format = choose_format(format, output, FORMATS, [Path(source), *(paths or ())])
    with _interruptible():
        check_query(text, source)  # before the analysis, so that a slip costs no time
    analysis = run_analysis(paths, config, no_cache, output)
    graph = analysis.graph
    warn_of_gaps(analysis)
    for warning in misspellings(text, graph):
        tell(f"{source}: {warning}")
    with _interruptible():
        answer = ask(graph, text, source)
    emit(render_answer(answer, format), output)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python would hear of a Ctrl-C only when the engine has finished, and a careless query takes hours."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _read(query: str) -> tuple[str, str]:
    """The text, and what to call it in a message."""
    if query == "-":
        return sys.stdin.buffer.read().decode("utf-8-sig", "replace"), "query"
    if os.path.lexists(query) or query.endswith((".rq", ".sparql")):
        return Path(query).read_text("utf-8-sig", "replace"), query
    return query.encode(errors="replace").decode(), "query"
