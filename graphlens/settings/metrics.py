"""The `[metrics]` table: how the tear sheet and the sweeps measure a ledger."""

from typing import Annotated, Literal

from msgspec import Meta

from graphlens.settings.section import Section


class MetricSettings(Section):
    #: The account's equity at the start of the ledger.
    capital: Annotated[float, Meta(gt=0, lt=1e18)] | None = None
    #: Where profits come in several currencies, the one whose trades are measured.
    currency: str | None = None
    #: The yearly return that Sharpe and Sortino are measured against: 0.05 is 5%.
    hurdle: Annotated[float, Meta(gt=-1, le=1)] = 0.0
    #: With 252, weekends are not days.
    days_per_year: Literal[252, 365] = 365
    confidence: Annotated[float, Meta(ge=0.5, le=0.999)] = 0.95
    seed: Annotated[int, Meta(ge=0)] = 0
    #: The share of the price lost by an order that takes all the visible depth.
    impact: Annotated[float, Meta(ge=0, le=1)] = 0.01
    #: The losses needed for the evidence grade "deployment-confident".
    confident_losses: Annotated[int, Meta(gt=30)] = 100
