"""What a report on chains says, whatever its format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from graphlens.findings import BUILT_IN, SEVERITIES, Coverage, Finding, Gap, Step, at_least, verdict
from graphlens.reports.wording import count, shorten
from graphlens.rules.baseline import with_what_is_new

if TYPE_CHECKING:
    from graphlens.analysis import Analysis
    from graphlens.project.lines import Lines
    from graphlens.rules.baseline import Acceptance, Baseline

MEANINGS = {
    "BLOCKED": "A failure that can lose money travels with nobody told.",
    "CONCERNS": "Nothing critical, but some failures can travel with nobody told.",
    "CLEAN": "No failure was found that travels with nobody told.",
    "INCONCLUSIVE": "There was nothing to follow, or not all of it was followed, so this says nothing about safety.",
}
#: Each role has a shape as well as a colour.
ROLE_MARKS = {"origin": "●", "silence": "◌", "via": "·", "impact": "◆", "witness": "■"}
MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class Report:
    analysis: Analysis
    #: The findings that the verdict and the exit status stand on.
    judged: list[Finding]
    #: Those of them that are listed.
    findings: list[Finding]
    #: Why each other finding was left out, by its fingerprint.
    unlisted: dict[str, str] = field(default_factory=dict)
    #: How many entries of the baseline are no longer found.
    mended: int = 0
    #: The gaps that the baseline accepts.
    accepted_gaps: frozenset[Gap] = frozenset()

    @property
    def left_out(self) -> dict[str, int]:
        """How many findings were left out, for each reason."""
        return dict(Counter(self.unlisted.values()))

    @property
    def open_gaps(self) -> list[Gap]:
        return [gap for gap in self.analysis.coverage.gaps if gap not in self.accepted_gaps]

    @property
    def verdict(self) -> str:
        return verdict(self.judged, self.analysis.coverage)

    @property
    def meaning(self) -> str:
        set_aside = self.left_out.keys() - {"severity"}
        if set_aside and self.verdict == "CLEAN":
            return "No other failure was found that travels with nobody told."
        return MEANINGS[self.verdict]

    @property
    def tally(self) -> str:
        """`2 critical, 1 warning`."""
        found = Counter(finding.severity for finding in self.judged)
        counts = [count(found[each], each, each if each == "critical" else "") for each in SEVERITIES if found[each]]
        return ", ".join(counts) or "no findings"

    @property
    def asides(self) -> list[str]:
        """Sentences on what the list leaves out."""
        reasons = {
            "rule": "of other rules",
            "baseline": "in the baseline",
            "ignored": "set aside by ignore comments",
            "severity": "below --min-severity",
        }
        asides = [f"Not listed: {count(number, 'finding')} {reasons[why]}." for why, number in self.left_out.items()]
        if self.mended:
            asides.append(f"No longer found: {count(self.mended, 'finding')} of the baseline; see --update-baseline.")
        if gaps := self.analysis.coverage.gaps:
            accepted = f"; the baseline accepts {len(self.accepted_gaps):,}" if self.accepted_gaps else ""
            asides.append(f"{count(len(gaps), 'gap')} could hide a finding{accepted}.")
        return asides

    @property
    def captions(self) -> list[str]:
        """What a picture, which has no section on coverage, must still say."""
        coverage = self.analysis.coverage
        gaps = [f"Gap: {shorten(str(gap), 160)}." for gap in coverage.gaps[:MOST_NAMED]]
        off = [f"The settings turn off {', '.join(coverage.rules_off)}."] if coverage.rules_off else []
        return [*self.asides, *gaps, *off, *coverage.review_notes]

    def fails(self, floor: str) -> bool:
        return bool(self.open_gaps) or any(at_least(finding.severity, floor) for finding in self.judged)


def report_on(
    analysis: Analysis, rules: Sequence[str] = (), min_severity: str = "note", baseline: Baseline | None = None
) -> Report:
    chosen = [each for each in analysis.findings if not rules or set(rules) & set(each.rules)]
    known = acceptance(baseline, analysis) if baseline else None
    judged = [
        with_what_is_new(each, entry) if known and (entry := known.outgrown.get(each.fingerprint)) else each
        for each in chosen
        if not (known and each.fingerprint in known.entries)
    ]
    listed = [each for each in judged if at_least(each.severity, min_severity)]
    unlisted = {
        **dict.fromkeys(_lacking(analysis.findings, chosen), "rule"),
        **dict.fromkeys(_lacking(chosen, judged), "baseline"),
        **dict.fromkeys((each.finding.fingerprint for each in analysis.ignored), "ignored"),
        **dict.fromkeys(_lacking(judged, listed), "severity"),
    }
    accepted = frozenset(gap for gap in analysis.coverage.gaps if known and gap.fingerprint in known.entries)
    return Report(analysis, judged, listed, unlisted, len(known.stale) if known else 0, accepted)


def _lacking(findings: list[Finding], kept: list[Finding]) -> list[str]:
    return sorted({each.fingerprint for each in findings} - {each.fingerprint for each in kept})


def acceptance(baseline: Baseline, analysis: Analysis) -> Acceptance:
    gaps, roots = analysis.coverage.gaps, analysis.project.roots
    return baseline.accept(analysis.findings, gaps, roots, analysis.graph, analysis.lines)


def covered(coverage: Coverage) -> str:
    """`41 files: 6 effects, 4 reads, 3 mirrors`."""
    counts = {"effects": coverage.effects, "reads": coverage.reads, "mirrors": coverage.mirrors, **coverage.counts}
    nouns = {name.replace("_", " "): number for name, number in counts.items() if number}
    found = ", ".join(count(number, plural.removesuffix("s"), plural) for plural, number in nouns.items())
    return ": ".join(filter(None, [count(coverage.files, "file"), found]))


@dataclass(frozen=True, slots=True)
class Beat:
    """A step as a report tells it."""

    step: Step
    #: The cited line, or "" where the step's text quotes it or the step before has just shown it.
    code: str
    #: Further places in the same role, which get one line each.
    others: list[Step]

    @property
    def link_word(self) -> str:
        """The steps on the way follow one another; the others stand side by side."""
        return "then" if self.step.role == "via" else "also"


def story(finding: Finding, lines: Lines) -> list[Beat]:
    """One beat for each role."""
    beats: list[Beat] = []
    silences = {(step.file, step.line) for step in finding.steps if step.role == "silence"}
    for step in finding.steps:
        last = beats[-1].step if beats else None
        if last and last.role == step.role:
            if step.role in ("silence", "via") or (step.file, step.line) not in silences:
                beats[-1].others.append(step)
        else:
            code = cited_line(step, lines)
            repeated = last and (last.file, last.line) == (step.file, step.line)
            beats.append(Beat(step, "" if repeated or _quotes(step.text, code) else code, []))
    return beats


def cited_line(step: Step, lines: Lines) -> str:
    return lines.excerpt(step.file, step.line).get(step.line, "").strip()


def gist(other: Step, beat: Beat, lines: Lines) -> str:
    """What sets a further place apart: its text or, where that has been said, its line."""
    said = [step.text for step in (beat.step, *beat.others[: beat.others.index(other)])]
    return cited_line(other, lines) if other.text in said else other.text


def _quotes(text: str, code: str) -> bool:
    """Whether the text is the line's own words, less any markup. A line of a few words may recur by chance."""
    said, written = (" ".join(re.findall(r"[^\W\d_]+", each)) for each in (text, code))
    return said == written or (written.count(" ") > 3 and written in said)


