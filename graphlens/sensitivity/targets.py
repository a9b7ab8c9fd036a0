"""What a check applies to: a champion or the baseline, with its configuration and its score."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from graphlens.errors import nearest
from graphlens.graph.store import Place
from graphlens.project.files import repository_of
from graphlens.sensitivity.lab_files import LabFile, error_at, number, read_lab_file
from graphlens.sensitivity.plan import BLOCK, CHAMPION, Check, Plan

BASELINE = "production_baseline"
CHAMPIONS = "state/champions.json"
MOST_PATHS = 5_000


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    #: The file that holds its configuration, and the keys that lead to that.
    file: LabFile
    trail: tuple[str, ...]
    config: dict[str, Any]
    score: float | None = None

    def place(self, path: str) -> Place:
        return self.file.place(*self.trail, *path.split("."))

    def paths(self) -> list[str]:
        """The dotted paths of its values, shallowest first. Aliases can make a YAML tree endless."""
        return list(islice(_leaves(self.config), MOST_PATHS))

    def config_with(self, values: dict[str, float]) -> dict[str, Any]:
        """A copy with other values at these paths. What YAML aliases share with them stays as it was."""
        config = dict(self.config)
        for path, value in values.items():
            *parents, last = path.split(".")
            level = config
            for key in parents:
                level[key] = dict(level[key]) if isinstance(level.get(key), dict) else {}
                level = level[key]
            level[last] = value
        return config


def project_folder(plan: Plan) -> Path:
    """How far a path in the lab's files may lead. A lab names its results from the folder above it."""
    lab = plan.file.path.resolve().parent
    return repository_of(lab) or lab.parent


def find_target(plan: Plan, check: Check) -> Target:
    baseline = _baseline(plan.file)
    if check.apply_to == BASELINE:
        return baseline
    lab = plan.file.path.parent
    champions = None
    if (lab / CHAMPIONS).is_file():
        champions = read_lab_file(plan.file.linked(CHAMPIONS, (), [lab], project_folder(plan)))
    trails = _champion_trails(champions) if champions else {}
    if champions and check.apply_to in trails:
        return _champion(plan, champions, trails[check.apply_to], baseline)
    if check.apply_to in (CHAMPION, baseline.name):
        return baseline
    hint = nearest(check.apply_to, {CHAMPION, BASELINE, *trails})
    raise error_at(plan.place(check, "apply_to"), f"apply_to: there is no champion '{check.apply_to}'{hint}")


def _baseline(file: LabFile) -> Target:
    name = str(file.get(BASELINE, "experiment_id") or BASELINE)
    if isinstance(config := file.get(BASELINE, "config"), dict):
        return Target(name, file, (BASELINE, "config"), config)
    # With no lab around it, the block sits in the strategy's own configuration, or alone.
    rest = {key: value for key, value in file.data.items() if key not in (BLOCK, BASELINE, "mission")}
    return Target(name if BASELINE in file.data else CHAMPION, file, (), rest)


def _champion_trails(champions: LabFile) -> dict[str, tuple[str, ...]]:
    """Each champion's keys, by its branch and by its experiment."""
    trails: dict[str, tuple[str, ...]] = {CHAMPION: (CHAMPION,)} if champions.get(CHAMPION) else {}
    for group in ("branches", "families"):
        if isinstance(members := champions.get(group), dict):
            trails |= {name: (group, name) for name in members}
    return {str(champions.get(*trail, "experiment_id")): trail for trail in reversed(trails.values())} | trails


def _champion(plan: Plan, champions: LabFile, trail: tuple[str, ...], baseline: Target) -> Target:
    name = str(champions.get(*trail, "experiment_id") or champions.get(*trail, "candidate_id") or trail[-1])
    score = number(champions.get(*trail, "scores", "composite_score"))
    if isinstance(config := champions.get(*trail, "config"), dict):
        return Target(name, champions, (*trail, "config"), config, score)
    result_path = champions.get(*trail, "result_path")
    if not result_path:  # nothing has been promoted yet
        return Target(name, baseline.file, baseline.trail, baseline.config, score)
    lab = plan.file.path.resolve().parent
    result = read_lab_file(
        champions.linked(str(result_path), (*trail, "result_path"), [lab, lab.parent], project_folder(plan))
    )
    if not isinstance(config := result.get("config"), dict):
        raise result.error((), f"the result of '{name}' has no 'config', so its assumptions are unknown")
    return Target(name, result, ("config",), config, score)


def _leaves(config: dict[str, Any]) -> Iterator[str]:
    queue = deque([("", config)])
    for _ in range(MOST_PATHS):
        if not queue:
            return
        prefix, level = queue.popleft()
        for key, value in level.items():
            if isinstance(value, dict):
                queue.append((f"{prefix}{key}.", value))
            else:
                yield f"{prefix}{key}"
