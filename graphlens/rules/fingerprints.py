"""Names for findings and gaps that stay the same when lines move, and from whichever folder graphlens is run."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graphlens.findings import Gap
from graphlens.project.files import Project, display_name, repository_of
from graphlens.project.lines import Lines


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:20]


def fingerprinted(gaps: Sequence[Gap], project: Project, lines: Lines) -> list[Gap]:
    """The gaps, each with its fingerprint. They are given in order of file and line."""
    root = project.roots[0].resolve()
    home = repository_of(root) or (root if root.is_dir() else root.parent)
    seen: Counter[str] = Counter()
    named = []
    for gap in gaps:
        file = gap.file and display_name(Path(gap.file), home)
        text = "".join("".join(lines.excerpt(gap.file, gap.line).values()).split()) if gap.line else ""
        identity = digest(file, text, re.sub(r"[\d,]+", "", gap.reason))
        seen[identity] += 1
        named.append(replace(gap, fingerprint=digest(identity, seen[identity])))
    return named
