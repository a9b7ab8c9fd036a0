"""Path patterns as `.gitignore` writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from graphlens.errors import GraphlensError
from graphlens.settings import Settings

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        lines = [re.sub(r"^(!?)\./", r"\1/", each.strip()) for each in patterns]  # git itself takes no `./src`
        self._spec = _compile(lines) if lines else None

    def match(self, path: str) -> bool:
        """Whether the patterns name the path, or a folder above it. A folder's path ends in a slash."""
        return self._spec is not None and self._spec.match_file(path)


def check_patterns(settings: Settings) -> None:
    """Raises `GraphlensError`, with the key's line, for a pattern in the settings that cannot be read."""
    by_key = {
        "exclude": settings.exclude,
        "include": settings.documents.include,
        "files": list(settings.ledgers.files),
        "collector": settings.audit.collector,
        "scorer": settings.audit.scorer,
        "strategy": settings.audit.strategy,
    }
    for key, patterns in by_key.items():
        for pattern in patterns:
            try:
                Patterns([pattern])
            except (ValueError, re.error) as error:
                raise GraphlensError(f"{settings.place_of(key)}: '{pattern}' is not a .gitignore pattern") from error


def _compile(lines: list[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines)
