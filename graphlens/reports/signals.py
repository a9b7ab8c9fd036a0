"""A classifier scan for the terminal, in Markdown and as JSON."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from graphlens.project.secrets import mask
from graphlens.reports import markdown
from graphlens.reports.json_v1 import SCHEMA
from graphlens.reports.terminal import location, printable, style
from graphlens.reports.text import COLOURS
from graphlens.reports.wording import count
from graphlens.signals.model import SEVERITY_OF, Anomaly, Failure, Scan

MOST_FAILURES = 50


def signals_json(scan: Scan) -> dict[str, Any]:
    return {
        "ok": True,
        "schema": SCHEMA,
        "findings": [
            {**each.fields, **each.spot._asdict(), **({"other": each.other._asdict()} if each.other else {})}
            for each in scan.anomalies
        ],
        "failed": [
            {"ticker": each.ticker, "tf": each.tf, "name": each.name, "error": mask(each.error), **each.spot._asdict()}
            for each in scan.failures
        ],
        "checked": {"tickers": scan.tickers, "skills": scan.skills, "strategies": scan.strategies},
    }


def signals_text(scan: Scan) -> str:
    lines = []
    for each in _worst_first(scan):
        severity = each.fields["severity"]
        badge = style(severity.upper().ljust(6), "bold", COLOURS[SEVERITY_OF[severity]])
        subject = [style(_subject(each), "bold")] if _subject(each) else []
        places = [location(spot.file, spot.line) for spot in (each.spot, each.other) if spot]
        lines += [
            "  ".join([badge, printable(each.fields["tag"]), *subject, style(each.fields.get("shape", ""), "dim")]),
            f"        {printable(_summary(each))}",
            f"        {' and '.join(places)}",
            "",
        ]
    lines += [style(_tally(scan), "bold"), _checked(scan)]
    if scan.failures:
        lines += ["", style(f"Not checked: {len(scan.failures):,}", "yellow")]
    for failure in scan.failures[:MOST_FAILURES]:
        lines.append(f"  {location(failure.spot.file, failure.spot.line)}  {printable(_told(failure))}")
    if len(scan.failures) > MOST_FAILURES:
        lines.append(f"  and {len(scan.failures) - MOST_FAILURES:,} more, which --json lists")
    return "\n".join(lines)


def signals_markdown(scan: Scan, folder: Path) -> list[str]:
    """The lines of a section, without its heading. `folder` is where the report will lie."""
    lines = [f"**{_tally(scan)}** {_checked(scan)}", ""]
    if scan.anomalies:
        rows = [
            [
                *map(markdown.escape, (each.fields["severity"], each.fields["tag"], _subject(each))),
                markdown.escape(_summary(each)),
                markdown.link(each.spot.file, each.spot.line, folder),
            ]
            for each in _worst_first(scan)
        ]
        lines += [*markdown.table(("Severity", "Tag", "Result", "Finding", "Place"), rows), ""]
    if scan.failures:
        rows = [
            [markdown.link(each.spot.file, each.spot.line, folder), markdown.escape(_told(each))]
            for each in scan.failures
        ]
        lines += [*markdown.table(("Not checked", "Why"), rows), ""]
    return lines


def _worst_first(scan: Scan) -> list[Anomaly]:
    order = list(SEVERITY_OF)
    return sorted(scan.anomalies, key=lambda each: (order.index(each.fields["severity"]), str(each.fields["tag"])))


def _subject(anomaly: Anomaly) -> str:
    """The ticker, timeframe and skill or strategy, as far as they are known."""
    return " ".join(str(part) for key in ("ticker", "tf", "skill", "strategy") if (part := anomaly.fields.get(key)))


def _summary(anomaly: Anomaly) -> str:
    present = anomaly.fields.get("present_sub_signals")
    named = f" ({', '.join(map(str, present))})" if isinstance(present, list) else ""
    return mask(f"{anomaly.fields.get('summary', '')}{named}")


def _told(failure: Failure) -> str:
    subject = " ".join(filter(None, (failure.ticker, failure.tf, failure.name)))
    return mask(f"{subject}: {failure.error}" if subject else failure.error)


def _tally(scan: Scan) -> str:
    if not scan.anomalies:
        return "No findings in what could be checked." if scan.failures else "No findings."
    tally = Counter(each.fields["severity"] for each in scan.anomalies)
    parts = ", ".join(f"{tally[severity]:,} {severity}" for severity in SEVERITY_OF if tally[severity])
    return f"{count(len(scan.anomalies), 'finding')}: {parts}."


def _checked(scan: Scan) -> str:
    results = f"{count(scan.skills, 'skill result')} and {count(scan.strategies, 'strategy result')}"
    checked = [f"Checked {results} of {count(scan.tickers, 'ticker')}."] if scan.tickers else []
    taken = f"Took {count(scan.recorded, 'finding')} as recorded, with no check of the classifier's output."
    return " ".join([*checked, *([taken] if scan.recorded or not checked else [])])
