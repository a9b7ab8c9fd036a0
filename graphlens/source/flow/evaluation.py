"""The value of an expression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlens.source import ir
from graphlens.source.flow import calls, classes, declared, heap, linking, members, operators, replies
from graphlens.source.flow.code import last_name
from graphlens.source.flow.run import Crash, Run
from graphlens.source.flow.values import (
    ANSWERED,
    ANYTHING,
    CONTAINERS,
    ELEMENT,
    KEY,
    MADE_UP,
    SIGN,
    TOLD,
    UNKNOWN,
    Closure,
    Obj,
    Opaque,
    Value,
    computed,
    is_constant,
    is_scratch,
    join,
    join_all,
    of,
    parts,
)


def evaluate(run: Run, expr: ir.Expr) -> Value:
    return _EVALUATORS[type(expr)](run, expr)


def _name(run: Run, expr: ir.Name) -> Value:
    value = run.state.variables.get(expr.id)
    if value is not None:
        return value
    return linking.lookup(run, run.frame.scope or run.frame.closure.scope, expr.id, run.routine)


def receiver(run: Run, expr: ir.Attr) -> Value:
    owner = evaluate(run, expr.owner)
    if run.walk and not expr.optional and members.crashes(owner):
        raise Crash(replies.built_in_error(run, "TypeError"))
    return owner


def _attribute(run: Run, expr: ir.Attr) -> Value:
    return members.attribute(run, receiver(run, expr), expr.name)


def _record(run: Run, expr: ir.Record) -> Value:
    made = run.make("record" if expr.entries else "map", id(expr), expr.line)
    fields: dict[str, Value] = {}
    for entry in expr.entries:
        value = evaluate(run, entry.value)
        if entry.key is None:
            fields.update(spread(run, made, value))
            continue
        if isinstance(entry.value, ir.Function) and entry.value.receiver:
            value = of(value.atoms[0]._replace(this=of(made)))
            run.machine.closures[value.atoms[0].routine] = value.atoms[0]
        key = evaluate(run, entry.key)
        if len(key.atoms) == 1 and isinstance(key.atoms[0], str):
            fields[key.atoms[0]] = value
        else:
            fields[KEY], fields[ELEMENT] = key, join(fields.get(ELEMENT, value), value)
    for name, value in fields.items():
        heap.put(run, heap.cell_of(run, made, name), value)
    return of(made)


def spread(run: Run, into: Obj, value: Value) -> dict[str, Value]:
    """The fields that spreading a value gives. What is unknown of it becomes the object's rest."""
    fields: dict[str, Value] = {}
    for atom in value.atoms:
        if isinstance(atom, Obj):
            for name, cell in list(atom.cells.items()):
                if cell.value:
                    held = heap.read(run, cell).tagged(value.sources)
                    fields[name] = join(fields.get(name, held), held)
        rest = atom.rest if isinstance(atom, Obj) else of(atom) if isinstance(atom, Opaque) or atom is UNKNOWN else None
        if rest and (run.walk is None or into.scratch):
            into.rest = rest.tagged(value.sources)
    return fields


def _items(run: Run, expr: ir.Items) -> Value:
    if not any(isinstance(item, ir.Spread) for item in expr.items):
        return heap.sequence(run, [evaluate(run, item) for item in expr.items], id(expr), expr.line)
    given = [(item, evaluate(run, item.value if isinstance(item, ir.Spread) else item)) for item in expr.items]
    held = join_all(members.element(run, value) if isinstance(item, ir.Spread) else value for item, value in given)
    spread_in = (heap.with_contents(run, value) for item, value in given if isinstance(item, ir.Spread))
    return heap.collect(run, held, id(expr)).tagged(computed(*spread_in).sources)


def _function(run: Run, expr: ir.Function) -> Value:
    closure = Closure(run.machine.routine(expr, run.routine), run.frame.scope or run.frame.closure.scope)
    if run.walk is None:
        run.machine.closures.setdefault(closure.routine, closure)
    return of(closure)


def _operation(run: Run, op: ir.Op) -> Value:
    name = op.operator
    if name in ("and", "or", "??"):
        return _short_circuit(run, op)
    operands = [evaluate(run, operand) for operand in op.operands]
    if name == "not":
        answer = operators.truth(run, operands[0])
        return operators.verdict(None if answer is None else not answer, heap.with_contents(run, operands[0]))
    if name == "text":
        return operators.text(operands)
    if name == "typeof":
        return Value(tuple(dict.fromkeys(map(operators.type_name, operands[0].atoms))), operands[0].sources)
    if name == "negate":
        return operators.arithmetic(run, "-", of(0), operands[0])
    if len(operands) != 2 or name == "other":
        return computed(*operands)
    if name in ("+", "-", "*", "/"):
        return operators.arithmetic(run, name, operands[0], operands[1], id(op))
    return compare(run, name, operands[0], operands[1], id(op), op.line)


