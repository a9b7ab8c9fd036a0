"""The baseline file: findings that a project has accepted for now."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from graphlens.errors import GraphlensError
from graphlens.findings import Finding, at_least
from graphlens.project.files import display_name
from graphlens.project.writing import write_atomically

VERSION = 1


class Entry(msgspec.Struct, frozen=True, order=True):
    #: Relative to the baseline file.
    file: str
    rule: str
    fingerprint: str
    severity: Literal["critical", "warning", "note"]
    title: str = ""


class _Header(msgspec.Struct):
    version: int


class _Content(_Header):
    findings: list[Entry]


class Baseline:
    def __init__(self, path: Path, *, may_be_new: bool = False) -> None:
        self.path = path
        entries = [] if may_be_new and not path.exists() else _read(path)
        self._entries = {entry.fingerprint: entry for entry in entries}

    def holds(self, finding: Finding) -> bool:
        """A finding that has grown more severe since it was accepted counts as new."""
        entry = self._entries.get(finding.fingerprint)
        return entry is not None and at_least(entry.severity, finding.severity)

    def stale(self, findings: Sequence[Finding], roots: Sequence[Path]) -> list[Entry]:
        """The entries that an analysis of `roots` would have found again, and did not."""
        found, tops = {finding.fingerprint for finding in findings}, [root.resolve() for root in roots]
        gone = [entry for entry in self._entries.values() if entry.fingerprint not in found]
        return [each for each in gone if any(map((self.path.parent / each.file).resolve().is_relative_to, tops))]

    def update(self, findings: Sequence[Finding], stale: Sequence[Entry]) -> None:
        """Accept these findings, drop the stale entries and write the file. Other entries stay."""
        for entry in stale:
            del self._entries[entry.fingerprint]
        for finding in findings:
            file = display_name(finding.step("silence").file, self.path.parent)
            fields = {name: getattr(finding, name) for name in ("rule", "fingerprint", "severity", "title")}
            self._entries[finding.fingerprint] = Entry(file.encode(errors="replace").decode(), **fields)
        content = msgspec.json.encode(_Content(VERSION, sorted(self._entries.values())))
        write_atomically(self.path, msgspec.json.format(content) + b"\n")


def _read(path: Path) -> list[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        version = msgspec.json.decode(text, type=_Header).version
        if version != VERSION:
            raise GraphlensError(f"{path}: a baseline of version {version}; this graphlens reads version {VERSION}")
        return msgspec.json.decode(text, type=_Content).findings
    except FileNotFoundError as error:
        raise GraphlensError(f"{path}: no such baseline; add --update-baseline to write it") from error
    except OSError as error:
        raise GraphlensError(f"{path}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise GraphlensError(f"{path}: not a baseline: {error}") from error
