"""The lexicon, the vocabulary and the settings' former names agree with each other."""

import re
from pathlib import Path

import graphlens.documents
from graphlens.documents.language.lexicon import tables
from graphlens.documents.signs import table
from graphlens.documents.vocabulary import GUARDS
from graphlens.documents.wording import meaning

#: What the reader of sentences supplies by itself.
SUPPLIED = {"COMPONENT", "NAMED_AGGREGATOR", "PROSE", "ITEM", "ROW", "LABEL", "CODE", "STEP", "BRANCH", "LONG"}
PARTS = [each.get(part, {}) for each in tables("concepts/*") for part in ("words", "verbs")]
ENTRIES = [entry for name in ("steps", "guards") for entry in tables(name)[0].values()]
DEFINED = [concept for part in PARTS for concept in part]
USED = set(re.findall(r"\b[A-Z][A-Z_]+\b", " ".join(str(text) for each in PARTS + ENTRIES for text in each.values())))


def test_every_concept_that_is_used_is_defined_once():
    assert len(DEFINED) == len(set(DEFINED))
    assert USED - SUPPLIED - set(DEFINED) == set()


def test_every_concept_is_used():
    code = "".join(path.read_text("utf-8") for path in Path(graphlens.documents.__file__).parent.rglob("*.py"))
    built = {name for name in DEFINED if name.startswith("WAY_") or name.endswith("_ALONE")}
    assert set(DEFINED) - USED - built - set(re.findall(r'"([A-Z_]+)"', code)) == set()


def test_every_kind_has_signs_and_a_meaning():
    kinds = {kind for step, guards in GUARDS.items() for kind in (step, *guards)}
    assert set(table()) == kinds
    assert all(table()[kind].wordings and meaning(kind) for kind in kinds)


def test_every_former_name_stands_for_kinds_that_exist():
    [former] = tables("former-names")
    assert set(" ".join([*former["kinds"].values(), *former["sufferers"].values()]).split()) <= set(table())
