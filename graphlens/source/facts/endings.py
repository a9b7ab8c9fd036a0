"""The ways in which a call can end, as scripts for a walk."""

from __future__ import annotations

from dataclasses import replace

from graphlens.source.facts.requests import Request
from graphlens.source.flow.events import Outside
from graphlens.source.flow.scripts import PRESENT, UNLISTED, Script
from graphlens.source.flow.values import Opaque
from graphlens.source.flow.walks import Ending
from graphlens.source.models import Failure, Shape
from graphlens.source.words import means, status_of


def _script(call: Outside, ending: str, shape: Shape, classes: tuple[str, ...] = ()) -> Script:
    known = shape if shape is not None else UNLISTED if call.kind == "read" and ending == "done" else PRESENT
    return Script(ending, call.kind, known, classes, _is_request(call) and not classes, guessed=call.guessed)


def _is_request(call: Outside) -> bool:
    """Whether the reply is an HTTP response."""
    done = call.operation.done
    return isinstance(done, dict) and any(done.get(name) == 200 for name in ("status", "status_code", "statusCode"))


def done(call: Outside) -> Ending:
    return Ending("done", "succeeds", _script(call, "done", call.operation.done))


def unfilled(request: Request) -> list[Ending]:
    """It is accepted, and none or only some of it fills."""
    call, operation = request.call, request.call.operation
    if not request.may_stay_unfilled:
        return []
    script = _script(call, "resting", operation.resting or _envelope(operation.done))
    has_traded = isinstance(operation.done, dict) and _says_traded(operation.done.get("status"))
    shape = operation.done if has_traded else _without_status(script.shape)
    in_part = replace(script, shape=shape, is_partial=True, is_immediate=request.is_immediate, asked=set())
    text = "is accepted and does not fill" if request.is_immediate else "is accepted and rests unfilled"
    return [Ending("resting", text, script), Ending("resting", "fills only in part", in_part)]


def _envelope(done: Shape) -> Shape:
    """What a reply shows of having been accepted, which is the same whether or not the order fills."""
    if isinstance(done, list):
        return [_envelope(item) for item in done]
    if not isinstance(done, dict):
        return done
    return {
        name: _envelope(value)
        for name, value in done.items()
        if not (means(name, "reply.filled", "reply.remaining") or _says_traded(value))
    } or None


def _without_status(resting: Shape) -> Shape:
    """Venues have many words for an order that has filled in part."""
    if not isinstance(resting, dict):
        return resting
    return {
        name: _without_status(value)
        for name, value in resting.items()
        if not (isinstance(value, str) and status_of(value) == "resting")
    } or PRESENT


def _says_traded(status: Shape) -> bool:
    return isinstance(status, str) and means(status, "status.traded")


def failures(call: Outside) -> list[Ending]:
    found: list[Ending] = []
    for ending in (_failed(call, failure) for failure in call.operation.failures):
        found.append(replace(ending, twin=next((each for each in found if _form(each) == _form(ending)), None)))
    return found


def _form(ending: Ending) -> object:
    assert ending.script
    shape = ending.script.shape
    return is_raised(ending) or (ending.guessed if isinstance(shape, dict) and shape else repr(shape),)


def _failed(call: Outside, failure: Failure) -> Ending:
    name = "ambiguous" if failure.ambiguous else "throttled" if "rate" in failure.text else "refused"
    script = _script(call, name, failure.shape, failure.classes)
    if isinstance(failure.shape, dict) and failure.shape.get("name") == "AbortError" and _is_aborted_locally(call):
        return Ending("aborted", "is aborted by a local timer, perhaps after it has arrived", script)
    # A good response with nothing known of its body: it is only a guess that the venue refuses in that way.
    guessed = script.is_response and failure.shape == _without_body(call.operation.done)
    return Ending(name, failure.text, replace(script, shape=None) if failure.returns_null else script, guessed)


def _is_aborted_locally(call: Outside) -> bool:
    signals = (atom for name, value in call.fields if name == "signal" for atom in value.atoms)
    return any(isinstance(atom, Opaque) and "AbortController" in atom.path for atom in signals)


def _without_body(shape: Shape) -> Shape:
    return {name: value for name, value in shape.items() if name != "body"} if isinstance(shape, dict) else shape


def is_raised(ending: Ending) -> bool:
    return ending.script is not None and bool(ending.script.classes)


def unconfirmed(call: Outside) -> list[Ending]:
    """A transaction is sent, and only its receipt can tell that it failed."""
    script = _script(call, "done", call.operation.done)
    return (
        [Ending("unconfirmed", "is sent, and then fails on chain", script)]
        if "confirmed" in call.operation.fixed
        else []
    )


def stalled() -> Ending:
    return Ending("stalled", "is still under way when the timer fires")


def empty(call: Outside) -> Ending:
    script = _script(call, "empty", _without_body(call.operation.done) if _is_request(call) else UNLISTED)
    return Ending("empty", "comes back empty before the fills show", script)


def lacking(call: Outside, field: str) -> Ending:
    return Ending(
        "lacking", f"replies without `{field}`", replace(_script(call, "done", call.operation.done), lacks=field)
    )
