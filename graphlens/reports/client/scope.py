"""What a client's report says was examined, and what was not."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from graphlens.analysis import Analysis
from graphlens.findings import Unread
from graphlens.reports.paths import Paths
from graphlens.reports.wording import count

INPUTS = {"source": "source code", "documents": "architecture documents", "ledgers": "ledgers"}
MOST_FOLDERS = 12
METHOD = (
    "The review looked for failures that travel through the system with nobody told. Each finding has an origin, where "
    "the failure starts; a silence, where it stops being visible; and an impact, what is then wrong."
)
LIMITS = (
    "The code was read, not run. The analysis can miss a fault, so a part without findings is not proved safe. Keys, "
    "dependencies, servers and the merit of the strategy were not examined."
)


@dataclass(frozen=True, slots=True)
class Scope:
    #: Sentences.
    examined: list[str]
    not_examined: list[str]
    #: What was not read and could hide a finding.
    gaps: list[Unread]
    #: What was not read and cannot.
    skipped: list[Unread]


def scope_of(analysis: Analysis, paths: Paths) -> Scope:
    coverage = analysis.coverage

    def respelled(each: Unread) -> Unread:
        return replace(each, file=paths.file(each.file), reason=paths.text(each.reason))

    named = ", ".join(paths.file(str(root.resolve())) for root in analysis.project.roots)
    whole = "the whole project" if named == "." else named
    calls = f"{count(coverage.effects, 'call')} that act on the outside world and {count(coverage.reads, 'read')} of it"
    examined = [
        METHOD,
        f"It covers {whole}. It read {count(coverage.files, 'file')}: {_folders(analysis, paths)}.",
        *([f"In the source it followed {calls}."] if "source" in coverage.followed else []),
        *map(paths.text, coverage.review_notes),
    ]
    lacking = [name for input, name in INPUTS.items() if input not in coverage.followed]
    not_examined = [
        LIMITS,
        *([f"There was nothing to follow in {' or '.join(lacking)}."] if lacking else []),
        *(paths.text(note) for note in coverage.notes if note not in coverage.review_notes),
    ]
    gaps = [respelled(gap.unread) for gap in coverage.gaps]
    return Scope(examined, not_examined, gaps, [respelled(each) for each in coverage.harmless])


def _folders(analysis: Analysis, paths: Paths) -> str:
    """`30 in src/services, 2 at the top`."""
    folders = Counter(
        "/".join(PurePosixPath(paths.file(name)).parent.parts[:2]) for name in sorted(analysis.project.taken)
    )
    largest = folders.most_common(MOST_FOLDERS)
    said = [f"{number:,} in {folder}" if folder else f"{number:,} at the top" for folder, number in largest]
    rest = folders.total() - sum(number for _, number in largest)
    return ", ".join([*said, *([f"{rest:,} elsewhere"] if rest else [])])
