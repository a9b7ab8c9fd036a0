"""The flows between components, as drawn in diagrams, written as arrow chains or told in sentences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from graphlens.documents.components import Component, Components, Mention
from graphlens.documents.diagrams.labels import split_name
from graphlens.documents.language.lexicon import Span, lexicon
from graphlens.documents.model import Arrow, Sketch
from graphlens.documents.naming import chains
from graphlens.documents.sentences import Sentence
from graphlens.graph.store import Place

#: How many boxes that are no components a flow is followed through.
MOST_STEPS_BRIDGED = 12


@dataclass(slots=True, eq=False)
class Link:
    """A flow, with how the document shows it."""

    start: Component
    end: Component
    place: Place
    label: str = ""
    #: The kind of diagram that shows it, or "text".
    shown: str = "text"
    #: The start depends on the end, as a service does on its database.
    depends: bool = False


def drawn_flows(file: str, sketch: Sketch, components: Components) -> Iterator[Link]:
    """The arrows of a diagram. One that ends at a mere step is followed on to the next component."""
    if sketch.kind == "states":
        return
    found = {key: components.find(box.name, file) for key, box in sketch.boxes.items()}
    leaving: dict[str, list[Arrow]] = {}
    for arrow in sketch.arrows:
        leaving.setdefault(arrow.start, []).append(arrow)
    for arrow in sketch.arrows:
        start, waiting, seen = found[arrow.start], [arrow.end], {arrow.end}
        while start and waiting:
            key = waiting.pop()
            if end := found[key]:
                yield Link(start, end, Place(file, arrow.line), arrow.label, "reply" if arrow.reply else sketch.kind)
            elif len(seen) < MOST_STEPS_BRIDGED:
                onward = [each.end for each in leaving.get(key, ()) if each.end not in seen]
                seen.update(onward)
                waiting += onward


def chained_flows(sentence: Sentence, components: Components) -> Iterator[Link]:
    for chain in chains(sentence.text) if "ARROW" in sentence.concepts.chart else ():
        place = sentence.place(sentence.concepts.chart["ARROW"][0])
        found = [(index, components.find(chain[index], sentence.file)) for index in range(0, len(chain), 2)]
        for (index, start), (_, end) in pairwise((index, each) for index, each in found if each):
            yield Link(start, end, place, shown="flow")
            if chain[index + 1][0] in "<↔⇄":
                yield Link(end, start, place, shown="flow")


def tabled_flows(sentence: Sentence, components: Components) -> Iterator[Link]:
    """The flows of a table whose columns name what feeds each row and what it feeds."""
    ends: dict[str, list[Component]] = {"UPSTREAM": [], "DOWNSTREAM": []}
    cells = sentence.passage.cells
    for header, cell in cells:
        for side, found in ends.items():
            if lexicon().is_all(header.replace("(s)", ""), side):
                mentions = components.mentions(lexicon().stemmer.words(cell), sentence.file)
                found += [mention.component for mention in mentions]
    own = components.find(split_name(cells[0][1])[0], sentence.file) if cells else None
    before, after = ends.values()
    pairs = [*product(before, [own]), *product([own], after)] if own and own not in before else product(before, after)
    yield from (Link(start, end, Place(sentence.file, sentence.line)) for start, end in pairs)


def told_flows(sentence: Sentence) -> Iterator[Link]:
    """Each name that a verb of sending, fetching or using leads to, with its preposition giving the direction."""
    chart, clauses = sentence.concepts.chart, sentence.concepts.clauses
    if sentence.passage.form in ("code", "heading") or "ARROW" in chart:
        return
    verbs = sorted(
        (span, concept)
        for concept in ("SENDS_TO", "TAKES_FROM", "DEPENDS_ON")
        for span in chart.get(concept, ())
        if not any(each.span.start <= span.start < each.span.end for each in sentence.mentions)
    )
    source = last = None
    way = ""
    for mention in sentence.mentions:
        start = mention.span.start
        verb, concept = next(((span, name) for span, name in reversed(verbs) if span.end <= start), (None, ""))
        lead = _lead(sentence, mention)
        way = way if lead in ("and", ",", "or") and last else lead
        if not verb and lead == "from" and sentence.passage.term and sentence.subject:
            yield Link(mention.component, sentence.subject, sentence.place(mention.span))  # "Scorer: prices from X"
        if not verb or clauses.denies(verb) or clauses.planned[start] or (sentence.is_subject(mention) and not last):
            source = mention.component if way == "from" else None
            continue
        actor, other = sentence.subject_at(Span(verb.start, verb.start)), mention.component
        pairs: list[tuple[Component | None, Component | None]] = []
        if way == "from":
            pairs, source = [(other, actor)], other
        elif way == "by":
            pairs = [(actor, other) if concept == "TAKES_FROM" else (other, actor)]
        elif way == "via":
            pairs = [(other, actor)] if concept == "TAKES_FROM" else [(actor, other), (other, last)]
        elif way == "to" or _words_between(sentence, verb, mention) <= 2 or lead != way:
            pairs = [(other, actor)] if concept == "TAKES_FROM" and not source else [(actor or source, other)]
        if any(span.start == mention.span.end for span in chart.get("TO_FETCH", ())):
            pairs.append((other, actor))
        for first, second in pairs:
            if first and second:
                yield Link(
                    first, second, sentence.place(mention.span), depends=concept == "DEPENDS_ON" and first is actor
                )
        last = other if pairs else None


def _words_between(sentence: Sentence, verb: Span, mention: Mention) -> int:
    """Counted by spaces, so that a path before a file's name is no distance."""
    start, end = (sentence.words[index].offset for index in (verb.end, mention.span.start))
    return len(sentence.text[start : end + 1].split()) - 1


def _lead(sentence: Sentence, mention: Mention) -> str:
    """The preposition or conjunction before a name, reduced to the direction that it gives."""
    index = mention.span.start - 1
    while index >= 0 and sentence.words[index].text in ("the", "a", "an", "its", "each", "every", "all", ":"):
        index -= 1
    for way in ("from", "by", "via", "to"):
        if any(span.start == index for span in sentence.concepts.chart.get(f"WAY_{way.upper()}", ())):
            return way
    return sentence.words[index].text if index >= 0 else ""


class Network:
    """All flows, one for each pair of components. A drawn flow is preferred to one that is told."""

    def __init__(self, flows: Iterable[Link]) -> None:
        self.leaving: dict[Component, dict[Component, Link]] = {}
        self.entering: dict[Component, dict[Component, Link]] = {}
        #: Every label on the flows from one component to another.
        self.labels: dict[tuple[Component, Component], list[str]] = {}
        for flow in sorted(flows, key=lambda each: each.shown in ("text", "reply")):
            if flow.start is not flow.end:
                self.labels.setdefault((flow.start, flow.end), []).append(flow.label)
                self.leaving.setdefault(flow.start, {}).setdefault(flow.end, flow)
                self.entering.setdefault(flow.end, {}).setdefault(flow.start, flow)

    def __iter__(self) -> Iterator[Link]:
        return (flow for flows in self.leaving.values() for flow in flows.values())

    def downstream(self, start: Component) -> set[Component]:
        """The components that flows lead to from this one, replies apart."""
        found, waiting = set(), [start]
        while waiting:
            for end, flow in self.leaving.get(waiting.pop(), {}).items():
                if end not in found and flow.shown != "reply":
                    found.add(end)
                    waiting.append(end)
        return found
