"""Lowers classes, interfaces, type aliases and enums."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import NOTHING, decorated, line_of, parts, text_of
from graphlens.source.typescript.functions import lower_function, member_name, modifiers
from graphlens.source.typescript.statements import block
from graphlens.source.typescript.types import alternatives, bring_generics, declared_type, type_of
from graphlens.source.typescript.unit import EXPRESSIONS, STATEMENTS, Script

_METHODS = ("method_definition", "method_signature", "abstract_method_signature")
_FIELDS = ("public_field_definition", "property_signature")


def decorators_of(script: Script, node: Node | None) -> list[tuple[ir.Expr, int]]:
    return [(script.expr(each), line_of(each)) for each in node.children_by_field_name("decorator")] if node else []


@EXPRESSIONS.on("class")
def _class(script: Script, node: Node) -> ir.Expr:
    made, generics = ir.Class(member_name(node), [], [], [], line_of(node)), bring_generics(script, node)
    for clause in (clause for child in parts(node) if child.type == "class_heritage" for clause in parts(child)):
        if clause.type == "extends_clause":
            made.bases += script.exprs(clause.children_by_field_name("value"))
        else:
            made.implements += _named_types(script, parts(clause))
    made.members = _members(script, node.child_by_field_name("body"))
    script.generics = generics
    return decorated(script.note_class(made), decorators_of(script, node))


@STATEMENTS.on("class_declaration", "abstract_class_declaration")
def _declaration(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    value = _class(script, node)
    if node.parent and node.parent.type == "export_statement":
        value = decorated(value, decorators_of(script, node.parent))
    out.append(ir.Assign(script.variable(member_name(node)), value, line_of(node)))


def _named_types(script: Script, nodes: list[Node]) -> list[ir.Expr]:
    return [named for node in nodes if isinstance(named := type_of(script, node), ir.Name | ir.Attr)]


def _members(script: Script, body: Node | None) -> list[ir.Member]:
    members: list[ir.Member] = []
    decorators: list[tuple[ir.Expr, int]] = []
    signatures: dict[str, Node] = {}
    for node in parts(body):
        kind = node.type
        if kind == "decorator":
            decorators.append((script.expr(node), line_of(node)))
        elif kind == "method_definition":
            method = lower_function(script, node, member_name(node))
            members.append(ir.Member(method.name, decorated(method, decorators), None, method.line, True))
            signatures.pop(method.name, None)  # they were its overloads
            decorators = []
        elif kind in _METHODS:
            signatures.setdefault(member_name(node), node)
        elif kind in _FIELDS:
            members.append(_field(script, node))
        elif kind in ("class_static_block", "ERROR"):
            statements = block(script, node.child_by_field_name("body") or node)
            members.append(ir.Member(script.label(), ir.Block(statements, NOTHING), None, line_of(node), True))
    for name, node in signatures.items():
        members.append(ir.Member(name, lower_function(script, node, name), None, line_of(node), True))
    return members


def _field(script: Script, node: Node) -> ir.Member:
    name, given = member_name(node), node.child_by_field_name("value")
    value = script.named(script.expr(given), name) if given else None
    if isinstance(value, ir.Function):
        value = decorated(value, decorators_of(script, node))
    line = line_of(node.child_by_field_name("name") or node)
    return ir.Member(name, value, declared_type(script, node), line, bool(given) and "static" in modifiers(node))


@STATEMENTS.on("interface_declaration", "type_alias_declaration")
def _type_declaration(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    name = member_name(node)
    if name in script.visible:  # a value of the same name says more
        return
    generics = bring_generics(script, node)
    value = _interface(script, node, name) if node.type == "interface_declaration" else _alias(script, node, name)
    script.generics = generics
    if value:
        out.append(ir.Assign(script.declare(name), value, line_of(node)))


def _interface(script: Script, node: Node, name: str) -> ir.Expr:
    clauses = [child for child in node.named_children if child.type == "extends_type_clause"]
    bases = _named_types(script, parts(clauses[0])) if clauses else []
    members = _members(script, node.child_by_field_name("body"))
    return script.note_class(ir.Class(name, bases, [], members, line_of(node), abstract=True))


def _alias(script: Script, node: Node, name: str) -> ir.Expr | None:
    if not (value := node.child_by_field_name("value")):
        return None
    shapes = alternatives(value) if value.type in ("union_type", "intersection_type") else [value]
    members = [member for shape in shapes if shape.type == "object_type" for member in _members(script, shape)]
    bases = _named_types(script, [shape for shape in shapes if shape.type != "object_type"])
    if not members and len(bases) < 2:
        return bases[0] if bases and bases[0] != ir.Name(name) else None
    return script.note_class(ir.Class(name, bases, [], members, line_of(node), abstract=True))


@STATEMENTS.on("enum_declaration")
def _enum(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    script.records.add(member_name(node))
    entries = []
    for member in parts(node.child_by_field_name("body")):
        name = ir.Const(member_name(member) or text_of(member).strip("'\""))
        given = member.child_by_field_name("value")
        entries.append(ir.Entry(name, script.expr(given) if given else name))
    out.append(ir.Assign(script.variable(member_name(node)), ir.Record(entries, line_of(node)), line_of(node)))
