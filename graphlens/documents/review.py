"""From documents to facts: components, then sentences, then flows and statements, then the ties between them."""

from __future__ import annotations

from graphlens.documents import structure
from graphlens.documents.combining import combine
from graphlens.documents.components import Components
from graphlens.documents.corrections import Corrections
from graphlens.documents.facts import Facts
from graphlens.documents.flows import Flow, Network, chained_flows, drawn_flows, tabled_flows, told_flows
from graphlens.documents.model import Document
from graphlens.documents.naming import name_components
from graphlens.documents.parsing import parse
from graphlens.documents.selection import Chosen
from graphlens.documents.sentences import LONGEST_SENTENCE, SentenceReader
from graphlens.documents.statements import Statement, read_statements
from graphlens.documents.stating import state
from graphlens.documents.ties import Ties
from graphlens.documents.vocabulary import OFFLINE, Reading
from graphlens.findings import Gap, Unread
from graphlens.graph.store import Graph
from graphlens.project.files import Project


def review(chosen: list[Chosen], second: dict[str, Reading], project: Project, graph: Graph) -> None:
    documents = [document for each in chosen if (document := parse(each, project))]
    if not documents:
        return
    coverage = project.coverage
    corrections = Corrections(project)
    components = Components(project.settings.aliases, project.settings.documents.not_components)
    for document in documents:
        name_components(document, components)
    corrections.name_components(components)
    components.settle()

    flows, statements = corrections.flows(components), []
    for done, document in enumerate(documents):
        project.progress("documents", done, len(documents))
        found_flows, found_statements = _read(document, components, project)
        flows += found_flows
        statements += [] if document.file in second else found_statements
        if not found_flows and not any(map(_is_substantial, found_statements)):
            _explain_emptiness(document, project, len(documents))
    statements = corrections.apply(statements, components)

    network = Network(flows)
    ties = Ties(statements, network)
    ties.make()
    facts = Facts(graph, network, ties, components.all())
    facts.write()
    for document in documents:
        if reading := second.get(document.file):
            state(combine(Reading(document.file, OFFLINE), reading, components).second, document, graph)
            coverage.followed.add("documents")
    coverage.counts.update(documents=len(documents), components=len(facts.components), statements=len(statements))
    if network.leaving or any(map(_is_substantial, statements)):
        coverage.followed.add("documents")


def _is_substantial(statement: Statement) -> bool:
    return statement.frame.role != "step" and not statement.is_hint


def _read(document: Document, components: Components, project: Project) -> tuple[list[Flow], list[Statement]]:
    flows: list[Flow] = []
    statements = list(structure.of_tables(document))
    for sketch, section in document.sketches:
        drawn = list(drawn_flows(document.file, sketch, components))
        flows += drawn
        statements += structure.of_restarts(document.file, sketch, section)
        if sketch.kind == "states":
            statements += structure.of_states(document.file, sketch, section)
        elif sketch.kind == "flow":
            statements += [*structure.of_fans(drawn, section), *structure.of_rivals(drawn, section)]
            statements += structure.of_steps(document.file, sketch, section)
    reader = SentenceReader(document, components)
    for sentence in reader.read():
        flows += [*chained_flows(sentence, components), *tabled_flows(sentence, components), *told_flows(sentence)]
        statements += read_statements(sentence)
    statements += list(structure.of_consumers(statements, flows))
    statements += structure.of_brokers(flows, reader.everywhere)
    reason = f"a sentence was read as far as its first {LONGEST_SENTENCE} words"
    project.coverage.gaps += [Gap(document.file, line, reason, input="documents") for line in reader.cut]
    return flows, statements


def _explain_emptiness(document: Document, project: Project, among: int) -> None:
    if document.images:
        project.coverage.unread.append(Unread(document.file, document.images[0], "an image, which is not read"))
    if among == 1 and not project.coverage.followed:
        why = "shows its design only as an image" if document.images else "names no components and no flows"
        advice = "Describe them in sentences, or in Mermaid, PlantUML or box art."
        project.coverage.notes.append(f"{document.file} {why}, so there was nothing to follow. {advice}")
