"""Chooses the pieces of source that are worth a reader's time, and packs them into questions."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

from graphlens.resources import ONTOLOGIES
from graphlens.review.pieces import Piece

#: The questions on a large project hold this share of its lines. Blank lines are not counted, here or below.
SHARE = 1 / 3
#: Up to this many lines cost little, so a small project is shown more generously.
ALWAYS_AFFORDABLE = 5_000
#: The part of the allowance that is kept for callers, callees and declarations.
FOR_CONTEXT = 0.3
#: And the part that is kept for code off the order paths, such as a signal handler, however long the paths are.
FOR_THE_REST = 0.03
#: The part of a question's context that declarations get before any callee does.
FOR_DECLARATIONS = 0.1
#: The lines that one question is about. Fewer would split more chains between questions, and more would make more to
#: ask again after an edit.
LARGEST_SUBJECT = 800
#: A smaller subject gets the context of one of this size.
SMALLEST_SUBJECT = 200
#: Lines of context for each line of a subject, however little of the allowance is left and however much.
LEAST_CONTEXT, MOST_CONTEXT = 0.2, 2
#: As context, a caller counts for less than a callee: its own question shows the chain from above.
CALLER = 0.25
#: What it adds to the weight of a piece's signs that it is on an order path, and again that it acts.
ON_PATH = 10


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
        self._weights = {piece: _weight(piece) for piece in pieces if piece.is_code}
        trading = _reached((piece for piece in pieces if piece.acts), lambda piece: piece.callers)
        chosen = {*_reached(trading, lambda piece: piece.callees), *cited}
        room = max(allowance * (1 - FOR_CONTEXT) - size_of(chosen), allowance * FOR_THE_REST)
        chosen.update(_fitting(self._further(chosen), room))
        self.chosen = [piece for piece in pieces if piece in chosen]
        #: Lines of context for each line of a subject.
        self._ratio = min(max(allowance / max(size_of(chosen), 1) - 1, LEAST_CONTEXT), MOST_CONTEXT)

    def _further(self, on_path: set[Piece]) -> list[Piece]:
        """What is on no way to an effect and may bear on one, the most promising first."""
        files = {piece.span.file for piece in on_path}

        def promise(piece: Piece) -> float:
            ties = [
                bool(piece.functions),
                piece.span.file in files,
                *(not on_path.isdisjoint(each) for each in (piece.callers, piece.callees)),
            ]
            return self._weights[piece] * (1 + ties.count(True)) / sqrt(piece.size)

        others = (piece for piece, weight in self._weights.items() if weight and piece not in on_path)
        return sorted(others, key=promise, reverse=True)

    def bundles(self, subjects: list[Piece], needs: dict[Piece, list[Piece]]) -> Iterator[Bundle]:
        """Each subject is in one bundle. `needs` has the pieces that must be shown with one."""
        for subject in _grouped(subjects):
            shown = {*subject, *(each for piece in subject for each in needs.get(piece, ()))}
            room = size_of(subject) + max(size_of(subject), SMALLEST_SUBJECT) * self._ratio
            shown.update(_fitting(self._declarations(shown), (room - size_of(shown)) * FOR_DECLARATIONS))
            shown.update(_fitting(self._neighbours(shown), room - size_of(shown)))
            shown.update(_fitting(self._declarations(shown), room - size_of(shown)))
            yield Bundle(subject, sorted(shown.difference(subject), key=lambda piece: piece.span))

    def _neighbours(self, shown: set[Piece]) -> list[Piece]:
        """Callees and callers, the most promising first. A callee counts for half as much with each call between."""
        ring = sorted(shown, key=lambda piece: piece.span)
        nearness = {each: CALLER for piece in ring for each in piece.callers if each not in shown}
        seen, near = set(shown), 1.0
        while ring := list(dict.fromkeys(each for piece in ring for each in piece.callees if each not in seen)):
            nearness |= {each: max(near, nearness.get(each, 0)) for each in ring}
            seen.update(ring)
            ring, near = [each for each in ring if each.functions or self._weights.get(each)], near / 2

        def promise(piece: Piece) -> float:
            weight = 1 + self._weights.get(piece, 0) + ON_PATH * [bool(piece.functions), piece.acts].count(True)
            return nearness[piece] * weight / sqrt(piece.size)

        return sorted(nearness, key=promise, reverse=True)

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


def _reached(start: Iterable[Piece], onward: Callable[[Piece], list[Piece]]) -> set[Piece]:
    """These pieces, and those on an order path that they lead to."""
    reached = set(start)
    pending = list(reached)
    while pending:
        further = [each for each in onward(pending.pop()) if each.functions and each not in reached]
        reached.update(further)
        pending += further
    return reached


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
