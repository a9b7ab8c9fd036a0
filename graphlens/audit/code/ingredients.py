"""What goes into an expression, looked up after the survey.

The survey keeps the values of the calls that it models. The audit also asks what a timer's delay is, or which records
were serialised into a line of a file.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from functools import reduce

from graphlens.audit.code.trees import nodes
from graphlens.source import ir
from graphlens.source.flow import linking, members
from graphlens.source.flow.code import Do, Instruction
from graphlens.source.flow.events import Frame, Invoke, Outside, State
from graphlens.source.flow.machine import Machine
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import ANYTHING, Cell, Mark, Opaque, Promise, Value, join_all, of, traced

_DEFINES = (Do.ASSIGN, Do.CALL, Do.AWAIT, Do.NEXT)
_ARITHMETIC = {"+": operator.add, "*": operator.mul, "-": operator.sub, "/": operator.truediv}
DEEPEST = 12


class Ingredients:
    """Of one frame. A value here may be any of the records and texts that the real one is made from."""

    def __init__(self, machine: Machine, frame: Frame) -> None:
        self._frame = frame
        self._code = frame.routine.code.instructions
        # Reading a getter calls it, and that must leave the survey's own frame as it is.
        self._run = Run(
            machine, Frame(frame.closure, frame.arguments, frame.site, False, frame.scope, frame.this), State({})
        )
        self._defined: dict[int, Value] = {}

    def of(self, expr: ir.Expr | None, pc: int, depth: int = DEEPEST) -> Value:
        match expr:
            case ir.Const():
                return of(expr.value)
            case ir.Name():
                return self._variable(expr.id, pc, depth)
            case ir.Attr():
                return members.attribute(self._run, self.of(expr.owner, pc, depth), expr.name)
            case ir.Index():
                return members.index(self._run, self.of(expr.owner, pc, depth), self.of(expr.key, pc, depth))
            case ir.Typed() | ir.Spread():
                return self.of(expr.value, pc, depth)
            case ir.Record() | ir.Items():
                made = (self._frame.made.get((kind, id(expr))) for kind in ("record", "map", "list"))
                return _joined(of(each) for each in made if each)
            case ir.Op():
                operands = [self.of(each, pc, depth) for each in expr.operands]
                return _folded(expr.operator, operands) or _joined(operands)
        return ANYTHING

    def given(self, call: ir.Call, pc: int, depth: int = DEEPEST) -> Value:
        """Everything that a call is given."""
        return _joined(self.of(each, pc, depth) for each in (*call.args, *(entry.value for entry in call.keywords)))

    def definitions(self, name: str, pc: int) -> list[int]:
        """The instructions that may have given a variable its value. A temporary is used again in each statement."""
        found = [at for at in range(pc) if self._code[at].name == name and self._code[at].do in _DEFINES]
        if name[:1] != "%" or not found:
            return found
        is_chosen = len(found) > 1 and self._code[found[-2] + 1].do is Do.JUMP and self._code[found[-1]].do is Do.ASSIGN
        return found[-2:] if is_chosen else found[-1:]

    def spelling(self, expr: object, pc: int, depth: int = 4) -> Iterator[ir.Tree]:
        """An expression's parts, and those of the expressions that its variables were assigned."""
        for node in nodes(expr):
            yield node
            for at in self.definitions(node.id, pc)[-3:] if depth and isinstance(node, ir.Name) else ():
                yield from self.spelling(self._code[at].expr, at, depth - 1)

    def counted(self, pc: int) -> list[ir.Expr]:
        """The collections whose length an instruction compares with more than one."""
        tests = (each for each in nodes(self._code[pc].expr) if isinstance(each, ir.Op) and each.operator[0] in "<>")
        sides = (
            side
            for test in tests
            if {0, 1}.isdisjoint(number(self.of(each, pc)) for each in test.operands)
            for side in test.operands
        )
        return [found for side in sides if (found := self._measured(side, pc))]

    def _measured(self, expr: ir.Expr, pc: int) -> ir.Expr | None:
        if isinstance(expr, ir.Name) and (defined := self.definitions(expr.id, pc)):
            return self._measured(self._code[defined[-1]].expr, defined[-1])
        if isinstance(expr, ir.Call) and expr.callee == ir.Name("len") and expr.args:
            return expr.args[0]
        return expr.owner if isinstance(expr, ir.Attr) and expr.name == "length" else None

    def _variable(self, name: str, pc: int, depth: int) -> Value:
        found = [self._definition(at, depth - 1) for at in self.definitions(name, pc)[-4:] if depth]
        frame = self._frame
        for position, param in enumerate(frame.function.params):
            if param.name == name:
                given = frame.arguments.at(position, name)
                found.append(self.of(param.default, 0, 0) if param.default and given.atoms == (None,) else given)
        if found or name[:1] == "%":
            return _joined(found)
        return linking.lookup(self._run, frame.scope or frame.closure.scope, name, frame.routine)

    def _definition(self, pc: int, depth: int) -> Value:
        if pc not in self._defined:
            instruction = self._code[pc]
            if instruction.do is Do.CALL:
                value = self._result(instruction, pc, depth)
            elif instruction.do is Do.NEXT:
                value = members.element(self._run, self.of(instruction.expr, pc, depth)) or ANYTHING
                value = _joined([value, *self._replies(pc)])
            else:
                value = self.of(instruction.expr, pc, depth)
            self._defined[pc] = _settled(value)
        return self._defined[pc]

    def _replies(self, pc: int) -> list[Value]:
        calls = (event for event in self._frame.events if event.pc == pc and isinstance(event, Outside))
        return [traced(call.reply) for call in calls if call.reply]

    def _result(self, instruction: Instruction, pc: int, depth: int) -> Value:
        invoked = [event for event in self._frame.events if event.pc == pc and isinstance(event, Invoke)]
        results = [call.instance or call.callee.result for call in invoked if call.how != "spawn"]
        if known := [*self._replies(pc), *filter(None, results)]:
            return _joined(known)
        call = instruction.expr
        receiver = [self.of(call.callee.owner, pc, depth)] if isinstance(call.callee, ir.Attr) else []
        receiver = [value for value in receiver if not all(map(_is_library, value.atoms))]
        made = (self._frame.made.get((kind, id(call))) for kind in ("clock", "random", "fresh"))
        inputs = [*receiver, *([self.given(call, pc, depth)] if call.args or call.keywords else [])]
        return _joined(inputs).tagged(frozenset(mark for mark in made if isinstance(mark, Mark)))


def _is_library(atom: object) -> bool:
    return isinstance(atom, Opaque) and atom.root == "package"


def _joined(values: Iterable[Value]) -> Value:
    return join_all(values) or ANYTHING


def _settled(value: Value) -> Value:
    atoms = (atom.value or ANYTHING if isinstance(atom, Promise) else of(atom) for atom in value.atoms)
    return _joined(atoms).tagged(value.sources)


def number(value: Value) -> float | None:
    """The one number that a value is, if so."""
    atom = value.atoms[0]
    return atom if len(value.atoms) == 1 and type(atom) in (int, float) else None


def _folded(name: str, operands: list[Value]) -> Value | None:
    numbers = [number(each) for each in operands]
    if name not in _ARITHMETIC or None in numbers or (name == "/" and 0 in numbers[1:]):
        return None
    return Value((reduce(_ARITHMETIC[name], numbers),), _joined(operands).sources)


def cell_names(sources: Iterable[Cell | Mark]) -> set[str]:
    return {source.name for source in sources if isinstance(source, Cell)}
