"""Gets answers from a program or a folder, and keeps each one as soon as it has passed its checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from graphlens.review.checking import Checker, Unusable
from graphlens.review.command import Command, Failed
from graphlens.review.file import Answered, Asked
from graphlens.review.folder import replies_in
from graphlens.review.questions import Question, name_of
from graphlens.review.standing import Standing, shown_by

#: If so many questions fail before any is answered, the command is wrong and the rest are not sent.
FAILURES_AT_THE_START = 5


@dataclass(slots=True)
class Collected:
    kept: dict[str, Answered] = field(default_factory=dict)
    #: A question's name, and why it has no answer.
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def is_hopeless(self) -> bool:
        return not self.kept and len(self.failed) >= FAILURES_AT_THE_START


class Collector:
    def __init__(self, standing: Standing, checker: Checker, reader: str, collected: Collected) -> None:
        self._standing, self._checker, self._reader, self._collected = standing, checker, reader, collected
        self._lock = Lock()

    def from_folder(self, folder: Path) -> None:
        for asked, question, reply in replies_in(folder):
            # An answer that was kept in an earlier round may be stale by now. That is no failure.
            if name_of(asked) not in self._standing.review.content.answers or shown_by(asked, self._standing.texts):
                try:
                    self._keep(asked, question, reply)
                except Unusable as error:
                    self._collected.failed[name_of(asked)] = f"the answer was not used: {error}"

    def from_command(
        self, command: Command, questions: Sequence[Question], jobs: int, progress: Callable[[str, int, int], None]
    ) -> None:
        pool = ThreadPoolExecutor(jobs)
        try:
            pending = [pool.submit(self._ask, command, question) for question in questions]
            progress("Asking", 0, len(pending))
            for done, future in enumerate(as_completed(pending), 1):
                future.result()
                progress("Asking", done, len(pending))
        except BaseException:
            command.stopping.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _ask(self, command: Command, question: Question) -> None:
        if self._collected.is_hopeless:
            return
        try:
            try:
                self._keep(question.asked, question.text, command.ask(question.text))
            except Unusable as error:
                again = f"{question.text}\nAn earlier answer could not be used: {error}. Follow the form exactly.\n"
                self._keep(question.asked, question.text, command.ask(again))
        except Unusable as error:
            self._collected.failed[question.name] = f"two answers were not used: {error}"
        except Failed as error:
            self._collected.failed[question.name] = str(error)

    def _keep(self, asked: Asked, question: str, reply: str) -> None:
        with self._lock:
            if not (shown := shown_by(asked, self._standing.texts)):
                raise Unusable("the text has changed since the question was written, or lies outside these paths")
            answered = self._checker.check(reply, question, asked, shown, self._reader)
            with self._standing.review.changing() as content:
                content.answers[name_of(asked)] = self._collected.kept[name_of(asked)] = answered


def drop_replaced(standing: Standing, still_open: Sequence[Question]) -> None:
    """Remove each stale answer about whose files nothing is left to ask."""
    waiting = {file for question in still_open for file in question.asked.text}
    if names := [name for name, answered in standing.stale.items() if waiting.isdisjoint(answered.asked.text)]:
        with standing.review.changing() as content:
            content.answers = {name: each for name, each in content.answers.items() if name not in names}
