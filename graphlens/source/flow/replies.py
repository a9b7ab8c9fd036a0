"""What a reply or an error holds, under the ending that is being walked."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from graphlens.source.flow import heap
from graphlens.source.flow.run import Crash, Run
from graphlens.source.flow.scripts import PRESENT, UNLISTED, Script
from graphlens.source.flow.values import (
    ANSWERED,
    ELEMENT,
    REQUESTED,
    SENTINEL,
    SIGNED,
    UNKNOWN,
    Opaque,
    Status,
    Value,
    word_of,
)
from graphlens.source.models import Shape
from graphlens.source.words import kinds, means, status_of


def scripted(run: Run, script: Script, name: str, like: Opaque | None = None, root: str = "reply") -> Value:
    shape = script.shape
    if shape == {} or isinstance(shape, list):
        items = [scripted(run, replace(script, shape=item), name, like, root) for item in shape]
        key = object()
        made = heap.sequence(run, items, key) if len(items) > 1 else heap.collect(run, next(iter(items), None), key)
        if len(items) == 1:
            made.atoms[0].items = tuple(items)
        return made.tagged(ANSWERED)
    if shape not in ("?", UNLISTED) and not isinstance(shape, dict):
        return Value((shape,), ANSWERED if root == "reply" else SIGNED)
    made_up = Opaque(like, name, root)
    made_up.script = script
    if like:
        made_up.package, made_up.call = like.package, like.call
        made_up.path = like.path if like.script is None else (*like.path, name)[:12]
    return Value((made_up,), ANSWERED if root == "reply" else SIGNED)


def built_in_error(run: Run, name: str) -> Value:
    classes = (name, *(run.machine.models.ancestors(name, run.language) or ("Error",)))
    ending = "ambiguous" if name == "TimeoutError" else "refused"
    return scripted(run, Script(ending, "", {"response": None}, classes), name, root="error")


def field_of(run: Run, reply: Opaque, name: str) -> Value:
    script = reply.script
    assert script
    shape = script.shape if isinstance(script.shape, dict) else {}
    if name != "message":
        script.asked.add("body" if script.is_response and means(name, "reply.body") else name)
    if name not in shape and reply.root != "error" and not script.is_response:
        script.asked.add("")
    if script.is_response and means(name, "reply.body"):
        inner = shape.get("body", PRESENT)
    elif name in shape and not (reply.root == "error" and name == "message"):
        inner = shape[name]
    elif reply.root == "error" or script.is_response:
        inner = "?" if name == "message" else UNLISTED
    elif _tells_nothing(script, name):
        return Value((UNKNOWN,), frozenset((REQUESTED,)))
    elif (usual := _usual(run, script, name)) is not None:
        return usual
    else:
        inner = _usual_shape(script, name)
    if name == script.lacks:
        inner = None
    elif script.is_partial and inner in (0, "", "0") and means(name, "reply.filled"):
        inner = "?"
    return scripted(run, replace(script, shape=inner, classes=(), is_response=False), name, reply, reply.root)


def _tells_nothing(script: Script, name: str) -> bool:
    """A receipt has a block number whether or not it failed, and an order's size is the one that was asked for."""
    if script.kind == "confirm":
        return not means(name, "reply.status", "reply.error", "reply.success", "reply.envelope")
    is_size = means(name, "request.size") and not means(name, "reply.filled", "reply.remaining", "request.price")
    return script.ending == "resting" and is_size


def _usual(run: Run, script: Script, name: str) -> Value | None:
    if script.failed and script.kind == "read" and name == ELEMENT:
        raise Crash(built_in_error(run, "TypeError"))
    if script.kind == "read" or not means(name, "reply.status") or means(name, "reply.code"):
        return None
    if script.is_immediate:
        return Value((Status(("cancelled", "good")),), ANSWERED)
    return Value(
        (_STATUSES.get((script.kind, script.ending)) or _STATUSES.get(("", script.ending), Status(())),), ANSWERED
    )


