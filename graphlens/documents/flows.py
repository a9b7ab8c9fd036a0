"""The flows between components, as drawn in diagrams, written as arrow chains or told in sentences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

from graphlens.documents.components import Component, Components, Mention
from graphlens.documents.diagrams.labels import split_name
from graphlens.documents.language.lexicon import Span, lexicon
from graphlens.documents.model import Arrow, Box, Sketch
from graphlens.documents.naming import chains
from graphlens.documents.sentences import Sentence
from graphlens.graph.store import Place

#: How many boxes that are no components a flow is followed through.
MOST_STEPS_BRIDGED = 12
#: An arrow between two groups that would stand for more flows than this says too little of any one.
MOST_GROUP_FLOWS = 12
MOST_BOXES_GROUPED = 200
LONGEST_STEP = 200
#: How many words may part a verb from the name that is its object.
OBJECT_REACH = 4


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


def _named_in(text: str, file: str, components: Components) -> list[Component]:
    """The component that a text is the name of, or else those that it mentions."""
    if whole := components.find(text, file):
        return [whole]
    return [each.component for each in components.mentions(lexicon().stemmer.words(text[:LONGEST_STEP]), file)]


def _in_box(box: Box, file: str, components: Components) -> list[Component]:
    """The components that a box stands for. A step may say in brackets who takes it."""
    if whole := components.find(box.name, file):
        return [whole]
    takers = (components.find(alias, file) for alias in box.aliases if box.tentative)
    return list(filter(None, takers))[:1] or _named_in(box.name, file, components)


def _members(key: str, sketch: Sketch, file: str, components: Components) -> list[Component]:
    """The components in a layer or a group: the boxes drawn in it, or those that it lists."""
    name = sketch.boxes[key].name
    inside = [box.name for box in sketch.boxes.values() if box.group.rsplit(" / ", 1)[-1] == name]
    if not inside and lexicon().ends_with(name, "GROUPING_NAME"):
        inside = [split_name(remark.text)[0] for remark in sketch.remarks if remark.ends == (key,)]
    inside = [text for text in inside if ":" not in text]
    members = list(dict.fromkeys(each for text in inside for each in _named_in(text, file, components)[:1]))
    # A service is drawn with its own store, which others do not reach.
    return [each for each in members if not each.is_resource] or members


def drawn_flows(file: str, sketch: Sketch, components: Components) -> Iterator[Link]:
    """The arrows of a diagram. One that ends at a mere step is followed on to the next component.

    An arrow at a group stands for one at each member, which says more than the picture does where only some take part.
    """
    if sketch.kind == "states":
        return
    found = {key: _in_box(box, file, components) for key, box in sketch.boxes.items()}
    members = cache(lambda key: _members(key, sketch, file, components))
    leaving: dict[str, list[Arrow]] = {}
    for arrow in sketch.arrows:
        leaving.setdefault(arrow.start, []).append(arrow)
    for arrow in sketch.arrows:
        place, shown = Place(file, arrow.line), "reply" if arrow.reply else sketch.kind
        for key in _reached(arrow, leaving, found) if found[arrow.start] else ():
            start, end = found[arrow.start][-1], found[key][0]
            is_drawn = components.find(sketch.boxes[arrow.start].name, file) and components.find(
                sketch.boxes[key].name, file
            )
            yield Link(start, end, place, arrow.label, shown if is_drawn else "text")
        if len(sketch.boxes) <= MOST_BOXES_GROUPED:
            starts, ends = (members(key) or found[key][:1] for key in (arrow.start, arrow.end))
            if (members(arrow.start) or members(arrow.end)) and len(starts) * len(ends) <= MOST_GROUP_FLOWS:
                yield from (Link(start, end, place) for start, end in product(starts, ends))


def _reached(arrow: Arrow, leaving: dict[str, list[Arrow]], found: dict[str, list[Component]]) -> Iterator[str]:
    waiting, seen = [arrow.end], {arrow.end}
    while waiting:
        if found[key := waiting.pop()]:
            yield key
        elif len(seen) < MOST_STEPS_BRIDGED:
            onward = [each.end for each in leaving.get(key, ()) if each.end not in seen]
            seen.update(onward)
            waiting += onward


def chained_flows(sentence: Sentence, components: Components) -> Iterator[Link]:
    """The flows of `A → B → C`, where each item is a name or a few words with one in them."""
    for chain in chains(sentence.text) if "ARROW" in sentence.concepts.chart else ():
        place = sentence.place(sentence.concepts.chart["ARROW"][0])
        found = [(index, _named_in(chain[index], sentence.file, components)) for index in range(0, len(chain), 2)]
        for (index, starts), (later, ends) in pairwise((index, each) for index, each in found if each):
            is_bare = all(components.find(chain[each], sentence.file) for each in (index, later))
            yield Link(starts[-1], ends[0], place, shown="flow" if is_bare else "text")
            if chain[index + 1][0] in "<↔⇄":
                yield Link(ends[0], starts[-1], place, shown="flow" if is_bare else "text")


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
    if sentence.passage.form not in ("code", "heading") and len(sentence.concepts.chart.get("ARROW", ())) < 2:
        telling = _Telling(sentence)
        for mention in sentence.mentions:
            yield from telling.flows_at(mention)


class _Telling:
    """Goes through a sentence's names in order, since "from A to B and C" gives each its part by those before it."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.verbs = sorted(
            (span, concept)
            for concept in ("SENDS_TO", "TAKES_FROM", "DEPENDS_ON")
            for span in sentence.concepts.chart.get(concept, ())
            if not any(each.span.start <= span.start < each.span.end for each in sentence.mentions)
        )
        self.source: Component | None = None
        self.last: Component | None = None
        self.way = ""

    def flows_at(self, mention: Mention) -> Iterator[Link]:
        sentence, other, place = self.sentence, mention.component, self.sentence.place(mention.span)
        verb, concept = next((each for each in reversed(self.verbs) if each[0].end <= mention.span.start), (None, ""))
        lead = way_of(sentence, mention)
        self.way = self.way if lead in ("and", ",", "or") and self.last else lead
        if not verb or not self._is_object(verb, mention):
            self.source = other if self.way == "from" else None
            return
        actor = sentence.subject_at(Span(verb.start, verb.start))
        is_close = _words_between(sentence, verb, mention) <= OBJECT_REACH or lead != self.way
        pairs = self._ends(actor, other, is_taking=concept == "TAKES_FROM", is_close=is_close)
        if any(span.start == mention.span.end for span in sentence.concepts.chart.get("TO_FETCH", ())):
            pairs.append((other, actor))
        for start, end in pairs:
            if start and end:
                yield Link(start, end, place, depends=concept == "DEPENDS_ON" and start is actor)
        self.last = other if pairs else None

    def _is_object(self, verb: Span, mention: Mention) -> bool:
        clauses = self.sentence.concepts.clauses
        is_unreal = clauses.denies(verb) or clauses.planned[mention.span.start]
        return not is_unreal and (bool(self.last) or not self.sentence.is_subject(mention))

    def _ends(
        self, actor: Component | None, other: Component, *, is_taking: bool, is_close: bool
    ) -> list[tuple[Component | None, Component | None]]:
        if self.way == "from":
            self.source = other
            return [(other, actor)]
        if self.way == "by":
            return [(actor, other) if is_taking else (other, actor)]
        if self.way == "via":
            return [(other, actor)] if is_taking else [(actor, other), (other, self.last)]
        if self.way == "to" or is_close:
            return [(other, actor)] if is_taking and not self.source else [(actor or self.source, other)]
        return []


def _words_between(sentence: Sentence, verb: Span, mention: Mention) -> int:
    """Counted by spaces, so that a path before a file's name is no distance."""
    start, end = (sentence.words[index].offset for index in (verb.end, mention.span.start))
    return len(sentence.text[start : end + 1].split()) - 1


def way_of(sentence: Sentence, mention: Mention) -> str:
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
