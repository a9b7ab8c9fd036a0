"""Box art as a grid of cells, and the rectangles drawn on it. Sides may miss their corners by a few columns."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, field

from graphlens.documents.model import Line

SLACK = (0, -1, 1, -2, 2, -3, 3)
TOP_LEFT, TOP_RIGHT, BOTTOM_LEFT, BOTTOM_RIGHT = "┌╔╭┏╒╓+.", "┐╗╮┓╕╖+.", "└╚╰┗╘╙+'", "┘╝╯┛╛╜+'"
UPRIGHT = "│║┃┆┊╎|"
LEVEL = "─═━┄┈╌-="
HEADS = "◄◀►▶<>"
SIDE = UPRIGHT + "├┤╠╣╟╢┣┫┼╬+" + HEADS
_TOP_LEFT = re.compile(f"[{TOP_LEFT}](?=[{re.escape(LEVEL)}▼┴])")


class Grid:
    def __init__(self, lines: list[Line]) -> None:
        self.numbers = [line.number for line in lines]
        self.rows = [_in_columns(line.text) for line in lines]

    def at(self, row: int, column: int) -> str:
        return self.rows[row][column] if 0 <= row < len(self.rows) and 0 <= column < len(self.rows[row]) else " "

    def near(self, row: int, column: int, wanted: str) -> int | None:
        """The column nearest to `column` that holds one of the wanted characters. An arrowhead is the last resort."""
        found = [column + shift for shift in SLACK if self.at(row, column + shift) in wanted]
        lines = (each for each in found if abs(each - column) <= 1 and self.at(row, each) not in HEADS)
        return next(lines, found[0]) if found else None


def _in_columns(text: str) -> str:
    """The text with one character to a column: a wide one is padded, and one with no width goes."""
    if text.isascii():
        return text.expandtabs(4)
    return "".join(
        character + "\0" if unicodedata.east_asian_width(character) in "WF" else character
        for character in text.expandtabs(4)
        if unicodedata.category(character) not in ("Mn", "Cf")
    )


@dataclass(slots=True, eq=False)
class Rectangle:
    top: int
    #: The columns of the left and the right side, for each row from the top border to the bottom one.
    sides: list[tuple[int, int]]
    parent: Rectangle | None = None
    children: list[Rectangle] = field(default_factory=list)

    @property
    def bottom(self) -> int:
        return self.top + len(self.sides) - 1

    def inside(self, grid: Grid, row: int) -> str:
        left, right = self.sides[row - self.top]
        return grid.rows[row][left + 1 : right].replace("\0", "")


def find_rectangles(grid: Grid) -> list[Rectangle]:
    """Every closed rectangle, outer ones before those that they hold."""
    found: list[Rectangle] = []
    around: list[Rectangle] = []
    traced: set[tuple[int, int]] = set()
    for row, text in enumerate(grid.rows):
        around = [each for each in around if each.bottom > row]
        for corner in _TOP_LEFT.finditer(text):
            left = corner.start()
            if (row, left) in traced or any(
                abs(each.sides[row - each.top][0] - left) <= (grid.at(row, left) == "+") for each in around
            ):
                continue
            if rectangle := _trace(grid, row, left, traced):
                holders = (each for each in reversed(around) if _holds(each, row, left))
                rectangle.parent = next(holders, None)
                if rectangle.parent:
                    rectangle.parent.children.append(rectangle)
                found.append(rectangle)
                around.append(rectangle)
    return found


def _holds(rectangle: Rectangle, row: int, column: int) -> bool:
    left, right = rectangle.sides[row - rectangle.top]
    return rectangle.top < row and left < column < right


def _trace(grid: Grid, top: int, left: int, traced: set[tuple[int, int]]) -> Rectangle | None:
    """The rectangle with this corner. The cells of its left side join `traced`, so that no side is followed twice."""
    right = _top_right(grid, top, left)
    if right is None:
        return None
    sides = [(left, right)]
    for row in range(top + 1, len(grid.rows)):
        start = grid.near(row, left, SIDE + BOTTOM_LEFT[:-1] + ("'" if grid.at(top, left) == "." else ""))
        if start is None:
            return None
        is_border = grid.at(row, start) in BOTTOM_LEFT and grid.at(row, start + 1) in LEVEL + "┬▲"
        end = grid.near(row, right + start - left, BOTTOM_RIGHT if is_border else SIDE)
        end = end if end is not None else grid.near(row, right, BOTTOM_RIGHT if is_border else SIDE)
        if is_border and (end is None or len(sides) == 1):
            return None
        sides.append((start, right if end is None or end <= start else end))
        if is_border and not _goes_on(grid, row, *sides[-1]):
            return None if _is_fan(grid, top, sides) else Rectangle(top, sides)
        traced.add((row, start))
    return None


def _is_fan(grid: Grid, top: int, sides: list[tuple[int, int]]) -> bool:
    """Whether ASCII wires that branch out to a row of boxes only look like an empty box."""
    inner = (grid.rows[row][left:right] for row, (left, right) in enumerate(sides[1:-1], top + 1))
    return grid.at(top, sides[0][0]) == "+" and not any(re.search(r"\w", text) for text in inner)


def _goes_on(grid: Grid, row: int, left: int, right: int) -> bool:
    """Whether a `+---+` line divides its box instead of closing it."""
    return grid.at(row, left) == "+" and grid.at(row + 1, left) == grid.at(row + 1, right) == "|"


def _top_right(grid: Grid, row: int, left: int) -> int | None:
    text = grid.rows[row]
    for column in range(left + 2, len(text)):
        if text[column] in TOP_RIGHT and text[column - 1] in LEVEL + "▼┴":
            if text[column] not in "+." or grid.at(row, column + 1) not in LEVEL or grid.at(row + 1, column) == "|":
                return column
        elif text[column] in TOP_LEFT[:-2] + UPRIGHT:
            break
    return None
