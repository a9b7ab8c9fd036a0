"""Flags that block trading, and whether anything clears them."""

from __future__ import annotations

from itertools import pairwise, takewhile

from graphlens.graph.store import Node
from graphlens.source import ir
from graphlens.source.facts.citing import Facts
from graphlens.source.facts.claims import lowers
from graphlens.source.facts.liveness import may_run, only_at_start
from graphlens.source.facts.places import holders, in_table, names_of
from graphlens.source.facts.polarity import truth_needed
from graphlens.source.facts.program import (
    TRADES,
    acts_before,
    before,
    guard_sources,
    is_call,
    messages_in,
    names_in,
    replies_in,
    steps_of,
)
from graphlens.source.flow import classes
from graphlens.source.flow.code import Do, written_path
from graphlens.source.flow.events import Event, Guard, Guards, Invoke, Visit, Write
from graphlens.source.flow.operators import ORDERS
from graphlens.source.flow.values import ELEMENT, Cell, Obj, Opaque, flag_of, marks
from graphlens.source.words import means


def state_latches(facts: Facts) -> None:
    program = facts.program
    tested = frozenset().union(*(sources for _, _, sources in program.trades))
    for cell, writes in program.writes.items():
        if cell not in tested or isinstance(holders(cell)[-1], Opaque) or in_table(cell):
            continue
        name = next(iter(names_of(cell)), "")
        if not name:
            continue
        if means(name, "reply.status", "mode.setting") and isinstance(cell.owner, Obj):
            _state_phases(facts, cell, name)
        blocks = _named_blocking(name, writes)
        if blocks is None:
            writes = [each for each in writes if _is_passing(facts, each)]
            blocks = _tested_blocking(facts, cell, name) if writes else None
        if blocks is None or not _starts_open(cell, blocks):
            continue
        ways = ((call, guard) for call, path, _ in program.trades for guard in path.guards)
        call, test = next((call, guard) for call, guard in ways if cell in guard.value.sources)
        impact = f"`{name}` blocks {call.label} from then on"
        for write in (
            each for each in writes if (_sets(each, blocks) or _is_verdict(each)) and program.runs(each.frame)
        ):
            _state(facts, write, name, facts.site(test.site, impact), _is_cleared(facts, write, blocks))


def _named_blocking(name: str, writes: list[Write]) -> bool | None:
    """The value at which a flag blocks, where its name or that of its setter tells."""
    is_blocked_by = any(means(each.frame.routine.name, "state.blocks") and not lowers(each) for each in writes[:4])
    is_other = means(name, "state.permits", "state.going", "reply.time", "reply.status", "state.tally")
    if means(name, "state.blocks") or (is_blocked_by and not is_other):
        return True
    return False if means(name, "state.permits") else None


def _tested_blocking(facts: Facts, cell: Cell, name: str) -> bool | None:
    """The value at which a flag blocks, to judge by the tests on the ways to a trade."""
    guards = (
        guard
        for _, path, tested in facts.program.trades
        if cell in tested
        for step in _since_spawn(path)
        for guard in step.guards
    )
    sides = {truth_needed(guard, cell) for guard in dict.fromkeys(guards)} - {None}
    return not sides.pop() if len(sides) == 1 and not means(name, "state.doubtful", "state.busy") else None


def _is_passing(facts: Facts, write: Write) -> bool:
    """Whether a flag is written because of a failure, a lost connection or the market's state, and not of a trade."""
    if flag_of(write.value) is None:
        return False
    for way in (Visit(write, path.through[-2:]) for path in facts.program.paths(write)[:6]):
        traded = (each for step in steps_of(way) for each in acts_before(step) if is_call(each.event, *TRADES))
        sources = guard_sources(way)
        is_weighed = marks(sources, "order") and (
            marks(sources, "clock") or messages_in(sources) or replies_in(sources, "price", "book")
        )
        is_lost = any(means(call.topic, "trigger.closed", "reply.error") for call in way.through)
        if (is_weighed or is_lost or any(guard.kind == "handler" for guard in way.guards)) and not any(traded):
            return True
    return False


def _starts_open(cell: Cell, blocks: bool) -> bool:
    lineage = classes.lineage(cell.owner) if isinstance(cell.owner, Obj) else []
    defaults = (each.cells.get(cell.name) for each in lineage)
    atoms = [atom for each in (cell, *defaults) if each and each.value for atom in each.value.atoms]
    return cell.name == ELEMENT or cell.owner is None or any(atom is (not blocks) or atom is None for atom in atoms)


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
            steps = [each for each in others if each.value.atoms != (phase,) and _can_follow(facts, each)]
            is_left = any(not _shuts_out(each.guards, cell, phase) or _undoes(each, write) for each in steps)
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
    is_lowered = write.how == "delete" and write.cell.value is not None and flag_of(write.cell.value)  # an event
    return flag_of(write.value) is blocks or bool(is_noted if blocks else is_lowered) or _sticks(write, blocks)


