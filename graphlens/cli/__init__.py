"""The command line."""

from __future__ import annotations

import importlib
import pkgutil
import sys

import typer

from graphlens.cli import commands
from graphlens.errors import GraphlensError


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(importlib.import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main() -> None:
    try:
        build_app()()
    except GraphlensError as error:
        print(f"graphlens: {error}", file=sys.stderr)
        sys.exit(2)
