"""Where a command's result goes, and in which format."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from graphlens.errors import GraphlensError, nearest
from graphlens.project.writing import write_atomically
from graphlens.reports.terminal import printable, unstyled

ENDINGS = {
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".sarif": "sarif",
    ".sarif.json": "sarif",
    ".html": "html",
    ".htm": "html",
    ".csv": "csv",
    ".dot": "dot",
    ".gv": "dot",
    ".svg": "svg",
    ".png": "png",
    ".mmd": "mermaid",
    ".ttl": "turtle",
    ".jsonld": "json-ld",
}
NEVER_A_REPORT = (".toml", ".yaml", ".yml", ".rq", ".py", ".ts", ".js", ".ipynb")
KEPT_BY_HAND = {"graphlens.toml": "settings", "audit-signoffs.json": "sign-offs", "graphlens-review.json": "marks"}


def choose_format(
    format: str | None, output: Path | None, formats: Sequence[str], inputs: Sequence[Path] | None = None
) -> str:
    """`--format`, else what the ending of `--output` says, else the first of `formats`.

    Call it before the work starts, so that a slip costs no time and no input is overwritten.
    """
    if output:
        check_target(output, inputs or ())
    if format:
        name = ENDINGS.get(f".{format.lower()}", format.lower())
        if name not in formats:
            raise GraphlensError(f"--format: '{format}' is not one of {', '.join(formats)}{nearest(name, formats)}")
        return name
    if output is None or not output.suffix:
        return formats[0]
    endings = [ending for ending, name in ENDINGS.items() if name in formats]
    matching = [ending for ending in endings if output.name.lower().endswith(ending)]
    if not matching:
        raise GraphlensError(f"{output}: end the name in one of {' '.join(endings)}, or give --format")
    return ENDINGS[max(matching, key=len)]


def check_target(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_dir():
        raise GraphlensError(f"{output}: is a folder; --output takes a file")
    if output.name in KEPT_BY_HAND:
        raise GraphlensError(f"{output}: is where {KEPT_BY_HAND[output.name]} are kept; --output takes another name")
    if output.is_file() and output.suffix.lower() in NEVER_A_REPORT:
        raise GraphlensError(f"{output}: is an input, and would be overwritten")
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise GraphlensError(f"{output}: is an input, and would be overwritten")


def folder_of(output: Path | None) -> Path:
    """Where the result will lie, which its links are relative to."""
    return output.parent if output else Path()


def shows_styles(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def emit(content: str | bytes, output: Path | None = None) -> None:
    """Write a result to the file, whole or not at all, or to standard output. Styles reach only a terminal."""
    if isinstance(content, str):
        styled = output is None and shows_styles(sys.stdout)
        text = content if styled else unstyled(content)
        content = (text if text.endswith("\n") else text + "\n").encode(errors="replace")
    elif output is None and sys.stdout.isatty():
        raise GraphlensError("this format is binary: give --output FILE")
    if output:
        write_atomically(output, content)
        tell(f"wrote {output}")
    else:
        _print(content)


def _print(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        if not isinstance(error, BrokenPipeError):  # `| head` has seen enough, and the exit status still stands
            raise GraphlensError(f"standard output cannot be written: {error.strerror}") from error


def tell(message: str) -> None:
    """One line of news or warning, on standard error."""
    print(f"graphlens: {printable(message)}", file=sys.stderr)
