"""The flows that a document implies: by the order of its steps, by what a component lists, and by its verbs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from graphlens.documents.components import Component, Mention, stems
from graphlens.documents.flows import Link, way_of
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.sentences import Sentence
from graphlens.graph.store import Place


def _is_passive(component: Component) -> bool:
    """Whether it is a store or an outside service, which the others use."""
    return component.is_resource or component.is_a("PRODUCT") or component.is_a("VENUE")


def _mentions(sentence: Sentence) -> list[Mention]:
    return [each for each in sentence.mentions if sentence.concepts.is_stated(each.span)]


def handovers(sentences: list[Sentence]) -> Iterator[Link]:
    """In numbered steps, or lines that go on with an arrow, the work passes from each named component to the next."""
    for _, group in groupby(sentences, key=lambda each: each.passage.block):
        steps = [each for each in group if each.passage.form in ("item", "code") and not each.passage.aside]
        is_numbered = sum(each.passage.step is not None or each.words[0].text == "→" for each in steps) > 1
        # A numbered list may as well be one of components, or of principles.
        if is_numbered and "PROCEDURE" in steps[0].concepts.context:
            yield from _handovers(steps)


def _handovers(steps: list[Sentence]) -> Iterator[Link]:
    actor = last = None
    for sentence in steps:
        if not (mentions := _mentions(sentence)):
            actor = actor or sentence.subject
            continue
        first, place = mentions[0].component, sentence.place(mentions[0].span)
        if sentence.subject and sentence.subject is not first and not _is_passive(sentence.subject):
            actor = last = sentence.subject
        if _is_passive(first) and actor:
            ends = (first, actor) if way_of(sentence, mentions[0]) == "from" else (actor, first)
            yield Link(*ends, place)
        elif sentence.is_subject(mentions[0]) or sentence.words[0].text == "→":
            before = last if last and (not _is_passive(last) or last.is_a("CONTENDED")) else actor
            yield from [Link(before, first, place)] if before else ()
        last = mentions[-1].component
        actor = next((each.component for each in mentions if not _is_passive(each.component)), actor)


def listed(sentence: Sentence, told: list[Link]) -> Iterator[Link]:
    """What is named under a component's heading or label, as in "Input: X" or "Database: Y", is joined to it."""
    subject, passage = sentence.subject, sentence.passage
    if not subject or passage.aside or passage.form in ("heading", "code") or len(sentence.ends) > 1:
        return
    label = sentence.text.partition(":")[0] if ":" in sentence.text else next(iter(passage.leads), "").rstrip(": ")
    joined = {end for flow in told for end in (flow.start, flow.end)}
    for mention in _mentions(sentence):
        other, place = mention.component, sentence.place(mention.span)
        if other is subject or other in joined:
            continue
        if lexicon().is_all(label, "UPSTREAM") or way_of(sentence, mention) == "from":
            yield Link(other, subject, place)
        elif any(lexicon().is_all(label, concept) for concept in ("DOWNSTREAM", "SENDS_TO")):
            yield Link(subject, other, place)
        elif _is_passive(other) and not _is_passive(subject):
            yield Link(subject, other, place, depends=True)


def _main_ends(sentences: list[Sentence]) -> tuple[list[Component], list[Component], list[Component]]:
    """The brokers, the databases and the venues, each with the most mentioned first."""
    counts = Counter(mention.component for each in sentences for mention in _mentions(each))
    named = [each for each, _ in counts.most_common()]
    brokers = [each for each in named if each.is_a("MESSAGE_BROKER") or each.is_a("EVENT_BUS")]
    databases = [each for each in named if each.is_a("DATABASE_PRODUCT")]
    venues = [each for each in named if _is_outside(each) and each.is_a("MARKETPLACE")]
    return brokers, databases, venues


def unnamed_ends(sentences: list[Sentence]) -> Iterator[Link]:
    """What publishes, consumes, saves or trades with no word on where does so at the main broker, store or venue."""
    brokers, databases, venues = _main_ends(sentences)
    ways = [(brokers, "PUBLISHES", True), (brokers, "CONSUMING", False), (databases, "SAVES", True)]
    for sentence in sentences:
        subject = sentence.subject
        if not subject or _is_passive(subject) or sentence.passage.aside or sentence.passage.form == "heading":
            continue
        if any(_is_passive(each.component) for each in sentence.mentions):
            continue
        is_executing = subject.is_a("EXECUTING")
        for ends, verb, is_outward in [*ways, (venues if is_executing else [], "PLACES_ORDERS", True)]:
            if ends and any(map(sentence.concepts.is_stated, sentence.concepts.chart.get(verb, ()))):
                start, end = (subject, ends[0]) if is_outward else (ends[0], subject)
                yield Link(start, end, Place(sentence.file, sentence.line))


def namesakes(file: str, named: list[Component]) -> Iterator[Link]:
    """`Acme Feed` is fed by Acme, and `Telegram Notifier` sends to Telegram."""
    outside = {stems(each.name)[0]: each for each in reversed(named) if _is_outside(each)}
    for component in named:
        if component.place.file == file and not _is_outside(component) and not component.is_resource:
            for other in filter(None, map(outside.get, stems(component.name)[:-1])):
                if lexicon().ends_with(component.name, "INLET_NAME"):
                    yield Link(other, component, component.place)
                elif lexicon().ends_with(component.name, "OUTLET_NAME"):
                    yield Link(component, other, component.place)


def unfed_workers(file: str, named: list[Component], flows: list[Link]) -> Iterator[Link]:
    """A worker or a consumer that nothing is said to feed takes its work from the one queue that is filled."""
    queues = [each for each in named if each.is_resource and each.is_a("CONTENDED") and not each.is_a("DEAD_LETTERS")]
    queues = [each for each in queues if each.is_a("PRODUCT")] or queues
    fed = {flow.end for flow in flows if flow.start.is_resource}
    is_filled = len(queues) == 1 and any(flow.end is queues[0] for flow in flows)
    for worker in named if is_filled else ():
        if worker not in fed and worker.place.file == file and lexicon().ends_with(worker.name, "WORKER_NAME"):
            yield Link(queues[0], worker, worker.place)


def _is_outside(component: Component) -> bool:
    """Whether it is a known product, or is called an API, as `Acme API` is."""
    return lexicon().is_all(component.name, "PRODUCT") or bool(re.fullmatch(r"\w+ APIs?", component.name))
