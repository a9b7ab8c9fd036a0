"""Finds the signs of steps and guards in sentences. It is generous: `weighing` decides what they amount to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from operator import itemgetter

from graphlens.documents.language.lexicon import Span, lexicon
from graphlens.documents.language.patterns import Pattern
from graphlens.documents.sentences import Sentence, heading_concepts
from graphlens.documents.signs import Entry, Role, Sign, Strength, Wording, all_topics, table
from graphlens.documents.vocabulary import Cite

#: How many words after a verb its object may start.
OBJECT_REACH = 3
#: How many sentences later the second half of a pattern may come.
LATER_REACH = 8
#: In a sentence of more words than this, those that fit a pattern may not belong together.
LONGEST_TRUSTED = 40
_CODE_WORD = re.compile(r"[a-z][A-Z]|\w_\w|\w\.[A-Za-z]{2}|\w\(|/\w+/|\w/$")


@cache
def _by_head() -> dict[str, list[tuple[Entry, Wording]]]:
    index: dict[str, list[tuple[Entry, Wording]]] = {}
    for entry in table().values():
        for wording in entry.wordings:
            for concept in wording.pattern.heads:
                index.setdefault(concept, []).append((entry, wording))
    return index


def spot(sentences: list[Sentence]) -> Iterator[Sign]:
    """For each sentence, the strongest sign of each kind and role."""
    for index, sentence in enumerate(sentences):
        if sentence.passage.form == "heading":
            continue
        found: dict[tuple[str, Role], dict[Wording, tuple[Strength, Span]]] = {}
        for entry, wording, head in _matches(sentence, sentences[index : index + LATER_REACH]):
            if role := _role(sentence, entry, wording, head):
                strength = Strength.HINTED if role == "step" and _is_blurred(sentence, head) else wording.strength
                fits = found.setdefault((entry.kind, role), {})
                fits[wording] = max(fits.get(wording, (strength, head)), (strength, head), key=itemgetter(0))
        for (kind, role), fits in found.items():
            yield _sign(sentence, kind, role, list(fits.values()))


def _matches(sentence: Sentence, onward: list[Sentence]) -> Iterator[tuple[Entry, Wording, Span]]:
    for concept, spans in sentence.concepts.chart.items():
        for entry, wording in _by_head().get(concept, ()):
            _, needs, then = wording.pattern
            for head in spans:
                if sentence.concepts.meets(needs, head) and (not then or _follows(then, sentence, head, onward)):
                    yield entry, wording, head


def _follows(pattern: Pattern, sentence: Sentence, head: Span, onward: list[Sentence]) -> bool:
    """Whether the same procedure tells of the pattern as happening after the head."""
    phase = sentence.concepts.clauses.phase
    return any(
        later is not sentence or (phase[span.start], span.start) > (phase[head.start], head.end - 1)
        for later in onward
        if later.passage.procedure == sentence.passage.procedure
        for span in later.concepts.heads(pattern)
        if later.concepts.is_stated(span)
    )


def _role(sentence: Sentence, entry: Entry, wording: Wording, head: Span) -> Role | None:
    """What a match shows, given its negation, its mood and where it stands."""
    concepts, passage = sentence.concepts, sentence.passage
    if (passage.form == "code" and not entry.in_code) or _is_incidental(sentence, head):
        return None
    if wording.role in ("step", "guard") and any(concepts.meets(needs, head) for needs in entry.unless):
        return None
    if wording.role == "guard" and wording.strength >= Strength.LOOSE and not concepts.is_stated(head):
        return "planned" if concepts.clauses.planned[head.start] else "absent"
    is_question = sentence.text.rstrip().endswith("?") and passage.form != "label"
    if wording.role != "guard" and (is_question or passage.aside):
        return None
    return wording.role if concepts.is_stated(head) else None


def _is_incidental(sentence: Sentence, head: Span) -> bool:
    """Whether the subject or the object is housekeeping, such as log files, static assets or migrations."""
    clause = sentence.concepts.clauses.number
    subject_clauses = (0, 1, clause[head.start]) if sentence.passage.cells else (0, clause[head.start])
    return any(
        (span.start < head.start and clause[span.start] in subject_clauses)
        or (clause[span.start] == clause[head.start] and span.start <= head.end + OBJECT_REACH)
        for span in sentence.concepts.chart.get("INCIDENTAL", ())
        if span.end <= head.start or span.start >= head.end
    )


def _is_blurred(sentence: Sentence, head: Span) -> bool:
    """Whether the words may not tell of the design: they are past or unreal, a name, or lost in a long sentence."""
    chart, clause = sentence.concepts.chart, sentence.concepts.clauses.number
    moods = [span for span in chart.get("UNREAL", ()) if 0 <= head.start - span.start <= OBJECT_REACH]
    moods += [span for span in chart.get("AVERTED", ()) if span.end <= head.start]
    if "HISTORY" in chart or any(clause[span.start] == clause[head.start] for span in moods):
        return True
    if len(sentence.text.split()) - len(sentence.passage.cells) > LONGEST_TRUSTED:
        return True
    word, before = sentence.words[head.start], sentence.words[head.start - 1]
    if word.capital and head.end - head.start == 1 and head.start and before.text in ("via", "with", "using", "by"):
        return True  # a product, as in "email via Resend"
    offset = word.offset
    token = re.split(r"\s", sentence.text[max(0, offset - 40) : offset])[-1] + sentence.text[offset:].split()[0]
    is_one_word = re.sub(r"\W", "", token.lower()) == word.text  # WebSocket
    return bool(_CODE_WORD.search(token)) and not is_one_word and sentence.passage.form != "code"


def _sign(sentence: Sentence, kind: str, role: Role, fits: list[tuple[Strength, Span]]) -> Sign:
    strength, head = max(fits, key=itemgetter(0))
    mentioned = [sentence.subject_at(head), *sentence.ends, *(mention.component for mention in sentence.mentions)]
    terms = sentence.terms()
    return Sign(
        role,
        kind,
        strength,
        sentence.file,
        Cite(sentence.place(head).line, sentence.quote),
        sentence.passage,
        [each for each in dict.fromkeys(mentioned) if each and not each.is_anybody],
        _topics(sentence, head),
        frozenset(terms.values()),
        support=len(fits),
        is_whole=sentence.is_whole,
        is_qualified="QUALIFIED" in sentence.concepts.chart,
        is_general=all(at >= head.start for at in terms) and (head.start > 0 or all(at <= head.end for at in terms)),
    )


def _topics(sentence: Sentence, head: Span) -> list[str]:
    """What the sentence is about, nearest first. One that refers back is also about what came before it."""
    chart = sentence.concepts.chart
    if any(max(span.start - head.end, head.start - span.end) <= OBJECT_REACH for span in chart.get("NOTICE", ())):
        return ["NOTICE", "POSTING"]  # "payment emails are deduplicated" says nothing of payments
    own = sorted(
        (min(abs(span.start - head.end) for span in chart[name]), name) for name in all_topics() if name in chart
    )
    around = [
        sentence.previous.concepts.chart.keys() if sentence.previous and sentence.refers_back else (),
        *(lexicon().concepts_in(lead).keys() for lead in sentence.passage.leads[:1]),
        heading_concepts(sentence.passage.section),
    ]
    inherited = [name for each in around for name in all_topics() if name in each]
    is_open = not own or sentence.refers_back
    return list(dict.fromkeys([*(name for _, name in own), *(inherited if is_open else [])]))
