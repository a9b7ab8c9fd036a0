"""Lowers an annotation to what it says of classes and libraries. It is read as text, so quotes make no difference."""

from __future__ import annotations

import re
from functools import lru_cache

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import text_of, union

_TOKEN = re.compile(r"#.*|[^\W\d][\w.]*|[\[\](),|]")
_LOOKED_THROUGH = frozenset({
    "Optional", "Annotated", "Final", "ClassVar", "Awaitable", "Task", "Future", "Type", "type", "Required",
    "NotRequired", "ReadOnly", "InitVar", "Mapped", "ContextManager", "AsyncContextManager",
})  # fmt: skip
_COLLECTIONS = frozenset({
    "list", "set", "frozenset", "deque", "sequence", "mutablesequence", "mutableset", "collection", "iterable",
    "iterator", "asynciterable", "asynciterator", "generator", "asyncgenerator", "queue",
})  # fmt: skip
_MAPS = frozenset({"dict", "defaultdict", "ordereddict", "mapping", "mutablemapping"})
_SILENT = frozenset({
    "str", "int", "float", "bool", "bytes", "complex", "object", "None", "Any", "Literal", "Callable", "Self",
    "NoReturn", "Never", "TypeAlias", "TypeGuard",
})  # fmt: skip


def type_of(node: Node | None) -> ir.Expr | None:
    return _read(text_of(node)) if node else None


@lru_cache(maxsize=4096)
def _read(annotation: str) -> ir.Expr | None:
    return union(_arguments([token for token in reversed(_TOKEN.findall(annotation)) if token[0] != "#"]))


def _arguments(tokens: list[str]) -> list[ir.Expr | None]:
    """The types up to the closing bracket. The next token is the last."""
    arguments: list[list[ir.Expr | None]] = [[]]
    while tokens and (token := tokens.pop()) not in "])":
        if token == ",":
            arguments.append([])
        elif token in "[(":
            arguments[-1].append(union(_arguments(tokens)))
        elif token != "|":
            opens = tokens and tokens[-1] in "[(" and tokens.pop()
            arguments[-1].append(_applied(token, _arguments(tokens) if opens else [None]))
    return [union(argument) for argument in arguments if argument] or [None]


def _applied(path: str, arguments: list[ir.Expr | None]) -> ir.Expr | None:
    first, *rest = path.rstrip(".").split(".")
    name = rest[-1] if rest else first
    kind = name.lower()
    if name in _SILENT:
        return None
    if name in _LOOKED_THROUGH or name == "Coroutine":
        return arguments[-1 if name == "Coroutine" else 0]
    if name == "Union":
        return union(arguments)
    if kind in _COLLECTIONS or kind in _MAPS or kind == "tuple":
        item = union(arguments) if kind == "tuple" else arguments[-1 if kind in _MAPS else 0]
        return ir.Items([item], 0) if item else None
    named: ir.Expr = ir.Name(first)
    for each in rest:
        named = ir.Attr(named, each)
    return named
