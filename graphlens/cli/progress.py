"""A progress bar on standard error, for a terminal only and only once a run has taken a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY = 0.5
REDRAW = 0.08
CELLS = 28


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives the function to call with a stage's name, the units done and the units in all."""
    due, drawn = time.monotonic() + DELAY, 0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due, drawn
        if time.monotonic() < due or not sys.stderr.isatty():
            return
        filled = CELLS * min(done, total) // max(total, 1)
        line = f"{stage}  {'━' * filled}{'·' * (CELLS - filled)}  {done:,}/{total:,}"
        print("\r" + line.ljust(drawn), end="", file=sys.stderr, flush=True)
        due, drawn = time.monotonic() + REDRAW, len(line)

    try:
        yield show
    finally:
        if drawn:
            print("\r" + " " * drawn + "\r", end="", file=sys.stderr, flush=True)
