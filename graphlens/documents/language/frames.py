"""Frames: which concepts, together in a sentence, make a statement. `ontologies/lexicon/frames/` holds them."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

from graphlens.documents.language.clauses import Clauses
from graphlens.documents.language.lexicon import Chart, Span, entries, lexicon, tables

Stance = Literal["says", "denies", "plans", "suggests"]
Role = Literal["hazard", "safeguard", "claim", "step"]
Strength = Literal["when", "loosely", "gaps", "hints", "cues"]
#: How many words may part a concept from its head: in one clause, and in one sentence.
NEAR, FAR = 8, 22
_MARKS = "!?^@+-~<>"


class Need(NamedTuple):
    concepts: tuple[str, ...]
    marks: str
    #: Whether nothing but the sentence itself can meet it.
    is_in_sentence: bool


Pattern = tuple[Need, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    kind: str
    role: Role
    #: What such a statement is called in a report.
    noun: str
    patterns: dict[Strength, tuple[Pattern, ...]]
    unless: tuple[Pattern, ...]
    traits: dict[str, tuple[Pattern, ...]]
    #: The quantities that it can be about.
    about: tuple[str, ...]
    #: For each kind of statement that bears on this one, the ways in which the two may be tied.
    ties: dict[str, frozenset[str]]
    #: With these traits, and unanswered, it makes the next hop a silent one.
    silent_with: frozenset[str] | None
    in_names: bool
    in_code: bool
    #: Documents tend to state this safeguard once, for every step that needs it.
    is_policy: bool
    #: Its words have so many other uses that a fragment is no evidence of it.
    needs_sentence: bool


@dataclass(slots=True)
class Reading:
    """A sentence as frames see it."""

    chart: Chart
    clauses: Clauses
    #: The concepts of its headings, of the text around it, and of its subject's name.
    context: set[str]
    #: The concepts of the whole document.
    everywhere: Set[str]

    def stated(self) -> set[str]:
        """The concepts that are neither negated nor only planned."""
        clauses = self.clauses
        if not (any(clauses.negations) or any(clauses.planned) or clauses.absences or clauses.lone_absences):
            return set(self.chart)
        return {
            concept
            for concept, spans in self.chart.items()
            if any(not clauses.planned[span.start] and not clauses.denies(span) for span in spans)
        }

    def _holds(self, need: Need, head: Span) -> bool:
        concepts, marks, _ = need
        found = not self.chart.keys().isdisjoint(concepts) and any(
            self._counts(span, marks, head) for concept in concepts for span in self.chart.get(concept, ())
        )
        if not found and ("^" in marks or "@" in marks):
            found = not (self.everywhere if "@" in marks else self.context).isdisjoint(concepts)
        return found != ("!" in marks)

    def _counts(self, span: Span, marks: str, head: Span) -> bool:
        clause = self.clauses.number
        distance = max(span.start - head.end, head.start - span.end)
        if "~" in marks and (distance > NEAR or not clause[span.start] <= clause[head.start] <= clause[span.end - 1]):
            return False
        if "~" in marks and span == head and span.end - span.start == 1:
            return False  # one word plays one part
        if distance > FAR and "!" not in marks and not ("ROW" in self.context and "PLAIN" in self.everywhere):
            return False
        if ("<" in marks and span.start >= head.start) or (">" in marks and span.start <= head.start):
            return False
        if "-" in marks:
            return self.clauses.denies(span)
        return not (("+" in marks or ("!" in marks and "?" not in marks)) and self.clauses.denies(span))

    def fits(self, patterns: tuple[Pattern, ...], head: Span) -> bool:
        return any(all(self._holds(need, head) for need in pattern) for pattern in patterns)

    def traits(self, frame: Frame, head: Span) -> set[str]:
        return {name for name, patterns in frame.traits.items() if self.fits(patterns, head)}


class Match(NamedTuple):
    frame: Frame
    head: Span
    stance: Stance
    is_hint: bool


def _need(text: str) -> Need:
    names = text.lstrip(_MARKS)
    marks = text.removesuffix(names)
    return Need(tuple(names.split("|")), marks, set(marks).isdisjoint("!^@"))


def _patterns(text: str) -> tuple[Pattern, ...]:
    return tuple(tuple(map(_need, entry.split())) for entry in entries(text))


def _frame(kind: str, data: dict[str, Any]) -> Frame:
    strengths: tuple[Strength, ...] = ("when", "loosely", "gaps", "hints", "cues")
    return Frame(
        kind,
        data["role"],
        data["noun"],
        {strength: _patterns(data.get(strength, "")) for strength in strengths},
        _patterns(data.get("unless", "")),
        {name: _patterns(text) for name, text in data.get("traits", {}).items()},
        lexicon().families[data.get("about", "state")],
        {other: frozenset(ways.split()) for other, ways in data.get("ties", {}).items()},
        frozenset(data["silent-with"]) if "silent-with" in data else None,
        data.get("in-names", False),
        data.get("in-code", False),
        data.get("policy", False),
        data.get("needs-sentence", False),
    )


@cache
def frames() -> dict[str, Frame]:
    return {kind: _frame(kind, data) for table in tables("frames/*") for kind, data in table.items()}


@cache
def _by_head() -> dict[str, list[tuple[Frame, Strength, Pattern]]]:
    index: dict[str, list[tuple[Frame, Strength, Pattern]]] = {}
    for frame in frames().values():
        for strength, patterns in frame.patterns.items():
            for pattern in patterns:
                for concept in pattern[0].concepts:
                    index.setdefault(concept, []).append((frame, strength, pattern))
    return index


def matches(reading: Reading) -> Iterator[Match]:
    """Every way in which the sentence fits a frame. The first concept of a pattern decides the stance."""
    for concept, spans in reading.chart.items():
        for frame, strength, pattern in _by_head().get(concept, ()):
            if strength == "loosely" and "PLAIN" not in reading.everywhere:
                continue
            if any(need.is_in_sentence and reading.chart.keys().isdisjoint(need.concepts) for need in pattern):
                continue
            for span in spans:
                if not reading.fits((pattern[1:],), span):
                    continue
                stance = _stance(reading.clauses, span, pattern[0].marks, strength)
                if stance and (strength == "gaps" or not reading.fits(frame.unless, span)):
                    yield Match(frame, span, stance, strength in ("hints", "cues"))


def _stance(clauses: Clauses, head: Span, marks: str, strength: Strength) -> Stance | None:
    denied = clauses.denies(head)
    if ("-" in marks and not denied) or ("+" in marks and denied):
        return None
    stance: Stance = "denies" if strength == "gaps" or (denied and not marks) else "says"
    stance = "plans" if clauses.planned[head.start] else stance
    if strength in ("when", "loosely", "gaps"):
        return stance
    return None if stance != "says" else "suggests" if strength == "cues" else stance
