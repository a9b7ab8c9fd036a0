"""Statements that a document makes by its shape: in state diagrams, in a table's columns and in how boxes are joined."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from graphlens.documents.components import Component
from graphlens.documents.diagrams.states import OUTSIDE
from graphlens.documents.flows import Flow
from graphlens.documents.language.frames import frames
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.model import Document, Passage, Section, Sketch
from graphlens.documents.statements import Statement
from graphlens.graph.store import Place

#: Producers that can stand in for each other, by the concepts in their names.
ALTERNATIVES = (("PRIMARY", "STANDBY"), ("LIVE", "REPLAYED"))


def make_statement(kind: str, place: Place, text: str, section: Section, *named: Component, about: str) -> Statement:
    """A statement that no one sentence makes. Its quantities are those of the words in `about`."""
    frame, concepts = frames()[kind], lexicon().concepts_in(about)
    return Statement(
        frame,
        place,
        text,
        Passage(text, place.line, "label", section, place.line),
        component=named[0] if named else None,
        named=list(named),
        quantities=[name.lower() for name in frame.about if name in concepts],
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
            latch = make_statement("Latches", place, text, section, about=end.name)
            cause = lexicon().concepts_in(f"{arrow.label}, {end.name}")
            latch.traits = {"Deliberate"} if "DELIBERATE" in cause else {"Passing"}
            yield latch
        if arrow.start in blocking and (arrow.end in free or free & onward.get(arrow.end, set())):
            yield make_statement("Clears", place, text, section, about=start.name)


def of_tables(document: Document) -> Iterator[Statement]:
    """Where each row is an owner, a column of resources is shared if two rows name the same one."""
    for _, group in groupby((each for each in document.passages if each.cells), key=lambda each: each.block):
        rows = list(group)
        if len(rows) < 2 or not lexicon().ends_with(rows[0].cells[0][0], "OWNER"):
            continue
        for column, (header, _) in enumerate(rows[0].cells[1:], 1):
            cells = [row.cells[column][1] for row in rows]
            if "RESOURCE" not in lexicon().concepts_in(f"{header}, {cells[0]}") or not all(cells):
                continue
            is_own = len(set(cells)) == len(cells) or "OWN" in lexicon().concepts_in(cells[0])
            for row, cell in list(zip(rows, cells, strict=True))[:3]:
                place, about = Place(document.file, row.line), f"{header}, {cell}"
                statement = make_statement(
                    "Partitions" if is_own else "Shares", place, row.text, row.section, about=about
                )
                statement.traits = {"ByAll"}
                yield statement


def _is_owned(component: Component) -> bool:
    """Whether each user, tenant or strategy has one of these."""
    framed = any("EACH_OWNER" in lexicon().concepts_in(group) for group in component.groups)
    return framed or (component.is_a("OWNER") and len(component.instances) > 1) or component.is_a("EACH_OWNER")


def of_flows(flows: list[Flow], section: Section) -> Iterator[Statement]:
    """One resource that every owner's box is joined to is shared. Two like producers of one consumer alternate."""
    seen: set[Component] = set()
    feeding: dict[Component, list[Flow]] = {}
    for flow in flows:
        feeding.setdefault(flow.end, []).append(flow)
        for owned, other in ((flow.start, flow.end), (flow.end, flow.start)):
            is_common = not _is_owned(other) and not other.instances and (other.stores or other.is_a("RESOURCE"))
            if _is_owned(owned) and is_common and other not in seen:
                seen.add(other)
                text = f"every {owned.name} is joined to the one {other.name}"
                statement = make_statement("Shares", flow.place, text, section, other, owned, about=other.name)
                statement.traits = {"ByAll", "Drawn"}
                yield statement
    for consumer, incoming in feeding.items():
        for concepts in ALTERNATIVES:
            one, other = (next((f for f in incoming if f.start.is_a(name)), None) for name in concepts)
            if one and other and one.start is not other.start and not (one.start.stores or other.start.stores):
                text = f"{one.start.name} and {other.start.name} both feed {consumer.name}"
                yield make_statement(
                    "Alternates", other.place, text, section, other.start, one.start, consumer, about=""
                )
