"""The nodes that all evidence shares: a ledger, what it mirrors, and its rows."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal

import polars as pl

from graphlens.graph.store import Graph, Node, Place, Term, Values
from graphlens.ledgers.events.book import IS_FILL, Book, Part, Row
from graphlens.ledgers.vocabulary.spelling import plain

#: A repeated fault is told by its count and by so many of its first cases.
FIRST = 5
#: So many points on either side of a fault are drawn.
DRAWN = 150
MOST_WORDS = 50
STATE_TERMS = {
    "submit": "Submitted",
    "accept": "Accepted",
    "amend": "Amended",
    "partial": "PartlyFilled",
    "cancelling": "CancelRequested",
    "doubt": "InDoubt",
    "done": "Filled",
    "cancel": "Cancelled",
    "reject": "Rejected",
    "replaced": "Replaced",
    "error": "Failed",
    "snapshot": "Snapshot",
    "delta": "Delta",
}


class Witnesses:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        #: The orders of which something is already told, so that a comparison does not tell it again.
        self.told: set[int] = set()

    def ledger(self, book: Book) -> Node:
        node = Node(f"ledger:{book.parts[0].name}{book.keeper}")
        if node not in self.graph:
            part = book.parts[0]
            words = {word for each in book.parts for label in each.labels for word in (label.event, label.status)}
            self.graph.node(node, "Ledger", Place(part.file.name, 1), name=book.name, input="ledgers")
            self.graph.node(
                node,
                "Component",
                format=part.layout.format.name or None,
                records=part.layout.kinds,
                rows=sum(each.rows for each in book.parts),
                fills=book.rows(IS_FILL, pl.len()).item(),
                flawedRows=sum(each.problems.count for each in book.parts),
                column=list(part.layout.sheet.sample)[:MOST_WORDS],
                eventWord=[word[:80] for word in sorted(filter(None, words))[:MOST_WORDS]],
                market=book.markets[:MOST_WORDS],
            )
        return node

    def mirror(self, book: Book, quantity: str) -> Node:
        """What the ledger claims to reflect: positions, orders, balances or a stream's state."""
        ledger, place = self.ledger(book), Place(book.parts[0].file.name, 1)
        name = f"{quantity}s in {book.parts[0].file.path.name}"
        facts: dict[str, Values] = {"name": name, "quantity": quantity, "input": "ledgers", "component": ledger}
        node = self.graph.node(f"{ledger}:{quantity}", "Mirror", place, **facts)
        self.graph.edge(ledger, "writes", node, place)
        return node

    def summary(self, book: Book, kind: str, key: object, **facts: Values) -> Node:
        ledger = self.ledger(book)
        return self.graph.node(f"{ledger}:{kind}:{key}", kind, ledger=ledger, **facts)

    def row(self, book: Book, rank: int, changes: str = "", **facts: Values) -> Node:
        """A row, in the ledger's own words and in ours. `changes` names the quantity that it changes."""
        ledger, row = self.ledger(book), book.row(rank)
        node, part = Node(f"{ledger}:row:{rank}"), book.parts[row["part"]]
        if node not in self.graph:
            state = STATE_TERMS.get(row["state"])
            self.graph.node(node, "Site", Place(part.file.name, row["line"]), text=_told(row, part), component=ledger)
            self.graph.node(
                node,
                "LedgerRow",
                type=None if row["change"] is None else Term("Fill"),
                ledger=ledger,
                rank=rank,
                word=part.word(row["label"])[:80] or None,
                column=[
                    name for role, names in part.layout.roles.items() if row.get(role) is not None for name in names
                ],
                rowState=Term(state) if state else None,
                time=row["time"] and row["time"].isoformat(" "),
                market=row["market"],
                orderId=row["order_id"] or row["client_id"],
                fillId=row["fill_id"],
                change=None if row["change"] is None else plain(row["change"]),
                price=None if row["price"] is None else plain(row["price"]),
                sequence=row["sequence"],
            )
        self.graph.add(node, affects=self.mirror(book, changes) if changes else None, **facts)
        return node


def _told(row: Row, part: Part) -> str:
    """A row in a few words, such as `fill: buy 0.5 ETH-USD at 2696.25, order A-103`."""
    amount: Decimal | None = row["change"] or row["ordered"]
    sign = row["change"] or row["sign"]
    trade = ["buy" if sign > 0 else "sell", f"{plain(abs(amount)):f}"] if amount and sign else []
    trade += [row["market"] or row["account"] or ""]
    trade += [f"at {plain(row['price']):f}"] if amount and row["price"] else []
    order = row["order_id"] or row["client_id"]
    details = [" ".join(trade).strip(), f"order {order}" if order else ""]
    table = part.layout.sheet.table if part.layout.sheet.numbers_rows else ""
    said = [table, part.word(row["label"])[:80], ", ".join(filter(None, details))]
    return ": ".join(filter(None, said))[:300] or "a row"


def plot(y: str, series: Mapping[str, pl.DataFrame], mark: pl.DataFrame, limit: float | None = None) -> str:
    """Each frame has `x` and `y`; `mark` is the row at which things go wrong. X is a time, or else a row's number."""
    timed = all(rows.schema["x"] == pl.Datetime for rows in series.values())
    x = pl.col("x").dt.strftime("%Y-%m-%d %H:%M:%S%.f") if timed else pl.col("x")
    lines = [
        {"name": name, "points": rows.select(x, pl.col("y").round_sig_figs(12)).drop_nulls().rows()}
        for name, rows in series.items()
    ]
    drawn = {"x": "time" if timed else "row", "y": y, "series": lines, "mark": mark.select(x).item(), "limit": limit}
    return json.dumps(drawn)


def around(rows: pl.DataFrame, index: int) -> pl.DataFrame:
    return rows.slice(max(index - DRAWN, 0), 2 * DRAWN)


def across(book: Book) -> pl.Expr:
    """The `x` of a plot."""
    return (pl.col("time") if not book.events["time"].has_nulls() else pl.col("rank") + 1).alias("x")
