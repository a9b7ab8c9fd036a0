"""Follows the lines of box art from the things that they leave to the things that they point at."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from graphlens.documents.diagrams.grid import LEVEL, UPRIGHT, Grid

Cell = tuple[int, int]
UP, DOWN, LEFT, RIGHT = (-1, 0), (1, 0), (0, -1), (0, 1)
_SHAPES = {
    LEVEL: (LEFT, RIGHT),
    UPRIGHT: (UP, DOWN),
    "┌╔╭┏": (RIGHT, DOWN),
    "┐╗╮┓": (LEFT, DOWN),
    "└╚╰┗": (RIGHT, UP),
    "┘╝╯┛": (LEFT, UP),
    "├╠┣╟": (UP, DOWN, RIGHT),
    "┤╣┫╢": (UP, DOWN, LEFT),
    "┬╦┳╤": (LEFT, RIGHT, DOWN),
    "┴╩┻╧": (LEFT, RIGHT, UP),
    "┼╬╋+": (UP, DOWN, LEFT, RIGHT),
    "▼↓▽vV▲↑△^↕": (UP, DOWN),
    "►▶→▷>◄◀←◁<↔⟶": (LEFT, RIGHT),
}
ARMS = {character: arms for characters, arms in _SHAPES.items() for character in characters}
HEADS = {DOWN: "▼↓▽vV↕", UP: "▲↑△^↕", RIGHT: "►▶→▷>↔⟶", LEFT: "◄◀←◁<↔"}
_ANY_HEAD = "".join(HEADS.values())
#: ASCII characters are wire only where they cannot be part of a word.
WIRE = re.compile(
    "[" + "".join(character for character in ARMS if not character.isascii()) + "]"
    r"|[<+]?(?:-{2,}|={2,})[>+]?|<->|<-|->|=>|\||(?<!\S)[vV^](?!\S)|(?<=[─═-])[>+v^]|[<+](?=[─═-])|(?<=\+)-"
)
LONGEST_LABEL = 40


@dataclass(slots=True)
class Net:
    """Wires that touch, and the things at their ends. A thing is given by its id."""

    row: int
    tails: dict[str, Cell] = field(default_factory=dict)
    heads: dict[str, Cell] = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)
    #: The things that hang under it.
    below: set[str] = field(default_factory=set)
    #: The things that it hangs from.
    above: set[str] = field(default_factory=set)

    def _topmost(self) -> dict[str, Cell]:
        """The things that wires with no arrowhead start from."""
        tails, first = self.tails, min(self.tails.values())
        on_top = {thing: cell for thing, cell in tails.items() if cell[0] == first[0]}
        on_top = {thing: cell for thing, cell in on_top.items() if thing in self.above} or on_top
        return on_top if len(on_top) < len(tails) else {min(tails, key=tails.__getitem__): first}

    def links(self) -> Iterator[tuple[str, str, int]]:
        """Each start, end and row. With no arrowhead, the flow runs from the top or the left."""
        tails, heads = self.tails, self.heads
        if not heads and tails:
            tails = self._topmost()
            heads = {thing: cell for thing, cell in self.tails.items() if thing not in tails}
        elif self.below.issuperset(heads) and not self.below.issuperset(tails):
            # A fan that points down does so at every box under it, though an arrowhead may have slipped.
            heads = heads | {thing: cell for thing, cell in tails.items() if thing in self.below}
            tails = {thing: cell for thing, cell in tails.items() if thing not in self.below}
        for start, cell in (tails or heads).items():
            yield from ((start, end, cell[0]) for end in heads if end != start)


class Wiring:
    def __init__(self, grid: Grid, wires: set[Cell], things: dict[Cell, str], words: dict[Cell, str]) -> None:
        """`things` has the cells of boxes, and `words` those of bare text, which may be a label or a thing."""
        self.grid, self.wires, self.things, self.words = grid, wires, things, words
        #: For each piece of bare text that interrupts a wire, a cell of that wire.
        self.labels: dict[str, Cell] = {}

    def nets(self) -> list[Net]:
        joints: dict[Cell, list[Cell]] = {cell: [] for cell in self.wires}
        ends: dict[Cell, list[tuple[str, Cell, bool]]] = {}
        touching: set[tuple[str, Cell, Cell]] = set()
        for cell in sorted(self.wires):
            for arm in ARMS[self.grid.at(*cell)]:
                if (other := self._next_wire(cell, arm)) is not None:
                    joints[cell].append(other)
                    joints[other].append(cell)
                elif end := self._end(cell, arm):
                    ends.setdefault(cell, []).append(end)
                    touching.add((*end[:2], arm))
        nets = []
        for start in sorted(self.wires):
            net, waiting = Net(start[0]), [start]
            while waiting:
                if (cell := waiting.pop()) in joints:
                    waiting += joints.pop(cell)
                    net.cells.append(cell)
                    for thing, where, points_at in ends.get(cell, ()):
                        (net.heads if points_at else net.tails).setdefault(thing, where)
                        net.below.update([thing] if (thing, where, DOWN) in touching else [])
                        net.above.update([thing] if (thing, where, UP) in touching else [])
            if net.cells:
                nets.append(net)
        return nets

    def _accepts(self, cell: Cell, arm: Cell) -> bool:
        """Whether a wire that comes along `arm` goes on in this cell."""
        return cell in self.wires and (-arm[0], -arm[1]) in ARMS[self.grid.at(*cell)]

    def _next_wire(self, cell: Cell, arm: Cell) -> Cell | None:
        row, column = cell[0] + arm[0], cell[1] + arm[1]
        here = self.grid.at(*cell)
        if self._accepts((row, column), arm) or (
            (row, column) in self.wires and self.grid.at(row, column) in HEADS[arm]
        ):
            return row, column
        if here in HEADS[arm] or here == "+" or (row, column) in self.things:
            return None
        if arm in (UP, DOWN):
            shifted = ((row, column + shift) for shift in (-1, 1))
            if (beside := next((each for each in shifted if self._accepts(each, arm)), None)) is not None:
                return beside
            if (row, column) in self.wires and self.grid.at(row, column) in LEVEL and here in _ANY_HEAD + UPRIGHT:
                return (row + arm[0], column) if self._accepts((row + arm[0], column), arm) else (row, column)
        return self._past_label(cell, arm)

    def _past_label(self, cell: Cell, arm: Cell) -> Cell | None:
        """The wire beyond a label that interrupts it. Text that an arrow points at is a thing, and no label."""
        if arm in (UP, LEFT):
            return None
        label = None
        for distance in range(1, 4 if arm == DOWN else LONGEST_LABEL):
            ahead = (cell[0] + arm[0] * distance, cell[1] + arm[1] * distance)
            if ahead in self.things or (label and self.words.get(ahead, label) != label and arm == RIGHT):
                break
            if ahead in self.wires:
                if not self._accepts(ahead, arm) or self.grid.at(*ahead) in HEADS[-arm[0], -arm[1]]:
                    break
                if label:
                    self.labels[label] = cell
                return ahead if label or distance == 2 else None
            label = label or self.words.get(ahead)
        return None

    def _end(self, cell: Cell, arm: Cell) -> tuple[str, Cell, bool] | None:
        """The thing that a loose arm touches, and whether the wire points at it."""
        here = self.grid.at(*cell)
        for distance in range(1, 3 if arm in (UP, DOWN) else 5):
            row, column = cell[0] + arm[0] * distance, cell[1] + arm[1] * distance
            shifts = (0, -1, 1, -2, 2) if arm in (UP, DOWN) and here != "+" else (0,)
            for ahead in ((row, column + shift) for shift in shifts):
                thing = self.things.get(ahead) or self.words.get(ahead)
                if thing and (here != "+" or distance == 1):
                    on_border = any(self.grid.at(row, column + shift) in HEADS[arm] for shift in shifts[:3])
                    return thing, cell, here in HEADS[arm] or (on_border and ahead in self.things)
            if (row, column) in self.wires:
                break
        return None
