"""What names usually mean. The words themselves are data."""

from __future__ import annotations

import re
import tomllib
from functools import cache, lru_cache

from graphlens.resources import ONTOLOGIES

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PLURAL = re.compile(r"(?<=\w{2})ies$|(?<=\w{2}[^su])s$")
STATUSES = ("doubt", "rejected", "cancelled", "resting", "filled", "good")
_OPPOSITES = {"resting": "rejected", "filled": "cancelled", "good": "rejected"}
QUANTITIES = ("position", "order", "balance", "payment", "book", "price")


@lru_cache(maxsize=100_000)
def split(name: str) -> tuple[str, ...]:
    """The lower-case words of a name, without a plural `s`."""
    words = (word.lower() for word in _WORD.findall(name[:200]))
    return tuple(_PLURAL.sub(lambda ending: "y" if ending[0] == "ies" else "", word) for word in words)


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((ONTOLOGIES / "source" / "words.toml").read_text(encoding="utf-8"))


def entries_of(kind: str) -> list[str]:
    table, _, name = kind.partition(".")
    return _tables()[table][name].split()


@cache
def _entries() -> dict[tuple[str, ...], set[str]]:
    entries: dict[tuple[str, ...], set[str]] = {}
    for table, lists in _tables().items():
        for kind, listed in lists.items():
            for entry in listed.split():
                whole = ("=",) if entry.startswith("=") else ()
                entries.setdefault(whole + split(entry), set()).add(f"{table}.{kind}")
    return entries


@lru_cache(maxsize=100_000)
def kinds(name: str) -> frozenset[str]:
    """The kinds that a name is of, such as `reply.filled` for `executedQty`."""
    words, entries = split(name), _entries()
    runs = [words[start : start + length] for start in range(len(words)) for length in (1, 2, 3)]
    return frozenset(kind for run in [("=", *words), *runs] for kind in entries.get(run, ()))


@lru_cache(maxsize=500_000)
def means(name: str, *any_of: str) -> bool:
    return not kinds(name).isdisjoint(any_of)


def status_of(word: str) -> str:
    """Which of STATUSES a status word is, or "" for a word that is no status or for a sentence."""
    found = kinds(word) if len(word) < 32 else frozenset()
    status = next((status for status in STATUSES if f"status.{status}" in found), "")
    return _OPPOSITES.get(status, status) if "status.negated" in found else status


@lru_cache(maxsize=100_000)
def quantity_of(name: str) -> str:
    """Which of QUANTITIES a name speaks of. The last word decides: `positionOrders` holds orders."""
    if "quantity.book" in kinds(name) and split(name)[-1] in ("book", "orderbook", "level", "depth"):
        return "book"
    for part in (*reversed(split(name)), name):
        for quantity in QUANTITIES:
            if f"quantity.{quantity}" in kinds(part):
                return quantity
    return ""


@lru_cache(maxsize=100_000)
def quantity_held(name: str) -> str:
    """Which of QUANTITIES a name is a record of, by its head noun: `openOrderIds` is one, and `orderType` is not."""
    words = list(split(name))
    words = words[: words.index("by")] if "by" in words[1:] else words
    while words and not quantity_of(words[-1]) and means(words[-1], "state.container"):
        words.pop()
    is_copy = any(means(word, "state.copy") for word in words)
    return "" if is_copy or not words else quantity_of("_".join(words[-2:])) if quantity_of(words[-1]) else ""
