"""Caches the facts of the last analysis, so that a further command on the same source need not work them out again."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from graphlens.findings import Coverage
from graphlens.graph.store import Graph, Node, Place, Term
from graphlens.project.files import Project
from graphlens.resources import ONTOLOGIES
from graphlens.source.models.loading import own_files
from graphlens.source.modules import Modules

_KINDS: dict[str, Callable[[str], str]] = {"Node": Node, "Term": Term}


class _Entry(msgspec.Struct, array_like=True):
    #: A node, a property, the name of the value's type, and the value.
    facts: list[tuple[str, str, str, str | bool | int | float]]
    edges: list[tuple[str, str, str, Place, bool]]
    coverage: Coverage


def add_facts(project: Project, modules: Modules, graph: Graph, state: Callable[[Coverage], object]) -> None:
    """Add what `state` adds to an empty graph and to the coverage, from the cache if nothing has changed."""
    cache, coverage = modules.cache, Coverage()
    key = _key(project, modules) if cache else b""
    if cache and (kept := cache.result(key)):
        coverage = _restore(msgspec.msgpack.decode(kept, type=_Entry), graph)
    else:
        state(coverage)
        with suppress(UnicodeEncodeError):  # a file's name need not be text
            if cache and not coverage.is_partial:
                cache.keep_result(key, msgspec.msgpack.encode(_record(graph, coverage)))
    whole = project.coverage
    whole.effects, whole.reads, whole.mirrors = coverage.effects, coverage.reads, coverage.mirrors
    whole.unread += coverage.unread
    whole.gaps += coverage.gaps
    whole.notes += coverage.notes
    whole.is_partial |= coverage.is_partial


def _key(project: Project, modules: Modules) -> bytes:
    """Of all that the facts rest on: the source and how it links, the settings, the models, and graphlens itself."""
    engine = (*Path(__file__).parent.rglob("*.py"), *(file for file in ONTOLOGIES.rglob("*") if file.is_file()))
    digest = hashlib.sha256(repr(project.settings.source).encode(errors="replace"))
    digest.update(repr(sorted((str(file), file.stat().st_mtime_ns) for file in engine)).encode(errors="replace"))
    for file in own_files(project.settings):
        digest.update(file.read_bytes())
    for module in modules.all:
        links = [(modules.resolve(module, each), modules.is_local(module, each)) for each in module.outline.specifiers]
        digest.update(ascii((module.name, module.digest, links)).encode())
    return digest.digest()


def _record(graph: Graph, coverage: Coverage) -> _Entry:
    facts = [(str(node), name, type(value).__name__, _plain(value)) for node, name, value in graph.unqueried]
    edges = [(str(each.start), each.kind, str(each.end), each.place, each.silent) for each in graph.edges.values()]
    return _Entry(facts, edges, coverage)


def _plain(value: object) -> str | bool | int | float:
    return value if isinstance(value, bool | int | float) else str(value)


def _restore(entry: _Entry, graph: Graph) -> Coverage:
    for node, name, kind, value in entry.facts:
        graph.add(Node(node), **{name: _KINDS[kind](str(value)) if kind in _KINDS else value})
    for start, kind, end, place, silent in entry.edges:
        graph.edge(Node(start), kind, Node(end), place, silent=silent)
    return entry.coverage
