"""Cuts passages into sentences, and gives each its subject and the context that it is read in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from graphlens.documents.components import Component, Components, Mention
from graphlens.documents.language.clauses import read_clauses
from graphlens.documents.language.lexicon import Span, lexicon
from graphlens.documents.language.patterns import Concepts
from graphlens.documents.language.words import Word
from graphlens.documents.model import Document, Passage, Section
from graphlens.graph.store import Place

LONGEST_SENTENCE = 400
#: A document with this many sentences and arrows is long.
LONG_DOCUMENT = 70
#: A plain document has names from code in few of its sentences and, if it is long, few fragments.
FEW_CODE_NAMES, CODE_SHARE, FRAGMENT_SHARE = 8, 0.1, 0.6
_CODE = re.compile(r"\w_\w|\w\.[A-Za-z]{2}|\w\(|/\w+/")
_SENTENCE_END = re.compile(
    r"(?<![\s(]e\.g)(?<![\s(]i\.e)(?<!\bvs)(?<!\betc)[.!?][\"”)]?\s+(?=[\"“(]?\w)|\n(?=[A-Z][\w ]{1,24}: )"
)
#: What holds on from one numbered step or message to the next.
_CARRIED = ("FAILURE", "AMBIGUOUS", "RESTART", "AT_START", "RECONNECT")
_FIELD = re.compile(r"\s*[A-Z][a-z]+(?: \w+)?: ")
_LINE_END = re.compile(r"\n")
_LABEL = re.compile(r"\s*(?:\w+ )?[A-Z]{0,4}-?\d+[.)]\s*")
#: The subject of a sentence or a heading stands within about so many words of its start.
OPENING = 4
#: In words. A longer text before a list is a sentence, and not the list's label.
LONGEST_LABEL = 8


@dataclass(slots=True, eq=False)
class Sentence:
    file: str
    passage: Passage
    #: The line that it starts on, and the text that the offsets of its words refer to.
    line: int
    text: str
    words: list[Word]
    mentions: list[Mention]
    concepts: Concepts
    previous: Sentence | None
    #: The component that it speaks of: its own subject, or the one that a pronoun or a heading stands for.
    subject: Component | None = None
    #: The components at the ends of the arrow that it labels.
    ends: tuple[Component, ...] = ()

    def place(self, span: Span) -> Place:
        return Place(self.file, self.line + self.text.count("\n", 0, self.words[span.start].offset))

    @property
    def quote(self) -> str:
        return " ".join((self.passage.text if self.passage.cells else self.text).split())

    @property
    def is_whole(self) -> bool:
        """Whole sentences have articles, where the entries of a feature list have none."""
        return any(word.text in ("the", "a", "an", "its", "it") for word in self.words)

    def terms(self) -> dict[int, str]:
        """By their places, the stems of its nouns and verbs, less those that any sentence about a system may have."""
        spans = (span for name in ("FUNCTION_WORD", "ANYTHING") for span in self.concepts.chart.get(name, ()))
        fillers = {index for span in spans for index in range(*span)}
        return {at: word.stem for at, word in enumerate(self.words) if at not in fillers and len(word.stem) > 2}

    @property
    def refers_back(self) -> bool:
        chart = self.concepts.chart
        is_early = any(span.start < OPENING for name in ("PRONOUN", "ANAPHOR") for span in chart.get(name, ()))
        return is_early or "THAT_THING" in chart

    def subject_at(self, span: Span) -> Component | None:
        """Who does what the span tells of: the nearest subject before it, or the agent of a passive."""
        for mention in self.mentions:
            if mention.span == span:
                return mention.component
            lead = [word.text for word in self.words[span.end : mention.span.start]]
            if mention.span.start >= span.end and lead in (["by"], ["by", "the"]):
                return mention.component
        earlier = (each for each in self.mentions if each.span.start <= span.start)
        before = [each for each in earlier if self.is_subject(each) or self._has_relative(each, span)]
        return before[-1].component if before else self.subject

    def is_subject(self, mention: Mention) -> bool:
        """Whether a name opens its clause, give or take an article. After "and" it needs a verb to follow."""
        clauses, start = self.concepts.clauses, mention.span.start
        lead = [index for index in range(max(0, start - 4), start) if clauses.number[index] == clauses.number[start]]
        fillers = {span.start for name in ("JOINT", "SUBJECT") for span in self.concepts.chart.get(name, ())}
        if not all(index in fillers or self.words[index].text == "," for index in lead):
            return self._precedes_verb(mention)
        return start < 2 or self.words[mention.span.end].text.isalpha()

    def _has_relative(self, mention: Mention, span: Span) -> bool:
        """Whether the span follows "the Builder, which"."""
        return "which" in [word.text for word in self.words[mention.span.end : min(mention.span.end + 2, span.start)]]

    def _precedes_verb(self, mention: Mention) -> bool:
        """Whether a name acts although a phrase comes before it, as in "in that mode the Router refuses"."""
        start, after = mention.span.start, self.words[mention.span.end]
        lead = self.words[start - 2 if self.words[start - 1].text == "the" else start - 1]
        is_verb = after.text.endswith("s") and after.stem in lexicon().verbs
        return is_verb and not lexicon().is_all(lead.text, "FUNCTION_WORD") and lead.stem not in lexicon().verbs


def _concludes(sentence: Sentence) -> bool:
    """Whether its point lies in its last clause, so that a pronoun after it stands for that clause's subject."""
    return any(word.text == "so" for word in sentence.words) or sentence.words[0].text in ("if", "when", "because")


