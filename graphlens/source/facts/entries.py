"""The ways that lead to a new position, and the checks that stand on each."""

from __future__ import annotations

from typing import NamedTuple

from graphlens.graph.store import Term
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.mirrors import names_of
from graphlens.source.facts.program import ACCOUNT, guard_sources, replies_in
from graphlens.source.facts.requests import Request, opens
from graphlens.source.flow.events import Check, Event, Outside, Visit
from graphlens.source.flow.values import (
    ANSWERED,
    ELEMENT,
    Cell,
    Mark,
    Opaque,
    Routine,
    Site,
    Sources,
    computed,
    marks,
    words_of,
)
from graphlens.source.words import means, quantity_of


class RiskCheck(NamedTuple):
    site: Site
    sources: Sources
    mark: Mark | None


def _names(sources: Sources) -> set[str]:
    return {source.name for source in sources if isinstance(source, Cell)}


def _is_guardian(facts: Facts, routine: Routine) -> bool:
    declared = facts.program.machine.models.guards
    names = (routine.name, routine.owner.name if routine.owner else "")
    return routine.qualified_name in declared or routine.name in declared or any(means(name, "call.guard") and not means(name, "call.not_guard") for name in names)


def risk_checks(facts: Facts, visit: Visit) -> list[RiskCheck]:
    """The comparisons with a limit that an effect depends on, as tests or as caps on its size."""
    event = visit.event
    sized = facts.request(event).size if isinstance(event, Outside) else frozenset()
    found: dict[Site, RiskCheck] = {}
    for sources, place in (*((guard.value.sources, guard.site) for guard in visit.guards if guard.kind != "loop"), (sized, None)):
        for mark in marks(sources, "order"):
            compared = computed(*mark.operands).sources
            names = _names(compared)
            is_limit = any(means(name, "state.risk") and not means(name, "call.retry", "call.not_guard") for name in names)
            if mark.site and (is_limit or (names and _is_guardian(facts, mark.site.routine))):
                found.setdefault(mark.site, RiskCheck(mark.site, compared | (sources & ANSWERED), mark))
        if place and not marks(sources, "order") and sources and facts.program.machine.models.guards and _is_guardian(facts, place.routine):
            found.setdefault(place, RiskCheck(place, sources, None))
    return list(found.values())


def state_entries(facts: Facts) -> None:
    program = facts.program
    ways = [
        (request, path)
        for call in program.calls("submit")
        for path in program.paths(call)
        if opens(request := facts.request(call), path) and (program.runs(path.top.frame) or program.runs(call.frame) and path.through[0].trigger != "outside")
    ]
    ways = [(request, path) for request, path in ways if not (program.has_main and path.through and path.through[0].trigger == "outside")]
    checks = [risk_checks(facts, path) for _, path in ways]
    _state_caps(facts, ways, checks)
    _state_checks(facts, [path for _, path in ways], checks)


def _is_clustered(check: RiskCheck) -> bool:
    names = _names(check.sources) | {check.site.routine.name} | {mark.site.routine.name for mark in marks(check.sources, "sum", "equal") if mark.site}
    return any(means(name, "state.cluster") for name in names)


def _is_multiple_of_single(check: RiskCheck, request: Request, others: list[RiskCheck]) -> Mark | None:
    """The product that makes a cap out of the cap on one position and the number of positions."""
    for operand in check.mark.operands if check.mark else ():
        for product in marks(operand.sources, "product") if not marks(operand.sources, "sum") else ():
            factors = [factor.sources for factor in product.operands]
            counted = frozenset().union(*(other.sources for other in others if marks(other.sources, "count")))
            single = request.size.union(*(other.sources for other in others if other is not check))
            for one, other in (factors, factors[::-1]):
                if (not one.isdisjoint(single) or any(means(name, "state.single") for name in _names(one))) and (not other.isdisjoint(counted) or any(means(name, "state.slots") for name in _names(other))):
                    return product
    return None


