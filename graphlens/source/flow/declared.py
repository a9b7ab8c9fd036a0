"""Declared types, which link a call where no value can be followed to it."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow import classes, linking
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import ELEMENT, UNKNOWN, Declared, Obj, Opaque, Value, join_all, of
from graphlens.source.words import means

MOST_IMPLEMENTATIONS = 4


def declare(run: Run, value: Value, expr: ir.Expr, name: str, scope: Obj | None = None) -> Value:
    """The value, with what is unknown in it taken to be of a type."""
    scope = scope or run.frame.scope or run.frame.closure.scope
    if scope is None or run.walk:
        return value
    if value.atoms == (UNKNOWN,):
        value = Value((run.opaque(name),), value.sources)
    for atom in value.atoms:
        if isinstance(atom, Opaque) and atom.type is None and _could_be_anything(atom):
            atom.type = Declared(expr, scope)
    return value


def _could_be_anything(atom: Opaque) -> bool:
    """A container of dependencies gives whatever it is asked for."""
    return atom.root in ("unknown", "stored", "made")


def _alternatives(declared: Declared) -> list[ir.Expr]:
    expr = declared.expr
    return list(expr.operands) if isinstance(expr, ir.Op) else [expr]


def _named(run: Run, declared: Declared) -> list[object]:
    key, known = (id(declared.expr), declared.scope), run.machine.types
    if key not in known:
        atoms = [atom for expr in _alternatives(declared) for atom in linking.resolve(run, expr, declared.scope).atoms]
        if any(isinstance(atom, Opaque) and atom.holder for atom in atoms):  # not defined yet, in a cycle of imports
            return atoms
        known[key] = atoms
    return known[key]


def instances_of(run: Run, declared: Declared) -> Value | None:
    """The project's objects that are of a type. For an interface they are those of its implementations."""
    return instances(run, [atom for atom in _named(run, declared) if isinstance(atom, Obj) and atom.blueprint])


def instances(run: Run, kinds: list[Obj]) -> Value | None:
    found = list(dict.fromkeys(concrete for cls in kinds for concrete in _implementations(run, cls)))
    return join_all(classes.some_instance(run, concrete) for concrete in prefer_live(found)[:MOST_IMPLEMENTATIONS])


def prefer_live(candidates: list[Obj]) -> list[Obj]:
    return [each for each in candidates if not means(each.name, "mode.paper", "mode.double")] or candidates


def _implementations(run: Run, cls: Obj, depth: int = 3) -> list[Obj]:
    assert cls.blueprint
    if cls.blueprint.instances and not cls.blueprint.abstract:
        return [cls]
    heirs = [
        concrete
        for module, name in (run.machine.heirs.get(cls.name, [])[:12] if depth else ())
        for atom in linking.resolve(run, ir.Name(name), linking.scope_of(run.machine, module)).atoms
        if isinstance(atom, Obj) and atom.blueprint and atom is not cls
        for concrete in _implementations(run, atom, depth - 1)
    ]
    return heirs or ([] if cls.blueprint.abstract else [cls])


def member_type(run: Run, declared: Declared, name: str) -> Declared | None:
    for expr in _alternatives(declared):
        if isinstance(expr, ir.Items) and expr.items and name in (ELEMENT, "1"):
            return Declared(expr.items[0], declared.scope)
        for entry in expr.entries if isinstance(expr, ir.Record) else ():
            if entry.key == ir.Const(name):
                return Declared(entry.value, declared.scope)
    for atom in _named(run, declared):
        for ancestor in classes.lineage(atom) if isinstance(atom, Obj) else ():
            if ancestor.blueprint and name in ancestor.blueprint.types:
                return Declared(ancestor.blueprint.types[name], ancestor.blueprint.scope)
    return None


def library_member(run: Run, callee: Opaque) -> Value | None:
    """The library's function that a call is, where its receiver is declared to be the library's."""
    names: list[str] = []
    holder: object = callee
    while isinstance(holder, Opaque):
        for atom in _named(run, holder.type) if holder.type else ():
            if isinstance(atom, Opaque) and atom.root == "package" and atom.package:
                for name in reversed(names):
                    atom = atom.child(name)
                return of(atom)
        if holder.arguments is None:
            names.append(holder.name)
        holder = holder.owner
    return None
