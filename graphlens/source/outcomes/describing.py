"""Abstract values and outcomes as text, for people who look into the analysis."""

from __future__ import annotations

from graphlens.source.outcomes.values import (
    Constant,
    Fields,
    Items,
    Opaque,
    Options,
    Outcome,
    Promise,
    Reply,
    Status,
    Value,
)
from graphlens.source.ssa.listing import shown


def outcome_text(outcome: Outcome) -> str:
    returned = [f"returns {value_text(outcome.value)}"] if outcome.value else []
    raised = [f"raises {value_text(outcome.error)}"] if outcome.error else []
    return " or ".join((*returned, *raised)) or "never comes back"


def value_text(value: Value) -> str:
    made = " (a default from {}:{})".format(*value.default.place) if value.default else ""
    return _content_text(value) + made


def _content_text(value: Value) -> str:
    match value.content:
        case Constant(constant):
            return shown(constant)
        case Opaque(truth):
            known = "something" if truth is None else f"something {str(truth).lower()}"
            return f"{known} that depends on the ending" if value.is_tainted else known
        case Status(surely, maybe):
            return f"a status that says {' or '.join((*surely, *maybe))}"
        case Reply() as reply:
            return next(iter(reply.ending.classes), "an error") if reply.is_error else "the reply"
        case Fields(items, rest, classes):
            fields = [*(f"{name}: {value_text(each)}" for name, each in items), *(["…"] if rest else [])]
            return f"{next(iter(classes), '')}{{{', '.join(fields)}}}"
        case Items(items, is_exact):
            return f"[{', '.join([*map(value_text, items), *([] if is_exact else ['…'])])}]"
        case Promise(result, error):
            return f"a promise that {outcome_text(Outcome(result, error))}"
        case Options(options):
            return f"({' | '.join(map(value_text, options))})"
