"""Findings in Markdown, for a pull request or an audit report."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from graphlens.findings import Coverage, Finding, Gap
from graphlens.project.files import REPORT_MARK, display_name
from graphlens.project.lines import Lines
from graphlens.reports.excerpts import syntax_of
from graphlens.reports.report import Beat, Report, afterwords, covered, gist, story, traits
from graphlens.reports.terminal import printable
from graphlens.reports.wording import shorten

#: The first line of a report. It keeps a later scan from reading the report as an architecture document.
FIRST_LINE = f"<!-- {REPORT_MARK} -->"
LONGEST_QUOTE = 240
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|:(?=//)|(?<=www)\.")


def escape(text: object) -> str:
    """Untrusted text as inert Markdown, also inside a table's cell. Only a plain `code span` keeps its meaning."""
    parts = re.split(r"((?<!`)`[^`|\\]+`(?!`))", printable(text).strip())
    return "".join(part if index % 2 else _SPECIAL.sub(r"\\\g<0>", part) for index, part in enumerate(parts))


def link(file: str, line: int = 0, folder: Path = Path()) -> str:
    """`folder` is where the report will lie."""
    label = _SPECIAL.sub(r"\\\g<0>", printable(f"{file}:{line}" if line else file))
    return f"[{label}]({quote(display_name(file, folder), errors='replace')}{f'#L{line}' if line else ''})"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """The lines of a table. Each cell has been through `escape` or `link`."""
    return [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)]


def chains_markdown(report: Report, folder: Path = Path()) -> str:
    lines = [FIRST_LINE, f"# graphlens: {report.verdict}", "", f"**{report.tally.capitalize()}.** {report.meaning}"]
    lines += [*map(escape, report.asides), ""]
    if report.findings:
        lines += [*table(("#", "Severity", "Finding", "Rule", "Silence"), _summary_rows(report.findings, folder)), ""]
    for number, finding in enumerate(report.findings, 1):
        lines += finding_section(finding, report.analysis.lines, f"## {number}.", folder)
    lines += coverage_section(report.analysis.coverage, folder, report.accepted_gaps)
    if problems := report.analysis.ignore_problems:
        lines += ["## Ignore comments to mend", ""]
        lines += [f"- {link(each.file, each.line, folder)}: {escape(each.problem)}" for each in problems]
    return "\n".join(lines).rstrip()


def _summary_rows(findings: list[Finding], folder: Path) -> Iterable[Sequence[str]]:
    for number, finding in enumerate(findings, 1):
        silence = finding.step("silence")
        yield (
            str(number),
            finding.severity,
            escape(finding.title),
            escape(finding.rule),
            link(silence.file, silence.line, folder),
        )


def finding_section(finding: Finding, source: Lines, heading: str = "###", folder: Path = Path()) -> list[str]:
    facts = " · ".join([f"**{finding.severity}**", *map(escape, traits(finding))])
    lines = [f"{heading} {escape(finding.title)}", "", facts, ""]
    for beat in story(finding, source):
        step = beat.step
        lines += [f"- **{step.role.capitalize()}**, {link(step.file, step.line, folder)}: {escape(step.text)}"]
        lines += _fenced(beat)
        for other in beat.others:
            words = shorten(gist(other, beat, source), LONGEST_QUOTE)
            lines.append(f"  - {beat.link_word.capitalize()} {link(other.file, other.line, folder)}: {escape(words)}")
    for label, text in afterwords(finding):
        lines += ["", f"**{label.capitalize()}:** {escape(text)}"]
    return [*lines, ""]


def _fenced(beat: Beat) -> list[str]:
    code = shorten(printable(beat.code), LONGEST_QUOTE)
    return _block(code, syntax_of(beat.step.file))


def _block(code: str, syntax: str) -> list[str]:
    """A code block inside a list's item."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return textwrap.indent(f"{fence}{syntax}\n{code}\n{fence}", "  ").split("\n") if code else []


def coverage_section(coverage: Coverage, folder: Path = Path(), accepted: Collection[Gap] = ()) -> list[str]:
    lines = ["## Coverage", "", f"Read {covered(coverage)}.", *map(escape, coverage.notes), ""]
    if coverage.gaps:
        lines += ["Gaps, which could hide a finding:", ""]
        for gap in coverage.gaps:
            place = f"{link(gap.file, gap.line, folder)}: " if gap.file else ""
            lines.append(f"- {place}{escape(gap.reason)}{' (accepted)' if gap in accepted else ''}")
            lines += _block("\n".join(map(printable, gap.declaration.splitlines())), "toml")
        lines.append("")
    if coverage.harmless:
        rows = [(link(each.file, each.line, folder), escape(each.reason)) for each in coverage.harmless]
        lines += [*table(("Not read", "Why"), rows), ""]
    return lines
