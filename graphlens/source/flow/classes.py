"""Classes and their instances."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow import calls, evaluation, frames, heap, members
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    Arguments,
    Blueprint,
    Closure,
    Obj,
    Opaque,
    Super,
    Value,
    is_data,
    join_all,
    links,
    of,
)

CONSTRUCTOR = "constructor"
MOST_ALIKE, MOST_SOUGHT = 4, 24
#: As the arguments of a call: every parameter gets something unknown, of its declared type.
UNSEEN = Arguments(rest=ANYTHING)


def define(run: Run, definition: ir.Class) -> Value:
    cls = run.make("class", id(definition), definition.line)
    scope = run.frame.scope or run.frame.closure.scope or cls
    blueprint = cls.blueprint = cls.blueprint or Blueprint(scope, definition.abstract)
    bases = [atom for base in definition.bases for atom in evaluation.evaluate(run, base).atoms]
    ancestors = [each for base in bases if isinstance(base, Obj) and base is not cls for each in lineage(base)]
    # A shared ancestor comes after all that extend it.
    blueprint.lineage = [cls, *reversed(dict.fromkeys(reversed(ancestors)))]
    blueprint.foreign = [base for base in bases if isinstance(base, Opaque)]
    cls.name = definition.name
    for member in definition.members:
        if member.type:
            blueprint.types[member.name] = member.type
        if isinstance(member.value, ir.Function) and not member.value.body:  # only a signature
            continue
        if member.shared and member.value and (function := _function_in(member.value)):
            blueprint.receivers[member.name] = function.receiver
            run.machine.routine(function, run.routine).owner = cls
        if member.shared and member.value:
            heap.put(run, heap.cell_of(run, cls, member.name), evaluation.evaluate(run, member.value))
    blueprint.fields = [member for member in definition.members if not member.shared]
    if blueprint.initialiser is None and (function := _initialiser(cls, definition, run.routine.is_python)):
        blueprint.initialiser = Closure(run.machine.routine(function, run.routine), scope)
        blueprint.initialiser.routine.owner = cls
    return of(cls)


def _function_in(expr: ir.Expr) -> ir.Function | None:
    while isinstance(expr, ir.Call) and expr.decorates:
        expr = expr.args[0]
    return expr if isinstance(expr, ir.Function) else None


def _initialiser(cls: Obj, definition: ir.Class, takes_fields: bool) -> ir.Function | None:
    """The function that gives an instance its fields. A dataclass takes them, inherited ones first, as arguments."""
    holders = reversed(lineage(cls)) if takes_fields else [cls]
    fields = {member.name: member for each in holders if each.blueprint for member in each.blueprint.fields}
    params: list[ir.Param] = []
    body: list[ir.Stmt] = []
    for member in fields.values():
        value, line = member.value, member.line if member in definition.members else definition.line
        if takes_fields:
            params.append(ir.Param(f"{member.name}%field", None, member.type))
            given = ir.Name(params[-1].name)
            # A default can be overridden in ways that are not seen, such as by the environment.
            value = ir.Op("or", [ir.Name("$unknown"), value], line) if isinstance(value, ir.Const) else value
            value = ir.Op("??", [given, value], line) if value else given
        if value:
            body.append(ir.Assign(ir.Attr(ir.Name("this"), member.name), value, line))
    names = [param.name for param in params]
    line = definition.line
    return ir.Function(CONSTRUCTOR, params, body, line, line, names, receiver="this", encloses=True) if body else None


def lineage(obj: Obj) -> list[Obj]:
    cls = obj.parent if obj.kind == "instance" else obj
    return cls.blueprint.lineage if cls and cls.blueprint else []


def foreign_bases(obj: Obj) -> list[Opaque]:
    return [base for ancestor in lineage(obj) if ancestor.blueprint for base in ancestor.blueprint.foreign]


def bind(run: Run, member: Value, receiver: Obj, holder: Obj, name: str) -> Value:
    """A class's member as it is seen through an instance, or through the class."""
    if not any(type(atom) is Closure for atom in member.atoms):
        return member
    how = holder.blueprint.receivers.get(name, "this") if holder.blueprint else "this"
    bound = []
    for atom in member.atoms:
        if type(atom) is Closure and how == "this" and atom.this is None:
            atom = atom._replace(this=of(receiver))
        elif type(atom) is Closure and (how == "class" or (how == "first" and receiver.kind == "instance")):
            first = of(receiver.parent if how == "class" and receiver.kind == "instance" else receiver)
            atom = atom._replace(bound=Arguments((*atom.bound.positional, first), atom.bound.keywords))
        bound.append(atom)
    value = Value(tuple(bound), member.sources)
    if type(bound[0]) is Closure and bound[0].routine.function.is_getter and receiver.kind == "instance":
        return calls.call(run, value, Arguments()) or ANYTHING
    return value


