"""What the analysis knows at one line of source, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from graphlens.analysis import Analysis
from graphlens.project.secrets import mask
from graphlens.reports.terminal import location, printable, style

Data = dict[str, Any]
_THIS_LINE = {
    "arrives": "is where it arrives",
    "unverified": "runs, with the outcome unverified",
    "verified": "runs only once the outcome is verified",
    "skipped": "does not run, as it does after success",
}
_HOLDS = {True: "true", False: "false", None: "either way"}


def why_json(analysis: Analysis, file: str, line: int) -> Data:
    data = analysis.why(file, line)
    findings = [
        {"rule": each.rule, "severity": each.severity, "title": each.title, "roles": list(dict.fromkeys(roles))}
        for each in analysis.findings
        if (roles := [step.role for step in each.steps if (step.file, step.line) == (data["file"], line)])
    ]
    return {name: _masked(value) for name, value in {**data, "findings": findings}.items()}


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return mask(value) if isinstance(value, str) else value


def why_text(data: Data) -> str:
    lines = [location(data["file"], data["line"])]
    for function in data["functions"]:
        lines += ["", style(function["name"], "bold"), *_function(function, data["line"])]
    sections = (
        ("Calls on this line", _call, "calls"),
        ("Writes on this line to state that lasts", _write, "writes"),
        ("Endings that pass this line", _ending, "endings"),
        ("Consequences that cite this line", _consequence, "consequences"),
        ("Findings that cite this line", _finding, "findings"),
    )
    for title, tell, name in sections:
        told = [text for each in data[name] for text in tell(each)] or ["none"]
        lines += ["", style(title, "bold"), *(f"  {printable(text)}" for text in told)]
    return "\n".join(lines)


def _rows(**rows: Iterable[object]) -> Iterator[str]:
    """A line for each name that has values."""
    for name, values in rows.items():
        if text := "; ".join(str(each) for each in values if each):
            yield f"  {name.replace('_', ' '):<13}{text}"


def _function(function: Data, line: int) -> Iterator[str]:
    summary = _rows(
        it=function["traits"],
        started_from=function["callers"],
        exits=function["exits"],
        result_from=function["result_from"],
    )
    yield from map(printable, summary)
    yield from ("", style("    line  slot", "dim"))
    for each in function["instructions"]:
        text = f"  {'>' if each['line'] == line else ' '}{each['line']:>5} {each['slot']:>5}  {each['text']}"
        yield style(text, "bold") if each["line"] == line else printable(text)


def _call(call: Data) -> Iterator[str]:
    known = list(_rows(linked_to=call["links"], recognised=call["recognised"], built_in=[call["behaviour"]]))
    yield f"{call['name']}, slot {call['slot']}"
    yield from known or ["  neither linked nor recognised"]


def _write(write: Data) -> Iterator[str]:
    verdict = "a mirror" if write["is_mirror"] else "no mirror"
    cause = ", since its name speaks of bookkeeping" if write["is_bookkeeping"] else ""
    yield f"{write['how']} `{write['target']}`: {verdict}{cause}"
    yield from _rows(evidence=write["reasons"], quantity=[write["quantity"]], claims=[write["claim"]])


def _ending(ending: Data) -> Iterator[str]:
    yield f"{ending['origin']} {ending['ending']}"
    yield from _rows(
        arrives=[f"{ending['at']} {ending['arrives']}", ending["looks_like_success"] and "it looks like success"],
        this_line=[_THIS_LINE[ending["this_line"]]],
        handler=[ending["handler"]],
        settles=(f"line {each['line']} {_HOLDS[each['holds']]}" for each in ending["settles"]),
        tested_at=(f"line {each}" for each in ending["tested_at"]),
        looked_up_at=(f"line {each}" for each in ending["looked_up_at"]),
        then=[ending["repeats"] and "a loop makes the call again", *ending["exits"]],
    )


def _consequence(consequence: Data) -> Iterator[str]:
    facts = consequence["facts"]
    flags = [name for name, value in facts.items() if value is True]
    values = [f"{name} {value}" for name, value in facts.items() if not isinstance(value, bool)]
    yield f"{facts.get('failure', 'it fails')}, and {facts.get('loss', 'the program goes on')}"
    yield from _rows(
        origin=consequence["origin"],
        silence=consequence["silence"],
        impact=consequence["impact"],
        facts=(each for each in values if not each.startswith(("failure ", "loss ", "fault "))),
        true=flags,
        false=(name for name, value in facts.items() if value is False),
    )


def _finding(finding: Data) -> Iterator[str]:
    yield f"{finding['severity']} {finding['rule']}, as its {' and '.join(finding['roles'])}: {finding['title']}"