def compare(run: Run, name: str, one: Value, other: Value, key: object = None, line: int = 0) -> Value:
    if name == "instance":
        return operators.verdict(operators.is_instance(run, one, other), one)
    if name == "==":
        kind, answer = "equal", operators.equal(one, other)
    elif name == "in":
        kind, answer = "member", operators.contains(run, other, one)
        other = heap.with_contents(run, other)
        if run.walk and answer is None and replies.is_own_id(one.atoms[0]) and SIGN not in other.sources:
            one = Value(one.atoms, one.sources - ANSWERED)  # having seen an id before says nothing of its order
    else:
        if run.walk and run.routine.is_python and (members.crashes(one) or members.crashes(other)):
            raise Crash(replies.built_in_error(run, "TypeError"))
        kind, answer = "order", operators.ordered(name, one, other)
    result = operators.verdict(answer, one, other)
    if answer is None or (run.walk is None and result.sources):
        return result.tagged(frozenset((run.mark(kind, one, other, key=key, line=line),)))
    return result


def _short_circuit(run: Run, op: ir.Op) -> Value:
    first = evaluate(run, op.operands[0])
    if op.operator == "??":
        answers = [operators.equal(of(atom), of(None)) for atom in first.atoms]
        goes_on, stops = True, False
    else:
        answers = [operators.is_true(run, atom) for atom in first.atoms]
        goes_on, stops = op.operator == "and", op.operator == "or"
    if all(answer is stops for answer in answers):
        return first
    second = evaluate(run, op.operands[1])
    kept = Value(tuple(atom for atom, answer in zip(first.atoms, answers, strict=True) if answer is not goes_on))
    if op.operator != "and":
        second = defaulted(run, first, second, id(op), op.line)
    return join(kept, second).tagged(first.sources) if kept.atoms else second.tagged(first.sources - {TOLD})


def defaulted(run: Run, wanted: Value, default: Value, key: object = None, line: int = 0) -> Value:
    """A default, marked where it stands in for something that the venue was to say."""
    if not (has_blanks(default) if run.walk else is_blank(default)):
        return default
    if run.walk:
        if run.walk.invents and SIGN in wanted.sources and operators.truth(run, wanted) is False:
            return default.tagged(MADE_UP | {run.mark("default", wanted, key=key, line=line)})
    elif any(isinstance(atom, Opaque) and atom.root == "reply" for atom in wanted.atoms):
        run.machine.defaults.append(run.mark("default", wanted, key=key, line=line))
    return default


def has_blanks(value: Value) -> bool:
    """Whether it is blank, or is a record with a blank in it that was written out here or as a constant."""
    found = parts(value, depth=2) if any(map(_is_written_out, value.atoms)) else [("", value)]
    return any(is_blank(part) for _, part in found)


def _is_written_out(atom: object) -> bool:
    if not isinstance(atom, Obj) or atom.scratch:
        return is_scratch(atom)
    is_global = atom.site.routine.parent is None
    return is_global and atom.kind == "record" and not any(cell.changes for cell in atom.cells.values())


def is_blank(value: Value) -> bool:
    """Whether it is a number or an empty collection, written out, which a quantity could be mistaken for."""
    if is_constant(value):
        return all(type(atom) in (int, float) or (type(atom) is str and atom[:1].isdigit()) for atom in value.atoms)
    return all(
        isinstance(atom, Obj) and atom.kind in CONTAINERS and not any(cell.value for cell in atom.cells.values())
        for atom in value.atoms
    )


def _typed(run: Run, expr: ir.Typed) -> Value:
    return declared.declare(run, evaluate(run, expr.value), expr.type, last_name(expr.value) or last_name(expr.type))


def _import(run: Run, expr: ir.Import) -> Value:
    return linking.namespace(run, run.routine.module, expr.specifier) if run.routine.module else ANYTHING


def _call(run: Run, expr: ir.Call) -> Value:
    return calls.perform(run, expr) or ANYTHING


_EVALUATORS: dict[type, Callable[[Run, Any], Value]] = {
    ir.Const: lambda run, expr: Value((expr.value,)),
    ir.Name: _name,
    ir.Attr: _attribute,
    ir.Index: lambda run, expr: members.index(run, evaluate(run, expr.owner), evaluate(run, expr.key)),
    ir.Record: _record,
    ir.Items: _items,
    ir.Op: _operation,
    ir.Function: _function,
    ir.Class: lambda run, expr: classes.define(run, expr),
    ir.Typed: _typed,
    ir.Import: _import,
    ir.Spread: lambda run, expr: evaluate(run, expr.value),
    # These stand only in what is not flattened: a parameter's default, a base, a member of a class.
    ir.Call: _call,
    ir.Choice: lambda run, expr: join(evaluate(run, expr.then), evaluate(run, expr.otherwise)),
    ir.Await: lambda run, expr: ANYTHING,
    ir.Yield: lambda run, expr: ANYTHING,
    ir.Block: lambda run, expr: ANYTHING,
}
