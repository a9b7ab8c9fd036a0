"""Patterns: which concepts, together in a sentence, are a sign of something. `steps.toml` has the notation."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

from graphlens.documents.language.clauses import Clauses
from graphlens.documents.language.lexicon import Chart, Span, entries

#: How many words may part a concept from the first: where it has to be close, and otherwise.
CLOSE, FAR = 8, 25


class Need(NamedTuple):
    concepts: tuple[str, ...]
    marks: str


class Pattern(NamedTuple):
    #: The concepts of which one must come first.
    heads: tuple[str, ...]
    needs: tuple[Need, ...]
    #: What must be told of later in the same procedure.
    then: Pattern | None


def _need(text: str) -> Need:
    names = text.lstrip("!~^@")
    return Need(tuple(names.split("|")), text.removesuffix(names))


def _pattern(text: str) -> Pattern:
    first, _, later = text.partition(" > ")
    head, *rest = first.split()
    return Pattern(tuple(head.split("|")), tuple(map(_need, rest)), _pattern(later) if later else None)


def read_patterns(text: str) -> tuple[Pattern, ...]:
    return tuple(map(_pattern, entries(text)))


def read_conditions(text: str) -> tuple[tuple[Need, ...], ...]:
    """Rows of concepts of which none comes first."""
    return tuple(tuple(map(_need, entry.split())) for entry in entries(text))


@dataclass(slots=True)
class Concepts:
    """A sentence as patterns see it."""

    chart: Chart
    clauses: Clauses
    #: The concepts of its headings, of the text around it, and of its subject's name.
    context: set[str]
    #: The concepts of the whole document.
    everywhere: Set[str]

    def is_stated(self, span: Span) -> bool:
        return not self.clauses.planned[span.start] and not self.clauses.denies(span)

    def stated(self) -> set[str]:
        """The concepts that are neither negated nor only planned."""
        return {concept for concept, spans in self.chart.items() if any(map(self.is_stated, spans))}

    def heads(self, pattern: Pattern) -> list[Span]:
        """Each place of the pattern's first concept from which the others are found, negated or not."""
        spans = (span for concept in pattern.heads for span in self.chart.get(concept, ()))
        return [span for span in spans if self.meets(pattern.needs, span)]

    def meets(self, needs: tuple[Need, ...], head: Span) -> bool:
        return all(self._has(need, head) != ("!" in need.marks) for need in needs)

    def _has(self, need: Need, head: Span) -> bool:
        concepts, marks = need
        if "@" in marks:
            return not self.everywhere.isdisjoint(concepts)
        if "^" in marks and not self.context.isdisjoint(concepts):
            return True
        return any(self._counts(span, marks, head) for concept in concepts for span in self.chart.get(concept, ()))

    def _counts(self, span: Span, marks: str, head: Span) -> bool:
        clause = self.clauses.number
        distance = max(span.start - head.end, head.start - span.end)
        if "!" in marks and self.clauses.denies(span):
            return False
        if "~" in marks:
            is_same_word = span == head and span.end - span.start == 1
            in_clause = clause[span.start] <= clause[head.start] <= clause[span.end - 1]
            return distance <= CLOSE and in_clause and not is_same_word
        return distance <= FAR or "!" in marks
