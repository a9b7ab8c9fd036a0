"""SARIF 2.1.0, in the shape that GitHub code scanning reads."""

from __future__ import annotations

import re
from urllib.parse import quote

from graphlens.findings import Finding, Gap, Step
from graphlens.project.lines import Lines
from graphlens.reports.json_v1 import Json
from graphlens.reports.report import Report, afterwords
from graphlens.reports.terminal import printable
from graphlens.rules.catalog import Rule
from graphlens.version import __version__

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {"critical": "error", "warning": "warning", "note": "note"}


def chains_sarif(report: Report) -> Json:
    variants: dict[str, list[Rule]] = {}
    for rule in report.analysis.rules:
        variants.setdefault(rule.name, []).append(rule)
    names = list(variants)
    driver = {"name": "graphlens", "version": __version__, "rules": [_descriptor(each) for each in variants.values()]}
    invocation = {
        "executionSuccessful": True,
        "toolExecutionNotifications": _notifications(report),
        "ruleConfigurationOverrides": [
            {"descriptor": {"id": name, "index": names.index(name)}, "configuration": {"enabled": False}}
            for name in report.analysis.coverage.rules_off
        ],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, names, report.analysis.lines) for each in report.findings],
        "properties": {"verdict": report.verdict},
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _descriptor(variants: list[Rule]) -> Json:
    """One rule may have a query for each kind of input."""
    rule = variants[0]
    help = "\n\n".join(filter(None, (each.help.strip() for each in variants))) or rule.summary
    return {
        "id": rule.name,
        "name": rule.name.title().replace("-", ""),
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(dict.fromkeys(each.summary for each in variants))[:1024]},
        "help": {"text": help, "markdown": help},
        "defaultConfiguration": {"level": LEVELS[rule.header["severity"]]},
        "properties": {"precision": rule.header.get("confidence", "high"), "tags": ["reliability"]},
    }


def _result(finding: Finding, rules: list[str], lines: Lines) -> Json:
    sentences = [finding.title.removesuffix(".") + ".", *(f"{a.capitalize()}: {b}" for a, b in afterwords(finding))]
    flow = [{"location": _step(step, lines), "kinds": [step.role]} for step in finding.steps]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rules.index(finding.rule) if finding.rule in rules else -1,  # a person's finding may have no rule
        "level": LEVELS[finding.severity],
        "message": _message(" ".join(sentences)),
        "locations": [_step(finding.step("silence"), lines)],  # GitHub shows only the first
        "codeFlows": [{"threadFlows": [{"locations": flow}]}],
        "partialFingerprints": {"graphlens/v2": finding.fingerprint},  # GitHub computes its own line hash
        "properties": {"severity": finding.severity, "confidence": finding.confidence, "also": finding.also},
    }


def _notifications(report: Report) -> list[Json]:
    analysis = report.analysis
    placed = [(each.file, each.line, f"Not read: {each.reason}") for each in analysis.coverage.harmless]
    placed += [(each.file, each.line, each.problem) for each in analysis.ignore_problems]
    return [
        *(_gap(gap, gap in report.accepted_gaps, analysis.lines) for gap in analysis.coverage.gaps),
        *({"level": "warning", "message": _message(note)} for note in analysis.coverage.notes),
        *(
            {"level": "warning", "message": _message(text), "locations": [_location(file, line, analysis.lines)]}
            for file, line, text in placed
        ),
    ]


def _gap(gap: Gap, accepted: bool, lines: Lines) -> Json:
    return {
        "level": "note" if accepted else "warning",
        "descriptor": {"id": "gap"},
        "message": _message(f"Gap: {gap}"),
        "locations": [_location(gap.file, gap.line, lines)] if gap.file else [],
        "properties": {"fingerprint": gap.fingerprint, "accepted": accepted, "declaration": gap.declaration},
    }


def _step(step: Step, lines: Lines) -> Json:
    return {**_location(step.file, step.line, lines), "message": _message(f"{step.role}: {step.text}")}


def _location(file: str, line: int, lines: Lines) -> Json:
    """The region is the cited line, less its indent."""
    line = max(line, 1)
    text = lines.line(file, line).rstrip()
    first = len(text) - len(text.lstrip()) + 1
    region = {"startLine": line, "startColumn": first, "endLine": line, "endColumn": max(len(text), first) + 1}
    artifact = {"uri": quote(file, errors="replace"), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _message(text: str) -> Json:
    """In a SARIF message `[text](target)` is a link."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))}
