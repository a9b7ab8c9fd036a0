"""The text of cited lines."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

WITHOUT_LINES = (".parquet", ".sqlite", ".sqlite3", ".db")
SMALL_FILE = 4_000_000


class Lines:
    """Reads cited lines on demand. A small file is read once; a large one only as far as needed."""

    def __init__(self) -> None:
        self._base = Path.cwd()
        self._small: dict[str, list[str]] = {}

    def span(self, file: str, first: int, last: int) -> list[str]:
        """Lines `first` to `last`, counted from 1. Empty where the file has no lines or is gone."""
        first = max(first, 1)
        if file not in self._small:
            path = self._base / file
            if path.suffix.lower() in WITHOUT_LINES or not path.is_file():
                return []
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                if path.stat().st_size > SMALL_FILE:
                    return [line.rstrip("\n") for line in islice(stream, first - 1, last)]
                self._small[file] = [line.rstrip("\n") for line in stream]
        return self._small[file][first - 1 : last]

    def line(self, file: str, number: int) -> str:
        return "".join(self.span(file, number, number))
