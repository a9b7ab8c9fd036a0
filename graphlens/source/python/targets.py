"""Lowers what stands to the left of an assignment."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import evaluate, first_part, last_name, parts, text_of
from graphlens.source.python.unit import Script

SEVERAL = frozenset({"pattern_list", "tuple_pattern", "list_pattern", "expression_list", "tuple", "list"})
_STARRED = ("list_splat_pattern", "list_splat")


def bound_names(pattern: Node | None) -> Iterator[str]:
    if pattern and pattern.type == "identifier":
        yield text_of(pattern)
    elif pattern and (pattern.type in SEVERAL or pattern.type in _STARRED):
        for child in pattern.named_children:
            yield from bound_names(child)


def assign(script: Script, pattern: Node | None, value: ir.Expr, line: int, out: list[ir.Stmt]) -> None:
    if not pattern or pattern.type not in SEVERAL:
        store(script, target_of(script, pattern), value, line, out)
        return
    targets = parts(pattern)
    if pattern.type == "tuple_pattern" and pattern.child_count == 3:  # only brackets
        assign(script, first_part(pattern), value, line, out)
        return
    if not (isinstance(value, ir.Name) and value.id[:1] == "%"):
        out.append(ir.Assign(held := script.temporary(), value, line))
        value = held
    offset = 0
    for position, target in enumerate(targets):
        if target.type in _STARRED:
            assign(
                script, first_part(target), script.method_call(value, "slice", [ir.Const(position)], line), line, out
            )
            offset = len(targets)
        else:
            assign(script, target, ir.Index(value, ir.Const(position - offset)), line, out)


def target_of(script: Script, node: Node | None) -> ir.Expr:
    target = script.variable(text_of(node)) if node and node.type == "identifier" else script.expr(node)
    if isinstance(target, ir.Call) and isinstance(target.callee, ir.Attr) and target.callee.name == "slice":
        return ir.Index(target.callee.owner, ir.Op("other", target.args, target.line))
    return target


def store(
    script: Script, target: ir.Expr, value: ir.Expr, line: int, out: list[ir.Stmt], operator: ir.Operator | None = None
) -> None:
    if isinstance(target, ir.Name | ir.Attr | ir.Index):
        script.written(target)
        out.append(ir.Assign(target, script.named(value, last_name(target)), line, operator))
    else:
        evaluate(value, line, out)


def bind(script: Script, pattern: Node | None, line: int) -> tuple[str, list[ir.Stmt]]:
    """The local that takes a loop's item or a manager's value, and the statements that unpack it."""
    if pattern and pattern.type == "identifier" and (script.scope, text_of(pattern)) not in script.foreign:
        return script.variable(text_of(pattern)).id, []
    whole, unpacking = script.temporary(), list[ir.Stmt]()
    assign(script, pattern, whole, line, unpacking)
    return whole.id, unpacking
