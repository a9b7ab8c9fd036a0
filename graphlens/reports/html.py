"""Self-contained pages. A template extends `base.html`, which holds the theme."""

from __future__ import annotations

from pathlib import Path

import jinja2
from markupsafe import Markup

from graphlens.reports.terminal import printable
from graphlens.version import __version__

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, /, **context: object) -> str:
    """Every value is escaped and made printable, unless it is `Markup`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(asset=asset, version=__version__, **context)


def asset(*names: str) -> Markup:
    """Style sheets or scripts of our own, to stand in the page as they are."""
    return Markup("\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names))
