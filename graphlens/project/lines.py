"""The text of cited lines."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from graphlens.project.scripts import NOTEBOOK, script_in
from graphlens.project.secrets import mask, mask_literals

SMALL_FILE = 4_000_000
BLOCK = 1 << 18
LONGEST_SHOWN = 600
#: A secret's name is sought in so many lines above its value, where a file is too large to be read whole.
NAME_WITHIN = 20


class Lines:
    """Reads cited lines on demand. A small file is read once; a large one only where it is cited."""

    def __init__(self, quoters: Mapping[str, Callable[[str], str]] | None = None) -> None:
        """`quoters` gives, for each ledger, what may be shown of one of its lines."""
        self._quoters = {} if quoters is None else quoters
        self._masked: dict[str, list[str]] = {}
        self._base = Path.cwd()
        self._small: dict[str, list[str]] = {}
        #: For each large file, how many lines end before each of its blocks.
        self._large: dict[str, list[int]] = {}

    def span(self, file: str, first: int, last: int) -> list[str]:
        """Lines `first` to `last`, counted from 1. Empty where the file has no lines or is gone."""
        first = max(first, 1)
        try:
            if file not in self._small and file not in self._large:
                self._open(file)
            if file in self._large:
                return self._far_span(file, first, last)
        except OSError:
            return []
        return self._small[file][first - 1 : last]

    def line(self, file: str, number: int) -> str:
        return "".join(self.span(file, number, number))

    def excerpt(self, file: str, number: int, context: int = 0, longest: int = LONGEST_SHOWN) -> dict[int, str]:
        """A line and its neighbours by number, as a report may show them: of bounded length, and masked."""
        first = max(number - context, 1)
        shown = {}
        for at, line in enumerate(self._shown(file, first, number + context, longest), first):
            masked = mask(line[: 2 * longest]).rstrip()  # cut afterwards, or half a key would pass for a word
            shown[at] = masked if len(line) <= longest else masked[:longest] + "…"
        return shown

    def _shown(self, file: str, first: int, last: int, longest: int) -> list[str]:
        lines = self.span(file, first, last)
        if file in self._quoters:
            return list(map(self._quoters[file], lines))
        if file in self._large:
            above = self.span(file, first - NAME_WITHIN, first - 1) if first > 1 else []
            return _masked([line[: 2 * longest] for line in (*above, *lines)])[len(above) :]
        if lines and file not in self._masked:
            self._masked[file] = _masked(self._small[file])
        return self._masked[file][first - 1 : last] if lines else []

    def _open(self, file: str) -> None:
        path = self._base / file
        with path.open("rb") as stream:
            if b"\0" in stream.read(8192):
                self._small[file] = []
            elif path.suffix.lower() == NOTEBOOK:  # its code, and none of its output
                self._small[file] = []
                with suppress(ValueError):
                    self._small[file] = script_in(path.read_text("utf-8-sig", "replace"), NOTEBOOK).text.split("\n")
            elif path.stat().st_size <= SMALL_FILE:
                self._small[file] = path.read_text("utf-8-sig", "replace").removesuffix("\n").split("\n")
            else:
                stream.seek(0)
                ended = self._large[file] = [0]
                while block := stream.read(BLOCK):
                    ended.append(ended[-1] + block.count(b"\n"))

    def _far_span(self, file: str, first: int, last: int) -> list[str]:
        ended = self._large[file]
        block = max(bisect_left(ended, first - 1) - 1, 0)
        with (self._base / file).open("rb") as stream:
            stream.seek(block * BLOCK)
            wanted = islice(stream, first - 1 - ended[block], max(last - ended[block], 0))
            return [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in wanted]


def _masked(lines: list[str]) -> list[str]:
    return mask_literals("\n".join(lines)).split("\n")
