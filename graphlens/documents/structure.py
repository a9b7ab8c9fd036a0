"""Signs that a document gives by its shape: in charts, in a table's columns and in how boxes are joined."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import groupby, islice

from graphlens.documents.components import Component, key_of
from graphlens.documents.diagrams.states import OUTSIDE
from graphlens.documents.flows import Link, Network
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.model import Document, Passage, Section, Sketch
from graphlens.documents.signs import Role, Sign, Strength, all_topics
from graphlens.documents.vocabulary import Cite

#: Producers that can stand in for each other, by the concepts in their names.
ALTERNATIVES = (("PRIMARY_PRODUCER", "STANDBY_NAME"), ("LIVE_PRODUCER", "REPLAYING_NAME"), ("PUSHED", "POLLED"))


def _has(text: str, *concepts: str) -> bool:
    return not lexicon().concepts_in(text).keys().isdisjoint(concepts)


@dataclass(frozen=True, slots=True)
class Maker:
    """Makes signs that no one sentence gives, in one section of one file."""

    file: str
    section: Section

    def sign(
        self, role: Role, kind: str, line: int, text: str, *named: Component, strength: Strength = Strength.SHOWN
    ) -> Sign:
        topics = [topic for topic in all_topics() if _has(text, topic)]
        terms = frozenset(word.stem for word in lexicon().stemmer.words(text) if len(word.stem) > 3)
        passage = Passage(text, line, "label", self.section, line)
        return Sign(role, kind, strength, self.file, Cite(line, text), passage, list(named), topics, terms)


def of_states(make: Maker, sketch: Sketch) -> Iterator[Sign]:
    """Entering a state that blocks work sets a flag, and leaving it for one that does not lifts it."""
    blocking, freeing = _blocking_and_freeing(sketch)
    moves = [arrow for arrow in sketch.arrows if arrow.start != arrow.end]
    dead_ends = blocking - {arrow.start for arrow in moves if arrow.end in freeing}
    for arrow in moves:
        start, end = sketch.boxes[arrow.start], sketch.boxes[arrow.end]
        text = f"{start.name} → {end.name}: {arrow.label}".removesuffix(": ")
        if arrow.end in dead_ends and arrow.start != OUTSIDE and not _has(text, "DELIBERATE"):
            yield make.sign("step", "blocking_flag", arrow.line, text)
        if arrow.start in blocking and arrow.end in freeing:
            yield make.sign("guard", "lifted", arrow.line, text)
        if _has(end.name, "RECONCILE") and (arrow.start == OUTSIDE or _has(start.name, "STARTING")):
            yield make.sign("step", "startup_sync", arrow.line, text)
        elif _has(end.name, "RECONCILE"):
            yield make.sign("guard", "recurring_reconcile", arrow.line, text)


def _blocking_and_freeing(sketch: Sketch) -> tuple[set[str], set[str]]:
    """The states that block work, and those in which it goes on or which lead straight to one."""
    told = {remark.text.split(":")[0] for remark in sketch.remarks if _has(remark.text, "BLOCKS")}
    blocking = {key for key, box in sketch.boxes.items() if key in told or _has(box.name, "BLOCKED")}
    free = {key for key, box in sketch.boxes.items() if not _has(box.name, "FINAL")} - blocking - {OUTSIDE}
    return blocking, free | {arrow.start for arrow in sketch.arrows if arrow.end in free}


def of_charts(make: Maker, sketch: Sketch) -> Iterator[Sign]:
    """An arrow may lead from a failure back to sending or on to recording success, or from working to rebuilding."""
    names = {key: box.name for key, box in sketch.boxes.items()}
    sending = {
        (each.start, each.end)
        for each in sketch.arrows
        if _has(names[each.start], "SUBMIT") and _has(names[each.start], "EFFECTFUL")
    }
    for arrow in sketch.arrows:
        start, end = names[arrow.start], names[arrow.end]
        text = f"{start} → {end}: {arrow.label}".removesuffix(": ")
        is_failure = lexicon().is_all(arrow.label, "FAILURE") or (_has(start, "LOG") and _has(start, "FAILURE"))
        is_refusal = start.endswith("?") and lexicon().is_all(arrow.label, "NONE")
        if (is_failure or is_refusal) and (arrow.end, arrow.start) in sending:
            yield make.sign("step", "effect_retry", arrow.line, text)
        if is_failure and _has(end, "MARK") and not _has(end, "DOUBT", "FAILED_STATE"):
            yield make.sign("step", "absorbed_failure", arrow.line, text)
        if _has(start, "RESUME") and _has(end, "DERIVING") and _has(end, "DERIVED"):
            yield make.sign("step", "early_resume", arrow.line, text)


def of_tables(document: Document) -> Iterator[Sign]:
    """Where each row is an owner, a column of resources is shared if two rows name the same one."""
    for _, group in groupby((each for each in document.passages if each.cells), key=lambda each: each.block):
        rows = list(group)
        if len(rows) < 2 or not lexicon().ends_with(rows[0].cells[0][0], "OWNER"):
            continue
        make = Maker(document.file, rows[0].section)
        for column, (header, first) in enumerate(rows[0].cells[1:], 1):
            cells = [row.cells[column][1] for row in rows]
            is_shared = all(cells) and len(set(cells)) < len(cells) and not _has(first, "OWN")
            if is_shared and _has(f"{header}, {first}", "RESOURCE"):
                yield from (make.sign("step", "shared_use", row.line, row.text) for row in rows[:3])


def _is_owned(component: Component) -> bool:
    """Whether each user, tenant or strategy has one of these."""
    framed = any(_has(group, "EACH_OWNER") for group in component.groups)
    return framed or (component.is_a("OWNER") and len(component.instances) > 1) or component.is_a("EACH_OWNER")


def of_fans(make: Maker, flows: list[Link]) -> Iterator[Sign]:
    """One resource that every owner's box is joined to is shared."""
    seen: set[Component] = set()
    for flow in flows:
        for owned, other in ((flow.start, flow.end), (flow.end, flow.start)):
            is_one = other not in seen and not _is_owned(other) and not other.instances
            if is_one and _is_owned(owned) and _has(other.name, "BUS", "CONTENDED", "LINK", "CACHE_STORE"):
                seen.add(other)
                text = f"every {owned.name} is joined to the one {other.name}"
                strength = Strength.TOLD if other.is_a("CONTENDED") else Strength.HINTED
                yield make.sign("step", "shared_use", flow.place.line, text, other, owned, strength=strength)


