"""What a reviewer adds to the documents, or takes back, in the settings file."""

from __future__ import annotations

from graphlens.documents.components import Component, Components
from graphlens.documents.flows import Flow
from graphlens.documents.language.frames import frames
from graphlens.documents.model import Section
from graphlens.documents.statements import Statement
from graphlens.documents.structure import make_statement
from graphlens.errors import GraphlensError, nearest
from graphlens.graph.store import Place
from graphlens.project.files import display_name
from graphlens.settings import Settings


class Corrections:
    def __init__(self, settings: Settings) -> None:
        self.given = settings.documents
        self.file = display_name(settings.path or "graphlens.toml")
        self.lines = settings.path.read_text(encoding="utf-8-sig").split("\n") if settings.path else []
        for fact in self.given.facts:
            if fact.says not in frames():
                where = self._place(fact.says)
                raise GraphlensError(
                    f"{where.file}:{where.line}: unknown fact '{fact.says}'{nearest(fact.says, frames())}"
                )

    def _place(self, *words: str) -> Place:
        lines = (number for number, text in enumerate(self.lines, 1) if all(word in text for word in words))
        return Place(self.file, next(lines, 1))

    def name_components(self, components: Components) -> None:
        for name in (name for flow in self.given.flows for name in flow):
            components.add(name, self._place(name))

    def flows(self, components: Components) -> list[Flow]:
        ends = (([components.find(name, self.file) for name in names], names) for names in self.given.flows)
        return [Flow(start, end, self._place(*names), shown="flow") for (start, end), names in ends if start and end]

    def apply(self, statements: list[Statement], components: Components) -> list[Statement]:
        """The statements without those that were misread, and with those that the documents leave out."""
        for fact in self.given.facts:
            named: list[Component] = list(filter(None, [components.find(fact.component, self.file)]))
            if fact.component and not named:
                continue
            if fact.holds:
                text = fact.because or f"stated in {self.file}"
                place, section = self._place(fact.says), Section("", 0)
                added = make_statement(fact.says, place, text, section, *named, about=fact.quantity, traits=fact.traits)
                statements.append(added)
            else:
                statements = [
                    each
                    for each in statements
                    if each.kind != fact.says
                    or not set(named).issubset(each.named)
                    or fact.quote.lower() not in each.text.lower()
                ]
        return statements
