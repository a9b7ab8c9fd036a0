"""The sentences that an audit's formats share."""

from __future__ import annotations

from collections import Counter

from graphlens.audit.results import STATUSES, Audit, Inventory, Result
from graphlens.reports.wording import count

MEANINGS = {
    "BLOCKED": "At least one check failed in a way that can lose money.",
    "CONCERNS": "No check failed, and some warn.",
    "INCONCLUSIVE": "Nothing was found wrong, and some checks await a person.",
    "CLEAN": "Every check that applies passed, on cited evidence or on a sign-off.",
}
SIGN_OFF = "--sign-off CHECK --by NAME --why TEXT"


def tally(results: list[Result]) -> str:
    counts = Counter(each.status for each in results)
    return ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])


def moment_of(audit: Audit) -> str:
    return audit.as_of.isoformat(" ", "minutes").replace("+00:00", " UTC")


def inventory_rows(inventory: Inventory) -> list[tuple[str, str]]:
    size = f"{count(inventory.lines, 'line')} in {count(inventory.files, 'file')}"
    return [
        ("Venues", ", ".join(inventory.venues) or "none recognised"),
        ("Stages present", ", ".join(inventory.stages) or "none"),
        ("Packages", ", ".join(inventory.packages) or "none"),
        ("Experiments", ", ".join(f"{name} ({status})" for name, status in inventory.experiments.items()) or "none"),
        ("Code", f"{size} of {' and '.join(map(_language, inventory.languages))}" if inventory.files else "none"),
    ]


def _language(name: str) -> str:
    return {"python": "Python", "typescript": "TypeScript or JavaScript"}[name]


def sign_off_sentence(result: Result) -> str:
    given = result.sign_off
    if given is None:
        return ""
    if result.lapsed:
        return f"The sign-off by {given.by} on {given.date} has lapsed: the cited code has changed since."
    return f"Signed off by {given.by} on {given.date}: {given.why}"
