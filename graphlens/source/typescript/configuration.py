"""What `tsconfig.json` and `package.json` say about where modules are."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import dirname, join, normpath
from typing import Any

LARGEST = 1_000_000
CONFIG_NAMES = ("tsconfig.json", "jsconfig.json")
_COMMENT_OR_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|/\*[\s\S]*?(?:\*/|\Z)|,(?=\s*[}\]])')


@dataclass(slots=True)
class Aliases:
    base_url: str = ""
    #: Each pattern of `paths` with its targets, and the folder that they start from when there is no `baseUrl`.
    paths: dict[str, Any] = field(default_factory=dict)
    home: str = ""


def read_json(path: str, complain: Callable[[str, str], None]) -> dict[str, Any]:
    """The object in a file, which may have comments and trailing commas. Empty where there is no such file."""
    file = Path(path)
    try:
        if not file.is_file() or file.stat().st_size > LARGEST:
            return {}
        text = file.read_text("utf-8-sig", "replace")
        for _ in range(2):  # a comment may stand between a comma and its bracket
            text = _COMMENT_OR_COMMA.sub(lambda match: match[1] or "", text)
        return table(json.loads(text or "{}"))
    except (OSError, ValueError, RecursionError):
        complain(path, "not valid JSON, so the imports that it maps were not followed")
        return {}


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def texts(value: object) -> Iterator[str]:
    """Every string in a value, such as the targets of an export under all its conditions."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, list | dict):
            pending += reversed(each.values() if isinstance(each, dict) else each)


def mapped(patterns: dict[str, Any], specifier: str) -> Iterator[str]:
    """The targets of the patterns that match, with `*` filled in, the most exact first."""
    yield from texts(patterns.get(specifier))
    for pattern in sorted(patterns, key=lambda pattern: -pattern.find("*")):
        start, star, end = pattern.partition("*")
        if star and specifier.startswith(start) and specifier[len(start) :].endswith(end):
            middle = specifier[len(start) : len(specifier) - len(end)]
            yield from (target.replace("*", middle) for target in texts(patterns[pattern]))


def read_aliases(path: str, read: Callable[[str], dict[str, Any]], in_package: Callable[[str], str]) -> Aliases:
    """A configuration's own settings, then those that it extends, then those of the projects that it refers to."""
    aliases, pending, seen = Aliases(), [path], set[str]()
    while pending:
        if (current := pending.pop()) in seen:
            continue
        seen.add(current)
        config, folder = read(current), dirname(current)
        options = table(config.get("compilerOptions"))
        if not aliases.base_url and isinstance(base_url := options.get("baseUrl"), str):
            aliases.base_url = normpath(join(folder, base_url.replace("${configDir}", dirname(path))))
        if not aliases.paths and (paths := table(options.get("paths"))):
            aliases.paths = {
                pattern: [target.replace("${configDir}", dirname(path)) for target in texts(targets)]
                for pattern, targets in paths.items()
            }
            aliases.home = folder
        siblings = [name for name in texts(config.get("references")) if current == path and name.endswith(".json")]
        for name in [*siblings, *texts(config.get("extends"))]:
            parent = normpath(join(folder, name)) if name.startswith(".") or name in siblings else in_package(name)
            pending += [f"{parent}/tsconfig.json", f"{parent}.json", parent] if parent else []
    return aliases
