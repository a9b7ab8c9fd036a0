"""The comparisons with a limit that stand before an effect."""

from __future__ import annotations

from typing import NamedTuple

from graphlens.source.facts.citing import Facts
from graphlens.source.facts.program import names_in
from graphlens.source.flow.events import Guard, Invoke, Outside, Visit
from graphlens.source.flow.values import ANSWERED, Mark, Routine, Site, Sources, computed, marks
from graphlens.source.words import means


class Comparison(NamedTuple):
    site: Site
    #: What is compared.
    sources: Sources
    mark: Mark | None
    #: The test that acts on it. A cap on the size has none.
    guard: Guard | None


def comparisons(facts: Facts, visit: Visit) -> list[Comparison]:
    """What an effect depends on being more or less than something, in a test or in its size."""
    assert isinstance(visit.event, Outside)
    tests: list[tuple[Guard | None, Sources]] = [(guard, guard.value.sources) for guard in visit.guards]
    found: dict[Mark, Comparison] = {}
    for guard, sources in (*tests, (None, facts.request(visit.event).size)):
        for mark in marks(sources, "order"):
            if mark.site and mark not in found:
                found[mark] = Comparison(
                    mark.site, computed(*mark.operands).sources | (sources & ANSWERED), mark, guard
                )
        for mark in marks(sources, "declared"):
            if site := _definition(mark):
                found.setdefault(mark, Comparison(site, sources, None, guard))
    return list(found.values())


def _definition(called: Mark) -> Site | None:
    """A declared guard is one check, wherever it is called from."""
    for call in called.frame.events if called.frame else ():
        if isinstance(call, Invoke) and call.pc == called.pc:
            return call.site._replace(routine=call.callee.routine, line=call.callee.function.line)
    return called.site


def is_guardian(facts: Facts, routine: Routine) -> bool:
    """Whether a function is declared or named as a risk check."""
    names = (routine.name, routine.owner.name if routine.owner else "")
    is_declared = not facts.program.machine.models.guards.isdisjoint((routine.qualified_name, routine.name))
    return is_declared or any(means(name, "call.guard") and not means(name, "call.not_guard") for name in names)


def risk_checks(facts: Facts, visit: Visit) -> list[Comparison]:
    def is_limit(name: str) -> bool:
        return means(name, "state.risk") and not means(name, "call.retry", "call.not_guard")

    def is_risk_check(check: Comparison) -> bool:
        names = names_in(check.sources)
        if check.mark is None or any(value.atoms == (0,) and not value.sources for value in check.mark.operands):
            return check.mark is None  # `size <= 0` is a test of form
        return any(map(is_limit, names)) or (bool(names) and is_guardian(facts, check.site.routine))

    return list(filter(is_risk_check, comparisons(facts, visit)))
