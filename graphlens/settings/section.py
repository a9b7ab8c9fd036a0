"""The base of every table in the settings file."""

import msgspec


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A table whose unknown keys are errors."""
