"""Statements: the typed facts that sentences give, each with its line, component and quantity."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from graphlens.documents.components import Component
from graphlens.documents.language.frames import Frame, Match, Stance, matches
from graphlens.documents.language.lexicon import Span, lexicon
from graphlens.documents.model import Passage
from graphlens.documents.sentences import Sentence, heading_concepts
from graphlens.graph.store import Place

#: How many words after a verb its object may start.
OBJECT_REACH = 3
#: The longest sentence that is trusted in a document of plain prose, and in any other.
PLAIN_SENTENCE, TECHNICAL_SENTENCE = 40, 35
#: In a sentence's length, a name from code or a bracket weighs as much as this many words.
CLUTTER_WEIGHT = 4
LONGEST_PLAIN_LIST = 3
_CODE_WORD = re.compile(r"[a-z][A-Z]|\w_\w|\w\.[A-Za-z]{2}|\w\(|/\w+/|\w/$")
_FILE_NAME = re.compile(r"[\w/-]{1,60}\.(?:py|[jt]sx?|go|rs|java|kt|rb|cs|md)\b|\w{1,40}(?:Error|Exception)\b")


@dataclass(slots=True, eq=False)
class Statement:
    frame: Frame
    place: Place
    text: str
    passage: Passage
    stance: Stance = "says"
    #: Who does it.
    component: Component | None = None
    #: Every component that it speaks of, its own first.
    named: list[Component] = field(default_factory=list)
    quantities: list[str] = field(default_factory=list)
    traits: set[str] = field(default_factory=set)
    #: Its words fit this frame only in the right company.
    is_hint: bool = False
    #: It names nothing in particular, and so holds for the whole document.
    is_general: bool = False
    #: It opens with a pronoun or the like, or has no subject, and so goes on with what came before.
    refers_back: bool = False
    #: The stems of its nouns and verbs.
    terms: frozenset[str] = frozenset()
    #: In "X is done", the stem of X, unless that is a component or could be anything.
    patient: str = ""
    #: Its sentence is so long that words far apart may have been joined wrongly.
    is_involved: bool = False
    #: It is one of many fragments in its document, or a remark on code in words that have other uses.
    is_passing: bool = False
    in_long_document: bool = False
    #: A reviewer gave it in the settings, so it holds in every document.
    is_given: bool = False
    sentence: int = -1
    clause: int = 0
    #: Within one procedure, a lower rank happens earlier.
    rank: int = 0
    #: The statements that bear on this one.
    ties: list[Statement] = field(default_factory=list)
    #: The first of the statements that say the same thing of the same subject.
    first: Statement | None = None

    @property
    def is_gap(self) -> bool:
        return self.stance in ("denies", "plans")

    @property
    def kind(self) -> str:
        return self.frame.kind


def read_statements(sentence: Sentence) -> Iterator[Statement]:
    """One statement for each frame that the sentence fits."""
    best: dict[Frame, Match] = {}
    for match in sorted(matches(sentence.reading), key=_preference):
        if match.frame not in best and _counts(sentence, match):
            best[match.frame] = match
    said = {each.frame.kind: each.frame for each in best.values() if each.stance == "says" and not each.is_hint}
    answers = {kind for kind, frame in said.items() if frame.role == "safeguard"}
    # A sentence that answers its own hazard is no cue for another's.
    is_closed = any(frame.role == "hazard" and not answers.isdisjoint(frame.ties) for frame in said.values())
    for match in best.values():
        if match.stance != "suggests" or not is_closed:
            yield _statement(sentence, match)


def _preference(match: Match) -> tuple[bool, bool, Span, str]:
    """A sentence that both states and denies a thing states it, as in "has no TTL but checks each entry's age"."""
    return match.is_hint, match.stance != "says", match.head, match.frame.kind


def _counts(sentence: Sentence, match: Match) -> bool:
    frame, head, form = match.frame, match.head, sentence.passage.form
    if form == "heading" or (form == "code" and not frame.in_code):
        return False
    if not frame.in_names and any(
        each.span.start <= head.start and head.end <= each.span.end for each in sentence.mentions
    ):
        return False
    is_question = sentence.text.rstrip().endswith("?") and form != "label"
    if frame.role != "safeguard" and (is_question or sentence.passage.aside):
        return False
    if frame.role == "hazard" and any(test(sentence, head) for test in (_is_proper_name, _is_in_path, _is_unreal)):
        return False
    if frame.role == "hazard" and not frame.in_code and _is_in_identifier(sentence, head):
        return False
    return not _is_incidental(sentence, head)


def _is_proper_name(sentence: Sentence, span: Span) -> bool:
    """Whether it is one word with a capital, in the middle of words with none."""
    before, word, after = (sentence.words[span.start + offset] for offset in (-1, 0, 1))
    is_amid = span.start > 0 and before.text.isalpha() and not before.capital and not after.capital
    return span.end - span.start == 1 and word.capital and is_amid and sentence.text[word.offset - 1].isspace()


def _is_unreal(sentence: Sentence, head: Span) -> bool:
    """Whether it tells of what once happened, would happen or is averted, as against what the design does."""
    chart, clause = sentence.reading.chart, sentence.reading.clauses.number
    moods = [span for span in chart.get("UNREAL", ()) if 0 <= head.start - span.start <= OBJECT_REACH]
    moods += [span for span in chart.get("AVERTED", ()) if span.end <= head.start]
    return "HISTORY" in chart or any(clause[span.start] == clause[head.start] for span in moods)


def _is_in_path(sentence: Sentence, span: Span) -> bool:
    """Whether it is a part of the name of a file or of an error class."""
    return bool(_FILE_NAME.match(sentence.text, sentence.words[span.start].offset))


def _is_in_identifier(sentence: Sentence, span: Span) -> bool:
    """Whether it starts inside a name from code, as `log` does in `log_index`, other than a component's."""
    if any(each.span.start <= span.start < each.span.end for each in sentence.mentions):
        return False
    offset = sentence.words[span.start].offset
    before = re.split(r"\s", sentence.text[max(0, offset - 40) : offset])[-1]
    token = before + sentence.text[offset : offset + 40].split()[0]
    is_one_word = re.sub(r"\W", "", token.lower()) == sentence.words[span.start].text  # WebSocket
    return bool(_CODE_WORD.search(token)) and not is_one_word


