"""The lexicon and the vocabulary agree with each other."""

import re

from graphlens.documents.language.frames import frames
from graphlens.documents.language.lexicon import tables
from graphlens.resources import ONTOLOGIES

#: What the reader of sentences supplies by itself.
SUPPLIED = {"COMPONENT", "NAMED_AGGREGATOR", "PROSE", "ITEM", "ROW", "LABEL", "CODE", "STEP", "BRANCH"}
SUPPLIED |= {"LONG", "SKETCHY", "PLAIN"}


def test_every_concept_that_is_used_is_defined_once():
    parts = [table.get(part, {}) for table in tables("concepts/*") for part in ("words", "verbs")]
    defined = [concept for part in parts for concept in part]
    used = {name for part in parts for text in part.values() for name in re.findall(r"\b[A-Z][A-Z_]+\b", text)}
    for frame in frames().values():
        groups = [*frame.patterns.values(), frame.unless, *frame.traits.values()]
        used.update(name for patterns in groups for pattern in patterns for need in pattern for name in need.concepts)
    assert len(defined) == len(set(defined))
    assert used - SUPPLIED - set(defined) == set()


def test_every_kind_of_statement_and_every_trait_is_described():
    described = set(
        re.findall(r"^gl:(\w+)", (ONTOLOGIES / "vocabulary/documents.ttl").read_text("utf-8"), re.MULTILINE)
    )
    named = {name for frame in frames().values() for name in (frame.kind, *frame.traits, *frame.ties)}
    assert named - described == set()
