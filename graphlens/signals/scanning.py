"""Runs the classifier rules, and gives each answer to every row that it stands for.

A query binds `?skill`, `?strategy` or `?timeline`. Its header has the `tag`, and as `fields` the
variables that the finding shows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from graphlens.errors import GraphlensError
from graphlens.graph.store import Row, Value
from graphlens.rules.catalog import Rule, rules_for
from graphlens.rules.runner import fill
from graphlens.settings.signals import SignalSettings
from graphlens.signals.envelopes import read_envelopes
from graphlens.signals.facts import Facts, state_facts
from graphlens.signals.model import SEVERITY_OF, Anomaly, Envelopes, Scan

SUBJECTS = ("skill", "strategy", "timeline")
_CLASSIFIER_SEVERITY = {ours: theirs for theirs, ours in SEVERITY_OF.items()}
#: An error message lists the first failure and so many more.
MOST_FURTHER = 9


def scan(inputs: Iterable[tuple[str, bytes]], settings: SignalSettings | None = None) -> Scan:
    """Scan files, each given by its name and content, as one body of results."""
    envelopes, files = Envelopes(), []
    for file, content in inputs:
        files.append(file)
        read_envelopes(content, file, envelopes)
    if not (envelopes.skills or envelopes.strategies or envelopes.recorded is not None):
        raise GraphlensError(_nothing_to_check(envelopes, files))
    facts = state_facts(envelopes, settings or SignalSettings())
    found = [
        each
        for rule in rules_for("signals")
        for answer in facts.graph.select(rule.query)
        for each in _anomalies(rule, answer, facts, envelopes)
    ]
    recorded = envelopes.recorded or []
    return Scan(
        anomalies=[*(anomaly for _, anomaly in sorted(found, key=lambda each: each[0])), *recorded],
        failures=envelopes.failures,
        tickers=len(envelopes.tickers),
        skills=len(envelopes.skills),
        strategies=len(envelopes.strategies),
        recorded=len(recorded),
    )


def _nothing_to_check(envelopes: Envelopes, files: list[str]) -> str:
    if not envelopes.failures:
        return f"{', '.join(files)}: nothing to check: 'tickers' is empty"
    first, *rest = envelopes.failures
    shown = "; ".join(
        ": ".join(filter(None, [each.ticker, each.name, each.error])) for each in [first, *rest[:MOST_FURTHER]]
    )
    more = f"; and {len(rest) - MOST_FURTHER:,} more" if len(rest) > MOST_FURTHER else ""
    return f"{first.spot.file}:{first.spot.line}: nothing could be checked ({shown}{more})"


def _anomalies(
    rule: Rule, answer: Row, facts: Facts, envelopes: Envelopes
) -> Iterator[tuple[tuple[int, int, str, str], Anomaly]]:
    """Each anomaly after its rank: skills, strategies and then timelines, each in the order of the input."""
    subject = next(name for name in SUBJECTS if name in answer)
    shown = rule.header.get("fields", "").split()
    values: dict[str, Any] = {name: _plain(value) for name, value in answer.items()}
    head = {"tag": rule.header["tag"], "shape": rule.name}
    summary = fill(rule.header["title"], facts.graph, {name: _written(value) for name, value in answer.items()})
    severity = _CLASSIFIER_SEVERITY[str(answer.get("severity", rule.header["severity"]))]
    for position in facts.members[str(answer[subject])]:
        other = None
        if subject == "skill":
            row = envelopes.skills[position]
            spot, about = row.spot, {"ticker": row.ticker, "tf": row.tf, "skill": row.name}
            values["present_sub_signals"] = row.present_names
        elif subject == "strategy":
            strategy = envelopes.strategies[position]
            spot, about = strategy.spot, {"ticker": strategy.ticker, "tf": strategy.tf, "strategy": strategy.name}
            values["conviction_distribution"] = {str(level): ideas for level, ideas in strategy.ideas.convictions}
        else:
            first, second = (facts.timelines[position][values[tf]] for tf in ("tf_a", "tf_b"))
            about = {"ticker": first.ticker, "tf": f"{first.tf}/{second.tf}", "skill": first.name}
            spot, other = first.spot, second.spot
        fields = {**head, **about, "summary": summary, **{name: values[name] for name in shown}, "severity": severity}
        yield (SUBJECTS.index(subject), position, rule.name, about["tf"]), Anomaly(fields, spot, other)


def _written(value: Value) -> Value:
    """A weight in full, so that a sum just past a threshold does not read as the threshold."""
    return f"{value:.2f}" if isinstance(value, Decimal) and value == round(value, 2) else value


def _plain(value: object) -> object:
    return float(round(value, 4)) if isinstance(value, Decimal) else value
