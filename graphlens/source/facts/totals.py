"""Running totals of one quantity that two components keep, and whether anything brings them together."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

from graphlens.source import ir
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.claims import quantity_fed
from graphlens.source.facts.liveness import may_run
from graphlens.source.facts.mirrors import Mirror
from graphlens.source.facts.places import holders, in_table, names_of
from graphlens.source.facts.program import TRADES, cells_in, steps_of
from graphlens.source.flow import heap
from graphlens.source.flow.events import Check, Write
from graphlens.source.flow.values import Cell, Mark, Obj, Opaque, deep_sources, marks
from graphlens.source.words import means, quantity_of

MOST_COMPARED = 8


class _Total(NamedTuple):
    mirror: Mirror
    write: Write


def state_running_totals(facts: Facts) -> None:
    totals: dict[str, dict[object, _Total]] = {}
    for write, claim in facts.mirrors.claims("position", "balance"):
        if claim.says == "adjusted" and (kind := _kind_of(facts, write)) and _is_live(facts, write, claim.mirror):
            totals.setdefault(kind, {}).setdefault(
                (claim.mirror.site.place, claim.mirror.name, _keeper(write)), _Total(claim.mirror, write)
            )
    for kind, found in totals.items():
        for one, other in combinations(list(found.values())[:MOST_COMPARED], 2):
            if _are_kept_apart(facts, one.write, other.write):
                _state(facts, kind, one, other)


def _kind_of(facts: Facts, write: Write) -> str:
    """Cash and reserved funds are both balances, and yet not the same quantity."""
    names = (*reversed(write.path), *names_of(write.cell))
    name = next((each for each in names if quantity_of(each) or not means(each, "request.size")), "")
    if not _is_kept(facts, write) or means(name, "state.reserved", "state.incidental", "request.price"):
        return ""
    if ir.Const(1) in getattr(write.instruction.expr, "operands", ()):  # a count
        return ""
    if not quantity_of(name):
        return quantity_fed(write)
    return "position" if means(name, "state.holding") else "balance" if means(name, "state.cash") else ""


def _is_kept(facts: Facts, write: Write) -> bool:
    """An object that `main` makes for its loop lasts as long as the process."""
    owner = write.cell.owner
    if isinstance(owner, Opaque) or (owner and heap.is_lasting(owner)):
        return True
    owners = (cell.owner for cell in holders(write.cell))
    maker = next((each.frame for each in owners if isinstance(each, Obj) and each.kind == "instance"), None)
    return maker is not None and not any(map(facts.program.recurs, maker.callers)) and facts.program.recurs(write)


def _is_live(facts: Facts, write: Write, mirror: Mirror) -> bool:
    """A paper model counts only where live code calls it."""
    names = (mirror.name, write.site.file.rpartition("/")[2], write.site.routine.qualified_name)
    is_paper = any(means(name, "mode.paper", "mode.double") for name in names)
    is_called = any(
        not step.frame.does.isdisjoint(TRADES) for path in facts.program.paths(write) for step in steps_of(path)[-2:]
    )
    return (
        facts.program.runs(write.frame)
        and not isinstance(holders(write.cell)[-1], Opaque)
        and (is_called or not is_paper)
    )


def _keeper(write: Write) -> object:
    """The class or module that keeps a total. A tracker that one component holds for itself is that component's."""
    routine, tracker = write.site.routine, write.cell.owner
    held = tracker.holders if isinstance(tracker, Obj) and tracker.parent and tracker.parent is routine.owner else []
    owners = {cell.owner.parent for cell in held if isinstance(cell.owner, Obj) and cell.owner.kind == "instance"}
    callers = {call.frame.routine.owner for call in write.frame.callers}
    return owners.pop() if len(owners) == 1 and owners == callers else routine.owner or (routine.module, routine.parent)


def _are_kept_apart(facts: Facts, one: Write, other: Write) -> bool:
    keepers = {_keeper(write) for write in (one, other)}
    classes = {write.site.routine.owner for write in (one, other)}
    if len(classes) > 1 and len({each and each.name for each in classes}) == 1:  # two versions of one program
        return False
    is_one_tracker = one.cell is other.cell or (len(classes) == 1 and not keepers.isdisjoint(classes))
    if is_one_tracker or _are_alternatives(one, other):
        return False
    has_same_feed = bool(one.value.sources) and one.value.sources == other.value.sources
    ours, theirs = (facts.program.paths(write)[:6] for write in (one, other))
    return (
        len(keepers) > 1 and not has_same_feed and any(facts.program.run_together(a, b) for a in ours for b in theirs)
    )


def _are_alternatives(one: Write, other: Write) -> bool:
    """Whether the same calls reach either, as through a variable that holds one implementation or the other."""
    ours, theirs = ({(call.frame, call.pc) for call in write.frame.callers} for write in (one, other))
    loops = (call.instruction.loop for call in one.frame.callers if call.how != "spawn" and not call.trigger)
    return bool(ours) and ours == theirs and any(not (loop and loop.each) for loop in loops)


def _is_copied(write: Write, cells: frozenset[Cell]) -> bool:
    """Rows that are read from a table stand for all its columns."""
    tables = {cell.owner for cell in cells if in_table(cell)}
    return any(cell in cells or cell.owner in tables for cell in cells_in(deep_sources(write.value)))


def _sets_against(mark: Mark, ours: frozenset[Cell], theirs: frozenset[Cell]) -> bool:
    sides = (mark.operands, mark.operands[::-1]) if len(mark.operands) == 2 else ()
    return any(ours & one.sources and theirs & other.sources for one, other in sides)


def _state(facts: Facts, kind: str, one: _Total, other: _Total) -> None:
    program, mirrors = facts.program, facts.mirrors
    ours, theirs = mirrors.cells(one.mirror), mirrors.cells(other.mirror)
    checks = (
        check for check in program.survey.events(Check) if ours & check.guard.value.sources and program.recurs(check)
    )
    compared = (mark for check in checks for mark in marks(check.guard.value.sources, "order", "equal", "difference"))
    is_refreshed = any(
        claim.says != "adjusted"
        and program.recurs(write)
        and may_run(program, write.frame)
        and (mirrors.from_venue(write) or _is_copied(write, cells))
        for total, cells in ((one, theirs), (other, ours))
        for write, claim in mirrors.claims("position", "balance", "")
        if claim.mirror is total.mirror or write.cell in total.write.address.sources
    )
    first, second = facts.mirror(one.mirror), facts.mirror(other.mirror)
    names = f"`{one.mirror.name}`", f"`{other.mirror.name}`"
    facts.state(
        "TwoModels",
        quantity=kind,
        mirror=first,
        otherMirror=second,
        write=facts.site(one.write.site, f"{caller_of(one.write)} keeps {names[0]} as a running total", mirror=first),
        silence=facts.site(other.write.site, f"{caller_of(other.write)} keeps {names[1]} apart from it", mirror=second),
        impact=facts.site(other.mirror.site, f"{names[1]} and {names[0]} drift apart"),
        reconciled=is_refreshed or any(_sets_against(mark, ours, theirs) for mark in compared),
    )
