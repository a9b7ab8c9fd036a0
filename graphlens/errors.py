"""The one error that users see."""

from __future__ import annotations

from collections.abc import Iterable


class GraphlensError(Exception):
    """The job cannot be done. The message is one line that names the file, line and cause."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint such as `; did you mean 'exclude'?`, to end a message about an unknown name."""
    import difflib

    close = difflib.get_close_matches(word, sorted(known), n=1, cutoff=0)
    return f"; did you mean '{close[0]}'?" if close else ""
