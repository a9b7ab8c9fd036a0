"""Runs a function's instructions once, in order, joining the states that meet."""

from __future__ import annotations

from collections.abc import Callable

from graphlens.source import ir
from graphlens.source.flow import (
    assignment,
    calls,
    evaluation,
    guards,
    heap,
    lookups,
    managers,
    members,
    outside,
    promises,
    replies,
)
from graphlens.source.flow.code import ERROR, Do, Instruction, Loop
from graphlens.source.flow.events import Catch, Lap, Pause, State
from graphlens.source.flow.run import Crash, Run, merge
from graphlens.source.flow.values import (
    ANYTHING,
    CONSTANTS,
    ELEMENT,
    INVENTED,
    NULL,
    SIGN,
    STALL,
    Closure,
    Obj,
    Text,
    Value,
    computed,
    flag_of,
    join,
    of,
)


def execute(run: Run, pc: int, state: State | None, stop: int) -> None:
    """Run from `pc` until every way on has ended or has reached `stop`."""
    instructions, joins, pending = run.code.instructions, run.code.joins, run.pending
    while pc < stop:
        incoming = pending.pop(pc, None) if pending else None
        if incoming is not None:
            if state is None:
                state = incoming
            else:
                merge(state, incoming)
            run.unsaved = True
        elif state is None:
            pc = min(pending, default=stop)
            continue
        instruction = run.instruction = instructions[pc]
        run.pc, run.state = pc, state
        if state.guards and (incoming or pc in joins):
            guards.expire(run)
        try:
            if run.lap and pc == run.start:
                run.emit(Lap, run.lap)
                state = None
            elif not _STEPS[instruction.do](run, instruction):
                state = None
        except Crash as crash:
            run.call = state = None
            run.fail(crash.error)
        except RecursionError:
            run.machine.unfollowed.add(run.site(instruction.line))
            run.call = state = None
        pc += 1


def _may_fail(run: Run, instruction: Instruction) -> None:
    """In the survey any call can fail, so every handler is entered."""
    if instruction.handler and run.unsaved and run.walk is None:
        run.unsaved = False
        waiting = run.pending.get(instruction.handler.pc)
        variables = {**run.state.variables, ERROR: ANYTHING}
        run.send(instruction.handler.pc, State(variables, (waiting or run.state).guards))


def _call(run: Run, instruction: Instruction) -> bool:
    _may_fail(run, instruction)
    result = lookups.end(run) if run.forced and lookups.is_studied(run) else calls.perform(run, instruction.expr)
    if result is not None and instruction.name:
        assignment.assign(run, instruction.name, result)
    return result is not None


def _await(run: Run, instruction: Instruction) -> bool:
    _may_fail(run, instruction)
    result = promises.wait(run, evaluation.evaluate(run, instruction.expr))
    if result is not None:
        run.state.variables[instruction.name] = result
    return result is not None


def _yield(run: Run, instruction: Instruction) -> bool:
    _may_fail(run, instruction)
    if run.forced:
        error, run.forced = run.forced[1], None
        raise Crash(error)
    run.emit(Pause, run.state.copy())
    heap.put(run, heap.cell_of(run, run.make("list", "yields"), ELEMENT), evaluation.evaluate(run, instruction.expr))
    run.state.variables[instruction.name] = ANYTHING
    return True


def _jump(run: Run, instruction: Instruction) -> bool:
    assert instruction.jump
    run.send(instruction.jump.pc, run.state)
    return False


def _loop(run: Run, instruction: Instruction) -> bool:
    """What one pass leaves for the next is not known at the head."""
    assert instruction.loop
    following, variables = run.code.instructions[run.pc + 1], run.state.variables
    if run.walk and following.do is Do.NEXT and heap.is_empty(evaluation.evaluate(run, following.expr)):
        return True
    for name in instruction.loop.carried:
        if name in variables:
            value = variables[name]
            cell = assignment.carrier(run, name)
            kept = tuple(atom for atom in value.atoms if not isinstance(atom, (*CONSTANTS, Text)))
            widened = join(Value(kept, value.sources), heap.read(run, cell))
            assignment.remember(run, name, widened.tagged(frozenset((run.mark("pass"),))))
    return True


def _next(run: Run, instruction: Instruction) -> bool:
    assert instruction.jump and instruction.loop
    _may_fail(run, instruction)
    source = evaluation.evaluate(run, instruction.expr)
    if run.walk and members.crashes(source):
        raise Crash(replies.built_in_error(run, "TypeError"))
    element = outside.next_message(run, source, instruction.detail) or members.element(run, source)
    atom = source.atoms[0]
    is_sure = run.walk is not None and run.lap is None and isinstance(atom, Obj) and bool(atom.items)
    tested = heap.with_contents(run, source)
    if not is_sure:
        run.send(instruction.jump.pc, guards.entered(run, run.state.copy(), tested, False, element is None, "loop"))
    if element is None:
        return False
    guards.entered(run, run.state, tested, True, is_sure, "loop")
    element = promises.wait(run, element) or element if instruction.detail else element
    assignment.remember(
        run, instruction.name, element.tagged(frozenset((run.mark("pass", key=instruction.loop.head),)))
    )
    return True


