"""What `graphlens review` did, and what is left to ask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphlens.analysis import Analysis
from graphlens.reports.json_v1 import SCHEMA, Json
from graphlens.reports.report import report_on
from graphlens.reports.serial import to_json
from graphlens.reports.terminal import printable, style, table, wrap
from graphlens.reports.text import COLOURS
from graphlens.reports.wording import count
from graphlens.review.file import Answered
from graphlens.review.questions import Question

#: A rule of thumb for code and English.
BYTES_A_TOKEN = 3.5


@dataclass(frozen=True, slots=True)
class Outcome:
    #: With the answers in use.
    analysis: Analysis
    kept: dict[str, Answered]
    failed: dict[str, str]
    open: list[Question]
    source_lines: int
    #: Where the open questions were written.
    folder: Path | None


def volume(questions: Sequence[Question]) -> str:
    """`3 questions (120 kB, about 34,000 tokens)`."""
    size = sum(len(each.text.encode()) for each in questions)
    tokens = int(round(size / BYTES_A_TOKEN, -2))
    return f"{count(len(questions), 'question')} ({size / 1000:,.0f} kB, about {tokens:,} tokens)"


def render_review(outcome: Outcome, format: str) -> str:
    return to_json(_json(outcome)) if format == "json" else "\n".join(_text(outcome))


def _json(outcome: Outcome) -> Json:
    return {
        "schema": SCHEMA,
        "file": outcome.analysis.review.name,
        "verdict": outcome.analysis.verdict,
        "kept": [{"name": name, "dropped": each.dropped} for name, each in outcome.kept.items()],
        "failed": [{"name": name, "reason": reason} for name, reason in outcome.failed.items()],
        "open": [
            {
                "name": each.name,
                "kind": each.asked.kind,
                "files": sorted(map(outcome.analysis.review.shown, {*each.asked.text, *each.asked.context})),
                "claims": len(each.asked.claims),
                "lines": each.size,
                "bytes": len(each.text.encode()),
            }
            for each in outcome.open
        ],
        "source_lines": outcome.source_lines,
    }


def _text(outcome: Outcome) -> list[str]:
    lines = [f"{style(name, 'yellow')}  {printable(reason)}" for name, reason in outcome.failed.items()]
    if kept := outcome.kept.values():
        report, dropped = report_on(outcome.analysis), count(sum(each.dropped for each in kept), "statement")
        lines += wrap(f"Kept {count(len(kept), 'answer')} in {outcome.analysis.review.name}. {dropped} failed a check.")
        verdict = style(report.verdict, "bold", COLOURS[report.verdict])
        lines.append(f"{verdict}  {report.tally}. `graphlens chains` lists them.")
    if not outcome.open:
        return [*lines, "Nothing is left to ask."]
    lines += [f"To ask: {volume(outcome.open)}.", *table(_rows(outcome), indent=2)]
    if folder := outcome.folder:
        lines += wrap(f"They are in {folder}. Save the answer to each NAME.txt as NAME.json beside it.")
        lines += wrap(f"Then run this command again, with --answers {folder} in place of --questions.")
    return lines


def _rows(outcome: Outcome) -> list[list[str]]:
    rows = []
    for kind, subject in {"document": "documents", "source": "order paths", "gap": "gaps"}.items():
        if questions := [each for each in outcome.open if each.asked.kind == kind]:
            size, claims = sum(each.size for each in questions), sum(len(each.asked.claims) for each in questions)
            held = count(size, "line") + ("" if kind == "document" else f" of the source's {outcome.source_lines:,}")
            held += f", with {count(claims, 'finding')} to judge" if claims else ""
            rows.append([subject, count(len(questions), "question"), held])
    return rows
