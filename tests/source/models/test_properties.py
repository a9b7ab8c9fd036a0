"""A model may state only what the analysis reads."""

import dataclasses
import re
from pathlib import Path

from graphlens.source.models import Failure, Operation
from graphlens.source.models.library import KINDS
from graphlens.source.models.loading import shipped_files

SOURCE = Path(__file__).parents[3] / "graphlens" / "source"
VOCABULARY, *MODELS = (file.read_text(encoding="utf-8") for file in shipped_files())


def code(*, of_models):
    files = (file for file in SOURCE.rglob("*.py") if (file.parent.name == "models") == of_models)
    return "\n".join(file.read_text(encoding="utf-8") for file in files if file.name != "checking.py")


def test_every_property_is_loaded():
    """The manual's test reads `checked`."""
    properties = set(re.findall(r"^:(\w+) a rdf:Property", VOCABULARY, re.MULTILINE)) - {*KINDS, "checked"}
    assert {name for name in properties if f'"{name}"' not in code(of_models=True)} == set()


def test_the_analysis_reads_every_field_of_a_call():
    """`vary` is read through `given`."""
    fields = {field.name for kind in (Operation, Failure) for field in dataclasses.fields(kind)} - {"vary"}
    assert {name for name in fields if not re.search(rf"\.{name}\b", code(of_models=False))} == set()


def test_everything_that_a_model_fixes_is_read():
    lines = (line for text in MODELS for line in re.sub(r':(?:option|constants) "[^;\]]*', "", text).split("\n"))
    names = {name for line in lines if line.lstrip()[:1] != "#" for name in re.findall(r'[ "](\w+)=\w', line)}
    both = code(of_models=False) + code(of_models=True)
    assert len(names) > 10
    assert {
        name for name in names if not re.search(rf'fixed(\.get\(|\[)"{name}"|"{name}" (not )?in \S*fixed', both)
    } == set()
