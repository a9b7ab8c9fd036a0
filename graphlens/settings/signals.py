"""The `[signals]` table."""

from graphlens.settings.section import Section


class SignalSettings(Section):
    pass
