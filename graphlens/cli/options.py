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


def format_option(*formats: str) -> object:
    """For `format: Annotated[str | None, format_option("text", "json")] = None`. The first is the default."""
    return typer.Option("--format", "-f", metavar="NAME", help=f"One of {', '.join(formats)}.  [default: {formats[0]}]")
