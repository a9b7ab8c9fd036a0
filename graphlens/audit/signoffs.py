"""A person's recorded answer to a REVIEW. It holds for as long as the code that they read stays the same."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from graphlens.audit.code import trees
from graphlens.audit.gaps import LISTS_GAPS, withhold
from graphlens.audit.results import Audit, Result
from graphlens.errors import GraphlensError, nearest
from graphlens.graph.store import Place
from graphlens.project.files import display_name
from graphlens.project.lines import Lines
from graphlens.project.writing import write_atomically
from graphlens.sensitivity.lab_files import read_lab_file
from graphlens.source.view import Module, ir

FILE = "research/audit-signoffs.json"
VERSION = 1
#: The verdict of outside reviewers is theirs to give.
UNSIGNABLE = "stamp"
WHOLE_FILE = 1, 1_000_000
Words = Annotated[str, msgspec.Meta(pattern=r"\S")]


class SignOff(msgspec.Struct, forbid_unknown_fields=True):
    by: Words
    why: Words
    date: str
    #: Of the code that the review cited.
    fingerprint: str


class _File(msgspec.Struct):
    version: int
    sign_offs: dict[str, SignOff]


class SignOffs:
    def __init__(self, folder: Path, lines: Lines, modules: Iterable[Module]) -> None:
        self._folder, self._lines, self._modules = folder, lines, {module.name: module for module in modules}
        self.path = folder / FILE
        self._recorded = self._read() if self.path.exists() else {}

    def _read(self) -> dict[str, SignOff]:
        if not self.path.resolve().is_relative_to(self._folder):
            raise GraphlensError(f"{display_name(self.path)}: is a link that leads out of the executor")
        file = read_lab_file(self.path)
        if file.get("version") != VERSION:
            raise file.error(["version"], f"this graphlens reads sign-offs of version {VERSION}")
        found = {}
        entries = file.get("sign_offs")
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            try:
                found[name] = msgspec.convert(entry, SignOff)
            except msgspec.ValidationError as error:
                raise file.error(
                    ["sign_offs", name], f"a sign-off has by, why, date and fingerprint: {error}"
                ) from error
        if not isinstance(entries, dict):
            raise file.error(["sign_offs"], "`sign_offs` is an object with an entry for each check")
        return found

    def apply(self, results: list[Result]) -> None:
        for result in results:
            if (
                result.reviews
                and not result.withheld
                and result.check.section != UNSIGNABLE
                and (given := self._recorded.get(result.check.name))
            ):
                result.sign_off, result.lapsed = given, given.fingerprint != self._fingerprint(result)

    def sign(self, audit: Audit, names: list[str], by: str, why: str) -> None:
        results = {result.check.name: result for result in audit.results}
        for name in names:
            if name not in results:
                raise GraphlensError(f"--sign-off: unknown check '{name}'{nearest(name, results)}")
            if results[name].check.section == UNSIGNABLE:
                raise GraphlensError(f"--sign-off: only the outside reviewers can close '{name}'")
            if results[name].withheld:
                raise GraphlensError(f"--sign-off: '{name}' awaits the gaps that '{LISTS_GAPS}' lists; sign that off")
            if not results[name].reviews:
                raise GraphlensError(
                    f"--sign-off: '{name}' is {results[name].status}, and only a REVIEW can be signed off"
                )
            self._recorded[name] = SignOff(by, why, audit.as_of.date().isoformat(), self._fingerprint(results[name]))
        if not self.path.parent.resolve().is_relative_to(self._folder):
            raise GraphlensError(f"{display_name(self.path.parent)}: is a link that leads out of the executor")
        content = msgspec.json.encode(_File(VERSION, dict(sorted(self._recorded.items()))))
        write_atomically(self.path, msgspec.json.format(content) + b"\n")
        self.apply(audit.results)
        withhold(audit.results, audit.analysis.coverage, audit.analysis.rules)

    def _fingerprint(self, result: Result) -> str:
        """Of the whole function around each cited line, so that it survives lines that move and a change elsewhere."""
        cited = {self._code_at(place) for each in result.reviews for place in each.places}
        questions = {each.text for each in result.reviews if not each.places}
        return hashlib.sha256("\0".join(sorted(cited | questions)).encode(errors="replace")).hexdigest()[:20]

    def _code_at(self, place: Place) -> str:
        module = self._modules.get(place.file)
        inside = trees.nodes(module.body.body, enter=True) if module else ()
        functions = (each for each in inside if isinstance(each, ir.Function))
        around = [
            (each.line, each.end)
            for each in functions
            if each.line <= place.line <= each.end and each.name and each.body
        ]
        first, last = min(around, key=lambda span: span[1] - span[0], default=WHOLE_FILE)
        written = (line.rstrip() for line in self._lines.span(place.file, first, last))
        return "\n".join([display_name(place.file, self._folder), *filter(None, written)])
