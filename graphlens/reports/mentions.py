"""Finds the lines and the other findings that a note speaks of, so that a page can link to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphlens.findings import Finding

_PLACE = r"(?P<file>[\w@./-]+\.\w+):(?P<line>\d+)"


class Piece(NamedTuple):
    """A stretch of a note, with the fingerprint or the line that it names, if any."""

    text: str
    finding: str = ""
    file: str = ""
    line: int = 0


class Mentions:
    def __init__(self, findings: Sequence[Finding], files: Iterable[str]) -> None:
        self._titled: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            self._titled[finding.title].append(finding)
        self._named: dict[str, list[str]] = defaultdict(list)
        for file in files:
            self._named[file.rpartition("/")[2]].append(file)

    def pieces(self, note: str, about: Finding) -> Iterator[Piece]:
        titles = sorted((title for title in self._titled if title in note), key=len, reverse=True)
        done, before = 0, Piece("")
        for match in re.finditer("|".join([*map(re.escape, titles), _PLACE]), note):
            yield Piece(note[done : match.start()])
            if match["file"]:
                before = Piece(match[0], file=self._file(match["file"], about), line=int(match["line"]))
                yield before
            else:
                is_placed = before.file and note[done : match.start()] == ": "
                yield Piece(match[0], finding=self._finding(match[0], about, before if is_placed else None))
            done = match.end()
        yield Piece(note[done:])

    def _file(self, spelled: str, about: Finding) -> str:
        """The file whose name is or ends in this. Of several, the one that the finding cites. Else ""."""
        namesakes = self._named.get(spelled.rpartition("/")[2], [])
        fitting = [spelled] if spelled in namesakes else [each for each in namesakes if each.endswith(f"/{spelled}")]
        cited = [step.file for step in about.steps]
        return _only(fitting) or _only([file for file in fitting if file in cited])

    def _finding(self, title: str, about: Finding, place: Piece | None) -> str:
        """Of the others with this title: the one at the place that is named, or at one that `about` cites. Else ""."""
        others = [each for each in self._titled[title] if each is not about]
        if place:
            return _only([each.fingerprint for each in others if (place.file, place.line) in _cited(each)])
        near = [each.fingerprint for each in others if _cited(about) & _cited(each)]
        return _only(near or [each.fingerprint for each in others])


def _cited(finding: Finding) -> set[tuple[str, int]]:
    return {(step.file, step.line) for step in finding.steps}


def _only(choices: list[str]) -> str:
    return choices[0] if len(choices) == 1 else ""
