"""States a reading in the graph, whoever made it. `ontologies/vocabulary/documents.ttl` describes the facts."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from graphlens.documents.components import key_of, names_a_check
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.model import Document, Passage, Section
from graphlens.documents.vocabulary import OFFLINE, Cite, Flow, Guard, Part, Reading, Step
from graphlens.documents.wording import term
from graphlens.graph.store import Graph, Node, Place

LONGEST_QUOTE = 240
#: The things that the joins match with the code's effects and mirrors.
QUANTITIES = ("POSITION", "BALANCE", "STOCK", "ORDER", "PAYMENT", "TRADE")
#: A step of these kinds is a finding even where the document does not say what suffers.
SELF_EVIDENT = ("shared_use", "position_limits")
#: Unguarded, a step of these kinds hands something wrong to the next component, with nobody told.
PASSING_ON = (
    *("absorbed_failure", "effect_retry", "redelivery", "twin_state", "cached_input"),
    *("side_path", "shared_use", "shared_return", "twin_producers", "dropped_items"),
)


def state(reading: Reading, document: Document, graph: Graph) -> None:
    """Add a reading's facts to the graph. The document gives the heading and the paragraph of each cited line."""
    _Writer(reading, document, graph).write()


def quantities(text: str) -> list[str]:
    """The quantities that a text speaks of, in its order."""
    chart = lexicon().concepts_in(text)
    return [name.lower() for _, name in sorted((chart[name][0], name) for name in QUANTITIES if name in chart)]


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…"


def _named(step: Step, cite: Cite) -> tuple[str, ...]:
    return tuple(sorted((name for name in step.parts if name in cite.quote), key=cite.quote.index))


