"""The `[audit]` table."""

from graphlens.settings.section import Section


class AuditSettings(Section):
    pass
