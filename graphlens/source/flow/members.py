"""Fields, elements and methods of values."""

from __future__ import annotations

from typing import Any

from graphlens.source.flow import calls, classes, contexts, declared, heap, linking, replies
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANSWERED,
    ANYTHING,
    ELEMENT,
    KEY,
    NULL,
    REQUESTED,
    SIGN,
    Arguments,
    Closure,
    Declared,
    Namespace,
    Obj,
    Opaque,
    Promise,
    Status,
    Super,
    Value,
    computed,
    is_null,
    join,
    join_all,
    of,
)
from graphlens.source.words import kinds, means

_SIZES = ("length", "size")


def attribute(run: Run, owner: Value, name: str) -> Value:
    atoms = owner.atoms
    found = (
        _attribute(run, atoms[0], name)
        if len(atoms) == 1
        else join_all(_attribute(run, atom, name) for atom in atoms if atom is not None)
    )
    if found is None:
        return computed(owner)
    return found.tagged(owner.sources - ANSWERED if REQUESTED in found.sources else owner.sources)


def _attribute(run: Run, atom: Any, name: str) -> Value:
    kind = type(atom)
    if kind is Obj:
        return _of_object(run, atom, name)
    if kind is Opaque:
        return _of_opaque(run, atom, name)
    if kind is Namespace:
        return linking.exported(run, atom, name)
    if kind is Super:
        return classes.inherited(run, atom, name)
    if kind is Promise:
        return attribute(run, atom.value, name) if atom.value else ANYTHING
    if kind is Closure and name == "prototype":
        return of(classes.prototype(run, atom))
    if kind in (str, Status) and name in ("value", "name"):  # of an enum's member
        return of(atom)
    if kind is Status and means(name, "reply.status"):  # it was a record about the status
        return of(atom)
    return NULL if atom is None else ANYTHING


def _of_opaque(run: Run, atom: Opaque, name: str) -> Value:
    if atom.script:
        is_none = atom.script.ending == "empty" and name == "length"
        return of(0) if is_none else replies.field_of(run, atom, name)
    if atom.type and (instances := declared.instances_of(run, atom.type)):
        return attribute(run, instances, name)
    if atom.arguments and (given := _given(atom.arguments, name)):
        return heap.maybe_absent(given)
    child = atom.child(name)
    if atom.root == "package" and child.value is None:
        return of(child) if atom.call is None and atom.path[-1:] not in (("env",), ("environ",)) else ANYTHING
    if atom.type and child.type is None:
        child.type = declared.member_type(run, atom.type, name)
    return heap.read(run, child)


def _given(arguments: Arguments, name: str) -> Value | None:
    """What a library's object was built with."""
    if name == "message" and arguments.positional:
        return arguments.positional[0]
    return next((value for keyword, value in arguments.keywords if keyword == name), None)


def _of_object(run: Run, obj: Obj, name: str) -> Value:
    cell = obj.cells.get(name)
    if cell is None or cell.value is None:
        if name in _SIZES and obj.kind in ("list", "map"):
            return length(run, of(obj))
        if obj.kind in ("instance", "class"):
            return _of_class(run, obj, name)
        return _missing(run, obj, name)
    if cell.volatile and obj.parent:
        _declare(run, obj, name)
    value = heap.read(run, cell)
    if obj.kind == "class":
        return classes.bind(run, value, obj, obj, name)
    first = value.atoms[0]
    if type(first) is Closure and first.routine.function.is_getter:
        return calls.call(run, value, Arguments()) or ANYTHING
    return value


def _of_class(run: Run, obj: Obj, name: str) -> Value:
    own = heap.cell_of(run, obj, name)
    for ancestor in classes.lineage(obj):
        cell = ancestor.cells.get(name)
        if cell and cell.value:
            value = classes.bind(run, heap.read(run, cell), obj, ancestor, name)
            is_method = isinstance(cell.value.atoms[0], Closure)
            return join(value, heap.read(run, own)) if own.volatile and not is_method else value
    if obj.rest:
        return attribute(run, obj.rest, name)
    if name == "name" and any(base.name == "Error" for base in classes.foreign_bases(obj)):
        return of("Error")  # a subclass does not name itself
    _declare(run, obj, name)
    return heap.read(run, own)


def _declare(run: Run, obj: Obj, name: str) -> None:
    stand_in = heap.stand_in(heap.cell_of(run, obj, name))
    for ancestor in classes.lineage(obj) if stand_in.type is None else ():
        if ancestor.blueprint and name in ancestor.blueprint.types:
            stand_in.type = Declared(ancestor.blueprint.types[name], ancestor.blueprint.scope)
            return


