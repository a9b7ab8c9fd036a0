"""The `[ledgers]` and `[clusters]` tables."""

from decimal import Decimal

from graphlens.settings.section import Section


class Cluster(Section):
    markets: list[str]
    cap: Decimal | None = None


class LedgerSettings(Section):
    pass
