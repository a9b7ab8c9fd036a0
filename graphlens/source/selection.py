"""Tells a project's own source from its tests, backups and build output."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphlens.project.files import File
from graphlens.project.scripts import COMPONENTS, NOTEBOOK, shebang_language
from graphlens.source import signs

TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")
PYTHON = (".py", ".pyw")
#: A copy shares at least this much of its lines with its original.
COPIED_LINES = 0.5
#: Compiling adds few names. At least this much of the output's names are in its source.
COMPILED_NAMES = 0.9

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?:(?:unit|integration|e2e|smoke|functional|acceptance|load)[-_]?)?tests?|test[-_]?(?:data|utils)"
    r"|specs?|e2e|cypress|__(?:tests?|mocks|fixtures)__)(?:/|$)"
)
_TEST_NAME = re.compile(r"^(?:tests?|conftest)$|^test[-_.]|[-_.]tests?$|\.(?:spec|e2e|e2e-spec|test-d|bench|stories)$")
_SOURCE_FOLDER = re.compile(r"(?:^|/)src(?:/|$)")
_BUILD_FOLDER = re.compile(r"(?:(?:^|/)(?:dist|build|out|lib|_?esm|_?cjs))+(?:/|$)")
_SURE_BUILD_FOLDER = re.compile(r"(?:^|/)(?:dist|build)(?:/|$)")
_BUNDLE_NAME = re.compile(r"\.min$|[.-](?:bundle|umd|chunk)$")
_COMPILED = re.compile(r"__esModule|sourceMappingURL=|__awaiter|__importDefault")
#: Long enough to leave out most keywords, which a compiler does add.
_OWN_NAME = re.compile(
    r"\b(?!function|constructor|return|exports|require|strict|default|module|prototype)[A-Za-z]\w{4,}"
)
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


def _name_of(file: File) -> _Name:
    folder, _, base = file.inner.lower().rpartition("/")
    return _Name(folder, base.removesuffix(file.suffix), file.suffix)


def is_source(file: File) -> bool:
    """Whether a front end reads it. Declarations hold nothing that runs."""
    if not file.suffix:
        return shebang_language(file.path) in (*PYTHON, *JAVASCRIPT, *TYPESCRIPT)
    is_typed = file.suffix in TYPESCRIPT and not file.path.stem.lower().endswith(".d")
    return is_typed or file.suffix in (*JAVASCRIPT, *PYTHON, *COMPONENTS, NOTEBOOK)


def is_named_like_test(file: File, *, by_folder_only: bool = False) -> bool:
    name = _name_of(file)
    return bool(_TEST_FOLDER.search(name.folder) or (not by_folder_only and _TEST_NAME.search(name.stem)))


def is_generated(file: File) -> bool:
    """Whether it lies in a folder whose content a tool wrote or fetched."""
    return not file.named and not signs.listed("generated").isdisjoint(_name_of(file).folder.split("/"))


def select(files: Iterable[File]) -> Selection:
    """A file that the user named is source, whatever it is called. Declarations and build output are passed over."""
    selection, found = Selection(), [(file, _name_of(file)) for file in files if is_source(file)]
    twins = _Twins({name: file for file, name in found})
    for file, name in found:
        if file.named:
            selection.source.append(file)
        elif twins.is_built(name):
            continue
        elif is_named_like_test(file):
            selection.tests.append(file)
        elif name.suffix in JAVASCRIPT and _BUNDLE_NAME.search(name.stem):
            selection.bundles.append(file)
        else:
            (selection.backups if twins.is_backup(name) else selection.source).append(file)
    return selection


class _Twins:
    """A name alone never makes a file a copy: what it is a copy of must be there too, and be like it."""

    def __init__(self, files: dict[_Name, File]) -> None:
        self._files = files
        #: By each path as it would be without `src`.
        self._sources = {name._replace(folder=_without(_SOURCE_FOLDER, name.folder)): files[name] for name in files}

    def is_backup(self, name: _Name) -> bool:
        copied = _COPY_NAME.fullmatch(name.stem)
        original = self._files.get(name._replace(stem=copied[1])) if copied else None
        home, marks = _COPY_FOLDER.subn("", name.folder, 1)
        if marks and not original:
            twin = _Name(_without(_SOURCE_FOLDER, home), copied[1] if copied else name.stem, name.suffix)
            original = self._sources.get(twin)
        if not original:
            return False
        text, other = (signs.text_of(each.path) for each in (self._files[name], original))
        lines, others = ({line.strip() for line in each.splitlines()} - {""} for each in (text, other))
        return not _acts(text) or (len(lines & others) >= COPIED_LINES * len(lines) and _acts(text) <= _acts(other))

    def is_built(self, name: _Name) -> bool:
        originals = list(self._sources_of(name))
        if not originals or _SURE_BUILD_FOLDER.search(name.folder):
            return bool(originals)
        text, source = (signs.text_of(each.path) for each in (self._files[name], originals[0]))
        names = set(_OWN_NAME.findall(text))
        shared = names.intersection(_OWN_NAME.findall(source))
        return len(shared) >= COMPILED_NAMES * len(names) or bool(_COMPILED.search(text))

    def _sources_of(self, name: _Name) -> Iterator[File]:
        """The files that it may have been compiled from."""
        folder, stem, suffix = name
        typed = TYPESCRIPT if suffix in JAVASCRIPT else ()
        yield from filter(None, (self._files.get(_Name(folder, stem, each)) for each in typed))
        if suffix not in TYPESCRIPT and _BUILD_FOLDER.search(folder):
            home = _without(_SOURCE_FOLDER, _without(_BUILD_FOLDER, folder))
            endings = (*typed, suffix) if _SURE_BUILD_FOLDER.search(folder) else typed
            yield from filter(None, (self._sources.get(_Name(home, stem, each)) for each in endings))


def _acts(text: str) -> set[str]:
    return {sign.words for sign in signs.signs_in(text)}


def _without(pattern: re.Pattern[str], folder: str) -> str:
    """The path with the first folders that match taken out."""
    return pattern.sub("/", folder, 1).strip("/")
