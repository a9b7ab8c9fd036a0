"""What both front ends need to turn a syntax tree into the IR: dispatch, scopes and the outline."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from graphlens.source import ir

if TYPE_CHECKING:
    from tree_sitter import Node

NOTHING = ir.Const(None)
TRUE = ir.Const(True)
#: Stands for a name that a syntax error left out.
MISSING = "%missing"
LONGEST_CHAIN = 8
DEEPEST = 300
TOO_DEEP = f"nested more than {DEEPEST} levels deep"
ARITHMETIC: dict[str, ir.Operator] = {"+": "+", "-": "-", "*": "*", "/": "/"}
ORDERINGS: dict[str, ir.Operator] = {"<": "<", "<=": "<=", ">": ">", ">=": ">="}

_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u((?![dD][89a-fA-F])[0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "\\": "\\", "'": "'", '"': '"', "`": "`", "$": "$", "/": "/"}
_NOT_CODE = frozenset({"comment", "line_continuation", "html_comment", "hash_bang_line"})
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class Table(dict[str, Callable[..., Any]]):
    """The function that lowers each kind of node."""

    def on(self, *kinds: str) -> Callable[[_Handler], _Handler]:
        def register(handler: _Handler) -> _Handler:
            self.update(dict.fromkeys(kinds, handler))
            return handler

        return register


class Scope:
    """The variables of one function, or of the module."""

    def __init__(self, function: ir.Function, outer: Scope | None) -> None:
        self.function = function
        self.outer = outer
        self.locals: dict[str, None] = {}
        #: Variables that it assigns and may not own.
        self.assigned: set[str] = set()
        self.imported: dict[str, ir.Imported] = {}
        #: In a constructor, the name of the object being built.
        self.building = ""


class Unit:
    """One file, while it is being lowered."""

    def __init__(self, language: Literal["typescript", "python"], expressions: Table, statements: Table) -> None:
        self._expressions = expressions
        self._statements = statements
        self.outline = ir.Outline(language, {}, {}, [], {}, set(), set(), set(), {}, set(), 0, [])
        self.mention = self.outline.mentions.add
        self.module = self.scope = Scope(ir.Function("", [], [], 1, 1, []), None)
        #: What each name in sight stands for, where a block declares it.
        self.visible: dict[str, ir.Expr] = {}
        self._importers: list[Scope] = [self.module]
        self._temporaries = 0
        self._depth = 0

    def expr(self, node: Node | None) -> ir.Expr:
        if node is None:
            return NOTHING
        if self._depth >= DEEPEST:
            return self._refuse(node)
        self._depth += 1
        lowered: ir.Expr = self._expressions.get(node.type, computed)(self, node)
        self._depth -= 1
        return lowered

    def exprs(self, nodes: Iterable[Node]) -> list[ir.Expr]:
        return [self.expr(node) for node in nodes if node.type not in _NOT_CODE]

    def statement(self, node: Node, out: list[ir.Stmt]) -> None:
        if self._depth >= DEEPEST:
            self._refuse(node)
            return
        self._depth += 1
        if handler := self._statements.get(kind := node.type):
            handler(self, node, out)
        elif kind in self._expressions:
            evaluate(self.expr(node), line_of(node), out)
        else:  # what a syntax error left behind
            for child in node.named_children:
                self.statement(child, out)
        self._depth -= 1

    def _refuse(self, node: Node) -> ir.Expr:
        if not self.outline.problems:
            self.outline.problems.append((line_of(node), TOO_DEEP))
        return ir.Op("other", [], line_of(node))

    def name(self, text: str) -> ir.Expr:
        self.mention(text)
        return self.visible.get(text) or ir.Name(text or MISSING)

    def attr(self, owner: ir.Expr, name: str, optional: bool = False) -> ir.Attr:
        self.mention(name)
        return ir.Attr(owner, name, optional)

    def dotted(self, text: str) -> ir.Expr:
        first, *rest = (name.strip() for name in text.split("."))
        return reduce(self.attr, rest, self.name(first))

    def index(self, owner: ir.Expr, key: ir.Expr, optional: bool = False) -> ir.Attr | ir.Index:
        if isinstance(key, ir.Const) and isinstance(key.value, str):
            return self.attr(owner, key.value, optional)
        return ir.Index(owner, key)

    def method_call(self, owner: ir.Expr, name: str, args: list[ir.Expr], line: int) -> ir.Call:
        return ir.Call(self.attr(owner, name), args, line)

    def label(self) -> str:
        self._temporaries += 1
        return f"%{self._temporaries}"

    def temporary(self) -> ir.Name:
        name = self.label()
        self.scope.locals[name] = None
        return ir.Name(name)

    def hold(self, value: ir.Expr, line: int, out: list[ir.Stmt]) -> ir.Expr:
        """The value in a form that can be read several times without running again."""
        if is_path(value):
            return value
        held = self.temporary()
        out.append(ir.Assign(held, value, line))
        return held

    def steady(self, target: ir.Expr, line: int, out: list[ir.Stmt]) -> ir.Expr:
        """A target that can be read and then written without running its parts twice."""
        if isinstance(target, ir.Index):
            return ir.Index(self.hold(target.owner, line, out), self.hold(target.key, line, out))
        return ir.Attr(self.hold(target.owner, line, out), target.name) if isinstance(target, ir.Attr) else target

    def delegate(self, source: ir.Expr, line: int) -> ir.Expr:
        """`yield*` and `yield from`."""
        item = self.temporary()
        loop = ir.ForEach(item.id, source, [ir.Evaluate(ir.Yield(item, line), line)], line, line)
        return ir.Block([loop], ir.Op("other", [], line))

    def first_of(self, branches: list[ir.If], otherwise: list[ir.Stmt]) -> list[ir.Stmt]:
        """Runs the first branch whose test holds. A long chain is laid flat, so that it does not nest deeply."""
        if len(branches) > LONGEST_CHAIN:
            label = self.label()
            for branch in branches:
                branch.then.append(ir.Break(branch.line, label))
            return [ir.Labelled(label, [*branches, *otherwise])]
        for branch in reversed(branches):
            branch.otherwise, otherwise = otherwise, [branch]
        return otherwise

    def shadow(self, text: str) -> ir.Name:
        """Declare a block's variable under a name that differs from the one that it hides."""
        hidden = self.visible.get(text)
        depth = int(hidden.id[len(text) + 1 :] or 1) if isinstance(hidden, ir.Name) else 1
        name = self.visible[text] = ir.Name(f"{text}%{depth + 1}")
        self.scope.locals[name.id] = None
        return name

    def written(self, target: ir.Expr) -> None:
        """Note an assignment or a deletion."""
        if isinstance(target, ir.Name):
            self.scope.assigned.add(target.id)
        elif isinstance(target, ir.Attr) and target.owner != ir.Name(self.scope.building):
            self.outline.reassigned.add(target.name)

    def named(self, value: ir.Expr, name: str) -> ir.Expr:
        """Give an anonymous function or class the name that it is assigned to."""
        if isinstance(value, ir.Function) and not value.name:
            value.name = name
            self.outline.functions.add(name)
        elif isinstance(value, ir.Class) and not value.name:
            value.name = name
            self.note_class(value)
        return value

    def note_class(self, made: ir.Class) -> ir.Class:
        self.scope.function.encloses = True
        if made.name:
            bases = filter(None, map(last_name, made.bases + made.implements))
            self.outline.classes.setdefault(made.name, []).extend(bases)
        return made

    def require(self, specifier: str, node: Node) -> None:
        self.outline.specifiers.setdefault(specifier, line_of(node))

    def bind_import(self, local: str, specifier: str, name: str) -> None:
        if not self.scope.imported and self.scope is not self.module:
            self._importers.append(self.scope)
        self.scope.imported.setdefault(local, ir.Imported(specifier, name))

    def anonymous_import(self, imported: ir.Imported) -> ir.Name:
        self.outline.imports[alias := self.label()] = imported
        self.mention(alias)
        return ir.Name(alias)

    def enter(self, name: str, node: Node) -> ir.Function:
        function = ir.Function(name, [], [], line_of(node), node.end_point[0] + 1, [])
        self.scope.function.encloses = True
        self.scope = Scope(function, self.scope)
        if name:
            self.outline.functions.add(name)
        return function

    def leave(self) -> None:
        scope = self.scope
        self.scope = scope.outer or scope
        scope.function.locals = list(scope.locals)
        if foreign := scope.assigned.difference(scope.locals):
            self.outline.rebound |= foreign
            self.scope.assigned |= foreign

    def finish(self, text: str) -> tuple[ir.Outline, ir.Function]:
        module = self.module
        module.locals.update(dict.fromkeys(sorted(module.assigned)))
        module.function.locals = list(module.locals)
        for scope in self._importers:
            self._settle_imports(scope)
        self.outline.lines = text.removesuffix("\n").count("\n") + 1 if text else 0
        module.function.end = max(self.outline.lines, 1)
        return self.outline, module.function

    def _settle_imports(self, scope: Scope) -> None:
        """An imported name that also means something else in the file is a variable that starts as the import."""
        imports, function = self.outline.imports, scope.function
        for local, imported in scope.imported.items():
            if local in scope.locals or local in self.module.locals or imports.setdefault(local, imported) != imported:
                function.body.insert(0, ir.Assign(ir.Name(local), self.anonymous_import(imported), function.line))
                if local not in scope.locals:
                    function.locals.append(local)


