"""The names and meanings of the kinds of step and guard, as the graph's vocabulary gives them."""

from __future__ import annotations

from functools import cache

from graphlens.graph.store import Term
from graphlens.graph.vocabulary import words


def term(kind: str) -> Term:
    """`effect_retry` is `gl:EffectRetry` in a query."""
    return Term(kind.title().replace("_", ""))


@cache
def meaning(kind: str) -> str:
    return next(word.meaning for word in words() if word.area == "documents" and word.name == term(kind))
