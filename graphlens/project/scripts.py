"""Source that is kept inside another file: a component's scripts, a notebook's cells, a script with no ending.

Each is given as text in which the code keeps the line that it has in the file, and every other line is blank.
"""

from __future__ import annotations

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

import msgspec

COMPONENTS = (".vue", ".svelte")
NOTEBOOK = ".ipynb"
_INTERPRETERS = {
    ".py": r"(?:python|pypy)[\d.]*|uv",
    ".ts": r"tsx|ts-node[\w-]*|deno|bun|typescript",
    ".js": r"node|nodejs|javascript|zx",
    ".sh": r"(?:ba|z|da|k)?sh|perl|ruby|php",
}
#: The cells under these hold Python. Any other `%%` cell holds another language.
_RUNS_ITS_BODY = ("%%time", "%%capture", "%%prun")
_MAGIC = re.compile(r"^(\s*)(?:([\w, ]+=\s*)[!%]|!(?!=)|%[A-Za-z%]+(?![\w(.\[])|\?).*|^[\w.]+\?+\s*$")


class Script(NamedTuple):
    text: str
    #: The ending that a file of this language has.
    suffix: str


def language_named(words: str) -> str:
    """The ending for the interpreter that a shebang or a kernel names, or "" for none that is known."""
    return next((suffix for suffix, name in _INTERPRETERS.items() if re.search(rf"\b(?:{name})\b", words.lower())), "")


def shebang_language(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            first = stream.readline(200)
    except OSError:
        return ""
    return language_named(first.decode(errors="replace")) if first.startswith(b"#!") else ""


def script_in(text: str, suffix: str) -> Script:
    """The source in a file with this ending. Raises ValueError where a notebook is damaged."""
    if suffix in COMPONENTS:
        return _Component(text).script()
    if suffix == NOTEBOOK:
        return _notebook(text)
    if not suffix:
        return Script(text, language_named(text.partition("\n")[0]))
    return Script(text, ".py" if suffix == ".pyw" else suffix)


class _Component(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._lines = [""] * (text.count("\n") + 1)
        self._suffix, self._is_code = ".js", False
        self.feed(text + "</script>")  # or one that is left open would be dropped in silence

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        said = dict(attrs)
        self._is_code = tag == "script" and "json" not in (said.get("type") or "")
        if self._is_code and said.get("lang") in ("ts", "typescript", "tsx"):
            self._suffix = ".tsx" if said["lang"] == "tsx" else ".ts"

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False

    def handle_data(self, data: str) -> None:
        for index, line in enumerate(data.split("\n") if self._is_code else (), self.getpos()[0] - 1):
            self._lines[index] += f";{line}" if self._lines[index] else line

    def script(self) -> Script:
        return Script("\n".join(self._lines), self._suffix)


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Kernel(msgspec.Struct):
    language: str = "python"


class _Metadata(msgspec.Struct):
    kernelspec: _Kernel = msgspec.field(default_factory=_Kernel)


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def _notebook(text: str) -> Script:
    """Where the file does not give each line of code a line of its own, lines are counted through the code cells."""
    notebook = msgspec.json.decode(text.encode(errors="replace"), type=_Notebook)
    suffix = language_named(notebook.metadata.kernelspec.language)
    written = text.split("\n")
    starts = [index + 1 for index, line in enumerate(written) if re.match(r'\s*"source":', line)]
    starts = starts if len(starts) == len(notebook.cells) else [0] * len(notebook.cells)
    placed: list[tuple[int, str]] = []
    keeps_lines = True
    for start, cell in zip(starts, notebook.cells, strict=True):
        code = "".join(cell.source).removesuffix("\n").split("\n")
        is_foreign = code[0].startswith("%%") and not code[0].startswith(_RUNS_ITS_BODY)
        if cell.cell_type == "code" and any(code) and not is_foreign:
            keeps_lines &= list(map(_string_on, written[start : start + len(code)])) == code
            placed += enumerate(map(_without_magic, code) if suffix == ".py" else code, start)
    by_index = dict(placed)
    lines = [by_index.get(index, "") for index in range(len(written))] if keeps_lines else [each for _, each in placed]
    return Script("\n".join(lines), suffix)


def _string_on(line: str) -> str | None:
    try:
        value = json.loads(line.strip().removesuffix(","))
    except ValueError:
        return None
    return value.removesuffix("\n") if isinstance(value, str) else None


def _without_magic(line: str) -> str:
    """`%time call()` keeps its call. Any other command to the kernel or the shell does nothing that we follow."""
    line = re.sub(r"^(\s*)%time\s+", r"\1", line)
    return _MAGIC.sub(lambda found: f"{found[1] or ''}{f'{found[2]}None' if found[2] else 'pass'}", line)