def computed(unit: Unit, node: Node) -> ir.Expr:
    """A value that is only known to come from its parts."""
    return ir.Op("other", unit.exprs(node.named_children), line_of(node))


def evaluate(value: ir.Expr, line: int, out: list[ir.Stmt]) -> None:
    if isinstance(value, ir.Block):
        out.extend(value.body)
        if not is_path(value.value):
            evaluate(value.value, line, out)
    elif not isinstance(value, ir.Const):
        out.append(ir.Evaluate(value, line))


def decorated(value: ir.Expr, decorators: list[tuple[ir.Expr, int]]) -> ir.Expr:
    for decorator, line in reversed(decorators):
        value = ir.Call(decorator, [value], line, decorates=True)
    return value


def typed(value: ir.Expr, declared: ir.Expr | None) -> ir.Expr:
    return ir.Typed(value, declared) if declared else value


def negation(value: ir.Expr, line: int) -> ir.Op:
    return ir.Op("not", [value], line)


def negative(value: ir.Expr, line: int) -> ir.Expr:
    if isinstance(value, ir.Const) and isinstance(value.value, int | float):
        return ir.Const(-value.value)
    return ir.Op("negate", [value], line)


def joined(operator: ir.Operator, operands: list[ir.Expr], line: int) -> ir.Expr:
    """Two at a time, as a balanced tree, so that a long list does not nest deeply."""
    if len(operands) < 2:
        return operands[0] if operands else TRUE
    half = (len(operands) + 1) // 2
    return ir.Op(operator, [joined(operator, operands[:half], line), joined(operator, operands[half:], line)], line)


