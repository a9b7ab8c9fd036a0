"""Parses a project, applies edits to it, and remembers where each new line came from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from random import Random
from typing import NamedTuple

import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

_PYTHON = Parser(Language(tree_sitter_python.language()))
_TYPESCRIPT = Parser(Language(tree_sitter_typescript.language_typescript()))
_TSX = Parser(Language(tree_sitter_typescript.language_tsx()))
_PARSERS = {".py": _PYTHON} | dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT)
_PARSERS |= dict.fromkeys((".tsx", ".js", ".jsx", ".mjs", ".cjs"), _TSX)
FUNCTIONS = {
    "function_definition",
    "lambda",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "arrow_function",
    "method_definition",
}
CLASSES = {"class_definition", "class_declaration", "abstract_class_declaration", "class"}
CALLS = {"call", "call_expression"}
MEMBERS = {"attribute", "member_expression"}
Place = tuple[str, int]


class BrokenRewrite(Exception):
    """A rewrite gave text that does not parse."""


@dataclass
class Source:
    name: str
    content: bytes
    root: Node

    @property
    def is_python(self) -> bool:
        return self.name.endswith(".py")

    @cached_property
    def nodes(self) -> list[Node]:
        return list(below(self.root))

    @cached_property
    def is_commonjs(self) -> bool:
        is_module = any(node.type in ("import_statement", "export_statement") for node in self.root.children)
        return not is_module and self.name.endswith((".js", ".cjs"))

    def find(self, *types: str) -> list[Node]:
        return [node for node in self.nodes if node.type in types]

    def indent(self, node: Node) -> str | None:
        """The blank space before a node. None where it does not start its line."""
        before = self.content[node.start_byte - node.start_point[1] : node.start_byte]
        return None if before.strip() else before.decode()

    def sibling(self, stem: str) -> str:
        return str(PurePosixPath(self.name).with_stem(stem))

    def insert(self, at: int, new: str, copied: Node | None = None) -> Edit:
        return Edit(self.name, at, at, new, copied and (self.name, copied.start_point[0] + 1))

    def replace(self, node: Node, new: str, copied: Node | None = None) -> Edit:
        return self.insert(node.start_byte, new, copied)._replace(end=node.end_byte)

    def prepend(self, new: str) -> Edit:
        """Adds statements at the top, below what has to come first."""
        first = next(node for node in self.root.children if not _must_be_first(node))
        return self.insert(first.start_byte, new)


class Edit(NamedTuple):
    """Replaces bytes of a file. A file that does not exist is made."""

    file: str
    start: int
    end: int
    new: str
    #: Where the first line of the new text was copied from, if it was.
    copied: Place | None = None


Rewrite = Callable[[list[Source], Random], Iterable[Edit]]


class Rewritten(NamedTuple):
    files: dict[str, bytes]
    #: For the lines of each changed file, the old lines that they stand for.
    sources: dict[Place, set[Place]]
    changed: set[str]

    def origins(self, file: str, line: int) -> set[Place]:
        return self.sources.get((file, line), set()) if file in self.changed else {(file, line)}


def parse(name: str, content: bytes) -> Source | None:
    """None for what is not source, is not UTF-8 or has a syntax error."""
    parser = _PARSERS.get(PurePosixPath(name).suffix)
    if not parser or content.decode(errors="replace").encode() != content:
        return None
    root = parser.parse(content).root_node
    return None if root.has_error else Source(name, content, root)


def rewritten(files: dict[str, bytes], rewrite: Rewrite, random: Random) -> Rewritten:
    sources = [source for name in sorted(files) if (source := parse(name, files[name]))]
    by_file = defaultdict(list)
    for edit in rewrite(sources, random):
        by_file[edit.file].append(edit)
    result = Rewritten(dict(files), defaultdict(set), set(by_file))
    for name, edits in by_file.items():
        _apply(name, sorted(edits, key=lambda edit: (edit.start, edit.end)), result)
        if not parse(name, result.files[name]):
            raise BrokenRewrite(name)
    return result


def _apply(name: str, edits: list[Edit], result: Rewritten) -> None:
    old, pieces, done, old_line, new_line = result.files.get(name, b""), [], 0, 1, 1

    def add(piece: bytes, origin: Place | None) -> None:
        nonlocal new_line
        for offset, line in enumerate(piece.split(b"\n")):
            if origin and line.strip():
                result.sources[name, new_line + offset].add((origin[0], origin[1] + offset))
        pieces.append(piece)
        new_line += piece.count(b"\n")

    for edit in [*edits, Edit(name, len(old), len(old), "")]:
        add(old[done : edit.start], (name, old_line))
        old_line += old.count(b"\n", done, edit.start)
        if edit.end > edit.start:
            result.sources[name, new_line].add((name, old_line))
        add(edit.new.encode(), edit.copied)
        old_line += old.count(b"\n", edit.start, edit.end)
        done = edit.end
    result.files[name] = b"".join(pieces)


def _must_be_first(node: Node) -> bool:
    is_text = node.type == "expression_statement" and node.children[0].type == "string"
    is_header = is_text or node.type in ("comment", "hash_bang_line", "future_import_statement")
    return is_header and node.next_sibling is not None


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def part(node: Node | None, *fields: str) -> Node | None:
    """The first of these fields that the node has."""
    return next(filter(None, map(node.child_by_field_name, fields)), None) if node else None


def below(node: Node) -> Iterator[Node]:
    waiting = node.children[::-1]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children[::-1]


def above(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def around(node: Node, types: set[str]) -> Node | None:
    return next((each for each in above(node) if each.type in types), None)


def has_child(node: Node, *types: str) -> bool:
    return any(each.type in types for each in node.children)


def statements(source: Source) -> Iterator[tuple[Node, str]]:
    """The statements that start a line of a block, each with its indent."""
    for block in [source.root, *source.find("block", "statement_block")]:
        for node in block.named_children:
            indent = source.indent(node)
            is_statement = node.type not in ("comment", "hash_bang_line", "case_clause")
            if is_statement and indent is not None and not around(node, {"template_string"}):
                yield node, indent
