"""Finding the files under the paths that the user names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import rignore

from graphlens.errors import GraphlensError
from graphlens.findings import Coverage, Gap, Unread
from graphlens.project.patterns import Patterns
from graphlens.project.secrets import mask
from graphlens.settings import Settings

NEVER_ENTERED = frozenset({"node_modules", "__pycache__", "site-packages", "venv", "bower_components"})
#: Stands in the first line of each report that a reader could take for an architecture document.
REPORT_MARK = "written by graphlens"
REPORT_ENDINGS = (".md", ".mmd", ".dot", ".gv")
_UNDECODABLE = re.compile("[\udc80-\udcff]")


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
    #: What a reader worked out beyond its facts, by kind of input, for the joins and the audit to ask.
    studied: dict[str, object] = field(default_factory=dict)

    def take(self, file: File) -> None:
        """Count a file as read."""
        if file.name not in self.taken:
            self.taken.add(file.name)
            self.coverage.files += 1

    def unread(self, file: File, reason: str, line: int = 0) -> None:
        """List what was not read and cannot hide a finding."""
        self.coverage.unread.append(Unread(file.name, line, mask(reason)))

    def gap(self, file: File, reason: str, line: int = 0, declaration: str = "", input: str = "source") -> None:
        """List what was not read and could hide a finding."""
        self.unread(file, reason, line)
        self.coverage.gaps.append(Gap(file.name, line, mask(reason), declaration, input))


def display_name(path: Path | str, start: Path | None = None) -> str:
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:  # on another drive
        return Path(path).absolute().as_posix()


def repository_of(path: Path) -> Path | None:
    """The top of the git checkout that holds an absolute path."""
    return next((folder for folder in (path, *path.parents) if os.path.lexists(folder / ".git")), None)


def find_project(paths: Sequence[Path], settings: Settings) -> Project:
    coverage = Coverage()
    found: dict[Path, File] = {}
    for root in paths:
        _check_readable(root)
        if root.is_dir():
            for file in _walk(root, settings, coverage):
                found.setdefault(file.path, file)
        else:
            name = display_name(root.parent.resolve() / root.name)
            found[root.resolve()] = File(root.absolute(), name, root.name, named=True)
    files = sorted(found.values(), key=lambda file: file.name)
    return Project([root.absolute() for root in paths], files, settings, coverage)


def _check_readable(root: Path) -> None:
    try:
        root.stat()
    except OSError as error:
        cause = "no such file or folder" if isinstance(error, FileNotFoundError) else error.strerror
        raise GraphlensError(f"{root}: {cause}") from error
    if not (root.is_dir() or root.is_file()):
        raise GraphlensError(f"{root}: is a pipe or a device; save it to a file first")
    if not os.access(root, os.R_OK | os.X_OK if root.is_dir() else os.R_OK):
        raise GraphlensError(f"{root}: permission denied")


def _walk(root: Path, settings: Settings, coverage: Coverage) -> Iterator[File]:
    top = root.resolve()
    for path in _entries(top, settings):
        inner, name = _below(top, path), display_name(path)
        if path.is_symlink():  # a target inside the project is read under its own name
            if not Path(os.path.realpath(path)).is_relative_to(top):
                coverage.unread.append(Unread(name, 0, "a link that leads out of the project"))
        elif not os.access(path, os.R_OK | os.X_OK if path.is_dir() else os.R_OK):
            coverage.unread.append(Unread(name, 0, "permission denied"))
        elif path.is_dir():  # the walker drops a name that it cannot decode
            odd = [each for each in path.iterdir() if _UNDECODABLE.search(each.name)]
            coverage.unread += [Unread(display_name(each), 0, "its name is not UTF-8; rename it") for each in odd]
        elif path.is_file() and not _is_report(path):
            yield File(path, name, inner, named=False)


def _entries(top: Path, settings: Settings) -> Iterator[Path]:
    """What lies under a folder and is not hidden, ignored by git or excluded."""
    patterns, home = Patterns(settings.exclude), settings.folder.resolve()

    def left_out(path: Path) -> bool:
        relative = _below(home if path.is_relative_to(home) else top, path) if settings.exclude else ""
        return path.name in NEVER_ENTERED or (bool(relative) and patterns.match(relative + "/" * path.is_dir()))

    in_checkout = repository_of(top) is not None
    walker = rignore.walk(
        top,
        should_exclude_entry=left_out,
        require_git=in_checkout,
        read_parents_ignores=in_checkout,
        read_global_git_ignore=False,  # the same files for everyone
    )
    while True:
        try:
            yield from walker
            return
        except OSError:  # a folder that cannot be listed: it was given already, and is reported from there
            continue


def _below(folder: Path, path: Path) -> str:
    return str(path)[len(str(folder)) :].lstrip(os.sep).replace(os.sep, "/")


def _is_report(path: Path) -> bool:
    if path.suffix not in REPORT_ENDINGS:
        return False
    with path.open("rb") as stream:
        return REPORT_MARK.encode() in stream.readline(80)