def _length(sentence: Sentence) -> int:
    """How hard it is to tell which of its words belong together."""
    clutter = sum(bool(_CODE_WORD.search(part)) or part[0] == "(" for part in sentence.text.split())
    # In a long list, each word belongs to its own member.
    clutter += 3 * max(0, sentence.text.count(",") - LONGEST_PLAIN_LIST) * ("LONG" in sentence.reading.everywhere)
    is_prose = sentence.passage.form in ("prose", "item")
    return len(sentence.text.split()) - 2 * len(sentence.passage.cells) + CLUTTER_WEIGHT * clutter * is_prose


def _is_passing(sentence: Sentence, frame: Frame) -> bool:
    manner = sentence.reading.everywhere
    is_technical = "PLAIN" not in manner and frame.needs_sentence and bool(_CODE_WORD.search(sentence.text))
    return is_technical or ("SKETCHY" in manner and not sentence.is_whole)


def _is_incidental(sentence: Sentence, head: Span) -> bool:
    """Whether the subject or the object is housekeeping, such as log files, static assets or migrations."""
    clause = sentence.reading.clauses.number
    in_row = bool(sentence.passage.cells)
    return any(
        (span.start < head.start and clause[span.start] in (0, in_row, clause[head.start]))
        or (clause[span.start] == clause[head.start] and span.start <= head.end + OBJECT_REACH)
        for span in sentence.reading.chart.get("INCIDENTAL", ())
        if span.end <= head.start or span.start >= head.end
    )


def _statement(sentence: Sentence, match: Match) -> Statement:
    frame, head, reading = match.frame, match.head, sentence.reading
    component = sentence.subject_at(head)
    mentioned = [*sentence.ends, *(mention.component for mention in sentence.mentions)]
    named = list(dict.fromkeys(filter(None, [component, *mentioned])))
    fillers = {span.start for span in reading.chart.get("FUNCTION_WORD", ())}
    vague = fillers | {index for span in reading.chart.get("ANYTHING", ()) for index in range(*span)}
    is_plain = all(index in vague or not word.text.isalpha() for index, word in enumerate(sentence.words[: head.start]))
    goes_on = is_plain or sentence.refers_back
    quantities = _quantities(sentence, frame, head, may_inherit=goes_on or frame.role != "safeguard" or bool(component))
    return Statement(
        frame,
        sentence.place(head),
        sentence.quote,
        sentence.passage,
        match.stance,
        component,
        named,
        quantities,
        reading.traits(frame, head),
        match.is_hint,
        is_general=is_plain and not named and not quantities and sentence.passage.step is None,
        refers_back=goes_on,
        terms=frozenset(w.stem for index, w in enumerate(sentence.words) if index not in fillers and len(w.stem) > 2),
        patient=_patient(sentence, head, vague),
        is_involved=_length(sentence) > (PLAIN_SENTENCE if "PLAIN" in reading.everywhere else TECHNICAL_SENTENCE),
        is_passing=_is_passing(sentence, frame),
        in_long_document="LONG" in reading.everywhere,
        sentence=sentence.number,
        clause=reading.clauses.number[head.start],
        rank=(sentence.number * 1000 + reading.clauses.phase[head.start] + 1) * 1000 + head.start,
    )


def _patient(sentence: Sentence, head: Span, vague: set[int]) -> str:
    noun = head.start - 2
    is_passive = noun >= 0 and sentence.words[noun + 1].stem == "be"
    is_name = any(each.span.start <= noun < each.span.end for each in sentence.mentions)
    return sentence.words[noun].stem if is_passive and noun not in vague and not is_name else ""


def _quantities(sentence: Sentence, frame: Frame, head: Span, *, may_inherit: bool) -> list[str]:
    """What the sentence is about, nearest first; or else what the text before it, or its heading, is about."""
    chart = sentence.reading.chart
    if any(max(span.start - head.end, head.start - span.end) <= OBJECT_REACH for span in chart.get("NOTICE", ())):
        return ["notice"]  # "payment emails are deduplicated" says nothing of payments
    found = [(min(abs(span.start - head.end) for span in chart[name]), name) for name in frame.about if name in chart]
    if found or not may_inherit:
        return [name.lower() for _, name in sorted(found)]
    before = sentence.previous
    around = [
        before.reading.chart.keys() if before and ("PRONOUN" in chart or "ANAPHOR" in chart) else (),
        *(lexicon().concepts_in(lead).keys() for lead in sentence.passage.leads[:1]),
        heading_concepts(sentence.passage.section),
    ]
    return next(filter(None, ([name.lower() for name in frame.about if name in each] for each in around)), [])
