"""Damaged documents never crash a reader, and every line that is cited exists. Set ROUNDS for a longer run."""

import os
import random
from pathlib import Path

import pytest

from tests.pair_cases import PAIRS, read_pair

ROUNDS = int(os.environ.get("ROUNDS", "6"))
PIECES = [*"┌┐└┘│─┬┴├┼▶◀▼▲═║+-|<>^v[](){}\"'`*_#:;,.&\t\n→🚀中\u0301\u200d\x0c\x85\u2028", "-->", "->>", "```", "\n\n"]
PIECES += [
    "end",
    "as",
    "not ",
    "[*]",
    "subgraph",
    "note ",
    "@startuml",
    "| - |",
    "---\n",
    "Rel(",
    "1. ",
    "- [ ] ",
    "<br>",
]
TEXTS = [text for path in sorted((PAIRS / "doc").glob("*.txt")) for text in read_pair(path).faulty.values()]
TEXTS += [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("overviews/*.md"))]


def damaged(chance):
    text = chance.choice(TEXTS)
    for _ in range(chance.randint(1, 25)):
        at, length = chance.randrange(len(text) + 1), chance.choice([0, 0, 1, 3, 40])
        other = chance.choice(TEXTS)[chance.randrange(400) :][: chance.randrange(60)]
        text = (
            text[:at]
            + chance.choice([chance.choice(PIECES) * chance.choice([1, 1, 2, 30]), other, ""])
            + text[at + length :]
        )
    return text


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_documents_are_read_and_cited_truly(seed, analyze):
    chance = random.Random(seed)
    files = {f"design{number}.md": damaged(chance) for number in range(20)}
    analysis = analyze({name: text.encode() for name, text in files.items()})
    places = [place for node in analysis.graph.nodes() if (place := analysis.graph.place(node))]
    assert places
    assert all(1 <= line <= files[file].count("\n") + 1 for file, line in places)
