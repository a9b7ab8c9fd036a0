"""Tells a project's own source from its tests, backups and build output, by name alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphlens.project.files import File

TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")
PYTHON = (".py",)

_SOURCE = re.compile(rf"(?:(.*)/)?([^/]*)({'|'.join(map(re.escape, TYPESCRIPT + JAVASCRIPT + PYTHON))})", re.I | re.S)
_TEST_FOLDER = re.compile(r"(?:^|/)(?:(?:\w+[-_])?tests?|test[-_]?(?:data|utils)|specs?|e2e|cypress|__\w+s__)(?:/|$)")
_TEST_NAME = re.compile(r"^(?:tests?|conftest)$|^test[-_.]|[-_.]tests?$|\.(?:spec|e2e|e2e-spec|test-d|bench|stories)$")
_BUILD_FOLDER = re.compile(r"(?:^|/)(?:dist|build|out|lib|_?esm|_?cjs)(?:/|$)")
_BUNDLE_NAME = re.compile(r"[.-](?:min|bundle|umd|chunk)$")
_COPY = r"(?:bak|backups?|old|orig|original|copy|archived?|deprecated)"
_COPY_FOLDER = re.compile(rf"(?:^|/)(?:[^/]*[-_. ])?{_COPY}(?:[-_. ][^/]*|\d*)(?:/|$)")
_COPY_NAME = re.compile(rf"(.+?)(?:[-_. ]+{_COPY}[-_. \d]*| \(\d+\))")


@dataclass(slots=True)
class Selection:
    source: list[File] = field(default_factory=list)
    tests: list[File] = field(default_factory=list)
    #: Copies of source that is read elsewhere, each with what kind of copy it is.
    copies: dict[File, str] = field(default_factory=dict)
    bundles: list[File] = field(default_factory=list)


def select(files: Iterable[File]) -> Selection:
    """A file that the user named is source, whatever it is called."""
    found = [(file, *match.groups("")) for file in files if (match := _SOURCE.fullmatch(file.inner.lower()))]
    found = [each for each in found if not (each[2].endswith(".d") and each[3] in TYPESCRIPT)]
    paths = {(folder, stem, suffix) for _, folder, stem, suffix in found}
    originals = {(stem, suffix) for _, folder, stem, suffix in found if not _COPY_FOLDER.search(folder)}
    written = {(stem, suffix) for _, folder, stem, suffix in found if not _BUILD_FOLDER.search(folder)}
    selection = Selection()
    for file, folder, stem, suffix in found:
        copied = _COPY_NAME.fullmatch(stem)
        if file.named:
            selection.source.append(file)
        elif _TEST_FOLDER.search(folder) or _TEST_NAME.search(stem):
            selection.tests.append(file)
        elif suffix in JAVASCRIPT and _BUNDLE_NAME.search(stem):
            selection.bundles.append(file)
        elif suffix in JAVASCRIPT and any(
            (folder, stem, typed) in paths or ((stem, typed) in written and _is_output(folder)) for typed in TYPESCRIPT
        ):
            selection.copies[file] = "compiled from TypeScript that was read"
        elif (copied and (folder, copied[1], suffix) in paths) or (
            _COPY_FOLDER.search(folder) and (copied[1] if copied else stem, suffix) in originals
        ):
            selection.copies[file] = "a backup of a file that was read"
        elif suffix in PYTHON and "/build/lib" in f"/{folder}" and (stem, suffix) in written:
            selection.copies[file] = "a built copy of a file that was read"
        else:
            selection.source.append(file)
    return selection


def _is_output(folder: str) -> bool:
    """`lib` holds source as often as output, but then it is rarely at the top."""
    return bool(_BUILD_FOLDER.search(folder)) and "src/" not in folder
