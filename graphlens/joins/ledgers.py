"""States what ties each ledger to the code, and which lines write its event words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from glob import escape
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from graphlens.graph.store import Graph, Node, Place, Term
from graphlens.joins.code import Code
from graphlens.joins.names import listed, some, words
from graphlens.joins.spellings import Spellings, Spot, spellings_of
from graphlens.project.files import Project
from graphlens.project.lines import Lines

if TYPE_CHECKING:
    from graphlens.source.modules import Module

FEWEST_COLUMNS = 5
MOST_SETTINGS_LINES = 2000
_SETTING = re.compile(r"[\w/:.{}%-]+")
_FILLED_IN = re.compile(r"\{[^{}]*\}|%[a-zA-Z]")
#: What a rotated or dated copy adds to the name that the code knows.
_STAMP = re.compile(r"[._-]?\d[\d_T-]*(?=\.\w+$)")


class Tie(NamedTuple):
    basis: str
    text: str
    place: Place
    #: None for a file of settings.
    module: Module | None


class Ledger:
    """One ledger beside the code near it."""

    def __init__(self, node: Node, graph: Graph, spelled: list[Spellings], settings: dict[str, Place]) -> None:
        self.node = node
        self.name = PurePosixPath(graph.text(node, "file")).name
        self.columns = {str(each).lower().rpartition(".")[2] for each in graph.values(node, "column")}
        self.words = {str(each).lower(): str(each) for each in graph.values(node, "eventWord")}
        self.markets = {_market(str(each)): str(each) for each in graph.values(node, "market")}
        self.venue = "".join(words(graph.text(node, "format"))[:1])
        self.spelled = spelled
        self.texts: list[tuple[str, Place, Module | None]] = [
            *((text, _place(spot), spot.module) for each in spelled for text, spot in each.texts.items()),
            *((text, place, None) for text, place in settings.items()),
        ]
        self.writers = [(word, spot) for each in spelled for word, spot in each.written if word in self.words]
        # Many programs write a `trades.csv` or log a "fill". The one that wrote this file also knows its columns.
        known = [column for column in self.columns if any(column in each.tokens for each in spelled)]
        self.is_known = 3 * len(known) >= 2 * len(self.columns)

    def ties(self) -> Iterator[Tie]:
        if self.is_known:
            yield from self._by_file()
            yield from self._by_columns()
            yield from self._by_words()
        yield from self._by_venue()
        yield from self._by_markets()

    def _by_file(self) -> Iterator[Tie]:
        suffix, names = PurePosixPath(self.name).suffix, (self.name, _STAMP.sub("", self.name))
        for text, place, module in self.texts:
            if suffix and text.endswith(suffix):
                pieces = _FILLED_IN.split(re.split(r"[/\\]", text)[-1])
                pattern = "*".join(map(escape, pieces))
                if any(map(str.isalpha, "".join(pieces).removesuffix(suffix))) and any(
                    fnmatchcase(name, pattern) for name in names
                ):
                    yield Tie("FileName", "names the ledger's file", place, module)

    def _by_columns(self) -> Iterator[Tie]:
        for group, spot in (pair for each in self.spelled if each.stores for pair in each.groups):
            shared = len(group & self.columns)
            if shared >= FEWEST_COLUMNS and 5 * shared >= 4 * len(group | self.columns):
                yield Tie("Columns", "writes the ledger's columns", _place(spot), spot.module)

    def _by_words(self) -> Iterator[Tie]:
        written = {word for word, _ in self.writers}
        if len(written) > 1 and 3 * len(written) >= 2 * len(self.words):
            yield from (
                Tie("EventWords", "writes the ledger's event words", _place(spot), spot.module)
                for _, spot in self.writers
            )

    def _by_venue(self) -> Iterator[Tie]:
        """The name of the export's format stands in a host's name, an import or a client's class."""
        for each in self.spelled if self.venue and self.venue not in listed("no_venue") else ():
            for name, spot in each.clients.items():
                if self.venue in words(name):
                    yield Tie("Venue", "calls the ledger's venue", _place(spot), spot.module)

    def _by_markets(self) -> Iterator[Tie]:
        named = [
            (market, place, module) for text, place, module in self.texts if (market := _market(text)) in self.markets
        ]
        found = sorted({self.markets[market] for market, _, _ in named if len(market) > 2})
        if found and 2 * len(found) > len(self.markets):
            yield from (
                Tie("Markets", f"names the ledger's markets ({', '.join(found[:3])})", *where) for _, *where in named
            )


