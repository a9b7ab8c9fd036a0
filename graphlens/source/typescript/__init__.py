"""The front end for TypeScript and JavaScript."""

from graphlens.source import ir


def lower(text: str, suffix: str) -> tuple[ir.Outline, ir.Function]:
    """A file's outline and its module body."""
    from graphlens.source.typescript.parsing import lower_file  # a run that is served by the cache needs no parser

    return lower_file(text, suffix)
