"""The files that an executor keeps, and the facts that cite them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from graphlens.audit import stating
from graphlens.audit.knowledge import table
from graphlens.errors import GraphlensError
from graphlens.graph.store import Graph, Node, Place
from graphlens.project.files import Project, display_name
from graphlens.sensitivity.lab_files import LabFile, read_lab_file

LARGEST_TEXT, LARGEST_JSON, MOST_IGNORED = 2_000_000, 200_000_000, 20_000
DATE = re.compile(r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d(?:[T_-]?\d\d[-:]?\d\d(?:[-:]?\d\d)?Z?)?(?!\d)")


class Shelf:
    def __init__(self, project: Project, graph: Graph, folder: Path) -> None:
        self.project = project
        self.graph = graph
        self.folder = folder
        self.cite_place = partial(stating.site, graph)
        self.state = partial(stating.state, graph)
        self._read: dict[Path, LabFile | None] = {}

    @cached_property
    def paths(self) -> list[Path]:
        """The project's files, and those of the two folders that git is often told to ignore."""
        found = {file.path for file in self.project.files}
        for inner in ("research/evidence", "data"):
            below = islice((self.folder / inner).rglob("*"), MOST_IGNORED)
            found.update(path for path in below if self.holds(path) and path.is_file())
        return sorted(found)

    def holds(self, path: Path) -> bool:
        """A link must not pull a file from outside into the report."""
        return path.resolve().is_relative_to(self.folder)

    def named(self, kind: str) -> list[Path]:
        pattern = re.compile(table("records")["files"][kind], re.IGNORECASE)
        return [path for path in self.paths if pattern.fullmatch(path.name)]

    def inner(self, path: Path) -> str:
        return display_name(path, self.folder)

    def cite(self, path: Path, line: int = 1) -> Node:
        return self.cite_place(Place(display_name(path), line))

    def broken(self, path: Path, line: int, cause: str) -> None:
        self.state("BrokenRecord", self.cite(path, line), text=cause)

    def lines(self, path: Path) -> list[str]:
        try:
            if path.stat().st_size > LARGEST_TEXT:
                self.broken(path, 1, f"it is over {LARGEST_TEXT:,} bytes")
                return []
            return path.read_text("utf-8-sig", "replace").split("\n")
        except OSError as error:
            self.broken(path, 1, error.strerror or "it cannot be read")
            return []

    def structured(self, path: Path) -> LabFile | None:
        """A JSON file's object. One that is broken is stated as such, and gives None."""
        if path not in self._read:
            self._read[path] = None
            try:
                if path.stat().st_size > LARGEST_JSON:
                    raise GraphlensError(f"it is over {LARGEST_JSON:,} bytes")
                file = read_lab_file(path)
                if not isinstance(file.data, dict):
                    raise GraphlensError("it holds no JSON object")
                self._read[path] = file
            except GraphlensError as error:
                line, cause = _line_and_cause(str(error).removeprefix(display_name(path)))
                self.broken(path, line, cause)
        return self._read[path]


def _line_and_cause(message: str) -> tuple[int, str]:
    found = re.match(r"(?::(\d+))?:? *(.*)", message)
    assert found
    return int(found[1] or 1), found[2]


def prose(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The numbered lines of a Markdown file, without its fenced code and its comments."""
    text = re.sub(r"<!--.*?(?:-->|\Z)", lambda hidden: "\n" * hidden[0].count("\n"), "\n".join(lines), flags=re.DOTALL)
    fenced = False
    for number, line in enumerate(text.split("\n"), 1):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        fenced ^= is_fence
        if not (fenced or is_fence):
            yield number, line.rstrip()


def sections(lines: list[str]) -> Iterator[tuple[int, list[str], str]]:
    """The numbered lines of prose, each with the headings that it stands under."""
    headings: list[tuple[int, str]] = []
    for number, line in prose(lines):
        if heading := re.match(r"(#{1,6}) +(.*)", line):
            headings = [*(each for each in headings if each[0] < len(heading[1])), (len(heading[1]), heading[2])]
        yield number, [title for _, title in headings], line
