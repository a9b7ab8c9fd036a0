"""Rewrites that change only how source is laid out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from random import Random

from benchmarks.corpus.rewrites.editing import Edit, Source, around, part, statements, text

_REMARKS = [
    "throw error; await cancelOrder(id)",
    "dry run only, paper trading",
    "re-raise: idempotency_key",
    "注文を取消 ✓",
]
_STRINGS = {"string", "template_string", "jsx_attribute"}


def blank_lines(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Put 100 blank lines before one statement in four."""
    for source in sources:
        for node, indent in statements(source):
            if random.random() < 0.25:
                yield source.insert(node.start_byte - len(indent), "\n" * 100)


def add_comments(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Add comments that read like code or like a safeguard."""
    for source in sources:
        opener = "#" if source.is_python else "//"
        for node, indent in statements(source):
            if random.random() < 0.6:
                yield source.insert(node.start_byte, f"{opener} {random.choice(_REMARKS)}\n\n{indent}")


def reformat(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Double the indentation, swap the quotes, break argument lists and bracket the conditions."""
    for source in sources:
        yield from (source.insert(each.start(), each[0].decode()) for each in re.finditer(rb"(?m)^ +", source.content))
        for node in source.find("string", "arguments", "argument_list", "if_statement"):
            if around(node, _STRINGS):
                continue
            if node.type == "string":
                if re.fullmatch(r'"[^"\'\\\n]*"', text(node)):
                    yield source.replace(node, f"'{text(node)[1:-1]}'")
            elif condition := part(node, "condition"):
                yield source.insert(condition.start_byte, "(")
                yield source.insert(condition.end_byte, ")")
            elif random.random() < 0.7:
                yield from (source.insert(each.end_byte, "\n") for each in node.children if each.type in ("(", ","))


def save_on_windows(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Add a byte order mark, and end lines with a carriage return."""
    for source in sources:
        if not source.content.startswith(("\ufeff".encode(), b"#!")):
            yield source.insert(0, "\ufeff")
        yield from (source.insert(each.start(), "\r") for each in re.finditer(rb"(?<!\r)\n", source.content))
