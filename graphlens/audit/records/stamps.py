"""What outside reviewers concluded, from the files in which they say so."""

from __future__ import annotations

import re
from pathlib import Path

from graphlens.audit.records.shelf import Shelf, sections
from graphlens.graph.store import Term

_WORD = re.compile(r"\b(LANDED|SURVIVED|WEAKENED)\b", re.IGNORECASE)
_NEGATED = re.compile(r"\b(no|not|none|nothing|zero|0|if|unless|until)\b[^.:;|]{0,24}$", re.IGNORECASE)
_OTHER_GATE = re.compile(r"\W*(COLLECT|SCORE|PROMOTE|LIVE)\b")
_RATIONALE = re.compile(r"\W*(?:rationale|reason|why|because)\W*(.*)", re.IGNORECASE)
#: A rationale of fewer words, such as "acceptable", gives no reason.
FEWEST_WORDS = 3


def state_stamps(shelf: Shelf) -> None:
    for path in shelf.named("stamp"):
        lines = _audit_section(shelf, path)
        verdicts = [(at, word) for at in range(len(lines)) if (word := _verdict(lines, at))]
        overall = [each for each in verdicts if re.search(r"\b(final|overall)\b", lines[each[0]][1], re.IGNORECASE)]
        for at, word in overall[-1:] or verdicts:
            following = next((other for other, _ in verdicts if other > at), len(lines))
            reasoned = _has_rationale([text for _, text in lines[at:following]])
            shelf.state("Stamp", shelf.cite(path, lines[at][0]), verdict=Term(word.title()), reasoned=reasoned)
        if not verdicts:
            shelf.state("Stamp", shelf.cite(path), verdict=Term("None"), reasoned=False)


def _audit_section(shelf: Shelf, path: Path) -> list[tuple[int, str]]:
    """The lines of the last round of the audit's review. The file may hold those of other gates as well."""
    rounds: list[list[tuple[int, str]]] = []
    rest = []
    for number, headings, line in sections(shelf.lines(path)):
        is_audit = [bool(re.match(r"\W*audit\b", title, re.IGNORECASE)) for title in headings]
        if line.startswith("#") and is_audit[-1:] == [True] and not any(is_audit[:-1]):
            rounds.append([])
        if any(is_audit):
            rounds[-1].append((number, line))
        elif not any(map(_OTHER_GATE.match, headings)):
            rest.append((number, line))
    return [each for each in (rounds[-1] if rounds else rest) if each[1].strip()]


def _verdict(lines: list[tuple[int, str]], at: int) -> str:
    """The word on a line that gives a verdict. A line that lists the choices gives none."""
    line = lines[at][1][:2000]
    found = [each for each in _WORD.finditer(line) if not _NEGATED.search(line[: each.start()])]
    is_labelled = "verdict" in line.lower() or (
        at > 0 and re.fullmatch(r"\W*(\w+ )?verdict\W*", lines[at - 1][1], re.IGNORECASE)
    )
    found = [each for each in found if is_labelled or each[1].isupper()]
    if not found or re.search(r"(?i)(landed|survived|weakened)\W*(/|\bor\b|\\\|)\W*(landed|survived|weakened)", line):
        return ""
    stands_out = re.search(r"(^|[:|*#(—–-])\W*$", line[: found[0].start()])
    return found[0][1].upper() if is_labelled or stands_out else ""


def _has_rationale(lines: list[str]) -> bool:
    texts = [_WORD.split(lines[0])[-1]]
    for at, line in enumerate(lines[1:], 1):
        if labelled := _RATIONALE.fullmatch(line):
            texts.append(labelled[1] or "".join(lines[at + 1 : at + 2]))
        elif at == 1 and not line.lstrip().startswith(("#", "|")) and not re.match(r"\W*\w+\W*:", line):
            texts.append(line)
    return any(
        len(re.findall(r"\w\w+", re.sub(r"(?i)acceptable|with|rationale", "", text))) >= FEWEST_WORDS for text in texts
    )
