"""Styled text for the terminal. Reports always style; `emit` takes the styles off for a pipe or a file."""

from __future__ import annotations

import os
import re
import shutil
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

_CODES = {"bold": 1, "dim": 2, "italic": 3, "reverse": 7, "red": 31, "green": 32, "yellow": 33, "blue": 34}
_CODES |= {"magenta": 35, "cyan": 36}
_STYLE = re.compile(r"\x1b\[[\d;]*m|\x1b\]8;;[^\x1b]*\x1b\\")
# Controls, the marks that reverse the direction of text, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
WIDEST = 120


def printable(text: object) -> str:
    r"""Untrusted text as one harmless line: a tab becomes spaces, and an escape character the four letters `\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text).expandtabs(4))


def style(text: object, *styles: str) -> str:
    """The text, made printable, in styles such as "bold", "dim" and "red"."""
    codes = ";".join(str(_CODES[name]) for name in styles)
    return f"\x1b[{codes}m{printable(text)}\x1b[0m" if codes else printable(text)


def unstyled(text: str) -> str:
    return _STYLE.sub("", text)


def location(file: str, line: int = 0) -> str:
    """`file:line`, which a terminal opens on a click."""
    label = style(f"{file}:{line}" if line else file, "cyan")
    return f"\x1b]8;;{Path(os.path.normpath(Path.cwd() / file)).as_uri()}\x1b\\{label}\x1b]8;;\x1b\\"


def screen_width() -> int:
    return max(60, min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST))


def wrap(text: str, indent: int = 0) -> list[str]:
    """The text, made printable, in lines that fit the screen once they are indented."""
    return textwrap.wrap(printable(text), screen_width() - indent, break_on_hyphens=False, break_long_words=False)


def cells_wide(text: str) -> int:
    plain = unstyled(text)
    if plain.isascii():
        return len(plain)
    return sum(
        2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in plain if not unicodedata.combining(each)
    )


def table(rows: Sequence[Sequence[str]], *, right: Collection[int] = (), indent: int = 0) -> list[str]:
    """Aligned lines. Each cell has been through `style`, `location` or `printable`; `right` lists columns."""
    widths = [max(map(cells_wide, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cells_wide(cell))
        return gap + cell if column in right else cell + gap

    return [" " * indent + "  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows]
