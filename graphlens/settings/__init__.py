"""`graphlens.toml`. Each part of graphlens declares its own section in a module here."""

from graphlens.settings.file import Settings, load_settings

__all__ = ["Settings", "load_settings"]
