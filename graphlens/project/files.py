"""Finding the files under the paths that the user names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import rignore

from graphlens.errors import GraphlensError
from graphlens.findings import Coverage, Gap, Unread
from graphlens.project.patterns import Patterns, check_patterns
from graphlens.project.secrets import mask
from graphlens.settings import Settings

NEVER_ENTERED = frozenset({"node_modules", "__pycache__", "site-packages", "venv", "bower_components", ".git"})
#: Stands in the first line of each report that a reader could take for an architecture document.
REPORT_MARK = "written by graphlens"
REPORT_ENDINGS = (".md", ".mmd", ".dot", ".gv")
#: So many entries are looked at under each folder that is hidden, or that git ignores.
MOST_HIDDEN = 50_000
#: A cache, a virtual environment or the like, by its name or by what it holds.
_OF_A_TOOL = re.compile(r"\.(?:hg|svn|[tn]ox|\w*cache|next|nuxt|svelte-kit|turbo|yarn|pnpm-store|terraform|history)")
_TOOL_MARKS = frozenset({"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"})
_LEDGER = re.compile(r"\.(?:[ct]sv|jsonl|ndjson|parquet|sqlite3?|db|xlsx?|gz)$")
_SOURCE_OR_LEDGER = re.compile(rf"\.(?:[cm]?[jt]sx?|pyw?|ipynb|vue|svelte|json|log)$|{_LEDGER.pattern}")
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
    #: The files that are hidden or that git ignores, each with which it is. They are read only if source imports them.
    hidden: dict[File, str] = field(default_factory=dict)
    #: For each ledger, what a report may quote of one of its lines.
    quoters: dict[str, Callable[[str], str]] = field(default_factory=dict)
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
    check_patterns(settings)
    project = Project([root.absolute() for root in paths], [], settings, Coverage())
    found: dict[Path, File] = {}
    for root in paths:
        _check_readable(root)
        if root.is_dir():
            for file in _Walk(root, project).files():
                found.setdefault(file.path, file)
        else:
            name = display_name(root.parent.resolve() / root.name)
            found[root.resolve()] = File(root.absolute(), name, root.name, named=True)
    project.files = sorted(found.values(), key=lambda file: file.name)
    project.hidden = {file: why for file, why in project.hidden.items() if file.path not in found}
    return project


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


class _Walk:
    """The files under one folder that the user named."""

    def __init__(self, root: Path, project: Project) -> None:
        self._top, self._project = root.resolve(), project
        self._patterns, self._home = Patterns(project.settings.exclude), project.settings.folder.resolve()
        #: The files that are read under the name of a link to them.
        self._linked: set[Path] = set()

    def files(self) -> Iterator[File]:
        entries = dict.fromkeys(self._entries())
        passed_over = []
        for path in entries:
            if path.is_symlink():
                yield from self._behind(path, entries)
            elif not os.access(path, os.R_OK | os.X_OK if path.is_dir() else os.R_OK):
                self._cannot_look(path, "permission denied")
            elif path.is_dir():
                passed_over += [each for each in path.iterdir() if each not in entries and not self._is_left_out(each)]
            elif path.is_file() and not _is_report(path):
                yield self._file(path)
        for path in sorted(passed_over):
            if _UNDECODABLE.search(path.name):  # the walker drops a name that it cannot decode
                self._cannot_look(path, "its name is not UTF-8; rename it")
            else:
                why = "it is hidden" if path.name.startswith(".") else "git ignores it"
                self._project.hidden |= {
                    self._file(each): why for each in self._under(path) if each not in self._linked
                }

    def _file(self, path: Path) -> File:
        return File(path, display_name(path), _below(self._top, path), named=False)

    def _behind(self, link: Path, entries: Collection[Path]) -> Iterator[File]:
        """A target inside the project is read under its own name, unless that is one that the walk passes over."""
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self._top):
            self._cannot_look(link, "a link that leads out of the project")
        elif target not in entries and not self._is_left_out(target):
            for path in self._under(target):
                yield self._file(link / path.relative_to(target))
                self._linked.add(path)

    def _cannot_look(self, path: Path, reason: str) -> None:
        file = self._file(path)
        if _is_folder(path) or (_SOURCE_OR_LEDGER.search(file.suffix) and file.suffix not in (".json", ".log")):
            self._project.gap(file, reason, input="ledgers" if _LEDGER.fullmatch(file.suffix) else "source")
        else:
            self._project.unread(file, reason)

    def _is_left_out(self, path: Path) -> bool:
        if path.name in NEVER_ENTERED or not self._project.settings.exclude:
            return path.name in NEVER_ENTERED
        relative = _below(self._home if path.is_relative_to(self._home) else self._top, path)
        return bool(relative) and self._patterns.match(f"{relative}/" if _is_folder(path) else relative)

    def _entries(self) -> Iterator[Path]:
        """What lies under the folder and is not hidden, ignored by git or excluded."""
        in_checkout = repository_of(self._top) is not None
        walker = rignore.walk(
            self._top,
            should_exclude_entry=self._is_left_out,
            require_git=in_checkout,
            read_parents_ignores=in_checkout,
            read_ignore_files=False,  # `.ignore` says what to leave out of a search, not of the project
            read_global_git_ignore=False,  # the same files for everyone
        )
        while True:
            try:
                yield from walker
                return
            except OSError:  # a folder that cannot be listed: it was given already, and is reported from there
                continue

    def _under(self, start: Path) -> Iterator[Path]:
        """The files that may be source or a ledger at or under a path that the walk passes over, less a tool's own."""
        if start.is_file() and not start.is_symlink():
            yield start
        seen = 0
        for folder, folders, names in () if start.is_symlink() else os.walk(start):
            is_checkout = start.name.startswith(".") and ".git" in (*folders, *names)
            if is_checkout or _OF_A_TOOL.fullmatch(Path(folder).name) or not _TOOL_MARKS.isdisjoint([*folders, *names]):
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if not self._is_left_out(Path(folder, name)))
            paths = [Path(folder, name) for name in sorted(names) if _SOURCE_OR_LEDGER.search(name.lower())]
            yield from (each for each in paths if _is_plain_file(each) and not self._is_left_out(each))
            if (seen := seen + 1 + len(paths)) > MOST_HIDDEN:
                self._project.gap(self._file(start), f"only {MOST_HIDDEN:,} of its entries were looked at; exclude it")
                return


def _is_plain_file(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file() and not path.is_symlink()


def _is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, it does not raise for a link into a folder that cannot be entered."""
    return os.path.isdir(path)  # noqa: PTH112


def _below(folder: Path, path: Path) -> str:
    return str(path)[len(str(folder)) :].lstrip(os.sep).replace(os.sep, "/")


def _is_report(path: Path) -> bool:
    if path.suffix not in REPORT_ENDINGS:
        return False
    with path.open("rb") as stream:
        return REPORT_MARK.encode() in stream.readline(80)
