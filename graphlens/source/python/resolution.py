"""Finds the file that a Python import names, without knowing how the project is started."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import cache
from posixpath import commonprefix, dirname

from graphlens.source.ir import Outline


class Resolver:
    """Paths are absolute, with forward slashes. A package is known by its folder, a module by its path less `.py`."""

    def __init__(self, paths: Iterable[str], outline_of: Callable[[str], Outline]) -> None:
        self._outline_of = outline_of
        #: The file of each module and package. A namespace package has none.
        self._files: dict[str, str | None] = {}
        #: For each name, the folders in which a module or package has it.
        self._homes: dict[str, list[str]] = {}
        for path in paths:
            module = path.rpartition(".")[0].removesuffix("/__init__")
            if path.endswith("/__init__.py") or not self._files.get(module):
                self._files[module] = path
            while (module := dirname(module)) not in self._files:
                self._files[module] = None
        for module in self._files:
            home, _, name = module.rpartition("/")
            self._homes.setdefault(name, []).append(home)
        self._locate = cache(self._search)

    def resolve(self, importer: str, specifier: str) -> str | None:
        return self._files.get(self._locate(importer, specifier) or "")

    def submodule(self, importer: str, specifier: str, name: str) -> str | None:
        return self.resolve(importer, specifier + name if specifier.endswith(".") else f"{specifier}.{name}")

    def exists(self, importer: str, specifier: str) -> bool:
        return bool(self._locate(importer, specifier))

    def is_local(self, importer: str, specifier: str) -> bool:
        top = specifier.partition(".")[0]
        return not top or bool(self._locate(importer, specifier)) or self._is_package(self._locate(importer, top) or "")

    def _search(self, importer: str, specifier: str) -> str | None:
        folder, inner = dirname(importer), specifier.lstrip(".").replace(".", "/")
        if specifier.startswith("."):
            for _ in range(len(specifier) - len(inner) - 1):
                folder = dirname(folder)
            module = f"{folder}/{inner}".rstrip("/")
            return module if module in self._files else None
        homes = [
            home
            for home in self._homes.get(inner.partition("/")[0], ())
            if f"{home}/{inner}" in self._files and self._is_root(home, importer, specifier)
        ]
        return f"{max(homes, key=lambda home: self._preference(home, folder, inner))}/{inner}" if homes else None

    def _is_root(self, home: str, importer: str, specifier: str) -> bool:
        """Whether the import is served from `home`, and not by a library whose name a file there happens to have."""
        top, module = specifier.partition(".")[0], f"{home}/{specifier.replace('.', '/')}"
        if self._files[module] == importer or not (
            self._files[module] or self._is_entered(module, importer, specifier)
        ):
            return False
        if top == specifier and top in sys.stdlib_module_names:
            return home == dirname(importer) and not self._files.get(home)
        if top == specifier and importer.startswith(f"{module}/") and self._files.get(home):
            return False  # a wrapper that is named after its library
        outline, package = self._outline_of(importer), self._package_around(home)
        if home.endswith("/src"):
            return True
        if package and top == specifier and any(each.partition(".")[0] in ("", package) for each in outline.specifiers):
            return False  # only a script that is started inside a package sees its modules at the top
        if importer.startswith(f"{home}/") or ("sys" in outline.specifiers and "path" in outline.mentions):
            return True
        return not package and (top != specifier or self._is_package(module))

    def _package_around(self, folder: str) -> str:
        """The name of the outermost package that holds a folder."""
        name = ""
        while folder != dirname(folder):
            name = folder.rpartition("/")[2] if self._is_package(folder) else name
            folder = dirname(folder)
        return name

    def _is_package(self, module: str) -> bool:
        return self._files.get(module) == f"{module}/__init__.py"

    def _is_entered(self, module: str, importer: str, specifier: str) -> bool:
        """A folder with no `__init__.py` counts only if the importer takes something from it that is there."""
        outline = self._outline_of(importer)
        names = [each.name for each in outline.imports.values() if each.specifier == specifier and each.name]
        names += [each[len(specifier) + 1 :] for each in outline.specifiers if each.startswith(f"{specifier}.")]
        return any(f"{module}/{name.replace('.', '/')}" in self._files for name in names)

    def _preference(self, home: str, folder: str, inner: str) -> tuple[bool, bool, int, bool, int, str]:
        shared, top = commonprefix([f"{home}/", f"{folder}/"]).count("/"), f"{home}/{inner.partition('/')[0]}"
        is_own_package = self._is_package(top) and f"{folder}/".startswith(f"{top}/")
        return (
            self._files[f"{home}/{inner}"] is not None,
            is_own_package,
            shared,
            not self._files.get(home),
            -home.count("/"),
            home,
        )
