"""The audit's data: its error classes, and what names mean to it."""

from __future__ import annotations

import re
import tomllib
from functools import cache, lru_cache
from typing import Any

from graphlens.resources import ONTOLOGIES
from graphlens.source.view import split


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads((ONTOLOGIES / "audit" / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{table('words')[kind]})\b")


@lru_cache(maxsize=200_000)
def named(name: str, *kinds: str) -> bool:
    """Whether a name is of any of these kinds of `words.toml`."""
    words = " ".join(split(name))
    return any(_pattern(kind).search(words) for kind in kinds)
