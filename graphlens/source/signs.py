"""Whether a file that was not analysed may lie on the order path, to judge from its bare text."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from graphlens.resources import ONTOLOGIES

#: A file is searched this far. It is far more than anyone writes by hand.
LARGEST_SEARCHED = 64_000_000
#: A sign lies within this many characters of its noun.
_REACH = 80
_IMPORT = re.compile(
    r"""^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import\b(.*)|import[ \t]+([\w., ]+)$)"""
    r"""|(?:\bfrom|\brequire\(|\bimport\(?)\s*["']([^"'\n]+)["']""",
    re.MULTILINE,
)


class Sign(NamedTuple):
    line: int
    words: str


@cache
def _table() -> dict[str, str]:
    table = tomllib.loads((ONTOLOGIES / "source" / "order_path.toml").read_text(encoding="utf-8"))
    return table | {"signs": "|".join(table["signs"])}


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(_table()[name].split())


def has(text: str, trait: str) -> bool:
    """Whether source has what only a `test`, or only a `program`, has."""
    return re.search(_table()[trait], text, re.MULTILINE) is not None


def text_of(path: Path) -> str:
    """Empty where the file cannot be read. Dropping zero bytes makes the names in UTF-16 legible."""
    try:
        with path.open("rb") as stream:
            return stream.read(LARGEST_SEARCHED).replace(b"\0", b"").decode("utf-8-sig", "replace")
    except OSError:
        return ""


def signs_in(text: str) -> Iterator[Sign]:
    """The names and routes that place or cancel an order or move money, in order. Comment lines do not count."""
    lowered = text.encode("ascii", "replace").lower().decode()  # of the same length, which str.lower() need not keep
    pattern, end, line, counted = re.compile(_table()["signs"]), 0, 1, 0
    for at in sorted(found.start() for noun in listed("nouns") for found in re.finditer(noun, lowered)):
        start = max(at - _REACH, end)
        start = max(start, lowered.rfind("\n", start, at) + 1)
        if at >= end and (found := pattern.search(lowered, start, at + _REACH)):
            end = found.end()
            line, counted = line + lowered.count("\n", counted, found.start()), found.start()
            if not lowered[start:at].lstrip().startswith(("# ", "// ", "* ", "/*")):
                yield Sign(line, text[found.start() : end].strip(".( \t\n"))


def first_sign(text: str) -> Sign | None:
    return next(signs_in(text), None)


def imports_in(text: str) -> set[str]:
    """What source in Python, JavaScript or TypeScript seems to import. `from a import b` gives `a` and `a.b`."""
    found: set[str] = set()
    for package, names, modules, specifier in _IMPORT.findall(text):
        found.update([package, specifier], (f"{package}.{name}" for name in re.findall(r"\w+", names)))
        found.update(each.split()[0] for each in modules.split(",") if each.strip())
    return found - {""}
