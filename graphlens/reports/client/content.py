"""What the client's report says, whatever its format."""

from __future__ import annotations

import textwrap
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from graphlens.analysis import Analysis
from graphlens.findings import SEVERITIES, Finding
from graphlens.reports.client.changes import SCHEMA, Change, Entry, Standing, changes_between
from graphlens.reports.client.scope import Scope, scope_of
from graphlens.reports.json_v1 import Json
from graphlens.reports.telling import Teller
from graphlens.reports.wording import count
from graphlens.resources import ONTOLOGIES
from graphlens.review.triage import fingerprint_of

STANDINGS: dict[str, Standing] = {"real": "confirmed", "accepted": "accepted", "false-alarm": "false alarm"}
#: The findings that get one line each, by their standing.
HEADINGS: dict[Standing, str] = {
    "not reviewed": "Not yet reviewed",
    "accepted": "Accepted risks",
    "false alarm": "False alarms",
    "ignored": "Set aside by comments in the source",
}
MEANINGS = {
    "BLOCKED": "At least one open finding is critical, which means that it can lose money.",
    "CONCERNS": "No open finding is critical, but some are warnings.",
    "CLEAN": "No open finding is critical or a warning.",
    "INCONCLUSIVE": "No open finding is critical or a warning, but not everything could be followed.",
}
#: The headings of a finding's afterwords, in their order.
LABELS = {
    "fix": "Fix",
    "ask": "Ask the architect",
    "note": "Also known",
    "reader": "A second reader",
    "doubt": "Doubts",
}
#: So many rows leave the summary on one printed page.
MOST_SUMMARISED = 12


@dataclass(frozen=True, slots=True)
class Item:
    """A finding, with its number in the report."""

    number: int
    entry: Entry
    #: As `Teller.finding` gives it. Each step also has its `excerpt`.
    told: Json
    #: What the auditor says of it.
    reason: str
    #: What it can cost: the sentence for its rule, or the words of the person who added it.
    loss: str
    plot: dict[str, Any] | None

    @property
    def beats(self) -> list[list[Json]]:
        return [[self.told["steps"][index] for index in beat] for beat in self.told["beats"]]

    @staticmethod
    def further(beat: list[Json]) -> dict[str, list[Json]]:
        """A beat's further steps, by what they say."""
        alike: dict[str, list[Json]] = {}
        for step in beat[1:]:
            alike.setdefault(step["text"], []).append(step)
        return alike

    @property
    def impact(self) -> Json:
        """The step at which something is lost."""
        steps: list[Json] = self.told["steps"]
        return next((step for step in steps if step["role"] == "impact"), steps[-1])

    @property
    def facts(self) -> list[str]:
        mark, found = self.told["mark"], self.told["found_severity"]
        by = f" by {mark['by']}" if mark and mark["by"] and not mark["stale"] else ""
        return [
            self.entry.standing + by,
            *([f"found as {found}"] if found != self.entry.severity else []),
            self.entry.rule,
            *(["witnessed in a ledger"] if self.told["witnessed"] else []),
            self.entry.fingerprint[:8],
        ]


@dataclass(frozen=True, slots=True)
class ClientReport:
    title: str
    byline: str
    verdict: str
    #: Sentences.
    summary: list[str]
    scope: Scope
    #: The findings that are told in full.
    told: list[Item]
    #: The others, under their headings.
    listed: dict[str, list[Item]]
    #: None where there is no earlier report.
    changes: list[Change] | None

    @property
    def items(self) -> list[Item]:
        return [*self.told, *(item for items in self.listed.values() for item in items)]

    @property
    def entries(self) -> list[Entry]:
        return [item.entry for item in self.items]

    @property
    def numbers(self) -> dict[str, int]:
        return {item.entry.fingerprint: item.number for item in self.items}

    @property
    def summarised(self) -> list[Item]:
        return self.told[:MOST_SUMMARISED]

    @property
    def counts(self) -> dict[str, list[int]]:
        """For each standing that occurs, how many findings are critical, warnings and notes."""
        found: Counter[tuple[str, str]] = Counter((each.standing, each.severity) for each in self.entries)
        return {standing: [found[standing, severity] for severity in SEVERITIES] for standing, _ in found}

    def as_json(self) -> Json:
        said = {name: msgspec.to_builtins(getattr(self, name)) for name in ("summary", "scope", "entries", "changes")}
        reasons = {item.entry.fingerprint: item.reason for item in self.items if item.reason}
        heading = {"schema": SCHEMA, "title": self.title, "byline": self.byline, "verdict": self.verdict}
        return heading | said | {"reasons": reasons}