def _back(run: Run, instruction: Instruction) -> bool:
    loop = instruction.loop
    assert loop
    if run.lap is None and loop.holds(run.start):
        _go_round(run, loop)
    elif not loop.endless:
        run.send(loop.exit.pc, run.state)
    elif run.walk is None:
        run.frame.made["endless"] = True
    return False


def _go_round(run: Run, loop: Loop) -> None:
    """A walk tries the next pass of a loop that it started in, to see whether the call is made again."""
    outer, events, state = run.pending, run.frame.events, run.state
    run.pending, run.lap, recorded = {}, loop, len(events)
    execute(run, loop.head + 1, state, loop.exit.pc)
    laps = [event for event in events[recorded:] if isinstance(event, Lap)]
    events[recorded:] = laps
    # A loop that raises its failure on the last attempt never runs out.
    if laps and any(target >= loop.exit.pc for target in run.fails):
        run.pending.pop(loop.exit.pc, None)
    onward, run.pending, run.lap = run.pending, outer, None
    for pc, waiting in onward.items():
        run.send(pc, waiting)


def _catch(run: Run, instruction: Instruction) -> bool:
    error = run.state.variables.get(ERROR, ANYTHING)
    matches = managers.catches(run, instruction.expr, error)
    if matches is not True:
        if instruction.jump:
            run.send(instruction.jump.pc, run.state.copy())
        else:
            run.fail(error)
    if matches is False:
        return False
    guards.handling(run, error, decided=matches is True)
    if SIGN in error.sources:
        run.emit(Catch, "timer" if STALL in error.atoms else "handler")
    assignment.remember(run, instruction.name, error)
    return True


def _finally(run: Run, instruction: Instruction) -> bool:
    error = run.state.variables[instruction.name] = run.state.variables.get(ERROR, ANYTHING)
    if error.atoms == (STALL,):
        run.fail(error)
        return False
    if SIGN in error.sources:
        run.emit(Catch, "finally")
    return True


def _return(run: Run, instruction: Instruction) -> bool:
    frame, value = run.frame, evaluation.evaluate(run, instruction.expr)
    is_generator = ("list", "yields") in (frame.resumes or frame).made or ("list", "yields") in frame.made
    value = of(run.make("list", "yields")) if is_generator else value
    if run.walk or (run.pc + 1 < run.code.end and not is_generator):
        value = guards.chosen(run, value)
    frame.result = join(frame.result, value) if frame.result else value
    frame.returns.append((run.site(), value))
    run.exits.append(run.state.guards)
    for atom in value.atoms:
        if isinstance(atom, Closure) and atom.scope:
            atom.scope.escapes = True
    return False


def _raise(run: Run, instruction: Instruction) -> bool:
    error = evaluation.evaluate(run, instruction.expr)
    if SIGN in computed(error, *(guard.value for guard in run.state.guards)).sources:
        run.fails.append(run.code.handler(run.pc))
    if instruction.detail:  # no handler took it
        run.fail(error)
    else:
        outside.throw(run, error)
    return False


def finish(run: Run) -> None:
    frame = run.frame
    if run.walk and frame.result and len(frame.returns) > 1 and flag_of(frame.result) is not None:
        frame.result = Value(frame.result.atoms, frame.result.sources - {INVENTED})  # every way gives the same answer
    if frame.result is None and frame.made.get("endless"):
        yields = frame.made.get(("list", "yields"))
        frame.result = of(yields) if yields else NULL
    if (
        run.walk
        or frame.error
        or "exit" in frame.does
        or any(guard.kind == "passed" for each in run.exits for guard in each)
    ):
        frame.passed = guards.passed_on_every_exit(run.exits)


def _assign(run: Run, instruction: Instruction) -> bool:
    value = evaluation.evaluate(run, instruction.expr)
    if instruction.detail:
        assignment.store(run, ir.Name(instruction.name), value, instruction.detail)
    else:
        assignment.assign(run, instruction.name, guards.recovered(run, instruction.name, value))
    return True


def _store(run: Run, instruction: Instruction) -> bool:
    assignment.store(run, instruction.detail, evaluation.evaluate(run, instruction.expr), instruction.name)
    return True


def _delete(run: Run, instruction: Instruction) -> bool:
    assignment.change(run, instruction.detail, "delete", NULL)
    return True


_STEPS: dict[Do, Callable[[Run, Instruction], bool]] = {
    Do.ASSIGN: _assign,
    Do.STORE: _store,
    Do.DELETE: _delete,
    Do.CALL: _call,
    Do.AWAIT: _await,
    Do.YIELD: _yield,
    Do.BRANCH: lambda run, instruction: guards.branch(run, instruction),
    Do.JUMP: _jump,
    Do.LOOP: _loop,
    Do.NEXT: _next,
    Do.BACK: _back,
    Do.CATCH: _catch,
    Do.FINALLY: _finally,
    Do.RETURN: _return,
    Do.RAISE: _raise,
}
