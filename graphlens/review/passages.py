"""A passage is some lines of a file, with a pin by which they are found again after they have moved."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from graphlens.graph.store import Place
from graphlens.project.files import Project
from graphlens.project.lines import SMALL_FILE, Lines
from graphlens.review.file import Review
from graphlens.rules.fingerprints import digest

#: A pin starts with so many digits of its first line's digest, so that a search need hash few candidates whole.
HEAD = 4
#: A paragraph of a document may be one line. Anything longer is data.
LONGEST_LINE = 4000
_CLOSER = re.compile(r"\s*[)\]}]")


class Span(NamedTuple):
    #: As the review file spells it.
    file: str
    first: int
    last: int

    @property
    def numbers(self) -> range:
        return range(self.first, self.last + 1)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_closer(line: str) -> bool:
    return bool(_CLOSER.match(line))


class Texts:
    """The project's files, by the names that the review file gives them. No other file is ever opened."""

    def __init__(self, review: Review, project: Project, lines: Lines) -> None:
        self._shown, self._lines = cache(review.shown), lines
        self._names = {file.name for file in (*project.files, *project.hidden)}
        self._read: dict[str, list[str]] = {}
        self._heads: dict[str, dict[str, list[int]]] = {}

    def has(self, file: str) -> bool:
        return self._shown(file) in self._names

    def of(self, file: str) -> list[str]:
        if file not in self._read:
            lines = self._lines.span(self._shown(file), 1, SMALL_FILE) if self.has(file) else []
            self._read[file] = [line.rstrip() for line in lines]
        return self._read[file]

    def masked(self, file: str, number: int) -> str:
        """A line as a reader sees it."""
        return self._lines.excerpt(self._shown(file), number, longest=LONGEST_LINE).get(number, "")

    def whole(self, file: str) -> str:
        return "\n".join(self.masked(file, number) for number in range(1, len(self.of(file)) + 1))

    def place(self, file: str, line: int) -> Place:
        return Place(self._shown(file), line)

    def passages(self, spans: Iterable[Span]) -> dict[str, tuple[str, ...]]:
        found: dict[str, list[str]] = {}
        for span in sorted(spans):
            found.setdefault(span.file, []).append(f"{span.first}-{span.last} {self._pin(span)}")
        return {file: tuple(passages) for file, passages in found.items()}

    def locate(self, passages: Mapping[str, Iterable[str]]) -> dict[Span, Span] | None:
        """Where each passage was, and where it is now. None if any has changed."""
        moves = {}
        for file, in_file in passages.items():
            for passage in in_file:
                first, last, pin = re.split("[- ]", passage)
                then = Span(file, int(first), int(last))
                if not (now := self._find(then, pin)):
                    return None
                moves[then] = now
        return moves

    def _find(self, then: Span, pin: str) -> Span | None:
        if self._pin(then) == pin:
            return then
        if then.file not in self._heads:
            heads = self._heads[then.file] = {}
            for number, line in enumerate(self.of(then.file), 1):
                heads.setdefault(digest(line)[:HEAD], []).append(number)
        starts = sorted(self._heads[then.file].get(pin[:HEAD], ()), key=lambda start: abs(start - then.first))
        candidates = (Span(then.file, start, start + then.last - then.first) for start in starts)
        return next((span for span in candidates if self._pin(span) == pin), None)

    def _pin(self, span: Span) -> str:
        """A new last statement or a new decorator changes a function, though its old lines all stay."""
        lines = self.of(span.file)
        if not span.first <= span.last <= len(lines):
            return ""
        own = lines[span.first - 1 : span.last]
        after = next((lines[index] for index in range(span.last, len(lines)) if lines[index]), "")
        is_decorated = span.first > 1 and lines[span.first - 2].lstrip().startswith("@")
        return digest(own[0])[:HEAD] + digest(*own, indent(after) > indent(own[0]), is_decorated)[HEAD:]
