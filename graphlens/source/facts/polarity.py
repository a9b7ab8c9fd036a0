"""Whether a test lets the program on when a flag is set or when it is clear, also through the functions it calls."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.facts.places import names_of
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Frame, Guard, Invoke
from graphlens.source.flow.values import Cell
from graphlens.source.words import means

MOST_STEPS = 12


def truth_needed(guard: Guard, cell: Cell) -> bool | None:
    """What the cell has to be on this side of a test: set or filled, clear or empty, or None if that is unknown."""
    names = names_of(cell)[:1]
    if not names or guard.kind == "loop" or cell not in guard.value.sources:
        return None
    test = guard.frame.routine.code.instructions[guard.pc].expr
    return _Search(names[0], guard.frame.resumes or guard.frame, MOST_STEPS).needs(test, guard.holds, guard.pc)


class _Search:
    def __init__(self, name: str, frame: Frame, steps: int) -> None:
        self.name = name
        self.frame = frame
        self.steps = steps
        self.instructions = frame.routine.code.instructions

    def needs(self, expr: ir.Expr, truth: bool, pc: int) -> bool | None:
        self.steps -= 1
        if self.steps < 0:
            return None
        if isinstance(expr, ir.Op):
            return self._of_operation(expr, truth, pc)
        is_temporary = isinstance(expr, ir.Name) and expr.id[0] == "%"
        if not is_temporary and last_name(expr) == self.name:
            return truth
        if isinstance(expr, ir.Attr) and expr.name in ("size", "length"):
            return self.needs(expr.owner, truth, pc)
        if isinstance(expr, ir.Name):
            return self._of_variable(expr.id, truth, pc)
        return self._of_callee(truth, pc) if isinstance(expr, ir.Attr) else None  # a property

    def _of_operation(self, op: ir.Op, truth: bool, pc: int) -> bool | None:
        first, last = op.operands[0], op.operands[-1]
        if op.operator == "not":
            return self.needs(first, not truth, pc)
        if op.operator == ("and" if truth else "or"):
            found = (self.needs(each, truth, pc) for each in op.operands)
            return next((each for each in found if each is not None), None)
        if op.operator == "in":
            return self.needs(last, truth, pc)
        if isinstance(last, ir.Const) and op.operator in ("==", ">") and last.value in (None, 0, True):
            return self.needs(first, truth == (op.operator == ">" or bool(last.value)), pc)
        return None

    def _of_variable(self, name: str, truth: bool, pc: int) -> bool | None:
        origins = [at for at in range(pc) if self.instructions[at].name == name]
        if len(origins) != 1:
            return None
        at, step = origins[0], self.instructions[origins[0]]
        if step.do is not Do.CALL:
            return self.needs(step.expr, truth, at) if step.do in (Do.ASSIGN, Do.AWAIT) else None
        if (found := self._of_callee(truth, at)) is not None or not means(last_name(step.expr), "call.asks"):
            return found
        subject = step.expr.callee.owner if isinstance(step.expr.callee, ir.Attr) else next(iter(step.expr.args), None)
        return self.needs(subject, truth, at) if subject else None

    def _of_callee(self, truth: bool, pc: int) -> bool | None:
        calls = (each.callee for each in self.frame.events if isinstance(each, Invoke) and each.pc == pc)
        callee = next((each for each in calls if each.routine.module), None)
        if callee is None:
            return None
        key = "needs", self.name, truth
        if key not in callee.made:
            callee.made[key] = None  # for recursion
            callee.made[key] = _Search(self.name, callee, MOST_STEPS).of_returns(truth)
        needed: bool | None = callee.made[key]
        return needed

    def of_returns(self, truth: bool) -> bool | None:
        """What every return that can give this answer needs."""
        code = self.frame.routine.code
        found = {
            self._of_return(pc, truth)
            for pc, step in enumerate(self.instructions)
            if step.do is Do.RETURN and code.reaches(0, pc)
            if not (isinstance(step.expr, ir.Const) and bool(step.expr.value) != truth)
        }
        return found.pop() if len(found) == 1 else None

    def _of_return(self, pc: int, truth: bool) -> bool | None:
        code, tests = self.frame.routine.code, [(self.instructions[pc].expr, truth, pc)]
        for at, step in enumerate(self.instructions[:pc]):
            if step.do is Do.BRANCH and step.jump and code.is_unavoidable(at, pc):
                jumps, falls = code.reaches(step.jump.pc, pc), code.reaches(at + 1, pc)
                tests += [(step.expr, step.detail == jumps, at)] if jumps != falls else []
        found = (_Search(self.name, self.frame, self.steps).needs(*test) for test in tests)
        return next((each for each in found if each is not None), None)
