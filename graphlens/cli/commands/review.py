from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.options import Config, NoCache, Output, Paths, ReviewFile, format_option

FORMATS = ("text", "json")


def command(
    paths: Paths = None,
    with_: Annotated[
        str | None, typer.Option("--with", metavar="COMMAND", help="Send each question to this command's input.")
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="DIR", readable=False, help="Write each question here, as NAME.txt.")
    ] = None,
    answers: Annotated[
        Path | None, typer.Option(metavar="DIR", readable=False, help="Read each NAME.json beside those questions.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how much would be sent, and do nothing.")] = False,
    reader: Annotated[
        str, typer.Option(metavar="NAME", show_default=False, help="What findings call the reader, such as its model.")
    ] = "",
    jobs: Annotated[int, typer.Option(metavar="N", min=1, max=64, help="Ask so many questions at once.")] = 4,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="Wait so long for one answer.")] = 600,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    review: ReviewFile = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """Ask a second reader, such as your own model, and keep what holds.

    The answers are checked and kept in graphlens-review.json, which every other command then uses offline.
    """
    from functools import partial

    from graphlens.cli.output import choose_format, emit, tell
    from graphlens.cli.reviewing import Reviewing
    from graphlens.cli.running import run_analysis
    from graphlens.errors import GraphlensError
    from graphlens.reports.review import render_review
    from graphlens.review.command import Command

    format = choose_format(format, output, FORMATS, [*(paths or ()), *filter(None, [config, review])])
    if with_ is None and not (questions or answers or dry_run):
        raise GraphlensError("name a reader: --with COMMAND, or --questions DIR and then --answers DIR; or --dry-run")
    if with_ is not None and (questions or answers):
        raise GraphlensError("--with asks a command, and --questions and --answers use files; give one or the other")
    program = None if with_ is None else Command(with_, timeout)
    reviewing = Reviewing(partial(run_analysis, paths, config, no_cache, output, review))
    if answers and not dry_run:
        reviewing.read(answers, reader.strip() or "a second reader")
    if program and not dry_run:
        reviewing.ask(program, reader.strip() or program.name, jobs)
    if questions and not dry_run:
        reviewing.write(questions)
    outcome = reviewing.outcome(None if dry_run else questions)
    emit(render_review(outcome, format), output)
    if outcome.failed:
        tell(f"questions without a usable answer: {len(outcome.failed):,}; the other answers are kept")
        raise typer.Exit(2)
