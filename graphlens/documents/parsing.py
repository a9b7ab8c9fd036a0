"""Reads a chosen file as Markdown, plain text or a diagram, and sets its guidance aside."""

from __future__ import annotations

from graphlens.documents.diagrams import notation, read_diagram
from graphlens.documents.diagrams.labels import split_name
from graphlens.documents.markdown import read_markdown
from graphlens.documents.model import Document, Line, Section
from graphlens.documents.selection import DIAGRAMS, PROSE, Chosen, genres
from graphlens.project.files import Project

LONGEST_LINE = 20_000


def parse(chosen: Chosen, project: Project) -> Document | None:
    """The document in a file, or None where its ending and its content both say that it is something else."""
    file = chosen.file
    texts = chosen.text.split("\n")
    lines = [Line(number, text if len(text) <= LONGEST_LINE else "") for number, text in enumerate(texts, 1)]
    is_diagram = file.suffix not in PROSE and bool(notation(lines))
    if not is_diagram and file.suffix not in (*PROSE, *DIAGRAMS, ".txt", ".text", ""):
        return None
    project.take(file)
    for line, text in zip(lines, texts, strict=True):
        if line.text != text:
            reason = f"a line of more than {LONGEST_LINE:,} characters"
            if ";base64," in text:  # an embedded picture
                project.unread(file, reason, line.number)
            else:
                project.gap(file, reason, line.number, input="documents")
    document = Document(file.name) if is_diagram else read_markdown(file.name, "\n".join(text for _, text in lines))
    if is_diagram and (sketch := read_diagram(lines)):
        document.draw(sketch, Section("", 0), 1)
    aside = {section: _is_aside(section, chosen.is_whole) for section in {each.section for each in document.passages}}
    for passage in document.passages:
        passage.aside = aside[passage.section]
    for number, reason in (line for sketch, _ in document.sketches for line in sketch.unread):
        project.unread(file, reason, number)
    return document


def _is_aside(section: Section, is_whole: bool) -> bool:
    titles = [split_name(each.title)[0] for each in section.outwards() if each.parent and each.parent.line]
    if any("GUIDE" in genres(title) and "ARCHITECTURE" not in genres(title) for title in titles):
        return True
    return not is_whole and not any("ARCHITECTURE_SECTION" in genres(each.title) for each in section.outwards())
