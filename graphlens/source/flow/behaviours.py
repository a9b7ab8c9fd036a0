"""The register of what the languages' own functions do, by the names that `calls.toml` uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from graphlens.source.flow.run import Run
from graphlens.source.flow.values import Arguments, Value

Behaviour = Callable[[Run, Arguments], Value | None]
AnyBehaviour = TypeVar("AnyBehaviour", bound=Behaviour)
BEHAVIOURS: dict[str, Behaviour] = {}


def behaviour(function: AnyBehaviour) -> AnyBehaviour:
    """Register what a name of `calls.toml` does. A method's receiver is its first argument."""
    BEHAVIOURS[function.__name__.rstrip("_")] = function
    return function
