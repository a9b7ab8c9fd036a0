"""The examples that `graphlens explain` shows do what their headings say."""

import re

import pytest

from graphlens.rules.catalog import rules_for

FILES = {"python": "bot.py", "typescript": "bot.ts"}
each_rule = pytest.mark.parametrize("rule", rules_for("source"), ids=lambda rule: rule.name)


def example(rule, heading):
    language, code = re.search(rf"^## {heading}\n.*?^```(\w+)\n(.*?)^```", rule.help, re.DOTALL | re.MULTILINE).groups()
    return {FILES[language]: code}


def alarms(analysis):
    assert not analysis.coverage.unread
    return [finding.rule for finding in analysis.findings if finding.severity != "note"]


@each_rule
def test_the_faulty_example_has_this_chain_and_no_other(rule, analyze):
    assert alarms(analyze(example(rule, "Faulty"))) == [rule.name]


@each_rule
def test_the_fixed_example_has_no_chain(rule, analyze):
    assert alarms(analyze(example(rule, "Fixed"))) == []
