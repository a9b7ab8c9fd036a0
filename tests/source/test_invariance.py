"""Source that means the same has the same findings."""

from itertools import islice
from random import Random

import pytest

from tests.pair_cases import PAIRS, read_pair
from tests.source.rewrites import add_comments, move_handlers, reformat, rename_locals, rewritten, save_on_windows

REWRITES = [rename_locals, reformat, add_comments, save_on_windows, move_handlers]
PAIRS_A_REWRITE = 12
KNOWN_CHANGES = {
    # What a closure fails to put into its outer function's collection is not followed.
    "move_handlers-py/unknown-as-default--defaultdict-left-empty",
    # The finding stays, and also cites the wrapper's call as the one that is made again.
    "move_handlers-py/unsafe-retry--failed-item-requeued",
    "move_handlers-py/unsafe-retry--stop-order-then-emergency-close",
}
SOURCE_PAIRS = [*PAIRS.glob("ts/*.txt"), *PAIRS.glob("py/*.txt")]


def cases(rewrite):
    """The pairs that the rewrite changes, in an order that further pairs do not disturb."""
    paths = {f"{rewrite.__name__}-{path.parent.name}/{path.stem}": path for path in SOURCE_PAIRS}
    for name in sorted(paths, key=lambda name: Random(name).random()):
        pair = read_pair(paths[name])
        if rewritten(pair.faulty, rewrite, Random(name))[0] != pair.faulty:
            marks = [pytest.mark.xfail(strict=True)] if name in KNOWN_CHANGES else []
            yield pytest.param(rewrite, pair, name, id=name, marks=marks)


def chains(analysis, roles, line_of):
    assert not analysis.coverage.unread
    return sorted(
        (
            finding.rule,
            finding.severity,
            sorted({(step.role, step.file, line_of(step)) for step in finding.steps if step.role in roles}),
        )
        for finding in analysis.findings
    )


@pytest.mark.parametrize(
    ("rewrite", "pair", "seed"), [case for rewrite in REWRITES for case in islice(cases(rewrite), PAIRS_A_REWRITE)]
)
def test_a_rewrite_leaves_the_findings_and_the_code_they_cite(rewrite, pair, seed, analyze):
    # The silence moves with its handler.
    roles = {"origin", "impact"} if rewrite is move_handlers else {"origin", "silence", "impact"}
    for files in (pair.faulty, pair.fixed):
        changed, sources = rewritten(files, rewrite, Random(seed))
        before = chains(analyze(files), roles, lambda step: step.line)
        assert chains(analyze(changed), roles, lambda step, at=sources: at.get((step.file, step.line), 0)) == before
