"""The rules: a SPARQL file each, with a header of `# key: value` lines and its help beside it."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from graphlens.errors import GraphlensError, nearest
from graphlens.findings import CONFIDENCES, SEVERITIES
from graphlens.project.files import display_name
from graphlens.resources import QUERIES
from graphlens.settings import Settings

INPUTS = ("source", "documents", "ledgers", "joins")
#: The folders of queries that other commands run.
OTHER_INPUTS = ("signals", "sensitivity")
#: The input of a project's own rule that names none. It runs whatever was read.
ANY_INPUT = "custom"
CHOICES = {"severity": SEVERITIES, "confidence": CONFIDENCES, "input": INPUTS}


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    input: str
    path: Path
    query: str
    header: dict[str, str]

    @property
    def shipped(self) -> bool:
        return self.path.is_relative_to(QUERIES)

    @property
    def summary(self) -> str:
        return self.header.get("summary") or re.sub(r"\{[\w.]+\}", "…", self.header["title"])

    @property
    def help(self) -> str:
        """Markdown: the danger, a faulty and a fixed example."""
        page = self.path.with_suffix(".md")
        return page.read_text("utf-8-sig", "replace") if _is_plain_file(page) else self.summary

    @property
    def yields_to(self) -> list[str]:
        """The rules that name the fault better, where they find it too."""
        return self.header.get("yields-to", "").replace(",", " ").split()


def read_header(query: str) -> dict[str, str]:
    """The leading `# key: value` lines. A line that starts with `#` and three spaces continues the last."""
    lead = re.match(r"(?:#.*\n)*", query.lstrip())
    joined = re.sub(r"\n#   +", " ", lead[0] if lead else "")
    return {key: value.strip() for key, value in re.findall(r"^# ?([\w-]+):(.*)$", joined, flags=re.MULTILINE)}


def read_rule(path: Path, input: str) -> Rule:
    query = path.read_text(encoding="utf-8-sig", errors="replace")
    header = read_header(query)
    if not (header.get("severity") and header.get("title")):
        raise GraphlensError(f"{display_name(path)}:1: a rule starts with '# title: ...' and '# severity: ...'")
    for key, choices in CHOICES.items():
        if header.get(key, choices[0]) not in choices:
            line = query.count("\n", 0, query.find(f"{key}:")) + 1
            raise GraphlensError(f"{display_name(path)}:{line}: {key} is one of {', '.join(choices)}")
    return Rule(path.stem, header.get("input", input), path, query, header)


def rules_for(input: str) -> list[Rule]:
    return [read_rule(path, input) for path in sorted((QUERIES / input).glob("*.rq"))]


def all_rules(settings: Settings | None = None) -> list[Rule]:
    """The shipped rules and, given the settings, the project's own."""
    rules = [rule for input in (*INPUTS, *OTHER_INPUTS) for rule in rules_for(input)]
    if settings:
        rules += _own_rules(settings)
        for name in settings.severities:
            check_rule_name(name, {rule.name for rule in rules}, settings.place_of(name))
    return rules


def chain_rules(settings: Settings) -> list[Rule]:
    """The rules that `chains` runs."""
    return [rule for rule in all_rules(settings) if rule.input not in OTHER_INPUTS]


def check_rule_name(name: str, known: Collection[str], where: str) -> None:
    if name not in known:
        raise GraphlensError(f"{where}: unknown rule '{name}'{nearest(name, known)}")


def _own_rules(settings: Settings) -> list[Rule]:
    if settings.extensions is None:
        return []
    from graphlens.graph.sandbox import check_query

    folder = settings.folder / settings.extensions
    if not folder.is_dir():
        raise GraphlensError(f"{settings.place_of('extensions')}: there is no folder '{settings.extensions}'")
    rules = []
    for path in sorted(folder.rglob("*.rq")):
        if not _is_plain_file(path):
            raise GraphlensError(f"{display_name(path)}: a rule must be a file, not a link")
        rules.append(read_rule(path, ANY_INPUT))
        check_query(rules[-1].query, display_name(path))
    return rules


def _is_plain_file(path: Path) -> bool:
    """A link in a project could pull any file into a report. An installer may link the shipped rules."""
    return path.is_file() and (path.is_relative_to(QUERIES) or not path.is_symlink())
