"""The questions that no standing answer covers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from graphlens.documents import asking, selection
from graphlens.findings import BUILT_IN, Coverage, Finding, Step
from graphlens.graph.store import Graph
from graphlens.project.files import Project
from graphlens.project.secrets import mask
from graphlens.review import wording
from graphlens.review.chains import is_claimed, own_steps
from graphlens.review.file import Asked, Claim
from graphlens.review.functions import Functions
from graphlens.review.passages import Span
from graphlens.review.pieces import Piece, cut
from graphlens.review.planning import LARGEST_SUBJECT, Bundle, Plan, signs, size_of
from graphlens.review.standing import Standing
from graphlens.rules.catalog import Rule
from graphlens.rules.fingerprints import digest
from graphlens.source.selection import JAVASCRIPT, PYTHON, TYPESCRIPT

_DOCUMENTS = (*selection.PROSE, *selection.DIAGRAMS, ".txt", ".text", "")


@dataclass(frozen=True, slots=True)
class Question:
    asked: Asked
    text: str
    #: How many lines of the project it shows, less blank ones.
    size: int

    @property
    def name(self) -> str:
        return name_of(self.asked)


def name_of(asked: Asked) -> str:
    return f"{asked.kind}-{digest(msgspec.json.encode(asked, order='sorted').decode())[:10]}"


class Questions:
    def __init__(
        self, standing: Standing, findings: Sequence[Finding], rules: Sequence[Rule], project: Project, graph: Graph
    ) -> None:
        self._standing, self._project, self._graph = standing, project, graph
        self._texts, self._review = standing.texts, standing.review
        self._rules = [each for each in rules if each.input == "source" and each.name not in project.coverage.rules_off]
        self._findings = [each for each in findings if each.input == "source" and BUILT_IN in each.readers]
        source = (*PYTHON, *TYPESCRIPT, *JAVASCRIPT)
        files = [self._review.stored(each.name) for each in project.files if each.suffix in source]
        files = [file for file in files if self._review.shown(file) in project.taken]
        self._pieces = cut(files, Functions(graph), self._review, self._texts)
        self._holder = {(each.span.file, number): each for each in self._pieces for number in each.span.numbers}
        #: Less blank ones.
        self.source_lines = sum(1 for file in files for line in self._texts.of(file) if line)

    def open(self) -> list[Question]:
        return [*self._on_gaps(), *self._on_documents(), *self._on_source()]

    def _unanswered(self, kind: str, pieces: Iterable[Piece]) -> list[Piece]:
        spans = (
            span for each, shown in self._standing.fresh if each.asked.kind == kind for span in shown.subject.values()
        )
        seen = {(span.file, number) for span in spans for number in span.numbers}
        return [each for each in pieces if any((each.span.file, number) not in seen for number in each.span.numbers)]

    def _on_documents(self) -> Iterator[Question]:
        project, texts = self._project, self._texts
        answered = {file for each, _ in self._standing.fresh if each.document for file in each.asked.text}
        others = {file.name for file in project.files if file.suffix not in _DOCUMENTS}
        for chosen in selection.choose_documents(replace(project, taken=others, coverage=Coverage())):
            file = self._review.stored(chosen.file.name)
            if chosen.file.name in project.taken and file not in answered and any(lines := texts.of(file)):
                numbers = [number for number, line in enumerate(lines, 1) if line]
                whole = {Span(file, 1, len(lines)): numbers}
                text = wording.question_text(asking.instructions(), wording.listing(whole, {}, texts))
                yield Question(Asked("document", texts.passages(whole)), text, len(numbers))

    def _files_with_gaps(self) -> set[str]:
        """Only a gap that a declaration would close counts. One that has no file may be in any request."""
        gaps = [gap for gap in self._project.coverage.gaps if gap.input == "source" and gap.declaration]
        files = {self._review.stored(gap.file) for gap in gaps if gap.file}
        if any(not gap.file for gap in gaps):
            files |= {each.span.file for each in self._pieces if signs()["requests"].pattern.search(each.text)}
        return files

    def _on_gaps(self) -> Iterator[Question]:
        files = self._files_with_gaps()
        wanted = self._unanswered("gap", (each for each in self._pieces if each.span.file in files and each.is_code))
        batches: list[list[Piece]] = []
        for piece in wanted:
            if not batches or size_of(batches[-1]) + piece.size > LARGEST_SUBJECT:
                batches.append([])
            batches[-1].append(piece)
        for batch in batches:
            shown = {piece.span.file for piece in batch}
            heads = [each for each in self._pieces if each.span.file in shown and (each.is_class or each.is_import)]
            material = wording.listing(_spans(batch), _spans(heads), self._texts)
            asked = Asked("gap", self._passages(batch), self._passages(heads))
            yield Question(asked, wording.question_text(wording.on_gap(), material), size_of([*batch, *heads]))

    def _on_source(self) -> Iterator[Question]:
        """A finding is judged in the question about the piece that holds its silence."""
        homes = [(each, piece) for each in self._findings if (piece := self._piece(each.step("silence")))]
        plan = Plan(self._pieces, self.source_lines, {piece for _, piece in homes})
        unjudged = [(finding, piece) for finding, piece in homes if not self._was_claimed(finding)]
        needs: dict[Piece, list[Piece]] = {}
        for finding, piece in unjudged:
            needs.setdefault(piece, []).extend(each for step in _to_judge(finding) if (each := self._piece(step)))
        wanted = {*self._unanswered("source", plan.chosen), *needs}
        instructions = wording.on_source(self._rules)
        for bundle in plan.bundles([piece for piece in plan.chosen if piece in wanted], needs):
            claimed = [finding for finding, piece in unjudged if piece in bundle.subject]
            claimed.sort(key=lambda each: (each.step("silence").file, each.step("silence").line, each.rule))
            claims = tuple(Claim(each.rule, *self._where(each.step("silence"))) for each in claimed)
            asked = Asked("source", self._passages(bundle.subject), self._passages(bundle.context), claims)
            text = wording.question_text(instructions, self._material(bundle, claimed))
            yield Question(asked, text, size_of([*bundle.subject, *bundle.context]))

    def _was_claimed(self, finding: Finding) -> bool:
        """One with an impact that no piece holds cannot be shown whole, so asking again would be in vain."""
        if not all(self._piece(step) for step in own_steps(finding) if step.role == "impact"):
            return True
        fresh = self._standing.fresh
        return any(is_claimed(finding, claim, shown) for each, shown in fresh for claim in each.asked.claims)

    def _material(self, bundle: Bundle, claimed: list[Finding]) -> Iterator[str]:
        yield from wording.listing(_spans(bundle.subject), _spans(bundle.context), self._texts)
        if calls := sorted(set(self._outside_calls([*bundle.subject, *bundle.context]))):
            yield from ("", "=== Effects and reads that the program recognised. There may be more.")
            yield from (f"{file}:{line} {kind}" for file, line, kind in calls)
        for number, finding in enumerate(claimed, 1):
            yield from ("", f"=== CLAIM {number}: {finding.rule}: {finding.title}")
            for step in filter(self._piece, _to_judge(finding)):
                file, line = self._where(step)
                yield f"{step.role} {file}:{line}: {step.text}"

    def _outside_calls(self, pieces: list[Piece]) -> Iterator[tuple[str, int, str]]:
        graph = self._graph
        for node in (node for piece in pieces for each in piece.functions for node in graph.links(each.node, "makes")):
            if place := graph.place(node):
                kind = "read" if "Read" in graph.values(node, "type") else "effect"
                yield self._review.stored(place.file), place.line, mask(f"{kind} {graph.text(node, 'name')}".strip())

    def _where(self, step: Step) -> tuple[str, int]:
        return self._review.stored(step.file), step.line

    def _piece(self, step: Step) -> Piece | None:
        return self._holder.get(self._where(step))

    def _passages(self, pieces: Iterable[Piece]) -> dict[str, tuple[str, ...]]:
        return self._texts.passages(_spans(pieces))


def _spans(pieces: Iterable[Piece]) -> wording.Excerpts:
    return {piece.span: piece.telling for piece in pieces}


def _to_judge(finding: Finding) -> list[Step]:
    later = (step for step in own_steps(finding) if step.role in ("via", "impact"))
    return [finding.step("origin"), finding.step("silence"), *later]
