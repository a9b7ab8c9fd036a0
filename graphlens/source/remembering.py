"""Keeps the facts of the last study, so that a further command on the same source need not follow it all again."""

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


class _Study(msgspec.Struct, array_like=True):
    #: A node, a property, the name of the value's type, and the value.
    facts: list[tuple[str, str, str, str | bool | int | float]]
    edges: list[tuple[str, str, str, Place, bool]]
    coverage: Coverage


def studied_once(project: Project, modules: Modules, graph: Graph, study: Callable[[Coverage], object]) -> None:
    """Add what `study` adds to an empty graph and to the coverage, from the cache if nothing has changed."""
    cache, coverage = modules.cache, Coverage()
    key = _key(project, modules) if cache else b""
    if cache and (kept := cache.result(key)):
        coverage = _restore(msgspec.msgpack.decode(kept, type=_Study), graph)
    else:
        study(coverage)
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
    """Of all that a study rests on: the source and how it links, the settings, the models, and graphlens itself."""
    engine = (*Path(__file__).parent.rglob("*.py"), *(file for file in ONTOLOGIES.rglob("*") if file.is_file()))
    digest = hashlib.sha256(repr(project.settings.source).encode(errors="replace"))
    digest.update(repr(sorted((str(file), file.stat().st_mtime_ns) for file in engine)).encode(errors="replace"))
    for file in own_files(project.settings):
        digest.update(file.read_bytes())
    for module in modules.all:
        links = [(modules.resolve(module, each), modules.is_local(module, each)) for each in module.outline.specifiers]
        digest.update(ascii((module.name, module.digest, links)).encode())
    return digest.digest()


def _record(graph: Graph, coverage: Coverage) -> _Study:
    facts = [(str(node), name, type(value).__name__, _plain(value)) for node, name, value in graph.unqueried]
    edges = [(str(each.start), each.kind, str(each.end), each.place, each.silent) for each in graph.edges.values()]
    return _Study(facts, edges, coverage)


def _plain(value: object) -> str | bool | int | float:
    return value if isinstance(value, bool | int | float) else str(value)


def _restore(study: _Study, graph: Graph) -> Coverage:
    for node, name, kind, value in study.facts:
        graph.add(Node(node), **{name: _KINDS[kind](str(value)) if kind in _KINDS else value})
    for start, kind, end, place, silent in study.edges:
        graph.edge(Node(start), kind, Node(end), place, silent=silent)
    return study.coverage
