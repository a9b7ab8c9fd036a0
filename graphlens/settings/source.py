"""The `[source]` table."""

from graphlens.settings.section import Section


class SourceSettings(Section):
    pass
