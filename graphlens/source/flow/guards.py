"""Tests, and what depends on them: the code that they control, and the values that they choose."""

from __future__ import annotations

from dataclasses import replace

from graphlens.source import ir
from graphlens.source.flow import assignment, evaluation, heap, operators
from graphlens.source.flow.code import Do, Instruction
from graphlens.source.flow.events import Check, Event, Exit, Guard, Guards, Invoke, State
from graphlens.source.flow.flatten import NOTHING
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANSWERED,
    CONSTANTS,
    INVENTED,
    MADE_UP,
    SIGN,
    TOLD,
    UNKNOWN,
    Cell,
    Mark,
    Obj,
    Sources,
    Value,
    flag_of,
    is_null,
    of,
)

MOST_PASSED = 12


def branch(run: Run, instruction: Instruction) -> bool:
    assert instruction.jump
    value = evaluation.evaluate(run, instruction.expr)
    answer = operators.truth(run, value)
    if run.walk is None and answer is not None and _may_be_configured(instruction.expr, value):
        answer = None
    value, jumps = heap.with_contents(run, value), instruction.detail
    if answer is None:
        taken = entered(run, run.state.copy(), value, jumps, False)
        _narrow(run, taken, instruction.expr, jumps)
        run.send(instruction.jump.pc, taken)
        _narrow(run, run.state, instruction.expr, not jumps)
    if answer is None or SIGN in value.sources:
        holds = not jumps if answer is None else answer
        check = run.emit(Check, _guard(run, value, holds, answer is not None, "test"))
        run.state.guards += (check.guard,)
    if answer == jumps:
        run.send(instruction.jump.pc, run.state)
    return bool(answer != jumps)


def _may_be_configured(test: ir.Expr, value: Value) -> bool:
    """The survey goes both ways on a flag that is kept somewhere, since it has not yet seen every store."""
    if isinstance(test, ir.Op) and test.operator in ("==", "in") and NOTHING not in test.operands:
        return False
    return any(isinstance(source, Cell) for source in value.sources)


def _narrow(run: Run, state: State, test: ir.Expr, holds: bool) -> None:
    is_null_test = isinstance(test, ir.Op) and test.operator == "==" and test.operands[1] == NOTHING
    subject = test.operands[0] if isinstance(test, ir.Op) and is_null_test else test
    value = state.variables.get(subject.id) if isinstance(subject, ir.Name) else None
    if value and is_null_test and holds and isinstance(subject, ir.Name):
        state.variables[subject.id] = Value((None,), value.sources - ANSWERED)
    elif value and isinstance(test, ir.Name) and _is_flag(run, test.id):
        state.variables[test.id] = Value((holds,), value.sources)
    elif value and len(value.atoms) > 1:
        assert isinstance(subject, ir.Name)
        answers = (
            operators.equal(of(atom), of(None)) if is_null_test else operators.is_true(run, atom)
            for atom in value.atoms
        )
        atoms = tuple(atom for atom, answer in zip(value.atoms, answers, strict=True) if answer in (holds, None))
        state.variables[subject.id] = Value(atoms or value.atoms, value.sources)


def _is_flag(run: Run, name: str) -> bool:
    return name in run.code.flags and all(param.name != name for param in run.frame.function.params)


def _guard(run: Run, value: Value, holds: bool, decided: bool, kind: str) -> Guard:
    return Guard(run.site(), run.frame, run.pc, run.code.rejoin[run.pc], value, holds, decided, kind, run.pc)


def entered(run: Run, state: State, value: Value, holds: bool, decided: bool, kind: str = "test") -> State:
    state.guards += (_guard(run, value, holds, decided, kind),)
    return state


def handling(run: Run, error: Value, decided: bool) -> None:
    """A handler bears on what it assigns, and on what the rest of its `try` did not get to."""
    start, done = run.instruction.detail
    is_studied = SIGN in error.sources
    is_own = is_studied and start <= run.start < run.pc
    until = run.code.meet(run.pc + 1, run.start + 1 if is_own else done.pc)
    start = max(start, run.start) if is_studied else run.pc
    tested = Value(error.atoms, error.sources if is_studied else frozenset())
    run.state.guards += (Guard(run.site(), run.frame, run.pc, until, tested, True, decided, "handler", start),)
    if is_studied and run.walk and run.walk.invents:
        _leave_unfilled(run, start)


def _leave_unfilled(run: Run, start: int) -> None:
    """A collection that the `try` was to fill from a read is still empty."""
    for name, grown in run.code.changed(start, run.pc).items():
        value = run.state.variables.get(name)
        atom = value.atoms[0] if value else None
        if grown and isinstance(atom, Obj) and atom.frame is run.frame.resumes and not heap.is_lasting(atom):
            loop = run.instruction.loop
            if loop is None or atom.site.line >= loop.line:
                assignment.remember(run, name, heap.collect(run, None, name, atom.kind))


