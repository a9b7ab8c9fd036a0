"""Lowers imports, exports, namespaces and ambient declarations."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import decorated, first_part, line_of, parts, text_of, typed
from graphlens.source.typescript.classes import decorators_of
from graphlens.source.typescript.expressions import string_of
from graphlens.source.typescript.functions import member_name
from graphlens.source.typescript.statements import declared_names, sequence
from graphlens.source.typescript.types import declared_type
from graphlens.source.typescript.unit import STATEMENTS, Script


def _source(script: Script, node: Node) -> str | None:
    if not (source := node.child_by_field_name("source")):
        return None
    script.require(specifier := string_of(source), node)
    return specifier


def _renamings(clause: Node) -> list[tuple[str, str]]:
    """Each `name as alias` in braces."""
    pairs = [(member_name(each), text_of(each.child_by_field_name("alias"))) for each in clause.named_children]
    return [(name, alias.strip("'\"") or name) for name, alias in pairs if name]


@STATEMENTS.on("import_statement")
def _import(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    clause = first_part(node)
    required = clause is not None and clause.type == "import_require_clause"
    specifier = _source(script, clause if clause and required else node)
    if specifier is None or not clause:
        return
    names: list[tuple[str, str]] = []
    for child in clause.named_children:
        kind = child.type
        if kind == "named_imports":
            names += _renamings(child)
        elif kind == "namespace_import":
            names.append(("", text_of(first_part(child))))
        elif kind == "identifier":
            names.append(("" if required else "default", text_of(child)))
    for name, local in names:
        script.visible[local] = ir.Name(local)
        script.bind_import(local, specifier, name)


@STATEMENTS.on("import_alias")
def _alias(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    name, *_, target = parts(node)
    out.append(ir.Assign(script.declare(text_of(name)), script.dotted(text_of(target)), line_of(node)))


@STATEMENTS.on("export_statement")
def _export(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    marks = {child.type: child for child in node.children}
    if declaration := node.child_by_field_name("declaration"):
        script.statement(declaration, out)
        declaration = (declaration.type == "ambient_declaration" and first_part(declaration)) or declaration
        for name in list(declared_names(declaration)) or [member_name(declaration)]:
            if name in script.visible:
                script.exports["default" if "default" in marks else name] = script.variable(name).id
    elif (specifier := _source(script, node)) is not None:
        _export_from(script, specifier, marks)
    elif clause := marks.get("export_clause"):
        script.exports.update({alias: script.variable(name).id for name, alias in _renamings(clause)})
    elif "default" in marks or "=" in marks:
        value = script.named(script.expr(node.child_by_field_name("value") or first_part(node)), "default")
        if isinstance(value, ir.Name):
            script.exports["default"] = value.id
        else:
            value = decorated(value, decorators_of(script, node))
            out.append(ir.Assign(script.export_variable("default"), value, line_of(node)))


def _export_from(script: Script, specifier: str, marks: dict[str, Node]) -> None:
    if clause := marks.get("export_clause"):
        names = _renamings(clause)
    elif whole := marks.get("namespace_export"):
        names = [("", text_of(whole.children[-1]).strip("'\""))]
    else:
        names = []
        script.outline.stars.append(specifier)
    for name, alias in names:
        script.exports[alias] = script.anonymous_import(ir.Imported(specifier, name)).id


@STATEMENTS.on("internal_module", "module")
def _namespace(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    """Its statements, then a record of what it exports."""
    name, *inner = text_of(node.child_by_field_name("name")).split(".")
    mark, outer, line = script.open_block(), script.exports, line_of(node)
    exports = script.exports = {}
    out += sequence(script, parts(node.child_by_field_name("body")), in_block=True)
    script.exports = outer
    script.close_block(mark)
    value = ir.Record([ir.Entry(ir.Const(key), ir.Name(local)) for key, local in exports.items()], line)
    for key in reversed(inner):
        value = ir.Record([ir.Entry(ir.Const(key), value)], line)
    variable = script.variable(name) if name in script.visible else script.declare(name)
    if name in script.records or name in script.outline.classes or name in script.outline.functions:  # they merge
        out += [ir.Assign(script.index(variable, entry.key or value), entry.value, line) for entry in value.entries]
    else:
        script.records.add(name)
        out.append(ir.Assign(variable, value, line))


@STATEMENTS.on("ambient_declaration")
def _ambient(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    """`declare` tells the type of what is made elsewhere."""
    inner = first_part(node)
    if inner and inner.type in ("lexical_declaration", "variable_declaration"):
        for declarator in parts(inner):
            if declared := declared_type(script, declarator):
                value = typed(ir.Op("other", [], line_of(node)), declared)
                out.append(ir.Assign(script.declare(member_name(declarator)), value, line_of(node)))
    elif inner and inner.type.endswith("_declaration"):
        for name in declared_names(inner):
            script.declare(name)
        script.statement(inner, out)
