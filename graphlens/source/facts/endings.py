"""The ways in which a call can end, as scripts for a walk."""

from __future__ import annotations

from dataclasses import replace

from graphlens.source.facts.requests import Request
from graphlens.source.flow.events import Outside
from graphlens.source.flow.scripts import PRESENT, UNLISTED, Script
from graphlens.source.flow.walks import Ending
from graphlens.source.models import Failure, Shape


def _script(call: Outside, ending: str, shape: Shape, classes: tuple[str, ...] = ()) -> Script:
    is_response = not classes and isinstance(shape, dict) and "url" in call.operation.parameters or (
        not classes and " /" in f" {call.operation.method}".replace("{}", "") and isinstance(shape, dict)
    )
    known = shape if shape is not None else UNLISTED if call.kind == "read" and ending == "done" else PRESENT
    kind = "transfer" if call.kind == "confirm" else call.kind
    return Script(ending, kind, known, classes, is_response or _is_request(call, classes), guessed=call.guessed)


def _is_request(call: Outside, classes: tuple[str, ...]) -> bool:
    return not classes and " " in call.operation.method and isinstance(call.operation.done, dict)


def done(call: Outside) -> Ending:
    return Ending("done", "succeeds", _script(call, "done", call.operation.done))


def resting(request: Request) -> list[Ending]:
    call = request.call
    if not request.may_stay_unfilled:
        return []
    text = "is accepted and does not fill" if request.is_immediate else "is accepted and rests unfilled"
    return [Ending("resting", text, _script(call, "resting", call.operation.resting or call.operation.done))]


def failures(call: Outside) -> list[Ending]:
    found: list[Ending] = []
    for ending in (_failed(call, failure) for failure in call.operation.failures):
        found.append(replace(ending, twin=next((each for each in found if _form(each) == _form(ending)), None)))
    return found


def _form(ending: Ending) -> object:
    assert ending.script
    shape = ending.script.shape
    return is_raised(ending) or (repr(shape) if not isinstance(shape, dict) or not shape else ending.guessed, "value")


def _failed(call: Outside, failure: Failure) -> Ending:
    name = "ambiguous" if failure.ambiguous else "throttled" if "rate" in failure.text else "refused"
    script = _script(call, name, failure.shape, failure.classes)
    # A good response with nothing known of its body: only a guess that the venue refuses in that way.
    guessed = script.is_response and failure.shape == _without_body(call.operation.done)
    return Ending(name, failure.text, replace(script, shape=None) if failure.returns_null else script, guessed)


def _without_body(shape: Shape) -> Shape:
    return {name: value for name, value in shape.items() if name != "body"} if isinstance(shape, dict) else shape


def is_raised(ending: Ending) -> bool:
    return ending.script is not None and bool(ending.script.classes)


def stalled() -> Ending:
    return Ending("stalled", "is still under way when the timer fires")


def empty(call: Outside) -> Ending:
    script = _script(call, "empty", _without_body(call.operation.done) if _is_request(call, ()) else UNLISTED)
    return Ending("empty", "comes back empty before the fills show", script)


def lacking(call: Outside, kind: str, field: str) -> Ending:
    script = replace(_script(call, "done", call.operation.done), lacks=kind)
    return Ending("lacking", f"replies without `{field}`", script)
