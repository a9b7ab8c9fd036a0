"""graphlens finds failures that travel through a system with nobody told."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphlens.errors import GraphlensError
from graphlens.version import __version__

if TYPE_CHECKING:
    from graphlens.analysis import Analysis, analyze

__all__ = ["Analysis", "GraphlensError", "__version__", "analyze"]


def __getattr__(name: str) -> Any:
    # Imported on use, so that `graphlens --help` does not pay for the analysis.
    if name in ("Analysis", "analyze"):
        from graphlens import analysis

        return getattr(analysis, name)
    raise AttributeError(f"module 'graphlens' has no attribute {name!r}")
