"""The labels of the corpus, and the half that each belongs to."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

HOME = Path(__file__).parent
HALVES = ("open", "sealed")
Repository = Annotated[str, msgspec.Meta(pattern=r"^[\w.-]+/[\w.-]+$")]
Commit = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{40}$")]
Record = TypeVar("Record")


class CorpusError(Exception):
    """The measurement cannot be made. The message names no sealed repository."""


class Span(msgspec.Struct, frozen=True):
    file: str
    lines: tuple[int, int]

    def __str__(self) -> str:
        first, last = self.lines
        return f"{self.file}:{first}" if first == last else f"{self.file}:{first}-{last}"


class Label(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A fault, or a look-alike: a safe place that a hasty reader would flag."""

    repo: Repository
    commit: Commit
    root: str
    lang: Literal["py", "ts", "doc"]
    rule: str
    also: list[str] = []
    verdict: Literal["fault", "safe"]
    evidence: str = ""
    domain: str = ""
    components: list[str] = []
    origin: Span | None = None
    silence: Span
    site: Span | None = None
    impact: Span | None = None
    why: str
    #: Whether its repository was in sight while the first rules were written.
    seen: bool = False

    @property
    def is_fault(self) -> bool:
        return self.verdict == "fault"

    @property
    def spans(self) -> dict[str, Span]:
        spans = {"origin": self.origin, "silence": self.silence, "site": self.site, "impact": self.impact}
        return {role: span for role, span in spans.items() if span}


class GraphLabel(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A document's components, each with all its names, and the flows between them."""

    repo: Repository
    commit: Commit
    file: str
    notation: list[str] = []
    components: list[list[str]]
    flows: list[tuple[str, str]]
    seen: bool = False


@dataclass
class Target:
    """What one run analyses: a folder of source or one document, at one commit."""

    half: str
    repo: str
    commit: str
    root: str
    is_document: bool
    seen: bool
    labels: list[Label] = field(default_factory=list)
    graph: GraphLabel | None = None
    #: A repository's source is labelled at several commits. Only the one with most labels has its findings counted.
    is_main: bool = True

    @property
    def name(self) -> str:
        name = f"{self.repo.replace('/', '+')}@{self.commit[:8]}"
        return name if self.root == "." else f"{name}+{re.sub(r'[^A-Za-z0-9_-]', '_', self.root)}"

    @property
    def group(self) -> str:
        return "seen" if self.seen else self.half


def half_of(repo: str) -> str:
    """The half that a new repository goes to."""
    return HALVES[hashlib.sha256(repo.lower().encode()).digest()[0] % 2]


def read_records(path: Path, kind: type[Record]) -> list[Record]:
    records = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            records += [msgspec.json.decode(line, type=kind)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise CorpusError(f"{path}:{number}: {error}") from error
    return records


def write_records(path: Path, records: list[Record]) -> None:
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))


def load_targets(half: str, home: Path = HOME) -> list[Target]:
    targets: dict[tuple[str, str, str], Target] = {}

    def target(label: Label | GraphLabel, root: str, is_document: bool) -> Target:
        key = (label.repo, label.commit, root)
        return targets.setdefault(key, Target(half, *key, is_document, label.seen))

    for name in ("source.jsonl", "documents.jsonl"):
        for label in read_records(home / half / name, Label):
            target(label, label.root, label.lang == "doc").labels.append(label)
    for graph in read_records(home / half / "document-graphs.jsonl", GraphLabel):
        target(graph, graph.file, True).graph = graph
    main: dict[str, str] = {}
    for each in sorted(targets.values(), key=lambda each: (-len(each.labels), each.commit)):
        each.is_main = each.is_document or main.setdefault(each.repo, each.commit) == each.commit
    return [targets[key] for key in sorted(targets)]
