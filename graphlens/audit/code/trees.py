"""Looking through the IR, for what the survey leaves out: logging, dry-run branches, and how a value is spelt."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from graphlens.source import ir


@cache
def _branches(kind: type[ir.Tree]) -> tuple[str, ...]:
    return tuple(name for name in reversed(kind.__struct_fields__) if name not in ("line", "end", "name", "locals"))


def nodes(tree: object, *, enter: bool = False) -> Iterator[ir.Tree]:
    """A tree, or a list of them, and all below it. Inner functions and classes are looked into only on request."""
    waiting = [tree]
    while waiting:
        each = waiting.pop()
        if isinstance(each, list):
            waiting += reversed(_until_left(each))
        elif isinstance(each, ir.Tree):
            yield each
            if isinstance(each, ir.If) and isinstance(each.test, ir.Const):
                waiting.append(each.then if each.test.value else each.otherwise)
            elif enter or not isinstance(each, ir.Function | ir.Class):
                waiting += [getattr(each, name) for name in _branches(type(each))]


def _until_left(body: list[object]) -> list[object]:
    """What follows a return never runs."""
    return next((body[: at + 1] for at, each in enumerate(body) if isinstance(each, LEAVES)), body)


LEAVES = (ir.Return, ir.Raise, ir.Break, ir.Continue)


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
