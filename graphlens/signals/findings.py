"""The results of scans, for an audit: as graphlens findings, from the envelopes that lie in a project."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

from graphlens.errors import GraphlensError
from graphlens.findings import Finding, Step, Unread
from graphlens.project.files import File
from graphlens.project.secrets import mask
from graphlens.rules.catalog import rules_for
from graphlens.settings.signals import SignalSettings
from graphlens.signals.model import SEVERITY_OF, Anomaly, Scan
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


def as_findings(result: Scan) -> list[Finding]:
    fixes = {rule.name: rule.header["fix"] for rule in rules_for("signals")}
    return sorted((_finding(anomaly, fixes) for anomaly in result.anomalies), key=Finding.rank)


def subject_of(anomaly: Anomaly) -> list[str]:
    """The ticker, timeframe and skill or strategy, as far as they are known."""
    return [str(anomaly.fields[key]) for key in ("ticker", "tf", "skill", "strategy") if anomaly.fields.get(key)]


def _finding(anomaly: Anomaly, fixes: dict[str, str]) -> Finding:
    shape, summary = str(anomaly.fields.get("shape", "")), mask(str(anomaly.fields.get("summary", "")))
    subject = subject_of(anomaly)
    identity = "\0".join([shape, anomaly.spot.file, *(subject or [summary])])
    spots = {"silence": anomaly.spot, "impact": anomaly.other}
    return Finding(
        rule=shape,
        severity=SEVERITY_OF[anomaly.fields["severity"]],
        confidence="high",
        title=summary,
        fingerprint=hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:20],
        components=subject[:1],
        steps=[Step(role, spot.file, spot.line, " ".join(subject) or summary) for role, spot in spots.items() if spot],
        fix=fixes.get(shape, ""),
        input="signals",
    )
