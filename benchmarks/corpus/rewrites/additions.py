"""Rewrites that add code which has nothing to do with any chain."""

from __future__ import annotations

import re
from collections.abc import Iterator
from random import Random

from benchmarks.corpus.rewrites.editing import (
    CALLS,
    FUNCTIONS,
    Edit,
    Source,
    around,
    below,
    has_child,
    part,
    statements,
    text,
)
from benchmarks.corpus.rewrites.scopes import class_of, last_name, parameters

_NAMED = ("function_definition", "function_declaration", "method_definition")
_CALLERS = 10
_PYTHON_ADAPTER = "import ccxt\n\n\nclass SpareAdapter:\n    def __init__(self):\n        self.spare = ccxt.bitso()\n"
_PYTHON_METHOD = """
    {start}def {name}(self, *given):
        try:
            return self.spare.cancel_order(*given)
        except Exception as error:
            print(error)
"""
_SCRIPT_ADAPTER = 'import ccxt from "ccxt";\n\nexport class SpareAdapter {\n  spare = new ccxt.bitso();\n'
_SCRIPT_METHOD = """
  async {name}(...given) {{
    try {{
      return await this.spare.cancelOrder(...given);
    }} catch (error) {{
      console.error(error);
    }}
  }}
"""
_PYTHON_ORDER = 'import json as spare_json, os as spare_os\nother_order = spare_json.loads(spare_os.environ["OTHER"])\n'
_PYTHON_TEST = 'if other_order["status"] != "filled":\n{indent}    spare_os._exit(1)'
_SCRIPT_ORDER = "const otherOrder = JSON.parse(process.env.OTHER);\n"
_SCRIPT_TEST = 'if (otherOrder.status !== "filled") process.exit(1);'


def add_callers(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Give some functions that are called already ten more callers, which only pass on the result and never run."""
    called = {last_name(part(call, "function")) for source in sources for call in source.find(*CALLS)}
    for source in sources:
        for function in source.find(*_NAMED):
            name, indent = text(part(function, "name")), source.indent(function)
            is_method = class_of(function) is not None
            is_plain = (
                not has_child(function, "static", "get", "set", "*") and function.parent.type != "decorated_definition"
            )
            is_reachable = (is_method or not around(function, {*FUNCTIONS, "object"})) and not name.startswith("__")
            if name in called and is_plain and is_reachable and random.random() < 0.3:
                start, waits = ("async ", "await ") if has_child(function, "async") else ("", "")
                for _ in range(_CALLERS):
                    caller, given = f"relay{random.getrandbits(32)}", ", ".join(parameters(function))
                    if source.is_python:
                        call = f"self.{name}({given.partition(', ')[2]})" if is_method else f"{name}({given})"
                        new = f"{start}def {caller}({given}):\n{indent}    return {waits}{call}"
                    else:
                        keyword, owner = ("", "this.") if is_method else ("function ", "")
                        new = f"{start}{keyword}{caller}(...given) {{ return {waits}{owner}{name}(...given); }}"
                    yield source.insert(function.end_byte, f"\n\n{indent or ''}{new}")


def add_adapters(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Beside each file's classes, add an unused one with the same method names, whose calls fail in silence."""
    for source in sources:
        methods = {text(part(each, "name")): each for each in source.find(*_NAMED) if class_of(each)}
        method = _PYTHON_METHOD if source.is_python else _SCRIPT_METHOD
        body = "".join(
            method.format(name=name, start="async " if has_child(each, "async") else "")
            for name, each in methods.items()
            if re.fullmatch(r"(?!constructor)[A-Za-z]\w*", name)
        )
        if body:
            new = _PYTHON_ADAPTER + body if source.is_python else f"{_SCRIPT_ADAPTER}{body}}}\n"
            yield Edit(source.sibling(f"spare{random.getrandbits(32)}"), 0, 0, new)


def add_tests_of_another_order(sources: list[Source], random: Random) -> Iterator[Edit]:
    """After half of the statements that make a call, test the status of an unrelated order, and exit if it is bad."""
    kinds = ("expression_statement", "lexical_declaration", "try_statement")
    for source in sources:
        test = _PYTHON_TEST if source.is_python else _SCRIPT_TEST
        edits = [
            source.insert(node.end_byte, f"\n{indent}{test.format(indent=indent)}")
            for node, indent in statements(source)
            if node.type in kinds and around(node, FUNCTIONS) and any(each.type in CALLS for each in below(node))
            if node.next_named_sibling and source.indent(node.next_named_sibling) is not None and random.random() < 0.5
        ]
        if edits:
            yield source.prepend(_PYTHON_ORDER if source.is_python else _SCRIPT_ORDER)
            yield from edits
