"""Ledger files as books, and their fills and round trips as tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from graphlens.errors import GraphlensError
from graphlens.findings import Unread
from graphlens.ledgers.accounting import trips
from graphlens.ledgers.accounting.booking import book_fills, mark_repeats
from graphlens.ledgers.accounting.comparing import Comparison, compare_all
from graphlens.ledgers.accounting.linking import join_series, link_by_orders, split_by_keeper
from graphlens.ledgers.columns.quoting import Quoter
from graphlens.ledgers.containers.sheet import UnreadableError
from graphlens.ledgers.discovery import Found, find_ledgers, report_hidden
from graphlens.ledgers.events.book import IS_FILL, Book, Part
from graphlens.ledgers.events.loading import load
from graphlens.project.files import File, Project, find_project
from graphlens.settings import Settings


@dataclass
class Ledgers:
    #: The books that speak of the same orders.
    groups: list[list[Book]]
    comparisons: list[Comparison]
    unread: list[Unread] = field(default_factory=list)

    @property
    def books(self) -> list[Book]:
        return [book for group in self.groups for book in group]

    @property
    def parts(self) -> list[Part]:
        return list(dict.fromkeys(part for book in self.books for part in book.parts))

    @cached_property
    def counted(self) -> dict[Book, pl.Expr]:
        """Each book's fills, less those that another book tells better."""
        counted = dict.fromkeys(self.books, IS_FILL)
        for group in [*self.groups, *([each.first, each.second] for each in self.comparisons)]:
            if any(book.has("change") and not book.implied for book in group):
                counted = {book: fills for book, fills in counted.items() if not (book in group and book.implied)}
        for each in self.comparisons:
            if each.first in counted and each.second in counted:
                counted[each.second] &= ~pl.col("rank").is_in(each.covered.implode())
        return counted

    def fills(self) -> pl.DataFrame:
        """Oldest first, with a signed exact `quantity`. Prices, `notional` and `fee` are in the quote currency."""
        return self._fills.drop(trips.INNER)

    @cached_property
    def _fills(self) -> pl.DataFrame:
        frames = [trips.fills_of(book, where) for book, where in self.counted.items()]
        return frames[0] if len(frames) == 1 else pl.concat(frames).sort("time", maintain_order=True, nulls_last=True)

    def round_trips(self) -> pl.DataFrame:
        """From flat to flat in each market, or as the file records them. `profit` is net of fees."""
        return self._round_trips

    @cached_property
    def _round_trips(self) -> pl.DataFrame:
        recorded = [trips.recorded(book) for book in self.counted if book.records("round trips")]
        made = trips.flat_to_flat(self._fills.filter(~pl.col("paired")))
        return pl.concat([made, *recorded]).sort("closed_at", "line", nulls_last=True, maintain_order=True)

    def realised_profit(self) -> dict[str, float | None]:
        """For each market, first in first out and before fees. None where a fill has no price."""
        return trips.realised(self._fills)

    def unconverted_fees(self) -> list[str]:
        """The currencies of the fees that no profit takes in, since the ledger gives no price for them."""
        return sorted({unit for book, where in self.counted.items() for unit in trips.foreign_fees(book, where)})

    def cost_notes(self) -> list[str]:
        """Sentences on the costs that the ledger records and the profit leaves out."""
        notes = [
            f"The column '{name}' of {part.name} is not counted as a cost: its sign or its currency is unknown."
            for part in self.parts
            for name in part.layout.costs.left_out
        ]
        if units := self.unconverted_fees():
            notes.append(f"Fees paid in {', '.join(units)} are not taken off the profit: the ledger gives no rate.")
        return notes

    def orders(self) -> pl.DataFrame:
        """A row an order: its `size`, how much was `filled`, and its last `state`."""
        return pl.concat(trips.orders_of(group) for group in self.groups)

    def peak_exposure(self) -> float | None:
        """The largest gross notional that was open at one time, at fill prices."""
        return trips.peak_exposure(self._fills)


def read_ledgers(paths: Sequence[Path], settings: Settings) -> Ledgers:
    """The ledgers in these files and folders. A named file that cannot be read is an error."""
    project = find_project(paths, settings)
    ledgers = read_found(project, find_ledgers(project, only_ledgers=True))
    report_hidden(project)
    ledgers.unread = sorted(set(project.coverage.unread), key=lambda each: (each.file, not each.line, each))
    refused = {file.name for file in project.files if file.named or not ledgers.groups} - project.taken
    for each in ledgers.unread:
        if each.file in refused:
            raise GraphlensError(f"{each.file}{f':{each.line}' if each.line else ''}: {each.reason}")
    if not ledgers.groups:
        raise GraphlensError(f"{', '.join(map(str, paths))}: no ledger was recognised")
    return ledgers


def read_found(project: Project, found: list[Found]) -> Ledgers:
    books = []
    parts = [Part(each.file, each.layout) for each in found]
    for done, part in enumerate(parts):
        project.progress("ledgers", done, len(parts))
        with reported(project, part.file):
            books.append(load(part))
    groups = []
    for group in link_by_orders([each for book in join_series(books) for each in split_by_keeper(book)]):
        with reported(project, group[0].parts[0].file):
            for book in group:
                book_fills(book)
                mark_repeats(book)
            groups.append(group)
            for part in (part for book in group for part in book.parts):
                project.take(part.file)
    for file in dict.fromkeys(part.file for part in parts):
        project.quoters[file.name] = Quoter([part.layout for part in parts if part.file == file])
    for part in parts:
        table = part.layout.sheet.table
        for line, cause in part.problems.listed():
            project.gap(part.file, f"{table}: {cause}" if table else cause, line, input="ledgers")
    return Ledgers(groups, compare_all([book for group in groups for book in group]))


@contextmanager
def reported(project: Project, file: File) -> Iterator[None]:
    """One file that cannot be read or added up does not stop the others."""
    try:
        yield
    except UnreadableError as error:
        project.gap(file, str(error), error.line, input="ledgers")
    except OSError as error:
        project.gap(file, error.strerror or str(error), input="ledgers")
    except pl.exceptions.ComputeError as error:
        project.gap(file, f"its amounts cannot be added up: {str(error).splitlines()[0]}", input="ledgers")