def _comparisons(facts: Facts, path: Visit) -> list[RiskCheck]:
    assert isinstance(path.event, Outside)
    sources = guard_sources(path) | facts.request(path.event).size
    return [RiskCheck(mark.site, computed(*mark.operands).sources, mark) for mark in marks(sources, "order") if mark.site]


def _state_caps(facts: Facts, ways: list[tuple[Request, Visit]], checks: list[list[RiskCheck]]) -> None:
    notion = _cluster_notion(facts)
    keeps_many = any(
        write.cell.name == ELEMENT and claim.says in ("booked", "adjusted") and mirror.quantity == "position"
        for mirror, writes in facts.mirrors.writes.items()
        for write, claim in writes
    )
    for (request, path), limits in zip(ways, checks, strict=True):
        compared = _comparisons(facts, path)
        clustered = [check for check in compared if _is_clustered(check)]
        multiples = [product for check in clustered if (product := _is_multiple_of_single(check, request, compared))]
        is_capped = len(multiples) < len(clustered) or _tests_cluster(path)
        total = next((check for check in limits if marks(check.sources, "sum") and not marks(check.sources, "equal") or any(means(name, "state.total") for name in _names(check.sources))), None)
        many = _can_hold_several(request, path, keeps_many) and not _allows_only_one(path)
        decision = _decision(path)
        if not facts.is_new("entry", request.call.site, decision.site, is_capped, many):
            continue
        steps = [facts.site(product.site, "the cap is the single cap times the number of positions, so it never binds") for product in multiples[:1] if product.site]
        steps += [facts.site(check.site, "this limit does not group related markets") for check in (clustered or limits)[:2] if not is_capped]
        steps += [facts.site(decision.site, f"{caller_of(decision)} enters with no cap on related exposure")]
        facts.state(
            "Entry",
            after=facts.call(request.call),
            silence=facts.trail(steps),
            via=facts.route(path.through[path.through.index(decision) :] if decision in path.through else ()),
            impact=facts.site(request.call.site, f"{request.call.label} opens one more position"),
            decidedAt=facts.site(decision.site, f"{caller_of(decision)} calls {callee_of(decision)}"),
            severalAtOnce=many,
            cap=Term("Cluster" if is_capped else "NeverBinding" if multiples else "Total" if total else "None"),
            keepsPositions=keeps_many,
            clusterNotion=facts.site(notion, "related markets are grouped here") if notion else None,
        )


def _tests_cluster(path: Visit) -> bool:
    """One position in each cluster is a cap too."""
    tests = marks(guard_sources(path), "member", "equal")
    held = [computed(*mark.operands).sources for mark in tests]
    return any(
        any(means(name, "state.cluster") for name in _names(sources)) and any(getattr(source, "name", "") == ELEMENT and any(quantity_of(name) == "position" or means(name, "state.cluster") for name in names_of(source)) and source.value for source in sources if isinstance(source, Cell) and not isinstance(source, Opaque) and getattr(source.owner, "items", 1) is None)
        for mark, sources in zip(tests, held, strict=True)
        if mark.kind == "member"
    )


def _cluster_notion(facts: Facts) -> Site | None:
    for check in facts.program.survey.events(Check):
        for mark in marks(check.guard.value.sources, "order"):
            compared = RiskCheck(mark.site or check.site, computed(*mark.operands).sources, mark)
            if marks(compared.sources, "sum") and _is_clustered(compared):
                return compared.site
    return None


def _decision(path: Visit) -> Event:
    """The call on a path at which the entry is decided: the lowest that tests stand before."""
    steps = [step for step in (*path.through, path.event) if step.frame.routine.module and step.frame.function.body]
    guarded = [step for step in steps if any(guard.kind == "test" and marks(guard.value.sources, "order", "member") for guard in step.guards)]
    return (guarded or steps or [path.event])[-1]


