"""The question that a second reader is asked about a document, and the check of its answer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from string import Template
from typing import NamedTuple, TypeVar

import msgspec

from graphlens.documents.vocabulary import GUARDS, Cite, Covers, Flow, Guard, Harm, Part, Reading, Step
from graphlens.documents.wording import meaning
from graphlens.resources import ONTOLOGIES

Item = TypeVar("Item")
#: A quote with fewer letters and digits than this could stand on any line.
SHORTEST_QUOTE = 6
MOST_PARTS = 4


class AnsweredGuard(msgspec.Struct, frozen=True):
    kind: str
    at: tuple[int, str]
    covers: Covers


class AnsweredStep(msgspec.Struct, frozen=True):
    kind: str
    at: tuple[int, str]
    harm: Harm
    stated: bool
    parts: tuple[str, ...] = ()
    suffers: tuple[int, str] | None = None
    guards: tuple[AnsweredGuard, ...] = ()


class Answer(msgspec.Struct, frozen=True):
    """The JSON that `instructions` asks for. It is untrusted until `check` has read it."""

    components: tuple[str, ...]
    flows: tuple[tuple[str, str, int], ...]
    steps: tuple[AnsweredStep, ...]


class Checked(NamedTuple):
    reading: Reading
    #: How many components, flows, steps and guards were left out because the document does not bear them out.
    dropped: int


def instructions() -> str:
    """What to state about a document, and in which form. The document is to follow it, with its lines numbered."""
    steps = [f"- `{kind}`: {meaning(kind)} Guards: {', '.join(guards)}." for kind, guards in GUARDS.items()]
    kinds = dict.fromkeys(guard for guards in GUARDS.values() for guard in guards)
    guards = [f"- `{kind}`: {meaning(kind)}" for kind in kinds]
    template = Template((ONTOLOGIES / "lexicon" / "question.md").read_text(encoding="utf-8"))
    return template.substitute(steps="\n".join(steps), guards="\n".join(guards))


def check(answer: Answer, file: str, text: str, reader: str) -> Checked:
    """The part of an answer that the document's text bears out.

    A name must occur in the text, and a quote on its line, whatever the case, the spacing and the markup.
    """
    checker = _Checker(text)
    parts = checker.keep(map(checker.part, dict.fromkeys(answer.components)))
    flows = checker.keep(checker.flow(*flow) for flow in answer.flows)
    steps = checker.keep(map(checker.step, answer.steps))
    promises = {
        Guard(guard.kind, guard.at, parts=step.parts): None
        for step in steps
        for guard in step.guards
        if guard.covers == "this"
    }
    return Checked(Reading(file, reader, parts, flows, steps, tuple(promises)), checker.dropped)


def letters(text: str) -> str:
    """The letters and digits of a text, in lower case."""
    return re.sub(r"[\W_]+", "", text.casefold())


class _Checker:
    def __init__(self, text: str) -> None:
        self.source = text.split("\n")
        self.lines = list(map(letters, self.source))
        self.names: set[str] = set()
        self.dropped = 0

    def keep(self, items: Iterable[Item | None]) -> tuple[Item, ...]:
        given = list(items)
        self.dropped += given.count(None)
        return tuple(dict.fromkeys(item for item in given if item is not None))

    def part(self, name: str) -> Part | None:
        """A name that wraps inside a drawn box is on no one line, so its words may stand on lines that follow."""
        words = [word for word in map(letters, name.split()) if word]
        if not words:
            return None
        numbered = list(enumerate(self.lines, 1))
        whole = (number for number, line in numbered if "".join(words) in line)
        wrapped = (
            number
            for number, line in numbered
            if words[0] in line and all(word in "".join(self.lines[number - 1 : number + 2]) for word in words)
        )
        if line := next(whole, 0) or next(wrapped, 0):
            self.names.add(name)
            return Part(" ".join(name.split()), line)
        return None

    def flow(self, start: str, end: str, line: int) -> Flow | None:
        is_sound = start != end and {start, end} <= self.names and 1 <= line <= len(self.lines)
        return Flow(start, end, line) if is_sound else None

    def cite(self, at: tuple[int, str]) -> Cite | None:
        line, quote = at
        if not 1 <= line <= len(self.lines):
            return None
        quoted, there = letters(quote), self.lines[line - 1]
        is_there = quoted in there and len(quoted) >= max(1, min(SHORTEST_QUOTE, len(there)))
        if not is_there:
            return None
        # Reports show the document's own words, and never the reader's.
        whole = " ".join(re.sub(r"[*`]", "", self.source[line - 1]).strip("-|#> \t\r").split())
        return Cite(line, next((each for each in re.split(r"(?<=[.!?]) ", whole) if quoted in letters(each)), whole))

    def step(self, step: AnsweredStep) -> Step | None:
        if step.kind not in GUARDS or not (at := self.cite(step.at)):
            return None
        suffers = self.keep([self.cite(step.suffers)] if step.suffers else [])
        guards = self.keep(self.guard(guard, step.kind) for guard in step.guards)
        parts = tuple(name for name in step.parts if name in self.names)[:MOST_PARTS]
        return Step(step.kind, at, parts, next(iter(suffers), None), step.harm, step.stated, guards)

    def guard(self, guard: AnsweredGuard, step: str) -> Guard | None:
        at = self.cite(guard.at)
        return Guard(guard.kind, at, guard.covers) if at and guard.kind in GUARDS[step] else None
