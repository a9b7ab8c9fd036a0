"""What the functions and methods of lists, sets and maps do."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow import evaluation, heap, members, operators
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.code import written_path
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    ELEMENT,
    KEY,
    NULL,
    TOLD,
    TRUE,
    Arguments,
    Obj,
    Opaque,
    Value,
    computed,
    is_null,
    join,
    join_all,
    of,
)


def _change(run: Run, owner: Value, how: str, value: Value, key: Value | None = None, field: str = ELEMENT) -> None:
    callee = run.call.callee if run.call else None
    path = written_path(callee.owner) if isinstance(callee, ir.Attr) else ()
    if path == ("Object",) and run.call:
        path = written_path(run.call.args[0])
    address = Value(owner.atoms, owner.sources | key.sources) if key else owner
    for each in heap.owners(run, owner):
        if key and how != "delete":
            heap.put(run, heap.cell_of(run, each, KEY), key)
        if heap.is_being_built(run, each) or (not path and isinstance(each, Obj) and each.frame is run.frame):
            heap.put(run, heap.cell_of(run, each, field), value)
            if isinstance(each, Obj):
                each.items = None
        else:
            heap.write(
                run, heap.cell_of(run, each, field), how, value, address, path if field == ELEMENT else (*path, field)
            )


def _holding(run: Run, element: Value | None, *origins: Value, kind: str = "list") -> Value:
    """A new collection that is as full or as empty as those that it was made from."""
    return heap.collect(run, element, kind=kind).tagged(
        computed(*(heap.with_contents(run, each) for each in origins)).sources
    )


@behaviour
def insert(run: Run, given: Arguments) -> Value:
    if not any(isinstance(atom, Obj) for atom in given.at(0).atoms) and run.instruction.name:
        return computed(*given.values())  # a sum of decimals
    _change(run, given.at(0), "insert", given.at(1))
    return ANYTHING


@behaviour
def extend(run: Run, given: Arguments) -> Value:
    owner, source = given.at(0), given.at(1)
    fields = {**evaluation.spread(run, run.make("record"), source), **dict(given.keywords)}
    for name, value in fields.items():
        if name not in (ELEMENT, KEY):
            _change(run, owner, "set", value, field=name)
    if (ELEMENT in fields or not fields) and not is_null(source) and (element := members.values(run, source)):
        _change(run, owner, "insert", element, members.keys(run, source))
    return NULL


@behaviour
def merge(run: Run, given: Arguments) -> Value:
    for source in given.positional[1:]:
        extend(run, Arguments((given.at(0), source)))
    return given.at(0)


@behaviour
def set_(run: Run, given: Arguments) -> Value:
    if len(given.positional) == 1:  # of an event between threads
        _change(run, given.at(0), "set", TRUE)
    else:
        _change(run, given.at(0), "set", given.at(2), given.at(1))
    return given.at(0)


@behaviour
def set_default(run: Run, given: Arguments) -> Value:
    for each in heap.owners(run, given.at(0)):
        heap.put(run, heap.cell_of(run, each, ELEMENT), given.at(2))
    return members.index(run, given.at(0), given.at(1))


@behaviour
def get(run: Run, given: Arguments) -> Value:
    owner, key = given.at(0), given.at(1)
    if len(given.positional) == 1:  # of a queue
        return members.values(run, owner) or ANYTHING
    is_written_out = run.call is not None and any(
        isinstance(each, ir.Const) for each in run.call.args[:2][: 1 + (not isinstance(run.call.callee, ir.Attr))]
    )
    name = key.atoms[0]
    found = (
        members.attribute(run, owner, name)
        if is_written_out and isinstance(name, str)
        else members.index(run, owner, key)
    )
    default = given.at(2, "default")
    if is_null(default) or operators.equal(found, NULL) is False:
        return found
    default = evaluation.defaulted(run, found, default)
    return default.tagged(found.sources - {TOLD}) if is_null(found) else join(found, default)


@behaviour
def field(run: Run, given: Arguments) -> Value:
    return get(run, given)


@behaviour
def has_field(run: Run, given: Arguments) -> Value:
    return computed(given.at(0)) if not is_null(given.at(0)) else operators.verdict(False, given.at(0))


@behaviour
def is_set(run: Run, given: Arguments) -> Value:
    """Of an event between threads."""
    return computed(members.values(run, given.at(0)) or ANYTHING)


@behaviour
def has(run: Run, given: Arguments) -> Value:
    return evaluation.compare(run, "in", given.at(1), given.at(0))


@behaviour
def search(run: Run, given: Arguments) -> Value:
    pattern = given.at(0)
    if isinstance(pattern.atoms[0], Opaque) and pattern.atoms[0].arguments:
        pattern = pattern.atoms[0].arguments.at(0)
    text = given.at(1)
    is_error = any(isinstance(atom, Opaque) and atom.script for atom in text.atoms)
    return evaluation.compare(run, "in", pattern, text) if is_error else computed(*given.values())


@behaviour
def remove(run: Run, given: Arguments) -> Value:
    _change(run, given.at(0), "delete", NULL, given.at(1))
    return ANYTHING


@behaviour
def take(run: Run, given: Arguments) -> Value:
    by_key = len(given.positional) > 1 and type(given.at(1).atoms[0]) is not int
    taken = get(run, given) if by_key else heap.maybe_absent(members.values(run, given.at(0)) or NULL)
    remove(run, given)
    return taken


@behaviour
def clear(run: Run, given: Arguments) -> Value:
    _change(run, given.at(0), "delete", NULL)
    return NULL


@behaviour
def first(run: Run, given: Arguments) -> Value:
    found = members.element(run, given.at(0))
    default = given.at(1) if run.routine.is_python else NULL
    return (heap.maybe_absent(found) if found else default).tagged(heap.with_contents(run, given.at(0)).sources)


@behaviour
def copy(run: Run, given: Arguments) -> Value:
    if not given.positional:
        return heap.collect(run, None)
    source = given.at(0)
    is_method = run.call is not None and isinstance(run.call.callee, ir.Attr) and run.call.callee.name != "from"
    if is_method and _is_mapping(source):
        return _copied_mapping(run, source)
    if not any(isinstance(atom, Obj) for atom in source.atoms):
        return source if all(isinstance(atom, Obj | Opaque) for atom in source.atoms) else computed(source)
    copied = _holding(run, members.element(run, source), source)
    copied.atoms[0].items = source.atoms[0].items if len(source.atoms) == 1 and not is_method else None
    return copied


def _copied_mapping(run: Run, source: Value) -> Value:
    if not _is_mapping(source):
        return source
    made = run.make(next(atom.kind for atom in source.atoms if isinstance(atom, Obj)).replace("instance", "record"))
    for name, value in evaluation.spread(run, made, source).items():
        heap.put(run, heap.cell_of(run, made, name), value)
    return of(made).tagged(heap.with_contents(run, source).sources)


def _is_mapping(value: Value) -> bool:
    return any(isinstance(atom, Obj) and atom.kind != "list" for atom in value.atoms)


@behaviour
def concat(run: Run, given: Arguments) -> Value:
    return _holding(run, join_all(members.values(run, each) for each in given.positional), *given.positional)


@behaviour
def mapping(run: Run, given: Arguments) -> Value:
    source = given.at(0)
    if given.keywords:
        return heap.record(run, dict(given.keywords))
    if _is_mapping(source) or (
        run.routine.is_python and isinstance(source.atoms[0], Opaque) and source.atoms[0].root != "package"
    ):
        return _copied_mapping(run, source)
    is_filled = any(
        isinstance(atom, Obj) or (isinstance(atom, Opaque) and atom.root != "package") for atom in source.atoms
    )
    pair = members.values(run, source) if is_filled else None
    made = _holding(run, pair and members.index(run, pair, of(1)), source, kind="map")
    if pair:
        heap.put(run, heap.cell_of(run, made.atoms[0], KEY), members.index(run, pair, of(0)))
    return made


@behaviour
def keys(run: Run, given: Arguments) -> Value:
    is_set = any(isinstance(atom, Obj) and atom.kind == "list" for atom in given.at(0).atoms)
    return _holding(run, (members.values if is_set else members.keys)(run, given.at(0)), given.at(0))


@behaviour
def values(run: Run, given: Arguments) -> Value:
    return _holding(run, members.values(run, given.at(0)), given.at(0)) if _is_mapping(given.at(0)) else given.at(0)


@behaviour
def entries(run: Run, given: Arguments) -> Value:
    return _holding(run, members.pairs(run, given.at(0)), given.at(0))


@behaviour
def numbered(run: Run, given: Arguments) -> Value:
    element = members.element(run, given.at(0))
    return _holding(run, element and heap.sequence(run, [ANYTHING, element], ("pair", run.spot)), given.at(0))


@behaviour
def zip_(run: Run, given: Arguments) -> Value:
    elements = [element for each in given.positional if (element := members.element(run, each))]
    row = heap.sequence(run, elements, ("pair", run.spot)) if len(elements) == len(given.positional) else None
    return _holding(run, row, *given.positional)


@behaviour
def count(run: Run, given: Arguments) -> Value:
    return members.length(run, given.at(0))


@behaviour
def range_(run: Run, given: Arguments) -> Value:
    return _holding(run, ANYTHING, *given.positional)


@behaviour
def total(run: Run, given: Arguments) -> Value:
    source = heap.with_contents(run, given.at(0))
    element = members.values(run, source)
    return Value((0,), source.sources) if element is None else summed(run, Arguments((computed(element, source),)))


@behaviour
def summed(run: Run, given: Arguments) -> Value:
    return given.at(0).tagged(frozenset((run.mark("sum", given.at(0)),)))


@behaviour
def chosen(run: Run, given: Arguments) -> Value:
    return given.at(0).tagged(computed(*(guard.value for guard in run.state.guards)).sources)


def _quantified(run: Run, source: Value, when_empty: bool) -> Value:
    element = members.values(run, source)
    answer = when_empty if element is None else operators.truth(run, element) if run.walk else None
    return operators.verdict(answer, heap.with_contents(run, source), element or source)


@behaviour
def any_(run: Run, given: Arguments) -> Value:
    return _quantified(run, given.at(0), False)


@behaviour
def every_one(run: Run, given: Arguments) -> Value:
    return _quantified(run, given.at(0), True)


@behaviour
def is_list(run: Run, given: Arguments) -> Value:
    return evaluation.compare(run, "instance", given.at(0), of(run.machine.package("", False).child("Array")))
