"""The YAML and JSON files of a lab, with the line of any value in them."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from graphlens.errors import GraphlensError
from graphlens.graph.store import Place
from graphlens.project.files import display_name

LARGEST_YAML = 1_000_000
Trail = Sequence[str | int]
#: A float holds every whole number below this.
LARGEST = 1e15


@dataclass(frozen=True, slots=True)
class LabFile:
    path: Path
    data: Any
    #: The YAML's tree, or the JSON's text.
    source: yaml.Node | str | None

    def get(self, *trail: str) -> Any:
        return dig(self.data, trail)

    def place(self, *trail: str | int) -> Place:
        """Where the value at the end of a trail of keys stands, or the last one on the way that exists."""
        line = _json_line(self.source, trail) if isinstance(self.source, str) else _yaml_line(self.source, trail)
        return Place(display_name(self.path), line)

    def error(self, trail: Trail, cause: str) -> GraphlensError:
        return error_at(self.place(*trail), cause)

    def linked(self, name: str, trail: Trail, folders: Sequence[Path], bound: Path) -> Path:
        """The file that a value names. A project must not make us read what lies outside it."""
        paths = [Path(os.path.realpath(folder / name.replace("\0", ""))) for folder in folders]
        inside = [path for path in paths if path.is_relative_to(bound)]
        if not inside:
            raise self.error(trail, f"'{name}' is outside the project")
        if found := next((path for path in inside if path.is_file() or path.is_dir()), None):
            return found
        raise self.error(trail, f"there is no file '{name}'")


def error_at(place: Place, cause: str) -> GraphlensError:
    return GraphlensError(f"{place.file}:{place.line}: {cause}")


def dig(data: Any, trail: Sequence[str]) -> Any:
    for key in trail:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def number(value: object) -> float | None:
    """A finite number. YAML takes `2e-5` for text, so text that spells one counts."""
    try:
        result = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def read_lab_file(path: Path) -> LabFile:
    name = display_name(path)
    try:
        content = path.read_bytes()
        if path.suffix.lower() == ".json":
            text = content.decode(json.detect_encoding(content))
            return LabFile(path, json.loads(text), text)
        if len(content) > LARGEST_YAML:
            raise GraphlensError(f"{name}: is over {LARGEST_YAML:,} bytes, too large for a configuration")
        loader = yaml.SafeLoader(content)
        tree = loader.get_single_node()
        return LabFile(path, tree and loader.construct_document(tree), tree)
    except OSError as error:
        raise GraphlensError(f"{name}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise GraphlensError(f"{name}:{error.lineno}: not JSON: {error.msg}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise GraphlensError(f"{name}:{line}: not YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise GraphlensError(f"{name}: cannot be read: {str(error).splitlines()[0]}") from error
    except RecursionError as error:
        raise GraphlensError(f"{name}: is nested too deeply") from error


def _yaml_line(node: yaml.Node | None, trail: Trail) -> int:
    line = 0
    for step in trail:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            key = node = node.value[step]
        elif isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == step]):
            key, node = pairs[-1]
        else:
            break
        line = key.start_mark.line
    return line + 1


def _json_line(text: str, trail: Trail) -> int:
    at = 0
    for key in trail:
        at = max(at, text.find(json.dumps(key), at))
    return text.count("\n", 0, at) + 1
