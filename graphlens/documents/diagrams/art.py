"""Unicode and ASCII box art, with or without boxes, and sequence diagrams drawn in it."""

from __future__ import annotations

import re
from itertools import pairwise

from graphlens.documents.diagrams.grid import LEVEL, UPRIGHT, Grid, Rectangle, find_rectangles
from graphlens.documents.diagrams.labels import BULLETS, name_bare, name_box, split_name
from graphlens.documents.diagrams.outline import read_outline
from graphlens.documents.diagrams.sequence import Conversation
from graphlens.documents.diagrams.wires import WIRE, Cell, Net, Wiring
from graphlens.documents.markup import label_lines
from graphlens.documents.model import Line, Remark, Sketch

MOST_CELLS = 100_000
_WORDS = re.compile(r"\S+(?: \S+)*")
_DRAWN = re.compile(r"[│┃║▼▲↓↑┌└]|^\s*[|v^][\s|v^]*$|\+--|\]\s*-+>|-+>\s*\[|─+[►▶>]")
_MESSAGE = re.compile(
    rf"(?<=[{UPRIGHT}├]) ?([<◄◀]?)[─=-]+ ?([^{UPRIGHT}<>►▶]*?) ?[─={UPRIGHT}┼-]*([>►▶]?) ?(?=[{UPRIGHT}┤])"
)
_RULE = re.compile(f"[{re.escape(LEVEL)}┬┴┼+╦╩ ]*[{re.escape(LEVEL)}]{{3}}[{re.escape(LEVEL)}┬┴┼+╦╩ ]*")
#: In characters. A narrower box may wrap its name, and a wider one may be a frame around others.
NARROW_BOX, WIDEST_BOX = 24, 50
#: In words. A box whose first line is longer holds a remark, and has no name.
LONGEST_TITLE = 6


def read_art(lines: list[Line]) -> Sketch | None:
    """The picture in the lines, or None where they hold none."""
    if not any(_DRAWN.search(line.text) for line in lines):
        return None
    if sum(len(line.text) for line in lines) > MOST_CELLS:
        return Sketch(unread=[Line(lines[0].number, f"box art of more than {MOST_CELLS:,} characters")])
    if outline := read_outline(lines):
        return outline
    picture = _Picture(Grid(lines))
    if not picture.read_lifelines():
        picture.read_wires()
    return picture.sketch


