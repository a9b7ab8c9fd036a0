"""Checks a user's SPARQL before it runs. It may read the graph and nothing else."""

from __future__ import annotations

import re

import pyoxigraph

from graphlens.errors import GraphlensError
from graphlens.graph.store import PREFIXES

LONGEST_QUERY = 20_000
MOST_OPERATORS = 800
_UPDATE = re.compile(
    r"^(?:\s|#.*\n|(?:PREFIX|BASE)[^>]*>)*+(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)", re.I
)
_ESCAPED_LETTER = re.compile(r"\\(?:u|U0000)00([4-7][0-9A-Fa-f])")


def check_query(query: str, source: str) -> None:
    """Refuse, naming `source` and the line, a query that is malformed, is an update or calls a service."""
    _check_size(query, source)
    if update := _UPDATE.match(query):
        line = query.count("\n", 0, update.start(1)) + 1
        raise GraphlensError(f"{source}:{line}: {update[1].upper()} is not allowed: a query can only read the graph")
    # The engine's own parser tells the keyword from the same letters in a string, a name or a comment:
    # with every "service" respelled, the query still parses unless one of them was the keyword.
    spelled = _ESCAPED_LETTER.sub(
        lambda match: letter if (letter := chr(int(match[1], 16))).isalpha() else match[0], query
    )
    problem = _syntax_error(re.sub(r"(?<=servic)e", "_", spelled, flags=re.I))
    if not problem:
        return
    where = re.search(r"at (\d+):", problem)
    line = int(where[1]) if where else 1
    without_service = re.sub(r"service(\s*silent)?", "GRAPH", spelled, flags=re.I)
    if not _syntax_error(without_service):
        raise GraphlensError(f"{source}:{line}: SERVICE is not allowed: a query cannot reach the network")
    text = "".join(query.split("\n")[line - 1 : line]).strip()
    raise GraphlensError(f"{source}:{line}: syntax error in '{text[:80]}'{_hint(without_service)}")


def _check_size(query: str, source: str) -> None:
    """The engine recurses once for each bracket and operator, and would overflow its stack."""
    if len(query) > LONGEST_QUERY:
        raise GraphlensError(f"{source}: a query may have at most {LONGEST_QUERY:,} characters")
    if len(re.findall(r"[-+*/|!&^<({[\\]", query)) > MOST_OPERATORS:
        raise GraphlensError(f"{source}: a query may have at most {MOST_OPERATORS} brackets and operators")


def _syntax_error(query: str) -> str:
    """The engine starts to run what parses, so it is never given a query that still holds the keyword SERVICE."""
    # The engine reads a keyword's length past an error. With padded lines it still names the right one.
    padded = query.rstrip().replace("\n", " " * 20 + "\n")
    try:
        pyoxigraph.Store().query(padded, prefixes=PREFIXES)
    except SyntaxError as error:
        return str(error)
    except RuntimeError:  # well formed; it fails again, and is reported, when it runs
        pass
    return ""


def _hint(query: str) -> str:
    if not _syntax_error(re.sub(r"(?<![\w<\"'])[A-Za-z]*:(?=\w)", "gl:", query)):
        return f": unknown prefix; {', '.join(f'{name}:' for name in PREFIXES)} are declared for you"
    if query.count("{") != query.count("}") or query.count("(") != query.count(")"):
        return ": a bracket has no partner"
    return ""
