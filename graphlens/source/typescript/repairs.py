"""Rewrites valid TypeScript that the grammar gets wrong. What it does stays the same, as do the line numbers."""

from __future__ import annotations

import re
from itertools import pairwise

from tree_sitter import Node

#: In each of these the first group is blanked.
_NEEDLESS = [
    re.compile(rb"export (type) \*"),
    re.compile(rb"[<,]\s*((?:in\s+out|in|out)\s)(?=\s*[A-Z_]\w*\s*(?:[,>=]|extends\b))"),  # variance
    re.compile(rb"(<typeof import\([^()\n]*\)>)\("),
    re.compile(rb"[:<|&] ?(import\([^()\n]*\)\.)(?=[A-Z])"),
]
_ROW_TYPE = rb"\{(?:[^{}`=]|\{[^{}`=]*+\})*+\}|[A-Z][\w.]*|any|unknown|string|number|boolean|bigint"
_TYPE_OF_TAG = re.compile(rb"<(?<=\w<)\s*(?:[A-Z]\w*<)?(?:%b)(?:\[\])?>?(?: \| null)?\s*>(?=`)" % _ROW_TYPE)
_TYPE_AS_NAME = re.compile(rb"type(?<!\wtype)(?= extends\b)")
#: Where a line of an object type has no semicolon, the grammar takes a `<` or an `in` on the next for more of it.
_MEMBER_START = re.compile(rb"\n[ \t]+(?=<[\n\w]|in\??:)")
#: In `"P&L"` the grammar wants a character reference. A bar is as good in a text, a type or a number.
_AMPERSAND = re.compile(rb"(?<=\w)&(?=[A-Za-z]\w*+(?!;))")
_MOST_COMMENTS = 12
_TYPE_END = re.compile(rb"(?:[^=]>|[\w\])}\"'`])(?<!return)\Z")


def without_tag_types(source: bytes) -> bytes:
    """The type in ``sql<Row>`...` `` is read as two comparisons, often with no error."""
    return _blank(source, [match.span() for match in _TYPE_OF_TAG.finditer(source)]) if b">`" in source else source


def repaired(source: bytes, jsx: bool) -> bytes:
    for pattern in _NEEDLESS:
        source = _blank(source, [match.span(1) for match in pattern.finditer(source)])
    source = _TYPE_AS_NAME.sub(b"Type", source)
    return _AMPERSAND.sub(b"|", source) if jsx else _end_members(source)


def _end_members(source: bytes) -> bytes:
    result = bytearray(source)
    for match in _MEMBER_START.finditer(source):
        end = _code_before(source, match.start())
        if _TYPE_END.search(source, max(end - 2, 0), end):
            result[match.end() - 1] = ord(";")
    return bytes(result)


def _code_before(source: bytes, end: int) -> int:
    """Where the code before a line break ends."""
    for _ in range(_MOST_COMMENTS):
        while source[end - 1 : end].isspace():
            end -= 1
        if source.endswith(b"*/", 0, end):
            end = max(source.rfind(b"/**", 0, end), source.rfind(b"/* ", 0, end), 0)
        elif (comment := source.find(b" //", source.rfind(b"\n", 0, end) + 1, end)) >= 0:
            end = comment
        else:
            break
    return end


def blanked(source: bytes, nodes: list[Node]) -> bytes:
    """`await get<T>(u)` parses as `(await get)<T>(u)`, and `!a!.b` as `(!a)!.b`. Without the types both are right."""
    return _blank(source, [node.byte_range for node in nodes])


def as_comparisons(source: bytes, signs: list[int]) -> bytes:
    """No type starts with `~~`, which lowers to nothing."""
    cuts = [0, *sorted({sign + 1 for sign in signs}), len(source)]
    return b"~~".join(source[start:end] for start, end in pairwise(cuts))


def _blank(source: bytes, spans: list[tuple[int, int]]) -> bytes:
    result = bytearray(source)
    for start, end in spans:
        result[start:end] = re.sub(rb"[^\n]", b" ", source[start:end])
    return bytes(result)
