"""Reads Markdown and plain text into passages and diagrams, with their line numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from graphlens.documents.diagrams import bare_diagrams, read_diagram
from graphlens.documents.markup import leading_term, plain, shows_image
from graphlens.documents.model import Document, Form, Line, Passage, Section

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

TEXT_FENCES = ("", "text", "txt", "plain", "plaintext", "ascii", "none")
COMMAND_FENCES = ("bash", "sh", "shell", "console", "zsh", "powershell", "bat", "cmd", "diff", "dockerfile", "promql")
_TASK = re.compile(r"\[?([ xX](?=\])|✅)\]? +")
_NUMBERED = re.compile(r"\W*(?:step +)?(\d{1,2})[.):] ", re.IGNORECASE)
_FILE_TREE = re.compile(r"[├└]─+ ?[\w.-]+(?:/|\.[a-z]{1,4}\b)|^[\w./-]+/\s*$")
_HIDDEN = re.compile(r"\A---\n[\w-]+:.*\n(?:.*\n){0,500}?---\n|<!--[^<]{0,5000}?-->")
_OTHER_HEADING = re.compile(r"(=+) \S.*|(?:\d+(?:\.\d+)*\.? +)?[A-Z][A-Z &/-]{3,50}|.{3,60}\n[~^]{3,}")
_BULLET = re.compile(r"^( {0,3})[•◦▪] ", re.MULTILINE)


def _unwrapped(lines: list[str]) -> list[str]:
    """The lines without a fence of Markdown that is never closed, as where a whole page was pasted in one."""
    fences = [index for index, line in enumerate(lines) if line.startswith("```")]
    is_wrapped = len(fences) % 2 and lines[fences[0]].strip() in ("```md", "```markdown")
    return [*lines[: fences[0]], "", *lines[fences[0] + 1 :]] if is_wrapped else lines


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Inline markup is stripped by `plain`, which keeps the line breaks that markdown-it's inline pass loses.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])


@dataclass(slots=True)
class _List:
    line: int
    ordered: bool
    leads: tuple[str, ...]
    #: The text of the item being read.
    item: str = ""


class _Reader:
    def __init__(self, file: str, text: str) -> None:
        self.document = Document(file)
        text = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), text)
        self.lines = _unwrapped(_BULLET.sub(r"\1- ", text).split("\n"))
        self.open_sections = [(0, Section("", 0))]
        self.lists: list[_List] = []
        self.introduction = ""
        self.bare = bare_diagrams(self.lines)
        for diagram in self.bare:
            for line in diagram:
                self.lines[line.number - 1] = ""
        self.bare.reverse()

    @property
    def section(self) -> Section:
        return self.open_sections[-1][1]

    @property
    def leads(self) -> tuple[str, ...]:
        above = [each.item for each in reversed(self.lists) if each.item]
        return (*above, *(self.lists[0].leads if self.lists else filter(None, [self.introduction])))

    def read(self) -> Document:
        tokens = _parser().parse("\n".join(self.lines))
        for index, token in enumerate(tokens):
            line = token.map[0] + 1 if token.map else 0
            self._bare_diagrams_before(line)
            match token.type:
                case "heading_open":
                    self._heading(tokens[index + 1].content, int(token.tag[1]), line)
                case "paragraph_open":
                    self._paragraph(tokens[index + 1].content, line)
                case "bullet_list_open" | "ordered_list_open":
                    self.lists.append(_List(line, token.type == "ordered_list_open", self.leads))
                case "bullet_list_close" | "ordered_list_close":
                    self.lists.pop()
                    self.introduction = ""
                case "list_item_open":
                    self.lists[-1].item = ""
                case "table_open":
                    self._table(tokens, index, line)
                case "fence" | "code_block":
                    first = line + 1 if token.type == "fence" else line
                    body = [Line(first + offset, text) for offset, text in enumerate(token.content.split("\n")[:-1])]
                    self._block(body, "".join(re.findall(r"\w+", token.info.lower())[:1]))
        self._bare_diagrams_before(len(self.lines) + 1)
        return self.document

    def _bare_diagrams_before(self, line: int) -> None:
        while self.bare and self.bare[-1][0].number < line:
            self._block(self.bare.pop(), "")

    def _heading(self, text: str, level: int, line: int) -> None:
        while self.open_sections[-1][0] >= level:
            self.open_sections.pop()
        title = " ".join(plain(text).split())
        self.open_sections.append((level, Section(title, line, self.section)))
        self.introduction = ""
        self.document.passages.append(Passage(title, line, "heading", self.section, line))

    def _paragraph(self, source: str, line: int) -> None:
        if shows_image(source):
            self.document.images.append(line)
        if not self.lists and (heading := _OTHER_HEADING.fullmatch(source)):
            self._heading(source.split("\n")[0].lstrip("= "), len(heading[1] or "=="), line)
            return
        task = _TASK.match(source)
        source = source[task.end() :] if task else source
        passage = Passage(plain(source), line, "prose", self.section, line, term=leading_term(source))
        if self.lists:
            passage.form, passage.block, passage.leads = "item", self.lists[0].line, self.leads
            passage.step = line if any(each.ordered for each in self.lists) else None
            passage.ticked = task[1] != " " if task else None
            self.lists[-1].item = self.lists[-1].item or passage.text
        else:
            last = passage.text.strip().rsplit("\n", 1)[-1].rsplit(". ", 1)[-1]
            self.introduction = last
        self.document.passages.append(passage)

    def _table(self, tokens: list[Token], index: int, block: int) -> None:
        rows: list[tuple[int, list[str]]] = []
        while (token := tokens[index]).type != "table_close":
            if token.type == "tr_open" and token.map:
                rows.append((token.map[0] + 1, []))
            elif token.type == "inline":
                rows[-1][1].append(plain(token.content.replace("✅", "yes ").replace("❌", "no ")).strip())
            index += 1
        headers = rows[0][1]
        numbered = headers[0].lower() in ("step", "order", "phase", "seq")
        for line, row in rows[1:]:
            cells = tuple(zip(headers, row, strict=False))
            text = " | ".join(filter(None, row))
            step = line if numbered or row[0].isdigit() else None
            self.document.passages.append(
                Passage(text, line, "row", self.section, block, self.leads, step=step, cells=cells)
            )
        self.introduction = ""

    def _block(self, lines: list[Line], language: str) -> None:
        if not lines or language in COMMAND_FENCES:
            return
        is_text = language in TEXT_FENCES
        if is_text and sum(bool(_FILE_TREE.search(line.text)) for line in lines) > len(lines) / 4:
            return
        if sketch := read_diagram(lines, "" if is_text else language):
            self.document.draw(sketch, self.section, lines[0].number)
            return
        for number, text in lines:
            if text.strip():
                is_code = not is_text or re.search(r"[{};]\s*$|\w\(.*\)|\w ?= ?\S", text)
                form: Form = "code" if is_code else "item"
                step = number if _NUMBERED.match(text) else None
                self.document.passages.append(
                    Passage(text.strip(), number, form, self.section, lines[0].number, self.leads, step)
                )


def read_markdown(file: str, text: str) -> Document:
    return _Reader(file, text).read()
