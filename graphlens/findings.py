"""What an analysis gives: findings, coverage and a verdict. Data only."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

SEVERITIES = ("critical", "warning", "note")
CONFIDENCES = ("high", "medium", "low")
ROLES = ("origin", "silence", "via", "impact", "witness")
#: What a person can mark a finding as.
Status = Literal["real", "false-alarm", "accepted"]
#: The reader that needs no model and no person.
BUILT_IN = "graphlens"


def at_least(severity: str, floor: str) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(floor)


@dataclass(frozen=True, slots=True)
class Step:
    """One cited line of a chain. `node` is the graph node that it stands for."""

    role: str
    file: str
    line: int
    text: str
    node: str = ""
    component: str = ""


@dataclass(frozen=True, slots=True)
class Mark:
    """A person's verdict on a finding."""

    status: Status
    reason: str = ""
    by: str = ""
    #: The severity that they gave it, if any.
    severity: str = ""
    #: Whether the text that it rests on has changed since. Then it is shown, and changes nothing.
    is_stale: bool = False

    @property
    def sets_aside(self) -> bool:
        return self.status != "real" and not self.is_stale


@dataclass(frozen=True, slots=True)
class Opinion:
    """A second reader's verdict on a finding."""

    reader: str
    is_real: bool
    reason: str


@dataclass(slots=True)
class Finding:
    rule: str
    severity: str
    confidence: str
    title: str
    fingerprint: str
    components: list[str]
    steps: list[Step]
    fix: str
    #: The folder of the query that found it: source, documents, ledgers, joins and so on.
    input: str = "source"
    #: Why the confidence or the severity is lower than the rule's own.
    doubts: list[str] = field(default_factory=list)
    #: Other rules that could name the same fault.
    also: list[str] = field(default_factory=list)
    #: What to ask the architect.
    question: str = ""
    #: Further sentences: the claim that it breaks, what the code or a ledger says of it.
    remarks: list[str] = field(default_factory=list)
    witnessed: bool = False
    #: How many callers, impacts or rows were folded into it.
    reach: int = 1
    #: Whether a better finding tells nearly the same story: of a copy of its code, or of the same call.
    is_echo: bool = False
    #: {"x": label, "y": label, "series": [{"name", "points": [[x, y], ...]}], "limit": y, "mark": x}
    plot: dict[str, Any] | None = None
    #: Every origin, silence and impact, cited or not, by a digest that stays the same when lines move.
    marks: dict[str, Step] = field(default_factory=dict)
    #: What its rule says the silence is known by, in place of the line's text.
    identity: str = ""
    #: Who found it: graphlens itself, a second reader or a person.
    readers: list[str] = field(default_factory=lambda: [BUILT_IN])
    #: A digest of the text that it rests on. A mark holds for as long as this stays the same.
    pin: str = ""
    mark: Mark | None = None
    opinion: Opinion | None = None
    #: Its severity before a mark or a second reader changed it. Empty if neither did.
    found_severity: str = ""

    def rate(self, severity: str) -> None:
        """Change the severity, and remember the first."""
        first = self.found_severity or self.severity
        self.severity, self.found_severity = severity, "" if severity == first else first

    @property
    def is_lowered(self) -> bool:
        return bool(self.found_severity) and not at_least(self.severity, self.found_severity)

    @property
    def rules(self) -> list[str]:
        """Every rule that names this fault."""
        return [self.rule, *self.also]

    def step(self, role: str) -> Step:
        """The first step in a role, or else the first of all."""
        return next((step for step in self.steps if step.role == role), self.steps[0])

    def follows_from(self, chain: Finding) -> bool:
        """Whether this is a join's finding that starts where the chain falls silent, as a broken promise does."""
        return self.input == "joins" and self.step("origin").node == chain.step("silence").node

    def rank(self) -> tuple[int, bool, bool, int, int, str, int, str]:
        """Sorts the best first."""
        silence = self.step("silence")
        return (
            SEVERITIES.index(self.severity),
            not self.witnessed,
            self.is_echo,
            CONFIDENCES.index(self.confidence),
            -self.reach,
            silence.file,
            silence.line,
            self.rule,
        )


@dataclass(frozen=True, slots=True, order=True)
class Unread:
    """A file (line 0) or span that was skipped or not understood."""

    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


@dataclass(frozen=True, slots=True, order=True)
class Gap:
    """What may lie on the order path or be a ledger, and was not read, not recognised or cut short.

    A reader appends it to `Coverage.gaps`. The analysis then masks it, fingerprints it and lists it under `unread` too.
    """

    #: Empty where the gap is of the whole run.
    file: str
    #: 0 where the gap is of the whole file.
    line: int
    reason: str
    #: The lines of graphlens.toml that would close it, if any would.
    declaration: str = ""
    #: The kind of input that it could hide a finding in.
    input: str = "source"
    #: Of the file's name, the cited line's text and the reason less its numbers. A baseline knows it by this.
    mark: str = ""
    #: Of the mark and the file's folder. No two gaps share one.
    fingerprint: str = ""

    @property
    def unread(self) -> Unread:
        return Unread(self.file, self.line, self.reason)

    def __str__(self) -> str:
        return str(self.unread) if self.file else self.reason


@dataclass(slots=True)
class Coverage:
    """What was looked at. Each reader adds its part."""

    files: int = 0
    effects: int = 0
    reads: int = 0
    mirrors: int = 0
    #: Further counts, such as documents, components, ledgers and rows.
    counts: dict[str, int] = field(default_factory=dict)
    #: All that was skipped or not understood, harmless or not.
    unread: list[Unread] = field(default_factory=list)
    #: What could hide a finding. With any, the verdict is never CLEAN.
    gaps: list[Gap] = field(default_factory=list)
    #: The rules that the settings turn off.
    rules_off: list[str] = field(default_factory=list)
    #: Sentences for the user, such as why there was nothing to follow.
    notes: list[str] = field(default_factory=list)
    #: Those of the notes that say what the review file changed. A picture shows them too.
    review_notes: list[str] = field(default_factory=list)
    #: The kinds of input in which there was something to follow. Only their queries run.
    followed: set[str] = field(default_factory=set)
    #: Whether an analysis stopped before its end. A note says why.
    is_partial: bool = False

    @property
    def harmless(self) -> list[Unread]:
        """What was not read and is no gap."""
        gaps = {gap.unread for gap in self.gaps}
        return [each for each in self.unread if each not in gaps]


def verdict(findings: list[Finding], coverage: Coverage) -> str:
    severities = {finding.severity for finding in findings}
    if "critical" in severities:
        return "BLOCKED"
    if "warning" in severities:
        return "CONCERNS"
    has_looked = coverage.followed and not coverage.gaps and not coverage.is_partial
    return "CLEAN" if has_looked else "INCONCLUSIVE"
