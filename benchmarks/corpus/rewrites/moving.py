"""Moves code to another file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from random import Random

from tree_sitter import Node

from benchmarks.corpus.rewrites.editing import CLASSES, FUNCTIONS, Edit, Source, around, below, has_child, part, text
from benchmarks.corpus.rewrites.scopes import IMPORTS, bound_by, imported, variables

_TYPES = {"interface_declaration", "type_alias_declaration", "enum_declaration"}


def move_to_other_files(sources: list[Source], random: Random) -> Iterator[Edit]:
    """From each file, move a function or class and all that it needs to a new file, and import them back."""
    for source in sources:
        if PurePosixPath(source.name).stem == "__init__" or source.name.endswith(".d.ts"):
            continue
        binders = defaultdict(list)
        for statement in source.root.named_children:
            for name in _top_names(statement):
                binders[name].append(statement)
        starts = [each for each in source.root.named_children if _declared(each).type in FUNCTIONS | CLASSES]
        random.shuffle(starts)
        if needed := next(filter(None, (_needed(start, binders) for start in starts)), None):
            yield from _move(source, needed, f"part{random.getrandbits(32)}")


def _declared(statement: Node) -> Node:
    return part(statement, "declaration", "definition") or statement


def _is_import(statement: Node) -> bool:
    is_required = re.fullmatch(r"(?:const|let|var) [^=]+= require\([^()]*\)[.\w]*;?", text(statement))
    return statement.type in IMPORTS or is_required is not None


def _top_names(statement: Node) -> set[str]:
    """The names of the file's own scope that a statement binds or sets."""
    names: set[str] = set()
    for node in (statement, *below(statement)):
        if node.type == "global_statement":
            names.update(map(text, node.named_children))
        elif not around(node, FUNCTIONS | CLASSES):
            titles = filter(None, [part(node, "name")]) if node.type in FUNCTIONS else bound_by(node)
            names.update(imported(node) if node.type in IMPORTS else map(text, titles))
    return names


def _is_movable(statement: Node) -> bool:
    declared = _declared(statement)
    if has_child(statement, "default") or re.search(
        r"\b(?:global|__file__|module\.exports|exports\.)", text(statement)
    ):
        return False
    is_constant = declared.type != "for_in_statement" and has_child(declared, "const", "assignment")
    return is_constant or declared.type in FUNCTIONS | CLASSES | _TYPES


def _needed(start: Node, binders: dict[str, list[Node]]) -> list[Node] | None:
    """The statement and those that it uses, in order. None if one of them cannot leave the file."""
    needed = [start]
    for statement in needed:
        if _is_import(statement):
            continue
        if not _is_movable(statement):
            return None
        for name in {text(each) for each in variables(statement)} & set(binders):
            if len(binders[name]) > 1 and not all(map(_is_import, binders[name])):
                return None
            needed += [each for each in binders[name] if each not in needed]
    return sorted(needed, key=lambda each: each.start_byte)


def _import_back(source: Source, moved: list[Node], names: str, new_file: PurePosixPath) -> str:
    if source.is_python:
        is_in_package = "/" in source.name and b"__main__" not in source.content
        return f"from {'.' if is_in_package else ''}{new_file.stem} import {names}"
    if source.is_commonjs:
        return f'const {{ {names} }} = require("./{new_file.name}");'
    path = new_file.name if new_file.suffix.endswith("js") else new_file.stem
    public = sorted({name for each in moved if each.type == "export_statement" for name in _top_names(each)})
    return f'import {{ {names} }} from "./{path}";' + (f" export {{ {', '.join(public)} }};" if public else "")


def _move(source: Source, needed: list[Node], stem: str) -> Iterator[Edit]:
    moved = [each for each in needed if not _is_import(each)]
    shared = [
        each
        for each in source.root.children
        if each.type in IMPORTS and re.search(r"__future__|import \*$", text(each))
    ]
    names = ", ".join(sorted({name for each in moved for name in _top_names(each)}))
    new_file, is_module = source.sibling(stem), not source.is_python and not source.is_commonjs
    for statement in [*shared, *needed]:
        opener = "export " if is_module and statement in moved and statement.type != "export_statement" else ""
        yield Edit(new_file, 0, 0, f"{opener}{text(statement)}\n\n", (source.name, statement.start_point[0] + 1))
    if source.is_commonjs:
        yield Edit(new_file, 0, 0, f"module.exports = {{ {names} }};\n")
    back = _import_back(source, moved, names, PurePosixPath(new_file))
    yield source.prepend(back + "\n") if source.is_commonjs else source.insert(moved[0].start_byte, back)
    yield from (source.replace(each, "") for each in moved)
