"""An audit as JSON."""

from __future__ import annotations

from dataclasses import asdict

from graphlens.audit.knowledge import table
from graphlens.audit.results import STAGES, Audit, Observation, Result, worst
from graphlens.reports.json_v1 import SCHEMA, Json, coverage_json, finding_json


def audit_json(audit: Audit, stage: str | None) -> Json:
    known = table("classes")
    gates = {gate.stage: gate for gate in map(audit.gate, STAGES)}
    return {
        "schema": SCHEMA,
        "executor": audit.name,
        "as_of": audit.as_of,
        "verdict": audit.verdict,
        **({"stage": stage, "passed": gates[stage].passed} if stage else {}),
        "inventory": asdict(audit.inventory),
        "gates": {
            name: {"passed": gate.passed, "checks": _names(gate.results), "blocked_by": _names(gate.blockers)}
            for name, gate in gates.items()
        },
        "classes": [
            {
                "class": name,
                "title": each["title"],
                "status": worst(audit.of_class(name)),
                "checks": _names(audit.of_class(name)),
            }
            for name, each in known["classes"].items()
        ],
        "checks": [_check(each) for each in audit.results],
        "personas": {
            each["title"]: [
                result.check.name
                for result in audit.results
                if result.check.persona == key and (result.faults or result.is_open)
            ]
            for key, each in known["personas"].items()
        },
        "fix_plan": [
            {
                "severity": fix.severity,
                "check": fix.result.check.name,
                "fix": fix.advice,
                "evidence": list(map(_observation, fix.observations)),
            }
            for fix in audit.fix_plan
        ],
        "findings": [finding_json(each) for each in audit.analysis.findings],
        **_measurements(audit),
        "coverage": coverage_json(audit.analysis.coverage),
        "unread": audit.unread,
    }


def _names(results: list[Result]) -> list[str]:
    return [each.check.name for each in results]


def _check(result: Result) -> Json:
    check, given = result.check, result.sign_off
    return {
        "check": check.name,
        "title": check.title,
        "class": check.error_class or None,
        "section": check.section or "classes",
        "status": result.status,
        "awaits_review": result.is_open,
        "evidence": list(map(_observation, result.observations)),
        "sign_off": given and {"by": given.by, "why": given.why, "date": given.date, "lapsed": result.lapsed},
    }


def _observation(seen: Observation) -> Json:
    return {
        "status": seen.status,
        "text": seen.text,
        "places": [{"file": place.file, "line": place.line} for place in seen.places],
        "fingerprint": seen.finding and seen.finding.fingerprint,
    }


def _measurements(audit: Audit) -> Json:
    """Their modules import polars and numpy, so each is loaded only where it has something to show."""
    found: Json = {"tear_sheets": [], "sensitivity": [], "signals": {}}
    if audit.tear_sheets:
        from graphlens.reports.tear_sheet import tear_sheet_json

        found["tear_sheets"] = [{"ledgers": each.files, **tear_sheet_json(each.sheet)} for each in audit.tear_sheets]
    if audit.sweeps:
        from graphlens.reports.sensitivity import sensitivity_json

        found["sensitivity"] = list(map(sensitivity_json, audit.sweeps))
    if audit.scans:
        from graphlens.reports.signals import signals_json

        found["signals"] = {file: signals_json(scan) for file, scan in audit.scans.items()}
    return found
