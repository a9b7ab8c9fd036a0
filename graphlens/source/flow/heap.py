"""Reading and storing cells. A store only adds to what a cell may hold, so the order of stores does not matter."""

from __future__ import annotations

from typing import Any

from graphlens.source.flow.events import Frame, Write
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    CONSTANTS,
    CONTAINERS,
    ELEMENT,
    KEY,
    PLAIN,
    UNKNOWN,
    Cell,
    Closure,
    Obj,
    Opaque,
    Text,
    Value,
    is_data,
    join,
    join_all,
    links,
    of,
    word_of,
)

MOST_RUNS = 4


def cell_of(run: Run, owner: Obj | Opaque, name: str) -> Cell:
    if isinstance(owner, Opaque):
        return owner.child(name)
    cell = owner.cells.get(name)
    if cell is None:
        volatile = not owner.scratch and name in run.machine.reassigned
        if owner.kind == "scope":
            routine = owner.site.routine
            volatile = not owner.scratch and (name in routine.shared or (volatile and _is_python_module(owner)))
        cell = owner.cells[name] = Cell(owner, name, volatile or owner.kind == "table")
    return cell


def _is_python_module(scope: Obj) -> bool:
    return scope.parent is None and scope.site.routine.is_python


def read(run: Run, cell: Cell) -> Value:
    if run.walk is None:
        cell.readers[run.frame] = None
    seen = cell.seen
    if seen is None:
        seen = cell.seen = _content(cell)
    return seen


def _content(cell: Cell) -> Value:
    value, itself = cell.value, frozenset((cell,))
    if value is None:
        return Value((stand_in(cell),), itself)
    if cell.volatile or isinstance(cell, Opaque):
        atoms = tuple(atom for atom in value.atoms if isinstance(atom, str) or not isinstance(atom, CONSTANTS))
        known = any(isinstance(atom, Obj) or links(atom) for atom in atoms) and not isinstance(cell, Opaque)
        local = isinstance(cell.owner, Obj) and not isinstance(cell, Opaque) and not is_lasting(cell.owner)
        return join(
            Value(atoms, value.sources | itself if local else itself), ANYTHING if known else of(stand_in(cell))
        )
    owner = cell.owner
    if isinstance(owner, Obj) and not owner.scratch:
        # Where a lasting collection's contents once came from is not where this value comes from.
        if cell.name in (ELEMENT, KEY) and owner.items is None and is_lasting(owner):
            return Value(value.atoms, itself)
        if not all(isinstance(atom, Closure) or (isinstance(atom, Obj) and atom.blueprint) for atom in value.atoms):
            return value.tagged(itself)
    return value


def stand_in(cell: Cell) -> Opaque:
    if isinstance(cell, Opaque):
        return cell
    if cell.stand_in is None:
        made = cell.stand_in = Opaque(cell.owner, cell.name, "stored" if _in_table(cell) else "unknown")
        made.holder, made.path = cell, (cell.name,)
    return cell.stand_in


def _in_table(cell: Cell) -> bool:
    return isinstance(cell.owner, Obj) and cell.owner.kind == "table"


def put(run: Run, cell: Cell, value: Value, changes: bool = False) -> None:
    """Store a value. `changes` says that the cell may have held another before."""
    owner, before = cell.owner, cell.value
    scratch = isinstance(owner, Obj) and owner.scratch
    if run.walk and not scratch:
        return
    if cell.site is None:
        cell.site = run.site()
    replaces = scratch and cell.name not in (ELEMENT, KEY) and all(guard.decided for guard in run.state.guards)
    after = cell.value = value if before is None or replaces else join(before, value)
    if changes and not scratch:
        cell.volatile = cell.changes = True
    cell.seen = None
    if isinstance(owner, Obj) and not (owner.has_functions and owner.has_parts):
        for atom in value.atoms:
            if type(atom) not in PLAIN:
                owner.has_functions = owner.has_functions or type(atom) is Closure
                owner.has_parts = owner.has_parts or _is_part(atom)
    if scratch or (before is not None and len(after.atoms) == len(before.atoms)):
        return
    had_objects = before is not None and any(isinstance(atom, Obj) for atom in before.atoms)
    for atom in after.atoms[len(before.atoms) if before else 0 :]:
        if isinstance(atom, Obj):
            atom.holders.append(cell)
        elif isinstance(atom, Closure) and atom.scope and not (isinstance(owner, Obj) and owner.kind == "scope"):
            atom.scope.escapes = True
        if cell.readers and _matters(atom, before, had_objects):
            run.machine.waiting.update((frame, None) for frame in cell.readers if frame.runs < MOST_RUNS)
            cell.readers.clear()


def _is_part(atom: object) -> bool:
    """Whether holding it makes an object a part of the program rather than a record."""
    if isinstance(atom, Obj):
        return atom.kind == "map" or (atom.kind == "instance" and atom.has_parts)
    return links(atom) and not word_of(atom).isupper()


