"""Divides a sentence into clauses, and works out what is denied, what is only planned and what happens first."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.documents.language.lexicon import Chart, Span, lexicon
from graphlens.documents.language.words import Word

#: How many words after a concept "is not implemented" may stand and still deny it.
ABSENCE_REACH = 7
LIST_REACH = 6
NEGATION_REACH = 14
#: "Then" moves the phase on by more than the shifts of the two clauses around it can undo.
THEN_STEP = 3


@dataclass(slots=True)
class Clauses:
    """One entry for each word of a sentence."""

    #: The number of its clause.
    number: list[int]
    #: How many negations it stands in the scope of.
    negations: list[int]
    planned: list[bool]
    #: Words with a lower phase tell of what happens earlier.
    phase: list[int]
    absences: list[Span]
    lone_absences: list[Span]

    def denies(self, span: Span) -> bool:
        """Whether the span is negated. Two negations cancel, as in "never sent without a key"."""
        if self.negations[span.start] % 2:
            return True
        clause = self.number[span.end - 1]
        return any(
            0 <= absence.start - span.end <= ABSENCE_REACH and self.number[absence.start] == clause
            for absence in self.absences
        ) or any(self.number[absence.start] == clause + 1 for absence in self.lone_absences)


def _starts(chart: Chart, concept: str) -> set[int]:
    return {span.start for span in chart.get(concept, ())}


def _in_list(words: list[Word], comma: int, subjects: set[int]) -> bool:
    """Whether a comma only parts the members of a list, as in "no sale, deposit or repayment"."""
    ahead = [word.text for word in words[comma + 1 : comma + LIST_REACH]]
    return comma + 1 not in subjects and ("or" in ahead or "nor" in ahead)


def _boundaries(words: list[Word], chart: Chart) -> set[int]:
    """The words that open a clause. An `if` clause also ends, with no comma, where a new subject comes."""
    joints, subjects, conditions = _starts(chart, "JOINT"), _starts(chart, "SUBJECT"), _starts(chart, "CONDITION")
    speakers, leads = _starts(chart, "SPEAKER"), {span.end for span in chart.get("FUNCTION_WORD", ())}
    found, condition = set(), None
    for index, word in enumerate(words):
        is_comma = word.text == "," and (condition is not None or not _in_list(words, index, subjects))
        is_main = condition is not None and index - condition > 3 and index in speakers and index not in leads
        if is_comma or is_main or index in joints or word.text == "|":
            found.add(index)
            if word.text != "and":
                condition = index if index in conditions else None
    return found


def _is_relative(words: list[Word], negator: int) -> bool:
    """Whether a negation stands in a clause like "that gets no answer", which says only which thing is meant."""
    return any(word.text in ("that", "which", "who") for word in words[max(1, negator - 2) : negator])


def _is_circumstance(words: list[Word], negator: int) -> bool:
    """Whether a negation only sets the scene, as in "with no reply the order is sent again"."""
    return negator > 0 and words[negator - 1].text in ("with", "on", "after")


def _may_be_verb(word: Word) -> bool:
    return word.text.endswith("s") and word.stem in lexicon().known


def _gives_way(words: list[Word], negator: int, verb: int, complements: set[int]) -> bool:
    """Whether a negation ends at the next verb, as one of a verb or of a circumstance does."""
    is_narrow = words[negator].text in ("not", "without") or _is_circumstance(words, negator)
    return is_narrow and complements.isdisjoint(range(negator, verb))


def _negators(chart: Chart) -> set[int]:
    exempt = {index for span in chart.get("NOT_NEGATING", ()) for index in range(*span)}
    return {span.end - 1 for span in chart.get("NOT", ()) if span.start not in exempt}


def _negations(words: list[Word], chart: Chart, boundaries: set[int]) -> list[int]:
    """A negated subject governs its clause. A negated verb gives way to the next, as in "a row not saved is lost"."""
    negators = _negators(chart)
    verbs, complements = _starts(chart, "AUXILIARY"), _starts(chart, "COMPLEMENT")
    nouns = {span.end for span in chart.get("FUNCTION_WORD", ())} | {index + 1 for index in negators}
    counts: list[int] = []
    open_: list[int] = []
    for index, word in enumerate(words):
        if index in boundaries:
            open_ = []
        elif index in verbs or (index not in nouns and _may_be_verb(word)):
            open_ = [at for at in open_ if not _is_relative(words, at)]
        if index in verbs:
            open_ = [at for at in open_ if not _gives_way(words, at, index, complements)]
        open_ = [at for at in open_ if index - at <= NEGATION_REACH]
        counts.append(len(open_))
        if index in negators and not (open_ and word.text == "nor"):
            open_.append(index)
    return counts


def _shift(*, is_earlier: bool, is_later: bool) -> int:
    """Where a clause stands in time beside the main one: -1 before it, 1 after it, or else 0."""
    if is_earlier == is_later:
        return 0
    return 1 if is_later else -1


def read_clauses(words: list[Word], chart: Chart) -> Clauses:
    boundaries = _boundaries(words, chart)
    earlier, later, then = _starts(chart, "EARLIER"), _starts(chart, "LATER"), _starts(chart, "THEN")
    openers = {index for name in ("SUBJECT", "AUXILIARY", "NOT", "THEN") for index in _starts(chart, name)}
    openers.update(index for index, word in enumerate(words) if word.stem in lexicon().verbs)
    numbers, phases = [], []
    number = base = shift = 0
    for index, word in enumerate(words):
        # "Symbols and ids" is one phrase, although a negation stops at its `and`.
        if index in boundaries and (word.text != "and" or index + 1 in openers):
            number += 1
            if word.text != "and":
                shift = _shift(is_earlier=index in earlier, is_later=index in later)
        if index in then:
            base += THEN_STEP
        numbers.append(number)
        phases.append(base + shift)
    lone = [
        span
        for span in chart.get("NONE", ())
        if span.start and words[span.start - 1].text in ":|—(" and words[span.end].text in ".|;,()—"
    ]
    negations = _negations(words, chart, boundaries)
    return Clauses(numbers, negations, _planned(words, chart), phases, chart.get("ABSENT", []), lone)


def _planned(words: list[Word], chart: Chart) -> list[bool]:
    """A word of planning colours its part of the sentence, as far as a semicolon or a `but` on either side."""
    planned = [False] * len(words)
    if cues := _starts(chart, "PLANNED"):
        start = 0
        for end in sorted(_starts(chart, "CONTRAST") | {len(words)}):
            if any(start <= cue < end for cue in cues):
                planned[start:end] = [True] * (end - start)
            start = end
    return planned
