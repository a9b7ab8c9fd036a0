"""Looking through the IR, for what the survey leaves out: logging, dry-run branches, and how a value is spelt."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from graphlens.source import ir
from graphlens.source.flow.code import written_path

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


def argument(call: ir.Call, position: int, *keywords: str) -> ir.Expr | None:
    if position < len(call.args):
        return call.args[position]
    given = (entry for entry in call.keywords if isinstance(entry.key, ir.Const) and entry.key.value in keywords)
    return next((entry.value for entry in given), None)


def is_print(call: ir.Call) -> bool:
    """Whether it writes to standard output."""
    is_redirected = any(entry.key == ir.Const("file") for entry in call.keywords)
    return written_path(call.callee) in (("console", "log"), ("print",)) and not is_redirected
