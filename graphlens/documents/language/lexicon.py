"""The lexicon: which phrases express which concept. `ontologies/lexicon/concepts/grammar.toml` has the notation."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from graphlens.documents.language.words import Stemmer, Word
from graphlens.resources import ONTOLOGIES

LEXICON = ONTOLOGIES / "lexicon"
GAPS = {"_": 2, "*": 5, "**": 14}
#: A gap does not reach past these, except the longest.
_PAUSES = frozenset(",:|.()—→")
#: No gap reaches past these, so a phrase cannot hide a negation.
_BARRIERS = frozenset({";", "not", "never"})


class Span(NamedTuple):
    start: int
    end: int


#: Where each concept occurs in a sentence.
Chart = dict[str, list[Span]]


class Element(NamedTuple):
    """One place in a phrase: any of some stems, exact words or concepts, after a gap of at most so many words."""

    choices: frozenset[str]
    gap: int
    optional: bool


@dataclass(frozen=True, slots=True)
class Phrase:
    concept: str
    rest: tuple[Element, ...]
    is_verb: bool


def entries(text: str) -> list[str]:
    return [entry for part in text.replace("\n", ",").split(",") if (entry := part.strip())]


@cache
def tables(pattern: str) -> list[dict[str, Any]]:
    return [tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(LEXICON.glob(f"{pattern}.toml"))]


class Lexicon:
    def __init__(self, files: str) -> None:
        [grammar] = tables("forms")
        irregular = {form: base for base, *forms in map(str.split, entries(grammar["irregular"])) for form in forms}
        self.stemmer = Stemmer(irregular, entries(grammar["compounds"]))
        self._articles = frozenset(entries(grammar["articles"]))
        self._prepositions = frozenset(entries(grammar["prepositions"]))
        self._phrases: dict[str, list[Phrase]] = {}
        #: Every stem that some phrase uses.
        self.known: set[str] = set()
        #: The stems that open a verb's phrase.
        self.verbs: set[str] = set()
        self._of_text: dict[str, tuple[int, Chart]] = {}
        #: The quantities that each kind of statement can be about.
        self.families: dict[str, tuple[str, ...]] = {}
        for table in tables(f"concepts/{files}"):
            self.families |= {name: tuple(entries(members)) for name, members in table.get("families", {}).items()}
            for part in ("words", "verbs"):
                for concept, phrases in table.get(part, {}).items():
                    self._learn(concept, phrases, is_verb=part == "verbs")

    def _learn(self, concept: str, phrases: str, *, is_verb: bool) -> None:
        for entry in entries(phrases):
            first, *rest = self._elements(entry)
            phrase = Phrase(concept, tuple(rest), is_verb)
            self.verbs |= first.choices if is_verb else set()
            for choice in sorted(first.choices):
                self._phrases.setdefault(choice, []).append(phrase)

    def _elements(self, entry: str) -> Iterator[Element]:
        gap = 0
        for part in entry.split():
            if part in GAPS:
                gap = GAPS[part]
                continue
            names = part.removesuffix("?").split("|")
            choices = frozenset(choice for name in names for choice in self._choices(name))
            self.known |= choices
            yield Element(choices, gap, part.endswith("?"))
            gap = 0

    def _choices(self, name: str) -> tuple[str, ...]:
        if name[0] == "=" or name.isupper():
            return (name,)
        # Marketing is no market.
        return (
            (f"={name}", f"={name}s")
            if name.endswith(("ing", "ed")) and name[-3:] != "eed"
            else (self.stemmer.stem(name),)
        )

    def chart(self, words: list[Word], given: Iterable[tuple[str, Span]] = ()) -> Chart:
        """Find every phrase. The given spans are names, which hold no verbs.

        Working from the right, all that a phrase can go on with is already known.
        """
        ends: list[dict[str, list[int]]] = [
            {word.stem: [index], "=" + word.text: [index]} for index, word in enumerate(words, 1)
        ]
        chart: Chart = {}
        nouns = {index for index, word in enumerate(words, 1) if word.text in self._articles}
        nouns.update(
            index
            for index, word in enumerate(words[1:], 1)
            if words[index - 1].text in self._prepositions and not word.text.endswith("ing")
        )
        for concept, span in given:
            nouns.update(range(*span))
            ends[span.start].setdefault(concept, []).append(span.end)
            chart.setdefault(concept, []).append(span)
        for start in reversed(range(len(words))):
            here = ends[start]
            is_noun = start in nouns
            waiting = [(name, end) for name, found in here.items() for end in found]
            while waiting:
                name, after = waiting.pop()
                for phrase in self._phrases.get(name, ()):
                    if is_noun and phrase.is_verb and not name.isupper():
                        continue
                    end = _match(phrase.rest, after, words, ends) if phrase.rest else after
                    if end is not None and end not in here.setdefault(phrase.concept, []):
                        here[phrase.concept].append(end)
                        chart.setdefault(phrase.concept, []).append(Span(start, end))
                        waiting.append((phrase.concept, end))
        for spans in chart.values():
            spans.sort()
        return chart

    def _read(self, text: str) -> tuple[int, Chart]:
        if text not in self._of_text:
            if len(self._of_text) > 50_000:
                self._of_text.clear()
            words = self.stemmer.words(text[:400])
            self._of_text[text] = len(words), self.chart(words)
        return self._of_text[text]

    def concepts_in(self, text: str) -> Chart:
        """The concepts of a short text, such as a name or a heading."""
        return self._read(text)[1]

    def ends_with(self, text: str, concept: str) -> bool:
        length, chart = self._read(text)
        return any(span.end == length for span in chart.get(concept, ()))

    def is_all(self, text: str, concept: str) -> bool:
        length, chart = self._read(text)
        return Span(0, length) in chart.get(concept, ())


def _match(rest: tuple[Element, ...], at: int, words: list[Word], ends: list[dict[str, list[int]]]) -> int | None:
    """Where a phrase that has matched up to `at` ends, if it does."""
    if not rest:
        return at
    choices, gap, optional = rest[0]
    for start in range(at, min(at + gap + 1, len(words))):
        here = ends[start]
        if not choices.isdisjoint(here):
            for end in sorted({end for name in choices.intersection(here) for end in here[name]}):
                if (found := _match(rest[1:], end, words, ends)) is not None:
                    return found
        if words[start].text in _BARRIERS or (words[start].text in _PAUSES and gap < GAPS["**"]):
            break
    return _match(rest[1:], at, words, ends) if optional else None


@cache
def lexicon(files: str = "*") -> Lexicon:
    return Lexicon(files)
