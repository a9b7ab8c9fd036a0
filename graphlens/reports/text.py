"""Findings for the terminal."""

from __future__ import annotations

from collections.abc import Collection

from graphlens.findings import Coverage, Finding, Gap, Step
from graphlens.project.lines import Lines
from graphlens.reports.report import ROLE_MARKS, Beat, Report, afterwords, covered, gist, story, traits
from graphlens.reports.terminal import location, printable, screen_width, style, wrap
from graphlens.reports.wording import count, shorten

COLOURS = {
    **dict.fromkeys(("critical", "BLOCKED", "impact"), "red"),
    **dict.fromkeys(("warning", "CONCERNS", "INCONCLUSIVE"), "yellow"),
    **dict.fromkeys(("note", "origin", "witness"), "blue"),
    **dict.fromkeys(("CLEAN", "fix", "ask"), "green"),
    "silence": "magenta",
}
MARGIN = 13
MOST_OTHERS = 3
MOST_UNREAD = 12


def chains_text(report: Report) -> str:
    lines = []
    for number, finding in enumerate(report.findings, 1):
        lines += [*finding_lines(finding, report.analysis.lines, f"{number}/{len(report.findings)}"), "", ""]
    lines.append(f"{style(report.verdict, 'bold', COLOURS[report.verdict])}  {report.tally}")
    lines += [report.meaning, *report.asides, "", *coverage_lines(report.analysis.coverage, report.accepted_gaps)]
    for each in report.analysis.ignore_problems:
        lines.append(f"{location(each.file, each.line)}: {printable(each.problem)}")
    return "\n".join(lines)


def finding_lines(finding: Finding, source: Lines, number: str = "") -> list[str]:
    """A finding's story, from origin through silence to impact."""
    badge = style(finding.severity.upper().ljust(MARGIN - 1), "bold", COLOURS[finding.severity])
    facts = " · ".join(traits(finding))
    lines = [
        *_hanging(badge, [style(line, "bold") for line in wrap(finding.title, MARGIN)]),
        *_hanging(style(number.ljust(MARGIN - 1), "dim"), [style(line, "dim") for line in wrap(facts, MARGIN)]),
        "",
    ]
    beats = story(finding, source)
    for beat in beats:
        lines += _beat_lines(beat, source, last=beat is beats[-1])
    if closing := afterwords(finding):
        lines.append("")
    for label, text in closing:
        lines += _hanging(style(f"    {label:<8}", COLOURS.get(label, "dim")), wrap(text, MARGIN))
    return lines


def _beat_lines(beat: Beat, source: Lines, last: bool) -> list[str]:
    step, code = beat.step, printable(beat.code)
    body = [*wrap(step.text, MARGIN), location(step.file, step.line)]
    if len(code) > _room_beside(step):
        body.append(style(shorten(code, screen_width() - MARGIN), "dim"))
    elif code:
        body[-1] += "  " + style(code, "dim")
    listed = beat.others if step.role == "via" else beat.others[:MOST_OTHERS]
    for other in listed:
        words = shorten(printable(gist(other, beat, source)), max(_room_beside(other) - len(beat.link_word) - 1, 30))
        body.append(f"{style(beat.link_word, 'dim')} {location(other.file, other.line)}  {style(words, 'dim')}")
    if rest := len(beat.others) - len(listed):
        body.append(style(f"and {rest} more, which the other formats list", "dim"))
    head = style(f"  {ROLE_MARKS[step.role]} {step.role:<8}", COLOURS.get(step.role, "dim"))
    # The rail breaks up where the failure stops being visible.
    return _hanging(head, body, rail="" if last else "  │" if step.role == "origin" else "  ┆")


def _room_beside(step: Step) -> int:
    return max(screen_width() - MARGIN - len(f"{step.file}:{step.line}  "), 0)


def _hanging(head: str, body: list[str], rail: str = "") -> list[str]:
    margin = style(rail, "dim") + " " * (MARGIN - len(rail))
    return [f"{head} {''.join(body[:1])}", *(margin + line for line in body[1:])]


def coverage_lines(coverage: Coverage, accepted: Collection[Gap] = ()) -> list[str]:
    lines = wrap(f"Read {covered(coverage)}.")
    lines += [line for note in coverage.notes for line in wrap(note)]
    if gaps := sorted(coverage.gaps, key=lambda gap: gap in accepted):
        lines.append(style(f"Gaps, which could hide a finding: {len(gaps):,}", "bold", "yellow"))
    for gap in gaps[:MOST_UNREAD]:
        place = f"{location(gap.file, gap.line)}  " if gap.file else ""
        lines.append(f"  {place}{printable(gap.reason)}{style(' (accepted)', 'dim') if gap in accepted else ''}")
        if gap.declaration and gap not in accepted:
            lines.append(style("    To close it, complete and add to graphlens.toml:", "dim"))
            lines += [f"      {style(line, 'green')}" for line in gap.declaration.splitlines()]
    lines += _more(len(gaps))
    if rest := coverage.harmless:
        lines.append(style(f"Not read: {count(len(rest), 'file or span', 'files or spans')}", "yellow"))
        lines += [f"  {location(each.file, each.line)}  {printable(each.reason)}" for each in rest[:MOST_UNREAD]]
    return lines + _more(len(rest))


def _more(number: int) -> list[str]:
    return [f"  and {number - MOST_UNREAD:,} more, which --format json lists"] if number > MOST_UNREAD else []
