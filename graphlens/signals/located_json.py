"""JSON whose outer members remember where they stand. No library gives positions at the speed of `json`."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphlens.errors import GraphlensError

#: Which members to look inside, by key, with "*" for any key. `ITEMS` stands for the items of a list.
Outline = Mapping[str, "Outline"]
ITEMS: Outline = {"[]": {}}

_SPACE = re.compile(r"[ \t\r\n]*")
_KEY = re.compile(r'[ \t\r\n]*("[^"\\]*(?:\\.[^"\\]*)*")[ \t\r\n]*:[ \t\r\n]*')
_AFTER = re.compile(r"[ \t\r\n]*([,}\]]?)")
# Python writes NaN, which is no JSON and no number.
_VALUE = json.JSONDecoder(parse_constant=lambda _: None)
# The items of a list are written out again, so a number past the range of a float must not become infinity.
_ITEM = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda text: float(text) if math.isfinite(float(text)) else None
)


class Member(NamedTuple):
    value: Any
    line: int
    column: int


class Members(dict[str, Member]):
    """An object that the outline looks inside."""


class Items(list[Member]):
    """A list that the outline looks inside."""


def read_documents(content: bytes, file: str, outline: Outline) -> list[Member]:
    """Each of the JSON documents that follow one another in a file."""
    try:
        return list(_Reader(content.decode(json.detect_encoding(content)), file).documents(outline))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise GraphlensError(f"{file}:{line}: not UTF-8, which JSON must be") from error
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        cause = "it ends too early" if error.pos >= len(error.doc.rstrip()) else f"{cause} at column {error.colno}"
        raise GraphlensError(f"{file}:{error.lineno}: not JSON: {cause}") from error
    except RecursionError as error:
        raise GraphlensError(f"{file}: the JSON is nested too deeply") from error
    except ValueError as error:
        raise GraphlensError(f"{file}: a number has too many digits") from error


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        self.counted, self.line, self.line_start = 0, 1, 0

    def documents(self, outline: Outline) -> Iterator[Member]:
        at = self._skip(0)
        while at < len(self.text):
            place = self._place(at)
            value, at = self._value(at, outline)
            yield Member(value, *place)
            at = self._skip(at)

    def _skip(self, at: int) -> int:
        space = _SPACE.match(self.text, at)
        return space.end() if space else at

    def _place(self, at: int) -> tuple[int, int]:
        """Places are asked for in order, so each line is counted once."""
        if lines := self.text.count("\n", self.counted, at):
            self.line += lines
            self.line_start = self.text.rfind("\n", self.counted, at) + 1
        self.counted = at
        return self.line, at - self.line_start + 1

    def _value(self, at: int, outline: Outline | None) -> tuple[Any, int]:
        if outline is ITEMS and self.text.startswith("[", at):
            return self._list(at)
        if outline and outline is not ITEMS and self.text.startswith("{", at):
            return self._object(at, outline)
        return _VALUE.raw_decode(self.text, at)

    def _object(self, start: int, outline: Outline) -> tuple[Members, int]:
        members, at, more = Members(), start + 1, True
        while more:
            match = _KEY.match(self.text, at)
            if not match:
                return members, self._empty_or_broken(start)
            key = json.loads(match[1]) if "\\" in match[1] else match[1][1:-1]
            line, column = self._place(match.start(1))
            if key in members:  # `json` would keep the last, and the first would go unchecked
                raise GraphlensError(f"{self.file}:{line}: '{key}' is already given on line {members[key].line}")
            value, at = self._value(match.end(), outline.get("*") or outline.get(key))
            members[key] = Member(value, line, column)
            more, at = self._next(at, "}")
        return members, at

    def _list(self, start: int) -> tuple[Items, int]:
        items, at, more = Items(), self._skip(start + 1), True
        if self.text.startswith("]", at):
            return items, at + 1
        while more:
            at = self._skip(at)
            place = self._place(at)
            value, at = _ITEM.raw_decode(self.text, at)
            items.append(Member(value, *place))
            more, at = self._next(at, "]")
        return items, at

    def _empty_or_broken(self, start: int) -> int:
        """Where no key comes, `json` finds the end of `{}` or says what is wrong."""
        return _VALUE.raw_decode(self.text, start)[1]

    def _next(self, at: int, closer: str) -> tuple[bool, int]:
        match = _AFTER.match(self.text, at)
        if not match or match[1] not in (",", closer):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", self.text, self._skip(at))
        return match[1] == ",", match.end()
