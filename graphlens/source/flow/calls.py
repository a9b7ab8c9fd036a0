"""Finding out what a call calls."""

from __future__ import annotations

from typing import Any

from graphlens.source import ir
from graphlens.source.flow import (
    callbacks,
    classes,
    declared,
    evaluation,
    frames,
    heap,
    leads,
    linking,
    lookups,
    members,
    outside,
    runtime,
)
from graphlens.source.flow.code import last_name
from graphlens.source.flow.events import Foreign
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    UNKNOWN,
    Arguments,
    Closure,
    Namespace,
    Native,
    Obj,
    Opaque,
    Super,
    Value,
    computed,
    join_all,
    links,
    of,
)
from graphlens.source.words import means, split

MOST_NAMESAKES = 3


def perform(run: Run, expr: ir.Call) -> Value | None:
    """The result of a call, or None where it does not return."""
    callee, outer = expr.callee, run.call
    target = evaluation.receiver(run, callee) if isinstance(callee, ir.Attr) else evaluation.evaluate(run, callee)
    arguments = _arguments(run, expr)
    run.call = expr
    if expr.decorates and not run.routine.is_python:
        target = members.attribute(run, target, callee.name) if isinstance(callee, ir.Attr) else target
        result: Value | None = callbacks.decorate_method(run, target, arguments.at(0))
    elif isinstance(callee, ir.Attr):
        result = call_method(run, target, callee.name, arguments)
    else:
        result = call(run, target, arguments)
    run.call = outer
    return result


def _arguments(run: Run, expr: ir.Call) -> Arguments:
    positional: list[Value] = []
    keywords: dict[str, Value] = {}
    rest = None
    for argument in expr.args:
        value = evaluation.evaluate(run, argument)
        atom = value.atoms[0]
        if not isinstance(argument, ir.Spread):
            positional.append(value)
        elif isinstance(atom, Arguments):
            positional, keywords, rest = [*positional, *atom.positional], dict(atom.keywords), atom.rest
        elif isinstance(atom, Obj) and atom.items is not None and len(value.atoms) == 1:
            positional += atom.items
        else:
            rest = members.values(run, value)
    for entry in expr.keywords:
        value = evaluation.evaluate(run, entry.value)
        if isinstance(entry.key, ir.Const):
            keywords[str(entry.key.value)] = value
        else:
            holder = run.make("record", id(entry))
            keywords.update(evaluation.spread(run, holder, value))
            rest = computed(holder.rest) if holder.rest else rest
    return Arguments(tuple(positional), tuple(keywords.items()), rest)


def call(run: Run, callee: Value, arguments: Arguments, guessed: bool = False) -> Value | None:
    known = [atom for atom in callee.atoms if links(atom)]
    if known:
        (run.walk or run.machine).budget -= len(known) - 1
        results, before, after = [], run.state.guards, run.state.guards
        for atom in known:  # what one of them tests does not guard the others
            run.state.guards = before
            results.append(_call_known(run, atom, arguments, guessed))
            after += run.state.guards[len(before) :]
        run.state.guards = after
        return join_all(results)
    opaque = next((atom for atom in callee.atoms if isinstance(atom, Opaque)), None)
    if opaque is None:
        return computed(callee, *arguments.values())
    if library := declared.library_member(run, opaque):
        return call(run, library, arguments)
    if isinstance(opaque.owner, Opaque) and opaque.arguments is None:
        return call_method(run, Value((opaque.owner,), callee.sources), opaque.name, arguments)
    return _call_library(run, opaque, arguments)


def _call_library(run: Run, callee: Opaque, arguments: Arguments) -> Value | None:
    found = _modelled(run, callee, arguments) or _guessed(run, callee, arguments) or foreign(run, callee, arguments)
    return None if found is outside.NEVER else found


