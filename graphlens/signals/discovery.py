"""Finding and scanning the envelopes that lie in a project, for an audit."""

from __future__ import annotations

import re
from collections.abc import Iterable

from graphlens.errors import GraphlensError
from graphlens.findings import Unread
from graphlens.project.files import File
from graphlens.project.secrets import mask
from graphlens.settings.signals import SignalSettings
from graphlens.signals.model import Scan
from graphlens.signals.scanning import scan

SNIFFED = 65_536
_ENVELOPE = re.compile(
    rb'"tickers"\s*:\s*\{.*?"(?:skills|strategies|l2|l3)"\s*:\s*\{|"open_findings"\s*:\s*\[', re.DOTALL
)


def scans_in(files: Iterable[File], settings: SignalSettings) -> tuple[dict[str, Scan], list[Unread]]:
    """A scan of each envelope and state file by its name, and those that look like one but cannot be read."""
    scans, unread = {}, []
    for file in files:
        try:
            if file.suffix == ".json" and _looks_like_envelope(file):
                scans[file.name] = scan([(file.name, file.path.read_bytes())], settings)
        except (GraphlensError, OSError) as error:
            unread.append(Unread(file.name, 0, mask(str(error))))
    return scans, unread


def _looks_like_envelope(file: File) -> bool:
    with file.path.open("rb") as stream:
        return bool(_ENVELOPE.search(stream.read(SNIFFED)))
