"""The ways to a new position that pass no risk check, where most ways pass one."""

from __future__ import annotations

from graphlens.source.facts.checks import Comparison, is_guardian
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.entries import Entry, entries_of
from graphlens.source.facts.places import names_of
from graphlens.source.facts.program import ACCOUNT, cells_in, repeating_loop, replies_in, steps_of
from graphlens.source.flow.events import Event, Guard, Invoke, Visit
from graphlens.source.flow.values import Site
from graphlens.source.words import means, quantity_of


def state_bypasses(facts: Facts) -> None:
    """For the risk check that most ways pass, the ways that pass none."""
    entries = [
        entry._replace(
            limits=[each for each in entry.limits if _weighs_account(facts, each) and _is_at_hand(entry.path, each)]
        )
        for entry in entries_of(facts)
    ]
    entries = _without_refusals(entries)
    passing: dict[Site, dict[object, Entry]] = {}
    for entry in entries:
        for check in entry.limits:
            passing.setdefault(check.site, {})[_way_in(entry.path, check)] = entry
    if not passing:
        return
    site, checked = max(passing.items(), key=lambda item: (len(item[1]), item[0].place))
    guarded = {step.frame.routine for entry in entries if entry.limits for step in steps_of(entry.path)}
    passed = [entry for entry in entries if any(each.site == site for each in entry.limits)]
    named = is_guardian(facts, site.routine)
    bypasses: dict[Site, Entry] = {}
    siblings: dict[Site, int] = {}
    for entry in (each for each in entries if not each.limits and _is_beside(facts, each, passed)):
        steps = steps_of(entry.path)
        own = [step for step in steps if step.frame.routine not in guarded]
        if not own:
            counts = {step: _checked_siblings(entry, step, passed, site) for step in steps}
            own = [step for step in steps if counts[step] > 1][-1:]
            siblings.update((step.site, counts[step]) for step in own)
        if own:
            bypasses.setdefault(own[-1].site, entry)
    for place, (request, path, _) in bypasses.items():
        above = [step for step in steps_of(path) if step.site != place and step.frame.routine not in guarded]
        silence = [facts.site(place, "this way to the venue passes no risk check")]
        silence += [facts.site(step.site, "it is taken from here") for step in above[-1:]]
        facts.state(
            "Bypass",
            after=facts.call(request.call),
            check=facts.site(site, "the other ways in pass this check"),
            silence=facts.trail(silence),
            via=facts.route(path.through),
            impact=facts.site(request.call.site, f"{request.call.label} opens a position unchecked"),
            namedCheck=named,
            checkedWays=max(len(checked), siblings.get(place, 0)),
            uncheckedWays=len({each if each in siblings else each.routine for each in bypasses}),
        )


def _without_refusals(entries: list[Entry]) -> list[Entry]:
    """A later branch of a dispatch is also reached when an earlier one's check refuses, which is not passing it."""

    def is_forced(entry: Entry, guard: Guard) -> bool:
        steps = (step for step in steps_of(entry.path) if step.frame is guard.frame)
        return all(guard.frame.routine.code.is_unavoidable(guard.pc, step.pc) for step in steps)

    tests = [(entry, check.guard) for entry in entries for check in entry.limits if check.guard]
    passing = {
        (guard.frame, guard.pc, guard.holds)
        for entry, guard in tests
        if guard.kind == "test" and is_forced(entry, guard)
    }
    refusing = {
        guard
        for _, guard in tests
        if (guard.frame, guard.pc, not guard.holds) in passing and (guard.frame, guard.pc, guard.holds) not in passing
    }
    return [entry._replace(limits=[each for each in entry.limits if each.guard not in refusing]) for entry in entries]


def _is_beside(facts: Facts, entry: Entry, passed: list[Entry]) -> bool:
    """Whether checked ways do the same kind of thing in the same program."""
    ours = facts.program.programs(entry.path)
    alike = (facts.program.programs(each.path) for each in passed if each.request.call.kind == entry.request.call.kind)
    return any(ours & theirs or ours == theirs for theirs in alike)


def _checked_siblings(entry: Entry, step: Event, passed: list[Entry], check: Site) -> int:
    """How many other calls in a step's function each have a check of their own, where one trades on the same side."""
    if any(other.site == step.site for each in passed for other in steps_of(each.path) if other.frame is step.frame):
        return 0
    beside = {
        other.site: each.request.side
        for each in passed
        for other in steps_of(each.path)
        if other.frame is step.frame
        and not any(limit.site == check and limit.guard in step.guards for limit in each.limits)
    }
    return len(beside) if entry.request.side in beside.values() else 0


def _way_in(path: Visit, check: Comparison) -> object:
    """Tells a way from others by the calls next to the check, however they are reached."""
    steps = steps_of(path)
    at = next((position for position, step in enumerate(steps) if check.guard in step.guards), len(steps) - 1)
    caller = steps[at - 1] if at else None
    is_mounted = isinstance(caller, Invoke) and caller.how == "spawn"
    return caller and is_mounted and caller.site, *(step.frame.routine for step in steps[max(0, at - 1) : at + 2])


def _is_at_hand(path: Visit, check: Comparison) -> bool:
    """A test that is made once, before the loop that trades, checks the settings and not the order."""
    steps = steps_of(path)
    looping = [
        position
        for position, step in enumerate(steps)
        if (loop := repeating_loop(step)) and not any(means(name, "call.retry") for name in loop.carried)
    ]
    if not (looping and check.guard):
        return True
    step, loop = steps[looping[0]], repeating_loop(steps[looping[0]])
    is_inside = (
        check.guard in step.guards
        and loop is not None
        and (check.guard.frame is not step.frame or loop.holds(check.guard.pc))
    )
    return is_inside or any(check.guard in each.guards for each in steps[looping[0] + 1 :])


def _weighs_account(facts: Facts, check: Comparison) -> bool:
    """Whether a check is of the account's risk, rather than of one order's form."""
    kept = (cell for cell in cells_in(check.sources) if cell in facts.program.writes)
    is_mirrored = any(quantity_of(name) in ("position", "balance") for cell in kept for name in names_of(cell))
    is_read = bool(replies_in(check.sources, *ACCOUNT))
    return is_mirrored or is_read or check.mark is None or is_guardian(facts, check.site.routine)