def union(types: Iterable[ir.Expr | None]) -> ir.Expr | None:
    known = [one for each in types if each for one in (each.operands if isinstance(each, ir.Op) else [each])]
    return ir.Op("or", known, 0) if len(known) > 1 else next(iter(known), None)


def template(pieces: list[ir.Expr], line: int) -> ir.Expr:
    texts = [piece.value for piece in pieces if isinstance(piece, ir.Const) and isinstance(piece.value, str)]
    return ir.Const("".join(texts)) if len(texts) == len(pieces) else ir.Op("text", pieces, line)


def is_path(value: ir.Expr) -> bool:
    while isinstance(value, ir.Attr) or (isinstance(value, ir.Index) and is_path(value.key)):
        value = value.owner
    return isinstance(value, ir.Name | ir.Const)


def last_name(value: ir.Expr | None) -> str:
    if isinstance(value, ir.Name):
        return value.id.partition("%")[0]
    return value.name if isinstance(value, ir.Attr) else ""


def number(text: str) -> ir.Const:
    for read in (int, lambda digits: int(digits, 0), float):
        try:
            value = read(text)
            return ir.Const(value if abs(value) < 2**63 else float(value))
        except (ValueError, OverflowError):
            continue
    return ir.Const(float("inf"))


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda m: _ESCAPED.get(m[3], m[0]) if m[3] else chr(int(m[1] or m[2], 16)), text)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def parts(node: Node | None) -> list[Node]:
    """The named children that are code."""
    return [child for child in node.named_children if child.type not in _NOT_CODE] if node else []


def first_part(node: Node | None) -> Node | None:
    for child in node.named_children if node else ():
        if not child.is_extra:
            return child
    return None
