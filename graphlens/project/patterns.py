"""Path patterns as `.gitignore` writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable

_PIECES = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._rules = [(_compile(each.removeprefix("!")), not each.startswith("!")) for each in patterns]

    def match(self, path: str) -> bool:
        """Whether the last pattern to name the path excludes it. A folder's path ends in a slash."""
        return next((excludes for pattern, excludes in reversed(self._rules) if pattern.fullmatch(path)), False)


def _compile(pattern: str) -> re.Pattern[str]:
    body = re.sub(r"^\./", "/", pattern.strip()).removesuffix("/")
    pieces = re.findall(r"\*\*/|\*\*+|\[!?(?:\w-\w|[\w.])+\]|.", body.removeprefix("/"))
    start = "" if "/" in body else _PIECES["**/"]
    return re.compile(start + "".join(map(_piece, pieces)) + ("/" if pattern.endswith("/") else "/?"))


def _piece(piece: str) -> str:
    if piece.startswith("[") and len(piece) > 1:
        ranges = re.sub(r"(\w)-(\w)", lambda match: "-".join(sorted(match.groups())), piece)
        return ranges.replace("!", "^/")
    return _PIECES.get(piece[:3].replace("***", "**"), re.escape(piece))
