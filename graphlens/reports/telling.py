"""Findings as the explorer and the client's report both tell them, with paths from the project's top."""

from __future__ import annotations

from collections.abc import Iterable

from graphlens.analysis import Analysis
from graphlens.findings import Finding, Step
from graphlens.graph.overview import overview_of
from graphlens.graph.routes import Route, route_of
from graphlens.project.secrets import mask
from graphlens.reports.excerpts import CONTEXT, excerpts, syntax_of
from graphlens.reports.json_v1 import Json, finding_json
from graphlens.reports.mentions import Mentions, Piece
from graphlens.reports.paths import Paths
from graphlens.reports.report import afterwords, story


class Teller:
    def __init__(self, analysis: Analysis, linked: list[Finding]) -> None:
        """A note can link to the findings in `linked`."""
        self.analysis = analysis
        self.overview = overview_of(analysis.graph)
        self.paths = Paths(analysis.project.roots)
        self._mentions = Mentions(linked, analysis.project.taken)
        self._summaries = {(rule.input, rule.name): rule.summary for rule in analysis.rules}

    def route(self, finding: Finding) -> Route:
        return route_of(finding, self.analysis.graph, self.overview)

    def code(self, findings: Iterable[Finding]) -> dict[str, Json]:
        """The lines around each step, by file."""
        shown = excerpts((step for finding in findings for step in finding.steps), self.analysis.lines)
        return {self.paths.file(file): lines for file, lines in shown.items()}

    def finding(self, route: Route) -> Json:
        """The finding's JSON, with its steps grouped into `beats` and its sentences cut into pieces that can link."""
        finding, text = route.finding, self.paths.text
        data = finding_json(finding)
        for spelled_out in ("fix", "question", "remarks", "doubts"):
            del data[spelled_out]
        beats = story(finding, self.analysis.lines)
        return data | {
            "title": text(finding.title),
            "components": [text(name) for name in finding.components],
            "steps": [self._step(step, part) for step, part in zip(finding.steps, route.step_parts, strict=True)],
            "beats": [[finding.steps.index(step) for step in (beat.step, *beat.others)] for beat in beats],
            "afterwords": [
                (label, [self._piece(each) for each in self._mentions.pieces(said, finding) if each.text])
                for label, said in afterwords(finding)
                if label != "mark"
            ],
            "resource": self._label(route.resource),
            "mirror": self._label(route.mirror),
            "summary": self._summaries.get((finding.input, finding.rule), ""),
        }

    def _step(self, step: Step, part: str) -> Json:
        """`holder` is the function or else the part that it lies in, where that says more than its file does."""
        function = self.analysis.graph.text(step.node, "scope") if syntax_of(step.file) in ("ts", "python") else ""
        holder = mask(function) or self._label(part)
        return {
            "role": step.role,
            "file": self.paths.file(step.file),
            "line": step.line,
            "text": self.paths.text(step.text),
            "context": CONTEXT[step.role],
            "holder": "" if holder == step.file.rpartition("/")[2] else holder,
        }

    def _label(self, part: str) -> str:
        return part and self.paths.text(self.overview.parts[part].label)

    def _piece(self, piece: Piece) -> Json:
        if piece.file:
            file = self.paths.file(piece.file)
            spelled = piece.text.replace(piece.file, file)
            return {"text": spelled, "file": file, "line": piece.line}
        return {"text": self.paths.text(piece.text), **({"finding": piece.finding} if piece.finding else {})}