def state_ties(code: Code, project: Project, graph: Graph, lines: Lines) -> None:
    """Only a ledger that shows something is worth reading the whole of the code for."""
    spellings = cache(spellings_of)
    settings = cache(lambda modules: _settings(project, code, modules, lines))
    cited = {ledger for row in graph.nodes("LedgerRow") for ledger in graph.links(row, "ledger")}
    untied = []
    for node in graph.nodes("Ledger"):
        compared = [other for other in cited if graph.joins(node, other)]
        if node in cited or compared:
            modules = code.near(graph.text(node, "file"))
            ledger = Ledger(node, graph, [spellings(module) for module in modules], settings(modules))
            untied += [] if _state_ledger(ledger, modules, code, graph) or compared else [graph.text(node, "file")]
    if untied:
        project.coverage.notes.append(
            f"Not set beside the source, which does not name its file, columns, events or markets: {some(untied)}."
        )


def _state_ledger(ledger: Ledger, modules: tuple[Module, ...], code: Code, graph: Graph) -> bool:
    """States the first tie of each kind in each program, and gives whether there is any."""
    ties: dict[tuple[str, frozenset[Module]], Tie] = {}
    for tie in ledger.ties():
        ties.setdefault((tie.basis, code.program_of(tie.module) if tie.module else frozenset()), tie)
    for (basis, program), tie in ties.items():
        covered = code.covering(module for module in modules if not program or module in program)
        key = f"{ledger.node}:tie:{basis}:{tie.place.file}"
        graph.node(key, "Tie", tie.place, ledger=ledger.node, tiedBy=Term(basis), text=tie.text, covers=covered)
    for word, spot in ledger.writers if ties and ledger.is_known else ():
        _state_writer(ledger.node, ledger.words[word], spot, code, graph)
    return bool(ties)


def _state_writer(ledger: Node, word: str, spot: Spot, code: Code, graph: Graph) -> None:
    owners = code.components(spot.module, spot.class_name)
    owner = next((each for each in owners if spot.class_name or graph.text(each, "line") == "1"), None)
    writer = graph.node(f"writer:{spot.module.name}:{spot.line}", "Site", _place(spot), component=owner)
    graph.add(writer, name=f"{spot.function}()" if spot.function else "the module", writesTo=ledger, writesWord=word)
    graph.add(writer, scope=".".join(filter(None, (spot.class_name, spot.function))))
    if owner:
        graph.edge(owner, "flowsTo", ledger, _place(spot))


def _settings(project: Project, code: Code, modules: tuple[Module, ...], lines: Lines) -> dict[str, Place]:
    """The values in the project's own files of settings, where paths and markets are often kept."""
    found: dict[str, Place] = {}
    for file in project.files:
        is_settings = file.suffix in listed("settings_endings") and not listed("settings").isdisjoint(words(file.inner))
        if is_settings and file.name not in project.taken and code.near(file.name) is modules:
            for number, line in enumerate(lines.span(file.name, 1, MOST_SETTINGS_LINES), 1):
                for value in _SETTING.findall(line):
                    found.setdefault(value, Place(file.name, number))
    return found


def _market(text: str) -> str:
    """`BTC/USD`, `btc-usd` and `BTCUSD` are one market."""
    return re.sub(r"[/_:-]", "", text).upper() if len(text) < 100 else ""


def _place(spot: Spot) -> Place:
    return Place(spot.module.name, spot.line)
