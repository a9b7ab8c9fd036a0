"""The ways that lead to a new position, and the checks that stand on each."""

from __future__ import annotations

from typing import NamedTuple

from graphlens.graph.store import Term
from graphlens.source.facts.checks import Comparison, comparisons, is_guardian, risk_checks
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.places import holders, names_of
from graphlens.source.facts.program import (
    ACCOUNT,
    cells_in,
    guard_sources,
    names_in,
    repeating_loop,
    replies_in,
    steps_of,
)
from graphlens.source.facts.requests import Request
from graphlens.source.flow.events import Event, Guard, Outside, Visit, acts
from graphlens.source.flow.values import (
    ELEMENT,
    Closure,
    Mark,
    Obj,
    Opaque,
    Site,
    Sources,
    Value,
    computed,
    is_constant,
    marks,
    words_of,
)
from graphlens.source.words import means, quantity_of


class _Entry(NamedTuple):
    request: Request
    path: Visit
    limits: list[Comparison]


def state_entries(facts: Facts) -> None:
    entries = [
        _Entry(facts.request(call), path, risk_checks(facts, path))
        for call, path, _ in facts.program.trades
        if facts.program.is_taken(path) and not facts.request(call).is_exit(path.through)
    ]
    for entry in entries:
        if entry.request.call.kind == "submit":
            _state_cap(facts, entry)
    _state_bypasses(facts, entries)


def _state_cap(facts: Facts, entry: _Entry) -> None:
    request, path, limits = entry
    compared = comparisons(facts, path)
    clustered = [check for check in compared if _is_clustered(check)]
    multiples = [product for check in clustered if (product := _multiple_of_single(check, request, compared))]
    binding = [check for check in clustered if not _can_be_skipped(check, path)]
    if len(multiples) < len(binding) or _allows_one_of_each(path):
        cap = "Cluster"
    else:
        cap = "NeverBinding" if multiples else "Total" if any(map(_is_total, limits)) else "NoCap"
    keeps_many = _keeps_positions(facts, path)
    several = _can_hold_several(request, keeps_many) and not _allows_only_one(path)
    decision = _decision(path)
    if not facts.is_new("entry", request.call.site, decision.site, cap, several, keeps_many):
        return
    text = "the cap is the single cap times the number of positions, so it never binds"
    steps = [facts.site(product.site, text) for product in multiples[:1] if product.site]
    steps += [facts.site(decision.site, f"{caller_of(decision)} enters with no cap on related exposure")]
    steps += [
        facts.site(check.site, "this limit does not stop related entries") for check in (clustered or limits)[-2:]
    ]
    facts.state(
        "Entry",
        after=facts.call(request.call),
        silence=facts.trail(steps),
        via=facts.route(steps_of(path)[steps_of(path).index(decision) :]),
        impact=facts.site(request.call.site, f"{request.call.label} opens one more position"),
        decidedAt=facts.site(decision.site, f"{caller_of(decision)} calls {callee_of(decision)}"),
        severalAtOnce=several,
        cap=Term(cap),
        keepsPositions=keeps_many,
    )


def _is_clustered(check: Comparison) -> bool:
    functions = {mark.site.routine.name for mark in marks(check.sources, "sum", "equal") if mark.site}
    return any(means(name, "state.cluster") for name in (*_own_names(check), *functions, check.site.routine.name))


def _own_names(check: Comparison) -> set[str]:
    """A read's own arguments, such as a `category`, say nothing of what is compared."""
    return {
        cell.name
        for cell in cells_in(check.sources)
        if not (cell.value and words_of(cell.value) and is_constant(cell.value) and cell.name != ELEMENT)
    }


def _is_total(check: Comparison) -> bool:
    is_sum = bool(marks(check.sources, "sum")) and not marks(check.sources, "equal")
    return is_sum or any(means(name, "state.total") for name in names_in(check.sources))


