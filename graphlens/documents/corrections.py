"""What a reviewer adds to the documents, or takes back, in the settings file."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from graphlens.documents.components import Components
from graphlens.documents.flows import Link
from graphlens.documents.language.lexicon import tables
from graphlens.documents.model import Section
from graphlens.documents.signs import Role, Sign, all_topics, table
from graphlens.documents.structure import Maker
from graphlens.documents.vocabulary import GUARDS, Cite, Guard, Reading, Step
from graphlens.errors import GraphlensError, nearest
from graphlens.graph.store import Place
from graphlens.project.files import Project, display_name
from graphlens.settings.documents import DocumentFact


def _meanings(fact: DocumentFact) -> list[tuple[Role, str]]:
    """The role and the kind of each sign that a fact stands for."""
    [former] = tables("former-names")
    if fact.says in former["sufferers"]:
        return [("suffers", kind) for kind in former["sufferers"][fact.says].split()]
    kinds = former["kinds"].get(fact.says, fact.says).split()
    if fact.says == "Reconciles" and "Recurring" not in fact.traits:
        kinds = ["startup_sync"] if "AtStart" in fact.traits else kinds if fact.holds else [*kinds, "startup_sync"]
    return [("step" if kind in GUARDS else "guard", kind) for kind in kinds]


class Corrections:
    def __init__(self, project: Project) -> None:
        settings = project.settings
        self.given, self.notes = settings.documents, project.coverage.notes
        self.file = display_name(settings.path or "graphlens.toml")
        self.lines = settings.path.read_text(encoding="utf-8-sig").split("\n") if settings.path else []
        [former] = tables("former-names")
        for fact in self.given.facts:
            self._check("fact", fact.says, [*table(), *former["kinds"], *former["sufferers"]])
            for trait in fact.traits:
                self._check("trait", trait, former["traits"].split())
            if fact.quantity:
                self._check("quantity", fact.quantity, [*map(str.lower, all_topics()), *former["quantities"].split()])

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

    def flows(self, components: Components) -> list[Link]:
        ends = (([components.find(name, self.file) for name in names], names) for names in self.given.flows)
        return [Link(start, end, self._place(*names), shown="flow") for (start, end), names in ends if start and end]

    def note_strangers(self, components: Components) -> None:
        for fact in self.given.facts:
            if fact.component and not components.find(fact.component, self.file):
                hint = nearest(fact.component, [each.name for each in components.all()])
                self.notes.append(f"{self._where(fact.component)}: no document names '{fact.component}'{hint}")

    def _facts(self, components: Components, *, holds: bool) -> Iterator[tuple[DocumentFact, Sign]]:
        for fact in self.given.facts:
            component = components.find(fact.component, self.file)
            if fact.holds != holds or (fact.component and not component):
                continue
            line, text = self._place(fact.says).line, fact.because or f"stated in {self.file}"
            for role, kind in _meanings(fact):
                sign = Maker(self.file, Section("", 0)).sign(role, kind, line, text, *filter(None, [component]))
                sign.topics, sign.is_given = [fact.quantity.upper()] if fact.quantity else [], True
                yield fact, sign

    def apply(self, signs: list[Sign], components: Components) -> list[Sign]:
        """The signs that the documents leave out, and theirs without those that were misread."""
        for fact, denied in self._facts(components, holds=False):
            signs = [
                each
                for each in signs
                if each.kind != denied.kind
                or (each.role == "suffers") != (denied.role == "suffers")
                or not _is_meant(fact, denied, each.cite, [part.name for part in each.named])
            ]
        return [*(sign for _, sign in self._facts(components, holds=True)), *signs]

    def amend(self, reading: Reading, components: Components) -> Reading:
        """A second reader's account with the same corrections, since a person's word outranks a model's."""
        steps = list(reading.steps)
        for fact, denied in self._facts(components, holds=False):
            if denied.role != "suffers":
                steps = [_without(fact, denied, step) for step in steps if not _denies(fact, denied, step, step.parts)]
        for fact, given in self._facts(components, holds=True):
            guard = Guard(given.kind, given.cite, file=self.file)
            steps = [
                replace(step, guards=(*step.guards, guard))
                if given.kind in GUARDS[step.kind] and _is_meant(fact, given, step.at, step.parts)
                else step
                for step in steps
            ]
        return replace(reading, steps=tuple(steps))


def _is_meant(fact: DocumentFact, sign: Sign, cite: Cite, parts: Collection[str]) -> bool:
    """Whether a line is about the fact's component and holds its quote, as far as the fact gives them."""
    return all(each.name in parts for each in sign.named) and fact.quote.lower() in cite.quote.lower()


def _denies(fact: DocumentFact, denied: Sign, said: Step | Guard, parts: Collection[str]) -> bool:
    return said.kind == denied.kind and _is_meant(fact, denied, said.at, parts)


def _without(fact: DocumentFact, denied: Sign, step: Step) -> Step:
    return replace(step, guards=tuple(each for each in step.guards if not _denies(fact, denied, each, step.parts)))
