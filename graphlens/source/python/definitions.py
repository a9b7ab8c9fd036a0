"""Lowers functions, lambdas and classes."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import NOTHING, decorated, first_part, last_name, line_of, parts, text_of
from graphlens.source.python.targets import bound_names
from graphlens.source.python.types import type_of
from graphlens.source.python.unit import EXPRESSIONS, STATEMENTS, Script

_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")
_GETTERS = frozenset({"property", "cached_property", "abstractproperty", "hybrid_property"})
_RECORD_MARKS = frozenset({"dataclass", "define", "frozen", "attrs"})
_ABSORBED = _GETTERS | _RECORD_MARKS | {
    "staticmethod", "classmethod", "abstractmethod", "wraps", "override", "overload", "final", "setter", "deleter",
    "runtime_checkable", "unique", "total_ordering",
}  # fmt: skip
_RECORD_BASES = frozenset({"NamedTuple", "TypedDict", "BaseModel", "BaseSettings", "Struct"})
_ENUM_BASES = frozenset({"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"})
_EMPTY_BASES = frozenset({"object", "ABC", "Generic", "Protocol"})


@STATEMENTS.on(*_DEFINITIONS)
def _declaration(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    if made := _definition(script, node, in_class=False):
        out.append(ir.Assign(script.variable(made.name), made.value or NOTHING, made.line))


def _definition(script: Script, node: Node, in_class: bool) -> ir.Member | None:
    marks: set[str] = set()
    decorators: list[tuple[ir.Expr, int]] = []
    if inner := node.child_by_field_name("definition"):
        for child in node.named_children:
            if child.type == "decorator":
                decorator = script.expr(child)
                mark = last_name(decorator.callee if isinstance(decorator, ir.Call) else decorator)
                marks.add(mark)
                if mark not in _ABSORBED:
                    decorators.append((decorator, line_of(child)))
        node = inner
    name = text_of(node.child_by_field_name("name"))
    if "overload" in marks or not name:
        return None
    if node.type == "class_definition":
        return ir.Member(name, decorated(_class(script, node, name, marks), decorators), None, line_of(node), True)
    if in_class:
        name = "constructor" if name == "__init__" else f"set {name}" if marks & {"setter", "deleter"} else name
    function = _function(script, node, name, in_class and "staticmethod" not in marks)
    function.is_getter = bool(marks & _GETTERS)
    if in_class and ("classmethod" in marks or name == "__new__"):
        function.receiver = "class"
    if "abstractmethod" in marks and _is_placeholder(function):
        function.body = []
    return ir.Member(name, decorated(function, decorators), None, function.line, True)


def _is_placeholder(function: ir.Function) -> bool:
    only = function.body[0] if len(function.body) == 1 else None
    return isinstance(only, ir.Raise) or (isinstance(only, ir.Return) and only.value is NOTHING)


@EXPRESSIONS.on("lambda")
def _lambda(script: Script, node: Node) -> ir.Expr:
    return _function(script, node, "", is_method=False)


def _function(script: Script, node: Node, name: str, is_method: bool) -> ir.Function:
    params = [param for each in parts(node.child_by_field_name("parameters")) if (param := _parameter(script, each))]
    function, outer, body = script.enter(name, node), script.visible, node.child_by_field_name("body")
    function.params, function.is_async = params, node.children[0].type == "async"
    function.returns = type_of(node.child_by_field_name("return_type"))
    script.scope.locals = dict.fromkeys(param.name for param in params)
    # It sees the variables of a comprehension around it, but not the attributes of a class.
    script.visible = {text: name for text, name in outer.items() if text not in script.scope.locals}
    attributes, script.attributes = script.attributes, {}
    if is_method and params and not params[0].gathers:
        function.receiver = "first"
        script.scope.building = params[0].name if name == "constructor" else ""
    if node.type == "lambda":
        function.body = [ir.Return(script.expr(body), line_of(body or node))]
    else:
        function.body = script.block(body) or [ir.Return(NOTHING, function.end)]
    script.leave()
    script.visible, script.attributes = outer, attributes
    return function


def _parameter(script: Script, node: Node) -> ir.Param | None:
    pattern = node.child_by_field_name("name") or (first_part(node) if node.type == "typed_parameter" else node)
    name, default = text_of(pattern), node.child_by_field_name("value")
    if not name.lstrip("* ").isidentifier():
        return None
    if name.startswith("*"):
        return ir.Param(name.lstrip("* "), gathers="record" if name.startswith("**") else "items")
    return ir.Param(name, script.expr(default) if default else None, type_of(node.child_by_field_name("type")))


def _class(script: Script, node: Node, name: str, marks: set[str]) -> ir.Expr:
    given = [base for base in parts(node.child_by_field_name("superclasses")) if base.type != "keyword_argument"]
    bases = [script.expr(base.child_by_field_name("value") if base.type == "subscript" else base) for base in given]
    names = set(map(last_name, bases))
    bases = [base for base in bases if last_name(base) not in _EMPTY_BASES]
    members, annotated = _class_members(script, node, name)
    if names & _ENUM_BASES:
        return _enum(members, line_of(node))
    built = any(member.name == "constructor" for member in members)
    inherits_fields = bases and not built and any(not member.shared for member in annotated)
    if marks & _RECORD_MARKS or names & _RECORD_BASES or inherits_fields:
        for member in annotated:
            member.shared = False
    made = ir.Class(name, bases, [], members, line_of(node), abstract=bool(names & {"Protocol", "TypedDict"}))
    for member in members if "Protocol" in names else ():
        if isinstance(member.value, ir.Function) and _is_placeholder(member.value):
            member.value.body = []
    return script.note_class(made)


def _class_members(script: Script, node: Node, name: str) -> tuple[list[ir.Member], list[ir.Member]]:
    """A class's members, and those of them that have a declared type."""
    outer, script.attributes = script.attributes, {}
    members: list[ir.Member] = []
    annotated: list[ir.Member] = []
    for statement in _class_statements(node.child_by_field_name("body")):
        for member in _members(script, statement, annotated):
            members.append(member)
            if value := member.value:  # later statements of the class may name it
                is_small = isinstance(value, ir.Const) and len(str(value.value)) < 100
                script.attributes[member.name] = value if is_small else ir.Attr(ir.Name(name), member.name)
    script.attributes = outer
    return members, annotated


