"""Ranks a document's sentences by how much they have to do with each kind of step, whatever their wording."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Set
from functools import cache
from typing import NamedTuple

from graphlens.documents.language.lexicon import lexicon, tables
from graphlens.documents.sentences import Sentence, heading_concepts
from graphlens.documents.signs import Sign, Strength
from graphlens.documents.vocabulary import Cite

#: A word from a heading or a neighbouring line counts for this much of one in the sentence.
NEARBY_WORTH = 0.5
#: What each further word of a group adds, and how many of them count.
FURTHER_WORTH, MOST_FURTHER = 0.15, 2
#: A sentence of more words than this meets some of any group by chance, and each further word costs it a little.
USUAL_LENGTH, WORD_COST = 25, 0.01
#: Code shows how a step is done less often than text does.
CODE_COST = 0.4
#: A lead has one group in its own words and some of another around it, or better.
LEAST_SCORE = 1.0
MOST_LEADS = 40


class Theme(NamedTuple):
    about: frozenset[str]
    groups: tuple[frozenset[str], ...]
    where: frozenset[str]
    is_common: bool


class _Lead(NamedTuple):
    kind: str
    score: float
    sentence: Sentence


def _terms(text: str) -> frozenset[str]:
    return frozenset(word if word.isupper() else lexicon().stemmer.stem(word) for word in text.split())


@cache
def themes() -> dict[str, Theme]:
    return {
        kind: Theme(
            _terms(data["about"]), tuple(map(_terms, data["with"])), _terms(data.get("where", "")), "common" in data
        )
        for kind, data in tables("themes")[0].items()
    }


def leads(sentences: list[Sentence]) -> Iterator[Sign]:
    """The best first. Negations and plans count too, since "no retry yet" is a place to ask about retries."""
    told = [each for each in sentences if not each.passage.aside and each.passage.form != "heading"]
    terms = [{word.stem for word in each.words} | each.concepts.chart.keys() for each in told]
    everywhere = set[str]().union(*terms)
    fitting = {kind: theme for kind, theme in themes().items() if not theme.where or theme.where & everywhere}
    found: list[_Lead] = []
    for index, sentence in enumerate(told):
        if "INCIDENTAL" not in terms[index] or sentence.is_whole:
            beside = [terms[at] for at in (index - 1, index + 1) if 0 <= at < len(told) and _adjoin(sentence, told[at])]
            found += _leads_in(sentence, terms[index], set(_titles(sentence)).union(*beside), fitting)
    return _best(found)


def _best(found: list[_Lead]) -> Iterator[Sign]:
    counts: Counter[str] = Counter()
    for kind, score, sentence in sorted(found, key=lambda each: -each.score):
        counts[kind] += 1
        if counts[kind] <= MOST_LEADS:
            parts = dict.fromkeys([sentence.subject, *sentence.ends, *(each for _, each in sentence.mentions)])
            named = [each for each in parts if each and not each.is_anybody]
            cite = Cite(sentence.line, sentence.quote)
            yield Sign("lead", kind, Strength.HINTED, sentence.file, cite, sentence.passage, named, support=score)


def _adjoin(one: Sentence, other: Sentence) -> bool:
    return one.passage.block == other.passage.block and not one.passage.cells


def _titles(sentence: Sentence) -> Iterator[str]:
    passage = sentence.passage
    yield from heading_concepts(passage.section)
    for title in (passage.section.title, *passage.leads[:1], *passage.ends):
        yield from (word.stem for word in lexicon().stemmer.words(title[:200]))


def _leads_in(sentence: Sentence, own: Set[str], around: Set[str], fitting: dict[str, Theme]) -> Iterator[_Lead]:
    cost = max(0, len(sentence.words) - USUAL_LENGTH) * WORD_COST
    cost += CODE_COST if sentence.passage.form == "code" else 0
    for kind, theme in fitting.items():
        if theme.about & own:
            score = sum(1 if group & own else NEARBY_WORTH if group & around else 0 for group in theme.groups)
            further = (min(len(group & own) - 1, MOST_FURTHER) for group in (theme.about, *theme.groups) if group & own)
            score += FURTHER_WORTH * sum(further) - cost
            if score >= LEAST_SCORE:
                yield _Lead(kind, score, sentence)