def traits(finding: Finding) -> list[str]:
    """The short facts that stand under a finding's title."""
    return [
        finding.rule + (f" (also {', '.join(finding.also)})" if finding.also else ""),
        f"{finding.confidence} confidence",
        *(["witnessed in a ledger"] if finding.witnessed else []),
        *([f"found by {' and '.join(finding.readers)}"] if finding.readers != [BUILT_IN] else []),
        *filter(None, [", ".join(finding.components[:MOST_NAMED])]),
    ]


def marked(finding: Finding) -> str:
    """`False alarm, says Ana (found as critical): the caller checks.` Empty where there is no mark."""
    if not (mark := finding.mark):
        return ""
    said = mark.status.replace("-", " ").capitalize() + (f", says {mark.by}" if mark.by else "")
    said += f" (found as {finding.found_severity})" if finding.found_severity else ""
    said += f": {mark.reason}" if mark.reason else "."
    return f"Stale and not used, since the text has changed. {said}" if mark.is_stale else said


def judged(finding: Finding) -> str:
    """What a second reader says of a finding, if one was asked."""
    if not (opinion := finding.opinion):
        return ""
    was = f" (found as {finding.found_severity})" if finding.found_severity else ""
    return f"{'Real' if opinion.is_real else 'False'}, says {opinion.reader}{was}: {opinion.reason}"


def afterwords(finding: Finding) -> list[tuple[str, str]]:
    """The labelled sentences that follow a finding's steps."""
    labelled = [("mark", marked(finding)), ("reader", judged(finding))]
    labelled += [("note", each) for each in finding.remarks] + [("doubt", each) for each in finding.doubts]
    return [(label, text) for label, text in [*labelled, ("fix", finding.fix), ("ask", finding.question)] if text]
