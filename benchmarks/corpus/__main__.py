"""Measure graphlens on the labelled corpus. Of the sealed half, only totals are printed."""

from __future__ import annotations

import argparse
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import invariance, judging, reporting
from benchmarks.corpus.labels import HALVES, HOME, CorpusError, Target, load_targets
from benchmarks.corpus.rewrites import REWRITES
from benchmarks.corpus.running import Job, Run, read_run, run_all, write_run
from benchmarks.corpus.trees import export


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    add = parser.add_argument
    add("--repos", type=Path, metavar="DIR", help="holds each clone at owner+name or owner+name/repo")
    add("--trees", type=Path, metavar="DIR", help="keep the exported files here, and use them again")
    add("--keep", type=Path, metavar="DIR", help="keep each run's findings here, as JSON")
    add("--reuse", action="store_true", help="analyse only what --keep does not hold yet")
    add("--kept-only", action="store_true", help="analyse nothing, and score what --keep holds")
    add("--labels", type=Path, default=HOME, metavar="DIR", help="another corpus, with the same layout")
    add("--half", choices=HALVES, help="default: both")
    add("--kind", choices=("source", "py", "ts", "doc"), help="default: all")
    add("--rule", action="append", default=[], help="score this rule's labels and findings only (repeatable)")
    add("--labelled-only", action="store_true", help="skip runs that have no label of those rules")
    add("--main-only", action="store_true", help="analyse each repository at one commit: the one with most labels")
    add("--repo", action="append", default=[], help="open repositories whose name holds this text (repeatable)")
    add("--jobs", type=int, default=1, help="runs at once (default: 1)")
    add("--limit", type=int, default=60, metavar="SECONDS", help="processor time for each run (default: 60)")
    add("--misses", action="store_true", help="list the open half's misses and flagged look-alikes")
    add("--unlabelled", action="store_true", help="list the open half's findings that match no label")
    add("--draw", type=int, metavar="N", help="the precision of N findings drawn from each half")
    add("--seed", default="1", help="for --draw and --rewrites (default: 1)")
    add("--judge", type=Path, metavar="DIR", help="write drawn findings that need a verdict here, and keep those given")
    add("--rewrites", nargs="*", choices=REWRITES, metavar="NAME", help=f"default: all of {', '.join(REWRITES)}")
    add("--pairs", type=Path, nargs="+", metavar="DIR", help="apply --rewrites to these pairs, not to repositories")
    add("--sample", type=int, metavar="N", help="apply each rewrite to N projects of each half only")
    return parser


def _is_chosen(target: Target, options: argparse.Namespace) -> bool:
    kinds = {"doc"} if target.is_document else {"source", *(label.lang for label in target.labels)}
    rules = {label.rule for label in target.labels}
    is_named = target.half == "open" and any(text.lower() in target.name.lower() for text in options.repo)
    return (
        (not options.kind or options.kind in kinds)
        and (not options.repo or is_named)
        and (not options.main_only or target.is_main)
        and not (options.labelled_only and options.rule and rules.isdisjoint(options.rule))
    )


def _targets(options: argparse.Namespace) -> list[Target]:
    halves = [options.half] if options.half else HALVES
    targets = [each for half in halves for each in load_targets(half, options.labels) if _is_chosen(each, options)]
    if not targets:
        raise CorpusError("no label fits these options (--repo looks in the open half only)")
    for target in targets:
        target.labels = [label for label in target.labels if not options.rule or label.rule in options.rule]
    return targets


def _result_path(target: Target, options: argparse.Namespace) -> Path:
    return Path(options.keep, target.half, f"{target.name}.json")


def _jobs(targets: list[Target], options: argparse.Namespace) -> Iterator[Job]:
    for target in targets:
        result = _result_path(target, options)
        if not (options.reuse and result.exists()):
            try:
                yield Job(export(target, options.repos, options.trees), target.root, result)
            except CorpusError as error:
                write_run(result, Run(failure=str(error)))


def _measure(options: argparse.Namespace) -> Iterator[str]:
    targets = _targets(options)
    if options.kept_only:
        wanted, targets = len(targets), [each for each in targets if _result_path(each, options).exists()]
        yield f"{len(targets)} of {wanted} runs are kept, and only those are scored."
    else:
        run_all(_jobs(targets, options), options.jobs, options.limit)
    results = [(target, read_run(_result_path(target, options))) for target in targets]
    yield from reporting.failures(results)
    if options.misses:
        yield from reporting.misses(results, options.trees)
    if options.unlabelled:
        yield from reporting.unlabelled(results, options.trees, options.rule)
    yield from reporting.totals(results, options.rule)
    if options.draw:
        yield from judging.precision(results, options)
    if options.rewrites is not None:
        projects = [
            invariance.Project(target.name, target.half, export(target, options.repos, options.trees), target.root, run)
            for target, run in results
            if target.is_main and not target.is_document and not run.failure
        ]
        yield from invariance.report(projects, options)


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.half == "sealed" and (options.misses or options.unlabelled or options.repo):
        parser.error("--misses, --unlabelled and --repo are for the open half only")
    if (options.reuse or options.kept_only) and not options.keep:
        parser.error("--reuse and --kept-only need --keep")
    if options.pairs and options.rewrites is None:
        parser.error("--pairs needs --rewrites")
    if options.judge and not options.draw:
        parser.error("--judge needs --draw")
    for folder in options.pairs or [options.repos]:
        if not folder or not folder.is_dir():
            parser.error(f"{folder}: no such folder" if folder else "--repos is required")
    return options


def main(arguments: list[str] | None = None) -> int:
    options = _options(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        options.trees = options.trees or Path(scratch, "trees")
        options.keep = options.keep or Path(scratch, "runs")
        try:
            for line in invariance.report_on_pairs(options, Path(scratch)) if options.pairs else _measure(options):
                print(reporting.printable(line))
        except (CorpusError, FileNotFoundError) as error:
            print(error, file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