def _call_known(run: Run, atom: Any, arguments: Arguments, guessed: bool) -> Value | None:
    if isinstance(atom, Closure):
        return _call_function(run, atom, arguments, guessed)
    if isinstance(atom, Native):
        return runtime.perform(run, atom.name, atom.subject, arguments)
    if isinstance(atom, Namespace):
        whole = linking.exported(run, atom, "default")
        return ANYTHING if any(isinstance(each, Namespace) for each in whole.atoms) else call(run, whole, arguments)
    if isinstance(atom, Opaque):
        if behaviour := runtime.function(atom):
            return runtime.perform(run, behaviour, None, arguments)
        return _call_library(run, atom, arguments)
    if atom.kind == "class":
        return classes.construct(run, atom, arguments)
    return call_method(run, of(atom), "__call__", arguments) if atom.kind == "instance" else ANYTHING


def _call_function(run: Run, closure: Closure, arguments: Arguments, guessed: bool) -> Value | None:
    routine = closure.routine
    if run.routine.parent is None and leads.is_self_test(routine):
        return ANYTHING
    if run.call and run.call.constructs and routine.function.receiver and closure.this is None:
        return classes.construct(run, classes.prototype(run, closure), arguments)
    if operation := outside.declared_by_user(run, routine):
        result = outside.call(run, operation, run.opaque(routine.qualified_name), arguments)
        return None if result is outside.NEVER else result
    result = frames.invoke(run, closure, arguments, guessed=guessed)
    if result and routine.module and not run.machine.models.guards.isdisjoint((routine.name, routine.qualified_name)):
        result = computed(result).tagged(frozenset((run.mark("declared"),)))
    if result and routine.function.returns and closure.scope:
        return declared.declare(run, result, routine.function.returns, routine.name, closure.scope)
    return result


def call_method(run: Run, receiver: Value, name: str, arguments: Arguments) -> Value | None:
    target = join_all([_method(run, atom, name) for atom in receiver.atoms])
    if target and any(map(links, target.atoms)):
        return call(run, target, arguments)
    result = _unlinked_method(run, receiver, name, arguments)
    return None if result is outside.NEVER else result


def _method(run: Run, atom: Any, name: str) -> Value | None:
    if isinstance(atom, Namespace | Super):
        return members.attribute(run, of(atom), name)
    if isinstance(atom, Obj):
        if any((cell := each.cells.get(name)) and cell.value for each in (atom, *classes.lineage(atom))):
            return members.attribute(run, of(atom), name)
        if atom.kind in ("instance", "record"):
            heap.read(run, heap.cell_of(run, atom, name))  # it may be given one later
        if runtime.is_universal(name):
            return None
        return join_all(of(base.child(name)) for base in classes.foreign_bases(atom))
    if not isinstance(atom, Opaque) or atom.script:
        return None
    if atom.type and (instances := declared.instances_of(run, atom.type)):
        return join_all([_method(run, each, name) for each in instances.atoms])
    child = atom.child(name)
    if child.value:
        return heap.read(run, child)
    is_library = atom.root == "package" and not (
        runtime.is_universal(name) or runtime.method(name) == "bind" or (atom.arguments and runtime.method(name))
    )
    return of(child) if is_library else None


def _unlinked_method(run: Run, receiver: Value, name: str, arguments: Arguments) -> Value | None:
    """A method of something that is not the project's, or that could not be followed."""
    opaques = [atom for atom in receiver.atoms if isinstance(atom, Opaque)]
    behaviour = runtime.method(name)
    for atom in opaques:
        library = declared.library_member(run, atom.child(name))
        if found := _modelled(run, library.atoms[0] if library else atom.child(name), arguments):
            return found
    unknown = next((atom for atom in opaques if atom.root in ("unknown", "made", "package")), None)
    if unknown is None and name in ("update", "delete"):  # of the rows that a query has chosen
        unknown = next((atom for atom in opaques if atom.root == "stored" and atom.arguments), None)
    if unknown is None and any(atom is UNKNOWN or getattr(atom, "kind", "") == "instance" for atom in receiver.atoms):
        unknown = run.opaque(
            last_name(run.call.callee.owner) if run.call and isinstance(run.call.callee, ir.Attr) else ""
        )
    if (
        unknown
        and behaviour in ("", "validated", "stop", "start")
        and unknown.root == "unknown"
        and (namesakes := _namesakes(run, unknown, name))
    ):
        return call(run, namesakes, arguments, guessed=True) or outside.NEVER
    if unknown and (found := _guessed(run, unknown.child(name), arguments)):
        return found
    if unknown and _is_row_change(arguments):
        row = unknown.child(name)
        if operation := run.machine.models.guess((_DELEGATE, *row.path[-2:]), frozenset(), run.language):
            return outside.call(run, operation, row, arguments)
    is_query = unknown and (unknown.root == "package" or any(means(each, "call.database") for each in unknown.path))
    if behaviour and not (is_query and name in ("update", "delete", "get", "set", "values", "filter")):
        return runtime.perform(run, behaviour, receiver, arguments) or outside.NEVER
    callee = unknown or next(iter(opaques), None)
    if callee is None or callee.script:
        return computed(receiver, *arguments.values())
    return foreign(run, callee.child(name), arguments).tagged(receiver.sources)


