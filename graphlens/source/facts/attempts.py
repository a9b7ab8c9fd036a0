"""Retry loops whose count allows no second attempt, as where a helper is told not to repeat a POST."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow.code import Do, Loop, last_name
from graphlens.source.flow.events import Guard, Invoke, Lap, Outside, State, Throw
from graphlens.source.flow.operators import ORDERS


def runs_once(entry: Outside | Invoke | Throw, lap: Lap) -> bool:
    code, loop = entry.frame.routine.code, lap.loop
    if loop.each:
        counted = code.instructions[loop.head - 1]
        bounds = counted.expr.args if counted.do is Do.CALL and last_name(counted.expr) == "range" else []
        numbers = [_number(each, entry.state) for each in bounds]
        first, last = numbers[:2] if len(numbers) > 1 else (0, next(iter(numbers), None))
        return first is not None and last is not None and last - first <= 1
    own = (guard for guard in lap.guards if guard.frame is lap.frame and loop.holds(guard.pc))
    return any(_stops_the_second(guard, entry, loop) for guard in own)


def _stops_the_second(guard: Guard, entry: Outside | Invoke | Throw, loop: Loop) -> bool:
    """Whether a test of the counter, which the way round has to pass, fails at its first chance."""
    steps = entry.frame.routine.code.instructions
    test = steps[guard.pc].expr
    if not (isinstance(test, ir.Op) and test.operator in ORDERS and isinstance(counter := test.operands[0], ir.Name)):
        return False
    assigned = [(pc, step) for pc, step in enumerate(steps) if step.do is Do.ASSIGN and step.name == counter.id]
    start = next((_number(step.expr, entry.state) for pc, step in reversed(assigned) if pc < loop.head), None)
    limit, counts = _number(test.operands[1], entry.state), [(pc, step) for pc, step in assigned if loop.holds(pc)]
    if start is None or limit is None or not counts or any(step.detail != "+" for _, step in counts):
        return False
    has_counted = guard.pc < entry.pc or any(pc < guard.pc for pc, _ in counts)
    return bool(ORDERS[test.operator](start + has_counted, limit)) != guard.holds


def _number(expr: ir.Expr, state: State) -> float | None:
    if isinstance(expr, ir.Op) and expr.operator == "+":
        terms = [_number(each, state) for each in expr.operands]
        return None if None in terms else sum(term or 0 for term in terms)
    value = state.variables.get(expr.id) if isinstance(expr, ir.Name) else None
    atoms = (expr.value,) if isinstance(expr, ir.Const) else value.atoms if value else ()
    return atoms[0] if len(atoms) == 1 and isinstance(atoms[0], int | float) else None
