"""Parses Python of any version, whatever the interpreter's own."""

from __future__ import annotations

import re

import tree_sitter_python
from tree_sitter import Language, Parser

from graphlens.source import ir, recovery
from graphlens.source.python import definitions, expressions, matching, statements  # noqa: F401  (handlers)
from graphlens.source.python.unit import Script

_LANGUAGE = Language(tree_sitter_python.language())
_DECLARATION = re.compile(rb"^(?:def|async def|class|import|from|if __name__|@\w+)\b", re.MULTILINE)
#: The grammar takes `type(x).y = z` for an alias. In brackets the name means the same.
_CALL_OF_TYPE = re.compile(r"^([ \t]*)type(?=\()", re.MULTILINE)
#: The grammar knows no default for a type parameter, as in `class Book[T = str]`. Nothing that runs depends on them.
_TYPE_PARAMETERS = re.compile(rb"(\b(?:class|def|type) +\w+)(\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\])")


def _without_parameters(found: re.Match[bytes]) -> bytes:
    return found[1] + b" \\\n" * found[2].count(b"\n")


def lower_file(text: str) -> tuple[ir.Outline, ir.Function]:
    source = (_CALL_OF_TYPE.sub(r"\1(type)", text) if "type(" in text else text).encode(errors="replace")
    parser, script = Parser(_LANGUAGE), Script()
    root = recovery.parse(parser, source)
    if root.has_error and (mended := _TYPE_PARAMETERS.sub(_without_parameters, source)) != source:
        source, root = mended, recovery.parse(parser, mended)
    roots = recovery.parse_apart(parser, source, root, _DECLARATION) if root.has_error else [root]
    for node in recovery.top_level(roots):
        script.statement(node, script.module.function.body)
    script.outline.problems += recovery.problems(roots)
    return script.finish(text)
