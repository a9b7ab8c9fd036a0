"""The command line."""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from graphlens.cli import commands
from graphlens.cli.output import emit, tell
from graphlens.errors import GraphlensError
from graphlens.version import __version__

#: The order of `--help`. A command that is not named here comes last.
ORDER = (
    "chains",
    "explore",
    "review",
    "mark",
    "report",
    "graph",
    "impact",
    "query",
    "why",
    "explain",
    "ledger",
    "audit",
)
INTERRUPTED = 130


def _show_version(asked: bool) -> None:
    if asked:
        emit(f"graphlens {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find failures that travel through a system with nobody told, in source, documents and ledgers.

    Start with: graphlens chains
    """


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Given the arguments, only the command that they name is loaded."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    names.sort(key=lambda name: ORDER.index(name) if name in ORDER else len(ORDER))
    for name in [name for name in names if name in arguments[:1]] or names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        summary = module.command.__doc__.partition("\n")[0]
        app.command(name, cls=getattr(module, "Command", None), short_help=summary)(module.command)
    return app


def main() -> None:
    gc.set_threshold(100_000)  # a run builds many small objects and frees few, so looking for garbage rarely pays
    atexit.register(gc.freeze)  # nor does it on the way out
    try:
        build_app(sys.argv[1:])(prog_name="graphlens")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except GraphlensError as error:
        _give_up(str(error))
    except MemoryError:
        _give_up("out of memory; name fewer paths, or exclude some in graphlens.toml")
    except Exception as error:
        if os.environ.get("GRAPHLENS_DEBUG"):
            raise
        if isinstance(error, OSError):
            _give_up(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        _give_up(f"internal error: {error!r}; GRAPHLENS_DEBUG=1 shows where")


def _give_up(cause: str) -> NoReturn:
    tell(cause)
    sys.exit(2)
