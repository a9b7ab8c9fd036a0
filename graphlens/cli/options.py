"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH",
        help="Files or folders of source, documents and ledgers.  [default: .]",
        show_default=False,
        readable=False,
    ),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", readable=False, help="Write here. The ending picks the format."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")]
Config = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", readable=False, help="Use these settings, not the nearest graphlens.toml."
    ),
]
ReviewFile = Annotated[
    Path | None,
    typer.Option(
        "--review", metavar="FILE", readable=False, help="Use these marks and answers, not graphlens-review.json."
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="RULE", help="Only the findings of this rule. Repeat it, or use commas."),
]
MinSeverity = Annotated[
    str, typer.Option("--min-severity", metavar="SEVERITY", help="List nothing below: critical, warning or note.")
]
BaselineFile = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="FILE", readable=False, help="Leave out the findings that this file accepts."),
]
MaxBoxes = Annotated[
    int | None,
    typer.Option("--max-boxes", metavar="N", min=2, max=1000, help="Fold a picture to about this many boxes."),
]


def format_option(*formats: str) -> object:
    """For `format: Annotated[str | None, format_option("text", "json")] = None`. The first is the default."""
    return typer.Option("--format", "-f", metavar="NAME", help=f"One of {', '.join(formats)}.  [default: {formats[0]}]")