#: The receiver under which the models describe a call that names its row with `where` and `data`.
_DELEGATE = "%delegate"


def _is_row_change(arguments: Arguments) -> bool:
    """An ORM's delegate can be told by what it is given, however it was come by."""
    atom = arguments.at(0).atoms[0]
    return isinstance(atom, Obj) and {"where", "data"} <= atom.cells.keys()


def _modelled(run: Run, callee: Opaque, arguments: Arguments) -> Value | None:
    if callee.root not in ("package", "made", "reply", "message") and not callee.package:
        return None
    operation = run.machine.models.operation(callee.package, callee.path, run.language)
    return outside.call(run, operation, callee, arguments) if operation else None


def _guessed(run: Run, callee: Opaque, arguments: Arguments) -> Value | None:
    if callee.root == "package" and (not callee.package or run.machine.models.knows(callee.package, run.language)):
        return None
    imported = frozenset() if callee.package else run.machine.modules.packages
    path = (callee.package, *callee.path) if callee.package and len(callee.path) < 2 else callee.path
    operation = run.machine.models.guess(path, imported, run.language)
    return outside.call(run, operation, callee, arguments, guessed=True) if operation else None


def _namesakes(run: Run, receiver: Opaque, name: str) -> Value | None:
    """The project's methods of a name, where there are few or the receiver is named after their class."""
    modules = run.machine.definers.get(name, [])
    if not modules or len(modules) > 4 * MOST_NAMESAKES:
        return None
    atoms = (
        atom
        for module in modules
        for cell in list(linking.scope_of(run.machine, module).cells.values())
        for atom in (cell.value.atoms if cell.value else ())
    )
    own = run.routine.owner
    kinds = [
        atom
        for atom in dict.fromkeys(atom for atom in atoms if isinstance(atom, Obj))
        if atom.kind == "class" and name in atom.cells and not (own and atom in classes.lineage(own))
    ]
    words = set(split(receiver.name))
    alike = [cls for cls in kinds if words and words <= set(split(cls.name))]
    if not alike and means(name, "call.common"):
        return None
    chosen = declared.prefer_live(alike or kinds)
    found = declared.instances(run, chosen) if len(chosen) <= MOST_NAMESAKES else None
    return found and members.attribute(run, found, name)


def foreign(run: Run, callee: Opaque, arguments: Arguments) -> Value:
    """A call of which nothing is known. The functions that it is given are taken to be called."""
    if callee.package or callee.root == "package":
        run.emit(Foreign, callee, arguments)
    if handled := callbacks.hand_over(run, callee, arguments):
        return handled
    is_modelled = callee.root == "package" and run.machine.models.knows(callee.package, run.language)
    root = "package" if is_modelled else "made" if callee.root == "package" else callee.root
    result = run.opaque(callee.name, root, callee)
    if run.walk is None or result.arguments is None:
        result.arguments = arguments
        result.label = last_name(run.call.args[0]) if run.call and run.call.args else ""
    if lookups.is_deferred(run):
        lookups.note(run, callee, arguments, result)
    return Value((result,), computed(*arguments.values()).sources | {result})