def client_report(
    analysis: Analysis,
    title: str = "",
    byline: str = "",
    earlier: Sequence[Entry] | None = None,
    with_unreviewed: bool = False,
) -> ClientReport:
    """Findings that nobody has reviewed are told in full on request, and where nobody has reviewed any."""
    teller = Teller(analysis, analysis.findings)
    own = {fingerprint_of(each) for each in analysis.review.content.findings}
    judged = [(finding, *_standing(finding, finding.fingerprint in own)) for finding in analysis.findings]
    is_draft = with_unreviewed or all(standing == "not reviewed" for _, standing, _ in judged)
    judged += [(each.finding, "ignored", each.comment.reason) for each in analysis.ignored]
    order = ["confirmed", *HEADINGS]
    judged.sort(key=lambda each: order.index(each[1]))
    items = [_item(number, *each, teller) for number, each in enumerate(judged, 1)]

    in_full = order[:2] if is_draft else order[:1]
    listed = {
        HEADINGS[each]: [item for item in items if item.entry.standing == each]
        for each in HEADINGS
        if each not in in_full
    }
    entries = [item.entry for item in items]
    changes = None if earlier is None else changes_between(earlier, entries, lambda each: _was_checked(each, teller))
    return ClientReport(
        title or f"Review of {teller.paths.top.name}",
        byline,
        analysis.verdict,
        [*_sentences(entries, analysis.verdict), *_caveats(len(analysis.coverage.gaps), changes)],
        scope_of(analysis, teller.paths),
        [item for item in items if item.entry.standing in in_full],
        {heading: group for heading, group in listed.items() if group},
        changes,
    )


def _standing(finding: Finding, is_own: bool) -> tuple[Standing, str]:
    """Where a finding stands, and why."""
    mark = finding.mark
    if mark and mark.is_stale:
        return "not reviewed", "It was reviewed, and the code has changed since."
    if mark:
        return STANDINGS[mark.status], mark.reason
    return "confirmed" if is_own else "not reviewed", ""


def _item(number: int, finding: Finding, standing: Standing, reason: str, teller: Teller) -> Item:
    told, code = teller.finding(teller.route(finding)), teller.code([finding])
    for step in told["steps"]:
        step["excerpt"] = _excerpt(step, code[step["file"]])
    silence = told["steps"][finding.steps.index(finding.step("silence"))]
    # To `chains` what is set aside is a note, but a client should see how great a risk was accepted.
    severity = told["found_severity" if finding.mark and finding.mark.sets_aside else "severity"]
    place = (silence["file"], silence["line"], silence["holder"])
    entry = Entry(finding.fingerprint, finding.rule, told["title"], severity, standing, *place)
    loss = losses().get(finding.rule) or told["summary"]
    if finding.input == "review" and finding.remarks:  # the only remark on a person's finding is their reason
        loss, told["afterwords"] = finding.remarks[0], [each for each in told["afterwords"] if each[0] != "note"]
    return Item(number, entry, told, reason, loss, finding.plot)


@cache
def losses() -> dict[str, str]:
    """What a finding can cost, by its rule."""
    return tomllib.loads((ONTOLOGIES / "reports" / "losses.toml").read_text(encoding="utf-8"))


def _excerpt(step: Json, file: Json) -> Json:
    """The numbered lines around a step, less their common indentation. A ledger's are cells, under a heading."""
    around = range(step["line"] - step["context"], step["line"] + step["context"] + 1)
    rows = {number: file["lines"][number] for number in around if file["lines"].get(number)}
    if "heading" not in file:
        rows = dict(zip(rows, textwrap.dedent("\n".join(rows.values())).split("\n"), strict=False))
    return {"heading": file.get("heading"), "syntax": file.get("syntax", ""), "rows": rows}


def _was_checked(entry: Entry, teller: Teller) -> bool:
    """Whether this run could have found it. In a file that has been deleted, there is nothing left to find."""
    analysis, paths = teller.analysis, teller.paths
    coverage = analysis.coverage
    if entry.rule in coverage.rules_off or any(paths.file(gap.file) in ("", entry.file) for gap in coverage.gaps):
        return False
    return entry.file in map(paths.file, analysis.project.taken) or not (paths.top / entry.file).exists()


def _sentences(entries: list[Entry], verdict: str) -> list[str]:
    def tally(standing: Standing) -> str:
        found = [each for each in entries if each.standing == standing]
        critical = sum(1 for each in found if each.severity == "critical")
        return count(len(found), "finding") + (f" ({critical:,} critical)" if critical else "") if found else ""

    confirmed, waiting, accepted = tally("confirmed"), tally("not reviewed"), tally("accepted")
    said = [
        confirmed and f"Confirmed by a person: {confirmed}.",
        waiting and f"Not yet reviewed by a person: {waiting}. Some may be false alarms, and all count in the verdict.",
        accepted and f"Accepted as a risk, and not counted in the verdict: {accepted}.",
    ]
    return [MEANINGS[verdict], *filter(None, said)]


def _caveats(gaps: int, changes: list[Change] | None) -> list[str]:
    said = [f"{count(gaps, 'gap')} in what was read could hide a finding."] if gaps else []
    if changes is not None:
        kinds = [f"{number:,} {kind.lower()}" for kind, number in Counter(each.kind for each in changes).items()]
        said.append(f"Since the earlier report: {', '.join(kinds) or 'no change'}.")
    return said
