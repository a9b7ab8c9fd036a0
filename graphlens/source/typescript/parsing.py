"""Parses TypeScript and JavaScript, and works around the places where the grammar goes wrong."""

from __future__ import annotations

import re
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from graphlens.source import ir
from graphlens.source.lowering import line_of, syntax_errors
from graphlens.source.typescript import classes, expressions, functions, linkage, statements  # noqa: F401  (handlers)
from graphlens.source.typescript.unit import Script

#: In these `<T>x` is a cast. Everywhere else it is JSX.
WITHOUT_JSX = (".ts", ".mts", ".cts")
#: An error inside one of these loses nothing that runs.
_ONLY_TYPES = frozenset({
    "type_annotation", "type_arguments", "type_parameters", "type_alias_declaration", "interface_declaration",
    "ambient_declaration", "function_signature", "jsx_text",
})  # fmt: skip
_TYPE_STAR = re.compile(r"(?<=\bexport )type(?= \*)")
_MOST_REPARSES = 3


@cache
def _language(jsx: bool) -> Language:
    return Language(tree_sitter_typescript.language_tsx() if jsx else tree_sitter_typescript.language_typescript())


def lower_file(text: str, suffix: str) -> tuple[ir.Outline, ir.Function]:
    parser = Parser(_language(suffix not in WITHOUT_JSX))
    source = (_TYPE_STAR.sub("    ", text) if "export type *" in text else text).encode(errors="replace")
    for _ in range(_MOST_REPARSES):
        root, script = parser.parse(source).root_node, Script()
        script.module.function.body = statements.sequence(script, root.named_children, in_block=False)
        if not script.misleading:
            break
        source = _blanked(source, script.misleading)
    lines = {line_of(error) for error in syntax_errors(root) if not _is_in_type(error)}
    script.outline.problems += [(line, "syntax error") for line in sorted(lines)]
    return script.finish(text)


def _blanked(source: bytes, nodes: list[Node]) -> bytes:
    """`await get<T>(u)` parses as `(await get)<T>(u)`, and `!a!.b` as `(!a)!.b`. Without the types both are right."""
    blanked = bytearray(source)
    for node in nodes:
        start, end = node.byte_range
        blanked[start:end] = re.sub(rb"[^\n]", b" ", source[start:end])
    return bytes(blanked)


def _is_in_type(error: Node) -> bool:
    node: Node | None = error
    while node and node.type not in _ONLY_TYPES:
        node = node.parent
    return node is not None
