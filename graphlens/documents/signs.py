"""Signs of steps and guards, and the lexicon's table of the patterns that give them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Literal, NamedTuple

from graphlens.documents.components import Component
from graphlens.documents.language.lexicon import entries, tables
from graphlens.documents.language.patterns import Need, Pattern, read_conditions, read_patterns
from graphlens.documents.model import Passage
from graphlens.documents.vocabulary import Cite

#: What a sign shows: a step, what suffers from one, a guard that is there, denied or put off, or a claim of one.
#: A lead only has to do with a kind of step.
Role = Literal["step", "suffers", "guard", "absent", "planned", "promise", "lead"]


class Strength(IntEnum):
    #: The words only touch on it.
    HINTED = 0
    LOOSE = 1
    TOLD = 2
    #: A diagram, a table's shape or the settings show it.
    SHOWN = 3


@dataclass(slots=True, eq=False)
class Sign:
    role: Role
    #: A kind of step or of guard.
    kind: str
    strength: Strength
    file: str
    cite: Cite
    passage: Passage
    #: The components that it speaks of, its subject first.
    named: list[Component] = field(default_factory=list)
    #: The concepts that it speaks of, nearest first, among the topics of any step.
    topics: list[str] = field(default_factory=list)
    #: The stems of its nouns and verbs.
    terms: frozenset[str] = frozenset()
    #: How many of the lexicon's patterns it fits or, for a lead, how well it fits its theme.
    support: float = 1
    #: It is a sentence, where the entries of a feature list are fragments.
    is_whole: bool = False
    #: Its subject is nothing in particular, as in "all requests are idempotent".
    is_general: bool = False
    #: Its sentence has a condition, such as "only" or "unless".
    is_qualified: bool = False
    #: The settings state it, so it holds in every document.
    is_given: bool = False


class Wording(NamedTuple):
    role: Role
    strength: Strength
    pattern: Pattern


class Entry(NamedTuple):
    """What the lexicon says of one kind of step or guard."""

    kind: str
    wordings: tuple[Wording, ...]
    unless: tuple[tuple[Need, ...], ...]
    topics: tuple[str, ...]
    in_code: bool
    needs_sufferer: bool
    #: Where a guard counts: beside the "step", for the same "subject", or for the whole "system".
    reach: str


_STEP_KEYS: dict[str, tuple[Role, Strength]] = {
    "told": ("step", Strength.TOLD),
    "loosely": ("step", Strength.LOOSE),
    "asked": ("step", Strength.HINTED),
    "suffers": ("suffers", Strength.LOOSE),
    "breaks": ("suffers", Strength.TOLD),
}
_GUARD_KEYS: dict[str, tuple[Role, Strength]] = {
    "told": ("guard", Strength.TOLD),
    "loosely": ("guard", Strength.LOOSE),
    "near": ("guard", Strength.HINTED),
    "absent": ("absent", Strength.TOLD),
    "promised": ("promise", Strength.TOLD),
}


@cache
def table() -> dict[str, Entry]:
    return {
        kind: Entry(
            kind,
            tuple(Wording(*keys[key], pattern) for key in keys for pattern in read_patterns(data.get(key, ""))),
            read_conditions(data.get("unless", "")),
            tuple(entries(data.get("topics", ""))),
            in_code=data.get("in-code", name == "guards"),
            needs_sufferer=data.get("needs", False),
            reach=data.get("reach", "subject"),
        )
        for name, keys in (("steps", _STEP_KEYS), ("guards", _GUARD_KEYS))
        for kind, data in tables(name)[0].items()
    }


@cache
def all_topics() -> tuple[str, ...]:
    return tuple(dict.fromkeys(topic for entry in table().values() for topic in entry.topics))
