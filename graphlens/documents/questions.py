"""Chooses a document's dozen questions, so that between them they cover as many rules and passages as they can."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from graphlens.documents.signs import Sign, Strength
from graphlens.documents.themes import themes
from graphlens.documents.vocabulary import GUARDS, Guard, Step
from graphlens.documents.weighing import MOST_CITED, MOST_PARTS, Manner, Signs, Weighed, is_question

MOST_QUESTIONS = 12
#: Leads and doubted guards add one question for so many sentences, so that a short note is not buried under them.
SENTENCES_A_QUESTION = 12
#: Lines that are no further apart than this are one place.
ONE_PLACE = 3
#: What a question gains where its fault is common, and loses for each earlier question of its kind.
COMMON_WORTH, REPEAT_COST = 1.0, 1.5
#: What puts the score of a lead on the scale of a step's weight, and what a guard that seems to apply takes off.
LEAD_COST, GUARD_COST = 1.5, 1.0
_ASKING = "These lines only have to do with such a step, so this is a question and no finding."


def choose(file: str, weighed: list[Weighed], signs: Signs, manner: Manner) -> list[Step]:
    """The steps that are guarded or are findings, and then the questions, the likeliest first."""
    asked: list[Weighed] = []
    added: list[Weighed] = []
    room = manner.sentences // SENTENCES_A_QUESTION
    for kind in GUARDS:
        own = [each for each in weighed if each.step.kind == kind]
        guards = [sign for guard in GUARDS[kind] for sign in signs.guards(file, guard) if _is_firm(sign)]
        questions = [each for each in own if is_question(each.step)]
        if room and _is_open(own, guards, manner):
            questions, further = _with_leads(own, signs.within(file, kind, "lead"), guards, manner)
            added += further
        asked += questions
    chosen = [step for step, _ in _in_turn([*asked, *_in_turn(added, asked)[:room]], [])[:MOST_QUESTIONS]]
    return [*_settled(weighed, chosen), *chosen]


def _settled(weighed: list[Weighed], questions: list[Step]) -> list[Step]:
    """The findings, and the guarded steps that have not become questions."""
    reopened = {(step.kind, step.at) for step in questions}
    steps = (step for step, _ in weighed if not is_question(step))
    return [step for step in steps if not _is_guarded(step) or (step.kind, step.at) not in reopened]


def _is_open(own: list[Weighed], guards: list[Sign], manner: Manner) -> bool:
    """Whether there is more to ask of one kind. Plain prose tells of a step once, and the settings are believed."""
    is_told = manner.is_plain and bool(own) and not any(is_question(step) for step, _ in own)
    return not is_told and not any(guard.is_given for guard in guards)


def _with_leads(
    own: list[Weighed], leads: list[Sign], guards: list[Sign], manner: Manner
) -> tuple[list[Weighed], list[Weighed]]:
    """For one kind: its questions, of which the best cites leads too, and the further ones that could be asked."""
    unused = _unused(leads, [step for step, _ in own], guards if manner.is_plain else [])
    questions = sorted((each for each in own if is_question(each.step)), key=lambda each: -each.weight)
    if questions:
        questions[0] = _widened(questions[0], unused)
    # Among fragments a guard is misread as easily as a step is, so it is shown and does not silence the step.
    further = [] if manner.is_plain else [_doubted(each) for each in own if _is_guarded(each.step)]
    if rest := list(islice(unused, MOST_CITED)):
        further.append(_question(rest, guards, manner))
    return questions, further


def _is_firm(guard: Sign) -> bool:
    return guard.role == "guard" and guard.strength >= Strength.TOLD and guard.kind != "total_cap"


def _holds(guard: Guard) -> bool:
    return guard.covers == "this" and guard.kind != "total_cap"


def _is_guarded(step: Step) -> bool:
    return any(map(_holds, step.guards))


def _doubted(guarded: Weighed) -> Weighed:
    guards = tuple(replace(guard, covers="unsure") if _holds(guard) else guard for guard in guarded.step.guards)
    return Weighed(replace(guarded.step, guards=guards), guarded.weight - GUARD_COST)


def _in_turn(candidates: list[Weighed], before: list[Weighed]) -> list[Weighed]:
    """The likeliest first, where a second question of one kind has to be much likelier than a first of another."""
    earlier = Counter(step.kind for step, _ in before)
    ranked = []
    for each in sorted(candidates, key=lambda each: -each.weight):
        kind = each.step.kind
        bonus = COMMON_WORTH if kind in themes() and themes()[kind].is_common else 0
        ranked.append((each.weight + bonus - REPEAT_COST * earlier[kind], each))
        earlier[kind] += 1
    return [each for _, each in sorted(ranked, key=lambda pair: -pair[0])]


def _unused(leads: list[Sign], steps: list[Step], guards: list[Sign]) -> Iterator[Sign]:
    """The leads at places that no step cites and no guard stands at. Each list or paragraph gives one at first."""
    taken = {cite.line for step in steps for cite in (step.at, *step.also_at)}
    taken.update(guard.cite.line for guard in guards if leads and guard.file == leads[0].file)
    blocks: set[int] = set()
    for is_first_round in (True, False):
        for lead in leads:
            line, block = lead.cite.line, lead.passage.block
            is_fresh = not is_first_round or block not in blocks
            if is_fresh and taken.isdisjoint(range(line - ONE_PLACE, line + ONE_PLACE + 1)):
                taken.add(line)
                blocks.add(block)
                yield lead


def _widened(question: Weighed, unused: Iterator[Sign]) -> Weighed:
    """The question, citing the best leads too as far as it has room."""
    step = question.step
    more = (lead.cite for lead in islice(unused, max(0, MOST_CITED - 1 - len(step.also_at))))
    return question._replace(step=replace(step, also_at=(*step.also_at, *more)))


def _question(leads: list[Sign], guards: list[Sign], manner: Manner) -> Weighed:
    """A question about some leads, which shows the nearest guard."""
    first, *others = leads
    nearest = min(
        guards, key=lambda each: (each.file != first.file, abs(each.cite.line - first.cite.line)), default=None
    )
    step = Step(
        first.kind,
        first.cite,
        tuple(dict.fromkeys(each.name for lead in leads for each in lead.named))[:MOST_PARTS],
        harm="money" if manner.moves_money else "work",
        stated=False,
        guards=(Guard(nearest.kind, nearest.cite, "unsure", file=nearest.file),) if nearest else (),
        also_at=tuple(lead.cite for lead in others),
        doubt=_ASKING,
    )
    return Weighed(step, first.support - LEAD_COST - (GUARD_COST if nearest else 0))
