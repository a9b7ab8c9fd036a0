"""The comparisons with a limit that stand before an effect."""

from __future__ import annotations

from typing import NamedTuple

from graphlens.source.facts.citing import Facts
from graphlens.source.facts.liveness import is_switched_off
from graphlens.source.facts.program import TRADES, cells_in, replies_in
from graphlens.source.flow.code import Do, names_in
from graphlens.source.flow.events import Check, Exit, Guard, Invoke, Outside, Throw, Visit
from graphlens.source.flow.values import (
    ANSWERED,
    Mark,
    Obj,
    Opaque,
    Routine,
    Site,
    Sources,
    computed,
    marks,
    parts,
    words_of,
)
from graphlens.source.words import means

MOST_SOURCES = 60


class Comparison(NamedTuple):
    site: Site
    #: What is compared.
    sources: Sources
    mark: Mark | None
    #: The test that acts on it. A cap on the size has none.
    guard: Guard | None


def is_diffuse(check: Comparison) -> bool:
    """Whether so much flows into a comparison that the names in it say nothing of what is compared."""
    return len(check.sources) > MOST_SOURCES


def plain_sources(check: Comparison) -> Sources:
    """The sources of those of its sides that are not diffuse."""
    sides = (each.sources for each in check.mark.operands) if check.mark else [check.sources]
    return frozenset().union(*(each for each in sides if len(each) <= MOST_SOURCES))


def comparisons(facts: Facts, visit: Visit) -> list[Comparison]:
    """What an effect depends on being more or less than something, in a test or in its size."""
    assert isinstance(visit.event, Outside)
    tests: list[tuple[Guard | None, Sources]] = [
        (guard, guard.value.sources) for guard in visit.guards if not _is_left_behind(facts, guard, visit)
    ]
    found: dict[Mark, Comparison] = {}
    for guard, sources in (*tests, (None, facts.request(visit.event).size)):
        for mark in marks(sources, "order"):
            if mark.site and (mark not in found or _replaces(guard, found[mark].guard)):
                found[mark] = Comparison(
                    mark.site, computed(*mark.operands).sources | (sources & ANSWERED), mark, guard
                )
        for mark in marks(sources, "declared"):
            if site := _definition(mark):
                found.setdefault(mark, Comparison(site, sources, None, guard))
    return list(found.values())


def _replaces(guard: Guard | None, earlier: Guard | None) -> bool:
    """Where several branches ask one check, the way is on the last one's."""
    return bool(
        guard
        and earlier
        and guard.frame is earlier.frame
        and guard.kind == "test"
        and guard.holds != earlier.holds
        and guard.pc > earlier.pc
        and guard.value == earlier.value
    )


def _is_left_behind(facts: Facts, guard: Guard, visit: Visit) -> bool:
    """Whether the test raises in a function that is switched off, or that nothing waits for, and so stops nothing."""
    if guard.kind != "passed":
        tests = (each for each in guard.frame.events if isinstance(each, Check) and each.pc == guard.pc)
        return any(is_switched_off(facts.program, each.guards) for each in tests)
    events = (guard.frame.resumes or guard.frame).events
    ends = (
        each for each in events if type(each) in (Throw, Exit) or (isinstance(each, Invoke) and not each.callee.result)
    )
    if not any(other.pc == guard.pc and other.frame is each.frame for each in ends for other in each.guards):
        return True
    frames = {step.frame for step in (*visit.through, visit.event)}
    surveyed = guard.frame.resumes or guard.frame
    if not surveyed.does.isdisjoint(TRADES) and surveyed not in {each.resumes or each for each in frames}:
        return True  # it stood before another order
    calls = [call for call in guard.frame.callers if call.frame in frames]
    return bool(calls) and all(
        facts.program.floats(call) or is_switched_off(facts.program, call.guards) for call in calls
    )


def _definition(called: Mark) -> Site | None:
    """A declared guard is one check, wherever it is called from."""
    for call in called.frame.events if called.frame else ():
        if isinstance(call, Invoke) and call.pc == called.pc:
            return call.site._replace(routine=call.callee.routine, line=call.callee.function.line)
    return called.site


def is_guardian(facts: Facts, routine: Routine) -> bool:
    """Whether a function is declared or named as a risk check."""
    is_client = any(call.site.routine.owner is routine.owner for call in facts.program.calls(*TRADES))
    names = (routine.name, routine.owner.name if routine.owner and not is_client else "")
    is_declared = not facts.program.machine.models.guards.isdisjoint((routine.qualified_name, routine.name))
    return is_declared or any(means(name, "call.guard") and not means(name, "call.not_guard") for name in names)


