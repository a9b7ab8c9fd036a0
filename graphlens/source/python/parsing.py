"""Parses Python of any version, whatever the interpreter's own."""

from __future__ import annotations

import tree_sitter_python
from tree_sitter import Language, Parser

from graphlens.source import ir
from graphlens.source.lowering import line_of, syntax_errors
from graphlens.source.python import definitions, expressions, matching, statements  # noqa: F401  (handlers)
from graphlens.source.python.unit import Script

_LANGUAGE = Language(tree_sitter_python.language())


def lower_file(text: str) -> tuple[ir.Outline, ir.Function]:
    root, script = Parser(_LANGUAGE).parse(text.encode(errors="replace")).root_node, Script()
    script.module.function.body = script.block(root)
    script.outline.problems += [(line, "syntax error") for line in sorted(set(map(line_of, syntax_errors(root))))]
    return script.finish(text)
