"""The `[ledgers]` and `[clusters]` tables."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, field

from graphlens.settings.section import Section

Share = Annotated[float, Meta(ge=0, le=1)]


class Cluster(Section):
    #: Names, or patterns such as "BTC-*".
    markets: list[str]
    cap: Decimal | None = None


class Reading(Section):
    """How to read a ledger, where recognition is wrong or cannot tell."""

    #: A role and its column. An empty name says that there is no such column.
    columns: dict[str, str] = field(default_factory=dict)
    #: A value of the event, status or side column, and the plain word that it stands for.
    words: dict[str, str] = field(default_factory=dict)
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    decimal: Literal[".", ","] | None = None


class LedgerSettings(Reading):
    #: The same keys for the files that match a pattern.
    files: dict[str, Reading] = field(default_factory=dict)
    #: Markets whose returns correlate at least this well form a cluster.
    correlation: Share = 0.8
