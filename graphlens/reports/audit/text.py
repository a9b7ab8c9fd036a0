"""An audit's summary for the terminal."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.audit.knowledge import table as knowledge
from graphlens.audit.results import STAGES, Audit, Gate, Observation, Result, worst
from graphlens.reports.audit.wording import MEANINGS, SIGN_OFF, inventory_rows, moment_of, sign_off_sentence, tally
from graphlens.reports.terminal import location, printable, screen_width, style, table, wrap
from graphlens.reports.text import COLOURS, coverage_lines
from graphlens.reports.wording import count, shorten

_COLOURS = {"FAIL": "red", "WARN": "yellow", "REVIEW": "magenta", "PASS": "green", "N/A": "dim"}
MARGIN = 12
MOST_SHOWN = 3
#: The width of screen from which the classes are listed in two columns.
TWO_COLUMNS = 100


def audit_text(audit: Audit) -> str:
    lines = [_heading(audit), ""]
    room = screen_width() - 20
    lines += table(
        [(style(name, "dim"), printable(shorten(text, room))) for name, text in inventory_rows(audit.inventory)],
        indent=2,
    )
    lines += ["", style("Error classes", "bold"), *_classes(audit)]
    if fixes := audit.fix_plan:
        lines += ["", style("Fix plan", "bold")]
    for number, fix in enumerate(fixes, 1):
        badge = f"{number:>2} {style(fix.severity.upper().ljust(8), 'bold', COLOURS[fix.severity])}"
        if fix.severity == "critical":
            lines += [*_entry(badge, fix.result, fix.observations), *_indented(f"Fix: {fix.advice}", "green"), ""]
        else:
            lines += _entry(badge, fix.result, fix.observations, most=1)
    if waiting := [each for each in audit.results if each.is_open and not each.withheld]:
        lines += ["", style("For a person to read", "bold"), style(f"Close one with {SIGN_OFF}", "dim")]
    for result in waiting:
        lines += _entry(_status("REVIEW", MARGIN - 1), result, result.reviews, most=2)
    if withheld := [each for each in audit.results if each.withheld]:
        lines += _indented(f"{count(len(withheld), 'more check')} cannot be answered until the gaps are closed.", "dim")
    lines += ["", style("Gates", "bold"), *table([_gate_row(audit.gate(stage)) for stage in STAGES], indent=2)]
    lines += ["", *_asides(audit), f"{style(audit.verdict, 'bold', COLOURS[audit.verdict])}  {tally(audit.results)}"]
    lines += [MEANINGS[audit.verdict], style("The evidence for every check is in --format markdown.", "dim")]
    return "\n".join([*lines, "", *coverage_lines(audit.analysis.coverage)]).replace("\n\n\n", "\n\n")


def gate_text(audit: Audit, stage: str) -> str:
    gate, lines = audit.gate(stage), [_heading(audit), ""]
    blockers = gate.blockers
    rest = [each for each in gate.results if each not in blockers]
    lines += table([(_status(each.status), printable(each.check.label), _first_place(each)) for each in rest])
    for result in blockers:
        lines += ["", *_entry(_status(result.status, MARGIN - 1), result, result.shown)]
        lines += _indented(f"Fix: {result.check.fix}", "green") if result.status != "REVIEW" else []
    return "\n".join([*lines, "", *table([_gate_row(gate)])])


def _heading(audit: Audit) -> str:
    return f"{style(f'Trade-path audit: {audit.name}', 'bold')}  {style(f'as of {moment_of(audit)}', 'dim')}"


def _status(status: str, width: int = 0) -> str:
    return style(status.ljust(width), _COLOURS[status], *(["bold"] if status == "FAIL" else []))


def _first_place(result: Result) -> str:
    places = result.shown[0].places
    return location(*places[0]) if places else style(shorten(result.shown[0].text, 50), "dim")


def _classes(audit: Audit) -> list[str]:
    """In two columns where the screen has room."""
    cells = [
        [_status(worst(audit.of_class(name))), style(f"§{name}", "dim"), printable(each["title"])]
        for name, each in knowledge("classes")["classes"].items()
    ]
    if screen_width() < TWO_COLUMNS:
        return table(cells, indent=2)
    half = (len(cells) + 1) // 2
    return table(
        [[*left, *right] for left, right in zip(cells[:half], [*cells[half:], ["", "", ""]], strict=False)], indent=2
    )


def _indented(text: str, *styles: str) -> list[str]:
    return [" " * MARGIN + style(line, *styles) for line in wrap(text, MARGIN)]


def _entry(badge: str, result: Result, observations: list[Observation], most: int = MOST_SHOWN) -> Iterator[str]:
    """What was observed, the first of it beside the badge, and under each thing its lines."""
    check = result.check
    alike: dict[str, list[Observation]] = {}
    for each in observations:
        alike.setdefault(each.text, []).append(each)
    yield f"{badge} {style(f'§{check.error_class} {check.name}' if check.error_class else check.name, 'bold')}"
    for text, group in list(alike.items())[:most]:
        places = list(dict.fromkeys(place for each in group for place in each.places))
        more = style(f"  and {len(places) - most:,} more", "dim") if len(places) > most else ""
        yield from _indented(text)
        yield from (
            " " * MARGIN + location(*place) + (more if at == most else "") for at, place in enumerate(places[:most], 1)
        )
    if len(alike) > most:
        yield from _indented(f"and {count(len(alike) - most, 'more thing')}", "dim")
    yield from _indented(sign_off_sentence(result), "yellow") if result.lapsed else ()


def _gate_row(gate: Gate) -> list[str]:
    if gate.passed:
        return [style(gate.stage, "bold"), style("passed", "green"), ""]
    names = [each.check.name for each in gate.blockers]
    more = f" and {len(names) - MOST_SHOWN} more" if len(names) > MOST_SHOWN else ""
    return [style(gate.stage, "bold"), style("not passed", "red"), style(", ".join(names[:MOST_SHOWN]) + more, "dim")]


def _asides(audit: Audit) -> Iterator[str]:
    for file, scan in audit.scans.items():
        anomalies = count(len(scan.anomalies), "anomaly", "anomalies")
        yield f"{location(file)}: {anomalies} in classifier output, apart from the verdict."
    for each in audit.unread:
        yield from wrap(f"Not read: {each.reason}")
