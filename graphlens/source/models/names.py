"""Matching the names in a call's path."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

Path = tuple[str, ...]
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


@lru_cache(maxsize=8192)
def plain(name: str) -> str:
    """One spelling for `createOrder`, `create_order` and `create_order_async`."""
    name = name.replace("_", "").lstrip("#").lower()
    return name.removesuffix("async") or name


def hyphenated(text: str) -> str:
    """One spelling for `AddOrder`, `add_order` and `add-order`, which keeps the words apart."""
    return _HUMP.sub("-", text).replace("_", "-").lower()


def fits(name: str, pattern: str) -> bool:
    """Whether a plain name fits a plain pattern, in which `*` stands for any letters."""
    if "*" not in pattern:
        return name == pattern
    first, *middle, last = pattern.split("*")
    if not name.startswith(first):
        return False
    rest = name[len(first) :]
    for part in middle:
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return rest.endswith(last)


def core_of(pattern: str) -> str:
    """The longest text that every name which fits a pattern has in it."""
    return max(pattern.split("*"), key=len)


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether a plain name fits any of the patterns."""
    names = set(patterns)
    families = [(core_of(name), name) for name in names if "*" in name]
    return cache(lambda name: name in names or any(fits(name, family) for core, family in families if core in name))
