"""SARIF 2.1.0, in the shape that GitHub code scanning reads."""

from __future__ import annotations

import re
from urllib.parse import quote

from graphlens.findings import Finding, Step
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
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": _notifications(report)}],
        "results": [_result(finding, names.index(finding.rule)) for finding in report.findings],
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


def _result(finding: Finding, rule_index: int) -> Json:
    sentences = [finding.title.removesuffix(".") + ".", *(f"{a.capitalize()}: {b}" for a, b in afterwords(finding))]
    flow = [{"location": _step(step), "kinds": [step.role]} for step in finding.steps]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": LEVELS[finding.severity],
        "message": _message(" ".join(sentences)),
        "locations": [_step(finding.step("silence"))],  # GitHub shows only the first
        "codeFlows": [{"threadFlows": [{"locations": flow}]}],
        "partialFingerprints": {"primaryLocationLineHash": f"{finding.fingerprint}:1"},
        "properties": {"severity": finding.severity, "confidence": finding.confidence, "also": finding.also},
    }


def _notifications(report: Report) -> list[Json]:
    analysis = report.analysis
    placed = [(each.file, each.line, f"Not read: {each.reason}") for each in analysis.coverage.unread]
    placed += [(each.file, each.line, each.problem) for each in analysis.ignore_problems]
    return [{"level": "warning", "message": _message(note)} for note in analysis.coverage.notes] + [
        {"level": "warning", "message": _message(text), "locations": [_location(file, line)]}
        for file, line, text in placed
    ]


def _step(step: Step) -> Json:
    return {**_location(step.file, step.line), "message": _message(f"{step.role}: {step.text}")}


def _location(file: str, line: int) -> Json:
    artifact = {"uri": quote(file, errors="replace"), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": max(line, 1)}}}


def _message(text: str) -> Json:
    """In a SARIF message `[text](target)` is a link."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))}
