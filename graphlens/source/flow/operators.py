"""Truth, comparison and arithmetic on abstract values. None is "it could be either"."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from graphlens.source.flow import classes, heap, members, replies
from graphlens.source.flow.run import Run
from graphlens.source.flow.scripts import PRESENT
from graphlens.source.flow.values import (
    CONSTANTS,
    CONTAINERS,
    ELEMENT,
    SIGN,
    UNKNOWN,
    Closure,
    Namespace,
    Native,
    Obj,
    Opaque,
    Promise,
    Status,
    Text,
    Value,
    computed,
    deep_sources,
    of,
    word_of,
)
from graphlens.source.words import means

Answer = bool | None
ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
LONGEST_TEXT = 2000


def agreed(answers: Iterable[Answer]) -> Answer:
    found = set(answers)
    return found.pop() if len(found) == 1 else None


def any_of(answers: Iterable[Answer]) -> Answer:
    found = set(answers)
    return True if True in found else None if None in found else False


def verdict(answer: Answer, *inputs: Value) -> Value:
    return Value((UNKNOWN if answer is None else answer,), computed(*inputs).sources)


def truth(run: Run, value: Value) -> Answer:
    atoms = value.atoms
    return is_true(run, atoms[0]) if len(atoms) == 1 else agreed(is_true(run, atom) for atom in atoms)


def is_true(run: Run, atom: Any) -> Answer:
    if isinstance(atom, CONSTANTS):
        return bool(atom)
    if isinstance(atom, Obj):
        if atom.kind not in CONTAINERS or not run.routine.is_python or atom.items:
            return True
        return False if heap.is_empty(of(atom)) else True if atom.scratch and atom.kind == "record" else None
    if isinstance(atom, Opaque):
        if run.routine.is_python and heap.is_empty(of(atom)):
            return False
        return True if atom.script and atom.script.present else None
    return True if isinstance(atom, Closure | Promise | Native | Namespace | Status) else None


def equal(one: Value, other: Value) -> Answer:
    return agreed(_equal(a, b) for a, b in product(one.atoms, other.atoms))


def _equal(a: Any, b: Any) -> Answer:
    if isinstance(a, CONSTANTS) and isinstance(b, CONSTANTS):
        return a == b
    for left, right in ((a, b), (b, a)):
        if isinstance(left, Status) or (isinstance(left, Opaque) and left.script):
            return replies.equals(left, right)
        if left is None:
            return None if right is UNKNOWN or isinstance(right, Opaque) else False
        if isinstance(left, str) and isinstance(right, Opaque) and word_of(right).isupper():
            return left.upper() == word_of(right) or None
    return None


def ordered(name: str, one: Value, other: Value) -> Answer:
    """Against a zero that a failure has left, an unknown quantity is taken to be positive."""
    signed = SIGN in one.sources or SIGN in other.sources

    def compare(a: Any, b: Any) -> Answer:
        if isinstance(a, int | float) and isinstance(b, int | float):
            return bool(ORDERS[name](a, b))
        if signed and (a is None or b is None):
            return False
        if a == 0 and (SIGN in one.sources or replies.is_present(b)):
            return bool(ORDERS[name](0, 1))
        return bool(ORDERS[name](1, 0)) if b == 0 and (SIGN in other.sources or replies.is_present(a)) else None

    return agreed(compare(a, b) for a, b in product(one.atoms, other.atoms))


def contains(run: Run, container: Value, item: Value) -> Answer:
    return agreed(_contains(run, atom, item) for atom in container.atoms)


def _contains(run: Run, container: Any, item: Value) -> Answer:
    if isinstance(container, str):
        return agreed(atom in container if isinstance(atom, str) else None for atom in item.atoms)
    if isinstance(container, Opaque) and container.script:
        return (any_of if container.root == "error" else agreed)(replies.holds(container, atom) for atom in item.atoms)
    if not isinstance(container, Obj):
        return None
    if heap.is_empty(of(container)):
        return False
    if container.items:
        return agreed(any_of(equal(of(atom), each) for each in container.items) for atom in item.atoms)
    if container.kind == "record" and container.scratch and not container.rest and ELEMENT not in container.cells:
        names = {name for name, cell in container.cells.items() if cell.value}
        return agreed(atom in names if isinstance(atom, str) else None for atom in item.atoms)
    return None


def is_instance(run: Run, value: Value, kinds: Value) -> Answer:
    candidates = list(kinds.atoms)
    if any(isinstance(atom, Obj) and atom.kind == "list" for atom in candidates):
        candidates = list((members.values(run, kinds) or kinds).atoms)
    return agreed(any_of(_is_instance(run, atom, kind) for kind in candidates) for atom in value.atoms)


def _is_instance(run: Run, atom: Any, kind: Any) -> Answer:
    if isinstance(kind, Obj) and kind.blueprint:
        if isinstance(atom, Obj):
            return kind in classes.lineage(atom)
        return False if isinstance(atom, CONSTANTS) or class_names(run, atom) else None
    if not (isinstance(kind, Opaque) and kind.root == "package"):
        return None
    names = class_names(run, atom)
    if names:
        if isinstance(atom, Opaque) and atom.script:
            atom.script.asked.add(kind.name)
        known = isinstance(atom, Obj) or run.machine.models.ancestors(kind.name, run.language)
        return True if kind.name in names else False if known or not replies.is_guessed(atom) else None
    if means(kind.name, "error.catch_all"):
        return False if isinstance(atom, (*CONSTANTS, Obj)) or replies.is_present(atom) else None
    return False if atom is None else agreed([kind.name in _plain_types(atom)] if _plain_types(atom) else [])


def _plain_types(atom: Any) -> tuple[str, ...]:
    if isinstance(atom, Obj):
        return (
            ("list", "tuple", "Array") if atom.kind == "list" else ("dict", "Object") if atom.kind in CONTAINERS else ()
        )
    if isinstance(atom, Opaque) and atom.script and isinstance(atom.script.shape, dict):
        is_any_reply = atom.script.shape is PRESENT and atom.script.kind == "read" and not atom.script.failed
        return () if is_any_reply else ("dict", "Object")
    return (type(atom).__name__,) if isinstance(atom, str | bool) else ()


def class_names(run: Run, atom: Any) -> tuple[str, ...]:
    """The library classes that an error is of, where that is known."""
    ancestors = run.machine.models.ancestors
    if isinstance(atom, Opaque) and atom.script:
        return atom.script.classes
    if isinstance(atom, Obj) and atom.kind == "instance":
        names = [base.name for base in classes.foreign_bases(atom)]
    elif isinstance(atom, Opaque) and atom.root in ("package", "made") and atom.name[:1].isupper():
        names = [atom.name]
    else:
        return ()
    root = ("Exception", "BaseException") if run.language == "python" else ("Error",)
    return tuple(
        each for name in names for each in (name, *(ancestors(name, run.language) or root[name == "BaseException" :]))
    )


def type_name(atom: Any) -> Any:
    if replies.is_sentinel(atom):
        return "symbol"
    if isinstance(atom, CONSTANTS) and atom is not None:
        return "boolean" if isinstance(atom, bool) else "string" if isinstance(atom, str) else "number"
    if atom is None:
        return "undefined"
    return "function" if isinstance(atom, Closure) else "object" if "Object" in _plain_types(atom) else UNKNOWN


def arithmetic(run: Run, name: str, one: Value, other: Value, key: object = None) -> Value:
    if name == "+" and any(isinstance(atom, str | Text) for atom in (one.atoms[0], other.atoms[0])):
        return text([one, other])
    sources = computed(one, other).sources
    if name == "+" and any(isinstance(atom, Obj) and atom.kind == "list" for atom in one.atoms + other.atoms):
        return Value(tuple(dict.fromkeys(one.atoms + other.atoms)), sources)
    if name in "+-" and other.atoms == (1,) and one.sources and run.walk is None:
        sources |= {run.mark("successor", key=key)}
    if name == "*" and one.sources and other.sources and run.walk is None:
        sources |= {run.mark("product", one, other, key=key)}
    if len(one.atoms) == len(other.atoms) == 1:
        a, b = one.atoms[0], other.atoms[0]
        if name in _ARITHMETIC and isinstance(a, int | float) and isinstance(b, int | float) and abs(a) + abs(b) < 1e15:
            return Value((_ARITHMETIC[name](a, b),), sources)
        if (name in "*/" and a == 0) or (name == "*" and b == 0):
            return Value((0,), sources)
    if name == "-" and one.sources and other.sources and run.walk is None:
        sources |= {run.mark("difference", one, other, key=key)}
    return Value((UNKNOWN,), sources)


def text(parts: list[Value]) -> Value:
    patterns, sources = [""], computed(*parts).sources
    if queries := [part for part in parts if isinstance(part.atoms[0], Obj) and part.atoms[0].kind == "record"]:
        sources |= deep_sources(*queries)
    for part in parts:
        for atom in part.atoms:
            if isinstance(atom, Opaque) and atom.script and atom.root == "error":
                return Value((atom,), sources)
        known = [
            str(atom) if type(atom) is int else word_of(atom) for atom in part.atoms if not isinstance(atom, Opaque)
        ]
        pieces = [piece for piece in known if piece][: 4 if len(patterns) == 1 else 1]
        if len(pieces) < len(part.atoms) and part.atoms != ("",):
            pieces = [*pieces, "{}"] if len(patterns) == 1 or not pieces else pieces
        patterns = [(pattern + piece)[:LONGEST_TEXT] for pattern in patterns for piece in pieces or [""]]
    return Value(tuple(dict.fromkeys(Text(each) if "{}" in each else each for each in patterns)), sources)
