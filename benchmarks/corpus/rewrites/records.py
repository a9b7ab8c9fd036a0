"""Renames the keys of records that never leave the project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from random import Random

from tree_sitter import Node

from benchmarks.corpus.rewrites.editing import CALLS, Edit, Source, around, part, text
from benchmarks.corpus.rewrites.scopes import IMPORTS, variables


def rename_keys(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Takes each variable that is only ever set to a literal record, and only ever used with a literal key."""
    uses = defaultdict(list)
    for source in sources:
        for node in source.find("property_identifier", "attribute"):
            uses[text(part(node, "attribute") or node)].append((source, None))  # it may be reached through its module
        for node in variables(source.root):
            uses[text(node)].append((source, _keys_at(node)))
    for found in uses.values():
        keys = [(source, key) for source, each in found for key in each or ()]
        is_closed = all(each is not None for _, each in found)
        own = {text(key) for _, key in keys if around(key, {"pair"}) in (key.parent, key.parent.parent)}
        if is_closed and own and own >= {text(key) for _, key in keys}:
            names = {name: f"qk{random.getrandbits(24)}" for name in sorted(own)}
            yield from (source.replace(key, names[text(key)]) for source, key in keys)


def _keys_at(variable: Node) -> list[Node] | None:
    """The keys that this use of a variable spells. None where the record as a whole is used, or it is no record."""
    parent = variable.parent
    if parent.type in ("import_specifier", "export_specifier", "global_statement") or around(variable, IMPORTS):
        return None if part(parent, "alias") or parent.type in ("import_clause", "namespace_import") else []
    if parent.type in ("variable_declarator", "assignment") and part(parent, "name", "left") == variable:
        value = part(parent, "value", "right")
        if not value or value.type not in ("object", "dictionary") or part(parent, "type") or "this" in text(value):
            return None
        keys = [_spelling(part(each, "key")) for each in value.named_children if each.type != "comment"]
    elif parent.type in ("member_expression", "subscript") and part(parent, "object", "value") == variable:
        keys = [None if parent.parent.type in CALLS else _spelling(part(parent, "property", "subscript"))]
    else:
        return None
    return None if None in keys else keys


def _spelling(key: Node | None) -> Node | None:
    if key and key.type == "string" and [each.type for each in key.children[1:-1]] == ["string_content"]:
        return key.children[1]
    return key if key and key.type == "property_identifier" else None
