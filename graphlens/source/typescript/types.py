"""Lowers a declared type to what it says of classes and libraries."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import Table, first_part, last_name, line_of, parts, text_of, union
from graphlens.source.typescript.unit import Script

_TYPES = Table()
_LOOKED_THROUGH = frozenset({
    "Promise", "PromiseLike", "Awaited", "Readonly", "Partial", "Required", "NonNullable", "Pick", "Omit", "Exclude",
    "Extract", "InstanceType", "NoInfer",
})  # fmt: skip
_COLLECTIONS = frozenset({
    "Array", "ReadonlyArray", "ArrayLike", "Set", "ReadonlySet", "WeakSet", "Iterable", "IterableIterator",
    "AsyncIterable", "AsyncIterableIterator", "Generator", "AsyncGenerator",
})  # fmt: skip
_MAPS = frozenset({"Map", "ReadonlyMap", "WeakMap", "Record"})
_SILENT = frozenset({"bigint", "undefined", "Function", "Object", "ReturnType", "Parameters", "const"})


def type_of(script: Script, node: Node | None) -> ir.Expr | None:
    handler = node and _TYPES.get(node.type)
    return handler(script, node) if handler else None


def declared_type(script: Script, node: Node, field: str = "type") -> ir.Expr | None:
    return type_of(script, node.child_by_field_name(field))


def bring_generics(script: Script, node: Node) -> dict[str, ir.Expr | None]:
    """Put a declaration's type parameters in sight, and give back those to restore after it."""
    outer = script.generics
    if parameters := node.child_by_field_name("type_parameters"):
        script.generics = dict(outer)
        for parameter in parameters.named_children:
            name = text_of(parameter.child_by_field_name("name"))
            constraint = declared_type(script, parameter, "constraint")
            script.generics[name] = constraint if isinstance(constraint, ir.Name | ir.Attr) else None
    return outer


@_TYPES.on("type_annotation", "parenthesized_type", "readonly_type", "constraint", "optional_type", "type_query")
def _inner(script: Script, node: Node) -> ir.Expr | None:
    return type_of(script, first_part(node))


@_TYPES.on("type_identifier", "identifier")
def _named(script: Script, node: Node) -> ir.Expr | None:
    name = text_of(node)
    if name in script.generics:
        return script.generics[name]
    return None if name in _SILENT else script.variable(name)


@_TYPES.on("nested_type_identifier", "nested_identifier", "member_expression")
def _qualified(script: Script, node: Node) -> ir.Expr | None:
    first, *rest = (name.strip() for name in text_of(node).split("."))
    if not first.isidentifier():
        return script.expr(node) if first.startswith("import(") else None
    named: ir.Expr = script.variable(first)
    for name in rest:
        named = ir.Attr(named, name)
    return named


@_TYPES.on("generic_type")
def _generic(script: Script, node: Node) -> ir.Expr | None:
    named = declared_type(script, node, "name")
    name = last_name(named) if isinstance(named, ir.Name) else ""
    if name not in _LOOKED_THROUGH and name not in _COLLECTIONS and name not in _MAPS:
        return named
    arguments = parts(node.child_by_field_name("type_arguments"))
    inner = type_of(script, arguments[-1 if name in _MAPS else 0]) if arguments else None
    return inner if name in _LOOKED_THROUGH else _collection(inner)


@_TYPES.on("array_type", "tuple_type")
def _array(script: Script, node: Node) -> ir.Expr | None:
    return _collection(_union(script, node))


def _collection(item: ir.Expr | None) -> ir.Expr | None:
    return ir.Items([item], 0) if item else None


@_TYPES.on("union_type", "intersection_type")
def _union(script: Script, node: Node) -> ir.Expr | None:
    return union(type_of(script, each) for each in alternatives(node))


def alternatives(node: Node) -> list[Node]:
    """The members of a union or intersection, which the grammar nests as deep as it is long."""
    found: list[Node] = []
    pending = node.named_children[::-1]
    while pending:
        each = pending.pop()
        if each.type in ("union_type", "intersection_type", "parenthesized_type"):
            pending += each.named_children[::-1]
        else:
            found.append(each)
    return found


@_TYPES.on("object_type")
def _object(script: Script, node: Node) -> ir.Expr | None:
    entries = []
    for member in node.named_children:
        if member.type == "index_signature":
            return _collection(declared_type(script, member))
        if member.type == "property_signature" and (declared := declared_type(script, member)):
            entries.append(ir.Entry(ir.Const(text_of(member.child_by_field_name("name")).strip("'\"")), declared))
    return ir.Record(entries, line_of(node)) if entries else None
