"""Declarations that name nothing, and so would do nothing with nobody told."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from graphlens.errors import nearest
from graphlens.findings import Unread
from graphlens.settings import Settings


def unmatched_declarations(settings: Settings, sources: Iterable[Path]) -> list[Unread]:
    """No error, because a run on one folder of a project sees only some of its names."""
    table = settings.source
    declared = [*table.effects, *table.reads, *table.guards, *table.mirrors]
    if not declared:
        return []
    names = {name for path in sources for name in re.findall(r"[\w$]+", path.read_text("utf-8", "replace"))}
    found = []
    for written in declared:
        if missing := next((name for name in re.findall(r"[\w$]+", written) if name not in names), None):
            file, _, line = settings.place_of("guards" if written in table.guards else written).rpartition(":")
            reason = f"'{written}' is declared, but no source has the name '{missing}'{nearest(missing, names)}"
            found.append(Unread(file, int(line), reason))
    return found