class _Picture:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.sketch = Sketch()
        self.things: dict[Cell, str] = {}
        self.words: dict[Cell, str] = {}
        self.texts: dict[str, Line] = {}
        self.wires: set[Cell] = set()
        #: The pieces of text that label an arrowhead, so that what stands under them is its target.
        self.beside_wires: set[str] = set()
        #: The frames around other boxes, and panels of prose. They are components only if a wire ends at them.
        self.frames: set[str] = set()
        for rectangle in find_rectangles(grid):
            self._frame(rectangle) if rectangle.children else self._box(rectangle)
        for row in range(len(grid.rows)):
            self._loose(row)

    def _cover(self, rectangle: Rectangle, rows: range, key: str) -> None:
        for row in rows:
            left, right = rectangle.sides[row - rectangle.top]
            self.things.update(dict.fromkeys(((row, column) for column in range(left, right + 1)), key))

    def _text(self, rectangle: Rectangle, row: int) -> list[Line]:
        inside = rectangle.inside(self.grid, row)
        if row == rectangle.top:
            inside = WIRE.sub(" ", inside).strip(LEVEL + " ")
        return [Line(self.grid.numbers[row], text) for text in label_lines(inside) if re.search(r"\w", text)]

    def _frame(self, rectangle: Rectangle) -> None:
        key = f"{rectangle.top}:{rectangle.sides[0][0]}"
        self._cover(rectangle, range(rectangle.top, rectangle.bottom + 1, len(rectangle.sides) - 1), key)
        for row, sides in enumerate(rectangle.sides, rectangle.top):
            self.things.update(dict.fromkeys(((row, column) for column in sides), key))
        rows = range(rectangle.top, min(rectangle.children[0].top, rectangle.top + 3))
        if title := next((text for row in rows for text in self._text(rectangle, row)), None):
            name_box(self.sketch, key, [title]).tentative = True
            self.frames.add(key)

    def _box(self, rectangle: Rectangle) -> None:
        """A divided box is a title above its details, or several boxes where each part has one line."""
        inner = range(rectangle.top + 1, rectangle.bottom)
        cuts = [rectangle.top, *(row for row in inner if _RULE.fullmatch(rectangle.inside(self.grid, row)))]
        parts = [range(top, bottom) for top, bottom in pairwise([*cuts, rectangle.bottom])]
        texts = [[text for row in rows for text in self._text(rectangle, row)] for rows in parts]
        above_rule = len(texts[0]) if len(texts) > 1 else 0
        if any(len(each) != 1 or each[0].text[0] in BULLETS or "│" in each[0].text for each in texts):
            parts, texts = [range(rectangle.top, rectangle.bottom)], [[text for each in texts for text in each]]
        for rows, lines in zip(parts, texts, strict=True):
            key = f"{rows.start}:{rectangle.sides[0][0]}"
            self._cover(rectangle, range(rows.start, rows.stop + 1), key)
            if lines and lines[0].text[0] not in BULLETS and len(split_name(lines[0].text)[0].split()) <= LONGEST_TITLE:
                self._name(rectangle, key, lines, above_rule)
            else:
                self.sketch.remarks += [Remark(text.lstrip(BULLETS + " "), number) for number, text in lines]

    def _name(self, rectangle: Rectangle, key: str, lines: list[Line], above_rule: int) -> None:
        (left, right), parent = rectangle.sides[0], rectangle.parent
        box = name_box(self.sketch, key, lines, narrow=right - left < NARROW_BOX, above_rule=above_rule)
        around = parent and self.sketch.boxes.get(f"{parent.top}:{parent.sides[0][0]}")
        box.group = around.name if around else ""
        if not parent and right - left > WIDEST_BOX:
            box.tentative = True
            self.frames.add(key)

    def _loose(self, row: int) -> None:
        """Sort what stands outside the boxes into wires and pieces of text."""
        text = "".join(" " if (row, column) in self.things else each for column, each in enumerate(self.grid.rows[row]))
        for wire in WIRE.finditer(text):
            self.wires.update((row, column) for column in range(*wire.span()))
        for piece in _WORDS.finditer(WIRE.sub(lambda wire: " " * len(wire[0]), text)):
            if words := " ".join(label_lines(piece[0].replace("\0", ""))):
                key = f"{row}:{piece.start()}"
                self.texts[key] = Line(self.grid.numbers[row], words)
                if self.grid.at(row, piece.start() - 2) in "↓▼":
                    self.beside_wires.add(key)
                key = self._caption_of(row, *piece.span()) or key
                self.words.update(dict.fromkeys(((row, column) for column in range(*piece.span())), key))

    def _caption_of(self, row: int, start: int, end: int) -> str | None:
        """The bare text that this piece is the second line of. A piece on a level wire stands for itself."""
        beside = [(row, column) for column in (start - 2, start - 1, end, end + 1)]
        if any(cell in self.wires and self.grid.at(*cell) not in UPRIGHT for cell in beside):
            return None
        above = (self.words.get((row - 1, column)) for column in range(start, end))
        return next((key for key in above if key and key not in self.beside_wires), None)

    def read_wires(self) -> None:
        wiring = Wiring(self.grid, self.wires, self.things, self.words)
        nets = wiring.nets()
        on_wire = {cell: key for key, cell in wiring.labels.items()}
        ends = {thing for net in nets for thing in (*net.tails, *net.heads)} - set(wiring.labels)
        for net in nets:
            links = [link for link in net.links() if ends.issuperset(link[:2]) and all(map(self._named, link[:2]))]
            label = self._label(net, on_wire, ends) if links else ""
            for start, end, row in links:
                self.sketch.connect(start, end, self.grid.numbers[row], label)
                for key in self.frames.intersection((start, end)):
                    self.sketch.boxes[key].tentative = False
        self.sketch.remarks += [
            Remark(text, number) for key, (number, text) in self.texts.items() if key not in self.sketch.boxes
        ]

    def _named(self, key: str) -> bool:
        """Whether the thing has a name. Bare text at the end of a wire gets its box here."""
        return key in self.sketch.boxes or (key in self.texts and name_bare(self.sketch, key, self.texts[key]))

    def _label(self, net: Net, on_wire: dict[Cell, str], ends: set[str]) -> str:
        """The text that interrupts a wire, or stands above or beside it."""
        keys = [on_wire.get(cell) for cell in sorted(net.cells)]
        for row, column in sorted(net.cells):
            beside = (row, column + 2) if self.grid.at(row, column) in UPRIGHT else (row - 1, column)
            keys.append(self.words.get(beside))
        key = next((key for key in keys if key in self.texts and key not in ends), None)
        return self.texts.pop(key).text if key else ""

    def read_lifelines(self) -> bool:
        """Read a sequence diagram: arrows between the upright lines under a row of names."""
        messages = [
            (row, match)
            for row, text in enumerate(self.grid.rows)
            for match in _MESSAGE.finditer(text)
            if (match[1] or match[3]) and not {(row, match.start() - 1), (row, match.end())} & self.things.keys()
        ]
        if len(messages) < 2:
            return False
        conversation = Conversation(self.sketch)
        owners: dict[int, str | None] = {}
        for row, match in messages:
            for column in (match.start() - 1, match.end()):
                if column not in owners:
                    owners[column] = self._above(messages[0][0], column)
            left, right = owners[match.start() - 1], owners[match.end()]
            if left and right and self._named(left) and self._named(right):
                above = (self.words.get((row - 1, column)) for column in range(*match.span()))
                label = match[2] or next((self.texts[key].text for key in above if key), "")
                start, end = (left, right) if match[3] else (right, left)
                conversation.message(start, end, label, self.grid.numbers[row], reply=False)
                self.sketch.boxes[left].tentative = self.sketch.boxes[right].tentative = False
        return True

    def _above(self, row: int, column: int) -> str | None:
        """The name at the top of a lifeline."""
        while row >= 0 and (found := self.grid.near(row, column, UPRIGHT + "├┤┼")) and (row, found) not in self.things:
            row -= 1
        cells = [(row - up, column + shift) for up in (0, 1) for shift in (0, -1, 1, -2, 2)]
        return next((key for cell in cells if (key := self.things.get(cell) or self.words.get(cell))), None)
