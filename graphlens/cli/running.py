"""Running the analysis on behalf of a command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from graphlens.analysis import Analysis, analyze
from graphlens.cli.progress import progress_bar
from graphlens.settings import load_settings


def run_analysis(paths: Sequence[Path] | None, config: Path | None = None, no_cache: bool = False) -> Analysis:
    roots = paths or [Path()]
    with progress_bar() as progress:
        return analyze(roots, settings=load_settings(roots, config), cache=not no_cache, progress=progress)
