"""The languages' own functions and methods. Their names are data, and so is what those that take a function do."""

from __future__ import annotations

import re
import tomllib
from functools import cache, lru_cache

from graphlens.resources import ONTOLOGIES
from graphlens.source import ir
from graphlens.source.flow import frames, linking
from graphlens.source.flow.behaviours import BEHAVIOURS
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import ANYTHING, Arguments, Closure, Opaque, Value, computed, links

#: The names by which the prelude and the flattened code ask for graphlens's own behaviours.
INTRINSICS = frozenset({"$unknown", "$values", "$chosen", "$summed", "$enter", "$expired", "$aborts"})


@cache
def _names(table: str) -> dict[str, str]:
    tables = tomllib.loads((ONTOLOGIES / "runtime" / "calls.toml").read_text(encoding="utf-8"))
    return {name: does for does, names in tables[table].items() for name in names.split()}


@cache
def prelude() -> ir.Function:
    from graphlens.source.typescript import lower

    return lower((ONTOLOGIES / "runtime" / "old_prelude.js").read_text(encoding="utf-8"), ".js")[1]


def function(callee: Opaque) -> str:
    return _function(callee.package, callee.path) if callee.arguments is None else ""


@lru_cache(maxsize=10_000)
def _function(package: str, path: tuple[str, ...]) -> str:
    package = package.removeprefix("node:")
    root = re.split(r"[./]", package)[0]
    path = tuple(name for name in path if name not in ("default", "globalThis", "window"))
    if root == "timers":
        return "delayed" if "promises" in (*package.split("/"), *path) and path[-1:] == ("setTimeout",) else ""
    whole = ".".join(filter(None, (package, *path)))
    last = path[-1] if path else ""
    candidates = (
        (whole, f"{root}.{last}", f"{root}.*", package if _is_main_class(last) else "") if package else (whole,)
    )
    names = _names("functions")
    return next((names[candidate] for candidate in candidates if candidate in names), "")


def _is_main_class(name: str) -> bool:
    return name[:1].isupper() and not name.endswith("Error")


def method(name: str) -> str:
    return _names("methods").get(name, "")


def is_universal(name: str) -> bool:
    """Whether a method means the same on any library's object, as those of emitters and threads do."""
    return method(name) in ("listen", "listen_once", "emit", "start", "intercept", "mount")


def from_prelude(run: Run, name: str, *bound: Value) -> Closure:
    value = linking.scope_of(run.machine, None).cells[name].value
    assert value
    closure: Closure = value.atoms[0]
    return closure._replace(bound=Arguments(bound))


def perform(run: Run, name: str, subject: Value | None, arguments: Arguments) -> Value | None:
    given = arguments if subject is None else arguments._replace(positional=(subject, *arguments.positional))
    own = BEHAVIOURS.get(name)
    if own:
        return own(run, given)
    if name in ("runAside", "runIn") and subject is not None:
        given = arguments
    if name in ("then", "caught", "finished") or any(_is_function(value) for value in given.positional[:3]):
        return frames.invoke(run, from_prelude(run, name), given)
    # Without a function it is a library's method of the same name, or a conversion that changes little.
    return given.at(0) if name in ("map", "filter") else computed(*given.values(), ANYTHING)


def _is_function(value: Value) -> bool:
    return any(isinstance(atom, Opaque) or links(atom) for atom in value.atoms)
