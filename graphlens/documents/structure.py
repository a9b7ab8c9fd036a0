"""Statements that a document makes by its shape: in charts, in a table's columns and in how boxes are joined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from itertools import groupby, islice

from graphlens.documents.components import Component
from graphlens.documents.diagrams.states import OUTSIDE
from graphlens.documents.flows import Flow
from graphlens.documents.language.frames import frames
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.model import Document, Passage, Section, Sketch
from graphlens.documents.statements import Statement
from graphlens.graph.store import Place

#: Producers that can stand in for each other, by the concepts in their names.
ALTERNATIVES = (("PRIMARY_PRODUCER", "STANDBY_NAME"), ("LIVE_PRODUCER", "REPLAYING_NAME"), ("PUSHED", "POLLED"))


def make_statement(
    kind: str, place: Place, text: str, section: Section, *named: Component, about: str = "", traits: Iterable[str] = ()
) -> Statement:
    """A statement that no one sentence makes. Its quantities and terms are those of the words in `about`."""
    frame, concepts = frames()[kind], lexicon().concepts_in(about)
    return Statement(
        frame,
        place,
        text,
        Passage(text, place.line, "label", section, place.line),
        component=named[0] if named else None,
        named=list(named),
        quantities=[name.lower() for name in frame.about if name in concepts],
        traits=set(traits),
        terms=frozenset(word.stem for word in lexicon().stemmer.words(about)),
    )


def of_states(file: str, sketch: Sketch, section: Section) -> Iterator[Statement]:
    """Entering a state that blocks work sets a latch, and leaving it for one that does not clears it."""
    told = {remark.text.split(":")[0] for remark in sketch.remarks if "BLOCKS" in lexicon().concepts_in(remark.text)}
    blocking = {key for key, box in sketch.boxes.items() if key in told or "BLOCKED" in lexicon().concepts_in(box.name)}
    onward: dict[str, set[str]] = {}
    for arrow in sketch.arrows:
        onward.setdefault(arrow.start, set()).add(arrow.end)
    free = sketch.boxes.keys() - blocking - {OUTSIDE}
    free -= {key for key in free if "FINAL" in lexicon().concepts_in(sketch.boxes[key].name)}
    for arrow in sketch.arrows:
        place, start, end = Place(file, arrow.line), sketch.boxes[arrow.start], sketch.boxes[arrow.end]
        text = f"{start.name} → {end.name}: {arrow.label}".removesuffix(": ")
        if arrow.end in blocking and arrow.start not in (OUTSIDE, arrow.end):
            cause = "Deliberate" if "DELIBERATE" in lexicon().concepts_in(f"{arrow.label}, {end.name}") else "Passing"
            yield make_statement("Latches", place, text, section, about=end.name, traits=[cause, "StopsWork"])
        if "RECONCILE" in lexicon().concepts_in(end.name) and arrow.start != arrow.end:
            is_first = arrow.start == OUTSIDE or "STARTING" in lexicon().concepts_in(start.name)
            timing = "AtStart" if is_first else "Recurring"
            yield make_statement("Reconciles", place, text, section, about=arrow.label, traits=[timing])
        if arrow.start in blocking and (arrow.end in free or free & onward.get(arrow.end, set())):
            yield make_statement("Clears", place, text, section, about=start.name)


def of_steps(file: str, sketch: Sketch, section: Section) -> Iterator[Statement]:
    """In a chart of steps, a failure may lead back to the step that sent, or on to one that records success."""
    concepts = {key: lexicon().concepts_in(box.name) for key, box in sketch.boxes.items()}
    recording = {key for key, found in concepts.items() if "MARK" in found and "FAILED_STATE" not in found}
    sending = {
        (each.start, each.end) for each in sketch.arrows if {"SUBMIT", "EFFECTFUL"} <= concepts[each.start].keys()
    }
    about = ", ".join(box.name for box in list(sketch.boxes.values())[:8])
    traits = ["GoesOn", "Effectful"] if "EFFECTFUL" in lexicon().concepts_in(about) else ["GoesOn"]
    for arrow in sketch.arrows:
        start, end = sketch.boxes[arrow.start], sketch.boxes[arrow.end]
        is_logged = "LOG" in concepts[arrow.start] and "FAILURE" in concepts[arrow.start]
        is_failure = is_logged or lexicon().is_all(arrow.label, "FAILURE")
        is_refusal = start.name.endswith("?") and lexicon().is_all(arrow.label, "NONE")
        if (is_failure or is_refusal) and (arrow.end, arrow.start) in sending:
            text = f"{start.name} {arrow.label} → {end.name}"
            yield make_statement(
                "Retries", Place(file, arrow.line), text, section, about=end.name, traits=["Effectful"]
            )
        if is_failure and arrow.end in recording and "DOUBT" not in concepts[arrow.end]:
            text = f"{start.name} → {end.name}"
            yield make_statement("Absorbs", Place(file, arrow.line), text, section, about=about, traits=traits)


def of_restarts(file: str, sketch: Sketch, section: Section) -> Iterator[Statement]:
    """In a chart of states or steps, an arrow may lead from taking work to rebuilding what that work rests on."""
    for arrow in sketch.arrows:
        start, end = sketch.boxes[arrow.start], sketch.boxes[arrow.end]
        before, after = lexicon().concepts_in(start.name), lexicon().concepts_in(end.name)
        if "RESUME" in before and {"DERIVING", "DERIVED"} <= after.keys():
            place, text = Place(file, arrow.line), f"{start.name} → {end.name}"
            yield make_statement("Rebuilds", place, text, section, about=end.name, traits=["Unawaited"])
            yield make_statement("Resumes", place, text, section)


def of_consumers(statements: list[Statement], flows: list[Flow]) -> Iterator[Statement]:
    """A component that a queue feeds, and that adds to a total, can be handed the same message twice."""
    queues = {flow.end: flow for flow in reversed(flows) if flow.start.is_a("BROKERED") and flow.shown != "reply"}
    for each in statements:
        flow = queues.get(each.component) if each.component else None
        if flow and each.kind == "Accumulates" and each.stance == "says" and "Counting" in each.traits:
            text = f"{flow.start.name} feeds {flow.end.name}: {each.text}"
            yield make_statement("ReceivesPushes", each.place, text, each.passage.section, flow.end, flow.start)


def _is_broker(component: Component) -> bool:
    return component.is_a("MESSAGE_BROKER") or (component.is_resource and component.is_a("BROKERED"))


def of_brokers(flows: list[Flow], everywhere: Set[str]) -> Iterator[Statement]:
    """A service that keeps orders, money or stock is handed repeats by its broker, and can fail to reach it."""
    if not {"LONG", "MESSAGE_BROKER", "DATABASE_PRODUCT"} <= everywhere:
        return
    section = Section("", 0)
    for flow in flows:
        start, end = flow.start, flow.end
        if flow.depends or flow.shown == "reply" or _is_broker(start) == _is_broker(end):
            continue
        if _is_broker(start) and end.is_a("BOOKS_VALUE"):
            yield make_statement("ReceivesPushes", flow.place, f"{start.name} feeds {end.name}", section, end, start)
        is_keeper = start.is_a("VALUABLE") and start.is_a("SERVICE_NAME") and "EVENT_SOURCED" not in everywhere
        if is_keeper and _is_broker(end) and "CONSUMING" not in lexicon().concepts_in(flow.label):
            stores = (each.end for each in flows if each.start is start and each.end.is_a("DATABASE"))
            text = f"{start.name} publishes to {end.name}"
            yield make_statement("Announces", flow.place, text, section, start, end, *islice(stores, 1))


def of_tables(document: Document) -> Iterator[Statement]:
    """Where each row is an owner, a column of resources is shared if two rows name the same one."""
    for _, group in groupby((each for each in document.passages if each.cells), key=lambda each: each.block):
        rows = list(group)
        if len(rows) < 2 or not lexicon().ends_with(rows[0].cells[0][0], "OWNER"):
            continue
        for column, (header, first) in enumerate(rows[0].cells[1:], 1):
            cells = [row.cells[column][1] for row in rows]
            about = first if "RESOURCE" in lexicon().concepts_in(first) else header
            if "RESOURCE" not in lexicon().concepts_in(about) or not all(cells):
                continue
            is_own = len(set(cells)) == len(cells) or "OWN" in lexicon().concepts_in(first)
            for row in rows[:3]:
                kind, place = "Partitions" if is_own else "Shares", Place(document.file, row.line)
                yield make_statement(kind, place, row.text, row.section, about=about, traits={"ByAll", "Contended"})


def _is_owned(component: Component) -> bool:
    """Whether each user, tenant or strategy has one of these."""
    framed = any("EACH_OWNER" in lexicon().concepts_in(group) for group in component.groups)
    return framed or (component.is_a("OWNER") and len(component.instances) > 1) or component.is_a("EACH_OWNER")


def of_fans(flows: list[Flow], section: Section) -> Iterator[Statement]:
    """One resource that every owner's box is joined to is shared."""
    seen: set[Component] = set()
    for owned, other in (ends for flow in flows for ends in ((flow.start, flow.end), (flow.end, flow.start))):
        is_resource = any(map(other.is_a, ("BUS", "CONTENDED", "LINK", "CACHE_STORE")))
        if is_resource and other not in seen and _is_owned(owned) and not _is_owned(other) and not other.instances:
            seen.add(other)
            text = f"every {owned.name} is joined to the one {other.name}"
            traits = {"ByAll", "Contended"} if other.is_a("CONTENDED") else {"ByAll"}
            yield make_statement("Shares", other.place, text, section, other, owned, about=other.name, traits=traits)


def of_rivals(flows: list[Flow], section: Section) -> Iterator[Statement]:
    """Two producers of one consumer alternate where their names say that one stands in for the other."""
    feeding: dict[Component, list[Flow]] = {}
    for flow in flows:
        if not flow.start.is_resource and not flow.start.is_a("BYSTANDER"):
            feeding.setdefault(flow.end, []).append(flow)
    for consumer, incoming in feeding.items():
        for usual, stand_in in ALTERNATIVES:
            other = next((flow for flow in incoming if flow.start.is_a(stand_in)), None)
            one = next((flow for flow in incoming if flow.start.is_a(usual) and not flow.start.is_a(stand_in)), None)
            if one and other:
                text = f"{one.start.name} and {other.start.name} both feed {consumer.name}"
                yield make_statement("Alternates", other.place, text, section, other.start, one.start, consumer)
