"""What a document holds once its notation is gone: passages of text, boxes and arrows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Form = Literal["heading", "prose", "item", "row", "label", "code"]


class Line(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Section:
    """A heading and what stands under it."""

    title: str
    line: int
    parent: Section | None = None

    def outwards(self) -> Iterator[Section]:
        section: Section | None = self
        while section:
            yield section
            section = section.parent


@dataclass(slots=True)
class Passage:
    """A paragraph, list item, table row or diagram label. A newline in the text is one in the file."""

    text: str
    line: int
    form: Form
    section: Section
    #: The first line of the paragraph, list, table or diagram that it is part of.
    block: int
    #: The text that introduces it, nearest first: the item above a nested one, the line before a list, a branch.
    leads: tuple[str, ...] = ()
    #: Its place among numbered steps or the messages of a sequence diagram.
    step: int | None = None
    #: Whether its box is ticked, where it has one.
    ticked: bool | None = None
    #: It guides the reader, and is no part of the design. A safeguard that it mentions still counts.
    aside: bool = False
    #: The words in bold or code type with which it starts.
    term: str = ""
    #: In a table: each column's header and this row's cell.
    cells: tuple[tuple[str, str], ...] = ()
    #: In a diagram: the names of the box that it is written in, or of its arrow's two ends.
    ends: tuple[str, ...] = ()

    @property
    def procedure(self) -> int:
        """The first line of the text within which earlier sentences tell of earlier steps."""
        return self.line if self.step is None else self.block


@dataclass(slots=True)
class Box:
    name: str
    line: int
    aliases: list[str] = field(default_factory=list)
    #: Drawn as a database or a queue.
    stores: bool = False
    #: The title of the frame around it.
    group: str = ""
    #: Bare text, which is a component only if it looks like one or is known as one.
    tentative: bool = False


@dataclass(frozen=True, slots=True)
class Arrow:
    start: str
    end: str
    line: int
    label: str = ""
    #: The answer to an earlier message of a sequence diagram.
    reply: bool = False


@dataclass(frozen=True, slots=True)
class Remark:
    """Text in a diagram, about the boxes with these ids."""

    text: str
    line: int
    ends: tuple[str, ...] = ()
    #: In a sequence diagram: the branches around it, innermost first. None where order means nothing.
    branches: tuple[str, ...] | None = None


@dataclass(slots=True)
class Sketch:
    """One diagram. Its boxes are filed by an id that means nothing outside it."""

    boxes: dict[str, Box] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    #: Lines that were not understood, each with the reason.
    unread: list[Line] = field(default_factory=list)
    kind: Literal["flow", "sequence", "states"] = "flow"

    def box(self, key: str, line: int, group: str = "") -> Box:
        """The box with this id, which is its name until it is given a label."""
        return self.boxes.setdefault(key, Box(key, line, group=group))

    def connect(self, start: str, end: str, line: int, label: str = "") -> None:
        self.box(start, line)
        self.box(end, line)
        self.arrows.append(Arrow(start, end, line, label))
        if label:
            self.remarks.append(Remark(label, line, (start, end)))

    def skip(self, line: Line, notation: str) -> None:
        self.unread.append(Line(line.number, f"a {notation} line that was not understood"))


@dataclass(slots=True, eq=False)
class Document:
    file: str
    passages: list[Passage] = field(default_factory=list)
    sketches: list[tuple[Sketch, Section]] = field(default_factory=list)
    #: The lines that show a picture.
    images: list[int] = field(default_factory=list)

    def draw(self, sketch: Sketch, section: Section, line: int) -> None:
        """Add a diagram, and its text as passages."""
        self.sketches.append((sketch, section))
        for step, remark in enumerate(sketch.remarks):
            self.passages.append(
                Passage(
                    remark.text,
                    remark.line,
                    "label",
                    section,
                    line,
                    leads=remark.branches or (),
                    step=None if remark.branches is None else step,
                    ends=tuple(sketch.boxes[end].name for end in remark.ends if end in sketch.boxes),
                )
            )