_STATUSES = {
    ("", "done"): Status(("filled", "good")),
    ("", "resting"): Status(("resting", "good"), ("doubt",)),
    ("", "refused"): Status((), ("rejected", "cancelled", "doubt")),
    ("cancel", "done"): Status(("cancelled", "good"), ("filled",)),
    ("cancel", "refused"): Status((), ("rejected", "resting", "filled", "doubt")),
}


def _usual_shape(script: Script, name: str) -> Shape:
    """What a field that no model lists holds, to judge by its name."""
    found = kinds(name)
    if "reply.error" in found:
        return "?" if script.failed else None
    if script.failed and (script.ending != "refused" or script.kind == "read"):
        return UNLISTED if means(name, "reply.complaint") else None
    if "reply.envelope" in found and not script.failed and script.ending != "empty":
        return PRESENT
    if "reply.success" in found:
        return not script.failed
    if script.ending == "empty":
        return [] if found & {"reply.fills", "reply.envelope"} else UNLISTED
    if script.kind == "submit" and not script.failed:
        if "reply.filled" in found and "request.price" not in found:
            return 0 if script.ending == "resting" and not script.is_partial else "?"
        return "?" if "reply.id" in found else UNLISTED
    return UNLISTED


def is_present(atom: object) -> bool:
    return isinstance(atom, Opaque) and atom.script is not None and atom.script.present


def is_own_id(atom: object) -> bool:
    is_accepted = isinstance(atom, Opaque) and atom.script is not None and atom.script.ending == "resting"
    return is_accepted and isinstance(atom, Opaque) and means(atom.name, "reply.id")


def is_guessed(atom: object) -> bool:
    return isinstance(atom, Opaque) and atom.script is not None and atom.script.guessed


def is_sentinel(atom: object) -> bool:
    return isinstance(atom, str) and atom.startswith(SENTINEL)


def equals(told: Any, other: Any) -> bool | None:
    if is_sentinel(other):
        return False
    if isinstance(told, Status):
        meaning = status_of(word_of(other))
        if other is None or not (told.surely or told.maybe):
            return False if other is None or meaning else None
        return True if meaning in told.surely else None if not meaning or meaning in told.maybe else False
    if other is None:
        return False if told.script.present else None
    if told.root == "reply" and isinstance(other, str) and isinstance(told.script.shape, dict):
        return None if status_of(other) else False  # older versions of a library may answer with a bare status
    if told.root == "error":
        return _says(told.script, str(other) if type(other) is int else word_of(other))
    return False if other in (0, "") and told.script.present else None


def holds(told: Opaque, item: Any) -> bool | None:
    """Whether a reply has a field, or an error's text has a phrase."""
    script = told.script
    assert script
    if not isinstance(item, str):
        return None
    shape = script.shape if isinstance(script.shape, dict) else {}
    script.asked.update((item,) if item in shape else (item, ""))
    if item in shape:
        return shape[item] is not None
    if told.root == "error":
        return _says(script, item)
    if status_of(item) in ("filled", "resting") and any(status_of(name) in ("filled", "resting") for name in shape):
        return False  # it is one of several forms, each under its status
    usual = _usual_shape(script, item)
    return None if usual == UNLISTED or script.shape == "?" else usual is not None


def _says(script: Script, phrase: str) -> bool | None:
    """Whether an error says something. One that means "try again" is taken to say so in whatever words are sought."""
    script.asked.add("")
    if not phrase or means(phrase, "error.vague"):
        return None
    transient = means(phrase, "error.transient") or re.search(r"(?<![\d-])5(\d\d|xx|\\d)(?!\d)", phrase) is not None
    throttled = means(phrase, "error.throttled") or "429" in phrase
    if script.ending == "refused":
        return False if transient or throttled else None
    return throttled if script.ending == "throttled" else transient