def _matters(atom: Any, before: Value | None, had_objects: bool) -> bool:
    """Whether those who have read a cell would have gone another way with this in it."""
    if isinstance(atom, Obj) and not had_objects:
        return True
    return links(atom) or (before is None and isinstance(atom, Text))


def write(
    run: Run, cell: Cell, how: str, value: Value, address: Value, path: tuple[str, ...], result: Value | None = None
) -> None:
    """A store that changes state, which is recorded as well as made. Where `value` is added, `result` is the sum."""
    owner, result = cell.owner, result or value
    if isinstance(owner, Obj):
        if run.walk is None or owner.scratch:
            owner.items = None
        if owner.scratch or run.routine.module is None:
            if how != "delete":
                put(run, cell, result)
            return
    if how != "delete":
        put(run, cell, result, changes=cell.name not in (ELEMENT, KEY))
    run.emit(Write, cell, how, value, address, path)
    if not (isinstance(owner, Obj) and owner.frame is run.frame and owner.kind in CONTAINERS and not owner.holders):
        run.frame.does.add("write")


def is_being_built(run: Run, owner: Obj | Opaque) -> bool:
    return run.routine.function.name in ("constructor", "__post_init__") and owner in (run.frame.this or ANYTHING).atoms


def owners(run: Run, value: Value) -> list[Obj | Opaque]:
    """The objects that a store through this value changes. A walk changes its own copy of a local collection."""
    unknown = [atom for atom in value.atoms if isinstance(atom, Opaque)]
    known: list[Obj | Opaque] = [atom for atom in value.atoms if isinstance(atom, Obj)]
    found = [*(atom for atom in unknown if atom.root == "stored" and known), *(known or unknown)]
    if run.walk:
        return [_own_copy(run, each) if isinstance(each, Obj) else each for each in found[:3]]
    return list(found[:3])


def _own_copy(run: Run, obj: Obj) -> Obj:
    if obj.scratch or obj.kind not in ("list", "map") or obj.frame is not run.frame.resumes or is_lasting(obj):
        return obj
    copy, variables = run.make(obj.kind, obj), run.state.variables
    for name, value in variables.items():
        if obj in value.atoms:
            variables[name] = Value((copy,), value.sources | {cell_of(run, obj, ELEMENT)})
    return copy


def added_to_lists(frame: Frame) -> list[tuple[Cell, Value]]:
    """What a walk has put into its own copies of local lists, by the cells of the originals."""
    copies = ((key[1], copy) for key, copy in frame.made.items() if isinstance(key, tuple) and key[0] == "list")
    held = ((obj.cells.get(ELEMENT), copy.cells.get(ELEMENT)) for obj, copy in copies if isinstance(obj, Obj))
    return [(cell, own.value) for cell, own in held if cell and own and own.value]


def is_lasting(obj: Obj, depth: int = 5) -> bool:
    """Whether it outlives the call that made it."""
    if obj.kind == "scope":
        return obj.parent is None or obj.escapes
    if obj.kind in ("class", "table") or (
        obj.kind == "instance" and not obj.scratch and (obj.frame is None or obj.escapes or not is_data(obj))
    ):
        return True
    return depth > 0 and any(
        not isinstance(cell.owner, Obj) or is_lasting(cell.owner, depth - 1) for cell in obj.holders[:6]
    )


def collect(run: Run, element: Value | None, key: object = None, kind: str = "list") -> Value:
    """A new collection with this in it."""
    made = run.make(kind, key)
    if element is not None:
        put(run, cell_of(run, made, ELEMENT), element)
    return of(made)


def sequence(run: Run, items: list[Value], key: object = None, line: int = 0) -> Value:
    made = run.make("list", key, line)
    is_new = not made.cells
    if items:
        put(run, cell_of(run, made, ELEMENT), join_all(items) or ANYTHING)
    if is_new or made.items is not None:
        made.items = tuple(items)
    return of(made)


def record(run: Run, fields: dict[str, Value], key: object = None) -> Value:
    made = run.make("record", key)
    for name, value in fields.items():
        put(run, cell_of(run, made, name), value)
    return of(made)


def is_empty(value: Value) -> bool:
    """Whether it is surely a collection with nothing in it. Only a walk can know."""
    return all(
        (
            isinstance(atom, Obj)
            and atom.scratch
            and atom.kind in CONTAINERS
            and atom.rest is None
            and not any(cell.value for cell in atom.cells.values())
        )
        or (
            isinstance(atom, Opaque)
            and atom.script is not None
            and atom.script.ending == "empty"
            and not atom.script.is_response
        )
        for atom in value.atoms
    )


def with_contents(run: Run, value: Value) -> Value:
    """The value, depending also on what has been put into it."""
    cells = [cell_of(run, atom, ELEMENT) for atom in value.atoms if isinstance(atom, Obj) and atom.kind in CONTAINERS]
    return value.tagged(frozenset(cells)) if cells else value


def maybe_absent(value: Value) -> Value:
    return value if UNKNOWN in value.atoms else Value((*value.atoms, UNKNOWN), value.sources)
