"""Chooses the pieces of source that are worth a reader's time, and packs them into questions."""

from __future__ import annotations

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from graphlens.resources import ONTOLOGIES
from graphlens.review.pieces import Piece

#: The questions on a large project hold this share of its lines. Blank lines are not counted, here or below.
SHARE = 1 / 3
#: Up to this many lines cost little, so a small project is shown more generously.
ALWAYS_AFFORDABLE = 5_000
#: The part of the allowance that is kept for callers, callees and declarations.
FOR_CONTEXT = 0.3
#: The lines that one question is about. With more, a reader starts to skip faults.
LARGEST_SUBJECT = 500
#: However little of the allowance is left, and however much.
CONTEXT = range(100, 1000)


class Bundle(NamedTuple):
    subject: list[Piece]
    context: list[Piece]


class Sign(NamedTuple):
    pattern: re.Pattern[str]
    weight: int


@cache
def signs() -> dict[str, Sign]:
    tables = tomllib.loads((ONTOLOGIES / "review" / "signs.toml").read_text(encoding="utf-8"))
    return {name: Sign(re.compile(each["pattern"], re.I | re.X), each["weight"]) for name, each in tables.items()}


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)


class Plan:
    def __init__(self, pieces: list[Piece], source_lines: int, cited: Collection[Piece]) -> None:
        """`cited` are the pieces that findings cite. They are asked about, like those on an order path."""
        self._in_file: dict[str, list[Piece]] = {}
        for piece in pieces:
            self._in_file.setdefault(piece.span.file, []).append(piece)
        allowance = max(int(source_lines * SHARE), ALWAYS_AFFORDABLE)
        chosen = {piece for piece in pieces if piece.functions or piece in cited}
        self._weights = {piece: _weight(piece) for piece in pieces if piece.is_code}
        room = allowance * (1 - FOR_CONTEXT) - size_of(chosen)
        chosen.update(_fitting(self._further(chosen), room))
        self.chosen = [piece for piece in pieces if piece in chosen]
        #: Lines of context for each line of a subject.
        self._ratio = (allowance - size_of(chosen)) / max(size_of(chosen), 1)

    def _further(self, on_path: set[Piece]) -> list[Piece]:
        """What the graph does not put on an order path and may bear on one, the most promising first."""
        files = {piece.span.file for piece in on_path}

        def promise(piece: Piece) -> float:
            ties = [
                piece.span.file in files,
                *(not on_path.isdisjoint(each) for each in (piece.callers, piece.callees)),
            ]
            return float(self._weights[piece] * (1 + ties.count(True)) / piece.size**0.5)

        others = (piece for piece, weight in self._weights.items() if weight and piece not in on_path)
        return sorted(others, key=promise, reverse=True)

    def bundles(self, subjects: list[Piece], needs: dict[Piece, list[Piece]]) -> Iterator[Bundle]:
        """Each subject is in one bundle. `needs` has the pieces that must be shown with one."""
        for subject in _grouped(subjects):
            shown = {*subject, *(each for piece in subject for each in needs.get(piece, ()))}
            room = min(max(size_of(subject) * self._ratio, CONTEXT.start), CONTEXT.stop) + size_of(subject)
            shown.update(_fitting(self._declarations(shown), (room - size_of(shown)) / 2))
            shown.update(_fitting(self._neighbours(shown), room - size_of(shown)))
            shown.update(_fitting(self._declarations(shown), room - size_of(shown)))
            yield Bundle(subject, sorted(shown.difference(subject), key=lambda piece: piece.span))

    def _neighbours(self, shown: set[Piece]) -> list[Piece]:
        """The callees on an order path, nearest first, then the callers, then the other callees."""
        start = sorted(shown, key=lambda piece: piece.span)
        below, seen, ring = [], set(shown), start
        while ring:
            uses = Counter(each for piece in ring for each in piece.callees if each not in seen)
            ring = [each for each, _ in uses.most_common() if each.functions or self._weights.get(each)]
            below += ring
            seen.update(ring)
        above = [each for piece in start for each in piece.callers]
        helpers = [each for piece in start for each in piece.callees]
        ordered = [*(each for each in (*below, *above) if each.functions), *below, *above, *helpers]
        return [piece for piece in dict.fromkeys(ordered) if piece not in shown]

    def _declarations(self, shown: set[Piece]) -> list[Piece]:
        """The heads of their classes, and the fields, constants and imports that they name, the shortest first."""
        found = []
        for file in sorted({piece.span.file for piece in shown}):
            pieces = self._in_file[file]
            words = {word for piece in pieces if piece in shown for word in piece.words}
            head = None
            for piece in pieces:
                head = piece if piece.is_class else head
                is_named = piece.name in words or piece.name in ("constructor", "__init__")
                if piece in shown:
                    found += [head] if head else []
                elif piece.is_import or (is_named and (not piece.is_code or piece.name not in words)):
                    found.append(piece)
        wanted = (piece for piece in dict.fromkeys(found) if piece not in shown)
        return sorted(wanted, key=lambda piece: (piece.is_import, piece.size))


def _weight(piece: Piece) -> int:
    return sum(sign.weight for sign in signs().values() if sign.pattern.search(piece.text))


def _fitting(pieces: Iterable[Piece], room: float) -> Iterator[Piece]:
    for piece in pieces:
        if piece.size <= room:
            room -= piece.size
            yield piece


def _grouped(pieces: list[Piece]) -> list[list[Piece]]:
    """Groups of about `LARGEST_SUBJECT` lines, which keep together the pieces that call each other, and then files."""
    group_of = {piece: [piece] for piece in pieces}
    calls = [(piece, callee) for piece in pieces for callee in piece.callees if callee in group_of]

    def distance(call: tuple[Piece, Piece]) -> tuple[bool, bool, int]:
        caller, callee = call
        return caller.span.file != callee.span.file, not (caller.functions and callee.functions), len(callee.callers)

    beside = list(pairwise(pieces))
    in_file = [pair for pair in beside if pair[0].span.file == pair[1].span.file]
    near = sorted(calls, key=distance)
    for one, other in [*(call for call in near if not distance(call)[0]), *in_file, *near, *beside]:
        first, second = group_of[one], group_of[other]
        if first is not second and size_of(first) + size_of(second) <= LARGEST_SUBJECT:
            first += second
            group_of.update(dict.fromkeys(second, first))
    packed: list[list[Piece]] = []
    for group in {id(group): group for group in group_of.values()}.values():
        if host := next((each for each in packed if size_of(each) + size_of(group) <= LARGEST_SUBJECT), None):
            host += group
        else:
            packed.append(group)
    return [sorted(group, key=lambda piece: piece.span) for group in packed]
