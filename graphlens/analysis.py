"""The one way through: files, readers, facts, queries, findings."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from graphlens import documents, ledgers, source
from graphlens.errors import GraphlensError
from graphlens.findings import Coverage, Finding, verdict
from graphlens.graph.store import Graph
from graphlens.project.files import Project, find_project
from graphlens.project.lines import Lines
from graphlens.rules.catalog import rules_for
from graphlens.rules.runner import run_rules
from graphlens.settings import Settings, load_settings

PathLike = str | os.PathLike[str]


@dataclass
class Analysis:
    findings: list[Finding]
    graph: Graph
    project: Project
    lines: Lines

    @property
    def coverage(self) -> Coverage:
        return self.project.coverage

    @property
    def verdict(self) -> str:
        return verdict(self.findings, self.coverage)


def analyze(
    paths: PathLike | Iterable[PathLike] = ".",
    *,
    settings: Settings | None = None,
    cache: bool = True,
    progress: Callable[[str, int, int], None] | None = None,
) -> Analysis:
    """Find the chains in the source, documents and ledgers under the paths."""
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    project = find_project(roots, settings or load_settings(roots))
    project.use_cache = cache
    project.progress = progress or project.progress
    graph, lines = Graph(), Lines()
    for reader in (source, ledgers, documents):
        reader.read(project, graph)
    if not project.coverage.files:
        raise GraphlensError(f"{', '.join(map(str, roots))}: no source, document or ledger to analyse")
    rules = [rule for input in sorted(project.coverage.followed) for rule in rules_for(input)]
    return Analysis(run_rules(rules, graph, lines), graph, project, lines)
