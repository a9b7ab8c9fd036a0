"""Paths for a page that is handed on: from the project's top, wherever graphlens was run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from graphlens.project.files import display_name

#: A project's top folder holds one of these.
LANDMARKS = ("graphlens.toml", ".git", "package.json", "pyproject.toml")


class Paths:
    """Respells names that are relative to the working directory."""

    def __init__(self, roots: Sequence[Path]) -> None:
        common = Path(
            os.path.commonpath([root.resolve() if root.is_dir() else root.parent.resolve() for root in roots])
        )
        marked = (each for each in (common, *common.parents) if any(os.path.lexists(each / n) for n in LANDMARKS))
        self.top = next(marked, common)
        is_inside = Path.cwd().is_relative_to(self.top)
        self._lead = None if is_inside else re.compile(rf"(?<![\w./-]){re.escape(display_name(self.top))}/")

    def file(self, name: str) -> str:
        return name and display_name(name, self.top)

    def text(self, sentence: str) -> str:
        """The sentence, less the way to the project before each path in it."""
        return self._lead.sub("", sentence) if self._lead else sentence
