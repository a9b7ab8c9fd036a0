"""Lowers assignments, control flow and imports."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import NOTHING, TRUE, first_part, last_name, line_of, negation, parts, text_of, typed
from graphlens.source.python.expressions import OPERATORS
from graphlens.source.python.targets import SEVERAL, assign, bind, store, target_of
from graphlens.source.python.types import type_of
from graphlens.source.python.unit import STATEMENTS, Script

_IS_MAIN = ([ir.Name("__name__"), ir.Const("__main__")], [ir.Const("__main__"), ir.Name("__name__")])


@STATEMENTS.on("pass_statement", "future_import_statement", "comment", "ellipsis")
def _nothing(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    pass


@STATEMENTS.on("expression_statement", "block")
def _each(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    for child in node.named_children:
        script.statement(child, out)


@STATEMENTS.on("assignment")
def _assignment(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    targets, right = [node.child_by_field_name("left")], node.child_by_field_name("right")
    while right and right.type == "assignment":
        targets.append(right.child_by_field_name("left"))
        right = right.child_by_field_name("right")
    declared, line = type_of(node.child_by_field_name("type")), line_of(node)
    if not right and (not declared or not text_of(targets[0]).isidentifier() or script.scope is not script.module):
        return
    value = script.expr(right)
    if len(targets) > 1 and not isinstance(value, ir.Const):
        out.append(ir.Assign(held := script.temporary(), value, line))
        value = held
    for target in targets:
        assign(script, target, typed(value, declared), line, out)


@STATEMENTS.on("augmented_assignment")
def _augmented(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    target, value = target_of(script, node.child_by_field_name("left")), script.expr(node.child_by_field_name("right"))
    script.mention(last_name(target))
    operator = OPERATORS.get(text_of(node.child_by_field_name("operator"))[:-1], "other")
    store(script, target, value, line_of(node), out, operator)


@STATEMENTS.on("type_alias_statement")
def _type_alias(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    name, value = text_of(node.child_by_field_name("left")), node.child_by_field_name("right")
    if isinstance(declared := type_of(value), ir.Name | ir.Attr):
        out.append(ir.Assign(script.variable(name.partition("[")[0]), declared, line_of(node)))


@STATEMENTS.on("delete_statement")
def _delete(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    for child in parts(node):
        if child.type in SEVERAL:
            _delete(script, child, out)
        elif isinstance(target := target_of(script, child), ir.Name | ir.Attr | ir.Index):
            script.written(target)
            out.append(ir.Delete(target, line_of(child)))


@STATEMENTS.on("global_statement", "nonlocal_statement")
def _outer_names(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    script.foreign.update((script.scope, text_of(name)) for name in parts(node))


@STATEMENTS.on("return_statement")
def _return(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out.append(ir.Return(script.expr(first_part(node)), line_of(node)))


@STATEMENTS.on("raise_statement")
def _raise(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    error = first_part(node)
    out.append(ir.Raise(script.expr(error) if error else None, line_of(node)))


@STATEMENTS.on("assert_statement")
def _assert(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    (test, *message), line = script.exprs(node.named_children) or [NOTHING], line_of(node)
    fail = ir.Raise(ir.Call(script.name("AssertionError"), message, line), line)
    out.append(ir.If(negation(test, line), [fail], [], line))


@STATEMENTS.on("break_statement", "continue_statement")
def _jump(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out.append(ir.Break(line_of(node)) if node.type == "break_statement" else ir.Continue(line_of(node)))


def _otherwise(script: Script, node: Node) -> list[ir.Stmt]:
    clause = next((child for child in reversed(node.named_children) if child.type == "else_clause"), None)
    return script.block(clause.child_by_field_name("body")) if clause else []


@STATEMENTS.on("if_statement")
def _if(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    branches = []
    for clause in (node, *node.children_by_field_name("alternative")):
        if condition := clause.child_by_field_name("condition"):
            test = script.expr(condition)
            if isinstance(test, ir.Op) and test.operator == "==" and test.operands in _IS_MAIN:
                test = TRUE
            branches.append(ir.If(test, script.block(clause.child_by_field_name("consequence")), [], line_of(clause)))
    otherwise = _otherwise(script, node)
    if len(branches) == 1 and last_name(branches[0].test) == "TYPE_CHECKING":
        out += branches[0].then
    else:
        out += script.first_of(branches, otherwise)


@STATEMENTS.on("while_statement")
def _while(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    test, body = script.expr(node.child_by_field_name("condition")), node.child_by_field_name("body")
    line, end = line_of(node), (body or node).end_point[0] + 1
    out.append(ir.While(test, script.block(body), [], line, end, otherwise=_otherwise(script, node)))


@STATEMENTS.on("for_statement")
def _for(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    source, body = script.expr(node.child_by_field_name("right")), node.child_by_field_name("body")
    line, end, is_async = line_of(node), (body or node).end_point[0] + 1, node.children[0].type == "async"
    variable, statements = bind(script, node.child_by_field_name("left"), line)
    statements += script.block(body)
    out.append(ir.ForEach(variable, source, statements, line, end, "", _otherwise(script, node), is_async))


def _split_alias(node: Node | None) -> tuple[Node | None, Node | None]:
    """The two sides of `value as name`."""
    while node and node.type == "parenthesized_expression":
        node = first_part(node)
    alias = node
    while alias and alias.type in ("conditional_expression", "boolean_operator"):  # `as` is given to their last part
        alias = alias.named_children[-1]
    return node, first_part(alias.child_by_field_name("alias")) if alias and alias.type == "as_pattern" else None


@STATEMENTS.on("with_statement")
def _with(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    for item in (item for clause in node.named_children if clause.type == "with_clause" for item in parts(clause)):
        value = item.child_by_field_name("value")
        for each in parts(value) if value and value.type == "tuple" else [value]:
            (manager, alias), line = _split_alias(each), line_of(each or item)
            entered = script.expr(manager)
            variable, body = bind(script, alias, line) if alias else ("", [])
            out.append(ir.With(entered, variable, body, line))
            out = body
    out += script.block(node.child_by_field_name("body"))


@STATEMENTS.on("try_statement")
def _try(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    imports = len(script.scope.imported)
    lowered = ir.Try(script.block(node.child_by_field_name("body")), [], [], [], line_of(node))
    optional = list(script.scope.imported)[imports:]
    for clause in node.named_children:
        if clause.type in ("except_clause", "except_group_clause"):
            lowered.handlers.append(_handler(script, clause, optional))
        elif clause.type == "finally_clause":
            lowered.final, lowered.final_line = script.block(clause), line_of(clause)
        elif clause.type == "else_clause":
            lowered.otherwise = script.block(clause)
        elif clause.is_error:
            script.statement(clause, lowered.body)
    out.append(lowered)


def _handler(script: Script, clause: Node, optional: list[str]) -> ir.Handler:
    """What stands in for the `optional` imports, should they fail, is left out: they are taken to be installed."""
    *caught, body = parts(clause) or [clause]
    classes, alias = _split_alias(caught[0]) if len(caught) == 1 else (None, None)
    if len(caught) > 1:
        expected: ir.Expr | None = ir.Items(script.exprs(caught), line_of(clause))
    else:
        expected = script.expr(classes) if classes else None
    variable, statements = bind(script, alias, line_of(clause)) if alias else ("", [])
    stood_in = [name for name in optional if name not in script.scope.locals]
    for statement in script.block(body):
        target = statement.target if isinstance(statement, ir.Assign) else None
        if not (isinstance(target, ir.Name) and target.id in stood_in):
            statements.append(statement)
    for name in stood_in:
        script.scope.locals.pop(name, None)
        script.scope.assigned.discard(name)
    return ir.Handler(expected, variable, statements, line_of(clause))


def _dotted(node: Node | None) -> str:
    return "".join(text_of(node).replace("\\", "").split())


@STATEMENTS.on("import_statement")
def _import(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    for each in node.children_by_field_name("name"):
        specifier = _dotted(each.child_by_field_name("name") or each)
        script.require(specifier, node)
        alias, top = text_of(each.child_by_field_name("alias")), specifier.partition(".")[0]
        script.import_as(alias or top, ir.Imported(specifier if alias else top, ""), line_of(node), out)


@STATEMENTS.on("import_from_statement")
def _import_from(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    specifier, names = _dotted(node.child_by_field_name("module_name")), node.children_by_field_name("name")
    script.require(specifier, node)
    for each in names:
        name = _dotted(each.child_by_field_name("name") or each)
        local = text_of(each.child_by_field_name("alias")) or name
        script.import_as(local, ir.Imported(specifier, name), line_of(node), out)
    if not names:
        script.outline.stars.append(specifier)
