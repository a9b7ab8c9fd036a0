"""The whole audit report, which is also the outside reviewers' checklist."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from graphlens.audit.knowledge import table as knowledge
from graphlens.audit.results import SEVERITY_OF, STAGES, STATUSES, Audit, Observation, Result, worst
from graphlens.graph.store import Place
from graphlens.reports.audit.wording import MEANINGS, SIGN_OFF, inventory_rows, moment_of, sign_off_sentence, tally
from graphlens.reports.markdown import FIRST_LINE, coverage_section, escape, finding_section, link, table
from graphlens.reports.wording import count
from graphlens.version import __version__

MOST_PLACES, MOST_OBSERVATIONS, MOST_SUMMARISED = 8, 10, 10


def audit_markdown(audit: Audit, folder: Path) -> str:
    return "\n".join(_Report(audit, folder).lines()).rstrip()


def _reference(result: Result) -> str:
    check = result.check
    return f"§{check.error_class}, `{check.name}`" if check.error_class else f"`{check.name}`"


def _applying(results: list[Result]) -> list[Result]:
    """Worst first. What does not apply is folded at the report's end."""
    return sorted((each for each in results if each.status != "N/A"), key=lambda each: STATUSES.index(each.status))


class _Report:
    def __init__(self, audit: Audit, folder: Path) -> None:
        self.audit, self.folder = audit, folder

    def lines(self) -> Iterator[str]:
        audit = self.audit
        yield from (FIRST_LINE, f"# Trade Path Audit: {escape(audit.name)}", "")
        yield from (f"- **Audited:** {moment_of(audit)}", f"- **Auditor:** graphlens {__version__}")
        yield from (f"- **Overall verdict:** {audit.verdict}", "", "## Summary", "", *self._summary())
        yield from ("## Executor Inventory", "")
        yield from (f"- **{name}:** {escape(text)}" for name, text in inventory_rows(audit.inventory))
        yield from (
            "",
            "## Machine-Verified Checks",
            "",
            *self._gates(),
            "",
            *self._table("Check", audit.of_section("machine")),
        )
        yield from ("## Error Classes", "", *self._classes())
        yield from (
            "## Statistical Honesty (§17, §18)",
            "",
            *self._table("Attestation", audit.of_class("18") + audit.of_class("17")),
        )
        yield from self._measurements()
        yield from ("## Operational Resilience (§20)", "", *self._table("Concern", audit.of_class("20")))
        yield from ("## Adversarial Personas", "", *self._personas())
        yield from ("## Experiment Doc Governance", "", *self._table("Check", audit.of_section("governance")))
        yield from ("## Fix Plan", "", *self._fix_plan(), "## Verdict", "", *self._verdict())
        yield from self._appendices()

    def _summary(self) -> Iterator[str]:
        audit, fixes = self.audit, self.audit.fix_plan
        yield from (f"**{audit.verdict}.** {MEANINGS[audit.verdict]} {tally(audit.results)}.", "")
        passed = [stage for stage in STAGES if audit.gate(stage).passed]
        yield f"- **Gates passed:** {', '.join(passed) or 'none'}"
        if waiting := [each for each in audit.results if each.is_open]:
            yield f"- **For a person to read:** {count(len(waiting), 'check')}, listed under [Verdict](#verdict)"
        if gaps := audit.analysis.coverage.gaps:
            yield f"- **Not covered:** {count(len(gaps), 'gap')}, listed under [Coverage](#coverage)"
        if fixes:
            rows = [
                (str(number), fix.severity.upper(), escape(first.text), self._places(first.places[:1]))
                for number, fix in enumerate(fixes[:MOST_SUMMARISED], 1)
                for first in fix.observations[:1]
            ]
            yield f"- **To fix:** {count(len(fixes), 'thing')}, worst first, in the [Fix Plan](#fix-plan). It begins:"
            yield from ("", *table(("#", "Severity", "What is wrong", "Where"), rows))
        yield ""

    def _places(self, places: Iterable[Place]) -> str:
        found = list(dict.fromkeys(places))
        more = f" and {len(found) - MOST_PLACES:,} more" if len(found) > MOST_PLACES else ""
        return ", ".join(link(*place, self.folder) for place in found[:MOST_PLACES]) + more

    def _sentences(self, observations: list[Observation]) -> list[str]:
        """One for each thing that is said, with all its lines. Each names its status where they differ."""
        alike: dict[tuple[str, str], list[Place]] = {}
        for each in observations:
            alike.setdefault((each.status, each.text), []).extend(each.places)
        is_mixed = len({status for status, _ in alike}) > 1
        said = []
        for (status, text), places in list(alike.items())[:MOST_OBSERVATIONS]:
            joint = "" if not places else " " if text.endswith("?") else ": "
            said.append(f"{f'{status}: ' if is_mixed else ''}{escape(text)}{joint}{self._places(places)}")
        more = len(alike) - len(said)
        return [*said, f"and {more:,} more, in the JSON"] if more else said

    def _evidence(self, result: Result) -> list[str]:
        return [*self._sentences(result.shown), *filter(None, [escape(sign_off_sentence(result))])]

    def _table(self, subject: str, results: list[Result]) -> list[str]:
        rows = [
            (f"{escape(each.check.title)} (`{each.check.name}`)", each.status, "<br>".join(self._evidence(each)))
            for each in _applying(results)
        ]
        return [*table((subject, "Status", "Evidence"), rows), ""] if rows else ["None of these checks applies.", ""]

    def _gates(self) -> list[str]:
        rows = [
            (
                gate.stage,
                "passed" if gate.passed else "**not passed**",
                ", ".join(f"`{each.check.name}`" for each in gate.blockers),
            )
            for gate in map(self.audit.gate, STAGES)
        ]
        return table(("Gate", "Result", "Blocked by"), rows)

    def _classes(self) -> Iterator[str]:
        """The worst come first, and those that do not apply share a line."""
        titles = {name: f"§{name}. {each['title']}" for name, each in knowledge("classes")["classes"].items()}
        applying = {name: results for name in titles if (results := _applying(self.audit.of_class(name)))}
        if idle := [title for name, title in titles.items() if name not in applying]:
            yield from (f"These do not apply: {'; '.join(idle)}.", "")
        for name, results in sorted(applying.items(), key=lambda each: STATUSES.index(worst(each[1]))):
            yield from (f"### {titles[name]}", "", f"Status: **{worst(results)}**", "")
            for result in results:
                yield f"- **{result.status}** {escape(result.check.title)} (`{result.check.name}`)"
                yield from (f"  - {sentence}" for sentence in self._evidence(result))
            yield ""

    def _measurements(self) -> Iterator[str]:
        for each in self.audit.tear_sheets:
            from graphlens.reports.tear_sheet import tear_sheet_markdown

            yield from (
                "### The tear sheet, from the ledger",
                "",
                self._places(Place(file, 0) for file in each.files),
                "",
            )
            yield from tear_sheet_markdown(each.sheet)
        for sweep in self.audit.sweeps:
            from graphlens.reports.sensitivity import sensitivity_markdown

            yield from (*sensitivity_markdown(sweep, self.folder, level=3), "")

    def _personas(self) -> Iterator[str]:
        for key, persona in knowledge("classes")["personas"].items():
            results = [each for each in self.audit.results if each.check.persona == key]
            fixes = [fix for fix in self.audit.fix_plan if fix.result.check.persona == key]
            found = [(fix.result, fix.observations) for fix in fixes] + [
                (each, each.reviews) for each in results if each.is_open
            ]
            rows = [
                (
                    str(number),
                    SEVERITY_OF.get(seen[0].status, "review").upper(),
                    f"{escape(seen[0].text)} ({_reference(result)})",
                    self._places(place for each in seen for place in each.places),
                )
                for number, (result, seen) in enumerate(
                    sorted(found, key=lambda each: STATUSES.index(each[1][0].status)), 1
                )
            ]
            yield from (f"### {persona['title']}", "", f"*{persona['asks']}*", "")
            yield from (
                table(("#", "Severity", "Finding", "File:line"), rows)
                if rows
                else [f"No issues found: {tally(results)}."]
            )
            yield ""

    def _fix_plan(self) -> Iterator[str]:
        for number, fix in enumerate(self.audit.fix_plan, 1):
            yield f"{number}. **\\[{fix.severity.upper()}\\]** {escape(fix.advice)} ({_reference(fix.result)})"
            yield from (f"    - {sentence}" for sentence in self._sentences(fix.observations))
        yield from ([""] if self.audit.fix_plan else ["Nothing to fix.", ""])

    def _verdict(self) -> Iterator[str]:
        audit = self.audit
        yield from (f"**{audit.verdict}.** {MEANINGS[audit.verdict]} {tally(audit.results)}.", "")
        if waiting := [each for each in audit.results if each.is_open and each.check.section != "stamp"]:
            yield from (f"These await a person, who closes one with `{SIGN_OFF}`:", "")
            yield from (f"- [ ] {escape(each.check.label)} (`{each.check.name}`)" for each in waiting)
            yield ""
        yield from ("### Outside review", "", *self._table("Check", audit.of_section("stamp")))
        yield (
            "Reviewers: this report is your checklist. Read the lines that each check cites, and try to refute it. "
            "Then write `Verdict: SURVIVED`, `Verdict: WEAKENED` with a `Rationale:`, or `Verdict: LANDED` under "
            "`## AUDIT` in `research/evidence/prosecution-NAME.md`."
        )
        yield ""

    def _not_applicable(self) -> Iterator[str]:
        """Checks with the same reason share a line."""
        idle = [each for each in self.audit.results if each.status == "N/A"]
        names: dict[str, list[str]] = {}
        for result in idle:
            names.setdefault("; ".join(self._evidence(result)), []).append(f"`{result.check.name}`")
        if idle:
            yield from ("## Checks That Do Not Apply", "", "<details>")
            yield from (f"<summary>{count(len(idle), 'check')}, with the reasons</summary>", "")
            yield from (f"- {', '.join(checks)}: {reason}" for reason, checks in names.items())
            yield from ("", "</details>", "")

    def _appendices(self) -> Iterator[str]:
        audit, analysis = self.audit, self.audit.analysis
        if analysis.findings:
            yield from ("## The Chains in Full", "")
        for finding in analysis.findings:
            yield from finding_section(finding, analysis.lines, "###", self.folder)
        for file, scan in audit.scans.items():
            from graphlens.reports.signals import signals_markdown

            yield from (
                "## Classifier Output",
                "",
                f"{link(file, 0, self.folder)}. It does not bear on the verdict.",
                "",
            )
            yield from (*signals_markdown(scan, self.folder), "")
        yield from self._not_applicable()
        yield from coverage_section(analysis.coverage, self.folder)
        yield from (f"- Not read: {escape(each.reason)}" for each in audit.unread)
