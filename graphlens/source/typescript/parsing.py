"""Parses TypeScript and JavaScript, and works around the places where the grammar goes wrong."""

from __future__ import annotations

import re
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from graphlens.source import ir, recovery
from graphlens.source.typescript import classes, expressions, functions, linkage, statements  # noqa: F401  (handlers)
from graphlens.source.typescript.repairs import as_comparisons, blanked, repaired, without_tag_types
from graphlens.source.typescript.unit import Script

#: In these `<T>x` is a cast. Everywhere else it is JSX.
WITHOUT_JSX = (".ts", ".mts", ".cts")
#: An error inside one of these loses nothing that runs.
_INERT = frozenset({
    "type_annotation", "type_arguments", "type_parameters", "type_alias_declaration", "interface_declaration",
    "ambient_declaration", "function_signature",
})  # fmt: skip
_DECLARATION = re.compile(rb"^(?:export|import|const|let|var|function|async|class|interface|type|@\w+)\b", re.MULTILINE)
_TYPE_DECLARATION = re.compile(rb"(?:export )?(?:type|interface) \w")
_EXPORTS_ASSIGNED = re.compile(r"module\.exports\s*=[^=]")
_MOST_REPARSES = 3


@cache
def _language(jsx: bool) -> Language:
    return Language(tree_sitter_typescript.language_tsx() if jsx else tree_sitter_typescript.language_typescript())


def lower_file(text: str, suffix: str) -> tuple[ir.Outline, ir.Function]:
    source = without_tag_types(text.encode(errors="replace"))
    replaces_exports = bool(_EXPORTS_ASSIGNED.search(text))
    for _ in range(_MOST_REPARSES):
        (source, roots), script = _parse(source, suffix not in WITHOUT_JSX), Script(replaces_exports)
        script.module.function.body = statements.sequence(script, recovery.top_level(roots), in_block=False)
        if not script.misleading and not script.comparisons:
            break
        source = as_comparisons(blanked(source, script.misleading), script.comparisons)
    script.outline.problems += recovery.problems(roots, _is_harmless)
    return script.finish(text)


def _parse(source: bytes, jsx: bool) -> tuple[bytes, list[Node]]:
    parser = Parser(_language(jsx))
    root = recovery.parse(parser, source)
    if root.has_error and (mended := repaired(source, jsx)) != source:
        source, root = mended, recovery.parse(parser, mended)
    return source, recovery.parse_apart(parser, source, root, _DECLARATION) if root.has_error else [root]


def _is_harmless(error: Node) -> bool:
    if error.parent and error.parent.type == "jsx_element" and (error.text or b"").startswith(b"&"):
        return True
    if _TYPE_DECLARATION.match(text := error.text or b""):
        return not _DECLARATION.search(text, 1)
    node: Node | None = error
    while node and node.type not in _INERT:
        node = node.parent
    return node is not None and not _DECLARATION.search(node.text or b"", 1)
