"""The words that a module spells out, and which of them it hands to something that writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import astuple

from graphlens.joins.names import listed, words
from graphlens.source import ir

if TYPE_CHECKING:
    from graphlens.source.modules import Module

LONGEST_TEXT = 2000
_HOST = re.compile(r"(?:https?|wss?)://([\w.-]+)")
_TOKEN = re.compile(r"\w+")
#: What stands between the names of a header line, or of the columns in an INSERT.
_LISTING = re.compile(r"\b\w+(?:[ \t\n]{0,40}[,;\t|][ \t\n]{0,40}\w+){3,}")


class Spot(NamedTuple):
    module: Module
    line: int
    class_name: str = ""
    function: str = ""


@dataclass(slots=True)
class Spellings:
    #: Each string, with `{}` for what a template fills in.
    texts: dict[str, Spot] = field(default_factory=dict)
    #: Every key, field and word of a string, in lower case.
    tokens: set[str] = field(default_factory=set)
    #: The keys of one record, the strings of one list, or the names in one header line.
    groups: list[tuple[frozenset[str], Spot]] = field(default_factory=list)
    #: The strings and constants' names, in lower case, that a call which writes is given.
    written: list[tuple[str, Spot]] = field(default_factory=list)
    #: The packages that it imports, the hosts that it names, and what it takes directly from a package.
    clients: dict[str, Spot] = field(default_factory=dict)
    #: Whether it writes to a file or a table, rather than only to a log.
    stores: bool = False


def spellings_of(module: Module) -> Spellings:
    found = Spellings(clients={name: Spot(module, line) for name, line in module.outline.specifiers.items()})
    waiting: list[tuple[ir.Tree, Spot, Spot | None]] = [(module.body, Spot(module, 1), None)]
    while waiting:
        tree, spot, writing = waiting.pop()
        if (line := getattr(tree, "line", 0)) and line != spot.line:
            spot = spot._replace(line=line)
        if isinstance(tree, ir.Class):
            spot = spot._replace(class_name=tree.name)
        elif isinstance(tree, ir.Function):
            spot, writing = spot._replace(function=tree.name.partition("%")[0] or spot.function), None
        elif isinstance(tree, ir.Call):
            called = {*words(_last_name(tree.callee)), *words(_last_name(getattr(tree.callee, "owner", None)))}
            found.stores |= not called.isdisjoint(listed("stores"))
            writing = spot if called & (listed("stores") | listed("records")) else None
        elif isinstance(tree, ir.Index | ir.Op):  # a key that is looked up, or a word that is compared
            writing = None
        _note(tree, spot, writing, found)
        key = tree.key if isinstance(tree, ir.Entry) else None
        waiting += [(part, spot, None if part is key else writing) for part in _parts(tree)][::-1]
    return found


def _note(tree: ir.Tree, spot: Spot, writing: Spot | None, found: Spellings) -> None:
    if text := _text(tree)[:LONGEST_TEXT]:
        found.texts.setdefault(text, spot)
        if host := _HOST.match(text):
            found.clients.setdefault(host[1], spot)
        found.tokens.update(_TOKEN.findall(lowered := text.lower()))
        found.groups += [(frozenset(_TOKEN.findall(listing)), spot) for listing in _LISTING.findall(lowered)]
        found.written += [(lowered, writing)] if writing else []
    elif isinstance(tree, ir.Attr | ir.Member):
        found.tokens.add(tree.name.lower())
        if _last_name(getattr(tree, "owner", None)) in spot.module.outline.imports:
            found.clients.setdefault(tree.name, spot)
        found.written += [(tree.name.lower(), writing)] if writing and tree.name[:1].isupper() else []
    elif isinstance(tree, ir.Record | ir.Call | ir.Items):
        entries = tree.entries if isinstance(tree, ir.Record) else getattr(tree, "keywords", [])
        names = tree.items if isinstance(tree, ir.Items) else [entry.key for entry in entries]
        found.groups += [(frozenset(_text(name).lower() for name in names), spot)] if len(names) > 3 else []


def _text(tree: object) -> str:
    if isinstance(tree, ir.Op) and tree.operator == "text":
        return "".join(_text(each) or "{}" for each in tree.operands)
    return tree.value if isinstance(tree, ir.Const) and isinstance(tree.value, str) else ""


def _last_name(tree: object) -> str:
    return tree.name if isinstance(tree, ir.Attr) else tree.id if isinstance(tree, ir.Name) else ""


def _parts(tree: ir.Tree) -> Iterator[ir.Tree]:
    for value in astuple(tree):
        if isinstance(value, ir.Tree):
            yield value
        elif isinstance(value, list):
            yield from (each for each in value if isinstance(each, ir.Tree))
