"""Finds the file that a TypeScript or JavaScript import names, with no `node_modules` and no build."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from posixpath import dirname, join, normpath

from graphlens.source.selection import JAVASCRIPT, TYPESCRIPT
from graphlens.source.typescript.configuration import (
    CONFIG_NAMES,
    Aliases,
    mapped,
    read_aliases,
    read_json,
    table,
    texts,
)

_INDEXES = [f"/index{suffix}" for suffix in TYPESCRIPT + JAVASCRIPT]
_ENDINGS = [*TYPESCRIPT, *JAVASCRIPT, *_INDEXES, "", ".vue"]
_SUFFIX = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")
_OUTPUT = re.compile(r"^(?:\./)?(?:(?:dist|build|out|lib|_?esm|_?cjs|_?types|src|node|browser)(?:/|$))*")
#: No package can have these names. Bundlers map them to the root of the source.
_ROOT_MARK = re.compile(r"[@~#$]/")


class Resolver:
    """Paths are absolute, with forward slashes."""

    def __init__(self, paths: Iterable[str], manifests: list[str], complain: Callable[[str, str], None]) -> None:
        self._files = frozenset(paths)
        self._manifests = manifests
        self._read = cache(lambda path: read_json(path, complain))
        self._aliases = cache(self._nearest_aliases)
        self._search = cache(self._first_file)

    def resolve(self, importer: str, specifier: str) -> str | None:
        return self._search(dirname(importer), specifier.partition("?")[0])

    def submodule(self, importer: str, specifier: str, name: str) -> str | None:
        return None

    def is_local(self, importer: str, specifier: str) -> bool:
        own = specifier.startswith((".", "/", "#")) or _ROOT_MARK.match(specifier)
        return bool(own or self.resolve(importer, specifier))

    def _first_file(self, folder: str, specifier: str) -> str | None:
        return next(filter(None, map(self._file_at, self._places(folder, specifier))), None)

    def _file_at(self, place: str) -> str | None:
        is_folder, place = place.endswith(("/", "/.", "/..")), normpath(place)
        stem = _SUFFIX.sub("", place)
        if stem != place:  # an import names the compiled file
            candidates = [stem + place[len(stem) :].replace("j", "t"), stem + ".tsx", place]
            return next((each for each in candidates + [stem + end for end in _ENDINGS] if each in self._files), None)
        endings = _INDEXES if is_folder else _ENDINGS
        return next((place + ending for ending in endings if place + ending in self._files), None)

    def _places(self, folder: str, specifier: str) -> Iterator[str]:
        if specifier.startswith((".", "/")):
            yield (place := join(folder, specifier))
            yield join(folder, specifier.replace("/dist/", "/src/").replace("/build/", "/src/"))
            if f"{normpath(place)}/package.json" in self._manifests:
                yield from self._entries(normpath(place), "")
            return
        aliases = self._aliases(folder)
        yield from (join(aliases.base_url or aliases.home, target) for target in mapped(aliases.paths, specifier))
        if aliases.base_url:
            yield join(aliases.base_url, specifier)
        package, inner = self._workspace(specifier)
        if package:
            yield from self._entries(package, inner)
        elif specifier.startswith(("#", "src/")) or _ROOT_MARK.match(specifier):
            for root in _upwards(folder):
                for target in mapped(table(self._read(f"{root}/package.json").get("imports")), specifier):
                    yield from _with_sources(root, target)
                yield from _with_sources(root, _ROOT_MARK.sub("", specifier, 1))

    @cached_property
    def _packages(self) -> dict[str, list[str]]:
        """The folders of the project's own packages, by name."""
        packages: dict[str, list[str]] = {}
        for manifest in self._manifests:
            if isinstance(name := self._read(manifest).get("name"), str):
                packages.setdefault(name, []).append(dirname(manifest))
        return packages

    def _workspace(self, specifier: str) -> tuple[str, str]:
        """The folder of the package that a specifier names, and the path within it."""
        names = specifier.split("/")
        length = 2 if specifier.startswith("@") else 1
        name, inner = "/".join(names[:length]), "/".join(names[length:])
        for package in self._packages.get(name, ()):
            # An example that is named after the library that it shows does not import itself.
            if name not in table(self._read(f"{package}/package.json").get("dependencies")):
                return package, inner
        return "", ""

    def _entries(self, package: str, inner: str) -> Iterator[str]:
        manifest = self._read(f"{package}/package.json")
        exports = manifest.get("exports")
        by_path = table(exports) if any(key.startswith(".") for key in table(exports)) else {".": exports}
        targets = list(mapped(by_path, f"./{inner}" if inner else "."))
        if not inner:
            targets += texts([manifest.get(field) for field in ("source", "types", "module", "main")])
        for target in [*targets, inner or "index"]:
            yield from _with_sources(package, target)

    def _nearest_aliases(self, folder: str) -> Aliases:
        for name in CONFIG_NAMES:
            if self._read(path := join(folder, name)):
                return read_aliases(path, self._read, lambda specifier: join(*self._workspace(specifier)).rstrip("/"))
        return Aliases() if dirname(folder) == folder else self._aliases(dirname(folder))


def _with_sources(package: str, target: str) -> Iterator[str]:
    """A package's file, and the places of the source that it may be built from."""
    inner = _OUTPUT.sub("", target)
    yield from (f"{package}/src/{inner}", f"{package}/{target}", f"{package}/{inner}")


def _upwards(folder: str) -> Iterator[str]:
    while folder != dirname(folder):
        yield folder
        folder = dirname(folder)
