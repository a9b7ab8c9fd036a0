"""From documents to facts: components, then each document's flows and signs, then its readings."""

from __future__ import annotations

from graphlens.documents.combining import combine
from graphlens.documents.components import Component, Components
from graphlens.documents.corrections import Corrections
from graphlens.documents.model import Document
from graphlens.documents.naming import name_components
from graphlens.documents.offline import Survey, reading_of, survey
from graphlens.documents.parsing import parse
from graphlens.documents.selection import Chosen
from graphlens.documents.sentences import LONGEST_SENTENCE
from graphlens.documents.stating import state
from graphlens.documents.vocabulary import Reading
from graphlens.documents.weighing import Manner, Signs
from graphlens.findings import Coverage, Gap, Unread
from graphlens.graph.store import Graph
from graphlens.project.files import Project

_ADVICE = "the offline reader misses many faults: run `graphlens review`"


def review(chosen: list[Chosen], second: dict[str, Reading], project: Project, graph: Graph) -> None:
    documents = [document for each in chosen if (document := parse(each, project))]
    if not documents:
        return
    coverage, corrections = project.coverage, Corrections(project)
    components = Components(project.settings.aliases, project.settings.documents.not_components)
    for document in documents:
        name_components(document, components)
    corrections.name_components(components)
    components.settle()
    corrections.note_strangers(components)

    is_alone, unreviewed, readings = not coverage.followed, [], []
    for document, offline in _read_offline(documents, components, corrections, project):
        own = [offline]
        if answer := second.get(document.file):
            offline, answer, lowered = combine(offline, answer, components)
            own = [offline, corrections.amend(answer, components)]
            if lowered:
                coverage.counts["lowered"] = coverage.counts.get("lowered", 0) + lowered
        for reading in own:
            state(reading, document, graph)
        readings += own
        if any(each.flows or each.steps or each.promises for each in own):
            coverage.followed.add("documents")
            unreviewed += [] if answer or document not in documents else [document.file]
        elif document in documents:
            _explain_emptiness(document, coverage, is_all=is_alone and len(documents) == 1)
    _own_up(unreviewed, coverage, is_alone=is_alone)
    coverage.counts.update(
        documents=len(documents),
        components=len({part.name for reading in readings for part in reading.parts}),
        statements=sum(len(reading.steps) + len(reading.promises) for reading in readings),
    )


def _read_offline(
    documents: list[Document], components: Components, corrections: Corrections, project: Project
) -> list[tuple[Document, Reading]]:
    """The reading of each document, and last that of the settings, which may add flows and steps."""
    given, surveys = corrections.flows(components), []
    reason = f"a sentence was read as far as its first {LONGEST_SENTENCE} words"
    for done, document in enumerate(documents):
        project.progress("documents", done, len(documents))
        surveys.append(survey(document, components, given))
        project.coverage.gaps += [Gap(document.file, line, reason, input="documents") for line in surveys[-1].cut]
    corrected = corrections.apply([sign for each in surveys for sign in each.signs], components)
    added = [sign for sign in corrected if sign.is_given]
    surveys.append(Survey(corrections.file, given, added, Manner(is_plain=True, is_short=True, moves_money=True), []))
    named: dict[str, list[Component]] = {}
    for component in components.all():
        for file in component.files:
            named.setdefault(file, []).append(component)
    signs = Signs(corrected)
    readings = [reading_of(each, signs, named.get(each.file, [])) for each in surveys]
    return list(zip([*documents, Document(corrections.file)], readings, strict=True))


def _own_up(unreviewed: list[str], coverage: Coverage, *, is_alone: bool) -> None:
    """Where documents are all that there is, the offline reader's silence must not pass for a clean result."""
    if is_alone:
        reason = f"no second reader has read it, and {_ADVICE}"
        coverage.gaps += [Gap(file, 0, reason, input="documents") for file in unreviewed]
    elif unreviewed:
        others = f" and {len(unreviewed) - 1} more" if len(unreviewed) > 1 else ""
        coverage.notes.append(f"No second reader has read {unreviewed[0]}{others}, and {_ADVICE}.")


def _explain_emptiness(document: Document, coverage: Coverage, *, is_all: bool) -> None:
    if document.images:
        coverage.unread.append(Unread(document.file, document.images[0], "an image, which is not read"))
    if is_all:
        why = "shows its design only as an image" if document.images else "names no components and no flows"
        advice = "Describe them in sentences, or in Mermaid, PlantUML or box art."
        coverage.notes.append(f"{document.file} {why}, so there was nothing to follow. {advice}")