def expire(run: Run) -> None:
    state, pc = run.state, run.pc
    ended = [guard for guard in state.guards if guard.until <= pc]
    if not ended:
        return
    state.guards = tuple(guard for guard in state.guards if guard.until > pc)
    if "exit" in run.frame.does:
        end = run.code.end
        state.guards += tuple(replace(guard, until=end, start=end) for guard in _only_sides(run, ended) if pc < end)
    for guard in ended:
        if guard.value.sources and guard.start < guard.until:
            for name, grown in run.code.changed(guard.start, guard.until).items():
                value = state.variables.get(name)
                if value is not None and (tags := _implied(run, guard, value, grown)) and not tags <= value.sources:
                    assignment.remember(run, name, value.tagged(tags))


def _only_sides(run: Run, ended: list[Guard]) -> Guards:
    """The tests whose other side has ended the process. Like those before a `return`, they control all the rest."""
    own = tuple(guard for guard in ended if guard.kind == "test" and guard.frame is run.frame)
    leaving = [event for event in run.frame.events if _exits(event)]
    others = {(guard.pc, not guard.holds) for event in leaving for guard in event.guards[-1:]}
    return tuple(guard for guard in passed_on_every_exit([own]) if (guard.pc, guard.holds) in others)


def _exits(event: Event) -> bool:
    return isinstance(event, Exit) or (isinstance(event, Invoke) and "exit" in event.callee.does)


def chosen(run: Run, value: Value) -> Value:
    """A returned value, depending also on the tests that chose to return it."""
    for guard in run.state.guards:
        if guard.value.sources:
            value = value.tagged(_implied(run, guard, value, grown=False))
    return value


def recovered(run: Run, name: str, value: Value) -> Value:
    """A blank that a variable gets, on the way from a failed read's handler, in the place of what the read gives."""
    if run.walk is None or not run.walk.invents or run.start < 0 or not evaluation.is_blank(value):
        return value
    handlers = (guard for guard in run.state.guards if guard.kind == "handler" and SIGN in guard.value.sources)
    handler = next(handlers, None)
    is_read_into = handler is not None and name in run.code.changed(run.start, run.pc)
    return value.tagged(_implied(run, handler, value, grown=False)) if handler and is_read_into else value


def _implied(run: Run, guard: Guard, value: Value, grown: bool) -> Sources:
    sources = guard.value.sources
    if run.start < 0 and INVENTED in sources and all(type(atom) in (int, float) and atom for atom in value.atoms):
        return frozenset()  # a number that a later function picks stands in for nothing
    if SIGN in sources and not guard.decided and guard.kind != "handler":
        return sources
    invents = SIGN in sources and run.walk is not None and run.walk.invents and TOLD not in value.sources
    if invents and (_stands_in(run, value) or (guard.kind == "handler" and _answers_for_it(run, value))):
        return (sources - {TOLD}) | MADE_UP | (frozenset() if INVENTED in sources else {_default(run, guard)})
    if grown or any(isinstance(atom, CONSTANTS) or _is_verdict(atom) for atom in value.atoms):
        return sources - {TOLD} if SIGN in sources else sources
    return frozenset()


def _default(run: Run, guard: Guard) -> Mark:
    return run.mark("default", guard.value, key=guard.pc, line=guard.site.line)


def _stands_in(run: Run, value: Value) -> bool:
    return not run.machine.randoms.isdisjoint(value.sources) or evaluation.has_blanks(value)


def _answers_for_it(run: Run, value: Value) -> bool:
    """Whether a function that answers a question from the read gives a plain yes or no without it."""
    if run.instruction.do is not Do.RETURN or flag_of(value) is None or run.frame.resumes is None:
        return False
    answers = [answer for _, answer in run.frame.resumes.returns]
    return any(answer.atoms == (UNKNOWN,) for answer in answers) and not any(map(is_null, answers[:-1]))


def _is_verdict(atom: object) -> bool:
    """A record or tuple that says how something went, in a constant."""
    if not isinstance(atom, Obj) or atom.kind == "class":
        return False
    if atom.scratch:
        return True
    return not atom.holders and any(cell.value and bool in map(type, cell.value.atoms) for cell in atom.cells.values())


def passed_on_every_exit(exits: list[Guards]) -> Guards:
    """The tests whose other side never returns."""
    sides: dict[tuple[object, int], dict[bool, Guard]] = {}
    for guard in (guard for each in exits for guard in each):
        if guard.kind in ("test", "passed") and not guard.decided:
            sides.setdefault((guard.frame, guard.pc), {})[guard.holds] = guard
    return tuple(guard for side in sides.values() if len(side) == 1 for guard in side.values())[-MOST_PASSED:]


def carry_over(run: Run, passed: Guards) -> None:
    """What a callee tests in order to return controls the rest of its caller, up to where a handler joins in."""
    handler = run.instruction.handler
    until = run.code.meet(run.pc + 1, handler.pc) if handler else run.code.end
    live = {(guard.frame, guard.pc) for guard in run.state.guards}
    run.state.guards += tuple(
        replace(guard, kind="passed", until=until, start=until)
        for guard in passed
        if guard.value.sources and (guard.frame, guard.pc) not in live
    )
