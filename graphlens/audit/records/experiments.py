"""The experiment docs: what each says of its variant, and whether that is still so."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path
from urllib.parse import unquote

import yaml

from graphlens.audit.knowledge import table
from graphlens.audit.records.figures import spelt
from graphlens.audit.records.shelf import DATE, Shelf, sections
from graphlens.sensitivity.lab_files import number

_LINK = re.compile(
    r"\]\(<?([^()\s<>#]+)[^()]*\)|`([^`\s]*evidence/[^`\s]*)`|(?<![\w/.`(\[-])([\w./-]*research/evidence/[\w./-]*\w)"
)
_BOX = re.compile(r"\s*(?:[-*+]|\d+[.)]) +\[([ xX])\] *(.*)")
_PARAMETER = re.compile(
    r"\s*(?:[-*+] +|\| *)[`*]*([A-Za-z_][\w .-]{0,60}?)[`*]* *[:=|] *[`*]*(-?[\d_]*\.?\d+)[`*]* *(?:\|.*)?"
)


@dataclass
class Experiment:
    path: Path
    status: str

    @property
    def is_terminal(self) -> bool:
        return self.status in table("records")["experiments"]["terminal"]


def moment(value: object) -> datetime | None:
    """A date stands for its first instant, and a time with no zone is in UTC."""
    try:
        value = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        return None
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    return datetime.combine(value, time(), UTC) if isinstance(value, date) else None


def state_experiments(shelf: Shelf, now: datetime) -> list[Experiment]:
    paths = [
        path
        for path in shelf.paths
        if path.name.lower() == "experiment.md"
        or (path.parent.name == "experiments" and path.suffix == ".md" and path.stem.lower() not in ("readme", "index"))
    ]
    return [_state(shelf, path, now) for path in paths]


def _front_matter(shelf: Shelf, path: Path, lines: list[str]) -> dict[str, tuple[str, int]]:
    """Each key's text and line."""
    ends = [at for at, line in enumerate(lines) if line.rstrip() in ("---", "...")]
    if ends[:1] != [0] or len(ends) < 2:
        shelf.broken(path, 1, "its front matter is never closed" if ends[:1] == [0] else "it has no front matter")
        return {}
    try:
        tree = yaml.compose("\n".join(lines[1 : ends[1]]), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        shelf.broken(
            path,
            mark.line + 2 if mark else 1,
            f"its front matter is not YAML: {getattr(error, 'problem', 'it cannot be read')}",
        )
        return {}
    pairs = tree.value if isinstance(tree, yaml.MappingNode) else []
    scalars = [
        (key, value) for key, value in pairs if isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)
    ]
    found = {key.value.lower(): (value.value, key.start_mark.line + 2) for key, value in scalars if value.value}
    if "status" not in found:
        shelf.broken(path, 1, "its front matter gives no status")
    return found


def _state(shelf: Shelf, path: Path, now: datetime) -> Experiment:
    known = table("records")["experiments"]
    lines = shelf.lines(path)
    matter = _front_matter(shelf, path, lines)
    written, line = matter.get("status", ("", 1))
    experiment = Experiment(path, re.sub(r"[\s_]+", "-", written.strip().lower()))
    node = shelf.state(
        "Experiment",
        shelf.cite(path, line),
        name=path.stem,
        status=experiment.status,
        terminal=experiment.is_terminal,
        claimsEdge=experiment.status in known["trusted"],
    )
    if experiment.is_terminal:
        return experiment
    if "reviewed" in matter:
        text, line = matter["reviewed"]
        if reviewed := moment(text):
            shelf.graph.add(node, reviewedAt=shelf.cite(path, line), hoursSinceReview=_hours(reviewed, now))
        else:
            shelf.broken(path, line, f"`reviewed: {text[:40]}` is not a date such as 2026-04-16")
    if path.stem == "placeholder-name":
        shelf.state("Placeholder", shelf.cite(path), experiment=node, text=path.name)
    linked = []
    for at, headings, text in sections(lines):
        heading, cite = " ".join(headings).lower(), shelf.cite
        if found := re.search(known["placeholders"], text, re.IGNORECASE):
            shelf.state("Placeholder", cite(path, at), experiment=node, text=found[0])
        if (box := _BOX.fullmatch(text)) and "checklist" in heading:
            shelf.state("TrustItem", cite(path, at), experiment=node, ticked=box[1] != " ", text=box[2][:120])
        if "parameter" in heading and (given := _PARAMETER.fullmatch(text)) and (experiment.status in known["trusted"]):
            shelf.state(
                "PromotedSetting",
                cite(path, at),
                name=given[1],
                settingKey=spelt(given[1].rpartition(".")[2]),
                number=number(given[2]),
            )
        for target in _evidence_links(text, "evidence" in heading):
            found_at = _resolve(shelf, path, target)
            linked += [found_at] if found_at else []
            shelf.state("EvidenceLink", cite(path, at), experiment=node, text=target, exists=found_at is not None)
    if dates := _evidence_dates(shelf, path, linked):
        # A folder is named for its day, and its evidence may be from the end of it.
        shelf.graph.add(node, hoursSinceEvidence=_hours(max(dates), now) - 24)
    return experiment


def _hours(earlier: datetime, later: datetime) -> float:
    return (later - earlier).total_seconds() / 3600


def _evidence_links(line: str, under_evidence: bool) -> list[str]:
    targets = (next(filter(None, found)) for found in _LINK.findall(line[:2000]))
    local = (
        unquote(each)
        for each in targets
        if not re.match(r"[a-z][a-z0-9+.-]*:", each) and not re.search(r"[<>*{]", each)
    )
    return list(dict.fromkeys(each for each in local if under_evidence or "evidence" in each))


def _resolve(shelf: Shelf, doc: Path, target: str) -> Path | None:
    """A link is relative to the doc, or to the executor, or starts higher up in a repository of several."""
    name = target.replace("\0", "")[:1000]
    inner = "research/" + name.rpartition("research/")[2]
    for path in (doc.parent / name, shelf.folder / name.lstrip("/"), shelf.folder / inner):
        try:
            if shelf.holds(path) and (path.is_file() or (path.is_dir() and any(path.iterdir()))):
                return path.resolve()
        except (OSError, RuntimeError):
            continue
    return None


def _evidence_dates(shelf: Shelf, doc: Path, linked: list[Path]) -> list[datetime]:
    """The days of the variant's evidence. A lone experiment.md speaks for all of it."""
    evidence = [path for path in shelf.paths if "evidence" in path.parts]
    own = [path for path in evidence if doc.stem == "experiment" or doc.stem in path.parts]
    days = (spelt(found)[:8] for path in (*own, *linked) for found in DATE.findall(shelf.inner(path)))
    return [found for day in days if (found := moment(day))]
