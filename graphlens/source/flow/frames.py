"""Calling a function of the project: finding the frame that stands for the call, and running it if it is new."""

from __future__ import annotations

from typing import Any

from graphlens.source import ir
from graphlens.source.flow import assignment, contexts, declared, evaluation, execution, guards, heap, linking
from graphlens.source.flow.events import Event, Frame, Invoke, Outcome, State
from graphlens.source.flow.machine import Machine
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANSWERED,
    ANYTHING,
    MADE_UP,
    NULL,
    STALL,
    Arguments,
    Closure,
    Obj,
    Promise,
    Site,
    Value,
    computed,
    is_null,
    join,
    join_all,
    links,
    marks,
    of,
)


def invoke(run: Run, closure: Closure, arguments: Arguments, how: str = "call", **details: Any) -> Value | None:
    if closure.bound != _NO_ARGUMENTS:
        bound = closure.bound
        arguments = Arguments(
            bound.positional + arguments.positional, bound.keywords + arguments.keywords, arguments.rest
        )
        closure = closure._replace(bound=_NO_ARGUMENTS)
    if run.pc == run.start and how != "spawn":
        event, outcome = run.forced or (None, None)
        if outcome is None or not (isinstance(event, Invoke) and event.callee.routine is closure.routine):
            return None
        run.forced = None
        return _deliver(run, event, outcome, studied=True)
    frame = contexts.frame_for(run, closure, arguments)
    if frame is None:
        return ANYTHING.tagged(frozenset().union(*(value.sources for value in arguments.values())))
    event = run.emit(Invoke, frame, how, run.state if run.walk else run.state.copy(), arguments, **details)
    is_new = frame.runs == 0
    if how == "spawn" and closure.scope:
        closure.scope.escapes = True
    if how == "spawn" and not (run.walk or run.machine.executing):
        if is_new:
            run.machine.unrun[frame] = None
        return ANYTHING
    if is_new:
        run_frame(run.machine, frame)
    if how == "spawn":
        return ANYTHING
    run.frame.does |= frame.does
    if run.walk is None:
        frame.dependants[run.frame] = None
    result = ANYTHING if frame.running else frame.result and contexts.specialised(frame, frame.result, arguments)
    if run.walk and result and not frame.scratch:
        result = result.tagged(computed(*arguments.values()).sources & (ANSWERED | MADE_UP))
        result = result if frame.does.isdisjoint(run.walk.confirmed_by) else result.tagged(ANSWERED)
    error = frame.error if frame.scratch or result is None else None
    return _deliver(run, event, Outcome(result, error, frame.passed), studied=frame.scratch)


_NO_ARGUMENTS = Arguments()


def _deliver(run: Run, event: Invoke, outcome: Outcome, studied: bool) -> Value | None:
    result, error = outcome.result, outcome.error
    if outcome.passed and event.how != "execute":
        guards.carry_over(run, outcome.passed)
    if event.callee.function.is_async and ("list", "yields") not in event.callee.made:
        return of(_promise(event, result, error, studied))
    if error:
        run.fail(error)
    return result


def _promise(work: Event, result: Value | None, error: Value | None, studied: bool) -> Promise:
    inner = [atom for atom in result.atoms if isinstance(atom, Promise)] if result else []
    if error and error.atoms == (STALL,):
        error = None
    if not (result and inner):
        return Promise(result, error, frozenset((work,)), studied)
    plain = tuple(atom for atom in result.atoms if not isinstance(atom, Promise))
    value = join_all([Value(plain) if plain else None, *(each.value for each in inner)])
    works = frozenset((work,)).union(*(each.works for each in inner))
    return Promise(
        value and value.tagged(result.sources), join_all([error, *(each.error for each in inner)]), works, studied
    )


