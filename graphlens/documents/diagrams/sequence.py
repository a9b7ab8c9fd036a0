"""The messages and branches of a sequence diagram, in either notation."""

from __future__ import annotations

import re

from graphlens.documents.markup import label_lines
from graphlens.documents.model import Arrow, Line, Remark, Sketch

_BRANCH = re.compile(r"(alt|opt|loop|par|critical|break|group|rect|box|else|and|option|end)\b\s*(.*)")


class Conversation:
    """Keeps track of the branches that a message stands in."""

    def __init__(self, sketch: Sketch) -> None:
        self.sketch = sketch
        self.branches: list[str] = []
        sketch.kind = "sequence"

    def branch(self, line: Line) -> bool:
        """Open, switch or close a branch. False if the line does none of these."""
        match = _BRANCH.fullmatch(line.text)
        if not match:
            return False
        word, label = match[1], " ".join(label_lines(match[2]))
        if word in ("else", "and", "option", "end") and self.branches:
            self.branches.pop()
        if word in ("rect", "box"):
            self.branches.append("")
        elif word != "end":
            self.branches.append(f"in parallel {label}" if word in ("par", "and") else label)
            if label:
                self.note(label, line.number, ())
        return True

    def message(self, start: str, end: str, text: str, line: int, *, reply: bool) -> None:
        label = " ".join(label_lines(text))
        self.sketch.box(start, line)
        self.sketch.box(end, line)
        if start != end:
            self.sketch.arrows.append(Arrow(start, end, line, label, reply))
        self.note(label, line, (start, end))

    def note(self, text: str, line: int, ends: tuple[str, ...]) -> None:
        branches = tuple(filter(None, reversed(self.branches[-8:])))
        self.sketch.remarks.append(Remark(" ".join(label_lines(text)), line, ends, branches))
