"""Running the analysis on behalf of a command."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from graphlens.analysis import Analysis, analyze
from graphlens.cli.output import check_target, tell
from graphlens.cli.progress import progress_bar
from graphlens.errors import GraphlensError
from graphlens.findings import SEVERITIES, Finding, Gap
from graphlens.reports.report import Report, acceptance, report_on
from graphlens.reports.wording import count
from graphlens.rules.baseline import Baseline
from graphlens.rules.catalog import chain_rules, check_rule_name
from graphlens.settings import Settings, load_settings

#: As git abbreviates a commit.
SHORTEST_FINGERPRINT = 7


def run_analysis(
    paths: Sequence[Path] | None,
    config: Path | None = None,
    no_cache: bool = False,
    output: Path | None = None,
    review: Path | None = None,
) -> Analysis:
    """`output` is refused if it turns out to be one of the files that were analysed."""
    roots = paths or [Path()]
    settings = load_settings(roots, config)
    with progress_bar() as progress:
        analysis = analyze(roots, settings=settings, review=review, cache=not no_cache, progress=progress)
    if output:
        project = analysis.project
        inputs = [*project.taken, *(each.file for each in analysis.coverage.unread if each.file)]
        check_target(output, [*map(Path, inputs), *_own_files(project.settings), analysis.review.path])
    return analysis


def warn_of_gaps(analysis: Analysis) -> None:
    """For a command whose result has no section on coverage."""
    if gaps := analysis.coverage.gaps:
        tell(f"{count(len(gaps), 'gap')} may leave this incomplete, which `graphlens chains` lists. First: {gaps[0]}")


def _own_files(settings: Settings) -> list[Path]:
    """The settings, and the rules and models that they name."""
    folder = settings.folder / (settings.extensions or "")
    extensions = [*folder.rglob("*.rq"), *folder.rglob("*.ttl")] if settings.extensions is not None else []
    return [settings.path, *extensions] if settings.path else []


def run_report(
    paths: Sequence[Path] | None,
    config: Path | None,
    no_cache: bool,
    output: Path | None,
    rules: Sequence[str] | None,
    min_severity: str,
    baseline_file: Path | None,
    update_baseline: bool = False,
    accept: Sequence[str] | None = None,
    review: Path | None = None,
) -> Report:
    """The findings that the options choose. Every option is checked before the analysis starts."""
    floor = check_severity(min_severity, "--min-severity")
    names = " ".join(rules or ()).replace(",", " ").split()
    if names:
        known = {rule.name for rule in chain_rules(load_settings(paths or (), config))}
        for name in names:
            check_rule_name(name, known, "--rule")
    if (update_baseline or accept) and not baseline_file:
        raise GraphlensError(f"--{'accept' if accept else 'update-baseline'}: name the file with --baseline FILE")
    baseline = Baseline(baseline_file, may_be_new=update_baseline or bool(accept)) if baseline_file else None

    analysis = run_analysis(paths, config, no_cache, output, review)
    if baseline and (update_baseline or accept):
        _accept(baseline, report_on(analysis, names, floor), accept, prune=update_baseline)
    elif baseline and baseline.has_old_entries:
        tell(f"{baseline.path} has entries of version 1, in which a new fault can hide; run --update-baseline once")
    return report_on(analysis, names, floor, baseline)


def _accept(baseline: Baseline, report: Report, only: Sequence[str] | None, *, prune: bool) -> None:
    findings, gaps = report.findings, report.analysis.coverage.gaps
    if only:
        chosen = {named_by(each, findings, gaps, "--accept") for each in only}
        findings = [each for each in findings if each.fingerprint in chosen]
        gaps = [each for each in gaps if each.fingerprint in chosen]
    baseline.update(findings, gaps, acceptance(baseline, report.analysis), prune=prune)
    also = f" and {count(len(gaps), 'gap')}" if gaps else ""
    tell(f"accepted {count(len(findings), 'finding')}{also} in {baseline.path}")


def named_by(name: str, findings: Sequence[Finding], gaps: Sequence[Gap], where: str) -> str:
    """The fingerprint of the one finding or gap that cites `FILE:LINE`, or whose fingerprint starts with `name`."""
    places = {each.fingerprint: [f"{step.file}:{step.line}" for step in each.steps] for each in findings}
    places |= {each.fingerprint: [each.file, f"{each.file}:{each.line}"] for each in gaps}
    found = [
        fingerprint
        for fingerprint, cited in places.items()
        if name.removeprefix("./") in cited or (len(name) >= SHORTEST_FINGERPRINT and fingerprint.startswith(name))
    ]
    silenced = [each.fingerprint for each in findings if f"{(step := each.step('silence')).file}:{step.line}" == name]
    found = silenced or found  # many chains share an origin, and few a silence
    if not found:
        raise GraphlensError(f"{where}: '{name}' is not the fingerprint or the FILE:LINE of any finding or gap")
    if len(found) > 1:
        raise GraphlensError(f"{where}: '{name}' names {len(found)}; give another line, or one of {', '.join(found)}")
    return found[0]


def check_severity(severity: str, option: str) -> str:
    if severity.lower() not in SEVERITIES:
        raise GraphlensError(f"{option}: '{severity}' is not one of {', '.join(SEVERITIES)}")
    return severity.lower()
