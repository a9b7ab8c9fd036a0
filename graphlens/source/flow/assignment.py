"""Assignments to variables, fields and keys."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow import callbacks, classes, evaluation, heap, linking, members, operators
from graphlens.source.flow.code import written_path
from graphlens.source.flow.events import Write
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    ELEMENT,
    KEY,
    Cell,
    Closure,
    Namespace,
    Obj,
    Opaque,
    Value,
    computed,
    is_constant,
)


def remember(run: Run, name: str, value: Value) -> None:
    """Give a local its value, here and for the closures that can see it."""
    scope = run.frame.scope
    if name[0] != "%" or name.startswith("%export"):
        run.unsaved = True
        if scope:
            cell = heap.cell_of(run, scope, name)
            heap.put(run, cell, value)
            if scope.parent is None and is_constant(value):  # a setting is known by its name, even in its own module
                value = value.tagged(frozenset((cell,)))
    if name not in run.routine.shared:
        run.state.variables[name] = value


def carrier(run: Run, name: str) -> Cell:
    """The cell of a local that a loop carries from pass to pass. While the loop runs, it is state like any other."""
    made = (run.frame.resumes or run.frame).made
    cell: Cell | None = made.get(("carried", name))
    if cell is None:
        cell = made["carried", name] = Cell(None, name, volatile=True)
    return cell


def assign(run: Run, name: str, value: Value, how: str = "set", operand: Value | None = None) -> None:
    routine, atom = run.routine, value.atoms[0]
    if type(atom) is Opaque and atom.name.isdigit() and name[0] != "%":
        atom.label = atom.label or name.partition("%")[0]
    if name[0] == "%" or (name in routine.locals and name not in routine.shared):
        remember(run, name, value)
        loop = run.instruction.loop
        if loop and routine.module and any(name in each.carried and not each.each for each in run.instruction.loops()):
            heap.put(run, carrier(run, name), value)
            run.emit(Write, carrier(run, name), how, operand or value, ANYTHING, (name.partition("%")[0],))
        return
    cell = linking.variable(run, run.frame.scope or run.frame.closure.scope, name)
    if cell is None:
        run.state.variables[name] = value
    elif name in routine.locals and (cell.site is None or cell.site == run.site()):
        heap.put(run, cell, value)
    else:
        heap.write(run, cell, how, operand or value, ANYTHING, (name.partition("%")[0],), value)


def store(run: Run, target: ir.Expr, value: Value, operator: str) -> None:
    how, result = "set", value
    if operator:
        old = evaluation.evaluate(run, target)
        is_sum = operator in ("+", "-", "*", "/")
        result = operators.arithmetic(run, operator, old, value) if is_sum else computed(old, value)
        how = "add"
        if run.instruction.loop and operator == "+":
            result = result.tagged(frozenset((run.mark("sum", value),)))
    if isinstance(target, ir.Name):
        assign(run, target.id, result, how, value)
    else:
        change(run, target, how, value, result)


def change(run: Run, target: ir.Expr, how: str, value: Value, result: Value | None = None) -> None:
    if not isinstance(target, ir.Attr | ir.Index):
        return
    owner = evaluation.evaluate(run, target.owner)
    key = evaluation.evaluate(run, target.key) if isinstance(target, ir.Index) else None
    name = target.name if isinstance(target, ir.Attr) else ELEMENT
    for atom in owner.atoms:
        if isinstance(atom, Namespace) and atom.module and name != ELEMENT:
            cell = heap.cell_of(run, linking.scope_of(run.machine, atom.module), name)
            heap.write(run, cell, how, value, owner, (name,), result)
        elif isinstance(atom, Closure) and name == "prototype":
            for field, held in evaluation.spread(run, run.make("record"), value).items():
                _add_method(run, classes.prototype(run, atom), field, held)
    if callbacks.attach(run, owner, name, value):
        return
    for each in heap.owners(run, owner):
        field = name
        if key and len(key.atoms) == 1 and isinstance(word := key.atoms[0], str):
            is_record = each.kind in ("record", "instance") if isinstance(each, Obj) else members.is_field(word)
            field = word if is_record or (isinstance(each, Obj) and isinstance(value.atoms[0], Closure)) else name
        if isinstance(each, Obj) and each.kind == "class" and isinstance(value.atoms[0], Closure):
            _add_method(run, each, field, value)
        elif how == "set" and heap.is_being_built(run, each):
            heap.put(run, heap.cell_of(run, each, field), value)
        else:
            if key:
                heap.put(run, heap.cell_of(run, each, KEY), key)
            address = Value(owner.atoms, owner.sources | key.sources) if key else owner
            heap.write(run, heap.cell_of(run, each, field), how, value, address, written_path(target), result)


def _add_method(run: Run, cls: Obj, name: str, value: Value) -> None:
    heap.put(run, heap.cell_of(run, cls, name), value)
    for atom in value.atoms:
        if isinstance(atom, Closure):
            atom.routine.owner = atom.routine.owner or cls
