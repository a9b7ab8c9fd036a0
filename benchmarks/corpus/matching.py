"""Compares a run with its labels."""

from __future__ import annotations

import re
from typing import NamedTuple

from benchmarks.corpus.labels import GraphLabel, Label, Span
from benchmarks.corpus.running import WRAPPER_CALL, Finding, Run

#: Lines by which a citation may miss a label.
SLACK = 2
#: Steps of one role, components or aliases that count, so that citing everything earns nothing.
MOST = 6
_ORIGINS = {"Effect", "Read", "Stream"}
#: Facts that only say how the code is laid out.
_STRUCTURE = {"Function", "Component", "Module", "Resource", WRAPPER_CALL}


class GraphScore(NamedTuple):
    components: int
    flows: int
    unlabelled: int


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _is_near(span: Span, line: int) -> bool:
    return span.lines[0] - SLACK <= line <= span.lines[1] + SLACK


def _cites(finding: Finding, role: str, span: Span | None) -> bool:
    steps = [step for step in finding.steps if step.role == role][:MOST]
    return span is not None and any(step.file == span.file and _is_near(span, step.line) for step in steps)


def _is_at(finding: Finding, label: Label) -> bool:
    if any(_cites(finding, "silence", span) for span in (label.silence, label.site, label.impact)):
        return True
    wanted = {_plain(name) for name in label.components}
    shared = wanted & {_plain(name) for name in finding.components[:MOST]}
    enough = min(2, len(wanted)) if label.is_fault else len(wanted)
    return _cites(finding, "impact", label.impact) or (bool(wanted) and len(shared) >= enough)


def matches(finding: Finding, label: Label) -> bool:
    return finding.rule in (label.rule, *label.also) and _is_at(finding, label)


def is_flagged(label: Label, run: Run) -> bool:
    return any(matches(finding, label) for finding in run.alarms)


def _facts_at(span: Span | None, run: Run) -> set[str]:
    return {kind for line, kind in run.facts.get(span.file, []) if _is_near(span, line)} if span else set()


def has_origin(label: Label, run: Run) -> bool:
    """Whether the graph has an effect, a read or a stream at the label's origin."""
    return not _ORIGINS.isdisjoint(_facts_at(label.origin, run))


def reaches_origin(label: Label, run: Run) -> bool:
    """Whether the label's origin is an outside call, or a call that leads to one. Many labels cite a wrapper."""
    return has_origin(label, run) or WRAPPER_CALL in _facts_at(label.origin, run)


def stage_of(label: Label, run: Run) -> tuple[str, str]:
    """The stage at which a missed fault is lost, and what the run does have at its place."""
    if run.failure:
        return "run failed", ""
    if notes := [finding for finding in run.findings if matches(finding, label)]:
        return "only a note", "; ".join(notes[0].doubts)
    if others := {finding.rule for finding in run.alarms if _is_at(finding, label)}:
        return "another rule cites it", ", ".join(sorted(others))
    if label.origin and not reaches_origin(label, run):
        return "origin not recognised", ""
    kinds = {kind for span in (label.silence, label.site, label.impact) for kind in _facts_at(span, run)} - _STRUCTURE
    return ("facts but no finding", ", ".join(sorted(kinds))) if kinds else ("no fact cites the place", "")


def score_graph(label: GraphLabel, run: Run) -> GraphScore:
    """How many labelled components and flows were read. A node stands for one component at most."""
    main_name = {_plain(name): names[0] for names in label.components for name in names}
    ids: dict[str, set[str]] = {names[0]: set() for names in label.components}
    unlabelled = 0
    for part in run.parts:
        if known := [name for name in map(_plain, [part.name, *part.aliases[:MOST]]) if name in main_name]:
            ids[main_name[known[0]]].add(part.id)
        elif part.kind in ("component", "resource"):
            unlabelled += 1
    read = [
        flow for flow in label.flows if any(start in ids[flow[0]] and end in ids[flow[1]] for start, end in run.flows)
    ]
    return GraphScore(len([each for each in ids.values() if each]), len(read), unlabelled)