def _is_in_field(sentence: Sentence, mention: Mention) -> bool:
    """Whether a name is part of a line such as "Input: the Tick Bus", which lists what another component has."""
    label = _FIELD.match(sentence.text)
    return (
        bool(label)
        and sentence.passage.form != "row"
        and lexicon().is_all(sentence.text.partition(":")[0].strip(), "FIELD")
    )


def _pieces(passage: Passage) -> Iterator[tuple[int, str]]:
    """Each sentence with its first line. A table's row is one sentence, with each cell under its header."""
    if passage.cells:
        cells = ((header, cell if cell.strip("-–— ") else "none") for header, cell in passage.cells if cell or header)
        yield passage.line, " | ".join(f"{header}: {cell}" if header else cell for header, cell in cells)
        return
    text = passage.text
    label = _LABEL.match(text)
    start, line = label.end() if label else 0, passage.line
    line += text.count("\n", 0, start)
    # With no full stop at all, a paragraph is a list of lines.
    ending = _SENTENCE_END if passage.form != "prose" or re.search(r"[.!?:]\W*$|\. ", text) else _LINE_END
    for end in [*(match.end() for match in ending.finditer(text, start)), len(text)]:
        yield line, text[start:end]
        line += text.count("\n", start, end)
        start = end


@lru_cache(maxsize=256)
def heading_concepts(section: Section) -> frozenset[str]:
    """The concepts of a heading and of those above it. The document's title says too little of any one sentence."""
    titles = [each.title for each in section.outwards() if each.parent and each.parent.line] or [section.title]
    return frozenset(concept for title in titles for concept in lexicon().concepts_in(title))


