"""The `[documents]` table."""

from graphlens.settings.section import Section


class DocumentSettings(Section):
    pass
