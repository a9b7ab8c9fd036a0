"""Lowers expressions, other than lambdas."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import (
    ARITHMETIC,
    NOTHING,
    ORDERINGS,
    computed,
    first_part,
    joined,
    last_name,
    line_of,
    negation,
    negative,
    number,
    parts,
    template,
    text_of,
    typed,
    unescape,
)
from graphlens.source.python.targets import bind, bound_names
from graphlens.source.python.types import type_of
from graphlens.source.python.unit import EXPRESSIONS, Script

OPERATORS: dict[str, ir.Operator] = {**ARITHMETIC, "//": "/", "and": "and", "or": "or"}
_COMPARISONS: dict[str, ir.Operator] = {**ORDERINGS, "==": "==", "is": "==", "in": "in"}
_DENIALS: dict[str, ir.Operator] = {"!=": "==", "<>": "==", "is not": "==", "not in": "in"}
_CONSTANTS = {"true": ir.Const(True), "false": ir.Const(False), "none": NOTHING}
_SUPER = ir.Name("super")

EXPRESSIONS.on("ellipsis", "slice")(computed)


@EXPRESSIONS.on("identifier")
def _name(script: Script, node: Node) -> ir.Expr:
    text = text_of(node)
    return script.attributes[text] if text in script.attributes and text not in script.visible else script.name(text)


@EXPRESSIONS.on(*_CONSTANTS)
def _constant(script: Script, node: Node) -> ir.Expr:
    return _CONSTANTS[node.type]


@EXPRESSIONS.on("integer", "float")
def _number(script: Script, node: Node) -> ir.Expr:
    return number(text_of(node).rstrip("jJlL"))


@EXPRESSIONS.on("string")
def _string(script: Script, node: Node) -> ir.Expr:
    return template(_pieces(script, node), line_of(node))


@EXPRESSIONS.on("concatenated_string")
def _strings(script: Script, node: Node) -> ir.Expr:
    return template([piece for string in parts(node) for piece in _pieces(script, string)], line_of(node))


def _pieces(script: Script, string: Node) -> list[ir.Expr]:
    children = string.named_children
    prefix = text_of(children[0]).lower() if children else ""
    pieces: list[ir.Expr] = []
    for child in children[1:-1]:
        if child.type == "interpolation":
            pieces.append(script.expr(child.child_by_field_name("expression")))
        else:
            text = text_of(child) if "r" in prefix else unescape(text_of(child))
            pieces.append(ir.Const(text.replace("{{", "{").replace("}}", "}") if "f" in prefix else text))
    return pieces


@EXPRESSIONS.on("parenthesized_expression", "parenthesized_list_splat", "decorator", "type", "as_pattern")
def _inner(script: Script, node: Node) -> ir.Expr:
    return script.expr(first_part(node))


@EXPRESSIONS.on("attribute")
def _attribute(script: Script, node: Node) -> ir.Expr:
    owner, name = script.expr(node.child_by_field_name("object")), text_of(node.child_by_field_name("attribute"))
    if isinstance(owner, ir.Spread):  # the grammar reads `*a.b` as `(*a).b`
        return ir.Spread(script.attr(owner.value, name))
    return script.attr(owner, "constructor" if name == "__init__" else name)


@EXPRESSIONS.on("subscript")
def _subscript(script: Script, node: Node) -> ir.Expr:
    owner = script.expr(node.child_by_field_name("value"))
    if isinstance(owner, ir.Spread):
        return ir.Spread(_item(script, owner.value, node))
    return _item(script, owner, node)


def _item(script: Script, owner: ir.Expr, node: Node) -> ir.Expr:
    keys = node.children_by_field_name("subscript")
    if len(keys) != 1:
        return ir.Index(owner, ir.Items(script.exprs(keys), line_of(node)))
    if keys[0].type != "slice":
        return script.index(owner, script.expr(keys[0]))
    bounds: list[ir.Expr] = [NOTHING]
    for child in keys[0].children:
        if child.type == ":":
            bounds.append(NOTHING)
        elif not child.is_extra:
            bounds[-1] = script.expr(child)
    return script.method_call(owner, "slice", bounds, line_of(node))


@EXPRESSIONS.on("call")
def _call(script: Script, node: Node) -> ir.Expr:
    function = node.child_by_field_name("function")
    callee, line = script.expr(function), (function or node).end_point[0] + 1
    if isinstance(callee, ir.Spread):
        return ir.Spread(_applied(script, callee.value, node, line))
    return _applied(script, callee, node, line)


def _applied(script: Script, callee: ir.Expr, node: Node, line: int) -> ir.Expr:
    arguments = node.child_by_field_name("arguments")
    given = [arguments] if arguments and arguments.type == "generator_expression" else parts(arguments)
    if callee == _SUPER:
        return callee
    if len(given) == 2 and last_name(callee) == "cast" and _is_typing(script, callee):
        return typed(script.expr(given[1]), type_of(given[0]))
    call = ir.Call(callee, [], line)
    for argument in given:
        kind = argument.type
        if kind == "keyword_argument":
            name = text_of(argument.child_by_field_name("name"))
            value = script.named(script.expr(argument.child_by_field_name("value")), name)
            call.keywords.append(ir.Entry(ir.Const(name), value))
        elif kind == "dictionary_splat":
            call.keywords.append(ir.Entry(None, script.expr(first_part(argument))))
        else:
            call.args.append(script.expr(argument))
    if isinstance(callee, ir.Name) and callee.id == "isinstance" and len(call.args) == 2:
        return ir.Op("instance", [call.args[0], _classes(call.args[1], line)], line)
    return call


def _is_typing(script: Script, value: ir.Expr) -> bool:
    imported = script.module.imported.get(last_name(value.owner if isinstance(value, ir.Attr) else value))
    return imported is not None and imported.specifier.startswith("typing")


def _classes(value: ir.Expr, line: int) -> ir.Expr:
    """`A | B` as `(A, B)`."""
    if not (isinstance(value, ir.Op) and value.operator == "other"):
        return value
    sides = [_classes(operand, line) for operand in value.operands]
    return ir.Items([item for side in sides for item in (side.items if isinstance(side, ir.Items) else [side])], line)


@EXPRESSIONS.on("await")
def _await(script: Script, node: Node) -> ir.Expr:
    return ir.Await(script.expr(first_part(node)), line_of(node))


@EXPRESSIONS.on("yield")
def _yield(script: Script, node: Node) -> ir.Expr:
    value, line = script.expr(first_part(node)), line_of(node)
    delegates = any(child.type == "from" for child in node.children)
    return script.delegate(value, line) if delegates else ir.Yield(value, line)


@EXPRESSIONS.on("list_splat")
def _spread(script: Script, node: Node) -> ir.Expr:
    return ir.Spread(script.expr(first_part(node)))


@EXPRESSIONS.on("list", "tuple", "set", "expression_list", "pattern_list")
def _items(script: Script, node: Node) -> ir.Expr:
    return ir.Items(script.exprs(node.named_children), line_of(node))


@EXPRESSIONS.on("dictionary")
def _dictionary(script: Script, node: Node) -> ir.Expr:
    return ir.Record([_entry(script, child) for child in parts(node)], line_of(node))


def _entry(script: Script, node: Node) -> ir.Entry:
    if node.type != "pair":
        return ir.Entry(None, computed(script, node) if node.is_error else script.expr(first_part(node)))
    key, value = script.expr(node.child_by_field_name("key")), script.expr(node.child_by_field_name("value"))
    return ir.Entry(key, script.named(value, str(key.value)) if isinstance(key, ir.Const) else value)


@EXPRESSIONS.on("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression")
def _comprehension(script: Script, node: Node) -> ir.Expr:
    result, line, outer = script.temporary(), line_of(node), script.visible
    keyed, item = node.type == "dictionary_comprehension", node.child_by_field_name("body")
    whole: list[ir.Stmt] = [ir.Assign(result, ir.Record([], line) if keyed else ir.Items([], line), line)]
    inner, script.visible = whole, dict(outer)
    for clause in node.named_children:
        if clause.type == "for_in_clause":
            source, pattern = script.expr(clause.child_by_field_name("right")), clause.child_by_field_name("left")
            for name in bound_names(pattern):
                script.shadow(name)
            variable, body = bind(script, pattern, line_of(clause))
            is_async = clause.children[0].type == "async"
            inner.append(ir.ForEach(variable, source, body, line, node.end_point[0] + 1, is_async=is_async))
            inner = body
        elif clause.type == "if_clause":
            inner.append(test := ir.If(script.expr(first_part(clause)), [], [], line_of(clause)))
            inner = test.then
    line = line_of(item or node)
    if keyed and item:
        entry = _entry(script, item)
        inner.append(ir.Assign(ir.Index(result, entry.key or NOTHING), entry.value, line))
    else:
        inner.append(ir.Evaluate(script.method_call(result, "append", [script.expr(item)], line), line))
    script.visible = outer
    return ir.Block(whole, result)


@EXPRESSIONS.on("binary_operator", "boolean_operator")
def _binary(script: Script, node: Node) -> ir.Expr:
    sign, kind = _sign(node), node.type
    left, rights = node.child_by_field_name("left"), [node.child_by_field_name("right")]
    if sign in ("+", "|", "and", "or"):  # these come in long runs
        while left and left.type == kind and _sign(left) == sign:
            rights.append(left.child_by_field_name("right"))
            left = left.child_by_field_name("left")
    return joined(OPERATORS.get(sign, "other"), [script.expr(each) for each in (left, *rights[::-1])], line_of(node))


def _sign(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


@EXPRESSIONS.on("comparison_operator")
def _comparison(script: Script, node: Node) -> ir.Expr:
    operands, line = [script.expr(child) for child in node.named_children if not child.is_extra], line_of(node)
    tests: list[ir.Expr] = []
    for position, operator in enumerate(node.children_by_field_name("operators")[: len(operands) - 1]):
        pair, sign, before = operands[position : position + 2], operator.type, list[ir.Stmt]()
        if position + 2 < len(operands):  # the middle of `a < b() < c` runs once
            held = operands[position + 1] = script.hold(pair[1], line, before)
            pair[1] = ir.Block(before, held) if before else held
        denied = _DENIALS.get(sign)
        test = ir.Op(denied or _COMPARISONS.get(sign, "other"), pair, line)
        tests.append(negation(test, line) if denied else test)
    return joined("and", tests, line)


@EXPRESSIONS.on("not_operator")
def _not(script: Script, node: Node) -> ir.Expr:
    return negation(script.expr(node.child_by_field_name("argument")), line_of(node))


@EXPRESSIONS.on("unary_operator")
def _unary(script: Script, node: Node) -> ir.Expr:
    sign, value, line = _sign(node), script.expr(node.child_by_field_name("argument")), line_of(node)
    return negative(value, line) if sign == "-" else value if sign == "+" else ir.Op("other", [value], line)


@EXPRESSIONS.on("conditional_expression")
def _conditional(script: Script, node: Node) -> ir.Expr:
    children = [child for child in node.named_children if not child.is_extra]
    if len(children) != 3:
        return computed(script, node)
    then, test, otherwise = script.exprs(children)
    if children[0].type == "named_expression" and isinstance(then, ir.Block) and isinstance(then.body[0], ir.Assign):
        # The grammar reads `x := a if b else c` as `(x := a) if b else c`.
        then.body[0].value = ir.Choice(test, then.body[0].value, otherwise, line_of(node))
        return then
    return ir.Choice(test, then, otherwise, line_of(node))


@EXPRESSIONS.on("named_expression")
def _walrus(script: Script, node: Node) -> ir.Expr:
    value, name = script.expr(node.child_by_field_name("value")), text_of(node.child_by_field_name("name"))
    return ir.Block([ir.Assign(script.variable(name), value, line_of(node))], script.name(name))
