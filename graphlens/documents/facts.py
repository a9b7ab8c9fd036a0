"""Writes components, flows and statements into the graph."""

from __future__ import annotations

from graphlens.documents.components import Component, key_of
from graphlens.documents.flows import Flow, Network
from graphlens.documents.language.frames import frames
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.statements import Statement
from graphlens.documents.ties import Ties
from graphlens.graph.store import Graph, Node, Term

LONGEST_QUOTE = 240
MOST_NAMED = 4
#: Traits that a component has by its name, and a flow by its label.
NAME_TRAITS = {
    "GUARD": "Guarding",
    "CLOSING": "Reducing",
    "EXECUTING": "Executing",
    "BYSTANDER": "Bystanding",
    "SUPPLYING": "Supplying",
}
LABEL_TRAITS = {"REDUCING": "Reducing", "EFFECTFUL": "Effectful", "REJECTED": "Rejecting", "REPLY": "Replying"}
_TOWARDS_AN_ACT = frozenset({"passage", "section", "component", "downstream"})


def _traits(text: str, table: dict[str, str]) -> list[Term]:
    return [Term(trait) for concept, trait in table.items() if concept in lexicon().concepts_in(text)]


def _quote(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…"


def _cite(statement: Statement) -> str:
    return f"{statement.place.file}:{statement.place.line}: “{_quote(statement.text)}”"


class Facts:
    def __init__(self, graph: Graph, network: Network, ties: Ties) -> None:
        self.graph, self.network, self.ties = graph, network, ties
        self._ids = {each: Node(f"document:statement:{number}") for number, each in enumerate(ties.statements)}

    def write(self, components: list[Component]) -> None:
        spoken_of = {each for statement in self.ties.statements for each in statement.named}
        spoken_of.update(self.network.leaving, self.network.entering)
        for component in components:
            if component.is_incidental and component not in spoken_of:
                continue
            self.graph.node(
                self._component(component),
                "Resource" if component.is_resource else "Component",
                component.place,
                name=component.name,
                alias=component.aliases,
                input="documents",
                trait=_traits(component.name, NAME_TRAITS),
            )
        for flow in self.network:
            self._write_flow(flow)
        for statement in self.ties.statements:
            self._write_statement(statement)

    def _component(self, component: Component) -> Node:
        return Node(f"document:{key_of(component.name)}")

    def _hop(self, flow: Flow) -> Node:
        return Node(f"document:hop:{key_of(flow.start.name)}:{key_of(flow.end.name)}")

    def _write_flow(self, flow: Flow, *, silent: bool = False) -> None:
        start, end = self._component(flow.start), self._component(flow.end)
        self.graph.edge(start, "uses" if flow.depends else "flowsTo", end, flow.place, silent=silent)
        if flow.end.is_resource and not flow.start.is_resource and flow.shown != "reply":
            self.graph.edge(start, "uses", end, flow.place, silent=silent)
        concepts = lexicon().concepts_in(flow.label)
        self.graph.node(
            self._hop(flow),
            "Hop",
            flow.place,
            text=_quote(f"{flow.start.name} → {flow.end.name}" + (f": {flow.label}" if flow.label else "")),
            component=start,
            hopFrom=start,
            hopTo=end,
            quantity=[name.lower() for name in frames()["Acts"].about if name in concepts],
            trait=[*_traits(flow.label, LABEL_TRAITS), *[Term("Drawn")] * (flow.shown == "flow")],
        )
        self.graph.add(self._hop(flow), trait=None if flow.label else Term("Unlabelled"))

    def _write_statement(self, statement: Statement) -> None:
        node = self.graph.node(
            self._ids[statement],
            "Statement",
            statement.place,
            text=_quote(statement.text),
            scope=statement.passage.section.title,
            component=statement.component and self._component(statement.component),
            mentions=[self._component(each) for each in statement.named[:MOST_NAMED]],
            quantity=statement.quantities,
            trait=[Term(trait) for trait in sorted(statement.traits | ({"Hinted"} if statement.is_hint else set()))],
            rank=statement.rank,
            procedure=f"{statement.place.file}:{statement.passage.procedure}",
            speaker=statement.component.name if statement.component else f"line {statement.passage.line}",
            tiedTo=[self._ids[other] for other in statement.ties],
        )
        self.graph.add(node, **{statement.stance: Term(statement.kind)})
        if statement.first:
            self._write_chain(node, statement, statement.first)
        if (
            statement.kind == "KeepsCopy"
            and statement.stance == "says"
            and statement.component
            and statement.quantities
        ):
            self._write_mirror(statement, statement.component, statement.quantities[0])

    def _write_mirror(self, statement: Statement, component: Component, quantity: str) -> None:
        owner = self._component(component)
        facts = {"name": f"{component.name}'s {quantity}", "quantity": quantity, "input": "documents"}
        mirror = self.graph.node(f"{owner}:{quantity}", "Mirror", statement.place, component=owner, **facts)
        self.graph.edge(owner, "writes", mirror, statement.place)

    def _write_chain(self, node: Node, statement: Statement, first: Statement) -> None:
        """What a finding would cite: the gaps that the document admits, and the way on to the step that acts."""
        safeguards = [other for other in statement.ties if other.frame.role == "safeguard"]
        gaps = [other for other in safeguards if other.stance != "says"]
        claims = [other for other in statement.ties if other.kind.startswith("Claims")]
        act, route = self._consequence(statement)
        self.graph.add(
            node,
            sameAs=self._ids[first],
            evidence=[node, *(self._ids[gap] for gap in gaps)],
            confidence="high" if gaps else "medium",
            consequence=self._ids[act],
            involves=[self._component(each) for each in (*statement.named[:MOST_NAMED], *act.named[:1])],
            remark=[f"It breaks the claim at {_cite(claim)}" for claim in claims[:1]],
        )
        if route:
            self.graph.add(node, route=self.graph.node(f"{node}:route", "Trail", step=list(map(self._hop, route))))
        if statement.frame.role == "hazard" and len(gaps) == len(safeguards):
            self.graph.add(node, remark=self._caveat(statement))
            for flow in route[:1]:
                self._write_flow(flow, silent=True)

    def _consequence(self, statement: Statement) -> tuple[Statement, list[Flow]]:
        """The nearest step that acts on the world, and the flows that lead there."""
        acts = (each for each in self.ties.nearest(statement, "Acts", _TOWARDS_AN_ACT) if each.stance == "says")
        act = next((each for each in acts if each.place != statement.place), statement)
        routes = self.network.routes(statement.component) if statement.component else {}
        return act, next((routes[end] for end in (*act.named, *statement.named) if routes.get(end)), [])

    def _caveat(self, statement: Statement) -> str | None:
        """Says why the safeguard that the document does describe is of no help here."""
        kinds = (kind for kind in statement.frame.ties if frames()[kind].role == "safeguard")
        for kind in list(kinds)[:1]:
            for other in self.ties.nearest(statement, kind, frozenset({"document"})):
                if other.stance == "says" and not other.is_hint:
                    return f"The document describes {other.frame.noun} for another step, at {_cite(other)}"
        return None
