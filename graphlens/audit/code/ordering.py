"""What happens before what, and where a failure on the way is stopped."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.audit.code.executor import Executor, Process, is_main_only, is_switched_off
from graphlens.source.facts.program import before, dominates
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import Event, Exit, Frame, Guard, Invoke, Outside, Throw, Visit, Write, visits
from graphlens.source.words import means


def steps(visit: Visit) -> tuple[Event, ...]:
    return (*visit.through, visit.event)


def tests_of(event: Event | Visit) -> list[Guard]:
    """The tests of which only one side leads to an event."""
    guards = [guard for guard in event.guards if guard.kind in ("test", "passed")]
    sides = {(guard.frame, guard.pc, guard.holds) for guard in guards}
    return [guard for guard in guards if (guard.frame, guard.pc, not guard.holds) not in sides]


def moments(path: Visit, process: Process | None) -> list[Event | Frame]:
    """The steps of a path, after the bodies of the modules that are imported before its first."""
    own = {step.frame for step in steps(path)}
    imported = [root for root in (process.roots if process else ()) if root not in own and root.routine.parent is None]
    return [*imported, *steps(path)]


def earlier(executor: Executor, moment: Event | Frame, *doing: str) -> Iterator[tuple[Visit, Event | None]]:
    """What can happen before a step, with that step, or in an imported module's body, with None."""
    if isinstance(moment, Frame):
        found = visits(moment.events, *doing)
        return (
            (visit, None) for visit in found if visit.event.frame in executor.running and not is_main_only(visit.top)
        )
    return ((visit, moment) for visit in visits(_before(moment), *doing, spawns=True))


def _before(step: Event) -> list[Event]:
    """A handler is reached from within its `try`, which `before` does not follow."""
    if any(guard.kind == "handler" for guard in step.guards):
        return [event for event in step.frame.events if event.pc < step.pc]
    return before(step)


def is_certain(executor: Executor, visit: Visit, step: Event | None) -> bool:
    """Whether what `earlier` gave has always ended when its step is reached."""
    if visit.spawned or any(executor.once(is_floating, each) or is_switched_off(each) for each in steps(visit)):
        return False
    inner = steps(visit)[1:] if step else steps(visit)
    if any(is_optional(each) for each in inner):
        return False
    top = visit.top
    return step is None or dominates(top, step) or not is_optional(top)


def is_optional(event: Event) -> bool:
    """Whether its function can return without it. A test whose other side raises or exits leaves no such way."""
    code = event.frame.routine.code
    for guard in event.guards:
        if guard.kind == "handler" or (guard.kind == "loop" and guard.holds and not _counts_attempts(event)):
            return True
    for guard in tests_of(event):
        branch = code.instructions[guard.pc] if guard.frame is event.frame and guard.kind == "test" else None
        if branch and branch.jump and not (branch.loop and branch.jump is branch.loop.exit):
            other = guard.pc + 1 if guard.holds == branch.detail else branch.jump.pc
            if _returns_from(guard, other):
                return True
    return False


def _counts_attempts(event: Event) -> bool:
    return any(means(name, "call.retry") for name in counters(event))


def counters(event: Event) -> set[str]:
    """The variables that the loops around an event change from pass to pass."""
    code = event.frame.routine.code.instructions
    return {name for loop in event.instruction.loops() for name in (*loop.carried, code[loop.head + 1].name)}


def _returns_from(test: Guard, other: int) -> bool:
    """Whether the other side of a test, which starts at `other`, can return."""
    code = test.frame.routine.code
    exits = (event for event in test.frame.events if isinstance(event, Exit))
    if any(last.pc == test.pc and last.holds != test.holds for event in exits for last in event.guards[-1:]):
        return False
    return any(code.instructions[at].do is Do.RETURN and code.reaches(other, at) for at in range(other, code.end))


def is_floating(executor: Executor, event: Event) -> bool:
    """Whether it starts asynchronous work that its function neither waits for nor returns."""
    if isinstance(event, Invoke):
        is_async = event.how == "call" and event.callee.function.is_async
    else:
        is_async = isinstance(event, Outside) and event.deferred
    if not is_async or event.frame.routine.module is None or executor.program.waits(event):
        return False
    results = (atom for _, value in event.frame.returns for atom in value.atoms)
    return not any(event in getattr(atom, "works", ()) for atom in results)


def absorbing_handler(executor: Executor, event: Event) -> int:
    """The line of a handler around an event that can take its failure and neither raises, exits nor records doubt."""
    frame, label = event.frame, event.instruction.handler
    code = frame.routine.code
    pc = label.pc if label and frame.routine.module else code.end
    while pc < code.end:
        clause = code.instructions[pc]
        if clause.do is not Do.CATCH:  # a `finally`, or the raise of what no clause matched
            while code.instructions[pc].do is not Do.RAISE or not code.instructions[pc].detail:
                pc += 1
            pc = code.handler(pc)
            continue
        is_written = clause.expr is None or not str(getattr(clause.expr, "name", "")).startswith("%")
        if is_written and not _stops(executor, frame, pc):
            return clause.line
        pc = clause.jump.pc if clause.jump else code.end
    return 0


def _stops(executor: Executor, frame: Frame, clause: int) -> bool:
    inside = [
        event for event in frame.events if any(guard.kind == "handler" and guard.pc == clause for guard in event.guards)
    ]
    for visit in visits(inside, "write", "exit", depth=3):
        event = visit.event
        claim = executor.facts.mirrors.claim(event) if isinstance(event, Write) else None
        if isinstance(event, Exit) or (claim and claim.says in ("halt", "doubt") and claim.quantity != "price"):
            return True
    return any(isinstance(event, Throw) for event in inside)


def absorbed_on(executor: Executor, way: tuple[Event, ...]) -> tuple[Event, int] | None:
    """The lowest step whose handler absorbs a failure that comes up these steps, and that handler's line."""
    for step in reversed(way):
        if isinstance(step, Invoke) and step.how == "spawn":
            break
        if step.instruction.handler and (line := executor.once(absorbing_handler, step)):
            return step, line
    return None
