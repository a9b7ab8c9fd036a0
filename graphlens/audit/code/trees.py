"""Looking through the IR, for what instructions leave out: printing, dry-run branches, and the tests of the project."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from graphlens.audit.knowledge import named
from graphlens.source.view import Site, ir

LEAVES = (ir.Return, ir.Raise, ir.Break, ir.Continue)
_PLAIN_FIELDS = frozenset(
    {"line", "end", "name", "id", "locals", "operator", "label", "optional", "constructs", "decorates"}
)


@cache
def _branches(fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in reversed(fields) if name not in _PLAIN_FIELDS)


def nodes(tree: object, *, enter: bool = False) -> Iterator[ir.Tree]:
    """A tree, or a list of them, and all below it that can run. Inner functions and classes are entered on request."""
    waiting: list[Any] = [tree]
    while waiting:
        each = waiting.pop()
        kind = type(each)
        if kind is list:
            last = next((at for at, item in enumerate(each) if type(item) in LEAVES), -1) if len(each) > 1 else -1
            waiting += each[last::-1]
        elif kind is ir.If and type(each.test) is ir.Const:
            waiting.append(each.then if each.test.value else each.otherwise)
        elif isinstance(each, ir.Tree):
            yield each
            if enter or (kind is not ir.Function and kind is not ir.Class):
                for name in _branches(each.__struct_fields__) if kind is not ir.Const else ():
                    waiting.append(getattr(each, name))


def names(tree: object, *, enter: bool = False) -> list[str]:
    """The variables, fields and short texts in a tree."""
    found = (
        each.id if isinstance(each, ir.Name) else each.name if isinstance(each, ir.Attr) else each.value
        for each in nodes(tree, enter=enter)
        if isinstance(each, ir.Name | ir.Attr | ir.Const)
    )
    return [name for name in found if isinstance(name, str) and len(name) < 40 and " " not in name]


def calls(tree: object, *, enter: bool = False) -> list[ir.Call]:
    return [each for each in nodes(tree, enter=enter) if isinstance(each, ir.Call)]


def last_name(expr: ir.Expr) -> str:
    """The name that an expression ends in: `dryRun` for `this.config.dryRun` and for `dryRun()`."""
    if isinstance(expr, ir.Name):
        return expr.id.partition("%")[0]
    if isinstance(expr, ir.Attr):
        return expr.name
    if isinstance(expr, ir.Call):
        return last_name(expr.callee)
    if isinstance(expr, ir.Index):
        return last_name(expr.owner)
    return last_name(expr.value) if isinstance(expr, ir.Typed | ir.Await) else ""


def written_path(expr: ir.Expr) -> tuple[str, ...]:
    """The names that an expression is written with: `this.orders[id].status` gives orders and status."""
    if isinstance(expr, ir.Attr):
        return (*written_path(expr.owner), expr.name)
    if isinstance(expr, ir.Index):
        return written_path(expr.owner)
    name = last_name(expr)
    return (name,) if name and name not in ("this", "self", "cls") else ()


def sort_keys(site: Site) -> list[str]:
    """The names and texts that a sort's key or comparator is written with. Nothing for any other call."""
    code, call = site.frame.code, site.instruction
    arguments = [code.bare(slot) for slot in call.args[1:]] if named(call.name, "sorts") else []
    arguments += [code.bare(slot) for each in arguments for slot in each.args]
    texts = [each.constant for each in arguments if isinstance(each.constant, str)]
    return [*texts, *(each.name for each in arguments), *names([each.tree for each in arguments], enter=True)]


def is_print(call: object) -> bool:
    """Whether it is a call that writes to standard output."""
    if not isinstance(call, ir.Call):
        return False
    is_redirected = any(entry.key == ir.Const("file") for entry in call.keywords)
    return written_path(call.callee) in (("console", "log"), ("print",)) and not is_redirected