def run_frame(machine: Machine, frame: Frame) -> None:
    routine, before = frame.routine, frame.result
    (machine.waiting if frame.runs else machine.unrun).pop(frame, None)
    frame.runs += 1
    frame.events, frame.returns, frame.result, frame.error, frame.running = [], [], None, None, True
    if frame.scope is None and routine.function.encloses:
        frame.scope = Obj("scope", Site(frame.site.file, frame.site.line, routine), frame, scratch=frame.scratch)
        frame.scope.parent = frame.closure.scope
    machine.stack.append(frame)
    machine.active[routine] += 1
    run = Run(machine, frame, State({}))
    (machine.walk or machine).budget -= run.code.end
    try:
        _bind(run)
        execution.execute(run, 0, run.state, run.code.end)
        execution.finish(run)
    finally:
        machine.stack.pop()
        machine.active[routine] -= 1
        frame.running = False
    if not frame.scratch:
        routine.does |= frame.does
        routine.makes = routine.makes or contexts.makes_anew(frame)
        if frame.runs > 1 and _links_more(before, frame.result):
            machine.waiting.update((each, None) for each in frame.dependants if each.runs < heap.MOST_RUNS)


def _links_more(before: Value | None, after: Value | None) -> bool:
    def atoms(value: Value | None) -> list[Any]:
        found = list(value.atoms) if value else []
        return [each for atom in found for each in (atoms(atom.value) if isinstance(atom, Promise) else [atom])]

    known = atoms(before)
    return any((links(atom) or isinstance(atom, Obj)) and atom not in known for atom in atoms(after))


def _bind(run: Run) -> None:
    frame, function = run.frame, run.frame.function
    positional, keywords, rest = list(frame.arguments.positional), dict(frame.arguments.keywords), frame.arguments.rest
    if function.receiver == "this":
        frame.this = frame.closure.this or ANYTHING
    for param in function.params:
        if param.gathers:
            value = _gathered(run, param, Arguments(tuple(positional), tuple(keywords.items()), rest))
            positional = []
        else:
            given = positional.pop(0) if positional else keywords.pop(param.name, None)
            value = _argument(run, param, given, rest)
        assignment.remember(run, param.name, value)
        if function.receiver in ("first", "class") and param is function.params[0]:
            frame.this = value


def _argument(run: Run, param: ir.Param, given: Value | None, rest: Value | None) -> Value:
    name = param.name.partition("%")[0]
    if given is None and rest is not None:
        given = Value((run.opaque(name),), rest.sources | {run.opaque(name)}) if rest.atoms == ANYTHING.atoms else rest
        default = evaluation.evaluate(run, param.default) if param.default else NULL
        if any(map(links, default.atoms)) or marks(default.sources, "fresh"):
            given = join(given, default)
    elif param.default and (given is None or (is_null(given) and not run.routine.is_python)):
        given = evaluation.defaulted(run, given or NULL, evaluation.evaluate(run, param.default), id(param))
    if given is None:
        return NULL
    return declared.declare(run, given, param.type, name, run.frame.closure.scope) if param.type else given


def _gathered(run: Run, param: ir.Param, remaining: Arguments) -> Value:
    if run.routine.module is None:  # the prelude only passes them on
        return of(remaining)
    if param.gathers == "record":
        value = heap.record(run, dict(remaining.keywords), param.name)
        value.atoms[0].rest = remaining.rest
        return value
    if remaining.rest:
        return heap.collect(run, join_all([*remaining.positional, remaining.rest]), param.name)
    return heap.sequence(run, list(remaining.positional), param.name)


def from_outside(machine: Machine, site: Site) -> Run:
    """A run that stands for a caller which the project does not hold."""
    function = ir.Function("", [], [], site.line, site.line, [])
    frame = Frame(Closure(machine.routine(function, site.routine), None), Arguments(), site, False, runs=heap.MOST_RUNS)
    machine.outsiders.append(frame)
    return Run(machine, frame, State({}))


def resume(machine: Machine, event: Event, state: State, forced: tuple[Event, Any] | None) -> Frame | None:
    """Run the rest of an event's function, with its call made to end in a given way."""
    original = event.frame
    frame = Frame(
        original.closure, original.arguments, original.site, True, this=original.this, resumes=original, runs=1
    )
    if original.scope:
        frame.scope = Obj("scope", original.scope.site, frame, linking.OVERLAY, parent=original.scope, scratch=True)
    run = Run(machine, frame, state.copy())
    run.start, run.forced = event.pc, forced
    execution.execute(run, event.pc, run.state, run.code.end)
    execution.finish(run)
    return None if run.forced else frame
