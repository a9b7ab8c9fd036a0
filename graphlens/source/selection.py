"""Tells a project's own source from its tests, backups and build output, by name alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from graphlens.project.files import File

TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")
PYTHON = (".py",)

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?:(?:unit|integration|e2e|smoke|functional|acceptance|load)[-_]?)?tests?|test[-_]?(?:data|utils)"
    r"|specs?|e2e|cypress|__(?:tests?|mocks|fixtures)__)(?:/|$)"
)
_TEST_NAME = re.compile(r"^(?:tests?|conftest)$|^test[-_.]|[-_.]tests?$|\.(?:spec|e2e|e2e-spec|test-d|bench|stories)$")
_SOURCE_FOLDER = re.compile(r"(?:^|/)src(?:/|$)")
_BUILD_FOLDER = re.compile(r"(?:(?:^|/)(?:dist|build|out|lib|_?esm|_?cjs))+(?:/|$)")
_SURE_BUILD_FOLDER = re.compile(r"(?:^|/)(?:dist|build)(?:/|$)")
_BUNDLE_NAME = re.compile(r"[.-](?:min|bundle|umd|chunk)$")
_COPY = r"(?:bak|backups?|old|orig|original|copy|archived?|deprecated)"
_COPY_FOLDER = re.compile(rf"(?:^|/|[-_. ]+)[_.]*{_COPY}[-_. \d]*(?=/|$)")
_COPY_NAME = re.compile(rf"(.+?)(?:[-_. ]+{_COPY}[-_. \d]*| \(\d+\))")


@dataclass(slots=True)
class Selection:
    source: list[File] = field(default_factory=list)
    tests: list[File] = field(default_factory=list)
    backups: list[File] = field(default_factory=list)
    bundles: list[File] = field(default_factory=list)


class _Name(NamedTuple):
    folder: str
    stem: str
    suffix: str


def select(files: Iterable[File]) -> Selection:
    """A file that the user named is source, whatever it is called. Declarations and build output are passed over."""
    selection, found = Selection(), list[tuple[File, _Name]]()
    for file in files:
        folder, _, base = file.inner.lower().rpartition("/")
        stem, dot, ending = base.rpartition(".")
        name = _Name(folder, stem, dot + ending)
        if name.suffix in JAVASCRIPT + PYTHON or (name.suffix in TYPESCRIPT and not stem.endswith(".d")):
            found.append((file, name))
    twins = _Twins([name for _, name in found])
    for file, name in found:
        if file.named:
            selection.source.append(file)
        elif twins.is_built(name):
            continue
        elif _TEST_FOLDER.search(name.folder) or _TEST_NAME.search(name.stem):
            selection.tests.append(file)
        elif name.suffix in JAVASCRIPT and _BUNDLE_NAME.search(name.stem):
            selection.bundles.append(file)
        else:
            (selection.backups if twins.is_backup(name) else selection.source).append(file)
    return selection


class _Twins:
    """A name alone never makes a file a copy: what it is a copy of must be there too."""

    def __init__(self, names: list[_Name]) -> None:
        self._names = set(names)
        #: Each path as it would be without `src`.
        self._sources = {_Name(_without(_SOURCE_FOLDER, folder), stem, suffix) for folder, stem, suffix in names}

    def is_backup(self, name: _Name) -> bool:
        copied = _COPY_NAME.fullmatch(name.stem)
        if copied and name._replace(stem=copied[1]) in self._names:
            return True
        home, marks = _COPY_FOLDER.subn("", name.folder, 1)
        twin = _Name(_without(_SOURCE_FOLDER, home), copied[1] if copied else name.stem, name.suffix)
        return bool(marks) and twin in self._sources

    def is_built(self, name: _Name) -> bool:
        if name.suffix in TYPESCRIPT:
            return False
        folder, stem, suffix = name
        typed = TYPESCRIPT if suffix in JAVASCRIPT else ()
        if any((folder, stem, each) in self._names for each in typed):
            return True
        if not _BUILD_FOLDER.search(folder):
            return False
        home = _without(_SOURCE_FOLDER, _without(_BUILD_FOLDER, folder))
        may_be_source = not _SURE_BUILD_FOLDER.search(folder)
        return any((home, stem, each) in self._sources for each in (typed if may_be_source else (*typed, suffix)))


def _without(pattern: re.Pattern[str], folder: str) -> str:
    """The path with the first folders that match taken out."""
    return pattern.sub("/", folder, 1).strip("/")
