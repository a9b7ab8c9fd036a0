"""Running a review on behalf of the command: analyse, ask, and analyse again with the answers."""

from __future__ import annotations

import signal
from collections.abc import Callable
from pathlib import Path

from graphlens.analysis import Analysis
from graphlens.cli.output import tell
from graphlens.cli.progress import progress_bar
from graphlens.reports.review import Outcome, volume
from graphlens.review.checking import Checker
from graphlens.review.collecting import Collected, Collector, drop_replaced
from graphlens.review.command import Command
from graphlens.review.folder import write_questions
from graphlens.review.questions import Questions
from graphlens.review.standing import Standing


class Reviewing:
    def __init__(self, analyse: Callable[[], Analysis]) -> None:
        self._analyse, self._collected = analyse, Collected()
        self._look()

    def _look(self) -> None:
        found = self._analysis = self._analyse()
        self._standing = Standing(found.review, found.project, found.lines)
        questions = Questions(self._standing, found.findings, found.rules, found.project, found.graph)
        self._open, self._source_lines = questions.open(), questions.source_lines

    def _collector(self, reader: str) -> Collector:
        rules = {rule.name for rule in self._analysis.rules if rule.input == "source"}
        return Collector(self._standing, Checker(self._analysis.graph, rules), reader, self._collected)

    def _settle(self) -> None:
        self._look()
        drop_replaced(self._standing, self._open)

    def read(self, folder: Path, reader: str) -> None:
        self._collector(reader).from_folder(folder)
        self._settle()

    def ask(self, command: Command, reader: str, jobs: int) -> None:
        """Gaps come first, since their answers show further order paths."""
        for ending in (signal.SIGTERM, signal.SIGHUP):  # or the readers, in process groups of their own, would run on
            if signal.getsignal(ending) == signal.SIG_DFL:
                signal.signal(ending, signal.default_int_handler)
        for kinds in (("gap",), ("document", "source")):
            if questions := [each for each in self._open if each.asked.kind in kinds]:
                tell(f"sending {volume(questions)} to {command.name}")
                with progress_bar() as progress:
                    self._collector(reader).from_command(command, questions, jobs, progress)
                self._look()
        drop_replaced(self._standing, self._open)

    def write(self, folder: Path) -> None:
        write_questions(self._open, folder)

    def outcome(self, folder: Path | None) -> Outcome:
        kept, failed = dict(sorted(self._collected.kept.items())), dict(sorted(self._collected.failed.items()))
        return Outcome(self._analysis, kept, failed, self._open, self._source_lines, folder)
