"""What a reviewer adds to the documents, or takes back, in the settings file."""

from __future__ import annotations

from collections.abc import Collection

from graphlens.documents.components import Components
from graphlens.documents.flows import Flow
from graphlens.documents.language.frames import frames
from graphlens.documents.model import Section
from graphlens.documents.statements import Statement
from graphlens.documents.structure import make_statement
from graphlens.errors import GraphlensError, nearest
from graphlens.graph.store import Place
from graphlens.project.files import Project, display_name
from graphlens.settings.documents import DocumentFact


class Corrections:
    def __init__(self, project: Project) -> None:
        settings = project.settings
        self.given, self.notes = settings.documents, project.coverage.notes
        self.file = display_name(settings.path or "graphlens.toml")
        self.lines = settings.path.read_text(encoding="utf-8-sig").split("\n") if settings.path else []
        for fact in self.given.facts:
            self._check("fact", fact.says, frames())
            for trait in fact.traits:
                self._check(f"trait of {fact.says}", trait, frames()[fact.says].traits)
            if fact.quantity:
                self._check("quantity", fact.quantity, [each.lower() for each in frames()[fact.says].about])

    def _check(self, what: str, word: str, known: Collection[str]) -> None:
        if word not in known:
            raise GraphlensError(f"{self._where(word)}: unknown {what} '{word}'{nearest(word, known)}")

    def _place(self, *words: str) -> Place:
        lines = (number for number, text in enumerate(self.lines, 1) if all(word in text for word in words))
        return Place(self.file, next(lines, 1))

    def _where(self, word: str) -> str:
        return f"{self.file}:{self._place(word).line}"

    def name_components(self, components: Components) -> None:
        for name in (name for flow in self.given.flows for name in flow):
            components.add(name, self._place(name))

    def flows(self, components: Components) -> list[Flow]:
        ends = (([components.find(name, self.file) for name in names], names) for names in self.given.flows)
        return [Flow(start, end, self._place(*names), shown="flow") for (start, end), names in ends if start and end]

    def apply(self, statements: list[Statement], components: Components) -> list[Statement]:
        """The statements without those that were misread, and with those that the documents leave out."""
        for fact in self.given.facts:
            component = components.find(fact.component, self.file)
            if fact.component and not component:
                hint = nearest(fact.component, [each.name for each in components.all()])
                self.notes.append(f"{self._where(fact.component)}: no document names '{fact.component}'{hint}")
            elif fact.holds:
                added = self._statement(fact)
                added.component, added.named = component, [component] if component else []
                statements.append(added)
            else:
                statements = [
                    each
                    for each in statements
                    if each.kind != fact.says
                    or (component and component not in each.named)
                    or fact.quote.lower() not in each.text.lower()
                ]
        return statements

    def _statement(self, fact: DocumentFact) -> Statement:
        text = fact.because or f"stated in {self.file}"
        statement = make_statement(fact.says, self._place(fact.says), text, Section("", 0), traits=fact.traits)
        statement.quantities, statement.is_given = [fact.quantity] * bool(fact.quantity), True
        return statement
