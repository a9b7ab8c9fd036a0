"""Which of the kept answers still stand, and what they tell the readers of source and documents."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from graphlens.documents.asking import check
from graphlens.documents.vocabulary import Reading
from graphlens.findings import Gap
from graphlens.graph.store import Place
from graphlens.project.files import Project
from graphlens.project.lines import Lines
from graphlens.review.file import Answered, Asked, Review
from graphlens.review.passages import Span, Texts
from graphlens.review.replies import Call, Cite
from graphlens.settings import Settings
from graphlens.settings.source import Effect, EffectKind

#: A quote of fewer characters than this could stand on any line.
SHORTEST_QUOTE = 4
#: A quote may run on into so many further lines of its statement.
QUOTE_RUNS_ON = 3


@dataclass(frozen=True)
class Shown:
    """The text of a question, where it is now."""

    texts: Texts
    subject: dict[Span, Span]
    context: dict[Span, Span]

    @cached_property
    def _moves(self) -> dict[tuple[str, int], int]:
        return {
            (then.file, old): new
            for then, now in (self.context | self.subject).items()
            for old, new in zip(then.numbers, now.numbers, strict=True)
        }

    @cached_property
    def places(self) -> set[Place]:
        return {self.texts.place(file, line) for (file, _), line in self._moves.items()}

    def place(self, file: str, line: int) -> Place | None:
        """Where a line of the question is now."""
        return self.texts.place(file, now) if (now := self._moves.get((file, line))) else None

    def bears_out(self, cite: Cite) -> bool:
        """Whether the line was shown, is no comment, and has the quote, whatever the spacing."""
        if not (now := self._moves.get((cite.file, cite.line))):
            return False
        last = min(now + QUOTE_RUNS_ON, len(self.texts.of(cite.file)))
        line, *rest = ("".join(self.texts.masked(cite.file, number).split()) for number in range(now, last + 1))
        quote = "".join(cite.quote.split())
        is_telling = len(quote) >= min(SHORTEST_QUOTE, len(line)) and not is_comment(self.texts.of(cite.file)[now - 1])
        return is_telling and 0 <= "".join([line, *rest]).find(quote) < len(line)


def is_comment(line: str) -> bool:
    text = line.strip()
    return text in ("#", "*") or text.startswith(("# ", "##", "//", "/*", "* ", "*/", '"""'))


def shown_by(asked: Asked, texts: Texts) -> Shown | None:
    """None if any of the question's text has changed."""
    subject, context = texts.locate(asked.text), texts.locate(asked.context)
    if subject is None or context is None:
        return None
    if asked.kind == "document" and list(subject.values()) != [Span(f, 1, len(texts.of(f))) for f in asked.text]:
        return None
    return Shown(texts, subject, context)


class Standing:
    def __init__(self, review: Review, project: Project, lines: Lines) -> None:
        self.review, self.texts = review, Texts(review, project, lines)
        self.fresh: list[tuple[Answered, Shown]] = []
        self.stale: dict[str, Answered] = {}
        #: Those that saw files outside the paths of this run, and so cannot be checked in it.
        self.wider: list[Answered] = []
        #: Whether this run takes in the whole folder of the review file.
        self.is_whole = any(review.path.is_relative_to(root.resolve()) for root in project.roots)
        for name, answered in sorted(review.content.answers.items()):
            asked = answered.asked
            if not (self.is_whole or any(map(self.texts.has, asked.text))):
                continue
            if shown := shown_by(asked, self.texts):
                self.fresh.append((answered, shown))
            elif not self.is_whole and any(map(self._is_elsewhere, (*asked.text, *asked.context))):
                self.wider.append(answered)
            else:
                self.stale[name] = answered

    def _is_elsewhere(self, file: str) -> bool:
        return not self.texts.has(file) and os.path.lexists(self.review.shown(file))

    def readings(self) -> list[Reading]:
        return [
            check(answered.document, self.review.shown(file), self.texts.whole(file), answered.reader).reading
            for answered, _ in self.fresh
            if answered.document
            for file in answered.asked.text
        ]

    @cached_property
    def calls(self) -> list[Call]:
        return [call for answered, shown in self.fresh for call in answered.calls if shown.bears_out(call.at)]

    def declared(self, settings: Settings) -> Settings:
        """The settings with the calls that a reader named. What the settings say of a name holds."""
        own = settings.source
        calls = [call for call in self.calls if call.name not in own.effects and call.name not in own.reads]
        effects: dict[str, EffectKind | Effect] = {
            call.name: Effect(kind=call.effect, failure=call.failure) for call in calls if call.effect
        }
        reads = {call.name: call.read for call in calls if call.read and call.name not in effects}
        source = replace(own, effects=effects | own.effects, reads=reads | own.reads)
        declared = replace(settings, source=source)
        declared.__dict__.update(settings.__dict__)
        return declared

    def gaps(self) -> list[Gap]:
        """An edit must not make a reader's findings vanish into a CLEAN."""
        reason = f"an answer in {self.review.path.name} is stale, so its findings are left out; run `graphlens review`"
        gaps = set()
        for answered in self.stale.values():
            files = {chain.silence.file for chain in answered.chains}
            files.update(answered.asked.text if answered.document and answered.document.steps else ())
            input = "documents" if answered.document else "source"
            gaps |= {Gap(self.review.shown(file), 0, reason, input=input) for file in files if self.texts.has(file)}
        return sorted(gaps)
