"""Running the analysis on behalf of a command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from graphlens.analysis import Analysis, analyze
from graphlens.cli.output import check_target, tell
from graphlens.cli.progress import progress_bar
from graphlens.errors import GraphlensError
from graphlens.findings import SEVERITIES
from graphlens.reports.report import Report, report_on
from graphlens.reports.wording import count
from graphlens.rules.baseline import Baseline
from graphlens.rules.catalog import chain_rules, check_rule_name
from graphlens.settings import load_settings


def run_analysis(
    paths: Sequence[Path] | None, config: Path | None = None, no_cache: bool = False, output: Path | None = None
) -> Analysis:
    """`output` is refused if it turns out to be one of the files that were analysed."""
    roots = paths or [Path()]
    with progress_bar() as progress:
        analysis = analyze(roots, settings=load_settings(roots, config), cache=not no_cache, progress=progress)
    if output:
        check_target(output, map(Path, analysis.project.taken))
    return analysis


def run_report(
    paths: Sequence[Path] | None,
    config: Path | None,
    no_cache: bool,
    output: Path | None,
    rules: Sequence[str] | None,
    min_severity: str,
    baseline_file: Path | None,
    update_baseline: bool = False,
) -> Report:
    """The findings that the options choose. Every option is checked before the analysis starts."""
    floor = check_severity(min_severity, "--min-severity")
    names = " ".join(rules or ()).replace(",", " ").split()
    if names:
        known = {rule.name for rule in chain_rules(load_settings(paths or (), config))}
        for name in names:
            check_rule_name(name, known, "--rule")
    if update_baseline and not baseline_file:
        raise GraphlensError("--update-baseline: name the file with --baseline FILE")
    baseline = Baseline(baseline_file, may_be_new=update_baseline) if baseline_file else None

    analysis = run_analysis(paths, config, no_cache, output)
    if baseline and update_baseline:
        accepted = report_on(analysis, names, floor).findings
        baseline.update(accepted, baseline.stale(analysis.findings, analysis.project.roots))
        tell(f"accepted {count(len(accepted), 'finding')} in {baseline.path}")
    return report_on(analysis, names, floor, baseline)


def check_severity(severity: str, option: str) -> str:
    if severity.lower() not in SEVERITIES:
        raise GraphlensError(f"{option}: '{severity}' is not one of {', '.join(SEVERITIES)}")
    return severity.lower()
