"""A function as a flat list of instructions, so that a walk can start in the middle of it.

Every jump leads forward but a loop's BACK, so one pass in order visits each instruction after all that precede it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import cached_property, reduce
from operator import or_
from typing import Any

from graphlens.source import ir

#: Where the error being raised waits for a handler.
ERROR = "%error"


class Do(IntEnum):
    ASSIGN = auto()  # name = expr, or with an operator as `detail`
    STORE = auto()  # the target `detail` = expr, with `name` as the operator
    DELETE = auto()
    CALL = auto()  # name = expr(); `detail` is whether it is handed over unawaited
    AWAIT = auto()
    YIELD = auto()
    BRANCH = auto()  # jump where the truth of expr is `detail`
    JUMP = auto()
    LOOP = auto()
    NEXT = auto()  # name = an element of expr, or jump
    BACK = auto()
    CATCH = auto()  # name = the error where it is one of the classes expr, or jump
    FINALLY = auto()  # name = the error that passes through
    RETURN = auto()
    RAISE = auto()


@dataclass(eq=False, slots=True)
class Label:
    pc: int = -1


@dataclass(eq=False, slots=True)
class Loop:
    line: int
    outer: Loop | None
    #: Whether it runs over a collection, and whether only a break or a return ends it.
    each: bool
    endless: bool
    head: int = 0
    exit: Label = field(default_factory=Label)
    #: The variables that one pass leaves for the next.
    carried: tuple[str, ...] = ()

    def holds(self, pc: int) -> bool:
        return self.head <= pc < self.exit.pc


@dataclass(eq=False, slots=True)
class Instruction:
    do: Do
    line: int
    handler: Label | None
    loop: Loop | None
    name: str = ""
    expr: Any = None
    detail: Any = None
    jump: Label | None = None

    def loops(self) -> list[Loop]:
        """The loops around it, innermost first."""
        found, loop = [], self.loop
        while loop:
            found.append(loop)
            loop = loop.outer
        return found


class Code:
    def __init__(self, instructions: list[Instruction]) -> None:
        self.instructions = instructions
        self.end = len(instructions)
        self._changed: dict[tuple[int, int], dict[str, bool]] = {}
        #: For each instruction, the first that every way on from it passes: where a branch stops mattering.
        self.rejoin = [self.end] * (self.end + 1)
        for pc in reversed(range(self.end)):
            first, *others = self.successors(pc)
            self.rejoin[pc] = self.meet(first, others[0]) if others else first
        self.joins = {self.rejoin[pc] for pc, instruction in enumerate(instructions) if instruction.jump}

    def successors(self, pc: int) -> list[int]:
        """The ways on, with a loop's way back taken as its exit. Calls are taken not to fail."""
        instruction = self.instructions[pc]
        if instruction.do is Do.RETURN:
            return [self.end]
        if instruction.do is Do.RAISE:
            return [self.handler(pc)]
        if instruction.jump is None:
            return [pc + 1]
        return [instruction.jump.pc] if instruction.do in (Do.JUMP, Do.BACK) else [pc + 1, instruction.jump.pc]

    def after(self, pc: int) -> Instruction:
        """The next instruction. The last, a bare return, follows itself."""
        return self.instructions[min(pc + 1, self.end - 1)]

    def handler(self, pc: int) -> int:
        label = self.instructions[pc].handler
        return label.pc if label else self.end

    def meet(self, one: int, other: int) -> int:
        while one != other:
            one, other = (self.rejoin[one], other) if one < other else (one, self.rejoin[other])
        return one

    def reaches(self, start: int, goal: int) -> bool:
        """Whether `goal` can follow `start` within one pass of the loops around them."""
        return start <= goal and bool(self._onward[start] >> goal & 1)

    def is_unavoidable(self, pc: int, goal: int) -> bool:
        """Whether every way to `goal` passes `pc`."""
        return (pc < goal and bool(self._dominators[goal] >> pc & 1)) or self._dominators[goal] == -1

    @cached_property
    def _dominators(self) -> list[int]:
        """For each instruction, those on every way to it, as bits. All are, where no way leads to it."""
        found = [0] + [-1] * self.end
        for pc in range(self.end):
            for each in self.successors(pc):
                found[each] &= found[pc] | 1 << pc
        return found

    @cached_property
    def _onward(self) -> list[int]:
        """For each instruction, those that can follow it, as bits."""
        onward = [0] * self.end + [1 << self.end]
        for pc in reversed(range(self.end)):
            onward[pc] = reduce(or_, (onward[each] for each in self.successors(pc)), 1 << pc)
        return onward

    @cached_property
    def flags(self) -> frozenset[str]:
        """The variables that are only ever given `true` or `false`."""
        given: dict[str, bool] = {}
        for each in self.instructions:
            is_flag = each.do is Do.ASSIGN and isinstance(each.expr, ir.Const) and isinstance(each.expr.value, bool)
            given[each.name] = given.get(each.name, True) and is_flag
        return frozenset(name for name, is_flag in given.items() if is_flag)

    def changed(self, first: int, last: int) -> dict[str, bool]:
        """The variables that a span of instructions changes, and whether it adds to them rather than replaces them."""
        changed = self._changed.get((first, last))
        if changed is None:
            changed = self._changed[first, last] = {}
            for instruction in self.instructions[first:last]:
                if grown := _grown_variable(instruction):
                    changed[grown] = True
                elif instruction.do is Do.ASSIGN:
                    changed.setdefault(instruction.name, False)
        return changed


