"""One fault is one finding, however many rules could name it."""

from __future__ import annotations

from collections.abc import Iterable

from graphlens.findings import Finding, at_least
from graphlens.rules.catalog import Rule


def fold(findings: list[Finding], rules: Iterable[Rule]) -> list[Finding]:
    """Drop each finding whose rule yields to one that names the same line, and note it in that one's `also`."""
    yields_to = {(rule.input, rule.name): rule.yields_to for rule in rules}
    ranked = sorted(findings, key=Finding.rank)
    at_line: dict[tuple[str, str, int], list[Finding]] = {}
    for finding in ranked:
        for anchor in _anchors(finding):
            at_line.setdefault(anchor, []).append(finding)

    hosts: dict[int, Finding] = {}

    def final_host(finding: Finding) -> Finding:
        while id(finding) in hosts:
            finding = hosts[id(finding)]
        return finding

    for finding in reversed(ranked):  # of two rules that yield to each other, the better finding stays
        candidates = (
            other
            for anchor in _anchors(finding)
            for other in at_line[anchor]
            if other.rule in yields_to[finding.input, finding.rule]
            and at_least(other.severity, finding.severity)
            and final_host(other) is not finding
        )
        if host := next(candidates, None):
            hosts[id(finding)] = host
    for finding in ranked:
        host = final_host(finding)
        host.marks = finding.marks | host.marks  # or a new fault could hide in one that a baseline accepts
        if finding.rule not in host.rules:
            host.also.append(finding.rule)
    return _varied([finding for finding in ranked if id(finding) not in hosts])


def _varied(ranked: list[Finding]) -> list[Finding]:
    """Each story is told once before any is told again, so that one habit does not fill the top of a report."""
    told: set[object] = set()
    for finding in (each for each in ranked if each.input == "source"):
        origin = finding.step("origin")
        stories = {(finding.title, origin.file, origin.line), (finding.title, finding.step("silence").text)}
        finding.is_echo = not told.isdisjoint(stories)
        told |= stories
    return sorted(ranked, key=Finding.rank)


def _anchors(finding: Finding) -> list[tuple[str, str, int]]:
    return [(role, finding.step(role).file, finding.step(role).line) for role in ("silence", "impact")]
