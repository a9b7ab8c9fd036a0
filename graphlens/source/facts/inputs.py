"""The inputs of risk checks that are no reads of the venue, and the reads that a check gives up waiting for."""

from __future__ import annotations

from dataclasses import replace

from graphlens.source.facts import absences, endings
from graphlens.source.facts.checks import call_behind, gates
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.program import cells_in
from graphlens.source.flow.events import Outside
from graphlens.source.flow.values import Opaque
from graphlens.source.flow.walks import Ending, in_turn


def state_failed_inputs(facts: Facts) -> None:
    machine = facts.program.machine
    checked = frozenset().union(*(check.sources for _, path, _ in facts.program.trades for check in gates(facts, path)))
    fields = (cell for cell in cells_in(checked) if isinstance(cell, Opaque))
    calls = {call for field in fields if (call := call_behind(facts, field))}
    for call in in_turn(machine, sorted(calls, key=_place)):
        ways = (
            [] if call in facts.program.calls("read") else [_of_any_class(each) for each in absences.failures_of(call)]
        )
        if machine.has_deadlines and (call.deferred or call.site.routine.is_python):
            ways.append(endings.stalled())
        if ways and call.kind in ("read", "http"):
            absences.follow(facts, call, ways)


def _of_any_class(ending: Ending) -> Ending:
    """Which of its library's errors a store or a service raises is not known."""
    return replace(ending, script=ending.script and replace(ending.script, guessed=True))


def _place(call: Outside) -> tuple[object, ...]:
    return call.site.place, call.pc, call.frame.site.place
