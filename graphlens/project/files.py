"""Finding the files under the paths that the user names."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import rignore

from graphlens.errors import GraphlensError
from graphlens.findings import Coverage, Unread
from graphlens.settings import Settings

NEVER_ENTERED = ("node_modules/", "__pycache__/", "site-packages/", "venv/", "bower_components/")


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    #: As reports show it: relative to the working directory, with forward slashes.
    name: str
    #: The part of the name below the path that the user gave.
    inner: str
    #: Whether the user named this very file, rather than a folder that holds it.
    named: bool

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


@dataclass(slots=True)
class Project:
    """What a reader is given."""

    roots: list[Path]
    files: list[File]
    settings: Settings
    coverage: Coverage
    use_cache: bool = True
    #: Called with a stage's name, the units done and the units in all.
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    #: The names of the files that some reader took.
    taken: set[str] = field(default_factory=set)

    def take(self, file: File) -> None:
        """Count a file as read."""
        if file.name not in self.taken:
            self.taken.add(file.name)
            self.coverage.files += 1

    def unread(self, file: File, reason: str, line: int = 0) -> None:
        self.coverage.unread.append(Unread(file.name, line, reason))


def display_name(path: Path | str) -> str:
    return os.path.relpath(path).replace(os.sep, "/")


def find_project(paths: Sequence[Path], settings: Settings) -> Project:
    coverage = Coverage()
    found: dict[str, File] = {}
    for root in paths:
        if not root.exists():
            raise GraphlensError(f"{root}: no such file or folder")
        if not os.access(root, os.R_OK):
            raise GraphlensError(f"{root}: permission denied")
        if root.is_dir():
            for file in _walk(root, settings, coverage):
                found.setdefault(file.name, file)
        else:
            found[display_name(root)] = File(root.absolute(), display_name(root), root.name, named=True)
    return Project([root.absolute() for root in paths], [found[name] for name in sorted(found)], settings, coverage)


def _walk(root: Path, settings: Settings, coverage: Coverage) -> list[File]:
    top = root.resolve()
    prefix = "" if display_name(root) == "." else display_name(root) + "/"
    files = []
    for path in rignore.walk(top, additional_ignores=[*NEVER_ENTERED, *settings.exclude], require_git=False):
        inner = str(path)[len(str(top)) :].lstrip(os.sep).replace(os.sep, "/")
        if path.is_symlink():
            if not Path(os.path.realpath(path)).is_relative_to(top):
                coverage.unread.append(Unread(prefix + inner, 0, "a link that leads out of the project"))
        elif path.is_file():
            files.append(File(path, prefix + inner, inner, named=False))
    return files
