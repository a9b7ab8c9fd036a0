"""PlantUML: component, deployment, sequence, activity, state and C4 diagrams, a line at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator

from graphlens.documents.diagrams.c4 import read_macro
from graphlens.documents.diagrams.labels import name_box
from graphlens.documents.diagrams.sequence import Conversation
from graphlens.documents.diagrams.states import read_states
from graphlens.documents.markup import label_lines
from graphlens.documents.model import Line, Remark, Sketch

_STORES = ("database", "queue", "storage", "collections")
_KINDS = "|".join(_STORES) + (
    "|actor|agent|artifact|boundary|card|cloud|component|control|entity|file|folder|frame|hexagon|interface|node"
    "|package|participant|person|rectangle|stack|usecase|together"
)
_NAME = r'"[^"]+"|\[[^\]]+\]|\([^)]+\)|:[^:]+:|[\w.]*\w'
_DECLARATION = re.compile(
    rf"(?:(?P<kind>{_KINDS})\b\s*|(?=\[))(?P<first>{_NAME})?(?:\s+as\s+(?P<second>{_NAME}))?"
    r"(?:\s*(?:<<[^<>]*>>|#[\w#;:.]+|order \d+))*\s*(?P<opens>\{)?"
)
_ARROW = re.compile(
    rf'(?P<left>{_NAME})\s*(?:"[^"]*"\s*)?(?P<back><\|?<?)?'
    r"(?P<shaft>[-.=~]+(?:\[[^\]]*\][-.=]*)?(?:(?:up|down|left|right|[udlr]|do|le|ri)[-.=]+)?)"
    rf'(?P<head>\|?>>?[xo]?(?=\W)|\|?>>?|[(0)o*x]+(?=\s))?\s*(?:"[^"]*"\s+(?=[\w\[]))?(?P<right>{_NAME})'
    r"\s*(?:[-+*!]{2}\s*)*(?:#\w+\s*)?(?::(?P<label>.*))?"
)
_NOTE = re.compile(r"[rh]?note\b\s*(?:as (?P<id>\w+)|(?:over|\w+ of|\w+)\s*(?P<ends>[^:#]*))?[^:]*(?::(?P<text>.*))?")
_BLOCK_END = re.compile(r"end ?(?:[rh]?note|legend|title|header|footer)")
_ACTION = re.compile(r":(.*);|(?:else ?)?(?:if|while|else|repeat while) ?\((.*?)\).*")
_DECORATION = re.compile(
    r"[@!]|==|\.\.\.|\|\|?|(?:skinparam|title|caption|header|footer|hide|show|scale|autonumber|activate|deactivate"
    r"|destroy|create|return|left to right|top to bottom|allow_?mixing|newpage|sprite|ref|start|stop|end|endif|else"
    r"|endwhile|repeat|fork|detach|partition|autoactivate)"
)
_SEQUENCE = re.compile(r"(?:participant|activate|autonumber|alt|loop|opt|note over)\b")


def _statements(lines: list[Line]) -> Iterator[Line]:
    """The lines without blanks, comments, legends and styles."""
    closer = ""
    for number, raw in lines:
        text = raw.strip()
        if closer:
            closer = "" if closer in text.replace(" ", "") else closer
        elif text.startswith("/'"):
            closer = "" if text.endswith("'/") else "'/"
        elif text.startswith("skinparam") and text.endswith("{"):
            closer = "}"
        elif text.startswith(("legend", "<style>")):
            closer = "endlegend" if text.startswith("legend") else "</style>"
        elif text and not text.startswith("'"):
            yield Line(number, text)


def read_plantuml(lines: list[Line]) -> Sketch:
    statements = list(_statements(lines))
    if any("[*]" in text for _, text in statements):
        return read_states([line for line in statements if line.text[0] not in "@!"], "PlantUML")
    reader = _Reader(is_sequence=_is_sequence(statements))
    for line in statements:
        reader.read(line)
    return reader.finish()


def _is_sequence(lines: list[Line]) -> bool:
    """PlantUML takes a diagram for a sequence unless it declares something that only other kinds have."""
    if any(_SEQUENCE.match(text) for _, text in lines):
        return True
    structural = re.compile(r"\[|(?:component|node|package|rectangle|cloud|frame|folder|interface|Rel\w*)\b")
    return not any(structural.match(text) for _, text in lines)


def _bare(name: str) -> str:
    return name[1:-1] if name[0] in '"[(:' else name


class _Reader:
    def __init__(self, *, is_sequence: bool) -> None:
        self.sketch = Sketch()
        self.conversation = Conversation(self.sketch) if is_sequence else None
        self.groups: list[str] = []
        self.frames: dict[str, str] = {}
        #: The lines of each note that has an id, and of the note being read.
        self.notes: dict[str, list[Line]] = {}
        self.open_note: tuple[str, tuple[str, ...]] | None = None

    def read(self, line: Line) -> None:
        number, text = line
        if self.open_note:
            self._note_line(line, *self.open_note)
        elif note := _NOTE.fullmatch(text):
            ends = tuple(_bare(end.strip()) for end in (note["ends"] or "").split(",") if end.strip())
            if note["text"]:
                self._remark(note["text"], number, ends)
            else:
                self.open_note = (note["id"] or "", ends)
        elif read_macro(self.sketch, line):
            return
        elif text == "}":
            del self.groups[-1:]
        elif arrow := _ARROW.fullmatch(text):
            self._arrow(arrow, number)
        elif declaration := _DECLARATION.fullmatch(text):
            self._declare(declaration, number)
        elif action := _ACTION.fullmatch(text):
            self._remark(action[1] or action[2] or "", number, ())
        elif not (self.conversation and self.conversation.branch(line)) and not _DECORATION.match(text):
            self.sketch.skip(line, "PlantUML")

    def finish(self) -> Sketch:
        for key, title in self.frames.items():
            if key in self.sketch.boxes and self.sketch.boxes[key].name == key:
                self.sketch.boxes[key].name = title
        return self.sketch

    def _note_line(self, line: Line, key: str, ends: tuple[str, ...]) -> None:
        if _BLOCK_END.fullmatch(line.text):
            self.open_note = None
        elif key:
            self.notes.setdefault(key, []).append(line)
        else:
            self._remark(line.text, line.number, ends)

    def _remark(self, text: str, line: int, ends: tuple[str, ...]) -> None:
        text = " ".join(label_lines(text.lstrip("-* ")))
        if self.conversation:
            self.conversation.note(text, line, ends)
        else:
            self.sketch.remarks.append(Remark(text, line, ends))

    def _declare(self, match: re.Match[str], line: int) -> None:
        first, second = match["first"] or '""', match["second"]
        if second and second[0] in '"[':
            first, second = second, first
        key, parts = _bare(second or first), label_lines(_bare(first))
        if match["opens"]:
            self.groups.append(" ".join(parts))
            self.frames[key] = self.groups[-1]
        elif parts:
            box = name_box(self.sketch, key, [Line(line, part) for part in parts], narrow=True)
            box.aliases.append(key)
            box.stores, box.group = match["kind"] in _STORES, " / ".join(self.groups[-3:])

    def _arrow(self, match: re.Match[str], line: int) -> None:
        left, right, label = _bare(match["left"]), _bare(match["right"]), match["label"] or ""
        for note, other in ((left, right), (right, left)):
            if note in self.notes:
                for number, text in self.notes.pop(note):
                    self._remark(text, number, (other,))
                return
        directions = [(left, right)] if match["head"] or not match["back"] else []
        directions += [(right, left)] if match["back"] else []
        for start, end in directions if "hidden" not in match["shaft"] else []:
            if self.conversation:
                self.conversation.message(start, end, label, line, reply=match["shaft"].startswith("--"))
            else:
                self.sketch.connect(start, end, line, " ".join(label_lines(label)))
