"""The lexicon: which phrases express which concept. `ontologies/lexicon/concepts/grammar.toml` has the notation."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from graphlens.documents.language.words import Stemmer, Word
from graphlens.resources import ONTOLOGIES

LEXICON = ONTOLOGIES / "lexicon"
GAPS = {"_": 2, "*": 5, "**": 14}
#: A gap does not reach past these, except the longest.
_PAUSES = frozenset(",:|.()—→")
#: No gap reaches past these, so a phrase cannot hide a negation.
_BARRIERS = frozenset({";", "not", "never"})
LONGEST_NAME = 400


class Span(NamedTuple):
    start: int
    end: int


#: Where each concept occurs in a sentence.
Chart = dict[str, list[Span]]
#: For one word: each stem, form or concept that starts there, and the places where it ends.
_Ends = dict[str, list[int]]


class Element(NamedTuple):
    """One place in a phrase: any of some stems, exact words or concepts, after a gap of at most so many words."""

    choices: frozenset[str]
    gap: int
    optional: bool


class Phrase(NamedTuple):
    concept: str
    rest: tuple[Element, ...]
    #: The choices of its last element that cannot be left out. Most phrases fail on this alone.
    needed: frozenset[str]
    is_verb: bool


def entries(text: str) -> list[str]:
    return [entry for part in text.replace("\n", ",").split(",") if (entry := part.strip())]


@cache
def tables(pattern: str) -> list[dict[str, Any]]:
    return [tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(LEXICON.glob(f"{pattern}.toml"))]


class Lexicon:
    def __init__(self, files: str) -> None:
        [forms] = tables("forms")
        irregular = {form: base for base, *others in map(str.split, entries(forms["irregular"])) for form in others}
        self.stemmer = Stemmer(irregular, entries(forms["compounds"]))
        self._articles = frozenset(entries(forms["articles"]))
        self._prepositions = frozenset(entries(forms["prepositions"]))
        self._phrases: dict[str, list[Phrase]] = {}
        #: Every stem that some phrase uses, and those that open a verb's phrase.
        self.known: set[str] = set()
        self.verbs: set[str] = set()
        self._choices = cache(self._read_choices)
        self._implied = lru_cache(maxsize=50_000)(self._find_implied)
        self._read = lru_cache(maxsize=50_000)(self._read_name)
        for table in tables(f"concepts/{files}"):
            for part in ("words", "verbs"):
                for concept, phrases in table.get(part, {}).items():
                    for entry in entries(phrases):
                        self._learn(concept, entry, is_verb=part == "verbs")

    def _learn(self, concept: str, entry: str, *, is_verb: bool) -> None:
        first, *parts = entry.split()
        rest, gap, needed = [], 0, frozenset[str]()
        for part in parts:
            if part not in GAPS:
                rest.append(Element(self._choices(part.removesuffix("?")), gap, part[-1] == "?"))
                needed = needed if part[-1] == "?" else rest[-1].choices
            gap = GAPS.get(part, 0)
        phrase = Phrase(concept, tuple(rest), needed, is_verb)
        for choice in self._choices(first):
            self._phrases.setdefault(choice, []).append(phrase)
        if is_verb:
            self.verbs |= self._choices(first)

    def _read_choices(self, part: str) -> frozenset[str]:
        choices = []
        for name in part.split("|"):
            if name[0] == "=" or name.isupper():
                choices.append(name)
            elif name.endswith(("ing", "ed")) and not name.endswith("eed"):  # marketing is no market
                choices += [f"={name}", f"={name}s"]
            else:
                choices.append(self.stemmer.stem(name))
        self.known.update(choices)
        return frozenset(choices)

    def _find_implied(self, names: tuple[str, ...], is_noun: bool) -> tuple[list[str], list[Phrase]]:
        """The concepts that some names amount to by themselves, and the longer phrases that any of those opens."""
        found, longer = list(names), []
        for name in found:
            for phrase in self._phrases.get(name, ()):
                if is_noun and phrase.is_verb and not name.isupper():
                    continue
                if phrase.rest:
                    longer.append(phrase)
                elif phrase.concept not in found:
                    found.append(phrase.concept)
        return found, longer

    def chart(self, words: list[Word], given: Iterable[tuple[str, Span]] = ()) -> Chart:
        """Find every phrase. The given spans are names, which hold no verbs.

        Working from the right, all that a phrase can go on with is already known.
        """
        seeds: list[list[tuple[tuple[str, ...], int]]]
        seeds = [[((word.stem, "=" + word.text), end)] for end, word in enumerate(words, 1)]
        nouns = {index for index in range(1, len(words)) if self._is_noun(words[index - 1], words[index])}
        for concept, span in given:
            nouns.update(range(*span))
            seeds[span.start].append(((concept,), span.end))
        ends: list[_Ends] = [{} for _ in words]
        ahead: set[str] = set()
        for start in reversed(range(len(words))):
            here, waiting = ends[start], seeds[start]
            while waiting:
                names, after = waiting.pop()
                if after in here.get(names[0], ()):
                    continue
                implied, longer = self._implied(names, start in nouns)
                for name in implied:
                    if after not in here.setdefault(name, []):
                        here[name].append(after)
                for concept, rest, needed, _ in longer:
                    if (not needed or not needed.isdisjoint(ahead)) and (end := _match(rest, after, words, ends)):
                        waiting.append(((concept,), end))
            ahead.update(here)
        return _by_concept(ends)

    def _is_noun(self, before: Word, word: Word) -> bool:
        return before.text in self._articles or (before.text in self._prepositions and not word.text.endswith("ing"))

    def _read_name(self, text: str) -> tuple[int, Chart]:
        words = self.stemmer.words(text[:LONGEST_NAME])
        return len(words), self.chart(words)

    def concepts_in(self, text: str) -> Chart:
        """The concepts of a short text, such as a name or a heading."""
        return self._read(text)[1]

    def ends_with(self, text: str, concept: str) -> bool:
        length, chart = self._read(text)
        return any(span.end == length for span in chart.get(concept, ()))

    def is_all(self, text: str, concept: str) -> bool:
        length, chart = self._read(text)
        return (0, length) in chart.get(concept, ())


def _by_concept(ends: list[_Ends]) -> Chart:
    chart: Chart = {}
    for start, here in enumerate(ends):
        one_word = Span(start, start + 1)
        for name, found in here.items():
            if name.isupper():
                spans = [one_word] if found == [start + 1] else [Span(start, end) for end in sorted(found)]
                chart.setdefault(name, []).extend(spans)
    return chart


def _match(rest: tuple[Element, ...], at: int, words: list[Word], ends: list[_Ends]) -> int | None:
    """Where a phrase that has matched up to `at` ends, if it does."""
    if not rest:
        return at
    choices, gap, optional = rest[0]
    for start in range(at, min(at + gap + 1, len(words))):
        here = ends[start]
        if not here.keys().isdisjoint(choices):
            for end in sorted({end for name in here.keys() & choices for end in here[name]}):
                if found := _match(rest[1:], end, words, ends):
                    return found
        text = words[start].text
        if text in _BARRIERS or (text in _PAUSES and gap < GAPS["**"]):
            break
    return _match(rest[1:], at, words, ends) if optional else None


@cache
def lexicon(files: str = "*") -> Lexicon:
    return Lexicon(files)
