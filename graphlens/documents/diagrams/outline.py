"""Diagrams with one item to a line and no boxes: trees of branches, and chains that run down the page."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

from graphlens.documents.diagrams.labels import BULLETS, name_bare
from graphlens.documents.markup import plain
from graphlens.documents.model import Line, Remark, Sketch

_LINE = re.compile(
    r"(?P<rails>[\s│|]*?)\s?"
    r"(?:(?P<branch>(?:[├└][─-]*|[|+`\\]-+)[>→►▶]?|→|-{1,2}>)|(?P<down>[↓▼⬇]|[vV](?=\s|$)|[│|](?![\s│|]*[├└↓▼│|]))|(?=[^\s│|])|$)"
    r"\s*(?P<text>.*)"
)
#: What only a picture in two dimensions has.
_DRAWING = re.compile(r"[┌┐┘┬┴┼┤│├└╔║▲↑▼↓◄◀←↔]|<-|--\+|\S {4,}[^\s(#]|^[v^|]\s|\s[v^|]$")
_ARROW = re.compile(r"\s*(?:─*[→►▶]|[─-]+>)\s*(?![^()]*\))")


@dataclass(slots=True)
class _Item:
    """A line of the outline."""

    column: int
    is_branch: bool
    #: The last box on the line. Whatever follows starts from there.
    end: str | None
    #: The ends of the arrows that branch off it.
    outlets: list[str | None] = field(default_factory=list)


def read_outline(lines: list[Line]) -> Sketch | None:
    """The outline in the lines, or None where they are drawn side by side."""
    matches = [(number, _LINE.fullmatch(text.expandtabs(4).rstrip())) for number, text in lines]
    if not all(match and not _DRAWING.search(match["text"]) for _, match in matches):
        return None
    outline = _Outline()
    for number, match in matches:
        if match:
            outline.add(number, match)
    return outline.sketch


class _Outline:
    def __init__(self) -> None:
        self.sketch = Sketch()
        #: The last item, after those that it hangs from.
        self.open: list[_Item] = []
        #: The label of the arrow that points at the next item, while there is one.
        self.descent: str | None = None
        self.is_parted = True

    def add(self, number: int, match: re.Match[str]) -> None:
        text = " ".join(plain(match["text"]).split())
        if match["branch"] and text:
            self._branch(Line(number, text), match.start("branch"), match["branch"])
        elif match["down"]:
            self.descent = text or self.descent or ""
        elif not text:
            self.is_parted = True
        elif self.descent is None and not self.is_parted and match.start("text") > self.open[-1].column:
            end = self.open[-1].end
            self.sketch.remarks.append(Remark(text.lstrip(BULLETS + " "), number, (end,) if end else ()))
        else:
            self._trunk(Line(number, text), match.start("text"))

    def _trunk(self, line: Line, column: int) -> None:
        above = next((each for each in reversed(self.open) if not each.is_branch or each.column < column), None)
        starts = (above.outlets or [above.end]) if above and self.descent is not None else []
        end = self._boxes(line, starts)
        self.open = [_Item(column, is_branch=False, end=end)]

    def _branch(self, line: Line, column: int, mark: str) -> None:
        goes_on = mark[0] in "→-"
        while self.open and self.open[-1].is_branch and self.open[-1].column >= column + goes_on:
            self.open.pop()
        parent = self.open[-1] if self.open else None
        end = self._boxes(line, [parent.end] if parent else [])
        if parent and end and mark[-1] in ">→►▶":
            parent.outlets.append(end)
        if goes_on:
            self.open.clear()
        self.open.append(_Item(column, is_branch=not goes_on, end=end))

    def _boxes(self, line: Line, starts: list[str | None]) -> str | None:
        """Add the boxes of a line, joined to each other and to those that lead to it, and return the last."""
        keys = []
        for index, text in enumerate(_ARROW.split(line.text)):
            if name_bare(self.sketch, key := f"{line.number}:{index}", Line(line.number, text)):
                keys.append(key)
            elif text:
                self.sketch.remarks.append(Remark(text, line.number))
        for start in filter(None, starts) if keys else ():
            self.sketch.connect(start, keys[0], line.number, self.descent or "")
        for start, end in pairwise(keys):
            self.sketch.connect(start, end, line.number)
        self.descent, self.is_parted = None, False
        return keys[-1] if keys else next(filter(None, starts), None)
