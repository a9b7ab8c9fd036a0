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
#: A longer string in the code is not tried as a market's name.
LONGEST_MARKET = 100


class Tie(NamedTuple):
    basis: str
    text: str
    place: Place
    #: None for a file of settings.
    module: Module | None


class Text(NamedTuple):
    value: str
    place: Place
    #: None in a file of settings.
    spot: Spot | None


class Nearby:
    """What the code and settings near some ledgers spell out, filed for look-up."""

    def __init__(self, spelled: list[Spellings], settings: dict[str, Place]) -> None:
        self.spelled = spelled
        self.tokens = set[str]().union(*(each.tokens for each in spelled))
        texts = [Text(value, _place(spot), spot) for each in spelled for value, spot in each.texts.items()]
        texts += [Text(value, place, None) for value, place in settings.items()]
        self.by_ending: dict[str, list[Text]] = {}
        self.by_market: dict[str, list[Text]] = {}
        for text in texts:
            self.by_ending.setdefault(text.value.rpartition(".")[2], []).append(text)
            self.by_market.setdefault(_market(text.value), []).append(text)


class Ledger:
    """One ledger beside the code near it."""

    def __init__(self, node: Node, graph: Graph, nearby: Nearby) -> None:
        self.node = node
        self.name = PurePosixPath(graph.text(node, "file")).name
        self.columns = {str(each).lower().rpartition(".")[2] for each in graph.values(node, "column")}
        self.words = {str(each).lower(): str(each) for each in graph.values(node, "eventWord")}
        self.markets = {_market(str(each)): str(each) for each in graph.values(node, "market")}
        self.venue = "".join(words(graph.text(node, "format"))[:1])
        self.nearby, self.spelled = nearby, nearby.spelled
        self.writers = [(word, spot) for each in self.spelled for word, spot in each.written if word in self.words]
        # Many programs write a `trades.csv` or log a "fill". The one that wrote this file also knows its columns.
        self.is_known = 6 * len(self.columns & nearby.tokens) >= 5 * len(self.columns)

    def ties(self) -> Iterator[Tie]:
        if self.is_known:
            yield from self._by_file()
            yield from self._by_columns()
            yield from self._by_words()
        yield from self._by_venue()
        yield from self._by_markets()

    def _by_file(self) -> Iterator[Tie]:
        for text, place, spot in self.nearby.by_ending.get(self.name.rpartition(".")[2], ()):
            if _is_path_of(self.name, text) and not (spot and self._has_other_header(spot)):
                yield Tie("FileName", "names the ledger's file", place, spot and spot.module)

    def _has_other_header(self, naming: Spot) -> bool:
        """Whether the function that names the file lists columns, and they are not this ledger's."""
        headers = [
            group
            for each in self.spelled
            for group, spot in each.groups
            if naming.function and spot._replace(line=naming.line) == naming and len(group) >= FEWEST_COLUMNS
        ]
        return bool(headers) and all(3 * len(group & self.columns) < 2 * len(group) for group in headers)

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
        named = [market for market in sorted(self.markets) if len(market) > 2 and market in self.nearby.by_market]
        if 2 * len(named) > len(self.markets):
            text = f"names the ledger's markets ({some([self.markets[market] for market in named])})"
            for _, place, spot in (each for market in named for each in self.nearby.by_market[market]):
                yield Tie("Markets", text, place, spot and spot.module)


def state_ties(code: Code, project: Project, graph: Graph, lines: Lines) -> None:
    if not graph.nodes("LedgerRow"):  # no row could witness anything, so the code need not be gone through
        return
    spellings = cache(spellings_of)
    nearby = cache(lambda modules: Nearby(list(map(spellings, modules)), _settings(project, code, modules, lines)))
    ledgers = []
    for node in graph.nodes("Ledger"):
        modules = code.near(graph.text(node, "file"))
        ledger = Ledger(node, graph, nearby(modules))
        ledgers.append((ledger, modules, list(ledger.ties())))
    # Where the code's own log is at hand, another home-made log in the same markets is somebody else's.
    have_own = {modules for _, modules, ties in ledgers if any(tie.basis == "FileName" for tie in ties)}
    tied = []
    for ledger, modules, ties in ledgers:
        if ledger.venue or modules not in have_own or any(tie.basis != "Markets" for tie in ties):
            _state_ledger(ledger, ties, modules, code, graph)
            tied += [ledger.node] if ties else []
    _note_untied(tied, project, graph)


def _note_untied(tied: list[Node], project: Project, graph: Graph) -> None:
    """Tells the user of the ledgers that have findings and that nothing ties to the source."""
    rows = [row for chain in graph.nodes("Chain") for row in graph.links(chain, "firstSilence")]
    faulty = [ledger for row in rows for ledger in graph.links(row, "ledger")]
    if apart := [node for node in faulty if not any(node == each or graph.joins(node, each) for each in tied)]:
        files = some([graph.text(node, "file") for node in apart])
        project.coverage.notes.append(f"No file name, column, event word or market ties the source to {files}.")


def _state_ledger(ledger: Ledger, ties: list[Tie], modules: tuple[Module, ...], code: Code, graph: Graph) -> None:
    """States the first tie of each kind in each program."""
    firsts: dict[tuple[str, frozenset[Module]], Tie] = {}
    for tie in ties:
        firsts.setdefault((tie.basis, code.program_of(tie.module) if tie.module else frozenset()), tie)
    for (basis, program), tie in firsts.items():
        covered = code.covering(module for module in modules if not program or module in program)
        key = f"{ledger.node}:tie:{basis}:{tie.place.file}"
        graph.node(key, "Tie", tie.place, ledger=ledger.node, tiedBy=Term(basis), text=tie.text, covers=covered)
    for word, spot in ledger.writers if any(tie.basis not in ("Markets", "Venue") for tie in ties) else ():
        _state_writer(ledger.node, ledger.words[word], spot, code, graph)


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


def _is_path_of(name: str, text: str) -> bool:
    """Whether a path or a template of one ends in a file's name, or in that name before it was dated."""
    pieces = _FILLED_IN.split(re.split(r"[/\\]", text)[-1])
    pattern = "*".join(map(escape, pieces))
    is_specific = any(map(str.isalpha, "".join(pieces).rpartition(".")[0]))
    return is_specific and (fnmatchcase(name, pattern) or fnmatchcase(_STAMP.sub("", name), pattern))


def _market(text: str) -> str:
    """`BTC/USD`, `btc-usd` and `BTCUSD` are one market."""
    return re.sub(r"[/_:-]", "", text).upper() if len(text) < LONGEST_MARKET else ""


def _place(spot: Spot) -> Place:
    return Place(spot.module.name, spot.line)
