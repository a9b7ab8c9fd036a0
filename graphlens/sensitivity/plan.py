"""The `execution_audit` block: what to sweep, and when."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from graphlens.errors import nearest
from graphlens.graph.store import Place
from graphlens.sensitivity.lab_files import LARGEST, LabFile, Trail, read_lab_file

BLOCK = "execution_audit"
CHAMPION = "production_champion"
MOST_VALUES = 200
Number = Annotated[float, Meta(gt=-LARGEST, lt=LARGEST)]
Values = Annotated[list[Number], Meta(min_length=1, max_length=MOST_VALUES)]
Kind = Literal["fill", "cost", "slippage", "size"]
Unit = Literal["money", "fraction", "percent", "bps"]
_EVERY = re.compile(r"every_(?:([1-9]\d{0,8})_)?cycles?")
#: A path can reach a scorer's command line, where it must not pass for an option or for shell syntax.
_PATH = re.compile(r"\w[\w-]*(?:\.\w[\w-]*)*")


class Check(msgspec.Struct, kw_only=True):
    param_path: str
    name: str = ""
    sweep_values: Values | None = None
    sweep_multipliers: Values | None = None
    apply_to: str = CHAMPION
    description: str = ""
    note: str = ""
    #: The rest is optional, and says what the configuration around the block cannot.
    assumed: Number | None = None
    realistic_range: tuple[Number, Number] | None = None
    pessimistic: Number | None = None
    calibration: str | None = None
    model: Kind | None = None
    unit: Unit | None = None
    impact_bps: Annotated[float, Meta(ge=0, le=10_000)] | None = None
    impact_exponent: Annotated[float, Meta(gt=0, le=2)] = 0.5


class _Block(msgspec.Struct, kw_only=True):
    checks: Annotated[list[Any], Meta(min_length=1, max_length=MOST_VALUES)]
    trigger: str | list[str] | None = None
    also_on: str | list[str] | None = None
    description: str = ""
    ledger: str | None = None


Shape = TypeVar("Shape", Check, _Block)


@dataclass(frozen=True, slots=True)
class Plan:
    file: LabFile
    checks: list[Check]
    #: Each is `every_N_cycles` or the name of an event.
    occasions: list[str]
    ledger: str | None

    def place(self, check: Check, *key: str) -> Place:
        index = next(index for index, each in enumerate(self.checks) if each is check)
        return self.file.place(BLOCK, "checks", index, *key)

    def is_due(self, cycle: int | None, events: Collection[str]) -> bool:
        """Asked with no cycle and no event, or given no trigger, the audit is due."""
        if (cycle is None and not events) or not self.occasions:
            return True
        periods = [int(match[1] or 1) for each in self.occasions if (match := _EVERY.fullmatch(each))]
        on_cycle = any(cycle % period == 0 for period in periods) if cycle else False
        return on_cycle or any(_plain(event) in self.occasions for event in events)


def read_plan(path: Path) -> Plan:
    file = read_lab_file(path)
    if not isinstance(file.data, dict) or BLOCK not in file.data:
        keys = [str(key) for key in file.data] if isinstance(file.data, dict) else []
        found = f"; the keys are {', '.join(keys[:8])}" if keys else ""
        raise file.error((), f"there is no '{BLOCK}' block{found}")
    block = _convert(file, [BLOCK], file.data[BLOCK], _Block)
    checks = [_check(file, [BLOCK, "checks", index], given) for index, given in enumerate(block.checks)]
    occasions = []
    for key, given in (("trigger", block.trigger), ("also_on", block.also_on)):
        for each in [given] if isinstance(given, str) else given or ():
            # A mistyped period would pass for an event that never comes.
            if re.search(r"^every|\d_?cycle|^\d+$", _plain(each)) and not _EVERY.fullmatch(_plain(each)):
                raise file.error([BLOCK, key], f"{key}: '{each}' is not of the form every_10_cycles")
            occasions.append(_plain(each))
    return Plan(file, checks, occasions, block.ledger)


def _plain(occasion: str) -> str:
    return re.sub(r"[\s-]+", "_", occasion.strip().lower())


def _check(file: LabFile, trail: Trail, given: object) -> Check:
    check = _convert(file, trail, given, Check)
    check.param_path = check.param_path.strip()
    check.name = check.name or check.param_path
    if not _PATH.fullmatch(check.param_path):
        raise file.error([*trail, "param_path"], f"param_path: '{check.param_path}' is not keys joined by dots")
    if (check.sweep_values is None) == (check.sweep_multipliers is None):
        raise file.error(trail, "a check has either sweep_values or sweep_multipliers")
    if check.realistic_range and check.realistic_range[0] > check.realistic_range[1]:
        raise file.error([*trail, "realistic_range"], "realistic_range is [lowest, highest]")
    return check


def _convert(file: LabFile, trail: Trail, given: object, shape: type[Shape]) -> Shape:
    for key in given if isinstance(given, dict) else ():
        if key not in shape.__struct_fields__:
            raise file.error([*trail, key], f"unknown key '{key}'{nearest(str(key), shape.__struct_fields__)}")
    if isinstance(given, dict):  # a key that is left empty says nothing
        given = {key: value for key, value in given.items() if value is not None}
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$.")
        key = re.split(r"\W", where)[0]
        raise file.error([*trail, key], f"{key or BLOCK}: {cause}") from error
