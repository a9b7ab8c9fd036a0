"""The baseline file: findings and gaps that a project has accepted for now."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeVar, cast

import msgspec

from graphlens.errors import GraphlensError
from graphlens.findings import ROLES, Finding, Gap, Step, at_least
from graphlens.graph.store import Graph
from graphlens.project.files import display_name, repository_of
from graphlens.project.lines import Lines
from graphlens.project.secrets import mask
from graphlens.project.writing import write_atomically
from graphlens.rules.fingerprints import digest
from graphlens.rules.folding import MOST_STEPS_A_ROLE

VERSION = 2
MOST_NAMED = 3
Severity = Literal["critical", "warning", "note"]


class Entry(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    #: Relative to the baseline file.
    file: str
    rule: str
    fingerprint: str
    severity: Severity
    title: str = ""
    #: One for each origin, silence and impact. An entry of version 1 has none, and is known by its fingerprint.
    marks: tuple[str, ...] = ()
    #: In a ledger, how many times the fault occurs. Only the first few have marks.
    cases: int = 0


class GapEntry(msgspec.Struct, frozen=True, order=True):
    file: str
    reason: str
    mark: str


class _Header(msgspec.Struct):
    version: int


class _Content(_Header):
    findings: list[Entry]
    gaps: list[GapEntry] = []


@dataclass(frozen=True, slots=True)
class Acceptance:
    """What a baseline makes of one analysis."""

    #: The entry that accepts each finding or gap, by the latter's fingerprint.
    entries: dict[str, Entry | GapEntry]
    #: For a finding that has outgrown its entry: that entry.
    outgrown: dict[str, Entry]
    #: The entries for files under the analysed paths that nothing answers to.
    stale: list[Entry | GapEntry]


class Baseline:
    def __init__(self, path: Path, *, may_be_new: bool = False) -> None:
        self.path = path
        content = _Content(VERSION, []) if may_be_new and not path.exists() else _read(path)
        self._findings, self._gaps = content.findings, content.gaps

    @property
    def has_old_entries(self) -> bool:
        return any(not entry.marks for entry in self._findings)

    def accept(
        self, findings: Sequence[Finding], gaps: Sequence[Gap], roots: Sequence[Path], graph: Graph, lines: Lines
    ) -> Acceptance:
        """An entry accepts one finding at most, and none that is more severe or has a further origin or impact."""
        free, free_gaps = list(self._findings), list(self._gaps)
        old = _old_fingerprints(findings, self.path, graph, lines) if self.has_old_entries else {}

        def is_about(entry: Entry, finding: Finding) -> bool:
            files = [step.file for step in (*finding.steps, *finding.marks.values())]
            return entry.rule == finding.rule and self._is_among(entry.file, files)

        def is_same(entry: Entry, finding: Finding) -> bool:
            if entry.marks:
                return set(entry.marks) == finding.marks.keys() and is_about(entry, finding)
            return entry.fingerprint in old[finding.fingerprint] and entry.title == finding.title

        def covers(entry: Entry, finding: Finding) -> bool:
            if entry.marks:
                return finding.marks.keys() <= set(entry.marks) and is_about(entry, finding)
            return entry.fingerprint in old[finding.fingerprint]

        def overlaps(entry: Entry, finding: Finding) -> bool:
            silences = {mark for mark, step in finding.marks.items() if step.role == "silence"}
            return not silences.isdisjoint(entry.marks) and is_about(entry, finding)

        in_order = sorted(findings, key=lambda each: (each.step("silence").file, each.step("silence").line))
        paired = _pair(in_order, free, is_same, covers, overlaps)
        entries: dict[str, Entry | GapEntry] = {
            each.fingerprint: entry
            for each in findings
            if (entry := paired.get(each.fingerprint)) and covers(entry, each) and not _has_grown(each, entry)
        }
        outgrown = {fingerprint: entry for fingerprint, entry in paired.items() if fingerprint not in entries}
        entries |= _pair(gaps, free_gaps, lambda entry, gap: entry.mark == gap.mark and self._is_at(entry, gap))
        tops = [root.resolve() for root in roots]
        unused: list[Entry | GapEntry] = [*free, *free_gaps]
        stale = [each for each in unused if any(map(self._place(each.file).is_relative_to, tops))]
        return Acceptance(entries, outgrown, stale)

    def update(self, findings: Sequence[Finding], gaps: Sequence[Gap], known: Acceptance, *, prune: bool) -> None:
        """Accept these findings and gaps, and write the file. With `prune`, drop the stale entries. Others stay."""
        earlier = known.entries | known.outgrown
        renewed = [each.fingerprint for each in findings] + [each.fingerprint for each in gaps]
        dropped = {id(earlier[each]) for each in renewed if each in earlier}
        dropped.update(map(id, known.stale if prune else ()))
        self._findings = [each for each in self._findings if id(each) not in dropped] + [
            Entry(
                self._name(each.step("silence").file),
                each.rule,
                each.fingerprint,
                cast(Severity, each.severity),
                each.title,
                tuple(sorted(each.marks)),
                each.reach if each.input == "ledgers" else 0,
            )
            for each in findings
        ]
        self._gaps = [each for each in self._gaps if id(each) not in dropped] + [
            GapEntry(gap.file and self._name(gap.file), _text(gap.reason), gap.mark) for gap in gaps
        ]
        content = msgspec.json.encode(_Content(VERSION, sorted(self._findings), sorted(self._gaps)))
        write_atomically(self.path, msgspec.json.format(content) + b"\n")

    def _name(self, file: str) -> str:
        return _text(display_name(file, self.path.parent.resolve()))

    def _place(self, file: str) -> Path:
        return (self.path.parent / file).resolve()

    def _is_among(self, file: str, files: Sequence[str]) -> bool:
        """An entry whose file is gone may answer for a namesake: the file, or the whole project, has been moved."""
        return file in map(self._name, set(files)) or not self._place(file).exists()

    def _is_at(self, entry: GapEntry, gap: Gap) -> bool:
        return not gap.file or self._is_among(entry.file, [gap.file])


def with_what_is_new(finding: Finding, entry: Entry) -> Finding:
    """The finding, changed to cite and name the places that its baseline entry does not have."""
    new = sorted({step for mark, step in finding.marks.items() if entry.marks and mark not in entry.marks}, key=_order)
    places = list(dict.fromkeys(f"{step.file}:{step.line}" for step in new))
    if places:
        more = f" and {len(places) - MOST_NAMED:,} more" if len(places) > MOST_NAMED else ""
        remark = f"The baseline accepts a part of this. New: {', '.join(places[:MOST_NAMED])}{more}."
    elif at_least(entry.severity, finding.severity):
        remark = f"The baseline accepts {entry.cases:,} of these {finding.reach:,} cases."
    else:
        remark = f"The baseline accepts this as a {entry.severity}, and it is now more severe."
    steps: list[Step] = []
    for role in ROLES:
        cited = [step for step in finding.steps if step.role == role]
        wanted = [*cited[:1], *(step for step in new if step.role == role), *cited[1:]]
        steps += list({(step.file, step.line): step for step in wanted}.values())[: max(MOST_STEPS_A_ROLE, len(cited))]
    return replace(finding, steps=steps, remarks=[remark, *finding.remarks])


def _order(step: Step) -> tuple[str, int, str]:
    return step.file, step.line, step.role


def _has_grown(finding: Finding, entry: Entry) -> bool:
    return not at_least(entry.severity, finding.severity) or 0 < entry.cases < finding.reach


_Item = TypeVar("_Item", Finding, Gap)
_Entry = TypeVar("_Entry", Entry, GapEntry)


def _pair(items: Sequence[_Item], free: list[_Entry], *tests: Callable[[_Entry, _Item], bool]) -> dict[str, _Entry]:
    """For each item's fingerprint, the entry that passes the earliest test. The entry is taken out of `free`."""
    paired: dict[str, _Entry] = {}
    for test in tests:
        for item in (item for item in items if item.fingerprint not in paired):
            at = next((at for at, entry in enumerate(free) if test(entry, item)), None)
            if at is not None:
                paired[item.fingerprint] = free.pop(at)
    return paired


