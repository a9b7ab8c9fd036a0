"""Cuts source into the pieces that questions are made of, and says which piece calls which.

A function on an order path is a piece, exactly as the graph states it. The rest of each file is cut by its indentation,
and linked by name. That is rough, and decides only what else a reader is shown.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from graphlens.review.file import Review
from graphlens.review.functions import Function, Functions
from graphlens.review.passages import Span, Texts, indent, is_closer
from graphlens.review.trimming import idle_lines
from graphlens.source.selection import PYTHON

#: A name that more pieces than this define says too little of which one is meant.
MOST_NAMESAKES = 3
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_CALLED = re.compile(r"([A-Za-z_$][\w$]*)\s*\(")
_MODIFIERS = r"(?:(?:export|default|abstract|async|static|public|private|protected|readonly|override|get|set)\s+)*"
_CLASS = re.compile(rf"\s*{_MODIFIERS}class\b")
_DEFINED = re.compile(rf"\s*{_MODIFIERS}(?:(?:def|function\*?|const|let|var|enum|type|interface)\s+)?(?:\w+\.)*#?(\w+)")
_IMPORT = re.compile(r"\s*(?:import|from)\s|.*\brequire\(")
_HAS_BODY = re.compile(r"\b(?:def|function)\b|=>|\)\s*(?::[^={;]*)?\{|^\s*(?:if|for|while|try)\b|^\s*[\w.]+\(", re.M)
_NAMES_CODE = re.compile(r"@|\b(?:def|function|async)\b|=>\s*\{?$|^[\w\s#=]+(?:<.*>)?\((?:.*\{)?$")
_GOES_ON = re.compile(r"\s*(?:else|elif|except|finally|catch)\b|\s*[.{]")


@dataclass(eq=False)
class Piece:
    span: Span
    text: str
    #: The numbers of the lines that a question shows.
    telling: list[int]
    #: The functions on an order path that it holds.
    functions: list[Function] = field(default_factory=list)
    #: Whether one of them makes an effect or writes a mirror.
    acts: bool = False
    callees: list[Piece] = field(default_factory=list, repr=False)
    callers: list[Piece] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        lines = [line for line in self.text.split("\n") if line]
        head = next((line for line in lines if not line.lstrip().startswith("@")), "")
        self.size = len(self.telling)
        self.words = frozenset(_WORD.findall(self.text))
        self.is_class = bool(_CLASS.match(head)) and not self.functions
        self.is_import = bool(_IMPORT.match(head)) and not self.functions
        self.name = defined[1] if (defined := _DEFINED.match(head)) else ""
        #: Whether it does something, where a declaration only names something.
        self.is_code = bool(self.functions) or not (self.is_class or self.is_import or not _HAS_BODY.search(self.text))


def cut(files: Iterable[str], functions: Functions, review: Review, texts: Texts) -> list[Piece]:
    """The pieces of these files, in order of file and line."""
    pieces = [piece for file in sorted(files) for piece in _pieces(file, functions.in_file(review.shown(file)), texts)]
    graph = functions.graph
    holder = {function.node: piece for piece in pieces for function in piece.functions}
    named: dict[str, list[Piece]] = {}
    for piece in pieces:
        if piece.is_code and _NAMES_CODE.search(piece.text.partition("\n")[0]):
            named.setdefault(piece.name, []).append(piece)
    for piece in pieces:
        made = (node for each in piece.functions for by in ("makes", "changes") for node in graph.links(each.node, by))
        piece.acts = any("Read" not in graph.values(node, "type") for node in made)
        invoked = (node for each in piece.functions for node in graph.links(each.node, "invokes"))
        callees = [holder[node] for node in invoked if node in holder]
        callees += _by_name(piece, named, {each.name for each in callees}) if piece.is_code else ()
        piece.callees = sorted(set(callees) - {piece}, key=lambda each: each.span)
        for callee in piece.callees:
            callee.callers.append(piece)
    return pieces


def _by_name(piece: Piece, named: dict[str, list[Piece]], linked: set[str]) -> Iterator[Piece]:
    """What it calls by name. In its own file a mention is enough, since that may pass a callback."""
    called = set(_CALLED.findall(piece.text))
    for name in sorted((piece.words & named.keys()) - linked):
        beside = [each for each in named[name] if each.span.file == piece.span.file]
        namesakes = beside or (named[name] if name in called else [])
        yield from namesakes if len(namesakes) <= MOST_NAMESAKES else ()


def _pieces(file: str, functions: list[Function], texts: Texts) -> Iterator[Piece]:
    lines = texts.of(file)
    idle = idle_lines(lines, is_python=file.endswith(PYTHON))
    spans, done = [], 0
    for function in sorted(functions, key=lambda each: (each.first, -each.last)):
        first, last = max(function.first, done + 1), min(function.last, len(lines))
        if last < first:
            continue
        while first > done + 1 and lines[first - 2].lstrip().startswith("@"):
            first -= 1
        spans += [*_blocks(lines, idle, done + 1, first - 1), (first, last)]
        done = last
    for first, last in [*spans, *_blocks(lines, idle, done + 1, len(lines))]:
        held = [each for each in functions if first <= each.first <= last]
        telling = [number for number in range(first, last + 1) if number not in idle]
        yield Piece(Span(file, first, last), "\n".join(lines[number - 1] for number in telling), telling, held)


def _blocks(lines: list[str], idle: set[int], first: int, last: int) -> Iterator[tuple[int, int]]:
    """Each statement with what is indented below it, less the comments between. A class gives its head and members."""
    start = end = depth = 0
    is_open = False
    for number in range(first, last + 1):
        line = lines[number - 1]
        if number in idle:
            continue
        goes_on = indent(line) == depth and (is_closer(line) or _GOES_ON.match(line))
        is_decorated = bool(start) and lines[end - 1].lstrip().startswith("@")
        if is_open and (indent(line) > depth or goes_on or is_decorated):
            end = number
        elif is_closer(line):
            continue
        else:
            yield from [(start, end)] if start else []
            start, end, depth = number, number, indent(line)
        is_open = not (_CLASS.match(line) and indent(line) == depth)
    yield from [(start, end)] if start else []
