"""Finds the class, module or folder that a document's name stands for."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from graphlens.resources import ONTOLOGIES

if TYPE_CHECKING:
    from graphlens.source.modules import Module

#: A name that more files than this answer to points at none of them.
MOST_NAMESAKES = 3
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SOURCE_FILE = re.compile(r"(?<![\w/.-])[\w/.-]{1,120}\.(?:py|[cm]?[jt]sx?)\b")
_IDENTIFIER = re.compile(r"\b(?:_?[a-z][a-z\d]*(?:_[a-z\d]+)+|[A-Za-z]+?[a-z][A-Z][a-z]\w*)\b")


class Part(NamedTuple):
    module: Module
    #: One class of the module, or "" for all of it.
    class_name: str = ""


class Match(NamedTuple):
    parts: list[Part]
    #: Whether another project is unlikely to have this name as well.
    is_distinctive: bool


@cache
def listed(kind: str) -> frozenset[str]:
    lists = tomllib.loads((ONTOLOGIES / "joins" / "words.toml").read_text(encoding="utf-8"))
    return frozenset(lists[kind].split())


@lru_cache(maxsize=100_000)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in any case style, in lower case and without a plural `s`."""
    found = (word.lower() for word in _WORD.findall(name[:200]))
    return tuple(word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] not in "su" else word for word in found)


def some(names: list[str]) -> str:
    """`a, b, c and 2 more`."""
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _core(name: str) -> str:
    """`Risk Engine`, `RiskManager` and `risk.py` have the same."""
    return "".join(word for word in words(name) if word not in listed("bland"))


def code_names(text: str) -> list[str]:
    """The file names and the identifiers of several words in a text."""
    files = _SOURCE_FILE.findall(text)
    return list(dict.fromkeys([*files, *_IDENTIFIER.findall(_SOURCE_FILE.sub(" ", text))]))


class Names:
    def __init__(self, modules: Iterable[Module]) -> None:
        self._files: dict[str, list[Part]] = {}
        self._exact: dict[str, list[Part]] = {}
        self._cores: dict[str, list[Part]] = {}
        self._functions: dict[str, list[Part]] = {}
        self._folders: dict[str, list[Part]] = {}
        for module in modules:
            path, whole = PurePosixPath(module.name), Part(module)
            self._files.setdefault(path.name, []).append(whole)
            for name, part in [(path.stem, whole), *((each, Part(module, each)) for each in module.outline.classes)]:
                self._exact.setdefault("".join(words(name)), []).append(part)
                self._cores.setdefault(_core(name), []).append(part)
            for name in module.outline.functions:
                self._functions.setdefault(name, []).append(whole)
            for folder in dict.fromkeys(path.parts[-3:-1]):
                self._folders.setdefault("".join(words(folder)), []).append(whole)

    def match(self, name: str) -> Match | None:
        """By its path, its whole name, a function's name, a folder's name, or its name less the bland words."""
        if file := _SOURCE_FILE.search(name):
            tail = "/" + file[0].lstrip("./")
            parts = [
                part for part in self._files.get(tail.rpartition("/")[2], ()) if f"/{part.module.name}".endswith(tail)
            ]
            return _few(parts, len(words(tail)) > 2)
        name = name.partition("(")[0].strip()
        key, core = "".join(words(name)), _core(name)
        if not core or key in listed("everywhere"):
            return None
        is_compound = len(words(name)) > 1
        if found := self._exact.get(key) or self._functions.get(name):
            return _few(found, is_compound)
        if found := self._folders.get(key):
            return Match(found, is_compound)
        return None if core in listed("everywhere") else _few(self._cores.get(core, []), False, most=1)


def _few(parts: list[Part], is_distinctive: bool, most: int = MOST_NAMESAKES) -> Match | None:
    return Match(parts, is_distinctive) if 0 < len({part.module for part in parts}) <= most else None