def of_rivals(make: Maker, flows: list[Link]) -> Iterator[Sign]:
    """Two producers of one consumer alternate where their names say that one stands in for the other."""
    feeding: dict[Component, list[Link]] = {}
    for flow in flows:
        if not flow.start.is_resource and not flow.start.is_a("BYSTANDER"):
            feeding.setdefault(flow.end, []).append(flow)
    for consumer, incoming in feeding.items():
        for usual, stand_in in ALTERNATIVES:
            other = next((flow for flow in incoming if flow.start.is_a(stand_in)), None)
            one = next((flow for flow in incoming if flow.start.is_a(usual) and not flow.start.is_a(stand_in)), None)
            if one and other:
                text = f"{one.start.name} and {other.start.name} both feed {consumer.name}"
                parts = (other.start, consumer, one.start)
                yield make.sign("step", "twin_producers", other.place.line, text, *parts, strength=Strength.TOLD)


def _is_broker(component: Component) -> bool:
    return component.is_a("MESSAGE_BROKER") or (component.is_resource and component.is_a("BROKERED"))


def of_brokers(make: Maker, network: Network, everywhere: Set[str]) -> Iterator[Sign]:
    """A broker can hand its consumers a message twice, and a service with a database can fail to reach it."""
    is_thorough = {"LONG", "MESSAGE_BROKER", "DATABASE_PRODUCT"} <= everywhere
    for flow in network:
        start, end, line = flow.start, flow.end, flow.place.line
        if flow.depends or flow.shown == "reply" or _is_broker(start) == _is_broker(end):
            continue
        if _is_broker(start) and not end.is_a("BYSTANDER"):
            strength = Strength.TOLD if is_thorough and end.is_a("BOOKS_VALUE") else Strength.HINTED
            yield make.sign("step", "redelivery", line, f"{start.name} feeds {end.name}", end, start, strength=strength)
        elif _is_broker(end) and "DATABASE_PRODUCT" in everywhere and not _has(flow.label, "CONSUMING"):
            stores = islice((each for each in network.leaving[start] if each.is_a("DATABASE")), 1)
            is_keeper = start.is_a("VALUABLE") and start.is_a("SERVICE_NAME") and "EVENT_SOURCED" not in everywhere
            strength = Strength.TOLD if is_thorough and is_keeper else Strength.HINTED
            text = f"{start.name} publishes to {end.name}"
            yield make.sign("step", "dual_write", line, text, start, end, *stores, strength=strength)


