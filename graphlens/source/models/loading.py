"""Reading the shipped models and the project's own."""

from __future__ import annotations

import os
from pathlib import Path

from graphlens.errors import GraphlensError
from graphlens.resources import ONTOLOGIES
from graphlens.settings import Settings
from graphlens.source.models.catalog import Models
from graphlens.source.models.nodes import Fact, Node, Nodes


def shipped_files() -> list[Path]:
    return [ONTOLOGIES / "vocabulary" / "models.ttl", *sorted((ONTOLOGIES / "models").glob("*.ttl"))]


def load_models(settings: Settings) -> Models:
    """The project's models are read first, so that they win over the shipped ones."""
    nodes = Nodes()
    own = [(file, *_read(nodes, file)) for file in own_files(settings)]
    for file in shipped_files():
        nodes.shelve(file.read_text(encoding="utf-8"))
    if own:
        from graphlens.source.models.checking import Checker

        checker = Checker(nodes)
        for file, text, statements in own:
            checker.check(os.path.relpath(file), text, statements)
    has_own_routes = any(node.is_a("Api") for *_, statements in own for node, _ in statements)
    return Models(nodes, settings.source, has_own_routes)


def own_files(settings: Settings) -> list[Path]:
    if settings.extensions is None:
        return []
    folder = settings.folder / settings.extensions
    if not folder.is_dir():
        raise GraphlensError(f"{settings.place_of('extensions')}: '{settings.extensions}' is not a folder")
    return sorted(file for file in folder.rglob("*") if file.suffix.lower() == ".ttl")


def _read(nodes: Nodes, file: Path) -> tuple[str, list[tuple[Node, Fact]]]:
    shown = os.path.relpath(file)
    try:
        text = file.read_text(encoding="utf-8-sig")
        return text, nodes.read(text)
    except OSError as error:
        raise GraphlensError(f"{shown}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise GraphlensError(f"{shown}: not UTF-8, which Turtle must be") from error
    except SyntaxError as error:
        raise GraphlensError(f"{shown}:{error.lineno or 1}: {error.msg.partition(': ')[2] or error.msg}") from error