def _old_fingerprints(findings: Sequence[Finding], path: Path, graph: Graph, lines: Lines) -> dict[str, set[str]]:
    """What version 1 may have called each finding.

    It named the file from the checkout's top or else the working directory, and numbered findings that were alike.
    """
    homes = {repository_of(Path.cwd()) or Path.cwd(), repository_of(path.resolve()) or path.resolve().parent}
    alike: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        silence = finding.step("silence")
        content = finding.identity or "".join(mask(lines.line(silence.file, silence.line)).split())
        alike.setdefault((finding.rule, silence.file, graph.text(silence.node, "scope"), content), []).append(finding)
    return {
        finding.fingerprint: {
            digest(rule, display_name(file, home), scope, content, number)
            for home in homes
            for number in range(1, len(group) + 1)
        }
        for (rule, file, scope, content), group in alike.items()
        for finding in group
    }


def _text(name: str) -> str:
    return name.encode(errors="replace").decode()


def _read(path: Path) -> _Content:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        version = msgspec.json.decode(text, type=_Header).version
        if not 1 <= version <= VERSION:
            raise GraphlensError(f"{path}: a baseline of version {version}; this graphlens reads versions 1 and 2")
        return msgspec.json.decode(text, type=_Content)
    except FileNotFoundError as error:
        raise GraphlensError(f"{path}: no such baseline; add --update-baseline to write it") from error
    except OSError as error:
        raise GraphlensError(f"{path}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise GraphlensError(f"{path}: not a baseline: {error}") from error
