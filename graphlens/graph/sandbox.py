"""Checks a user's SPARQL before it runs. It may read the graph and nothing else."""

from __future__ import annotations

import re
from itertools import accumulate

import pyoxigraph

from graphlens.errors import GraphlensError
from graphlens.graph.store import PREFIXES

LONGEST_QUERY = 20_000
DEEPEST_NESTING = 64
_UPDATE = re.compile(
    r"^(?:\s|#.*\n|(?:PREFIX|BASE)[^>]*>)*+(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)", re.I
)
_ESCAPED_LETTER = re.compile(r"\\(?:u|U0000)00([4-7][0-9A-Fa-f])")
_SWAP = str.maketrans("eEqQ", "qQeE")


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
    problem = _syntax_error(re.sub(r"(?<=servic)[eq]", lambda match: match[0].translate(_SWAP), spelled, flags=re.I))
    if not problem:
        return
    where = re.search(r"at (\d+):(\d+)", problem)
    line, column = (int(where[1]), int(where[2])) if where else (1, 1)
    if not _syntax_error(re.sub(r"service(\s*silent)?", "GRAPH", spelled, flags=re.I)):
        raise GraphlensError(f"{source}:{line}: SERVICE is not allowed: a query cannot reach the network")
    raise GraphlensError(f"{source}:{line}: syntax error near column {column}{_hint(query, problem)}")


def _check_size(query: str, source: str) -> None:
    """The parser recurses, and would overflow its stack."""
    if len(query) > LONGEST_QUERY:
        raise GraphlensError(f"{source}: a query may have at most {LONGEST_QUERY:,} characters")
    depths = accumulate(1 if bracket in "({[" else -1 for bracket in re.findall(r"[][(){}]", query))
    if max(depths, default=0) > DEEPEST_NESTING:
        raise GraphlensError(f"{source}: brackets may nest at most {DEEPEST_NESTING} deep")


def _syntax_error(query: str) -> str:
    try:
        pyoxigraph.Store().query(query, prefixes=PREFIXES)
    except SyntaxError as error:
        return str(error)
    except RuntimeError:  # well formed; it fails again, and is reported, when it runs
        pass
    return ""


def _hint(query: str, problem: str) -> str:
    if "Prefix not found" in problem:
        return f": unknown prefix; {', '.join(f'{name}:' for name in PREFIXES)} are declared for you"
    if query.count("{") != query.count("}") or query.count("(") != query.count(")"):
        return ": a bracket has no partner"
    return ""