def _class_statements(body: Node | None) -> Iterator[Node]:
    """Those under a condition are taken as they come."""
    for node in parts(body):
        if node.type in ("if_statement", "try_statement", "block", "ERROR") or node.type.endswith("_clause"):
            yield from _class_statements(node)
        elif node.type == "expression_statement":
            yield from parts(node)
        else:
            yield node


def _members(script: Script, node: Node, annotated: list[ir.Member]) -> list[ir.Member]:
    if node.type in _DEFINITIONS:
        return [made] if (made := _definition(script, node, in_class=True)) else []
    line, left = line_of(node), node.child_by_field_name("left")
    right, annotation = node.child_by_field_name("right"), node.child_by_field_name("type")
    if node.type != "assignment" or not left or left.type != "identifier" or (right and right.type == "assignment"):
        return _computed_members(script, node)
    name = text_of(left)
    value = script.named(script.expr(right), name) if right else None
    member = ir.Member(name, value, type_of(annotation), line, shared=value is not None)
    if annotation and "ClassVar" not in text_of(annotation):
        annotated.append(member)
        if isinstance(value, ir.Call) and last_name(value.callee) in ("field", "Field", "PrivateAttr"):
            member.value, member.shared = _field_default(value), False
    return [member]


def _computed_members(script: Script, node: Node) -> list[ir.Member]:
    """Any other statement runs as the class is made."""
    if node.type in ("string", "pass_statement", "ellipsis", "identifier"):
        return []
    body, line = list[ir.Stmt](), line_of(node)
    outer, script.visible = script.visible, dict(script.visible)
    held: dict[str, ir.Expr] = {}
    assignment: Node | None = node
    while assignment and assignment.type == "assignment":
        held |= {name: script.shadow(name) for name in bound_names(assignment.child_by_field_name("left"))}
        assignment = assignment.child_by_field_name("right")
    script.statement(node, body)
    script.visible = outer
    ran = ir.Member(script.label(), ir.Block(body, NOTHING), None, line, True)
    return [ran, *(ir.Member(name, value, None, line, True) for name, value in held.items())] if body else []


def _field_default(field: ir.Call) -> ir.Expr | None:
    given = {entry.key.value: entry.value for entry in field.keywords if isinstance(entry.key, ir.Const)}
    if factory := given.get("default_factory") or given.get("factory"):
        return ir.Call(factory, [], field.line)
    default = given.get("default") or next(iter(field.args), None)
    return None if isinstance(default, ir.Op) and not default.operands else default  # `...` means that it is required


def _enum(members: list[ir.Member], line: int) -> ir.Record:
    entries = []
    for member in members:
        automatic = isinstance(member.value, ir.Call) and last_name(member.value.callee) == "auto"
        if member.value:
            entries.append(ir.Entry(ir.Const(member.name), ir.Const(member.name) if automatic else member.value))
    return ir.Record(entries, line)
