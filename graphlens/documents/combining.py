"""Sets a second reader's account of a document beside the offline one."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from graphlens.documents.components import Components
from graphlens.documents.vocabulary import Part, Reading, Step
from graphlens.graph.store import Place

#: Two readers who cite lines no further apart than this speak of one step.
SAME_PASSAGE = 3


class Combined(NamedTuple):
    #: What is left of the offline reading, and the second reader's under the same names.
    offline: Reading
    second: Reading
    #: How many offline findings became notes.
    lowered: int


def combine(offline: Reading, second: Reading, components: Components) -> Combined:
    """The second reader's steps take the place of the offline questions. Components, flows and promises add up.

    An offline finding that the second reader does not report stays as a note, since an answer can be wrong or forged.
    """
    second = _respelled(second, components)
    doubt = f"The second reader, {second.reader}, does not report this."
    lowered = tuple(
        replace(step, stated=False, doubt=doubt)
        for step in offline.steps
        if _is_finding(step) and not any(_is_finding(other) and _are_one(step, other) for other in second.steps)
    )
    return Combined(replace(offline, steps=lowered), second, len(lowered))


def _is_finding(step: Step) -> bool:
    is_open = all(guard.covers not in ("this", "unsure") or guard.kind == "total_cap" for guard in step.guards)
    return step.stated and step.harm != "minor" and is_open


def _are_one(step: Step, other: Step) -> bool:
    lines = (cite.line for cite in (step.at, *step.also_at, step.suffers) if cite)
    return step.kind == other.kind and any(abs(line - other.at.line) <= SAME_PASSAGE for line in lines)


def _respelled(reading: Reading, components: Components) -> Reading:
    """The reading with each component under the name that the graph has for it, less those that the settings deny."""
    parts: dict[str, Part] = {}
    for part in reading.parts:
        known = components.find(part.name, reading.file) or components.add(part.name, Place(reading.file, part.line))
        if known:
            parts[part.name] = Part(known.name, part.line, tuple(known.aliases), known.is_resource)

    def names(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(parts[name].name for name in given if name in parts))

    flows = ((flow, names((flow.start, flow.end))) for flow in reading.flows)
    return replace(
        reading,
        parts=tuple(parts.values()),
        flows=tuple(replace(flow, start=ends[0], end=ends[1]) for flow, ends in flows if len(ends) == 2),
        steps=tuple(replace(step, parts=names(step.parts)) for step in reading.steps),
        promises=tuple(replace(promise, parts=names(promise.parts)) for promise in reading.promises),
    )
