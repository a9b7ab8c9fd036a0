"""What any reader of a document states: components, flows, and typed steps with their guards.

A step is something that the design does and that can go wrong unnoticed. A guard is what makes it safe. A reader only
says what the document says, and `queries/documents` decides what is a finding. `ontologies/vocabulary/documents.ttl`
gives the meaning of each kind.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

#: The name of the reader that is built in.
OFFLINE = "offline"

#: Each kind of step, and the kinds of guard that bear on it.
GUARDS: dict[str, tuple[str, ...]] = {
    "absorbed_failure": ("stops_work", "durable_retry", "marked_unknown", "verified_first"),
    "early_ack": ("stored_first",),
    "dual_write": ("outbox", "recurring_reconcile"),
    "effect_retry": ("stable_key", "lookup_first", "definite_only"),
    "redelivery": ("dedupe", "absolute_write"),
    "twin_state": ("recurring_reconcile", "derived_on_demand"),
    "startup_sync": ("recurring_reconcile",),
    "cached_input": ("freshness_check",),
    "blocking_flag": ("lifted", "deliberate_kill"),
    "side_path": ("same_check", "reduces_only"),
    "position_limits": ("cluster_cap", "single_position", "total_cap"),
    "shared_use": ("partition",),
    "shared_return": ("owner_check",),
    "twin_resolver": ("single_resolver",),
    "float_boundary": ("exact_encoding",),
    "early_resume": ("rebuild_first",),
    "snapshot_restore": ("replay_since",),
    "twin_producers": ("exclusive", "dedupe"),
    "dropped_items": ("consumer_told",),
    "rule_clash": ("exemption",),
}

#: What a step can make wrong: money, other business records, or only logs and displays.
Harm = Literal["money", "work", "minor"]
#: How a guard stands to a step. It protects `this` step or an `other`; the document calls it `absent` or only
#: `planned`; or it stands near the step, and the reader is `unsure` what it protects.
Covers = Literal["this", "other", "absent", "planned", "unsure"]


@dataclass(frozen=True, slots=True, order=True)
class Cite:
    """A line of the document, and the words on it that matter."""

    line: int
    quote: str


@dataclass(frozen=True, slots=True)
class Part:
    """A component."""

    name: str
    line: int
    aliases: tuple[str, ...] = ()
    #: A store, queue or cache, on which other components depend.
    is_resource: bool = False
    #: The file of that line, where another document may have named it first.
    file: str = ""


@dataclass(frozen=True, slots=True)
class Flow:
    """Data or commands travel between two components, which are given by name."""

    start: str
    end: str
    line: int
    label: str = ""
    #: The start depends on the end, as a service does on its database.
    depends: bool = False
    #: It only answers an earlier message.
    is_reply: bool = False


@dataclass(frozen=True, slots=True)
class Guard:
    kind: str
    at: Cite
    covers: Covers = "this"
    #: The names of the components that it is said of.
    parts: tuple[str, ...] = ()
    #: The file that describes it, where that may be another than the step's.
    file: str = ""


@dataclass(frozen=True, slots=True)
class Step:
    kind: str
    at: Cite
    #: The names of the components that it involves. The one that takes the step comes first.
    parts: tuple[str, ...] = ()
    #: The later step, the state or the promise that is wrong if this step goes wrong.
    suffers: Cite | None = None
    harm: Harm = "money"
    #: Whether the document describes this very step. Otherwise the reader infers it, and it gives only a question.
    stated: bool = True
    guards: tuple[Guard, ...] = ()
    #: Further lines that tell of the same step.
    also_at: tuple[Cite, ...] = ()
    #: Why it gives only a question, where there is more to say than that it was inferred.
    doubt: str = ""


@dataclass(frozen=True, slots=True)
class Reading:
    """What one reader found in one document."""

    #: As reports spell it: relative to the working directory, with forward slashes.
    file: str
    reader: str
    parts: tuple[Part, ...] = ()
    flows: tuple[Flow, ...] = ()
    steps: tuple[Step, ...] = ()
    #: The guards that the document says it has, whether or not a step needs them. The joins test them against the code.
    promises: tuple[Guard, ...] = ()
