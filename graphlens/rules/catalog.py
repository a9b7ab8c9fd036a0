"""The rules: a SPARQL file each, with a header of `# key: value` lines and its help beside it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from graphlens.errors import GraphlensError
from graphlens.findings import SEVERITIES
from graphlens.resources import QUERIES

INPUTS = ("source", "documents", "ledgers", "joins")


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    input: str
    path: Path
    query: str
    header: dict[str, str]

    @property
    def help(self) -> str:
        """Markdown: the danger, a faulty and a fixed example."""
        page = self.path.with_suffix(".md")
        return page.read_text(encoding="utf-8-sig") if page.is_file() else self.header.get("summary", "")

    @property
    def yields_to(self) -> list[str]:
        """The rules that name the fault better, where they find it too."""
        return self.header.get("yields-to", "").replace(",", " ").split()


def read_header(query: str) -> dict[str, str]:
    """The leading `# key: value` lines. A line that starts with `#` and three spaces continues the last."""
    lead = re.match(r"(?:#.*\n)*", query)
    joined = re.sub(r"\n#   +", " ", lead[0] if lead else "")
    return dict(re.findall(r"^# ?([\w-]+): *(.*)$", joined, flags=re.MULTILINE))


def read_rule(path: Path, input: str) -> Rule:
    query = path.read_text(encoding="utf-8-sig", errors="replace")
    header = read_header(query)
    if header.get("severity") not in SEVERITIES or "title" not in header:
        raise GraphlensError(f"{path}:1: a rule starts with '# title: ...' and '# severity: critical|warning|note'")
    return Rule(path.stem, input, path, query, header)


def rules_for(input: str) -> list[Rule]:
    return [read_rule(path, input) for path in sorted((QUERIES / input).glob("*.rq"))]


def all_rules() -> list[Rule]:
    return [rule for input in INPUTS for rule in rules_for(input)]
