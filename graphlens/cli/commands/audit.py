from pathlib import Path
from typing import Annotated

import typer

from graphlens.cli.metric_options import Capital, Currency, Hurdle, Seed, with_options
from graphlens.cli.options import Config, NoCache, Output, ReviewFile, format_option

FORMATS = ("text", "json", "markdown")


def command(
    executor: Annotated[
        Path, typer.Argument(metavar="EXECUTOR", readable=False, help="The folder of one executor.")
    ] = Path(),
    stage: Annotated[
        str | None, typer.Option(metavar="NAME", help="Ask one gate: collect, score, promote or live.")
    ] = None,
    save: Annotated[bool, typer.Option("--save", help="Also write the report to research/audit-<date>.md.")] = False,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="Take this for now, such as 2026-04-16T12:00.")
    ] = None,
    sign_off: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Close this check's REVIEW. It needs --by and --why.")
    ] = None,
    by: Annotated[str, typer.Option(metavar="NAME", show_default=False, help="Who read the cited lines.")] = "",
    why: Annotated[str, typer.Option(metavar="TEXT", show_default=False, help="Why they are sound.")] = "",
    capital: Capital = None,
    hurdle: Hurdle = None,
    currency: Currency = None,
    seed: Seed = None,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    review: ReviewFile = None,
    config: Config = None,
    no_cache: NoCache = False,
) -> None:
    """The trade-path audit and the stage gates."""
    from graphlens.audit.auditing import audit
    from graphlens.audit.records.experiments import moment
    from graphlens.audit.results import STAGES
    from graphlens.cli.output import check_target, choose_format, emit, folder_of, tell
    from graphlens.cli.running import run_analysis
    from graphlens.errors import GraphlensError, nearest
    from graphlens.project.files import display_name
    from graphlens.reports.audit import render_audit, save_audit
    from graphlens.settings.metrics import MetricSettings

    format = choose_format(format, output, FORMATS, [executor])
    stage = stage and stage.lower()
    if stage is not None and stage not in STAGES:
        raise GraphlensError(f"--stage: '{stage}' is not one of {', '.join(STAGES)}{nearest(stage, STAGES)}")
    if as_of is not None and moment(as_of) is None:
        raise GraphlensError(f"--as-of: '{as_of}' is not a date or a time such as 2026-04-16T12:00")
    if len({bool(sign_off), bool(by.strip()), bool(why.strip())}) > 1:
        raise GraphlensError("a sign-off takes all of --sign-off CHECK, --by NAME and --why TEXT")
    if executor.is_file():
        raise GraphlensError(f"{executor}: is a file; name the folder of the executor")
    options = {"capital": capital, "hurdle": hurdle, "currency": currency, "seed": seed}
    with_options(MetricSettings(), **options)

    analysis = run_analysis([executor], config, no_cache, output, review)
    settings = analysis.project.settings
    settings.metrics = with_options(settings.metrics, **options)
    result, sign_offs = audit(analysis, moment(as_of))
    if output:
        cited = {place.file for each in result.results for seen in each.observations for place in seen.places}
        check_target(output, [sign_offs.path, *map(Path, cited)])
    if sign_off:
        sign_offs.sign(result, sign_off, by.strip(), why.strip())
        tell(f"recorded the sign-off in {display_name(sign_offs.path)}")
    if save:
        tell(f"wrote {display_name(save_audit(result))}")
    emit(render_audit(result, format, stage, folder_of(output)), output)
    if not result.gate(stage).passed if stage else result.verdict == "BLOCKED":
        raise typer.Exit(1)
