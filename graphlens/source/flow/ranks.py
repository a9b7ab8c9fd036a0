"""Which of its sources a value keeps when it has too many. Unbounded, their sets take most of the time and memory."""

from __future__ import annotations

from itertools import count
from operator import attrgetter
from typing import TypeVar

Source = TypeVar("Source")
MOST_SOURCES = 256
#: The kinds of mark and the roots of unknown values, by how little they tell. All others are of the third tier.
_TIERS = {
    **dict.fromkeys(("sign", "told", "invented", "requested"), 0),
    **dict.fromkeys(("fresh", "clock", "random", "declared", "default", "reply", "message"), 1),
    **dict.fromkeys(("made", "package", "product", "difference", "successor"), 3),
}
#: The ranks below this are of the first two tiers.
TELLING = (3 << 40) // 2
_BY_RANK = attrgetter("rank")
_serials = count()


def rank_of(kind: str) -> int:
    """For a new source. Within a tier the newest come first."""
    return (_TIERS.get(kind, 2) << 40) - next(_serials)


def bounded(sources: frozenset[Source]) -> frozenset[Source]:
    return sources if len(sources) <= MOST_SOURCES else frozenset(sorted(sources, key=_BY_RANK)[: MOST_SOURCES // 2])