GROWS = frozenset({"push", "append", "add", "unshift", "extend", "appendleft", "set", "put", "put_nowait", "update"})


def _grown_variable(instruction: Instruction) -> str:
    if instruction.do is Do.STORE:
        target = instruction.detail
        return target.owner.id if isinstance(target, ir.Index) and isinstance(target.owner, ir.Name) else ""
    if instruction.do is Do.CALL and not instruction.name:
        callee = instruction.expr.callee
        if isinstance(callee, ir.Attr) and callee.name in GROWS and isinstance(callee.owner, ir.Name):
            return callee.owner.id
    return instruction.name if instruction.do is Do.ASSIGN and instruction.detail else ""


def last_name(expr: ir.Expr) -> str:
    """The name that an expression ends in: `dryRun` for `this.config.dryRun` and for `dryRun()`."""
    if isinstance(expr, ir.Name):
        # A temporary is named after the call whose result it holds.
        return expr.id.split("%")[3] if expr.id.count("%") > 2 else expr.id.partition("%")[0]
    if isinstance(expr, ir.Attr):
        return expr.name
    if isinstance(expr, ir.Call):
        return last_name(expr.callee)
    if isinstance(expr, ir.Index):
        return last_name(expr.owner)
    return last_name(expr.value) if isinstance(expr, ir.Typed | ir.Await) else ""


def names_in(expr: object) -> list[str]:
    """The variables, fields and keys that an expression is written with."""
    if isinstance(expr, ir.Op):
        return [name for each in expr.operands for name in names_in(each)]
    if isinstance(expr, ir.Call):
        return [name for each in (expr.callee, *expr.args) for name in names_in(each)]
    if isinstance(expr, ir.Index):
        return [*names_in(expr.owner), *names_in(expr.key)]
    if isinstance(expr, ir.Const):
        return [expr.value] if isinstance(expr.value, str) else []
    if isinstance(expr, ir.Attr):
        return [*names_in(expr.owner), expr.name]
    return [last_name(expr)] if isinstance(expr, ir.Name) else []


def written_path(expr: ir.Expr) -> tuple[str, ...]:
    """The names that an expression is written with: `this.orders[id].status` gives orders and status."""
    if isinstance(expr, ir.Attr):
        return (*written_path(expr.owner), expr.name)
    if isinstance(expr, ir.Index):
        return written_path(expr.owner)
    name = last_name(expr)
    return (name,) if name and name not in ("this", "self", "cls") else ()