def of_rejections(make: Maker, flows: list[Link]) -> Iterator[Sign]:
    """An arrow that carries refusals tells its end of them, and that may be the consumer unless it only keeps them."""
    for flow in flows:
        if _has(flow.label, "REJECTED") and not flow.end.is_resource and not flow.end.is_a("BYSTANDER"):
            strength = Strength.SHOWN if flow.end.is_a("AGGREGATOR") else Strength.LOOSE
            ends = flow.start, flow.end
            yield make.sign("guard", "consumer_told", flow.place.line, _told(flow), *ends, strength=strength)


def _told(flow: Link) -> str:
    return f"{flow.start.name} → {flow.end.name}: {flow.label}".removesuffix(": ")


def of_checks(make: Maker, network: Network) -> Iterator[Sign]:
    """A check stands in the way of some arrows, and another arrow reaches the action without it."""
    for check in (each for each in network.entering if each.is_check):
        for checked, flow in (*_behind(check, network), *_without_asking(check, network)):
            start = flow.start
            is_checked = check in network.leaving.get(start, ()) or any(
                each.is_check for each in network.entering.get(start, ())
            )
            is_exempt = start.is_check or start.is_a("CLOSING") or _has(flow.label, "REDUCING", "REPLY")
            if not is_checked and not is_exempt and flow.end is not check and not flow.end.is_a("BYSTANDER"):
                yield make.sign("step", "side_path", flow.place.line, _told(flow), start, flow.end, check)
                yield make.sign("suffers", "side_path", checked.place.line, _told(checked), check)


def _behind(check: Component, network: Network) -> Iterator[tuple[Link, Link]]:
    """Each arrow out of a check, with the arrows that come in behind it and carry the same kind of thing."""
    labels = {key_of(flow.label) for flow in network.entering[check].values()} - {""}
    for checked in network.leaving.get(check, {}).values():
        if checked.shown not in ("flow", "sequence") or _has(checked.label, "REJECTED"):
            continue
        downstream = network.downstream(checked.end)
        onward = [each for each in network.leaving.get(checked.end, ()) if each.is_a("EXECUTING")]
        for flow in (each for end in (checked.end, *onward) for each in network.entering[end].values()):
            is_direct = flow.end is checked.end and flow.end.is_a("EXECUTING") and flow.shown == "flow"
            is_bare = not flow.label and not _has(flow.start.name, "BYSTANDER", "SUPPLYING")
            acts = _has(flow.label, "EFFECTFUL") and flow.shown in ("flow", "sequence")
            is_alike = acts or (is_direct and (is_bare or key_of(flow.label) in labels))
            if is_alike and flow.start is not checked.end and flow.start not in downstream:
                yield checked, flow


def _without_asking(check: Component, network: Network) -> Iterator[tuple[Link, Link]]:
    """Each arrow to a check from a caller that then acts, with the arrows of others who act in the same way."""
    callers = network.entering[check]
    for caller, asking in callers.items():
        for act in network.leaving[caller].values():
            moved = [name for name in ("ORDER", "PAYMENT", "SHIPMENT") if _has(act.label, name)]
            if not moved or act.end.is_resource or act.end in network.leaving.get(check, ()):
                continue
            for flow in network.entering[act.end].values():
                if _has(flow.label, *moved) and callers.keys().isdisjoint(network.entering.get(flow.start, ())):
                    yield asking, flow