def _missing(run: Run, obj: Obj, name: str) -> Value:
    if obj.rest:
        return attribute(run, obj.rest, name)
    keyed = obj.cells.get(ELEMENT)
    if keyed and keyed.value:
        return heap.maybe_absent(heap.read(run, keyed))
    cell = heap.cell_of(run, obj, name)
    value = heap.read(run, cell)
    if obj.kind == "map":  # it may be filled by key later
        value = value.tagged(frozenset((heap.cell_of(run, obj, ELEMENT),)))
    return NULL if obj.scratch or (obj.kind == "record" and not cell.volatile) else value


def index(run: Run, owner: Value, key: Value) -> Value:
    found = join_all(_index(run, atom, key) for atom in owner.atoms if atom is not None)
    return (found or ANYTHING).tagged(owner.sources | key.sources)


def _index(run: Run, atom: Any, key: Value) -> Value:
    constant = key.atoms[0] if len(key.atoms) == 1 else None
    if isinstance(atom, Obj):
        if atom.items and type(constant) is int and -len(atom.items) <= constant < len(atom.items):
            return atom.items[constant]
        if atom.kind != "map" and all(isinstance(name, str) for name in key.atoms):
            return join_all(_of_object(run, atom, name) for name in key.atoms) or ANYTHING
        found = _values(run, atom)
        return NULL if found is None else found if atom.scratch and atom.kind == "list" else heap.maybe_absent(found)
    if isinstance(constant, str) and (is_field(constant) or not (isinstance(atom, Opaque) and atom.root == "unknown")):
        return _attribute(run, atom, constant)
    if isinstance(atom, Opaque) and type(constant) is int and atom.name == ELEMENT and not atom.script:
        return _of_opaque(run, atom, str(constant))
    return _values(run, atom) or NULL


def is_field(key: str) -> bool:
    """Whether a key of something unknown names a part of a record, rather than one of many entries."""
    return key[:1].islower() and bool(kinds(key))


def values(run: Run, owner: Value) -> Value | None:
    """Anything that a collection holds, or None where it surely holds nothing."""
    found = join_all(_values(run, atom) for atom in owner.atoms if atom is not None)
    return found.tagged(owner.sources) if found else None if owner.atoms != (None,) or run.walk else ANYTHING


def _values(run: Run, atom: Any) -> Value | None:
    if isinstance(atom, Opaque):
        if atom.script:
            return None if atom.script.ending == "empty" else replies.field_of(run, atom, ELEMENT)
        child = atom.child(ELEMENT)
        if atom.type and child.type is None:
            child.type = declared.member_type(run, atom.type, ELEMENT)
        return heap.read(run, child).tagged(frozenset((child,)))
    if isinstance(atom, Promise):
        return values(run, atom.value) if atom.value else ANYTHING
    if not isinstance(atom, Obj) or atom.kind == "class":
        return ANYTHING
    if atom.scratch and (studied := [item for item in atom.items or () if contexts.is_touched(item)]):
        return join_all(studied)  # the others would only hide what is done with it
    held = [heap.read(run, cell) for name, cell in list(atom.cells.items()) if cell.value and name != KEY]
    if atom.rest:
        held.append(values(run, atom.rest) or ANYTHING)
    if atom.scratch:
        return join_all(held)
    element = heap.read(run, heap.cell_of(run, atom, ELEMENT))
    return join_all(held) or element


def keys(run: Run, owner: Value) -> Value | None:
    if heap.is_empty(owner):
        return None
    found = [
        heap.read(run, heap.cell_of(run, atom, KEY)).tagged(frozenset((heap.cell_of(run, atom, ELEMENT),)))
        for atom in owner.atoms
        if isinstance(atom, Obj | Opaque)
    ]
    return heap.maybe_absent(join_all(found) or ANYTHING).tagged(owner.sources)


def pairs(run: Run, owner: Value) -> Value | None:
    value = values(run, owner)
    return value and heap.sequence(run, [keys(run, owner) or ANYTHING, value], ("pair", run.spot))


def element(run: Run, owner: Value) -> Value | None:
    """What a loop over a value gets."""
    if any(isinstance(atom, Obj) and atom.kind in ("map", "record") for atom in owner.atoms):
        return keys(run, owner) if run.routine.is_python else pairs(run, owner)
    return values(run, owner)


def length(run: Run, owner: Value) -> Value:
    if heap.is_empty(owner):
        return Value((0,), owner.sources)
    atom = owner.atoms[0]
    if len(owner.atoms) == 1 and isinstance(atom, Obj) and atom.scratch and atom.items:
        return Value((len(atom.items),), owner.sources)
    return computed(heap.with_contents(run, owner)).tagged(frozenset((run.mark("count"),)))


def crashes(owner: Value) -> bool:
    """Whether using a value raises, because the failure under study has left it null."""
    return SIGN in owner.sources and is_null(owner)
