"""The policy of a library that calls a function again when it fails."""

from __future__ import annotations

from graphlens.source.linking.atoms import Class, Closure, External, Frame, Site
from graphlens.source.linking.edges import is_callable
from graphlens.source.outcomes import operators
from graphlens.source.outcomes.evaluation import Summaries
from graphlens.source.outcomes.values import Fields, Value, of
from graphlens.source.relations.constants import Field, Ref
from graphlens.source.words import means


def tries_again(summaries: Summaries, frame: Frame, error: Value, kind: str) -> bool | None:
    """Whether the library that a frame of the prelude stands for retries after an error.

    What is retried is named by error classes or by a test, in whichever option. With neither, everything is.
    """
    if any(means(name, "call.gives_up") for name in operators.classes_of(error)):
        return False
    options = _options(summaries, frame.site(0).in_project)
    names = [_class_name(atom) for each in options for atom in each.value.frame.values[each.value.slot]]
    is_inverted = any(means(each.value.instruction.name, "call.excepted") for each in options)
    if classes := [name for name in names if name]:
        holds = operators.is_instance(error, classes)
        return holds if holds is None else holds != is_inverted
    for name, (owner, slot, _) in options:
        for test in (
            each
            for each in summaries.program.frames
            if means(name, "call.retried", "call.gives_up") and each.closure in owner.values[slot]
        ):
            # Newer libraries pass a context that holds the error.
            given = of(Fields((("error", error),), error, operators.classes_of(error), True), True)
            summary = summaries.entering(test, tuple((param, given) for param in test.code.params[:1]), kind)
            answer = summary.outcome().value if summary else None
            holds = operators.truth(answer, test.is_python) if answer else None
            return holds if holds is None else holds != means(name, "call.gives_up")
    return True


def _options(summaries: Summaries, site: Site) -> list[Field]:
    """The options, at any depth, that say what is retried."""
    frame, call = site
    constants = summaries.program.constants
    makers = [atom.made_at for atom in frame.values[call.args[0]] if isinstance(atom, External) and atom.made_at]
    calls = [Ref(each.frame, each.instruction.index) for each in (*makers, site)]
    given = [each for ref in calls for each in constants.given_to(ref, ("",) * len(ref.instruction.args))]
    given = [each for each in given if each.name or not is_callable(each.value.frame.values[each.value.slot])]
    found = constants.fields(given)
    return [
        each
        for each in found
        if means(each.name, "call.retried", "call.gives_up")
        or not (each.name or any(isinstance(atom, Closure) for atom in each.value.frame.values[each.value.slot]))
    ]


def _class_name(atom: object) -> str:
    if isinstance(atom, External) and atom.made_at is None and atom.path and atom.path[-1][:1].isupper():
        return atom.path[-1]
    return atom.name if isinstance(atom, Class) else ""