class SentenceReader:
    def __init__(self, document: Document, components: Components) -> None:
        self.document, self.components = document, components
        self.sentences: list[Sentence] = []
        self.everywhere: set[str] = set()
        #: The line of each sentence that was cut short.
        self.cut: list[int] = []
        self._named_in: dict[str, Component | None] = {}

    def read(self) -> list[Sentence]:
        for passage in self.document.passages:
            previous = self.sentences[-1] if self.sentences else None
            if not previous or previous.passage.section is not passage.section or passage.form != "prose":
                previous = None
            for line, text in _pieces(passage):
                if words := lexicon().stemmer.words(text):
                    previous = self._sentence(passage, line, text, words, previous)
                    self.sentences.append(previous)
        self._share_context()
        boxes = (box for sketch, _ in self.document.sketches for box in sketch.boxes.values())
        self.everywhere.update(*(lexicon().concepts_in(box.name) for box in boxes))
        if self._is_long():
            self.everywhere.add("LONG")
        return self.sentences

    def _told(self) -> list[Sentence]:
        return [each for each in self.sentences if each.passage.form != "code" and not each.passage.aside]

    def _is_long(self) -> bool:
        return len(self._told()) + sum(len(sketch.arrows) for sketch, _ in self.document.sketches) >= LONG_DOCUMENT

    def is_plain(self) -> bool:
        """Whether the document has little code, and is short or in whole sentences."""
        told = [each for each in self._told() if each.passage.form in ("prose", "item")]
        is_prose = sum(not each.is_whole for each in told) <= len(told) * FRAGMENT_SHARE
        is_technical = sum(bool(_CODE.search(each.text)) for each in told) > max(FEW_CODE_NAMES, len(told) * CODE_SHARE)
        return not is_technical and (not self._is_long() or (bool(told) and is_prose))

    def _share_context(self) -> None:
        """A sentence is read in the light of its paragraph, and a numbered step or a message in that of the last."""
        before: tuple[Passage, set[str]] | None = None
        for _, group in groupby(self.sentences, key=lambda each: id(each.passage)):
            sentences = list(group)
            passage, stated = sentences[0].passage, {name for each in sentences for name in each.concepts.stated()}
            self.everywhere |= stated
            goes_on = (
                passage.step is not None
                and before
                and (before[0].block, before[0].leads) == (passage.block, passage.leads)
            )
            carried = before[1].intersection(_CARRIED) if before and goes_on else set()
            for sentence in sentences:
                sentence.concepts.context.update(carried, stated if len(sentences) > 1 else ())
            before = passage, stated | (carried & {"RESTART"})

    def _sentence(self, passage: Passage, line: int, text: str, words: list[Word], before: Sentence | None) -> Sentence:
        if len(words) > LONGEST_SENTENCE:
            self.cut.append(line)
        words = [*words[:LONGEST_SENTENCE], Word(".", ".", len(text))]
        file = self.document.file
        mentions = self.components.mentions(words, file)
        names = [("COMPONENT", mention.span) for mention in mentions if not mention.component.is_anybody]
        names += [("NAMED_AGGREGATOR", span) for span, component in mentions if component.is_a("AGGREGATOR")]
        chart = lexicon().chart(words, names)
        context = {passage.form.upper(), *heading_concepts(passage.section)}
        for lead in passage.leads:
            context.update(lexicon().concepts_in(lead))
        clauses = read_clauses(words, chart)
        if self._is_later_work(passage):
            clauses.planned = [True] * len(words)
        concepts = Concepts(chart, clauses, context, self.everywhere)
        sentence = Sentence(file, passage, line, text, words, mentions, concepts, before)
        sentence.ends = tuple(filter(None, (self.components.find(end, file) for end in passage.ends)))
        sentence.subject = self._subject(sentence)
        for component in filter(None, (sentence.subject, *sentence.ends)):
            context.update(lexicon().concepts_in(component.name), ["COMPONENT"])
        if passage.step is not None:
            context.add("STEP")
        if passage.form == "label" and passage.leads:
            context.add("BRANCH")
        return sentence

    def _is_later_work(self, passage: Passage) -> bool:
        if passage.ticked is not None:
            return not passage.ticked
        labels = (lead for lead in passage.leads if len(lead.split()) <= LONGEST_LABEL)
        return "LATER_WORK" in heading_concepts(passage.section) or any(
            "LATER_WORK" in lexicon().concepts_in(label) for label in labels
        )

    def _subject(self, sentence: Sentence) -> Component | None:
        if sentence.ends:
            return sentence.ends[0]
        end = next((index for index, word in enumerate(sentence.words) if word.text == ";"), len(sentence.words))
        # In "Database: PostgreSQL" the subject is whatever has that database.
        named = [each for each in sentence.mentions if each.span.start < end and not _is_in_field(sentence, each)]
        own = next(filter(sentence.is_subject, named), None)
        pronoun = next(iter(sentence.concepts.chart.get("PRONOUN", ())), None)
        before = sentence.previous
        if before and before.subject and pronoun and (not own or pronoun.start < own.span.start):
            return (
                before.subject_at(Span(len(before.words), len(before.words))) if _concludes(before) else before.subject
            )
        return own.component if own else self._inherited_subject(sentence)

    def _inherited_subject(self, sentence: Sentence) -> Component | None:
        """For a sentence with no subject: the first name of its row, that of its entry, or that of its heading."""
        passage, before = sentence.passage, sentence.previous
        if passage.cells and sentence.mentions:
            return sentence.mentions[0].component
        in_entry = before and before.passage is passage and (passage.form == "item" or passage.term)
        if before and before.subject and (in_entry or _FIELD.match(sentence.text)):
            return before.subject
        titles = (each.title for each in passage.section.outwards() if each.parent and each.parent.line)
        return next(filter(None, map(self._first_named, (*passage.leads, *titles))), None)

    def _first_named(self, text: str) -> Component | None:
        """The component that a heading or a leading item is about."""
        if text not in self._named_in:
            words = lexicon().stemmer.words(text[:200])
            mentions = self.components.mentions(words, self.document.file)
            self._named_in[text] = next((each.component for each in mentions if each.span.start <= OPENING), None)
        return self._named_in[text]
