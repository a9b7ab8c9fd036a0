"""What `explain` prints."""

from __future__ import annotations

import re
from itertools import groupby

from graphlens.graph.vocabulary import Word
from graphlens.reports.json_v1 import SCHEMA, Json
from graphlens.reports.terminal import printable, style, wrap
from graphlens.reports.text import COLOURS
from graphlens.rules.catalog import ANY_INPUT, Rule

HEADINGS = {
    "source": "In source",
    "documents": "In architecture documents",
    "ledgers": "In ledgers",
    "joins": "Across inputs",
    "signals": "In classifier output",
    "sensitivity": "In execution assumptions",
    ANY_INPUT: "The project's own",
}


def rules_json(rules: list[Rule]) -> Json:
    return {
        "schema": SCHEMA,
        "rules": [
            {
                "rule": each.name,
                "input": each.input,
                "severity": each.header["severity"],
                "summary": each.summary,
                "help": each.help,
            }
            for each in rules
        ],
    }


def rule_list(rules: list[Rule]) -> str:
    widest = max((len(rule.name) for rule in rules), default=0)
    lines = []
    for input, heading in HEADINGS.items():
        listed = [rule for rule in rules if rule.input == input]
        lines += [style(heading, "bold")] if listed else []
        for rule in listed:
            severity, margin = rule.header["severity"], widest + 14
            head = f"  {style(rule.name.ljust(widest), 'cyan')}  {style(severity.ljust(8), COLOURS[severity])}  "
            lines.append(head + ("\n" + " " * margin).join(wrap(rule.summary, margin)))
        lines += [""] if listed else []
    return "\n".join([*lines, "graphlens explain RULE shows the danger, a faulty example and its fix."])


def words_json(words: list[Word]) -> Json:
    return {"schema": SCHEMA, "words": words}


def word_list(words: list[Word]) -> str:
    margin = max(len(word.name) for word in words) + 7
    lines = []
    for area, listed in groupby(words, key=lambda word: word.area):
        lines += ["", style(area.capitalize(), "bold")]
        for word in listed:
            head = style(f"  gl:{word.name}".ljust(margin), "cyan")
            lines.append(head + ("\n" + " " * margin).join(wrap(word.meaning, margin)))
    return "\n".join(lines[1:])


def rule_pages(rules: list[Rule]) -> str:
    lines = []
    for rule in rules:
        severity = rule.header["severity"]
        lines += [f"{style(rule.name, 'bold', 'cyan')}  {style(severity, COLOURS[severity])}  {HEADINGS[rule.input]}"]
        lines += [*_page(re.sub(rf"\A# `?{re.escape(rule.name)}\b.*\n", "", rule.help)), "", ""]
    return "\n".join(lines).rstrip()


def _page(markdown: str) -> list[str]:
    from markdown_it import MarkdownIt

    source, lines = markdown.split("\n"), []
    before: list[str] = []
    for block in MarkdownIt().enable("table").parse(markdown):
        if block.level or not block.map:
            continue
        raw = "\n".join(source[slice(*block.map)]).strip("\n")
        if block.type == "heading_open":
            lines += ["", style(raw.lstrip("# "), "bold")]
        elif block.type == "paragraph_open":
            lines += ["", *wrap(" ".join(raw.replace("**", "").split()))]
        elif block.type in ("fence", "code_block"):
            lines += ["", *_example(block.content.splitlines(), before)]
            before = block.content.splitlines()
        elif block.type == "bullet_list_open":
            items = [wrap(" ".join(item.split()), 4) for item in re.split(r"(?m)^[-*] ", raw)[1:]]
            lines += ["", *("  - " + "\n    ".join(item) for item in items)]
        else:
            lines += ["", *map(printable, raw.split("\n"))]
    return lines


def _example(code: list[str], before: list[str]) -> list[str]:
    """Where an example is a mended copy of the one before, its new lines are marked."""
    known = {line.strip() for line in before}
    new = [bool(line.strip()) and line.strip() not in known for line in code]
    is_copy = sum(new) * 2 <= len(code)
    return [
        style(f"  + {line}", "green") if is_copy and is_new else f"  {style('│', 'dim')} {printable(line)}".rstrip()
        for line, is_new in zip(code, new, strict=True)
    ]
