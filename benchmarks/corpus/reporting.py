"""The totals of each half, and the misses of the open one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.corpus.labels import Label, Target
from benchmarks.corpus.matching import has_origin, is_flagged, matches, reaches_origin, score_graph, stage_of
from benchmarks.corpus.running import Finding, Run
from benchmarks.corpus.trees import tree_path

Results = list[tuple[Target, Run]]
GROUPS = {"seen": "open, seen earlier", "open": "open, new", "sealed": "sealed"}
_LANGUAGES = {"py": "Python", "ts": "TypeScript and JavaScript"}


def ratio(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "-"


def printable(text: str) -> str:
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def _share(results: Results, counts: Callable[[Label], object], test: Callable[[Label, Run], bool] = is_flagged) -> str:
    outcomes = [test(label, run) for target, run in results for label in target.labels if counts(label)]
    return ratio(outcomes.count(True), len(outcomes))


def _unlabelled(target: Target, run: Run, rules: Sequence[str]) -> list[Finding]:
    return [each for each in _alarms(run, rules) if not any(matches(each, label) for label in target.labels)]


def _alarms(run: Run, rules: Sequence[str]) -> list[Finding]:
    return [finding for finding in run.alarms if not rules or finding.rule in rules]


def _by_rule(results: Results) -> dict[str, str]:
    rows = {}
    for rule in sorted({label.rule for target, _ in results for label in target.labels}):
        fired = [
            (each, is_flagged(each, run)) for target, run in results for each in target.labels if each.rule == rule
        ]
        faults, safe = ([hit for label, hit in fired if label.is_fault == kind] for kind in (True, False))
        rows[f"  {rule}"] = f"{faults.count(True)}/{len(faults)} [{safe.count(True)}/{len(safe)}]"
    return rows


def _common(results: Results, rules: Sequence[str]) -> dict[str, str]:
    main = [(target, run) for target, run in results if target.is_main]
    seconds = [run.seconds for _, run in results]
    stages = Counter(
        stage_of(label, run)[0]
        for target, run in results
        for label in target.labels
        if label.is_fault and not is_flagged(label, run)
    )
    return {
        "repositories": str(len({target.repo for target, _ in results})),
        "failed runs": ratio(len([run for _, run in results if run.failure]), len(results)),
        "processor seconds: all, median, most": f"{sum(seconds):.0f}, {median(seconds):.1f}, {max(seconds):.0f}",
        "findings": str(sum(len(_alarms(run, rules)) for _, run in main)),
        "findings with no label": str(sum(len(_unlabelled(target, run, rules)) for target, run in main)),
        "faults found": _share(results, lambda label: label.is_fault),
        "look-alikes flagged": _share(results, lambda label: not label.is_fault),
        **{f"lost: {stage}": str(count) for stage, count in sorted(stages.items())},
    }


def _source_rows(results: Results, rules: Sequence[str]) -> dict[str, str]:
    rows = _common(results, rules)
    for lang, name in _LANGUAGES.items():
        rows[f"faults found in {name}"] = _share(
            results, lambda label, lang=lang: label.is_fault and label.lang == lang
        )
    rows["faults found that a maintainer fixed"] = _share(
        results, lambda each: each.is_fault and each.evidence == "fixed"
    )
    rows["origins recognised"] = _share(results, lambda label: label.is_fault and label.origin, has_origin)
    rows["origins recognised, or wrappers of one"] = _share(
        results, lambda label: label.is_fault and label.origin, reaches_origin
    )
    faulty = [run.verdict for target, run in results if any(label.is_fault for label in target.labels)]
    rows["CLEAN in spite of a fault"] = ratio(faulty.count("CLEAN"), len(faulty))
    main = [run for target, run in results if target.is_main]
    if lines := sum(run.lines for run in main):
        rows["findings for each 1,000 lines"] = f"{1000 * sum(len(_alarms(run, rules)) for run in main) / lines:.2f}"
    return rows


def _document_rows(results: Results, rules: Sequence[str]) -> dict[str, str]:
    graphs = [(target.graph, score_graph(target.graph, run)) for target, run in results if target.graph]
    components, flows = sum(len(each.components) for each, _ in graphs), sum(len(each.flows) for each, _ in graphs)
    return _common(results, rules) | {
        "components read": ratio(sum(score.components for _, score in graphs), components),
        "flows read": ratio(sum(score.flows for _, score in graphs), flows),
        "nodes with no label": str(sum(score.unlabelled for _, score in graphs)),
    }


def table(title: str, columns: dict[str, dict[str, str]], *, sort: bool = False) -> Iterator[str]:
    names = list(dict.fromkeys(name for rows in columns.values() for name in rows))
    names.sort(key=str if sort else lambda name: name.startswith("lost:"))
    yield f"\n{title:<46}" + "".join(f"{heading:>20}" for heading in columns)
    for name in names:
        yield f"{name:<46}" + "".join(f"{rows.get(name, '-'):>20}" for rows in columns.values())


def totals(results: Results, rules: Sequence[str]) -> Iterator[str]:
    for title, is_document, rows in (("SOURCE", False, _source_rows), ("DOCUMENTS", True, _document_rows)):
        groups = {
            heading: chosen
            for group, heading in GROUPS.items()
            if (chosen := [each for each in results if (each[0].group, each[0].is_document) == (group, is_document)])
        }
        if groups:
            yield from table(title, {heading: rows(chosen, rules) for heading, chosen in groups.items()})
            by_rule = {heading: _by_rule(chosen) for heading, chosen in groups.items()}
            yield from table("faults found [look-alikes flagged]", by_rule, sort=True)


def _open(results: Results) -> Results:
    return [(target, run) for target, run in results if target.half == "open"]


def failures(results: Results) -> Iterator[str]:
    return (f"FAILED {target.name}: {run.failure.strip()}" for target, run in _open(results) if run.failure)


def misses(results: Results, trees: Path) -> Iterator[str]:
    """One line for each missed fault and each flagged look-alike of the open half."""
    for target, run in _open(results):
        for label in target.labels:
            spans = " ".join(f"{role}={span}" for role, span in label.spans.items())
            place = f"{tree_path(target, trees)} {spans} | {label.why}"
            if label.is_fault and not is_flagged(label, run):
                stage, detail = stage_of(label, run)
                yield f"MISSED {label.rule} {label.lang} [{stage}{detail and ': '}{detail}] {place}"
            elif not label.is_fault and is_flagged(label, run):
                finding = next(each for each in run.alarms if matches(each, label))
                yield f"FLAGGED {label.rule} {label.lang} [{finding.rule} at {finding.place('silence')}] {place}"


def unlabelled(results: Results, trees: Path, rules: Sequence[str]) -> Iterator[str]:
    """The findings of the open half that match no label, with their steps."""
    for target, run in _open(results):
        for finding in _unlabelled(target, run, rules) if target.is_main else ():
            yield f"UNLABELLED {finding.rule} {finding.severity} {tree_path(target, trees)} | {finding.title}"
            yield from (f"    {step.role:<8}{step.file}:{step.line} {step.text}" for step in finding.steps)