def risk_checks(facts: Facts, visit: Visit) -> list[Comparison]:
    def is_limit(name: str) -> bool:
        return means(name, "state.risk") and not means(name, "call.retry", "call.not_guard")

    def is_risk_check(check: Comparison) -> bool:
        names = {
            cell.name for cell in cells_in(plain_sources(check)) if not (isinstance(cell, Opaque) and cell.arguments)
        }
        if check.mark is None or any(value.atoms == (0,) and not value.sources for value in check.mark.operands):
            return check.mark is None  # `size <= 0` is a test of form
        if _weighs_depth(check) or (not is_diffuse(check) and _bounds_the_account(facts, check, visit)):
            return True
        written = _written_names(check.mark)
        if any(means(name, "call.form") for name in written) and not any(map(is_limit, written)):
            return False
        routine = check.site.routine
        is_named = is_guardian(facts, routine) or (is_limit(routine.name) and routine.does.isdisjoint(TRADES))
        return any(map(is_limit, names)) or (
            bool(cells_in(check.sources)) and (is_named or any(map(is_limit, _refusals(check))))
        )

    limits = list(filter(is_risk_check, comparisons(facts, visit)))
    weighing = {check.guard for check in limits}
    verdicts = (_verdict(facts, guard) for guard in visit.guards if guard not in weighing and guard.kind != "loop")
    return [*limits, *filter(None, verdicts)]


def gates(facts: Facts, visit: Visit) -> list[Comparison]:
    """The risk checks, and the comparisons in any function that answers yes or no and handles its own failures."""

    def answers_in_a_handler(routine: Routine) -> bool:
        returns = (step for step in routine.code.instructions if step.do is Do.RETURN)
        is_caught = any(step.do is Do.CATCH for step in routine.code.instructions)
        return (
            is_caught
            and routine.does.isdisjoint(TRADES)
            and any(type(getattr(step.expr, "value", 0)) is bool for step in returns)
        )

    checks = risk_checks(facts, visit)
    others = (each for each in comparisons(facts, visit) if each.guard and each not in checks and not is_diffuse(each))
    return [*checks, *(each for each in others if answers_in_a_handler(each.site.routine))]


def _bounds_the_account(facts: Facts, check: Comparison, visit: Visit) -> bool:
    """Whether what is held is added up, or added to the order's size, and then tested, whatever the limit is called."""
    size = facts.request(visit.event).size
    for side in (each.sources for each in check.mark.operands) if check.mark and check.guard else ():
        kept = [cell for cell in cells_in(side) if cell in facts.program.writes and means(cell.name, "state.holding")]
        held = {*kept, *replies_in(side, "position", "balance")}
        if held and held.isdisjoint(size) and not marks(side, "difference") and (marks(side, "sum") or side & size):
            return True
    return False


def _weighs_depth(check: Comparison) -> bool:
    """Whether the book's levels are added up and set against something that is not the book."""
    sides = [each.sources for each in check.mark.operands] if check.mark and check.guard else []
    depths = [side for side in sides if replies_in(side, "book")]
    return len(depths) == 1 and bool(marks(depths[0], "sum"))


def _written_names(comparison: Mark) -> list[str]:
    """The names and keys on the line of a comparison."""
    steps = comparison.frame.routine.code.instructions if comparison.frame and comparison.site else []
    return [
        name for step in steps if comparison.site and step.line == comparison.site.line for name in names_in(step.expr)
    ]


def _refusals(check: Comparison) -> list[str]:
    """The class and the message of what is raised when a test fails."""
    guard = check.guard
    events = (guard.frame.resumes or guard.frame).events if guard else ()
    throws = (
        each for each in events if isinstance(each, Throw) and guard and each.guards and each.guards[-1].pc == guard.pc
    )
    values = [part for each in throws for _, part in parts(each.error, depth=1)]
    classes = (atom.name for value in values for atom in value.atoms if isinstance(atom, Obj))
    return [*classes, *(word for value in values for word in words_of(value))]


def _verdict(facts: Facts, guard: Guard) -> Comparison | None:
    """A test of the answer of a service or a store that is asked whether to go ahead."""
    surveyed = guard.frame.resumes.events if guard.frame.resumes else ()  # a walk's reply is not the survey's
    tests = (each.guard.value for each in surveyed if isinstance(each, Check) and each.pc == guard.pc)
    sources = computed(guard.value, *tests).sources
    fields = (cell for cell in cells_in(sources) if isinstance(cell, Opaque))
    calls = (call_behind(facts, field) for field in fields)
    asked = [call.site for call in calls if call and _asks_leave(facts, call)]
    return Comparison(min(asked, key=lambda site: site.place), sources, None, guard) if asked else None


def call_behind(facts: Facts, field: Opaque) -> Outside | None:
    return field.call or facts.program.machine.lookups.get(field)


def _asks_leave(facts: Facts, call: Outside) -> bool:
    if call.kind not in ("read", "http") or call.operation.subject:
        return False
    routine = call.site.routine
    said = [word for name, value in call.fields[:2] for word in words_of(value) if " " not in word]
    said += [*(call.receiver.path[:1] if call.receiver else ()), routine.name * routine.does.isdisjoint(TRADES)]
    return any(means(word, "call.permission") and not means(word, "call.not_guard") for word in said)
