"""Which errors a handler takes, and which a context manager absorbs."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.flow import calls, classes, evaluation, frames, heap, members, operators, promises
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.events import Invoke, Pause
from graphlens.source.flow.flatten import DEADLINE, SUPPRESSES
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import ANYTHING, SIGN, STALL, Arguments, Obj, Value, join_all, of


def catches(run: Run, kinds: ir.Expr | None, error: Value) -> bool | None:
    stalls = error.atoms == (STALL,)
    if kinds == ir.Const(DEADLINE):
        run.machine.has_deadlines = True
        return stalls
    if stalls:
        return False
    if isinstance(kinds, ir.Attr) and kinds.name == SUPPRESSES:
        return operators.agreed(_absorbs(run, atom, error) for atom in evaluation.evaluate(run, kinds.owner).atoms)
    if kinds is None:
        return True
    return operators.is_instance(run, error, evaluation.evaluate(run, kinds)) if run.walk else None


def _absorbs(run: Run, manager: object, error: Value) -> bool | None:
    if not isinstance(manager, Obj):
        return False
    if (kinds := manager.cells.get(SUPPRESSES)) and kinds.value:
        return operators.is_instance(run, error, kinds.value) if run.walk else None
    if run.walk is None or SIGN not in error.sources:
        return False
    pause = _pause_of(manager)
    if pause:
        rest = frames.resume(run.machine, pause, pause.state, (pause, error))
        if rest:
            run.emit(Invoke, rest, "call", run.state, Arguments())
            run.frame.does |= rest.does
        return rest is not None and rest.result is not None
    for name in ("__exit__", "__aexit__"):
        if any(name in each.cells for each in classes.lineage(manager)):
            verdict = calls.call_method(run, of(manager), name, Arguments((error, error, ANYTHING)))
            return verdict is not None and bool(operators.truth(run, promises.as_promise(verdict).value or ANYTHING))
    return False


def _pause_of(manager: Obj) -> Pause | None:
    """Where the generator behind a context manager lets the `with` block run."""
    frame = manager.frame
    if frame is None or frame.made.get(("list", "yields")) is not manager:
        return None
    return next((event for event in frame.events if isinstance(event, Pause)), None)


@behaviour
def suppress(run: Run, given: Arguments) -> Value:
    return heap.record(run, {SUPPRESSES: heap.collect(run, join_all(given.values()), (run.spot, "classes"))})


@behaviour
def enter(run: Run, given: Arguments) -> Value:
    manager = given.at(0)
    if any(isinstance(atom, Obj) and _pause_of(atom) for atom in manager.atoms):
        return members.values(run, manager) or ANYTHING
    return manager