def _can_be_skipped(check: Comparison, path: Visit) -> bool:
    """Whether another comparison opens a way round the test: `strong or has_room()`."""
    guard = check.guard
    step = next((each for each in (*path.through, path.event) if guard and each.frame is guard.frame), None)
    if not (guard and step) or guard.frame.routine.code.is_unavoidable(guard.pc, step.pc):
        return False
    beside = (other for other in step.guards if other.site == guard.site and other.pc < guard.pc and other.holds)
    return guard.holds and any(marks(other.value.sources, "order") for other in beside)


def _multiple_of_single(check: Comparison, request: Request, others: list[Comparison]) -> Mark | None:
    """The product that makes a cap out of the cap on one position and the number of positions."""
    counted = frozenset().union(*(other.sources for other in others if marks(other.sources, "count")))
    single = request.size.union(*(other.sources for other in others if other is not check))

    def is_like(factor: Value, known: Sources, kind: str) -> bool:
        return not factor.sources.isdisjoint(known) or any(means(name, kind) for name in names_in(factor.sources))

    caps = [operand for operand in (check.mark.operands if check.mark else ()) if not marks(operand.sources, "sum")]
    for product in marks(computed(*caps).sources, "product"):
        for one, other in (product.operands, product.operands[::-1]):
            if is_like(one, single, "state.single") and is_like(other, counted, "state.slots"):
                return product
    return None


def _allows_one_of_each(path: Visit) -> bool:
    """One position in each cluster is a cap too."""
    for mark in marks(guard_sources(path), "member"):
        item, held = mark.operands
        is_kept = any(
            isinstance(atom, Obj) and atom.items is None and atom.kind in ("list", "map") for atom in held.atoms
        )
        if is_kept and any(means(name, "state.cluster") for name in names_in(item.sources)):
            return True
    return False


def _keeps_positions(facts: Facts, path: Visit) -> bool:
    """Whether the code on this way tests or adds to a collection of positions."""
    nearby = {visit.event for step in steps_of(path)[-4:] for visit in acts(step.frame)}
    tested = guard_sources(path)
    return any(
        any(cell.name == ELEMENT for cell in holders(write.cell)) and (write in nearby or write.cell in tested)
        for write, claim in facts.mirrors.claims("position")
        if claim.says in ("booked", "adjusted")
    )


def _decision(path: Visit) -> Event:
    """The call on a way at which the entry is decided: the lowest that has tests of amounts before it."""
    steps = [
        step
        for step in steps_of(path)
        if not any(isinstance(atom, Closure) for value in step.frame.arguments.values() for atom in value.atoms)
    ] or steps_of(path)
    guarded = [step for step in steps if marks(guard_sources(Visit(step, ())), "order", "member")]
    return (guarded or steps)[-1]


def _can_hold_several(request: Request, keeps_many: bool) -> bool:
    markets = request.values("request.market")
    if not markets or any(len(value.atoms) == 1 and isinstance(value.atoms[0], str) for value in markets):
        return False
    sources = computed(*markets).sources
    loops = (mark.frame.routine.code.instructions[mark.pc].loop for mark in marks(sources, "pass") if mark.frame)
    is_given = any(isinstance(source, Opaque) and source.root not in ("package", "made") for source in sources)
    return any(loop and loop.each for loop in loops) or (keeps_many and is_given)


def _allows_only_one(path: Visit) -> bool:
    """Whether the entry needs there to be no position yet."""
    for guard in path.guards:
        sources = guard.value.sources
        names = names_in(sources)
        if guard.kind == "test" and ELEMENT not in names and any(means(name, "state.only_one") for name in names):
            return True
        if _needs_none_held(guard, path):
            return True
        for mark in marks(sources, "order", "equal"):
            counted, bound = mark.operands[0], mark.operands[-1]
            is_positions = any(quantity_of(name) == "position" for name in names_in(counted.sources))
            if marks(counted.sources, "count") and is_positions and bound.atoms in ((0,), (1,)):
                return guard.holds == (mark.kind == "equal")
    return False


