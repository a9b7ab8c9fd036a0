"""Lowers expressions, other than functions, classes and assignments."""

from __future__ import annotations

import re

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import (
    ARITHMETIC,
    NOTHING,
    ORDERINGS,
    computed,
    evaluate,
    first_part,
    joined,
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
from graphlens.source.typescript.types import type_of
from graphlens.source.typescript.unit import EXPRESSIONS, Script

LOGICAL: dict[str, ir.Operator] = {"&&": "and", "||": "or", "??": "??"}
_BINARY: dict[str, ir.Operator] = {
    **ARITHMETIC, **ORDERINGS, **LOGICAL, "==": "==", "===": "==", "in": "in", "instanceof": "instance",
}  # fmt: skip
_CONSTANTS = {"true": ir.Const(True), "false": ir.Const(False), "null": NOTHING, "undefined": NOTHING}
#: These cannot stand before a call or a `!` without brackets, so the grammar has misread what follows.
_LOOSE = frozenset({"await_expression", "unary_expression", "binary_expression", "update_expression"})
_LOGICAL_SIGN = re.compile(rb"[^'\"`/]*?(?:&&|\|\|)")
_EXPORTS = ir.Name("exports")
_MODULE = ir.Name("module")

EXPRESSIONS.on("meta_property", "jsx_expression", "jsx_element", "jsx_self_closing_element")(computed)


@EXPRESSIONS.on("identifier", "shorthand_property_identifier", "this", "super")
def _name(script: Script, node: Node) -> ir.Expr:
    return script.name(text_of(node))


@EXPRESSIONS.on(*_CONSTANTS)
def _constant(script: Script, node: Node) -> ir.Expr:
    return _CONSTANTS[node.type]


@EXPRESSIONS.on("jsx_text", "jsx_closing_element", "html_character_reference", "type_arguments", "type_annotation")
def _nothing(script: Script, node: Node) -> ir.Expr:
    return NOTHING


@EXPRESSIONS.on("number")
def _number(script: Script, node: Node) -> ir.Expr:
    return number(text_of(node).removesuffix("n"))


@EXPRESSIONS.on("string")
def _string(script: Script, node: Node) -> ir.Expr:
    return ir.Const(string_of(node))


def string_of(node: Node | None) -> str:
    return unescape(text_of(node)[1:-1])


@EXPRESSIONS.on("property_identifier", "private_property_identifier", "string_fragment")
def _word(script: Script, node: Node) -> ir.Expr:
    return ir.Const(text_of(node))


@EXPRESSIONS.on("escape_sequence")
def _escape(script: Script, node: Node) -> ir.Expr:
    return ir.Const(unescape(text_of(node)))


@EXPRESSIONS.on("regex")
def _regex(script: Script, node: Node) -> ir.Expr:
    return ir.Const(text_of(node.child_by_field_name("pattern")))


@EXPRESSIONS.on("template_string")
def _template(script: Script, node: Node) -> ir.Expr:
    return template(script.exprs(node.named_children), line_of(node))


@EXPRESSIONS.on("parenthesized_expression", "template_substitution", "computed_property_name", "decorator")
def _inner(script: Script, node: Node) -> ir.Expr:
    return script.expr(first_part(node))


@EXPRESSIONS.on("non_null_expression", "instantiation_expression")
def _marked(script: Script, node: Node) -> ir.Expr:
    inner = first_part(node)
    if inner and not _is_comparison(script, node) and inner.type in _LOOSE:
        script.misleading.append(node.children[-1])
    return script.expr(inner)


def _is_comparison(script: Script, node: Node) -> bool:
    """Notice where the grammar takes the middle of `x < a && x > -b` or `x < a || x > (b)` for type arguments."""
    types = node.child_by_field_name("type_arguments")
    if not types:
        return False
    following = node.next_sibling if node.type == "instantiation_expression" else None
    if not (_LOGICAL_SIGN.match(types.text or b"") or (following and following.type in ("+", "-"))):
        return False
    script.comparisons.append(types.start_byte)
    return True


@EXPRESSIONS.on("as_expression", "satisfies_expression")
def _cast(script: Script, node: Node) -> ir.Expr:
    value, *declared = parts(node)
    return typed(script.expr(value), type_of(script, declared[-1]) if declared else None)


@EXPRESSIONS.on("type_assertion")
def _angle_cast(script: Script, node: Node) -> ir.Expr:
    declared, *_, value = parts(node)
    return typed(script.expr(value), type_of(script, first_part(declared)))


@EXPRESSIONS.on("member_expression")
def _member(script: Script, node: Node) -> ir.Expr:
    owner, name = script.expr(node.child_by_field_name("object")), text_of(node.child_by_field_name("property"))
    if owner == _MODULE and name == "exports" and "module" not in script.visible:
        return script.export_variable("default") if script.replaces_exports else _EXPORTS
    if owner == _EXPORTS and "exports" not in script.visible:
        if not script.replaces_exports:
            return script.export_variable(name)
        owner = script.export_variable("default")
    return script.attr(owner, name, _is_optional(node, owner))


def _is_optional(node: Node, owner: ir.Expr) -> bool:
    while isinstance(owner, ir.Call | ir.Index):
        owner = owner.callee if isinstance(owner, ir.Call) else owner.owner
    return (isinstance(owner, ir.Attr) and owner.optional) or node.child_by_field_name("optional_chain") is not None


@EXPRESSIONS.on("subscript_expression")
def _subscript(script: Script, node: Node) -> ir.Expr:
    owner = script.expr(node.child_by_field_name("object"))
    return script.index(owner, script.expr(node.child_by_field_name("index")), _is_optional(node, owner))


@EXPRESSIONS.on("call_expression")
def _call(script: Script, node: Node) -> ir.Expr:
    function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    if not function or not arguments:
        return computed(script, node)
    kind, line = function.type, function.end_point[0] + 1
    if (types := node.child_by_field_name("type_arguments")) and not _is_comparison(script, node) and kind in _LOOSE:
        script.misleading.append(types)
    callee = ir.Name("import") if kind == "import" else script.expr(function)
    args = script.exprs(arguments.named_children)
    if arguments.type == "template_string":
        return ir.Call(callee, [ir.Op("text", args, line)], line)
    if kind == "super":
        callee = script.attr(callee, "constructor")
    elif isinstance(callee, ir.Name) and callee.id in ("require", "import") and args:
        specifier = args[0].value if isinstance(args[0], ir.Const) else None
        if isinstance(specifier, str):
            script.require(specifier, node)
            return ir.Import(specifier)
    return ir.Call(callee, args, line)


@EXPRESSIONS.on("new_expression")
def _new(script: Script, node: Node) -> ir.Expr:
    callee, arguments = node.child_by_field_name("constructor"), node.child_by_field_name("arguments")
    line = (callee or node).end_point[0] + 1
    made = script.expr(callee)
    return ir.Call(made, script.exprs(arguments.named_children) if arguments else [], line, constructs=True)


@EXPRESSIONS.on("await_expression")
def _await(script: Script, node: Node) -> ir.Expr:
    value = script.expr(first_part(node))
    if isinstance(value, ir.Typed):  # the grammar reads `await x as T` as `await (x as T)`
        return ir.Typed(ir.Await(value.value, line_of(node)), value.type)
    return ir.Await(value, line_of(node))


@EXPRESSIONS.on("yield_expression")
def _yield(script: Script, node: Node) -> ir.Expr:
    value, line = script.expr(first_part(node)), line_of(node)
    if not any(child.type == "*" for child in node.children):
        return ir.Yield(value, line)
    return script.delegate(value, line)


@EXPRESSIONS.on("spread_element")
def _spread(script: Script, node: Node) -> ir.Expr:
    return ir.Spread(script.expr(first_part(node)))


@EXPRESSIONS.on("array")
def _array(script: Script, node: Node) -> ir.Expr:
    return ir.Items(script.exprs(node.named_children), line_of(node))


@EXPRESSIONS.on("object")
def _object(script: Script, node: Node) -> ir.Expr:
    entries = []
    for child in node.named_children:
        kind = child.type
        if kind == "pair":
            key, value = script.expr(child.child_by_field_name("key")), script.expr(child.child_by_field_name("value"))
            entries.append(ir.Entry(key, script.named(value, str(key.value)) if isinstance(key, ir.Const) else value))
        elif kind == "shorthand_property_identifier":
            name = text_of(child)
            entries.append(ir.Entry(ir.Const(name), script.name(name)))
        elif kind == "spread_element":
            entries.append(ir.Entry(None, script.expr(first_part(child))))
        elif kind == "method_definition":
            if isinstance(method := script.expr(child), ir.Function):
                key = script.expr(child.child_by_field_name("name"))
                entries.append(ir.Entry(ir.Const(method.name) if method.name.startswith("set ") else key, method))
        elif kind != "comment":
            entries.append(ir.Entry(None, computed(script, child)))
    return ir.Record(entries, line_of(node))


@EXPRESSIONS.on("binary_expression")
def _binary(script: Script, node: Node) -> ir.Expr:
    sign, line = _sign(node), line_of(node)
    left, rights = node.child_by_field_name("left"), [node.child_by_field_name("right")]
    if sign in ("+", "&&", "||", "??"):  # these come in long runs
        while left and left.type == "binary_expression" and _sign(left) == sign:
            rights.append(left.child_by_field_name("right"))
            left = left.child_by_field_name("left")
    operands = [script.expr(each) for each in (left, *reversed(rights))]
    if sign in ("!=", "!=="):
        return negation(ir.Op("==", operands, line), line)
    return joined(_BINARY.get(sign, "other"), operands, line)


def _sign(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


@EXPRESSIONS.on("unary_expression")
def _unary(script: Script, node: Node) -> ir.Expr:
    sign, value, line = _sign(node), script.expr(node.child_by_field_name("argument")), line_of(node)
    match sign:
        case "!":
            return negation(value, line)
        case "-":
            return negative(value, line)
        case "+":
            return ir.Call(script.name("Number"), [value], line)
        case "~" if isinstance(value, ir.Op) and text_of(node).startswith("~~"):  # it only drops the fraction
            return value.operands[0]
        case "void":
            return NOTHING if isinstance(value, ir.Const) else ir.Block([ir.Evaluate(value, line)], NOTHING)
        case "delete" if isinstance(value, ir.Attr | ir.Index):
            script.written(value)
            return ir.Block([ir.Delete(value, line)], ir.Const(True))
    return ir.Op("typeof" if sign == "typeof" else "other", [value], line)


@EXPRESSIONS.on("ternary_expression")
def _ternary(script: Script, node: Node) -> ir.Expr:
    test, then, otherwise = (node.child_by_field_name(name) for name in ("condition", "consequence", "alternative"))
    return ir.Choice(script.expr(test), script.expr(then), script.expr(otherwise), line_of(node))


@EXPRESSIONS.on("sequence_expression")
def _sequence(script: Script, node: Node) -> ir.Expr:
    *earlier, last = parts(node)
    body: list[ir.Stmt] = []
    for each in earlier:
        evaluate(script.expr(each), line_of(each), body)
    return ir.Block(body, script.expr(last)) if body else script.expr(last)
