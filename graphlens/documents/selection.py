"""Which files are documents, and which of those describe an architecture. This is all that a guide costs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from graphlens.documents.language.lexicon import lexicon
from graphlens.project.files import File, Project
from graphlens.project.patterns import Patterns

PROSE = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".asciidoc")
DIAGRAMS = (".mmd", ".mermaid", ".puml", ".plantuml", ".pu", ".iuml", ".wsd", ".dot", ".gv")
LARGEST_FILE = 2_000_000
#: In a project with no more files than this, each document is worth reading whatever it is called.
FEW = 4
_HEADING = re.compile(r"\n(?:#{1,3} +(.{1,80})(?=\n)|(\w.{0,80})\n[=-]{3,}(?=\n))")
_DIAGRAM = re.compile(r"```mermaid\s{1,9}(?:graph|flowchart|sequence|C4)|@startuml|[─═][►▶>]|│ {0,80}\n[ │]{0,80}▼")


class Chosen(NamedTuple):
    file: File
    text: str
    #: Whether all of it is about the design, where a README has a section or two that are.
    is_whole: bool


def genres(name: str) -> set[str]:
    words = lexicon("genres")
    found = (each for each in words.concepts_in(name) if not each.endswith("_ALONE") or words.is_all(name, each))
    return {each.removesuffix("_ALONE") for each in found}


def _is_document(file: File, project: Project) -> bool:
    if file.name in project.taken:
        return False
    if file.named or file.suffix in PROSE or file.suffix in DIAGRAMS:
        return True
    is_design = file.suffix == ".txt" and "ARCHITECTURE" in genres(file.path.stem)
    return is_design or (file.suffix == ".txt" and len(project.files) == 1)


def _text(file: File, project: Project) -> str | None:
    """The file's text. One that cannot be had is reported, if its name says that it is a document."""
    try:
        if file.path.stat().st_size > LARGEST_FILE:
            problem = f"a document of more than {LARGEST_FILE // 1_000_000} MB"
        elif "\0" in (text := file.path.read_text(encoding="utf-8-sig", errors="replace")):
            problem = "not UTF-8 text; save it as UTF-8"
        else:
            return text
    except OSError as error:
        problem = error.strerror or "cannot be read"
    if file.suffix in (*PROSE, *DIAGRAMS, ".txt"):
        is_design = file.named or file.suffix in DIAGRAMS or "ARCHITECTURE" in genres(file.path.stem)
        (partial(project.gap, input="documents") if is_design else project.unread)(file, problem)
    return None


def _choose(file: File, project: Project, is_asked: bool) -> Chosen | None:
    """Judge by the name first, and then by the headings and pictures."""
    path = PurePosixPath(file.inner)
    own, folders = genres(path.stem), {genre for folder in path.parts[:-1] for genre in genres(folder)}
    is_other = "OTHER_GENRE" in own or ("OTHER_GENRE" in folders and "ARCHITECTURE" not in own)
    if (is_other and not is_asked) or (text := _text(file, project)) is None:
        return None
    if is_asked or "ARCHITECTURE" in own | folders or file.suffix in DIAGRAMS:
        return Chosen(file, text, is_whole=True)
    return _by_content(file, text, is_among_few=len(project.files) <= FEW)


def _by_content(file: File, text: str, *, is_among_few: bool) -> Chosen | None:
    titles = [genres(one or other) for one, other in _HEADING.findall(f"\n{text}\n")[:200]]
    if titles and "OTHER_GENRE" in titles[0] and "ARCHITECTURE" not in titles[0]:
        return None
    is_guide = any("GUIDE" in title for title in titles)
    has_section = any("ARCHITECTURE_SECTION" in title for title in titles)
    is_readme = file.path.stem.lower().startswith("readme")
    if not is_guide and (is_among_few or (not is_readme and _DIAGRAM.search(text))):
        return Chosen(file, text, is_whole=True)
    return Chosen(file, text, is_whole=not is_readme and "ARCHITECTURE_SECTION" in titles[0]) if has_section else None


def choose_documents(project: Project) -> Iterator[Chosen]:
    """The files that may describe an architecture. Other documents count as read, and give nothing."""
    included = Patterns(project.settings.documents.include)
    passed_over = 0
    documents = [file for file in project.files if _is_document(file, project)]
    for file in documents:
        unread = len(project.coverage.unread)
        if chosen := _choose(file, project, file.named or included.match(file.inner)):
            yield chosen
        elif not file.named and len(project.coverage.unread) == unread:
            project.take(file)
            passed_over += 1
    if passed_over == len(documents) > 0 and not project.coverage.followed:
        project.coverage.notes.append("No document here describes an architecture. To have one read, name its file.")
