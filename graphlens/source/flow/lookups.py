"""Calls of a store, or of a service that no model knows. They matter only where a risk check rests on one."""

from __future__ import annotations

from graphlens.source.flow import outside
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Outside
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import Arguments, Opaque, Value
from graphlens.source.models import Failure, Operation

_FAILURE = Failure(True, "fails", ("ConnectionError", "OSError", "Exception", "BaseException", "Error"))
LOOKUP = Operation("a service", "", "read", failures=(_FAILURE,))


def is_deferred(run: Run) -> bool:
    """Whether the call's result is taken for a promise."""
    if run.instruction.do is not Do.CALL or run.pc + 1 == run.code.end:
        return False
    taker = run.code.instructions[run.pc + 1]
    is_chained = taker.do is Do.CALL and last_name(taker.expr) in ("then", "catch")
    return bool(run.instruction.detail) or taker.do is Do.AWAIT or is_chained


def note(run: Run, callee: Opaque, arguments: Arguments, result: Opaque) -> None:
    if run.walk is None and run.routine.module and run.instruction.do is Do.CALL and run.instruction.name:
        fields = [("", value) for value in arguments.values()]
        place = run.frame, run.pc, run.site(), run.state.guards
        call = Outside(*place, LOOKUP, fields, run.state.copy(), f"{callee.name}()", callee, is_deferred(run))
        call.reply = Opaque(None, call.label, "reply")
        call.reply.call = run.machine.lookups[result] = call


def is_studied(run: Run) -> bool:
    origin = run.forced[0] if run.forced else None
    return run.pc == run.start and isinstance(origin, Outside) and origin.operation is LOOKUP


def end(run: Run) -> Value | None:
    """The call under study, ending as it is made to."""
    assert run.forced
    (origin, script), run.forced = run.forced, None
    assert isinstance(origin, Outside)
    result = outside.ended(run, origin, script)
    return None if result is outside.NEVER else result
