"""Keeps a syntax error from hanging the parser, or spoiling more than the declaration that it stands in."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from itertools import pairwise

from tree_sitter import Node, Parser, Range

#: A declaration may seem to start inside a string or after a decorator, so this many are tried together.
_MOST_JOINED = 4
#: Some text takes the parser quadratic time. Below this size that is still quick.
_UNWATCHED = 50_000
#: The processor time allowed is over twenty times what source needs.
_SECONDS = 2.0
_SECONDS_A_BYTE = 4e-6
_CHUNK = 2048


def parse(parser: Parser, source: bytes) -> Node:
    """Raises TimeoutError."""
    if len(source) < _UNWATCHED:
        return parser.parse(source).root_node
    deadline = time.thread_time() + _SECONDS + _SECONDS_A_BYTE * len(source)
    tree = parser.parse(lambda at, _: source[at : at + _CHUNK] if time.thread_time() < deadline else b"")
    if time.thread_time() >= deadline:
        raise TimeoutError
    return parser.parse(source, tree).root_node  # the same tree, but one whose text is quick to get


def parse_apart(parser: Parser, source: bytes, whole: Node, start: re.Pattern[bytes]) -> list[Node]:
    """The trees of a file whose tree `whole` has errors. `start` matches where a top-level declaration begins."""
    cuts = sorted({0, *(match.start() for match in start.finditer(source)), len(source)})
    spoilt = [whole] if whole.is_error else [child for child in whole.children if child.has_error]
    if not any(start.search(source, node.start_byte + 1, node.end_byte) for node in spoilt):
        return [whole]
    rows = [0]
    for first, last in pairwise(cuts):
        rows.append(rows[-1] + source.count(b"\n", first, last))

    def piece(first: int, last: int) -> Node:
        parser.included_ranges = [Range((rows[first], 0), (rows[last] + 1, 0), cuts[first], cuts[last])]
        return parser.parse(source).root_node

    roots, at = [], 0
    while at < len(cuts) - 1:
        tries = ((end, piece(at, end)) for end in range(at + 1, min(at + 1 + _MOST_JOINED, len(cuts))))
        alone = next(tries)
        at, root = next((each for each in tries if not each[1].has_error), alone) if alone[1].has_error else alone
        roots.append(root)
    del parser.included_ranges
    return roots


def top_level(roots: list[Node]) -> list[Node]:
    return [node for root in roots for node in root.named_children]


def problems(roots: list[Node], harmless: Callable[[Node], bool] = lambda error: False) -> list[tuple[int, str]]:
    spans: dict[int, int] = {}
    for error in (error for root in roots for error in _errors(root) if not harmless(error)):
        first, (row, column) = error.start_point[0] + 1, error.end_point
        spans[first] = max(spans.get(first, first), row + 1 if column else row)
    return [
        (first, "syntax error" if first == last else f"syntax error: read only in part as far as line {last}")
        for first, last in sorted(spans.items())
    ]


def _errors(root: Node) -> Iterator[Node]:
    """The outermost nodes that the parser skipped or made up."""
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        if inner := [] if node.is_error else [child for child in node.children if child.has_error]:
            pending += inner
        else:
            yield node
