"""Writes components, flows and statements into the graph. `ontologies/vocabulary/documents.ttl` describes the facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice, permutations

from graphlens.documents.components import Component, key_of
from graphlens.documents.flows import Flow, Network
from graphlens.documents.language.frames import frames
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.sentences import heading_concepts
from graphlens.documents.statements import Statement
from graphlens.documents.ties import Ties
from graphlens.graph.store import Graph, Node, Term

LONGEST_QUOTE = 240
MOST_NAMED = 4
#: Traits that a component has by its name, and a flow by its label.
NAME_TRAITS = {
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
    def __init__(self, graph: Graph, network: Network, ties: Ties, components: list[Component]) -> None:
        self.graph, self.network, self.ties = graph, network, ties
        # A guess is worth keeping only beside the hazard that it may answer.
        tied = {other for each in ties.statements for other in each.ties}
        kept = (each for each in ties.statements if each in tied or not each.is_hint)
        self._ids = {each: Node(f"document:statement:{number}") for number, each in enumerate(kept)}
        self._topics: dict[tuple[str, str], str] = {}
        self._told: Counter[tuple[str, str, int]] = Counter()
        for each in ties.statements:
            if each.first and each.quantities:
                self._topics.setdefault((each.place.file, each.kind), each.quantities[0])
        shown = {each for statement in self._ids for each in statement.named}
        shown.update(network.leaving, network.entering)
        self.components = {
            each: Node(f"document:{key_of(each.name)}")
            for each in components
            if each in shown or not each.is_incidental
        }
        self._checked = {key_of(flow.label) for flow in network if flow.end.is_check and flow.label}
        self._guards = {each.place.file: each for each in reversed(self.components) if each.is_check}

    def write(self) -> None:
        for component, node in self.components.items():
            self.graph.node(
                node,
                "Resource" if component.is_resource else "Component",
                component.place,
                name=component.name,
                alias=component.aliases,
                input="documents",
                trait=[*_traits(component.name, NAME_TRAITS), *[Term("Guarding")] * component.is_check],
            )
        for flow in self.network:
            self._write_edge(flow, silent=False)
            self._write_hop(flow)
        for statement in self._ids:
            self._write_statement(statement)

    def _hop(self, flow: Flow) -> Node:
        return Node(f"{self.components[flow.start]}:to:{self.components[flow.end]}")

    def _write_edge(self, flow: Flow, *, silent: bool) -> None:
        start, end = self.components[flow.start], self.components[flow.end]
        self.graph.edge(start, "uses" if flow.depends else "flowsTo", end, flow.place, silent=silent)
        if flow.end.is_resource and not flow.start.is_resource and flow.shown != "reply":
            self.graph.edge(start, "uses", end, flow.place)

    def _write_hop(self, flow: Flow) -> None:
        concepts, labels = lexicon().concepts_in(flow.label), self.network.labels[flow.start, flow.end]
        shape = {
            "Drawn": flow.shown == "flow" or (flow.shown == "sequence" and "ORDER" in concepts),
            "Unlabelled": not flow.label,
            "Checkable": key_of(flow.label) in self._checked,
            "TellsOfRejections": any("REJECTED" in lexicon().concepts_in(label) for label in labels),
        }
        self.graph.node(
            self._hop(flow),
            "Hop",
            flow.place,
            text=_quote(f"{flow.start.name} → {flow.end.name}" + (f": {flow.label}" if flow.label else "")),
            component=self.components[flow.start],
            hopFrom=self.components[flow.start],
            hopTo=self.components[flow.end],
            quantity=[name.lower() for name in frames()["Acts"].about if name in concepts],
            trait=[*_traits(flow.label, LABEL_TRAITS), *(Term(name) for name, holds in shape.items() if holds)],
        )

    def _write_statement(self, statement: Statement) -> None:
        named, passage = statement.named[:MOST_NAMED], statement.passage
        between = (self.network.leaving.get(start, {}).get(end) for start, end in permutations(named, 2))
        marks = {"Hinted": statement.is_hint, "General": statement.is_general}
        traits = statement.traits | {name for name, holds in marks.items() if holds}
        node = self.graph.node(
            self._ids[statement],
            "Statement",
            statement.place,
            text=_quote(statement.text),
            scope=passage.section.title,
            component=self.components[statement.component] if statement.component else None,
            mentions=[self.components[each] for each in named],
            hop=[self._hop(flow) for flow in between if flow],
            quantity=statement.quantities,
            trait=[Term(trait) for trait in sorted(traits)],
            rank=statement.rank,
            procedure=f"{statement.place.file}:{passage.procedure}",
            speaker=statement.component.name if statement.component else f"line {passage.line}",
            tiedTo=[self._ids[other] for other in statement.ties],
        )
        self.graph.add(node, **{statement.stance: Term(statement.kind)})
        if statement.first:
            self._write_chain(node, statement, statement.first)
            if statement.kind == "KeepsCopy" and statement.component and statement.quantities:
                self._write_mirror(node, statement, statement.component)

    def _write_mirror(self, node: Node, statement: Statement, component: Component) -> None:
        owner, quantity = self.components[component], statement.quantities[0]
        facts = {"name": f"{component.name}'s {quantity}", "quantity": quantity, "input": "documents"}
        mirror = self.graph.node(f"{owner}:{quantity}", "Mirror", statement.place, component=owner, **facts)
        self.graph.edge(owner, "writes", mirror, statement.place)
        self.graph.add(node, mentions=mirror)

    def _write_chain(self, node: Node, statement: Statement, first: Statement) -> None:
        """What a finding would cite: the gaps that the document admits, and the way on to the step that acts."""
        safeguards = [other for other in statement.ties if other.frame.role == "safeguard"]
        gaps = [other for other in safeguards if other.is_gap]
        doubts = list(self._doubts(statement, safeguards))
        claims = [other for other in first.ties if other.kind.startswith("Claims")]
        act, route = self._consequence(statement)
        self.graph.add(
            node,
            topic=self._topic(first),
            weakness=self._weakness(statement),
            answeredBy=[Term(other.kind) for other in safeguards if other.stance == "says"],
            lacks=[Term(gap.kind) for gap in gaps],
            evidence=[node, *(self._ids[gap] for gap in gaps)],
            confidence="low" if doubts else "high" if gaps else "medium",
            doubt=doubts,
            consequence=self._ids[act],
            involves=[self.components[each] for each in self._involved(statement, act)],
            remark=[f"It breaks the claim at {_cite(claim)}" for claim in claims[:1]],
        )
        if route:
            self.graph.add(node, route=self.graph.node(f"{node}:route", "Trail", step=list(map(self._hop, route))))
        if statement.frame.role == "hazard" and len(gaps) == len(safeguards):
            self.graph.add(node, remark=self._caveat(first))
            for flow in self._silenced(statement, route):
                self._write_edge(flow, silent=True)

    def _doubts(self, statement: Statement, safeguards: list[Statement]) -> Iterator[str]:
        """Why the hazard may have been misread, or its safeguard missed."""
        if cue := next((other for other in safeguards if other.stance == "suggests"), None):
            yield f"This may be {cue.frame.noun}, in words that are not understood: {_cite(cue)}"
        if statement.is_involved:
            yield "The sentence is too long to be read with confidence."
        if not statement.is_passing or any(other.is_gap for other in safeguards):
            return
        is_message = statement.passage.form == "label" and statement.passage.step is not None
        if statement.frame.needs_sentence and not is_message:
            yield "It is named only in passing, in words that may mean something else."
        elif (remote := self._remote_safeguard(statement, "agreeing")) and remote.frame.is_policy:
            yield f"It is named only in passing, and the document describes {remote.frame.noun} at {_cite(remote)}"

    def _topic(self, first: Statement) -> str:
        """One that names no quantity is taken to be about the first that its kind has in the file."""
        file = first.place.file
        return f"{file} {first.kind} {next(iter(first.quantities), self._topics.get((file, first.kind)))}"

    def _weakness(self, statement: Statement) -> int:
        """Lower for the lines to cite first: whole sentences with a subject, under a fitting heading, one to a list."""
        passage = statement.passage
        block = (statement.place.file, statement.kind, passage.block)
        self._told[block] += 1
        is_in_place = not heading_concepts(passage.section).isdisjoint(("RISK_CONTROL", "FAILURE", "RESTART", "LIMIT"))
        lacks = (not statement.component, not statement.quantities, passage.form != "prose", not is_in_place)
        return sum(lacks) + passage.form.count("code") + 2 * min(self._told[block] - 1, 2)

    def _involved(self, statement: Statement, act: Statement) -> list[Component]:
        """Those that it and its consequence name or, where they are few, also those next to its own."""
        named = dict.fromkeys([*statement.named[:MOST_NAMED], *act.named[:2]])
        # A limit is taken to be applied by the file's first check.
        guard = self._guards.get(statement.place.file) if statement.kind == "LimitsSingly" else None
        centre = guard or statement.component
        # A store that records a retry says nothing of who makes it.
        if centre and len(named) < MOST_NAMED and not (centre.is_resource and statement.kind == "Retries"):
            named[centre] = None
            for beside in (self.network.leaving, self.network.entering):
                others = (each for each in beside.get(centre, ()) if not each.is_a("BYSTANDER"))
                named.update(dict.fromkeys(islice(others, 2)))
        return list(named)[: MOST_NAMED + 1]

    def _silenced(self, statement: Statement, route: list[Flow]) -> list[Flow]:
        """The flows that an unanswered hazard crosses with nobody told. A resource passes it to all that it feeds."""
        needed, component = statement.frame.silent_with, statement.component
        if needed is None or not needed <= statement.traits or not component:
            return []
        return list(self.network.leaving.get(component, {}).values()) if component.is_resource else route[:1]

    def _consequence(self, statement: Statement) -> tuple[Statement, list[Flow]]:
        """The nearest later or downstream step that acts on the world, and the flows that lead there."""
        routes = self.network.routes(statement.component) if statement.component else {}

        def remoteness(act: Statement) -> int | None:
            is_later = act.passage.section is statement.passage.section and act.place > statement.place
            is_onward = bool(act.component and routes.get(act.component))
            is_alike = not {*act.quantities}.isdisjoint(statement.quantities) or len(act.terms & statement.terms) > 1
            return 4 - is_later - is_onward - 2 * is_alike if is_later + is_onward + is_alike else None

        acts = (each for each in self.ties.nearest(statement, "Acts", _TOWARDS_AN_ACT) if each.stance == "says")
        ranked = {
            each: rank for each in acts if each.place != statement.place and (rank := remoteness(each)) is not None
        }
        act = min(ranked, key=ranked.__getitem__, default=statement)
        return act, next((routes[end] for end in (*act.named, *statement.named) if routes.get(end)), [])

    def _caveat(self, statement: Statement) -> str | None:
        """Says that the safeguard which the document does describe is of no help here."""
        other = self._remote_safeguard(statement)
        return f"The document describes {other.frame.noun} for something else, at {_cite(other)}" if other else None

    def _remote_safeguard(self, statement: Statement, *ways: str) -> Statement | None:
        """The hazard's first kind of safeguard, described in its document and not tied to it."""
        kinds = [kind for kind in statement.frame.ties if frames()[kind].role == "safeguard"]
        reach = frozenset({"document", *ways})
        others = (other for kind in kinds[:1] for other in self.ties.nearest(statement, kind, reach))
        return next((each for each in others if each.stance == "says" and each not in statement.ties), None)
