"""Flags that block trading, and whether anything clears them."""

from __future__ import annotations

from itertools import pairwise

from graphlens.graph.store import Node
from graphlens.source import ir
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.claims import lowers
from graphlens.source.facts.places import holders, in_table, names_of
from graphlens.source.facts.program import guard_sources, names_in, steps_of
from graphlens.source.flow.code import Do, written_path
from graphlens.source.flow.events import Guard, Guards, Visit, Write
from graphlens.source.flow.values import ELEMENT, Cell, Obj, Opaque, flag_of, marks
from graphlens.source.words import means


def state_latches(facts: Facts) -> None:
    program = facts.program
    for cell, writes in program.writes.items():
        name = next(iter(names_of(cell)), "")
        if means(name, "reply.status", "mode.setting") and isinstance(cell.owner, Obj) and not in_table(cell):
            _state_phases(facts, cell, name)
        blocks = means(name, "state.blocks") or (
            any(means(each.frame.routine.name, "state.blocks") and not lowers(each) for each in writes[:4])
            and not means(name, "state.permits", "state.going", "reply.time", "reply.status", "state.tally")
        )
        if not (blocks or means(name, "state.permits")) or isinstance(holders(cell)[-1], Opaque) or in_table(cell):
            continue
        setting = [write for write in writes if _sets(write, blocks) and program.runs(write.frame)]
        starts_open = cell.name == ELEMENT or (
            cell.value is not None and any(atom is (not blocks) or atom is None for atom in cell.value.atoms)
        )
        tests = ((call, guard) for call, path, tested in program.trades if cell in tested for guard in path.guards)
        stopped = (
            next(((call, guard) for call, guard in tests if cell in guard.value.sources), None) if setting else None
        )
        if stopped and starts_open:
            impact = facts.site(stopped[1].site, f"`{name}` blocks {stopped[0].label} from then on")
            for write in setting:
                _state(facts, write, name, impact, cleared=_is_cleared(facts, cell, blocks))


def _state_phases(facts: Facts, cell: Cell, name: str) -> None:
    """A state machine is a latch where it enters a passing phase that stops trades and that no step leaves."""
    program = facts.program
    for write in program.writes[cell]:
        phase = write.value.atoms[0]
        if not (len(write.value.atoms) == 1 and isinstance(phase, str) and means(phase, "state.passing")):
            continue
        stops = (
            (call, _shuts_out(path.guards, cell, phase)) for call, path, tested in program.trades if cell in tested
        )
        stopped = next(((call, guard) for call, guard in stops if guard), None)
        if stopped and program.runs(write.frame) and all(each.name != ELEMENT for each in holders(cell)):
            others = (each for other in program.writes if other.name == cell.name for each in program.writes[other])
            steps = [each for each in others if each.value.atoms != (phase,)]
            is_left = not steps or any(not _shuts_out(each.guards, cell, phase) for each in steps)
            impact = facts.site(stopped[1].site, f"`{name}` blocks {stopped[0].label} from then on")
            _state(facts, write, name, impact, cleared=is_left)


def _shuts_out(guards: Guards, cell: Cell, phase: str) -> Guard | None:
    """The comparison with a phase that cannot be passed while the cell holds this one."""
    for guard in guards:
        test = guard.frame.routine.code.instructions[guard.pc].expr
        is_either = any(
            each.frame is guard.frame and each.pc == guard.pc and each.holds != guard.holds for each in guards
        )
        if is_either or not (isinstance(test, ir.Op) and test.operator == "=="):
            continue
        for mark in marks(guard.value.sources, "equal"):
            held, named = mark.operands[0], mark.operands[-1]
            is_own = mark.frame is guard.frame and mark.pc == guard.pc and cell in held.sources
            is_phase = len(named.atoms) == 1 and isinstance(named.atoms[0], str)
            if is_own and is_phase and (named.atoms == (phase,)) != guard.holds:
                return guard
    return None


def _sets(write: Write, blocks: bool) -> bool:
    is_noted = write.how == "insert" or all(isinstance(atom, str) for atom in write.value.atoms)
    return flag_of(write.value) is blocks or (blocks and is_noted) or _sticks(write, blocks)


def _sticks(write: Write, blocks: bool) -> bool:
    """`stale |= late` and `stale = stale or late` can set a flag, and never clear it."""
    step = write.instruction
    if write.how == "add":
        return bool((step.name if step.do is Do.STORE else step.detail) == ("|" if blocks else "&"))
    if not (isinstance(step.expr, ir.Name) and step.expr.id.startswith("%") and write.cell in write.value.sources):
        return False
    return any(
        first.name == step.expr.id
        and written_path(first.expr) == write.path
        and (second.do, second.expr, second.detail) == (Do.BRANCH, step.expr, blocks)
        for first, second in pairwise(write.frame.routine.code.instructions[: write.pc])
    )


def _is_cleared(facts: Facts, cell: Cell, blocks: bool) -> bool:
    program = facts.program
    aliases = [other for other in program.writes if other is cell or _may_be_the_same(other, cell)]
    outer = [write for each in holders(cell)[1:2] for write in program.writes.get(each, ())]
    return bool(outer) or any(
        not _sets(write, blocks)
        and (program.runs(write.frame) or write.frame.routine.name in program.machine.mentioned)
        and not _needs_it_clear(write, cell, blocks)
        for other in aliases
        for write in program.writes[other]
    )


def _needs_it_clear(write: Write, cell: Cell, blocks: bool) -> bool:
    """Whether the write is reached only while the flag is not set."""
    code = write.frame.routine.code
    tests = (guard for guard in write.guards if guard.kind == "test" and cell in guard.value.sources)
    sides = {
        guard.holds
        for guard in tests
        if not marks(guard.value.sources, "order", "equal") and code.is_unavoidable(guard.pc, write.pc)
    }
    return sides == {not blocks} and cell.name != ELEMENT


def _may_be_the_same(one: Cell, other: Cell) -> bool:
    """The same field of something unknown, or of an object that is made at the same place."""
    if one.name != other.name or not isinstance(other.owner, Obj):
        return False
    if not isinstance(one.owner, Obj):
        return names_of(one)[:1] == names_of(other)[:1]
    is_unplaced = one.owner.parent is other.owner.parent and None in (one.owner.frame, other.owner.frame)
    return one.owner.kind == "instance" and (one.owner.site == other.owner.site or is_unplaced)


def _state(facts: Facts, write: Write, name: str, impact: Node, cleared: bool) -> None:
    if not facts.is_new("latch", write.site):
        return
    paths = facts.program.paths(write)
    nearest = [Visit(write, path.through[-2:]) for path in paths]
    words = {*names_of(write.cell)[:2], *(step.frame.routine.name for way in nearest for step in steps_of(way)[-2:])}
    words.update(*(names_in(guard_sources(way)) for way in nearest))
    triggers = {call.trigger for path in paths for call in (*path.through, *write.frame.callers)}
    has_cause = "listener" in triggers or any(guard.kind != "loop" for way in nearest for guard in way.guards)
    has_cause = has_cause or _sticks(write, True) or _sticks(write, False)
    declared = next(
        (cell.site for cell in reversed(holders(write.cell)[:2]) if cell.site and cell.name == name), write.site
    )
    facts.state(
        "Latch",
        flag=name,
        silence=facts.site(write.site, f"`{name}` is set, and nothing clears it"),
        declaredAt=facts.site(declared, f"`{name}` starts clear"),
        impact=impact,
        cleared=cleared,
        deliberate=not has_cause
        or "signal" in triggers
        or any(means(word, "state.kill", "state.loss") for word in words),
    )
