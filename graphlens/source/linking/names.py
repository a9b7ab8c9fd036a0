"""What a name stands for: a variable of an enclosing function, an import, a global of the language, or a type."""

from __future__ import annotations

from collections.abc import Callable

from graphlens.source import ir, runtime
from graphlens.source.linking.atoms import Atom, Atoms, Cell, Class, External, Frame, Namespace, union
from graphlens.source.linking.heap import Heap
from graphlens.source.modules import Module

#: A name's meaning: a variable of the project, or something fixed.
Binding = Cell | Atoms
#: A module and a name that it exports.
_Export = tuple[Module, str]


class Names:
    def __init__(self, heap: Heap, top_of: Callable[[Module], Frame]) -> None:
        self._heap = heap
        self._top_of = top_of
        self._globals: dict[tuple[Module, str], Binding] = {}
        self._exports: dict[_Export, Binding | None] = {}
        #: For a name that a module's default export may hold as a field: that export's variable.
        self.fallbacks: dict[tuple[Module, str], tuple[Binding, str]] = {}

    def variable(self, frame: Frame, name: str) -> Binding:
        scope: Frame | None = frame
        while scope:
            if name in scope.code.function.locals and not self._is_import(scope, name):
                return self._heap.variable(scope, name)
            scope = scope.scope
        module = frame.module
        if module is None:
            return ()
        known = self._globals.get((module, name))
        if known is None:
            found = self._imported(module, name)
            known = self._globals[module, name] = (
                found if found is not None else self._heap.member(self._heap.package("", frame.is_python), name)
            )
        return known

    @staticmethod
    def _is_import(scope: Frame, name: str) -> bool:
        """`try: import x` with `x = None` in its handler still means the import."""
        return scope.closure is None and scope.module is not None and name in scope.module.outline.imports

    def namespace(self, importer: Module, specifier: str) -> Atom:
        modules = self._heap.modules
        module = modules.resolve(importer, specifier)
        if module or modules.is_local(importer, specifier):
            return Namespace(module, importer, specifier)
        return self._heap.package(specifier, importer.outline.language == "python")

    def _imported(self, module: Module, name: str) -> Binding | None:
        imported = module.outline.imports.get(name)
        if imported is None:
            return self._from_stars(module, name, True) if module.outline.language == "python" else None
        whole = self.namespace(module, imported.specifier)
        if isinstance(whole, External):
            return (whole,) if imported.name in ("", "default") else self._heap.member(whole, imported.name)
        assert isinstance(whole, Namespace)
        if not imported.name:
            return (whole,)
        found = self.exported(whole, imported.name)
        if found is None and whole.module and (default := self._export(whole.module, "default")) is not None:
            self.fallbacks[module, name] = (default, imported.name)
        return () if found is None else found

    def exported(self, space: Namespace, name: str) -> Binding | None:
        module = space.module
        found = self._export(module, name) if module else None
        if found is not None:
            return found
        modules = self._heap.modules
        if space.importer.outline.language == "python":
            specifier = space.specifier + ("" if space.specifier.endswith(".") else ".") + name
            inner = modules.submodule(space.importer, space.specifier, name)
            if inner or modules.is_package(space.importer, specifier):
                return (Namespace(inner, space.importer, specifier),)
            if modules.is_local(space.importer, specifier):
                return ()
        elif module and name == "default":
            return (space,)
        return self._heap.member(self._heap.package(space.specifier, False), name) if module is None else None

    def _export(self, module: Module, name: str) -> Binding | None:
        if (module, name) not in self._exports:
            self._exports[module, name] = None  # ends a cycle of re-exports
            self._exports[module, name] = self._find_export(module, name)
        return self._exports[module, name]

    def _find_export(self, module: Module, name: str) -> Binding | None:
        outline = module.outline
        local = name if outline.language == "python" else outline.exports.get(name)
        if local is None:
            return self._from_stars(module, name, True) if name != "default" else None
        if local in outline.imports:
            imported = outline.imports[local]
            # A package's `from . import a` names its own submodule.
            if imported.name == name and self._heap.modules.resolve(module, imported.specifier) is module:
                return None
            return self._imported(module, local)
        if local in module.body.locals:
            return self._heap.variable(self._top_of(module), local)
        return self._from_stars(module, name, False)

    def _from_stars(self, module: Module, name: str, may_be_library: bool) -> Binding | None:
        spaces = [self.namespace(module, specifier) for specifier in module.outline.stars]
        for space in spaces:
            found = self._export(space.module, name) if isinstance(space, Namespace) and space.module else None
            if found is not None:
                return found
        language = module.outline.language
        for space in spaces if may_be_library else ():
            is_global = language == "python" and not name[:1].isupper()
            is_modelled = isinstance(space, External) and self._heap.models.knows(space.package, language)
            if isinstance(space, External) and (
                runtime.function(space.package, (name,)) == "retry_decorator" or (is_modelled and not is_global)
            ):
                return self._heap.member(space, name)
        return None

    def atoms(self, reader: Frame, binding: Binding | None) -> Atoms:
        return self._heap.read(reader, binding) if isinstance(binding, Cell) else binding or ()

    def named_types(self, frame: Frame, expr: ir.Expr) -> Atoms:
        """The classes and library types that a declared type names. A collection has the type of its elements."""
        if isinstance(expr, ir.Name):
            return self.atoms(frame, self.variable(frame, expr.id))
        if isinstance(expr, ir.Const) and isinstance(expr.value, str):
            return self.atoms(frame, self.variable(frame, expr.value))
        if isinstance(expr, ir.Import) and frame.module:
            return (self.namespace(frame.module, expr.specifier),)
        found: Atoms = ()
        if isinstance(expr, ir.Attr):
            for atom in self.named_types(frame, expr.owner):
                if isinstance(atom, External):
                    found = union(found, self._heap.member(atom, expr.name))
                elif isinstance(atom, Namespace):
                    found = union(found, self.atoms(frame, self.exported(atom, expr.name)))
        parts = expr.operands if isinstance(expr, ir.Op) else expr.items if isinstance(expr, ir.Items) else []
        for part in parts:
            found = union(found, self.named_types(frame, part))
        return found

    def instances(self, frame: Frame, expr: ir.Expr, with_open_types: bool) -> Atoms:
        """What a value of a declared type points to. An interface counts only `with_open_types`."""
        found: list[Atom] = []
        for atom in self.named_types(frame, expr):
            if isinstance(atom, Class) and (with_open_types or not (atom.is_abstract or atom.heirs)):
                found.append(atom.any)
            elif isinstance(atom, External) and atom.package and self._heap.models.knows(atom.package):
                found.append(atom)
        return tuple(found)
