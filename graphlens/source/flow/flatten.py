"""Flattens a function's statements into instructions. Calls and awaits are lifted out of expressions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from graphlens.source import ir
from graphlens.source.flow.code import ERROR, Code, Do, Instruction, Label, Loop, last_name, written_path
from graphlens.source.words import means

NOTHING = ir.Const(None)
#: As the classes of a handler: those that a context manager absorbs, or a wait that it gives up on.
SUPPRESSES, DEADLINE = "%suppresses", "%deadline"
#: The variable that holds the tasks of a group, which are waited for where its block ends.
TASKS = "%tasks"
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
#: A `finally` is laid out once for each way through it. Past this many instructions, only for the usual way.
MOST_COPIED = 5000


@dataclass(slots=True)
class _Target:
    """What a break or continue can leave."""

    label: str
    leave: Label
    again: Label | None
    finals: int


def flatten(function: ir.Function) -> Code:
    flattener = _Flattener()
    flattener.statements(function.body)
    flattener.emit(Do.RETURN, function.end, expr=NOTHING)
    assigned = {param.name for param in function.params}
    for instruction in flattener.instructions:
        if instruction.do is Do.LOOP and (loop := instruction.loop):
            inside = (each.name for each in flattener.instructions[loop.head : loop.exit.pc] if each.do is Do.ASSIGN)
            loop.carried = tuple(dict.fromkeys(name for name in inside if name in assigned and name[0] != "%"))
        elif instruction.do is Do.ASSIGN:
            assigned.add(instruction.name)
    return Code(flattener.instructions)


def rehearses(test: ir.Expr) -> bool | None:
    """What a test of paper or dry-run mode gives when real money moves, or None for any other test."""
    if isinstance(test, ir.Op) and test.operator == "==":
        setting, word = sorted(test.operands, key=lambda operand: isinstance(operand, ir.Const))
        if isinstance(word, ir.Const) and str(word.value).lower() in _FLAGS:
            live = rehearses(setting)
            return None if live is None else live == _FLAGS[str(word.value).lower()]
        if not means(last_name(setting), "mode.setting"):
            return None
        name = str(word.value) if isinstance(word, ir.Const) else last_name(word)
    elif (
        isinstance(test, ir.Call) and isinstance(test.callee, ir.Attr) and test.callee.name in ("lower", "toLowerCase")
    ):
        return rehearses(test.callee.owner)
    elif isinstance(test, ir.Call) and last_name(test) in ("get", "getenv") and test.args:
        name = str(test.args[0].value) if isinstance(test.args[0], ir.Const) else ""
    else:
        name = last_name(test)
    return False if means(name, "mode.paper") else True if means(name, "mode.live") else None


def _only_logs(call: ir.Call) -> bool:
    *owners, name = written_path(call.callee) or ("",)
    return means(owners[-1], "call.logger") if owners else means(name, "call.log")


class _Flattener:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.handler: Label | None = None
        self.loop: Loop | None = None
        self.targets: list[_Target] = []
        self.finals: list[tuple[list[ir.Stmt], Label | None]] = []
        self.caught: list[str] = []
        self.temporaries = 0
        self.handing_over = False

    def emit(
        self, do: Do, line: int, name: str = "", expr: Any = None, detail: Any = None, jump: Label | None = None
    ) -> None:
        self.instructions.append(Instruction(do, line, self.handler, self.loop, name, expr, detail, jump))

    def place(self, label: Label) -> None:
        label.pc = len(self.instructions)

    def temporary(self) -> str:
        self.temporaries += 1
        return f"%%{self.temporaries}"

    def statements(self, body: list[ir.Stmt]) -> None:
        for statement in body:
            # Temporaries are used again, which keeps the states that are copied and joined small.
            in_use = self.temporaries
            _STATEMENTS[type(statement)](self, statement)
            self.temporaries = in_use

    def assign(self, statement: ir.Assign) -> None:
        value = self.pure(statement.value)
        if isinstance(statement.target, ir.Name):
            self.emit(Do.ASSIGN, statement.line, statement.target.id, value, statement.operator)
        else:
            self.emit(Do.STORE, statement.line, statement.operator or "", value, self.pure(statement.target))

    def delete(self, statement: ir.Delete) -> None:
        if not isinstance(statement.target, ir.Name):
            self.emit(Do.DELETE, statement.line, detail=self.pure(statement.target))

    def evaluate(self, statement: ir.Evaluate) -> None:
        if not isinstance(statement.value, ir.Call):
            self.pure(statement.value)
        elif _only_logs(statement.value):
            for argument in [*statement.value.args, *(entry.value for entry in statement.value.keywords)]:
                self.pure(argument)
        else:
            self.call(statement.value, "")

    def if_(self, statement: ir.If) -> None:
        otherwise, end = Label(), Label()
        self.branch(statement.test, False, otherwise, statement.line)
        self.statements(statement.then)
        if statement.otherwise:
            self.emit(Do.JUMP, statement.line, jump=end)
        self.place(otherwise)
        self.statements(statement.otherwise)
        self.place(end)

    def branch(self, test: ir.Expr, when: bool, to: Label, line: int) -> None:
        """Jump where the test's truth is `when`. Each part of an `and` or `or` is a branch of its own."""
        if isinstance(test, ir.Op) and test.operator == "not":
            self.branch(test.operands[0], not when, to, line)
        elif isinstance(test, ir.Op) and test.operator in ("and", "or"):
            settles, skip = test.operator == "or", Label()
            self.branch(test.operands[0], settles, to if when == settles else skip, line)
            self.branch(test.operands[1], when, to, line)
            self.place(skip)
        elif (known := bool(test.value) if isinstance(test, ir.Const) else rehearses(test)) is None:
            self.emit(Do.BRANCH, line, expr=self.pure(test), detail=when, jump=to)
        elif known == when:
            self.emit(Do.JUMP, line, jump=to)

    def repeat(self, statement: ir.While | ir.ForEach) -> None:
        each = isinstance(statement, ir.ForEach)
        endless = isinstance(statement, ir.While) and isinstance(statement.test, ir.Const)
        source = self.pure(statement.source) if isinstance(statement, ir.ForEach) else None
        loop = self.loop = Loop(statement.line, self.loop, each, endless, len(self.instructions))
        target = _Target(statement.label, Label(), Label(), len(self.finals))
        self.emit(Do.LOOP, statement.line)
        if isinstance(statement, ir.ForEach):
            self.emit(Do.NEXT, statement.line, statement.variable, source, statement.is_async, loop.exit)
        else:
            self.branch(statement.test, False, loop.exit, statement.line)
        self.targets.append(target)
        self.statements(statement.body)
        self.place(target.again or Label())
        self.statements(statement.step if isinstance(statement, ir.While) else [])
        self.targets.pop()
        self.emit(Do.BACK, statement.line, jump=loop.exit)
        self.loop = loop.outer
        self.place(loop.exit)
        self.statements(statement.otherwise)
        self.place(target.leave)

    def labelled(self, statement: ir.Labelled) -> None:
        self.targets.append(_Target(statement.label, Label(), None, len(self.finals)))
        self.statements(statement.body)
        self.place(self.targets.pop().leave)

    def leave(self, statement: ir.Break | ir.Continue) -> None:
        for target in reversed(self.targets):
            if target.label == statement.label if statement.label else target.again:
                self.run_finals(target.finals)
                again = target.again if isinstance(statement, ir.Continue) else None
                self.emit(Do.JUMP, statement.line, jump=again or target.leave)
                return

    def run_finals(self, keep: int) -> None:
        finals, handler = self.finals, self.handler
        for depth in reversed(range(keep, len(finals))):
            self.finals, (body, self.handler) = finals[:depth], finals[depth]
            self.copy(body)
        self.finals, self.handler = finals, handler

    def copy(self, body: list[ir.Stmt]) -> None:
        if len(self.instructions) < MOST_COPIED:
            self.statements(body)

    def return_(self, statement: ir.Return) -> None:
        value = self.pure(statement.value)
        if self.finals:
            value = self.hold(value, statement.line)
            self.run_finals(0)
        self.emit(Do.RETURN, statement.line, expr=value)

    def raise_(self, statement: ir.Raise) -> None:
        error = self.pure(statement.value) if statement.value else ir.Name(self.caught[-1] if self.caught else ERROR)
        self.emit(Do.RAISE, statement.line, expr=error)

    def try_(self, statement: ir.Try) -> None:
        outer, handlers, passing, done = self.handler, Label(), Label(), Label()
        around = passing if statement.final else outer
        if statement.final:
            self.finals = [*self.finals, (statement.final, outer)]
        start = len(self.instructions)
        self.handler = handlers if statement.handlers else around
        self.statements(statement.body)
        self.handler = around
        self.statements(statement.otherwise)
        self.emit(Do.JUMP, statement.line, jump=done)
        self.place(handlers)
        for handler in statement.handlers:
            self.catch(handler, start, done)
        if statement.handlers:
            self.emit(Do.RAISE, statement.line, expr=ir.Name(ERROR), detail="unmatched")
        self.handler = outer
        if statement.final:
            self.finals = self.finals[:-1]
            self.place(passing)
            error = self.temporary()
            self.emit(Do.FINALLY, statement.final_line or statement.line, error, detail=(start, done))
            self.copy(statement.final)
            self.emit(Do.RAISE, statement.line, expr=ir.Name(error), detail="unmatched")
        self.place(done)
        self.statements(statement.final)

    def catch(self, handler: ir.Handler, start: int, done: Label) -> None:
        unmatched = Label()
        self.caught.append(handler.variable or self.temporary())
        classes = self.pure(handler.classes) if handler.classes else None
        self.emit(Do.CATCH, handler.line, self.caught[-1], classes, (start, done), unmatched if classes else None)
        self.statements(handler.body)
        self.caught.pop()
        self.emit(Do.JUMP, handler.line, jump=done)
        self.place(unmatched)

    def with_(self, statement: ir.With) -> None:
        manager, line, body = self.hold(self.pure(statement.manager), statement.line), statement.line, statement.body
        if statement.variable:
            self.emit(Do.CALL, line, statement.variable, ir.Call(ir.Name("$enter"), [manager], line))
        if means(last_name(statement.manager), "call.task_group"):
            body = [*body, ir.Assign(ir.Name(self.temporary()), ir.Await(ir.Name(TASKS), line), line)]
        if means(last_name(statement.manager), "call.deadline"):
            expire: list[ir.Stmt] = [ir.Raise(ir.Call(ir.Name("$expired"), [], line), line)]
            self.try_(ir.Try(body, [ir.Handler(ir.Const(DEADLINE), "", expire, line)], [], [], line))
        else:
            self.try_(ir.Try(body, [ir.Handler(ir.Attr(manager, SUPPRESSES), "", [], line)], [], [], line))

    def hold(self, value: ir.Expr, line: int) -> ir.Expr:
        name = self.temporary()
        self.emit(Do.ASSIGN, line, name, value)
        return ir.Name(name)

    def call(self, call: ir.Call, result: str) -> None:
        handed_over = self.handing_over
        callee = self.pure(call.callee)
        self.handing_over = handed_over or means(last_name(callee), "call.defers")
        args, keywords = [self.pure(argument) for argument in call.args], self.entries(call.keywords)
        self.handing_over = handed_over
        self.emit(Do.CALL, call.line, result, replace(call, callee=callee, args=args, keywords=keywords), handed_over)

    def entries(self, entries: list[ir.Entry]) -> list[ir.Entry]:
        return [ir.Entry(entry.key and self.pure(entry.key), self.pure(entry.value)) for entry in entries]

    def pure(self, expr: ir.Expr) -> ir.Expr:
        """The expression with its calls, awaits and choices done beforehand."""
        match expr:
            case ir.Name() | ir.Const():
                return expr
            case ir.Attr():
                owner = self.pure(expr.owner)
                return expr if owner is expr.owner else replace(expr, owner=owner)
            case ir.Call():
                result = f"{self.temporary()}%{last_name(expr)}"
                self.call(expr, result)
                return ir.Name(result)
            case ir.Op():
                return self.operation(expr)
            case ir.Await() | ir.Yield():
                value, result = self.pure(expr.value), f"{self.temporary()}%{last_name(expr)}"
                self.emit(Do.AWAIT if isinstance(expr, ir.Await) else Do.YIELD, expr.line, result, value)
                return ir.Name(result)
            case ir.Index():
                return ir.Index(self.pure(expr.owner), self.pure(expr.key))
            case ir.Spread() | ir.Typed():
                return replace(expr, value=self.pure(expr.value))
            case ir.Record():
                return ir.Record(self.entries(expr.entries), expr.line)
            case ir.Items():
                return ir.Items([self.pure(item) for item in expr.items], expr.line)
            case ir.Choice():
                chosen = ir.Name(self.temporary())
                then, otherwise = (ir.Assign(chosen, value, expr.line) for value in (expr.then, expr.otherwise))
                self.if_(ir.If(expr.test, [then], [otherwise], expr.line))
                return chosen
            case ir.Block():
                self.statements(expr.body)
                return self.pure(expr.value)
        return expr

    def operation(self, op: ir.Op) -> ir.Expr:
        if op.operator not in ("and", "or", "??") or not _acts(op.operands[1]):
            return ir.Op(op.operator, [self.pure(operand) for operand in op.operands], op.line)
        result, end = self.hold(self.pure(op.operands[0]), op.line), Label()
        test = ir.Op("==", [result, NOTHING], op.line) if op.operator == "??" else result
        self.branch(test, op.operator == "or", end, op.line)
        self.assign(ir.Assign(result, op.operands[1], op.line))
        self.place(end)
        return result


def _acts(expr: ir.Expr) -> bool:
    if isinstance(expr, ir.Op):
        return any(map(_acts, expr.operands))
    return _acts(expr.owner) if isinstance(expr, ir.Attr) else isinstance(expr, ir.Call | ir.Await | ir.Block)


_STATEMENTS: dict[type, Callable[[_Flattener, Any], None]] = {
    ir.Assign: _Flattener.assign,
    ir.Delete: _Flattener.delete,
    ir.Evaluate: _Flattener.evaluate,
    ir.If: _Flattener.if_,
    ir.While: _Flattener.repeat,
    ir.ForEach: _Flattener.repeat,
    ir.Labelled: _Flattener.labelled,
    ir.Break: _Flattener.leave,
    ir.Continue: _Flattener.leave,
    ir.Return: _Flattener.return_,
    ir.Raise: _Flattener.raise_,
    ir.Try: _Flattener.try_,
    ir.With: _Flattener.with_,
}
