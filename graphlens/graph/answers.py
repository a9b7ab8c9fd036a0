"""Running a user's own query."""

from __future__ import annotations

from dataclasses import dataclass

import pyoxigraph

from graphlens.errors import GraphlensError
from graphlens.graph.sandbox import check_query
from graphlens.graph.store import PREFIXES, Graph, Row, rows_of, table_of

#: The columns of the answer to a CONSTRUCT or DESCRIBE query.
TRIPLE = ["subject", "predicate", "object"]


@dataclass(frozen=True, slots=True)
class Answer:
    columns: list[str]
    rows: list[Row]


def ask(graph: Graph, query: str, source: str = "query") -> Answer:
    """The answer as a table. Without ORDER BY its rows are sorted, so that equal input gives equal output."""
    check_query(query, source)
    try:
        answer = _table(graph.store.query(query, prefixes=PREFIXES))
    except (RuntimeError, SyntaxError) as error:
        raise GraphlensError(f"{source}: {error}") from error
    if "order by" not in " ".join(query.lower().split()):
        answer.rows.sort(key=lambda row: [_sort_key(row.get(column, "")) for column in answer.columns])
    return answer


def _table(result: pyoxigraph.QuerySolutions | pyoxigraph.QueryBoolean | pyoxigraph.QueryTriples) -> Answer:
    if isinstance(result, pyoxigraph.QueryBoolean):
        return Answer(["answer"], [{"answer": bool(result)}])
    if isinstance(result, pyoxigraph.QueryTriples):
        return Answer(TRIPLE, table_of(TRIPLE, result))
    return Answer([variable.value for variable in result.variables], rows_of(result))


def _sort_key(value: object) -> tuple[bool, object]:
    return isinstance(value, str), value
