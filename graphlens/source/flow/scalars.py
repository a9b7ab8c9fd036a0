"""What the functions of numbers, text, clocks and ids do."""

from __future__ import annotations

from zlib import crc32

from graphlens.source.flow import heap, members, operators
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.code import last_name
from graphlens.source.flow.flatten import TASKS
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    SENTINEL,
    SIGN,
    UNKNOWN,
    Arguments,
    Obj,
    Opaque,
    Text,
    Value,
    computed,
    is_null,
    join,
    of,
    words_of,
)


@behaviour
def same(run: Run, given: Arguments) -> Value:
    """A conversion that keeps what matters here."""
    callee = run.call.callee if run.call else None
    value = given.at(1) if getattr(callee, "name", getattr(callee, "id", "")) == "cast" else given.at(0)
    name = getattr(callee, "name", "")
    if name == "create_task" and len(given.positional) > 1:  # of a loop or a group
        run.state.variables[TASKS] = join(run.state.variables.get(TASKS, given.at(1)), given.at(1))
        return given.at(1)
    recase = str.lower if "lower" in name.lower() else str.upper if "upper" in name.lower() else None
    if recase:
        return Value(tuple(recase(atom) if isinstance(atom, str) else atom for atom in value.atoms), value.sources)
    return value


@behaviour
def sentinel(run: Run, given: Arguments) -> Value:
    """Something that is equal only to itself."""
    site = run.site()
    return of(f"{SENTINEL}{crc32(site.file.encode())}.{site.line}")


@behaviour
def is_library_error(run: Run, given: Arguments) -> Value:
    """The test for a library's errors, which reads the field that it is named after."""
    return truth(run, Arguments((members.attribute(run, given.at(0), last_name(run.call) if run.call else ""),)))


@behaviour
def validated(run: Run, given: Arguments) -> Value:
    """A schema gives back what it has checked."""
    return given.at(1)


@behaviour
def number(run: Run, given: Arguments) -> Value:
    def converted(atom: object) -> object:
        if isinstance(atom, str):
            return float(atom) if atom.replace(".", "", 1).isdecimal() else None if atom == "" else UNKNOWN
        return UNKNOWN if isinstance(atom, Obj | Text) else atom

    value = given.at(0)
    return Value(tuple(dict.fromkeys(map(converted, value.atoms))), value.sources)


@behaviour
def truth(run: Run, given: Arguments) -> Value:
    return operators.verdict(operators.truth(run, given.at(0)), heap.with_contents(run, given.at(0)))


def _is_number(value: Value) -> bool | None:
    return False if is_null(value) else True if all(isinstance(atom, int | float) for atom in value.atoms) else None


@behaviour
def is_number(run: Run, given: Arguments) -> Value:
    return operators.verdict(_is_number(given.at(0)), given.at(0))


@behaviour
def is_not_number(run: Run, given: Arguments) -> Value:
    answer = _is_number(given.at(0))
    return operators.verdict(None if answer is None else not answer, given.at(0))


def _extreme(run: Run, given: Arguments) -> Value:
    operands = given.values()
    if len(operands) == 1:
        return members.values(run, operands[0]) or computed(*operands)
    return computed(*operands).tagged(frozenset((run.mark("order", *operands[:2]),)))


@behaviour
def least(run: Run, given: Arguments) -> Value:
    result = _extreme(run, given)
    is_zero = any(value.atoms == (0,) and SIGN in value.sources for value in given.positional)
    return Value((0,), result.sources) if is_zero else result


@behaviour
def most(run: Run, given: Arguments) -> Value:
    result = _extreme(run, given)
    return Value((0,), result.sources) if all(value.atoms == (0,) for value in given.values()) else result


@behaviour
def format_(run: Run, given: Arguments) -> Value:
    patterns = tuple(
        Text("{}".join(part.partition("}")[2] if n else part for n, part in enumerate(word.split("{"))))
        for word in words_of(given.at(0))
    )
    return Value(patterns or (UNKNOWN,), computed(*given.values()).sources)


def _new(run: Run, kind: str, given: Arguments) -> Value:
    made = run.opaque(kind, "made")
    return Value((made,), computed(*given.values()).sources | {run.mark(kind)})


@behaviour
def fresh(run: Run, given: Arguments) -> Value:
    """An id that is derived from its arguments is the same each time."""
    derived = any(value.sources and not isinstance(value.atoms[0], int) for value in given.positional)
    return computed(*given.values()) if derived else _new(run, "fresh", given)


@behaviour
def random(run: Run, given: Arguments) -> Value:
    run.machine.randoms.add(mark := run.mark("random"))
    return _new(run, "fresh", given).tagged(frozenset((mark,)))


@behaviour
def clock(run: Run, given: Arguments) -> Value:
    is_given = any(
        not isinstance(value.atoms[0], Opaque) or value.atoms[0].root != "package" for value in given.positional
    )
    return computed(*given.values()) if is_given else _new(run, "clock", given)
