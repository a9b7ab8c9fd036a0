"""Instructions as text, for people who look into the analysis."""

from __future__ import annotations

from graphlens.source.ssa.code import Code
from graphlens.source.ssa.instructions import Instruction, Op
from graphlens.source.words import split, status_of

_STATEMENTS = (
    Op.LOG,
    Op.MEMBER,
    Op.STORE,
    Op.STORE_INDEX,
    Op.ASSIGN,
    Op.DELETE,
    Op.JOIN,
    Op.HEAD,
    Op.BRANCH,
    Op.JUMP,
    Op.LATCH,
    Op.RETURN,
    Op.RAISE,
)


def listed(code: Code, each: Instruction) -> str:
    """Such as `order = call create_order %3 %4 size=%5, on error to 12`."""
    keys = ("",) * (len(each.args) - len(each.keys)) + each.keys
    operands = (f"{key}{'=' if key[:1].isalpha() else ''}%{slot}" for key, slot in zip(keys, each.args, strict=False))
    variable = "" if each.op in _STATEMENTS else code.names.get(each.index, "").partition("%")[0]
    words = [
        f"{variable} =" if variable and variable != each.name else "",
        each.op,
        f"({each.form})" if each.form else "",
        shown(each.constant) if each.op is Op.CONST else each.name.partition("%")[0],
        *operands,
        f"from {' '.join(map(str, each.sources))}" if each.sources else "",
        f"{'else ' if each.op in (Op.BRANCH, Op.ITERATE) else ''}to {each.target}" if each.target >= 0 else "",
    ]
    return " ".join(filter(None, words)) + (f", on error to {each.handler}" if each.handler >= 0 else "")


def shown(constant: object) -> str:
    """A constant. Out of its line a secret cannot be told from other text, so the only texts shown are status words."""
    is_hidden = (
        isinstance(constant, str)
        and constant
        and not (constant.isalpha() and len(split(constant)) == 1 and status_of(constant))
    )
    return '"…"' if is_hidden else repr(constant)
