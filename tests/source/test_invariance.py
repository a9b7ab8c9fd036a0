"""Source that means the same has the same findings. `python -m benchmarks.corpus --rewrites` tries many more cases."""

from itertools import islice
from random import Random

import pytest

from benchmarks.corpus.invariance import compare
from benchmarks.corpus.rewrites import REWRITES
from benchmarks.corpus.rewrites.editing import rewritten
from tests.pair_cases import PAIRS, read_pair

PAIRS_A_REWRITE = 8
#: Under these, even the severity and every cited line must stay.
EXACT = {"rename_locals", "reformat", "add_comments", "save_on_windows"}
#: The analysis still depends on what these change.
NOT_YET = {"meaningless_names", "extract_helpers", "move_handlers"}
SOURCE_PAIRS = [*PAIRS.glob("ts/*.txt"), *PAIRS.glob("py/*.txt")]


def rewrite_of(files, name, seed):
    return rewritten({file: text.encode() for file, text in files.items()}, REWRITES[name], Random(seed))


def cases(name):
    """The pairs that the rewrite changes, in an order that further pairs do not disturb."""
    paths = {f"{name}-{path.parent.name}/{path.stem}": path for path in SOURCE_PAIRS}
    for seed in sorted(paths, key=lambda seed: Random(seed).random()):
        pair = read_pair(paths[seed])
        if rewrite_of(pair.faulty, name, seed).changed:
            marks = [pytest.mark.xfail(strict=False, raises=AssertionError)] if name in NOT_YET else []
            yield pytest.param(name, pair, seed, id=seed, marks=marks)


def chains(analysis, origins):
    assert not analysis.coverage.unread
    return sorted(
        (
            finding.rule,
            finding.severity,
            sorted({(s.role, *place) for s in finding.steps if s.role != "via" for place in origins(s.file, s.line)}),
        )
        for finding in analysis.findings
    )


def alarms(analysis):
    return [finding for finding in analysis.findings if finding.severity != "note"]


@pytest.mark.parametrize(
    ("name", "pair", "seed"), [case for name in REWRITES for case in islice(cases(name), PAIRS_A_REWRITE)]
)
def test_a_rewrite_leaves_the_findings_and_the_code_they_cite(name, pair, seed, analyze):
    for files in (pair.faulty, pair.fixed):
        rewrite = rewrite_of(files, name, seed)
        before, after = analyze(files), analyze(rewrite.files)
        assert compare(alarms(before), alarms(after), rewrite) == ([], [])
        if name in EXACT:
            assert chains(after, rewrite.origins) == chains(before, lambda file, line: [(file, line)])
