"""Finds the file that a Python import names, without knowing how the project is started."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from posixpath import commonprefix, dirname


class Resolver:
    """Paths are absolute, with forward slashes. A package is known by its folder, and a module by its path less `.py`."""

    def __init__(self, paths: Iterable[str]) -> None:
        #: The file of each module and package. A namespace package has none.
        self._files: dict[str, str | None] = {}
        #: For each name, the folders in which a module or package has it.
        self._homes: dict[str, list[str]] = {}
        for path in paths:
            module = path[:-3].removesuffix("/__init__")
            if path.endswith("/__init__.py") or not self._files.get(module):
                self._files[module] = path
            while (module := dirname(module)) not in self._files:
                self._files[module] = None
        for module in self._files:
            home, _, name = module.rpartition("/")
            self._homes.setdefault(name, []).append(home)
        self._found: dict[tuple[str, str], str | None] = {}

    def resolve(self, importer: str, specifier: str) -> str | None:
        return self._files.get(self._locate(importer, specifier) or "")

    def submodule(self, importer: str, specifier: str, name: str) -> str | None:
        return self.resolve(importer, specifier + name if specifier.endswith(".") else f"{specifier}.{name}")

    def is_local(self, importer: str, specifier: str) -> bool:
        return specifier.startswith(".") or self._locate(importer, specifier) is not None

    def _locate(self, importer: str, specifier: str) -> str | None:
        key = (dirname(importer), specifier)
        if key not in self._found:
            self._found[key] = self._search(*key)
        found = self._found[key]
        # A module named after the library that it wraps does not import itself.
        return None if found == importer[:-3] and not specifier.startswith(".") else found

    def _search(self, folder: str, specifier: str) -> str | None:
        inner = specifier.lstrip(".").replace(".", "/")
        if specifier.startswith("."):
            for _ in range(len(specifier) - len(specifier.lstrip(".")) - 1):
                folder = dirname(folder)
            module = f"{folder}/{inner}".rstrip("/")
            return module if module in self._files else None
        top = inner.partition("/")[0]
        if top in sys.stdlib_module_names and self._files.get(f"{folder}/{top}") is None and "/" not in inner:
            return None
        homes = [home for home in self._homes.get(top, ()) if self._is_root(home, folder, inner)]
        if not homes:
            return None
        return f"{max(homes, key=lambda home: self._preference(home, folder, inner))}/{inner}"

    def _is_root(self, home: str, folder: str, inner: str) -> bool:
        """Whether `home` could be on the import path of a file in `folder`."""
        if f"{home}/{inner}" not in self._files:
            return False
        above = f"{folder}/".startswith(f"{home}/")
        has_file = self._files[f"{home}/{inner}"] is not None
        if self._files.get(home):  # inside a package: only a script started there, or a `src` taken as the root
            return (
                has_file and inner.partition("/")[0] not in sys.stdlib_module_names and (above or home.endswith("/src"))
            )
        return above or has_file or home.endswith("/src")

    def _preference(self, home: str, folder: str, inner: str) -> tuple[bool, bool, int, int, str]:
        shared = commonprefix([f"{home}/", f"{folder}/"]).count("/")
        return self._files[f"{home}/{inner}"] is not None, not self._files.get(home), shared, -home.count("/"), home