def _needs_none_held(guard: Guard, path: Visit) -> bool:
    """Whether the collection of positions itself is tested for its truth and has to be empty."""
    sources = guard.value.sources
    if guard.kind != "test" or marks(sources, "order", "equal", "member"):
        return False
    if any(other.holds for other in path.guards if other.frame is guard.frame and other.pc == guard.pc):
        return False
    kept = [cell for cell in cells_in(sources) if quantity_of(cell.name) == "position" and cell.value]
    wholes = {atom for cell in kept if cell.value for atom in cell.value.atoms if isinstance(atom, Obj)}
    return any(atom in wholes and atom.kind in ("list", "map") for atom in guard.value.atoms)


def _state_bypasses(facts: Facts, entries: list[_Entry]) -> None:
    """For the risk check that most ways pass, the ways that pass none."""
    weighed = [
        [check for check in entry.limits if _weighs_account(facts, check) and _is_at_hand(entry.path, check)]
        for entry in entries
    ]
    passing: dict[Site, dict[object, Visit]] = {}
    for entry, checks in zip(entries, weighed, strict=True):
        for check in checks:
            passing.setdefault(check.site, {})[_way_in(entry.path, check)] = entry.path
    if not passing:
        return
    site, checked = max(passing.items(), key=lambda item: (len(item[1]), item[0].place))
    guarded = {
        step.frame.routine
        for entry, checks in zip(entries, weighed, strict=True)
        if checks
        for step in steps_of(entry.path)
    }
    bypasses: dict[Site, _Entry] = {}
    branches: dict[Site, int] = {}
    named = is_guardian(facts, site.routine)
    passed = [
        entry
        for entry, checks in zip(entries, weighed, strict=True)
        if named and any(each.site == site for each in checks)
    ]
    for entry, checks in zip(entries, weighed, strict=True):
        kinds = {path.event.kind for path in checked.values() if isinstance(path.event, Outside)}
        own = [step for step in steps_of(entry.path) if step.frame.routine not in guarded]
        if not (own or checks):
            own = [step for step in steps_of(entry.path) if _checked_branches(entry, step, passed, site) > 1][-1:]
            branches.update((step.site, _checked_branches(entry, step, passed, site)) for step in own)
        programs = facts.program.programs(entry.path)
        is_beside = any(
            programs & (others := facts.program.programs(other)) or programs == others for other in checked.values()
        )
        if own and not checks and is_beside and entry.request.call.kind in kinds:
            bypasses.setdefault(own[-1].site, entry)
    for place, (request, path, _) in bypasses.items():
        facts.state(
            "Bypass",
            after=facts.call(request.call),
            check=facts.site(site, "the other ways in pass this check"),
            silence=facts.site(place, "this way to the venue passes no risk check"),
            via=facts.route(path.through),
            impact=facts.site(request.call.site, f"{request.call.label} opens a position unchecked"),
            namedCheck=named,
            checkedWays=max(len(checked), branches.get(place, 0)),
            uncheckedWays=len({each if each in branches else each.routine for each in bypasses}),
        )


def _checked_branches(entry: _Entry, step: Event, passed: list[_Entry], check: Site) -> int:
    """How many other branches of a step's function each call the check, where one of them trades on the same side."""
    code = step.frame.routine.code
    beside = {
        other.site: each.request.side
        for each in passed
        for other in steps_of(each.path)
        if other.frame is step.frame
        and not code.reaches(*sorted((other.pc, step.pc)))
        and any(limit.site == check and limit.guard in other.guards for limit in each.limits)
    }
    return len(beside) if entry.request.side and entry.request.side in beside.values() else 0


def _way_in(path: Visit, check: Comparison) -> object:
    """Tells a way from others by the functions next to the check, however they are reached."""
    steps = steps_of(path)
    at = next((position for position, step in enumerate(steps) if check.guard in step.guards), len(steps) - 1)
    return tuple(step.frame.routine for step in steps[max(0, at - 1) : at + 2])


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
