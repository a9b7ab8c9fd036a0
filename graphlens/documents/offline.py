"""The offline reader: the flows and signs of one document, and the reading that they amount to."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.documents import implied, structure
from graphlens.documents.components import Component, Components
from graphlens.documents.flows import Link, Network, chained_flows, drawn_flows, tabled_flows, told_flows
from graphlens.documents.model import Document, Section
from graphlens.documents.questions import choose
from graphlens.documents.sentences import SentenceReader
from graphlens.documents.signs import Sign
from graphlens.documents.spotting import spot
from graphlens.documents.themes import leads
from graphlens.documents.vocabulary import OFFLINE, Flow, Part, Reading
from graphlens.documents.weighing import Manner, Signs, promises, weigh

_MONEY = ("ORDER", "PAYMENT", "TRADE", "POSITION", "BALANCE")


@dataclass(frozen=True, slots=True)
class Survey:
    """What one file shows by itself."""

    file: str
    flows: list[Link]
    signs: list[Sign]
    manner: Manner
    #: The line of each sentence that was cut short.
    cut: list[int]


def survey(document: Document, components: Components, given: list[Link]) -> Survey:
    """`given` are the flows that the settings add."""
    flows: list[Link] = []
    signs = list(structure.of_tables(document))
    for sketch, section in document.sketches:
        make, drawn = structure.Maker(document.file, section), list(drawn_flows(document.file, sketch, components))
        flows += drawn
        signs += [*structure.of_charts(make, sketch), *structure.of_rejections(make, drawn)]
        if sketch.kind == "states":
            signs += structure.of_states(make, sketch)
        elif sketch.kind == "flow":
            signs += [*structure.of_fans(make, drawn), *structure.of_rivals(make, drawn)]
    reader = SentenceReader(document, components)
    sentences = reader.read()
    for sentence in sentences:
        told = [*chained_flows(sentence, components), *tabled_flows(sentence, components), *told_flows(sentence)]
        flows += [*told, *implied.listed(sentence, told)]
    flows += [*implied.handovers(sentences), *implied.unnamed_ends(sentences)]
    named = components.in_file(document.file)
    flows += [*implied.namesakes(document.file, named), *implied.unfed_workers(document.file, named, flows)]
    make = structure.Maker(document.file, Section("", 0))
    signs += [*spot(sentences), *leads(sentences), *structure.of_brokers(make, Network(flows), reader.everywhere)]
    own_lines = {flow.place.line for flow in flows}
    signs += (sign for sign in structure.of_checks(make, Network([*flows, *given])) if sign.cite.line in own_lines)
    moves_money = not reader.everywhere.isdisjoint(_MONEY)
    manner = Manner(reader.is_plain(), "LONG" not in reader.everywhere, moves_money, len(sentences))
    return Survey(document.file, flows, signs, manner, reader.cut)


def reading_of(found: Survey, signs: Signs, components: list[Component]) -> Reading:
    """`components` are those that the file names. One named only in passing is kept if it plays a part."""
    network = Network(found.flows)
    steps = choose(found.file, weigh(found.file, signs, network, found.manner), signs, found.manner)
    promised = promises(found.file, signs)
    named = {name for step in steps for name in step.parts} | {name for each in promised for name in each.parts}
    joined = [*network.leaving, *network.entering]
    mentioned = (part for sign in found.signs for part in sign.named)
    shown = [each for each in components if not each.is_incidental]
    shown += [*joined, *(each for each in [*components, *mentioned] if each.name in named)]
    parts = [
        Part(each.name, each.place.line, tuple(each.aliases), each.is_resource, each.place.file)
        for each in dict.fromkeys(shown)
    ]
    flows = [
        Flow(each.start.name, each.end.name, each.place.line, each.label, each.depends, each.shown == "reply")
        for each in network
    ]
    return Reading(found.file, OFFLINE, tuple(parts), tuple(flows), tuple(steps), tuple(promised))
