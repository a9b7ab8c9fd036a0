"""The `[audit]` table: the thresholds of `graphlens audit`, and where to find the parts that names do not reveal."""

from datetime import date, datetime
from typing import Annotated, Any

from msgspec import Meta, field

from graphlens.settings.section import Section


class AuditSettings(Section):
    #: Patterns as in `.gitignore`, relative to the executor's folder. Each takes the place of recognition by name.
    collector: list[str] = field(default_factory=list)
    scorer: list[str] = field(default_factory=list)
    strategy: list[str] = field(default_factory=list)
    #: Every kind of fee that the venue charges. The tear sheet must name each.
    fee_types: list[str] = field(default_factory=list)
    #: Whether the venue refuses requests from a drifting clock, which makes a missing check critical.
    time_sensitive: bool = False
    clock_check_minutes: Annotated[float, Meta(gt=0)] = 60
    review_hours: Annotated[float, Meta(gt=0)] = 24
    #: How far a promoted number may be from the ledger's, as a share of that.
    tolerance: Annotated[float, Meta(ge=0, le=1)] = 0.02
    #: Stands for now, as `--as-of` does. A date or a time, which msgspec cannot take as one type.
    as_of: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.as_of, date | datetime | None):
            raise ValueError("as_of is a date or a time without quotes, such as 2026-04-16T12:00:00Z")