class _Writer:
    def __init__(self, reading: Reading, document: Document, graph: Graph) -> None:
        self.reading, self.graph, self.file = reading, graph, reading.file
        self.passages = sorted(document.passages, key=lambda each: each.line)
        self.parts = {part.name: part for part in reading.parts}
        self.leaving: dict[str, dict[str, Flow]] = {}
        for flow in reading.flows:
            self.leaving.setdefault(flow.start, {}).setdefault(flow.end, flow)

    def write(self) -> None:
        reader = "offline" if self.reading.reader == OFFLINE else "second"
        for part in self.reading.parts:
            self._part(part)
        for flow in self.reading.flows:
            self._edge(flow, silent=False)
        for number, step in enumerate(self.reading.steps):
            self._step(self._statement(f"document:{self.file}:{reader}:step:{number}", "Step", step), step)
        for number, promise in enumerate(self.reading.promises):
            self._statement(f"document:{self.file}:{reader}:promise:{number}", "Safeguard", promise)

    def _id(self, name: str) -> Node:
        return Node(f"document:{key_of(name)}")

    def _part(self, part: Part) -> None:
        if self._id(part.name) not in self.graph:
            kind, place = "Resource" if part.is_resource else "Component", Place(part.file or self.file, part.line)
            self.graph.node(self._id(part.name), kind, place, name=part.name, input="documents")
        self.graph.add(self._id(part.name), alias=list(part.aliases), isCheck=names_a_check(part.name) or None)

    def _edge(self, flow: Flow, *, silent: bool) -> None:
        start, end, place = self._id(flow.start), self._id(flow.end), Place(self.file, flow.line)
        self.graph.edge(start, "uses" if flow.depends else "flowsTo", end, place, silent=silent)
        if self.parts[flow.end].is_resource and not self.parts[flow.start].is_resource and not flow.is_reply:
            self.graph.edge(start, "uses", end, place)

    def _hop(self, flow: Flow) -> Node:
        start, end = self._id(flow.start), self._id(flow.end)
        text = _short(f"{flow.start} → {flow.end}: {flow.label}".removesuffix(": "))
        key, place = f"document:{self.file}:{start}:to:{end}", Place(self.file, flow.line)
        return self.graph.node(key, "Hop", place, text=text, component=start, hopFrom=start, hopTo=end)

    def _passage_at(self, line: int) -> Passage:
        index = bisect_right(self.passages, line, key=lambda each: each.line)
        return self.passages[index - 1] if index else Passage("", line, "prose", Section("", 0), line)

    def _cited(self, key: str, kind: str, cite: Cite, parts: tuple[str, ...] = ()) -> Node:
        passage = self._passage_at(cite.line)
        return self.graph.node(
            key,
            kind,
            Place(self.file, cite.line),
            text=_short(cite.quote),
            scope=passage.section.title,
            procedure=f"{self.file}:{passage.procedure}",
            component=self._id(parts[0]) if parts else None,
            mentions=[self._id(name) for name in parts],
        )

    def _statement(self, key: str, kind: str, said: Step | Guard) -> Node:
        node = self._cited(key, kind, said.at, said.parts)
        # That the Position Keeper retries something does not make that thing a position.
        text = said.at.quote
        for name in said.parts:
            text = text.replace(name, " ")
        about = quantities(text) or quantities(self.graph.text(node, "scope"))
        self.graph.add(node, says=term(said.kind), readBy=self.reading.reader, quantity=about)
        return node

    def _step(self, node: Node, step: Step) -> None:
        gaps = [guard for guard in step.guards if guard.covers in ("absent", "planned")]
        held = [guard for guard in step.guards if guard.covers == "this"]
        is_unsure = any(guard.covers == "unsure" for guard in step.guards)
        also = [self._also(f"{node}:also:{index}", step, cite) for index, cite in enumerate(step.also_at)]
        admitted = [self._cited(f"{node}:gap:{index}", "Passage", guard.at) for index, guard in enumerate(gaps)]
        suffers = step.suffers and self._cited(f"{node}:suffers", "Passage", step.suffers, _named(step, step.suffers))
        doubts = list(self._doubts(step))
        route = self._route(step)
        self.graph.add(
            node,
            harm=step.harm,
            guardedBy=[term(guard.kind) for guard in held],
            lacks=[term(guard.kind) for guard in gaps],
            evidence=self.graph.node(f"{node}:evidence", "Trail", step=[node, *admitted, *also]),
            suffers=suffers or node,
            confidence="low" if is_unsure else "high" if gaps and not doubts else "medium",
            doubt=doubts,
            remark=self._remark(step),
            route=self.graph.node(f"{node}:route", "Trail", step=list(map(self._hop, route))) if route else None,
        )
        if step.parts:
            self._show(node, step, route, is_finding=step.harm != "minor" and not held and not doubts)

    def _show(self, node: Node, step: Step, route: list[Flow], *, is_finding: bool) -> None:
        """Add what pictures show of a step: the model that it keeps, and the flows that it crosses in silence."""
        if step.kind == "twin_state" and (quantity := self.graph.text(node, "quantity")):
            self._mirror(node, step, quantity)
        if step.kind in PASSING_ON and is_finding:
            first = step.parts[0]
            for flow in self.leaving.get(first, {}).values() if self.parts[first].is_resource else route[:1]:
                self._edge(flow, silent=True)

    def _also(self, key: str, step: Step, cite: Cite) -> Node:
        """A further line that names a component tells of the step as that component takes it."""
        if named := _named(step, cite):
            return self._statement(key, "Passage", replace(step, at=cite, parts=named))
        return self._cited(key, "Passage", cite)

    def _remark(self, step: Step) -> str | None:
        other = next((guard for guard in step.guards if guard.covers == "other"), None)
        return f"The document describes a safeguard for something else, at {self._quote(other)}" if other else None

    def _quote(self, guard: Guard) -> str:
        return f"{guard.file or self.file}:{guard.at.line}: “{_short(guard.at.quote)}”"

    def _doubts(self, step: Step) -> Iterator[str]:
        if step.doubt:
            yield step.doubt
        elif not step.stated:
            yield "The step is inferred. The document does not describe it in so many words."
        elif not step.suffers and step.kind not in SELF_EVIDENT:
            yield "The document does not say what would suffer."
        for guard in step.guards:
            if guard.covers == "unsure":
                yield f"This safeguard may cover it: {self._quote(guard)}"

    def _route(self, step: Step) -> list[Flow]:
        """The flows from each of a step's components to the next."""
        return [flow for start, end in pairwise(step.parts) if (flow := self.leaving.get(start, {}).get(end))]

    def _mirror(self, node: Node, step: Step, quantity: str) -> None:
        owner, place = self._id(step.parts[0]), Place(self.file, step.at.line)
        facts = {"name": f"{step.parts[0]}'s {quantity}", "quantity": quantity, "input": "documents"}
        mirror = self.graph.node(f"{owner}:{quantity}", "Mirror", place, component=owner, **facts)
        self.graph.edge(owner, "writes", mirror, place)
        self.graph.add(node, mentions=mirror)
