"""Mermaid: flowcharts, sequence, state and C4 diagrams, a statement at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator

from graphlens.documents.diagrams.c4 import read_macro
from graphlens.documents.diagrams.labels import name_box
from graphlens.documents.diagrams.sequence import Conversation
from graphlens.documents.diagrams.states import read_states
from graphlens.documents.markup import label_lines
from graphlens.documents.model import Line, Sketch

HEADER = re.compile(
    r"(?:graph|flowchart)(?:-elk)?(?:\s+(?:TB|TD|BT|LR|RL)\b;?|$)|sequenceDiagram|stateDiagram|C4[A-Z]\w+"
)
#: Diagrams of data or of time hold no components, so nothing is lost by leaving them.
_WITHOUT_FLOWS = re.compile(r"erDiagram|classDiagram|gantt|pie|journey|gitGraph|mindmap|timeline|quadrant|xychart")
_DECORATION = re.compile(r"(?:style|classDef|class|linkStyle|click|direction|title|accTitle|accDescr)\b[ :]|[{}]$")

_ID = re.compile(r"\s*(\w+(?:[.-]\w+)*)")
_SHAPE = re.compile(
    r'\s?(?P<open>[\[({]{1,3}[/\\]?|>)\s*"(?P<quoted>[^"]*)"\s*[/\\]?[\])}]{1,3}'
    r"|\s?(?P<square>\[[(\[/\\]?)(?P<in_square>[^\]]*)\]{1,2}"
    r"|\s?\({1,3}\[?(?P<in_round>(?:[^()\]]|\([^()]*\))*)\]?\){1,3}"
    r"|\s?\{{1,2}(?P<in_curly>[^}]*)\}{1,2}|>(?P<in_flag>[^\]]*)\]"
    r"|@\{(?P<fields>[^}]*)\}"
)
_LINK = re.compile(
    r"(?::::[\w-]+)?\s*(?P<back><|[ox](?=[-=]))?"
    r"(?:(?:--|==|-\.)(?![->=.]|[ox]\s)\s*(?P<inline>.+?)\s*(?:-{2,}|={2,}|\.+-)|-{2,}|={2,}|-\.+-|(?P<unseen>~{3,}))"
    r'(?:>|[ox](?=[\s|]))?\s*(?:\|(?P<piped>"[^"]*"|[^|]*)\|)?'
)
_AND = re.compile(r"(?::::[\w-]+)?\s*&")
_END = re.compile(r"(?::::[\w-]+)?\s*(?:;|$|%%.*)")
_SUBGRAPH = re.compile(r"subgraph\s*(?:([\w-]+)\s*\[(.*)\]|(.*))")

_PARTICIPANT = re.compile(r"(?:create\s+)?(?:participant|actor)\s+(.+?)(?:@\{.*\})?(?:\s+as\s+(.+))?")
_MESSAGE = re.compile(r"([^:<>]+?)\s*(?:<<)?(--?)(?:>>|>|x|\))\s*[+-]?\s*([^:]+?)\s*:(.*)")
_NOTE = re.compile(r"note\s+(?:over|left of|right of)\s+([^:]+):(.*)", re.IGNORECASE)
_SEQUENCE_DECORATION = re.compile(r"(?:autonumber|activate|deactivate|destroy|links?|title|acc\w+)\b")
MOST_LINES_A_LABEL = 12
MOST_ARROWS_A_LINK = 400


def statements(lines: list[Line]) -> Iterator[Line]:
    """The lines without blanks, comments and front matter. A quoted label may run over several."""
    in_front_matter = False
    held: list[Line] = []
    for number, raw in lines:
        text = raw.strip()
        if text == "---":
            in_front_matter = not in_front_matter
        elif text and not in_front_matter and not text.startswith("%%"):
            held.append(Line(number, text))
            joined = "<br>".join(each.text for each in held)
            if not re.search(r'[\[({]"', joined) or joined.count('"') % 2 == 0:
                yield Line(held[0].number, joined)
                held.clear()
            elif len(held) > MOST_LINES_A_LABEL:
                yield from held
                held.clear()
    yield from held


def read_mermaid(lines: list[Line]) -> Sketch:
    sketch = Sketch()
    first, *body = list(statements(lines)) or [Line(0, "pie")]
    header = HEADER.match(first.text)
    if not header:
        if not _WITHOUT_FLOWS.match(first.text):
            sketch.unread.append(Line(first.number, "a kind of Mermaid diagram that is not read"))
    elif header[0].startswith("state"):
        return read_states(body, "Mermaid")
    elif header[0].startswith("sequence"):
        _read_sequence(Conversation(sketch), body)
    elif header[0].startswith("C4"):
        for line in body:
            if not read_macro(sketch, line) and not _DECORATION.match(line.text):
                sketch.skip(line, "Mermaid")
    else:
        _Flowchart(sketch).read([Line(first.number, first.text[header.end() :].strip()), *body])
    return sketch


def _read_sequence(conversation: Conversation, lines: list[Line]) -> None:
    sketch = conversation.sketch
    for line in lines:
        if match := _PARTICIPANT.fullmatch(line.text):
            label = label_lines(match[2] or match[1]) or [match[1]]
            name_box(sketch, match[1], [Line(line.number, text) for text in label]).aliases.append(match[1])
        elif match := _NOTE.fullmatch(line.text):
            conversation.note(match[2], line.number, tuple(end.strip() for end in match[1].split(",")))
        elif _SEQUENCE_DECORATION.match(line.text) or conversation.branch(line):
            continue
        elif match := _MESSAGE.fullmatch(line.text):
            conversation.message(match[1], match[3], match[4], line.number, reply=match[2] == "--")
        else:
            sketch.skip(line, "Mermaid")


class _Flowchart:
    def __init__(self, sketch: Sketch) -> None:
        self.sketch = sketch
        self.groups: list[str] = []
        self.titles: dict[str, str] = {}

    def read(self, lines: list[Line]) -> None:
        for line in lines:
            if match := _SUBGRAPH.fullmatch(line.text):
                title = " ".join(label_lines(match[2] or match[3] or ""))
                self.groups.append(title)
                self.titles[match[1] or title] = title
            elif line.text.rstrip(";") == "end":
                del self.groups[-1:]
            elif line.text and not _DECORATION.match(line.text) and not self._statement(line):
                self.sketch.skip(line, "Mermaid")
        for key, title in self.titles.items():
            if key in self.sketch.boxes and title:
                self.sketch.boxes[key].name = title

    def _statement(self, line: Line) -> bool:
        """Read `A & B --> C --> D; E`. A line is used whole or not at all."""
        nodes: list[tuple[str, re.Match[str] | None]] = []
        links: list[tuple[list[str], re.Match[str], list[str]]] = []
        current: list[str] = []
        position = 0
        while position < len(line.text):
            if not (name := _ID.match(line.text, position)):
                return False
            shape = _SHAPE.match(line.text, name.end())
            nodes.append((name[1], shape))
            current.append(name[1])
            position = (shape or name).end()
            if not (joint := _AND.match(line.text, position)):
                previous, current = current, []
                if joint := _LINK.match(line.text, position):
                    links.append((previous, joint, current))
                elif not (joint := _END.match(line.text, position)):
                    return False
            position = joint.end()
        if any(not 0 < len(starts) * len(ends) <= MOST_ARROWS_A_LINK for starts, _, ends in links):
            return False
        for key, shape in nodes:
            self._node(key, shape, line.number)
        for starts, link, ends in links:
            label = " ".join(label_lines(link["piped"] or link["inline"] or ""))
            for start, end in ((start, end) for start in starts for end in ends if not link["unseen"]):
                self.sketch.connect(start, end, line.number, label)
                if link["back"]:
                    self.sketch.connect(end, start, line.number, label)
        return True

    def _node(self, key: str, shape: re.Match[str] | None, line: int) -> None:
        box = self.sketch.box(key, line)
        box.group = box.group or " / ".join(self.groups[-3:])
        if not shape:
            return
        texts = shape.group("quoted", "in_square", "in_round", "in_curly", "in_flag")
        label = next(filter(None, texts), "") or "".join(re.findall(r'label:\s*"([^"]*)"', shape["fields"] or ""))
        opener = shape["open"] or shape["square"] or ""
        if len(shape["square"] or "") == 2:
            label = label.removesuffix(")").rstrip("/\\")
        if key not in box.aliases and (parts := label_lines(label)):
            name_box(self.sketch, key, [Line(line, part) for part in parts]).aliases.append(key)
            box.stores = opener == "[("
            box.tentative = "{" in shape[0][:2] and parts[-1].endswith("?")
