"""A pair is one small project in two versions: `BAD|` lines are in the faulty one, `FIX|` lines in the fixed."""

import re
from dataclasses import dataclass
from pathlib import Path

PAIRS = Path(__file__).parent / "pairs"
MARK = re.compile(r"\s*@@(silence|impact)")


@dataclass
class Pair:
    rules: set[str]
    faulty: dict[str, str]
    fixed: dict[str, str]
    #: The role, file and line of each `@@silence` and `@@impact` in the faulty version.
    marks: set[tuple[str, str, int]]


def read_pair(path):
    head, *parts = re.split(r"^=== (.+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    header = dict(re.findall(r"^(\w+): *(.*)$", head, flags=re.MULTILINE))
    pair = Pair({header["rule"], *header.get("also", "").replace(",", " ").split()}, {}, {}, set())
    for file, body in zip(parts[::2], parts[1::2], strict=True):
        for line in body.splitlines():
            text = MARK.sub("", re.sub(r"^(BAD|FIX)\|", "", line)) + "\n"
            if not line.startswith("FIX|"):
                pair.faulty[file] = pair.faulty.get(file, "") + text
                pair.marks.update((role, file, pair.faulty[file].count("\n")) for role in MARK.findall(line))
            if not line.startswith("BAD|"):
                pair.fixed[file] = pair.fixed.get(file, "") + text
    return pair
