"""Tests of a paper or dry-run mode. Only names can tell them, and only the live side is analysed."""

from __future__ import annotations

from graphlens.source import ir
from graphlens.source.words import means, split

#: What a flag's name may hold besides the mode. `backtest_passed` has another word, and so is no mode.
_FILLER = frozenset(
    "is in use enable enabled mode trading trade run running only flag on config cfg default env get be".split()
)


def when_live(test: ir.Expr) -> bool | None:
    """The value that a test has when real money is traded, or None if the mode does not settle it."""
    if not isinstance(test, ir.Op):
        return _flag(_last_name(test))
    if test.operator == "not":
        inner = when_live(test.operands[0])
        return None if inner is None else not inner
    if test.operator in ("and", "or"):
        sides = [when_live(operand) for operand in test.operands]
        deciding = test.operator == "or"
        return deciding if deciding in sides else None if None in sides else not deciding
    return _comparison(*test.operands) if test.operator == "==" and len(test.operands) == 2 else None


def _comparison(left: ir.Expr, right: ir.Expr) -> bool | None:
    flag = _flag(_last_name(left))
    if isinstance(right, ir.Const) and flag is not None:
        return flag == (right.value in (True, "true")) if right.value in (True, False, "true", "false") else None
    word = right.value if isinstance(right, ir.Const) else right.name if isinstance(right, ir.Attr) else None
    return _flag(word) if isinstance(word, str) and means(_last_name(left), "mode.setting") else None


def _flag(name: str) -> bool | None:
    if not means(name, "mode.paper", "mode.live"):
        return None
    words = [word for word in split(name) if word not in _FILLER]
    if not (len(words) == 1 or means("_".join(words), "mode.live") or words[0] == "dry"):
        return None
    return not means(name, "mode.paper")


def _last_name(expr: ir.Expr) -> str:
    if isinstance(expr, ir.Call):
        keys = [each.value for each in expr.args if isinstance(each, ir.Const) and isinstance(each.value, str)]
        return keys[0] if keys and _last_name(expr.callee) in ("get", "getattr") else _last_name(expr.callee)
    if isinstance(expr, ir.Typed):
        return _last_name(expr.value)
    return expr.name if isinstance(expr, ir.Attr) else expr.id if isinstance(expr, ir.Name) else ""
