"""What a tested value is made of, within one function, and what its parts are called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphlens.source import runtime
from graphlens.source.ssa import Code, Instruction, Op, bits
from graphlens.source.words import means

_ARITHMETIC = ("abs", "max", "min", "len", "sum", "int", "float", "round", "floor", "Number", "parseFloat", "getattr")
_NAMED = (Op.LOAD, Op.VARIABLE, Op.PARAM, Op.CALL)


def tested_slots(code: Code, controls: int) -> list[int]:
    return [slot for index in bits(controls) for slot in code.instructions[index].args]


def made_from(code: Code, slots: Iterable[int]) -> Iterator[Instruction]:
    """The instructions that values are made from, with the tests that choose among them."""
    seen = set(waiting := list(slots))
    last = max(waiting, default=0)
    for slot in waiting:
        each = code.instructions[slot]
        yield each
        earlier = list(code.inputs(each))
        if each.op is Op.PHI:
            join = next(other for other in reversed(code.instructions[:slot]) if other.op is not Op.PHI)
            for source in (*join.sources, *each.args):
                earlier += tested_slots(code, code.instructions[source].controls & ~each.controls)
                guard = code.instructions[source].guards
                earlier += code.instructions[guard.branch].args if guard and guard is not each.guards else ()
        for change in code.mutations.get(slot, ()) if each.op in (Op.RECORD, Op.ITEMS, Op.CALL) else ():
            if change.index < last:
                earlier += [*change.args[1:], *tested_slots(code, change.controls & ~each.controls)]
        waiting += (new := [other for other in dict.fromkeys(earlier) if other not in seen])
        seen.update(new)


def terms_of(code: Code, slot: int) -> Iterator[Instruction]:
    """The parts of a sum or a product, with the tables and keys that they are looked up by."""
    each = code.bare(slot)
    yield each
    parts: tuple[int, ...] = ()
    if each.op in (Op.OPERATOR, Op.INDEX):
        parts = each.args
    elif each.op is Op.LOAD:
        parts = each.args if each.name in ("length", "size") or means(code.name_of(each.args[0]), "limit.cap") else ()
    elif each.op is Op.CALL and (runtime.method(each.name) or each.name in _ARITHMETIC):
        parts = code.inputs(each)
    for part in parts:
        yield from terms_of(code, part)


def names_of(code: Code, slot: int) -> list[str]:
    names = []
    for each in terms_of(code, slot):
        names += [code.name_of(each.index), each.name if each.op in _NAMED else ""]
        if each.op is Op.CONST:
            names.append(each.constant if isinstance(each.constant, str) else constant_name(code, each.index))
    return [name for name in names if name]


def constant_name(code: Code, slot: int) -> str:
    return next((name for name, slots in code.definitions.items() if slots == [slot] and name[0] != "%"), "")