def _can_hold_several(request: Request, path: Visit, keeps_many: bool) -> bool:
    markets = request.values("request.market")
    if not markets or any(len(value.atoms) == 1 and words_of(value) for value in markets):
        return False
    sources = computed(*markets).sources
    in_turn = any(mark.frame and mark.frame.routine.code.instructions[mark.pc].loop and mark.frame.routine.code.instructions[mark.pc].loop.each for mark in marks(sources, "pass"))  # type: ignore[union-attr]
    given = any(isinstance(source, Opaque) and source.root in ("message", "unknown", "reply", "stored") for source in sources)
    return in_turn or (keeps_many and given)


def _allows_only_one(path: Visit) -> bool:
    for guard in path.guards:
        for mark in marks(guard.value.sources, "order", "equal"):
            counted = [value for value in mark.operands if marks(value.sources, "count")]
            is_positions = any(quantity_of(name) == "position" for value in counted for name in _names(value.sources))
            is_few = any(value.atoms in ((0,), (1,)) for value in mark.operands)
            if is_positions and is_few and guard.holds == (mark.kind == "equal" or any(value.atoms == (1,) for value in mark.operands[1:]) and False):
                return True
        slots = [source for source in guard.value.sources if isinstance(source, Cell) and source.volatile and source.name in ("position", "currentPosition", "current_position", "inPosition", "in_position", "openPosition", "open_position", "activePosition")]
        if slots and guard.kind == "test" and not any(getattr(source, "name", "") == ELEMENT for source in guard.value.sources):
            return True
    return False


def _state_checks(facts: Facts, paths: list[Visit], checks: list[list[RiskCheck]]) -> None:
    """For each risk check that several ways pass, the ways that pass none."""

    def functions(path: Visit) -> tuple[object, ...]:
        return tuple(dict.fromkeys((step.frame.routine, step.frame.closure.this) for step in (*path.through, path.event) if step.frame.routine.module))

    passing: dict[Site, dict[tuple[object, ...], Visit]] = {}
    for path, found in zip(paths, checks, strict=True):
        for check in found:
            if _weighs_state(facts, check):
                passing.setdefault(check.site, {})[_tail(functions(path))] = path
    if not passing:
        return
    site, checked = max(passing.items(), key=lambda item: (len(item[1]), item[0].place))
    on_checked = {step.frame.routine for path, found in zip(paths, checks, strict=True) if any(_weighs_state(facts, check) for check in found) for step in (*path.through, path.event)}
    bypasses: dict[Site, Visit] = {}
    for path, found in zip(paths, checks, strict=True):
        own = [step for step in (*path.through, path.event) if step.frame.routine not in on_checked and step.frame.routine.module and step.frame.function.body]
        if own and not any(_weighs_state(facts, check) for check in found) and _same_program(path, checked.values()):
            bypasses.setdefault(own[-1].site, path)
    for place, path in bypasses.items():
        assert isinstance(path.event, Outside)
        facts.state(
            "Bypass",
            after=facts.call(path.event),
            check=facts.site(site, "the other ways in pass this check"),
            silence=facts.site(place, "this way to the venue passes no risk check"),
            via=facts.route(path.through),
            impact=facts.site(path.event.site, f"{path.event.label} opens a position unchecked"),
            checkedWays=len(checked),
            uncheckedWays=len({each.routine for each in bypasses}),
        )


def _weighs_state(facts: Facts, check: RiskCheck) -> bool:
    """Whether a check is of the account's risk, rather than of one order's form."""
    kept = (source for source in check.sources if isinstance(source, Cell) and source in facts.program.writes)
    is_of_account = replies_in(check.sources, *ACCOUNT) or any(quantity_of(name) in ("position", "balance") for cell in kept for name in names_of(cell))
    return bool(is_of_account) or _is_guardian(facts, check.site.routine)


def _tail(functions: tuple[object, ...]) -> tuple[object, ...]:
    return functions[-6:]


def _same_program(path: Visit, others: object) -> bool:
    """A script of its own is not a way round the bot's checks."""
    return path.top.frame.function.body == [] or any(other.top.site.file == path.top.site.file or not other.top.frame.function.body for other in others)  # type: ignore[attr-defined]


