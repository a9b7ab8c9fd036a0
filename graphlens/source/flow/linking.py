"""What a name stands for: a variable of an enclosing function, an import, or a global of the language."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphlens.source import ir
from graphlens.source.flow import frames, heap, members, runtime
from graphlens.source.flow.events import Frame
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    Arguments,
    Cell,
    Closure,
    Namespace,
    Native,
    Obj,
    Routine,
    Site,
    Super,
    Value,
    of,
)
from graphlens.source.modules import Module

if TYPE_CHECKING:
    from graphlens.source.flow.machine import Machine

MOST_HOPS = 24
#: The name of a walk's scope, which holds only the variables that the walk has changed.
OVERLAY = "%overlay"


def scope_of(machine: Machine, module: Module | None) -> Obj:
    """A module's variables, or the prelude's. Its body is run when they are first needed."""
    scope = machine.scopes.get(module)
    if scope is None:
        routine = Routine(module.body if module else runtime.prelude(), module, None)
        frame = Frame(Closure(routine, None), Arguments(), Site(module.name if module else "", 1, routine), False)
        scope = frame.scope = machine.scopes[module] = Obj("scope", frame.site, frame)
        walk, machine.walk = machine.walk, None
        frames.run_frame(machine, frame)
        machine.walk = walk
        if module:
            machine.roots.append(frame)
    return scope


def variable(run: Run, scope: Obj | None, name: str) -> Cell | None:
    while scope is not None:
        cell = scope.cells.get(name)
        if cell is not None:
            return cell
        if scope.name != OVERLAY and name in scope.site.routine.locals:
            return heap.cell_of(run, scope, name)
        scope = scope.parent
    return None


def lookup(run: Run, scope: Obj | None, name: str, routine: Routine) -> Value:
    if name in ("this", "super"):
        this = _receiver(run.frame)
        return of(Super(this, routine.owner)) if name == "super" and routine.owner else this
    if name in runtime.INTRINSICS:
        return ANYTHING if name == "$unknown" else of(Native(name[1:]))
    module = routine.module
    cell = variable(run, scope, name)
    if cell is not None:
        return heap.read(run, cell)
    if name[0] == "%" and not (module and name in module.outline.imports):
        return ANYTHING
    found = _imported(run, module, name, MOST_HOPS) if module else None
    return found or of(run.machine.package("", routine.is_python).child(name))


def _receiver(frame: Frame) -> Value:
    scope = frame.closure.scope
    while frame.this is None and scope is not None and scope.frame is not None:
        frame, scope = scope.frame, scope.parent
    return frame.this or ANYTHING


def _imported(run: Run, module: Module, name: str, hops: int) -> Value | None:
    imported = module.outline.imports.get(name)
    if imported is None:
        return _from_stars(run, module, name, hops) if module.outline.language == "python" else None
    whole = namespace(run, module, imported.specifier)
    atom = whole.atoms[0]
    if not isinstance(atom, Namespace):
        return members.attribute(run, whole, imported.name) if imported.name not in ("", "default") else whole
    if imported.name:
        return exported(run, atom, imported.name, hops - 1)
    return whole


def namespace(run: Run, importer: Module, specifier: str) -> Value:
    machine = run.machine
    known = machine.imports.get((importer, specifier))
    if known is None:
        module = machine.modules.resolve(importer, specifier)
        if module or machine.modules.is_local(importer, specifier):
            known = of(Namespace(module, importer, specifier))
        else:
            known = of(machine.package(specifier, importer.outline.language == "python"))
        machine.imports[importer, specifier] = known
    return known


def exported(run: Run, space: Namespace, name: str, hops: int = MOST_HOPS) -> Value:
    module = space.module
    found = _export(run, module, name, hops) if module and hops > 0 else None
    if found is not None:
        return found
    if space.importer.outline.language == "python":
        specifier = space.specifier + ("" if space.specifier.endswith(".") else ".") + name
        inner = run.machine.modules.submodule(space.importer, space.specifier, name)
        if inner or run.machine.modules.is_local(space.importer, specifier):
            return of(Namespace(inner, space.importer, specifier))
    elif module and name == "default":
        return of(space)
    elif module and hops > 0 and (whole := _export(run, module, "default", hops)):
        return members.attribute(run, whole, name)
    return of(run.machine.package(space.specifier, False).child(name)) if module is None else ANYTHING


def _export(run: Run, module: Module, name: str, hops: int) -> Value | None:
    outline = module.outline
    local = name if outline.language == "python" else outline.exports.get(name)
    if local is None:
        return _from_stars(run, module, name, hops) if name != "default" else None
    if local in outline.imports:
        imported = outline.imports[local]
        # A package's `from . import a` names its own submodule.
        if imported.name == name and run.machine.modules.resolve(module, imported.specifier) is module:
            return None
        return _imported(run, module, local, hops)
    if local in module.body.locals:
        return heap.read(run, heap.cell_of(run, scope_of(run.machine, module), local))
    return _from_stars(run, module, name, hops)


def _from_stars(run: Run, module: Module, name: str, hops: int) -> Value | None:
    for specifier in module.outline.stars if hops > 0 else ():
        other = run.machine.modules.resolve(module, specifier)
        if other and (found := _export(run, other, name, hops - 4)):
            return found
    return None


def resolve(run: Run, expr: ir.Expr, scope: Obj) -> Value:
    """The value of a dotted name in a scope other than the running one."""
    if isinstance(expr, ir.Attr):
        return members.attribute(run, resolve(run, expr.owner, scope), expr.name)
    if isinstance(expr, ir.Import) and scope.site.routine.module:
        return namespace(run, scope.site.routine.module, expr.specifier)
    return lookup(run, scope, expr.id, scope.site.routine) if isinstance(expr, ir.Name) else ANYTHING
