"""Whether code can run at all, and whether it can run again after the start."""

from __future__ import annotations

from graphlens.source.facts.places import in_table
from graphlens.source.facts.program import Program, cells_in, repeating_loop, steps_of
from graphlens.source.flow.code import Do, written_path
from graphlens.source.flow.events import Event, Exit, Frame, Guards, Invoke, Visit, Write
from graphlens.source.flow.values import CONTAINERS, Obj, Opaque, Value
from graphlens.source.words import means

_RAISED_BY_RUNTIME = ("reply.error", "trigger.closed")


def may_run(program: Program, frame: Frame) -> bool:
    """A function that is mentioned, or that such a one calls, may be called in a way that was not followed."""
    ways = [way for call in frame.callers for way in program.paths(call)]
    open_ways = (steps for way in ways if not any(map(_is_never_started, steps := (*way.through, way.event))))
    return not ways or any(_may_start(program, steps[0], frame) for steps in open_ways)


def _is_never_started(call: Event) -> bool:
    module = call.frame.routine.module
    is_thread = isinstance(call, Invoke) and call.trigger == "thread" and bool(call.instruction.name)
    return is_thread and module is not None and "start" not in module.outline.mentions


def is_switched_off(program: Program, guards: Guards) -> bool:
    """Whether one of the tests is of an option whose only value leads the other way."""
    sides = {(guard.frame, guard.pc, guard.holds) for guard in guards}
    tests = (
        guard for guard in guards if guard.kind == "test" and (guard.frame, guard.pc, not guard.holds) not in sides
    )
    return any(_fixed_truth(program, guard.value) == (not guard.holds) for guard in tests)


def _fixed_truth(program: Program, value: Value) -> bool | None:
    cells = cells_in(value.sources)
    if len(cells) < len(value.sources) or any(cell.volatile or cell in program.writes for cell in cells):
        return None
    if not all(isinstance(cell.owner, Obj) and cell.owner.kind in CONTAINERS and not cell.owner.rest for cell in cells):
        return None
    held = (atom for cell in cells if cell.value for atom in cell.value.atoms if not isinstance(atom, Obj))
    given = [atom for atom in (*value.atoms, *held) if not (isinstance(atom, Opaque) and atom.holder in cells)]
    if not (cells and all(atom is None or isinstance(atom, bool) for atom in given)):
        return None
    return None if len(set(map(bool, given))) > 1 else any(given)


def _may_start(program: Program, top: Event, frame: Frame) -> bool:
    if not (isinstance(top, Invoke) and top.frame in program.machine.outsiders):
        return True
    routine = top.callee.routine
    if top.trigger != "outside":
        return not is_unheard(program, top)
    is_hidden = routine.name[:1] in ("_", "#") and not routine.name.endswith("__")
    return routine.name in program.machine.mentioned or (program.runs(frame) and not is_hidden)


def is_unheard(program: Program, call: Invoke) -> bool:
    """Whether it listens to the project's own emitter for an event that nothing emits."""
    emitted = program.machine.emitted
    is_own = call.frame in program.machine.outsiders and call.trigger in ("listener", "once") and " " not in call.topic
    return (
        is_own and bool(emitted) and emitted.isdisjoint((call.topic, "")) and not means(call.topic, *_RAISED_BY_RUNTIME)
    )


def is_heeded(program: Program, write: Write) -> bool:
    """Whether a flag can stop a trade: a way to one tests it or waits on it, or an exit depends on it."""
    if any(write.cell in tested for _, _, tested in program.trades) or isinstance(write.cell, Opaque):
        return True
    routines = {step.frame.routine for _, path, _ in program.trades for step in steps_of(path)} - {write.frame.routine}
    tests = (step.expr for each in routines for step in each.code.instructions if step.do in (Do.CALL, Do.BRANCH))
    if any(not set(write.path[-1:]).isdisjoint(written_path(getattr(test, "callee", test))) for test in tests):
        return True
    acted_on = (guard for event in program.survey.events(Exit) for guard in event.guards)
    return in_table(write.cell) or any(write.cell in guard.value.sources for guard in acted_on)


def recurs_unprompted(program: Program, event: Event) -> bool:
    """Whether it comes round again without a connection having to be opened anew."""

    def is_on_opening(way: Visit) -> bool:
        spawns = [call for call in way.through if call.how == "spawn"]
        return bool(spawns) and spawns[-1].trigger == "listener" and means(spawns[-1].topic, "trigger.opened")

    ways = program.paths(event)
    others = (way for way in ways if not is_on_opening(way))
    repeats = (
        any(call.how == "spawn" for call in way.through) or any(map(repeating_loop, steps_of(way))) for way in others
    )
    return program.recurs(event) and (not any(map(is_on_opening, ways)) or any(repeats))


def only_at_start(program: Program, event: Event) -> bool:
    """Whether it happens in a constructor, or once on the way into the program."""

    def is_once(way: Visit) -> bool:
        steps = steps_of(way)
        if any(call.how == "spawn" for call in way.through) or any(step.instruction.loop for step in steps):
            return False
        return program.has_main and way.top.frame in program.machine.roots

    return event.frame.function.name == "constructor" or all(map(is_once, program.paths(event)))
