"""Reading SQL text just far enough to tell which table and columns it writes, and with what.

A full parser is not used: the text has holes where values were interpolated, and its dialect is not known.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, takewhile
from typing import Literal, NamedTuple

Verb = Literal["select", "insert", "update", "upsert", "delete"]
Constant = str | int | float | bool | None

_TOKEN = re.compile(
    r"""\s+ | --[^\n]* | /\*.*?(?:\*/|\Z)
    | '(?P<text>(?:[^']|'')*)'
    | (?P<cast>::\w+(?:\[\])?)
    | [$?](?P<numbered>\d{1,6}) | (?P<next>\?|%s) | (?:[:@$]|%\()(?P<named>[A-Za-z_]\w*)(?:\)s)?
    | (?P<number>\d{1,30}(?:\.\d+)?)(?!\w)
    | (?P<word>(?:\w|\{\})+) | ["`\[](?P<quoted>[^"`\[\]]*)["`\]]
    | (?P<mark>[<>!]=|<>|.)""",
    re.VERBOSE | re.DOTALL,
)
_CONSTANTS: dict[str, Constant] = {"null": None, "true": True, "false": False}
_MODIFIERS = ("or", "ignore", "replace", "abort", "rollback", "fail", "into", "only", "low_priority")
_CLAUSES = ("where", "returning", "order", "group", "limit", "for", "from", "union", ";")


@dataclass(frozen=True)
class Assignment:
    #: Empty where an INSERT lists no columns.
    column: str
    literal: Constant = None
    is_literal: bool = False
    #: A position from 0 or a name. An interpolated `{}` counts as a position, as it does in a tagged template.
    parameter: int | str | None = None
    #: "+" or "-" where the value is added to the column's old one. In a condition, "!=" where it is negated.
    operator: str = ""


@dataclass(frozen=True)
class Statement:
    verb: Verb
    table: str
    assignments: list[Assignment] = field(default_factory=list)
    conditions: list[Assignment] = field(default_factory=list)
    ignores_conflict: bool = False


class _Token(NamedTuple):
    kind: Literal["word", "quoted", "mark", "constant", "parameter"]
    value: Constant
    #: How many brackets are open around it.
    depth: int

    @property
    def key(self) -> str:
        """A keyword or punctuation, in lower case."""
        return str(self.value).lower() if self.kind in ("word", "mark") else ""

    @property
    def name(self) -> str:
        return str(self.value) if self.kind in ("word", "quoted") else ""


_Tokens = list[_Token]


@lru_cache(maxsize=10_000)
def read_sql(text: str) -> Statement | None:
    """The first statement that reads or writes a table. `text` has `{}` for its interpolated parts."""
    for tokens in _split(list(_tokens(text)), ";"):
        if tokens and tokens[0].key == "with":
            tokens = tokens[_find(tokens, "select", "insert", "update", "delete") :]
        statement = _statement(tokens[0].key, tokens[1:]) if tokens else None
        if statement and statement.table:
            return statement
    return None


def _statement(verb: str, rest: _Tokens) -> Statement | None:
    if verb in ("insert", "replace"):
        return _insert(rest, replaces=verb == "replace")
    if verb == "update" and _find(rest, "set") < len(rest):
        return Statement("update", _table(rest), _settings(_clause(rest, "set")), _conditions(rest))
    if verb == "select" and not _table(_clause(rest, "from")) and (inner := _subquery(rest)):
        return _statement("select", inner)
    if verb in ("select", "delete"):
        return Statement(
            "select" if verb == "select" else "delete", _table(_clause(rest, "from")), [], _conditions(rest)
        )
    return None


def _subquery(tokens: _Tokens) -> _Tokens:
    """What follows SELECT in the innermost query that starts in brackets, as in `SELECT EXISTS (SELECT ...)`."""
    starts = [at for at, token in enumerate(tokens) if token.depth and token.key == "select"]
    if not starts:
        return []
    start = max(starts, key=lambda at: tokens[at].depth)
    depth = tokens[start].depth
    inside = takewhile(lambda token: token.depth >= depth, tokens[start + 1 :])
    return [token._replace(depth=token.depth - depth) for token in inside]


def _insert(tokens: _Tokens, replaces: bool) -> Statement:
    body = _find(tokens, "values", "select", "set")
    head, conflict = tokens[:body], tokens[_find(tokens, "conflict", "duplicate") :]
    modifiers = {token.key for token in head if token.depth == 0}
    columns = [_column(item) for item in _items(head)]
    values = _items(tokens[body:]) if _find(tokens, "values") == body else []
    inserted = [_value(columns[at] if at < len(columns) else "", item) for at, item in enumerate(values)]
    inserted += [Assignment(column) for column in columns[len(values) :]]
    inserted += _settings(_clause(tokens[: _find(tokens, "on")], "set"))
    by_column = {each.column.lower(): each for each in inserted}
    updated = _settings(_clause(conflict, "set") or _clause(conflict, "update"), by_column)
    changed = {each.column.lower() for each in updated}
    return Statement(
        "upsert" if updated or replaces or "replace" in modifiers else "insert",
        _table(head),
        [each for each in inserted if each.column.lower() not in changed] + updated,
        ignores_conflict="ignore" in modifiers or _find(conflict, "nothing") < len(conflict),
    )


def _settings(tokens: _Tokens, inserted: dict[str, Assignment] | None = None) -> list[Assignment]:
    """`a = 1, b = b + ?`. In an upsert, `excluded.b` and `VALUES(b)` stand for what was to be inserted."""
    settings = []
    for item in _split(tokens, ","):
        equals = _find(item, "=")
        column, value = _column(item[:equals]), item[equals + 1 :]
        if not value:
            continue
        operator, operand = _increment(column, value)
        assignment = _value(column, operand)
        if inserted and _is_proposed(operand):
            assignment = replace(inserted.get(_column(operand).lower(), assignment), column=column)
        settings.append(replace(assignment, operator=operator))
    return settings


def _increment(column: str, value: _Tokens) -> tuple[str, _Tokens]:
    """The operator and operand of `qty + ?`, `? + qty` or `MAX(0, COALESCE(qty, 0) - ?)`."""

    def is_old(side: _Tokens) -> bool:
        return not _is_proposed(side) and any(token.name.lower() == column.lower() for token in side)

    signs = [at for at, token in enumerate(value) if at and token.key in ("+", "-")]
    if signs:
        at = min(signs, key=lambda at: value[at].depth)
        sign, left = value[at], value[:at]
        right = next(_split(value[at + 1 :], ",", depth=sign.depth))
        if is_old(left):
            return sign.key, right
        if sign.key == "+" and is_old(right):
            return "+", left
    return "", value


def _is_proposed(tokens: _Tokens) -> bool:
    return bool(tokens) and tokens[0].key in ("excluded", "values", "new")


def _conditions(tokens: _Tokens) -> list[Assignment]:
    """One for each value that WHERE compares a column with."""
    conditions = []
    flat = [token._replace(depth=0) for token in _clause(tokens, "where") if token.key not in ("(", ")")]
    for test in _split(flat, "and", "or"):
        at = _find(test, "=", "!=", "<>", "is", "in", "not", "<", ">", "<=", ">=", "like")
        column = _column(test[:at])
        operator = "!=" if _find(test, "!=", "<>", "not") < len(test) else ""
        operands = [token for token in test[at + 1 :] if token.key not in ("not", "in", "any")]
        is_equality = _find(test, "<", ">", "<=", ">=", "like") == len(test)
        for operand in _split(operands, ",") if column else ():
            value = _value(column, operand)
            conditions.append(replace(value, operator=operator, is_literal=value.is_literal and is_equality))
    return conditions


def _value(column: str, tokens: _Tokens) -> Assignment:
    tokens = [token for token in tokens if token.key not in ("(", ")")]
    last = tokens[-1].value if tokens else None
    if len(tokens) == 1 and tokens[0].kind in ("constant", "quoted"):
        return Assignment(column, last, is_literal=True)
    if len(tokens) == 2 and tokens[0].key == "-" and tokens[1].kind == "constant" and isinstance(last, int | float):
        return Assignment(column, -last, is_literal=True)
    parameters = (token.value for token in tokens if token.kind == "parameter")
    return Assignment(column, parameter=next((each for each in parameters if isinstance(each, int | str)), None))


def _table(tokens: _Tokens) -> str:
    """The name that the tokens start with, less its schema."""
    tokens = [token for token in tokens if token.key not in _MODIFIERS]
    at = 0
    while at + 2 < len(tokens) and tokens[at + 1].key == ".":
        at += 2
    return "" if not tokens else "{}" if tokens[at].kind == "parameter" else tokens[at].name


def _column(tokens: _Tokens) -> str:
    return next((token.name for token in reversed(tokens) if token.name), "")


def _find(tokens: _Tokens, *keys: str, depth: int = 0) -> int:
    """Where one of the keys first stands outside brackets, or the end."""
    return next((at for at, token in enumerate(tokens) if token.depth <= depth and token.key in keys), len(tokens))


def _clause(tokens: _Tokens, keyword: str) -> _Tokens:
    rest = tokens[_find(tokens, keyword) + 1 :]
    return rest[: _find(rest, *_CLAUSES)]


def _items(tokens: _Tokens) -> list[_Tokens]:
    """The items in the first pair of brackets."""
    inside = tokens[_find(tokens, "(") + 1 :]
    return list(_split(inside[: _find(inside, ")")], ",", depth=1)) if inside else []


def _split(tokens: _Tokens, *keys: str, depth: int = 0) -> Iterator[_Tokens]:
    start = 0
    for at, token in enumerate(tokens):
        if token.depth <= depth and token.key in keys:
            yield tokens[start:at]
            start = at + 1
    yield tokens[start:]


def _tokens(text: str) -> Iterator[_Token]:
    positions = count()
    # Beside real placeholders, an interpolated part is text that the driver never binds.
    binds_holes = not any(match.lastgroup in ("next", "numbered", "named") for match in _TOKEN.finditer(text))
    depth = 0
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup
        if kind is None or kind == "cast":
            continue
        value = match[kind]
        if kind == "mark" and value == ")":
            depth = max(0, depth - 1)
        if kind == "next":
            yield _Token("parameter", next(positions), depth)
        elif kind == "numbered":
            yield _Token("parameter", int(value) - 1, depth)
        elif kind == "named":
            yield _Token("parameter", value, depth)
        elif "{}" in value:
            held = [next(positions) for _ in range(value.count("{}"))] if binds_holes else [None]
            yield _Token("parameter", held[0], depth)
        else:
            yield _plain_token(kind, value, depth)
        if kind == "mark" and value == "(":
            depth += 1


def _plain_token(kind: str, value: str, depth: int) -> _Token:
    """A token that is no parameter."""
    if kind == "text":
        return _Token("constant", value.replace("''", "'"), depth)
    if kind == "number":
        return _Token("constant", float(value) if "." in value else int(value), depth)
    if kind == "word" and value.lower() in _CONSTANTS:
        return _Token("constant", _CONSTANTS[value.lower()], depth)
    return _Token("word" if kind == "word" else "quoted" if kind == "quoted" else "mark", value, depth)