def inherited(run: Run, above: Super, name: str) -> Value:
    found = []
    for this in (atom for atom in above.this.atoms if isinstance(atom, Obj)):
        order = lineage(this) if above.below in lineage(this) else lineage(above.below)
        for ancestor in order[order.index(above.below) + 1 :] if order else ():
            if (cell := ancestor.cells.get(name)) and cell.value:
                found.append(bind(run, cell.value, this, ancestor, name))
                break
    return join_all(found) or join_all(of(base.child(name)) for base in foreign_bases(above.below)) or ANYTHING


def prototype(run: Run, function: Closure) -> Obj:
    """The class that a plain function stands for when it is called with `new`."""
    routine = function.routine
    if routine.prototype is None:
        cls = routine.prototype = routine.owner = Obj("class", run.site(), None, routine.name)
        cls.blueprint = Blueprint(function.scope or cls, lineage=[cls])
        heap.cell_of(run, cls, CONSTRUCTOR).value = of(function)
    return routine.prototype


def construct(run: Run, cls: Obj, arguments: Arguments, instance: Obj | None = None) -> Value:
    assert cls.blueprint
    if instance is None and run.walk is None and (alike := _enough_alike(run, cls, arguments)):
        return of(alike)
    instance = instance or run.make("instance", (cls, run.spot))
    if instance.parent is None:
        instance.parent, instance.name = cls, cls.name
        if not instance.scratch:
            cls.blueprint.instances.append(instance)
    this, order = of(instance), lineage(cls)
    holder = next((each for each in order if (cell := each.cells.get(CONSTRUCTOR)) and cell.value), None)
    initialisers = [each.blueprint.initialiser for each in order if each.blueprint and each.blueprint.initialiser]
    for initialiser in initialisers[:1] if cls.site.routine.is_python else reversed(initialisers):
        given = Arguments() if holder else arguments
        given = given._replace(keywords=tuple((f"{name}%field", value) for name, value in given.keywords))
        frames.invoke(run, initialiser._replace(this=this), given, "construct", instance=this)
    if holder:
        for atom in bind(run, holder.cells[CONSTRUCTOR].value or ANYTHING, instance, holder, CONSTRUCTOR).atoms:
            if type(atom) is Closure:
                frames.invoke(run, atom, arguments, "construct", instance=this)
    elif not initialisers:
        for name, value in (*arguments.keywords, *(("message", first) for first in arguments.positional[:1])):
            heap.put(run, heap.cell_of(run, instance, name), value)
    if any("__post_init__" in each.cells for each in order):
        calls.call(run, members.attribute(run, this, "__post_init__"), Arguments())
    return this


def _enough_alike(run: Run, cls: Obj, arguments: Arguments) -> Obj | None:
    """Past a few instances of a component that are wired alike, a further one is taken for the first."""
    assert cls.blueprint
    if ("instance", (cls, run.spot)) in run.frame.made:
        return None
    wiring = tuple(atom for value in arguments.values() for atom in value.atoms if links(atom))
    alike = cls.blueprint.wired.setdefault(wiring, [])
    is_elsewhere = bool(alike) and (len(alike) >= MOST_ALIKE or all(each.frame is not run.frame for each in alike))
    if is_elsewhere and not is_data(alike[0]) and not foreign_bases(cls):
        return alike[0]
    alike.append(run.make("instance", (cls, run.spot)))
    return None


def some_instance(run: Run, cls: Obj) -> Value:
    """The instances that the project makes of a component, or else one that is made with unknown arguments."""
    assert cls.blueprint
    sought = cls.blueprint.instances[:MOST_SOUGHT]
    made = [each for each in sought if each.frame is None or each.escapes or not is_data(each)]
    made = made or cls.blueprint.unseen
    if made or run.walk:
        return Value(tuple(made[:2] or cls.blueprint.instances[:1])) if cls.blueprint.instances else ANYTHING
    cls.blueprint.unseen.append(instance := Obj("instance", cls.site, None))
    return construct(frames.from_outside(run.machine, cls.site), cls, UNSEEN, instance)
