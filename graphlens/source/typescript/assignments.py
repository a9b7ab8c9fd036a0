"""Lowers assignments, destructuring and the declarations of variables."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import (
    ARITHMETIC,
    NOTHING,
    evaluate,
    first_part,
    last_name,
    line_of,
    parts,
    text_of,
    typed,
)
from graphlens.source.typescript.expressions import LOGICAL
from graphlens.source.typescript.types import declared_type
from graphlens.source.typescript.unit import EXPORT, EXPRESSIONS, STATEMENTS, Script

_NAMES = ("identifier", "shorthand_property_identifier_pattern")
_DEFAULT_EXPORT = ir.Name(f"{EXPORT}default")
_WITH_DEFAULT = ("assignment_pattern", "object_assignment_pattern")


def bound_names(pattern: Node | None) -> Iterator[str]:
    """The variables that a pattern assigns."""
    kind = pattern.type if pattern else ""
    if kind in _NAMES:
        yield text_of(pattern)
    elif pattern and (kind in _WITH_DEFAULT or kind == "pair_pattern"):
        yield from bound_names(pattern.child_by_field_name("value" if kind == "pair_pattern" else "left"))
    elif pattern and kind.endswith("_pattern"):
        for child in pattern.named_children:
            yield from bound_names(child)


def assign(script: Script, pattern: Node | None, value: ir.Expr, line: int, out: list[ir.Stmt]) -> None:
    kind = pattern.type if pattern else ""
    if pattern and kind == "object_pattern":
        _unpack_object(script, pattern, value, line, out)
    elif pattern and kind == "array_pattern":
        _unpack_array(script, pattern, value, line, out)
    elif pattern and kind in _WITH_DEFAULT:
        default = script.expr(pattern.child_by_field_name("right"))
        assign(script, pattern.child_by_field_name("left"), ir.Op("??", [value, default], line), line, out)
    else:
        _store(script, _target(script, pattern), value, line, out)


def _target(script: Script, node: Node | None) -> ir.Expr:
    target = script.variable(text_of(node)) if node and node.type in _NAMES else script.expr(node)
    while isinstance(target, ir.Typed):
        target = target.value
    return target


def _store(
    script: Script, target: ir.Expr, value: ir.Expr, line: int, out: list[ir.Stmt], operator: ir.Operator | None = None
) -> None:
    if target == _DEFAULT_EXPORT:
        _export_all(script, value)
    if not isinstance(target, ir.Name | ir.Attr | ir.Index):
        evaluate(value, line, out)
        return
    if isinstance(value, ir.Function | ir.Class):
        script.named(
            value, last_name(ir.Name(target.id.removeprefix(EXPORT)) if isinstance(target, ir.Name) else target)
        )
    script.written(target)
    out.append(ir.Assign(target, value, line, operator))


def _export_all(script: Script, value: ir.Expr) -> None:
    """`module.exports = { a, ...require("m") }` exports by name too."""
    for entry in value.entries if isinstance(value, ir.Record) else [ir.Entry(None, value)]:
        if entry.key is None and isinstance(entry.value, ir.Import):
            script.outline.stars.append(entry.value.specifier)
        elif isinstance(entry.key, ir.Const) and isinstance(entry.value, ir.Name) and script.scope is script.module:
            script.outline.exports[str(entry.key.value)] = entry.value.id


def _held(script: Script, value: ir.Expr, line: int, out: list[ir.Stmt]) -> ir.Expr:
    if isinstance(value, ir.Name) and value.id[:1] == "%":
        return value
    out.append(ir.Assign(held := script.temporary(), value, line))
    return held


def _unpack_object(script: Script, pattern: Node, value: ir.Expr, line: int, out: list[ir.Stmt]) -> None:
    source = _held(script, value, line, out)
    for child in parts(pattern):
        if child.type == "pair_pattern":
            field = script.index(source, script.expr(child.child_by_field_name("key")))
            assign(script, child.child_by_field_name("value"), field, line, out)
        elif child.type == "rest_pattern":
            assign(script, first_part(child), ir.Record([ir.Entry(None, source)], line), line, out)
        elif name := next(bound_names(child), ""):
            assign(script, child, script.attr(source, name), line, out)


def _unpack_array(script: Script, pattern: Node, value: ir.Expr, line: int, out: list[ir.Stmt]) -> None:
    source, position = _held(script, value, line, out), 0
    for child in pattern.children:
        if child.type == ",":
            position += 1
        elif child.type == "rest_pattern":
            assign(
                script, first_part(child), script.method_call(source, "slice", [ir.Const(position)], line), line, out
            )
        elif child.is_named and not child.is_extra:
            assign(script, child, ir.Index(source, ir.Const(position)), line, out)


@STATEMENTS.on("assignment_expression")
def _assignment(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    value = script.expr(node.child_by_field_name("right"))
    assign(script, node.child_by_field_name("left"), value, line_of(node), out)


@EXPRESSIONS.on("assignment_expression")
def _assigned_value(script: Script, node: Node) -> ir.Expr:
    left, line = node.child_by_field_name("left"), line_of(node)
    value, body = script.expr(node.child_by_field_name("right")), list[ir.Stmt]()
    if left and left.type == "identifier":
        assign(script, left, value, line, body)
        return ir.Block(body, script.expr(left))
    value = script.hold(value, line, body)
    assign(script, left, value, line, body)
    return ir.Block(body, value)


@EXPRESSIONS.on("augmented_assignment_expression")
def _augmented(script: Script, node: Node) -> ir.Expr:
    sign, line, body = text_of(node.child_by_field_name("operator"))[:-1], line_of(node), list[ir.Stmt]()
    target = script.steady(_target(script, node.child_by_field_name("left")), line, body)
    value = script.expr(node.child_by_field_name("right"))
    script.mention(last_name(target))
    if sign in LOGICAL:
        _store(script, target, ir.Op(LOGICAL[sign], [target, value], line), line, body)
    else:
        _store(script, target, value, line, body, ARITHMETIC.get(sign, "other"))
    return ir.Block(body, target)


@STATEMENTS.on("augmented_assignment_expression", "update_expression")
def _update_alone(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    if node.type == "update_expression":
        _step(script, node, _target(script, node.child_by_field_name("argument")), out)
    elif isinstance(block := _augmented(script, node), ir.Block):
        out += block.body


@EXPRESSIONS.on("update_expression")
def _updated_value(script: Script, node: Node) -> ir.Expr:
    line, body = line_of(node), list[ir.Stmt]()
    value = target = script.steady(_target(script, node.child_by_field_name("argument")), line, body)
    if node.children[0].is_named:  # `n++` gives the value before
        body.append(ir.Assign(value := script.temporary(), target, line))
    _step(script, node, target, body)
    return ir.Block(body, value)


def _step(script: Script, node: Node, target: ir.Expr, out: list[ir.Stmt]) -> None:
    adds = text_of(node.child_by_field_name("operator")) == "++"
    script.mention(last_name(target))
    _store(script, target, ir.Const(1), line_of(node), out, "+" if adds else "-")


@STATEMENTS.on("lexical_declaration", "variable_declaration")
def _declaration(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    for declarator in node.named_children:
        if declarator.type != "variable_declarator":
            script.statement(declarator, out)
            continue
        pattern, given = declarator.child_by_field_name("name"), declarator.child_by_field_name("value")
        if node.type == "variable_declaration":
            for name in bound_names(pattern):
                script.declare_var(name)
        value = script.expr(given)
        if _binds_import(script, pattern, value):
            continue
        if declared := declared_type(script, declarator):
            value = typed(script.named(value, text_of(pattern)), declared)
        if value is not NOTHING or given or node.type == "lexical_declaration":
            assign(script, pattern, value, line_of(declarator), out)


def _binds_import(script: Script, pattern: Node | None, value: ir.Expr) -> bool:
    """Take `x = require("m")`, `x = require("m").a` and `{ a, b: c } = require("m")` as imports."""
    module, taken = (value.owner, value.name) if isinstance(value, ir.Attr) else (value, "")
    if not isinstance(module, ir.Import) or not pattern:
        return False
    if pattern.type == "identifier":
        names = {text_of(pattern): taken}
    elif pattern.type == "object_pattern" and not taken:
        names = {}
        for child in parts(pattern):
            local = child.child_by_field_name("value") or child
            if local.type not in _NAMES:
                return False
            names[text_of(local)] = text_of(child.child_by_field_name("key") or child).strip("'\"")
    else:
        return False
    variables = {script.variable(local_name).id: name for local_name, name in names.items()}
    if any(each in script.scope.imported or each in script.scope.assigned for each in variables):
        return False  # an earlier block gave the name another value
    for variable, name in variables.items():
        script.scope.locals.pop(variable, None)
        script.bind_import(variable, module.specifier, name)
    return True