def _is_verdict(write: Write) -> bool:
    """Whether it is the result of a comparison, which may set the flag or clear it."""
    value = write.instruction.expr
    return write.how == "set" and isinstance(value, ir.Op) and value.operator in ("==", *ORDERS)


def _sticks(write: Write, blocks: bool) -> bool:
    """`stale |= late` and `stale = stale or late` can set a flag, and never clear it."""
    step = write.instruction
    if write.how == "add":
        return bool((step.name if step.do is Do.STORE else step.detail) == ("|" if blocks else "&"))
    if isinstance(step.expr, ir.Op) and step.expr.operator == ("or" if blocks else "and"):
        return any(written_path(operand) == write.path for operand in step.expr.operands)
    if not (isinstance(step.expr, ir.Name) and step.expr.id.startswith("%") and write.cell in write.value.sources):
        return False
    return any(
        first.name == step.expr.id
        and written_path(first.expr) == write.path
        and (second.do, second.expr, second.detail) == (Do.BRANCH, step.expr, blocks)
        for first, second in pairwise(write.frame.routine.code.instructions[: write.pc])
    )


def _reason(write: Write) -> object:
    """The word that is added to a set of reasons, or taken from it."""
    given = getattr(write.instruction.expr, "args", ())
    return given[0].value if write.cell.name == ELEMENT and given and isinstance(given[0], ir.Const) else None


def _is_cleared(facts: Facts, setter: Write, blocks: bool) -> bool:
    program, cell = facts.program, setter.cell
    aliases = [other for other in program.writes if other is cell or _may_be_the_same(other, cell)]
    outer = [write for each in holders(cell)[1:2] for write in program.writes.get(each, ())]
    return (
        bool(outer)
        or only_at_start(program, setter)
        or _is_made_anew(facts, cell)
        or any(
            not _sets(write, blocks) and _can_follow(facts, write) and not _needs_it_clear(facts, write, cell, blocks)
            for other in aliases
            for write in program.writes[other]
            if _reason(setter) is None or _reason(write) in (None, _reason(setter))
        )
    )


def _is_made_anew(facts: Facts, cell: Cell) -> bool:
    """Whether the flag's object lasts for one cycle only."""
    owner, program = cell.owner, facts.program
    events = owner.frame.events if isinstance(owner, Obj) and owner.frame and program.has_main else []
    made = (each for each in events if isinstance(each, Invoke) and each.instance and owner in each.instance.atoms)
    return any(map(program.recurs, made))


def _can_follow(facts: Facts, write: Write) -> bool:
    return may_run(facts.program, write.frame) and not only_at_start(facts.program, write)


def _undoes(clear: Event, setter: Event) -> bool:
    """Whether one call of a function sets the flag and then, with no further test, clears it."""
    ours, theirs = ({(guard.pc, guard.holds) for guard in each.guards} for each in (clear, setter))
    return setter in before(clear) and ours <= theirs


def _needs_it_clear(facts: Facts, write: Write, cell: Cell, blocks: bool) -> bool:
    """Whether the write is reached only while the flag is not set."""

    def is_shut(step: Event) -> bool:
        code = step.frame.routine.code
        tests = (guard for guard in step.guards if guard.kind == "test" and cell in guard.value.sources)
        sides = {truth_needed(guard, cell) for guard in tests if code.is_unavoidable(guard.pc, step.pc)} - {None}
        earlier = (each for each in acts_before(step) if isinstance(each.event, Write) and each.event.cell is cell)
        return sides == {not blocks} and not any(_undoes(step, each.top) for each in earlier)

    return all(any(map(is_shut, _since_spawn(way))) for way in facts.program.paths(write))


def _since_spawn(way: Visit) -> list[Event]:
    """The steps that are taken each time. A test before a timer or a listener is set up is made only once."""
    return [way.event, *takewhile(lambda call: call.how != "spawn", reversed(way.through))]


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
    triggers = {
        "signal" if call.topic.startswith("SIG") else call.trigger
        for path in paths
        for call in (*path.through, *write.frame.callers)
    }
    has_cause = "listener" in triggers or any(guard.kind != "loop" for way in nearest for guard in way.guards)
    has_cause = has_cause or _is_verdict(write) or _sticks(write, True) or _sticks(write, False)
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
