"""Counts the findings that a rewrite loses or adds."""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.corpus.reporting import ratio, table
from benchmarks.corpus.rewrites import REWRITES
from benchmarks.corpus.rewrites.editing import BrokenRewrite, Rewritten, rewritten
from benchmarks.corpus.running import Finding, Job, Run, read_run, run_all
from benchmarks.corpus.trees import write_files
from tests.pair_cases import read_pair


class Project(NamedTuple):
    name: str
    #: `open`, `sealed` or `pairs`.
    group: str
    tree: Path
    root: str
    #: Its analysis as it is, where that has been made already.
    run: Run | None = None


class Change(NamedTuple):
    lost: list[Finding]
    added: list[Finding]


def compare(before: list[Finding], after: list[Finding], rewrite: Rewritten) -> Change:
    """Pairs findings one to one. Two are the same if they have one rule, and share a cited silence or impact."""

    def shared(old: Finding, new: Finding) -> int:
        cited = {(step.role, step.file, step.line) for step in old.steps if step.role in ("silence", "impact")}
        moved = {(step.role, *place) for step in new.steps for place in rewrite.origins(step.file, step.line)}
        return len(cited & moved) if old.rule == new.rule else 0

    lost, added = dict(enumerate(before)), dict(enumerate(after))
    likeness = {(i, j): shared(old, new) for i, old in lost.items() for j, new in added.items()}
    for i, j in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[i, j] and i in lost and j in added:
            del lost[i], added[j]
    return Change(list(lost.values()), list(added.values()))


def _analyse(tree: Path, root: str, result: Path, options: argparse.Namespace) -> Run:
    if not result.exists():
        run_all([Job(tree, root, result)], 1, options.limit)
    return read_run(result)


def _try(project: Project, name: str, tally: Counter[str], options: argparse.Namespace) -> Iterator[str]:
    """Adds one rewrite of one project to the tally, and yields what changed."""
    paths = [path for path in project.tree.rglob("*") if path.is_file()]
    files = {path.relative_to(project.tree).as_posix(): path.read_bytes() for path in paths}
    try:
        rewrite = rewritten(files, REWRITES[name], Random(f"{options.seed} {project.name}"))
    except BrokenRewrite as error:
        tally["broken"] += 1
        yield f"BROKEN {name} {project.name}: {error} no longer parses"
        return
    if rewrite.files == files:
        return
    before = project.run or _analyse(project.tree, project.root, project.tree.with_suffix(".json"), options)
    with tempfile.TemporaryDirectory() as scratch:
        is_shown = options.misses and project.group != "sealed"
        tree = options.trees / "rewritten" / name / project.name if is_shown else Path(scratch, "tree")
        write_files(tree, rewrite.files)
        after = _analyse(tree, project.root, Path(scratch, "run.json"), options)
    old, new = (
        [each for each in run.alarms if not options.rule or each.rule in options.rule] for run in (before, after)
    )
    change = compare(old, new, rewrite)
    tally.update(projects=1, findings=len(old), lost=len(change.lost), added=len(change.added))
    if after.failure:
        tally["failed"] += 1
        yield f"FAILED {name} {tree}: {after.failure.strip()}"
    yield from (f"LOST {name} {each.rule} {project.tree} {each.place('silence')}" for each in change.lost)
    yield from (f"ADDED {name} {each.rule} {tree} {each.place('silence')}" for each in change.added)


def report(projects: list[Project], options: argparse.Namespace) -> Iterator[str]:
    columns: dict[str, dict[str, str]] = {}
    shuffled = sorted(projects, key=lambda project: Random(f"{options.seed} {project.name}").random())
    for group in sorted({project.group for project in projects}):
        for name in options.rewrites or REWRITES:
            tally = Counter[str]()
            for project in (each for each in shuffled if each.group == group):
                if tally["projects"] != options.sample:
                    lines = list(_try(project, name, tally, options))
                    yield from lines if options.misses and group != "sealed" else ()
            cells = {f"{group}: projects": str(tally["projects"])}
            cells["findings kept"] = ratio(tally["findings"] - tally["lost"], tally["findings"])
            cells |= {"added": str(tally["added"]), "failed, broken": f"{tally['failed']}, {tally['broken']}"}
            for heading, cell in cells.items():
                columns.setdefault(heading, {})[name] = cell
        yield from table("REWRITES", columns)
        columns.clear()


def report_on_pairs(options: argparse.Namespace, scratch: Path) -> Iterator[str]:
    projects = []
    for path in sorted(path for folder in options.pairs for path in folder.rglob("*.txt")):
        pair = read_pair(path)
        for version, files in (("faulty", pair.faulty), ("fixed", pair.fixed)):
            name = f"{path.parent.name}/{path.stem}/{version}"
            if not options.rule or not pair.rules.isdisjoint(options.rule):
                write_files(scratch / name, {file: content.encode() for file, content in files.items()})
                projects.append(Project(name, "pairs", scratch / name, "."))
    yield from report(projects, options)
