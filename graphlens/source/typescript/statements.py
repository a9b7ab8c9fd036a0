"""Lowers blocks and control flow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import TRUE, first_part, joined, line_of, negation, parts, text_of
from graphlens.source.typescript.assignments import assign, bound_names
from graphlens.source.typescript.unit import STATEMENTS, Script

_FUNCTIONS = ("function_declaration", "generator_function_declaration")
_HOISTED = frozenset({*_FUNCTIONS, "interface_declaration", "type_alias_declaration", "import_statement"})
_NAMED = frozenset({*_FUNCTIONS, "class_declaration", "abstract_class_declaration", "enum_declaration"})
_NAMESPACES = ("internal_module", "module")


def declared_names(node: Node) -> Iterator[str]:
    """The variables that a statement declares in its block."""
    kind = node.type
    if kind in ("lexical_declaration", "variable_declaration"):
        for declarator in node.named_children:
            yield from bound_names(declarator.child_by_field_name("name"))
    elif kind in _NAMED or kind in _NAMESPACES:
        yield text_of(node.child_by_field_name("name")).partition(".")[0]
    elif kind == "ERROR":
        for child in node.named_children:
            yield from declared_names(child)


def sequence(script: Script, nodes: list[Node], in_block: bool) -> list[ir.Stmt]:
    """The statements of one scope, whose variables stay in sight afterwards."""
    hoisted: list[ir.Stmt] = []
    rest: list[ir.Stmt] = []
    for node, kind in _declare_all(script, nodes, in_block):
        script.statement(node, hoisted if kind in _HOISTED else rest)
    return hoisted + rest


def _declare_all(script: Script, nodes: list[Node], in_block: bool) -> list[tuple[Node, str]]:
    """Each statement with the kind of what it declares."""
    found = []
    for node in nodes:
        inner, kind = node, node.type
        if kind == "comment":
            continue
        if kind == "export_statement":
            inner = node.child_by_field_name("declaration") or node
            kind = inner.type
        if kind != "variable_declaration" or not in_block:
            for name in declared_names(inner):
                script.declare(name, in_block)
        found.append((node, kind))
    return found


def block(script: Script, node: Node | None) -> list[ir.Stmt]:
    if not node:
        return []
    mark = script.open_block()
    body = sequence(script, node.named_children if node.type == "statement_block" else [node], in_block=True)
    script.close_block(mark)
    return body


@STATEMENTS.on("statement_block")
def _block(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out += block(script, node)


@STATEMENTS.on("empty_statement", "debugger_statement", "function_signature")
def _nothing(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    pass


@STATEMENTS.on("expression_statement", "sequence_expression", "parenthesized_expression", "with_statement")
def _each(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    for child in node.named_children:
        script.statement(child, out)


@STATEMENTS.on("return_statement")
def _return(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out.append(ir.Return(script.expr(first_part(node)), line_of(node)))


@STATEMENTS.on("throw_statement")
def _throw(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out.append(ir.Raise(script.expr(first_part(node)), line_of(node)))


@STATEMENTS.on("break_statement")
def _break(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out.append(ir.Break(line_of(node), text_of(node.child_by_field_name("label")) or script.break_label))


@STATEMENTS.on("continue_statement")
def _continue(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    out.append(ir.Continue(line_of(node), text_of(node.child_by_field_name("label"))))


@STATEMENTS.on("if_statement")
def _if(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    branches = []
    rest: Node | None = node
    while rest and rest.type == "if_statement":
        test = script.expr(rest.child_by_field_name("condition"))
        branches.append(ir.If(test, block(script, rest.child_by_field_name("consequence")), [], line_of(rest)))
        rest = first_part(rest.child_by_field_name("alternative"))
    out += script.first_of(branches, block(script, rest))


@STATEMENTS.on("switch_statement")
def _switch(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    subject = script.hold(script.expr(node.child_by_field_name("value")), line_of(node), out)
    cases = parts(node.child_by_field_name("body"))
    mark, outer, label = script.open_block(), script.break_label, script.label()
    script.break_label = label
    bodies = [case.children_by_field_name("body") if not case.is_error else [case] for case in cases]
    _declare_all(script, [statement for body in bodies for statement in body], in_block=True)
    arms, tests, is_default = list[_Arm](), list[ir.Expr](), False
    for case, statements in zip(cases, bodies, strict=True):
        line, body = line_of(case), list[ir.Stmt]()
        if value := case.child_by_field_name("value"):
            test = script.expr(value)
            tests.append(
                test if isinstance(subject, ir.Const) and subject.value is True else ir.Op("==", [subject, test], line)
            )
        is_default |= case.type == "switch_default"
        for statement in statements:
            script.statement(statement, body)
        if body or case == cases[-1]:
            arms.append(_Arm(None if is_default else joined("or", tests, line), body, line))
            tests, is_default = [], False
    script.close_block(mark)
    script.break_label = outer
    out.append(ir.Labelled(label, _dispatch(script, arms, label)))


class _Arm(NamedTuple):
    #: None for the default.
    test: ir.Expr | None
    body: list[ir.Stmt]
    line: int


def _dispatch(script: Script, arms: list[_Arm], label: str) -> list[ir.Stmt]:
    """Arms that run on into each other stand in a row after the tests, which reach each by leaving a block."""
    branches, default, row, fallen_into = list[ir.If](), list[ir.Stmt](), list[tuple[str, _Arm]](), False
    for arm in arms:
        body, falls = arm.body, arm is not arms[-1] and not _leaves(arm.body)
        if falls or fallen_into:
            row.append((script.label(), arm))
            body = [ir.Break(arm.line, row[-1][0])]
        if arm.test:
            branches.append(ir.If(arm.test, body, [], arm.line))
        else:
            default = body
        fallen_into = falls
    lowered = script.first_of(branches, default)
    if row:
        lowered.append(ir.Break(arms[-1].line, label))
    for entry, arm in row:
        lowered = [ir.Labelled(entry, lowered), *arm.body]
    return lowered


def _leaves(body: list[ir.Stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ir.If):
        return _leaves(last.then) and _leaves(last.otherwise)
    if isinstance(last, ir.Try):
        return _leaves(last.body) and all(_leaves(handler.body) for handler in last.handlers)
    return isinstance(last, ir.Break | ir.Continue | ir.Return | ir.Raise)


@STATEMENTS.on("labeled_statement")
def _labelled(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    label, inner = text_of(node.child_by_field_name("label")), node.child_by_field_name("body")
    body = block(script, inner)
    if body and isinstance(loop := body[-1], ir.While | ir.ForEach) and inner and inner.type != "statement_block":
        loop.label = label
        out += body
    else:
        out.append(ir.Labelled(label, body))


def _loop_body(script: Script, node: Node) -> list[ir.Stmt]:
    outer, script.break_label = script.break_label, ""
    body = block(script, node.child_by_field_name("body"))
    script.break_label = outer
    return body


@STATEMENTS.on("while_statement")
def _while(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    test = script.expr(node.child_by_field_name("condition"))
    out.append(ir.While(test, _loop_body(script, node), [], line_of(node), node.end_point[0] + 1))


@STATEMENTS.on("do_statement")
def _do(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    body, condition = _loop_body(script, node), node.child_by_field_name("condition")
    line = line_of(condition or node)
    step = ir.If(negation(script.expr(condition), line), [ir.Break(line)], [], line)
    out.append(ir.While(TRUE, body, [step], line_of(node), node.end_point[0] + 1))


@STATEMENTS.on("for_statement")
def _for(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    mark, condition = script.open_block(), node.child_by_field_name("condition")
    out += sequence(script, node.children_by_field_name("initializer"), in_block=True)
    if condition and condition.type == "expression_statement":
        condition = first_part(condition)
    test = TRUE if not condition or condition.type in ("empty_statement", ";") else script.expr(condition)
    body, step = _loop_body(script, node), block(script, node.child_by_field_name("increment"))
    out.append(ir.While(test, body, step, line_of(node), node.end_point[0] + 1))
    script.close_block(mark)


@STATEMENTS.on("for_in_statement")
def _for_each(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    source, line, mark = script.expr(node.child_by_field_name("right")), line_of(node), script.open_block()
    marks = {child.type for child in node.children}
    if "in" in marks:
        source = script.method_call(script.name("Object"), "keys", [source], line)
    variable, body = _bind(script, node.child_by_field_name("left"), line, bool(marks & {"const", "let", "var"}))
    body += _loop_body(script, node)
    out.append(ir.ForEach(variable, source, body, line, node.end_point[0] + 1, is_async="await" in marks))
    script.close_block(mark)


def _bind(script: Script, pattern: Node | None, line: int, declares: bool) -> tuple[str, list[ir.Stmt]]:
    """The variable that takes a loop's item or a caught error, and the statements that unpack it."""
    names = [script.declare(name, in_block=True).id for name in bound_names(pattern) if declares]
    if not pattern or (names and pattern.type == "identifier"):
        return "".join(names), []
    whole, unpacking = script.temporary(), list[ir.Stmt]()
    assign(script, pattern, whole, line, unpacking)
    return whole.id, unpacking


@STATEMENTS.on("try_statement")
def _try(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    lowered = ir.Try(block(script, node.child_by_field_name("body")), [], [], [], line_of(node))
    if handler := node.child_by_field_name("handler"):
        mark, line = script.open_block(), line_of(handler)
        variable, body = _bind(script, handler.child_by_field_name("parameter"), line, declares=True)
        body += block(script, handler.child_by_field_name("body"))
        lowered.handlers.append(ir.Handler(None, variable, body, line))
        script.close_block(mark)
    if final := node.child_by_field_name("finalizer"):
        lowered.final, lowered.final_line = block(script, final.child_by_field_name("body")), line_of(final)
    out.append(lowered)
