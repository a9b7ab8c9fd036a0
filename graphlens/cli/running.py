"""Running the analysis on behalf of a command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from graphlens.analysis import Analysis, analyze
from graphlens.cli.output import tell
from graphlens.cli.progress import progress_bar
from graphlens.errors import GraphlensError
from graphlens.findings import SEVERITIES
from graphlens.reports.report import Report, report_on
from graphlens.reports.wording import count
from graphlens.rules.baseline import Baseline
from graphlens.rules.catalog import all_rules, check_rule_name
from graphlens.settings import load_settings


def run_analysis(paths: Sequence[Path] | None, config: Path | None = None, no_cache: bool = False) -> Analysis:
    roots = paths or [Path()]
    with progress_bar() as progress:
        return analyze(roots, settings=load_settings(roots, config), cache=not no_cache, progress=progress)


def run_report(
    paths: Sequence[Path] | None,
    config: Path | None,
    no_cache: bool,
    rules: Sequence[str] | None,
    min_severity: str,
    baseline_file: Path | None,
    update_baseline: bool = False,
) -> Report:
    """The findings that the options choose. Every option is checked before the analysis starts."""
    floor = check_severity(min_severity, "--min-severity")
    names = " ".join(rules or ()).replace(",", " ").split()
    if names:
        known = {rule.name for rule in all_rules(load_settings(paths or (), config))}
        for name in names:
            check_rule_name(name, known, "--rule")
    if update_baseline and not baseline_file:
        raise GraphlensError("--update-baseline: name the file with --baseline FILE")
    baseline = Baseline(baseline_file, may_be_new=update_baseline) if baseline_file else None

    analysis = run_analysis(paths, config, no_cache)
    if baseline and update_baseline:
        baseline.update(analysis.findings, analysis.project.roots)
        tell(f"accepted {count(len(analysis.findings), 'finding')} in {baseline.path}")
    return report_on(analysis, names, floor, baseline)


def check_severity(severity: str, option: str) -> str:
    if severity.lower() not in SEVERITIES:
        raise GraphlensError(f"{option}: '{severity}' is not one of {', '.join(SEVERITIES)}")
    return severity.lower()
