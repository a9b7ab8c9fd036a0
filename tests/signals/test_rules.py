import json
import random
import re
from fractions import Fraction

import pytest

from graphlens.rules.catalog import rules_for
from graphlens.settings.signals import SignalSettings
from graphlens.signals.scanning import scan

MISSING = object()


def skill(present=False, label=None, on=(), off=None):
    """The weights that are `off` make the sum up to 1 unless they are given."""
    off = [float(1 - sum(Fraction(str(weight)) for weight in on))] if off is None else off
    weights = [(True, weight) for weight in on] + [(False, weight) for weight in off]
    pattern = {key: value for key, value in (("present", present), ("classification", label)) if value is not MISSING}
    return {"pattern": pattern, "signals": {f"s{n}": {"present": p, "weight": w} for n, (p, w) in enumerate(weights)}}


def findings(tickers, **settings):
    content = json.dumps({"interval": "1h", "tickers": tickers}).encode()
    return [each.fields for each in scan([("scan.json", content)], SignalSettings(**settings)).anomalies]


def shapes(row, tier="skills", **settings):
    return {each["shape"]: each["severity"] for each in findings({"A": {tier: {"k": row}}}, **settings)}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (skill(on=[0.9]), {}),
        (skill(on=[0.1, 0.2]), {}),
        (skill(on=[0.1, 0.2001]), {"pattern_b_1": "medium"}),
        (skill(on=[0.2, 0.2999]), {"pattern_b_1": "medium"}),
        (skill(on=[0.2, 0.3]), {"pattern_b_1": "high"}),
        (skill(on=[0.03, 0.29, 0.18]), {"pattern_b_1": "high"}),
        (skill(True, "UP", on=[0.5, 0.5]), {}),
        (skill(1, "", on=[0.5, 0.5]), {}),
        (skill(MISSING, MISSING, on=[0.5, 0.5]), {"pattern_b_1": "high"}),
        (skill(True), {}),
        (skill(True, on=[0.1]), {"pattern_b_2": "high"}),
        (skill(True, MISSING, on=[0.1]), {"pattern_b_2": "high"}),
        (skill(True, "", on=[0.1]), {}),
        (skill(1, on=[0.1]), {}),
        (skill(True, on=[0.2, 0.2]), {"pattern_b_1": "medium", "pattern_b_2": "high"}),
        (skill(False, "UP"), {"pattern_b_3": "high"}),
        (skill(False, ""), {"pattern_b_3": "high"}),
        (skill(False, None), {}),
        (skill(MISSING, "UP"), {}),
        (skill(0, "UP"), {}),
        (skill(off=[0.5, 0.45]), {}),
        (skill(off=[0.5, 0.4499]), {"weight_drift": "medium"}),
        (skill(off=[0.5, 0.55]), {}),
        (skill(off=[0.5, 0.5501]), {"weight_drift": "medium"}),
        (skill(True, "UP", on=[0.5], off=[0.4]), {"weight_drift": "medium"}),
        (skill(off=[]), {}),
        (skill(off=[1, "0.5", True, None, float("nan"), 1e-30]), {}),
        (skill(off=[True]), {"weight_drift": "medium"}),
        ({"signals": {"a": {"present": 1, "weight": 0.5}, "b": {"present": "yes", "weight": 0.5}}}, {}),
    ],
)
def test_skill_rules(row, expected):
    assert shapes(row) == expected


@pytest.mark.parametrize(
    ("convictions", "skewed"),
    [
        ([3] * 5, False),
        ([3] * 6, True),
        ([3] * 5 + [4], False),
        ([3] * 5 + [10**30], False),
        ([3] * 5 + [4.0], True),
        ([None] * 6, True),
    ],
)
def test_calibration_skew(convictions, skewed):
    row = {"ideas": [{"conviction": each} for each in convictions]}
    assert shapes(row, "strategies") == ({"l3_calibration_skew": "low"} if skewed else {})


def test_drift_names_weights_that_are_not_numbers():
    (found,) = findings({"A": {"skills": {"k": skill(off=["0.5", 0.5])}}})
    assert found["summary"].endswith("sum to 0.50 (target 1.0 +/- 0.05); weights that are not numbers count as 0 (1)")


def test_ideas_of_two_strategies_are_not_added():
    row = {"ideas": [{"conviction": 1}] * 3}
    assert findings({"A": {"strategies": {"a": row, "b": row}}}) == []


def timeframes(**rows):
    return {"tfs": {tf.removeprefix("_"): {"skills": {"k": row}} for tf, row in rows.items()}}


@pytest.mark.parametrize(
    ("first", "second", "contradicts"),
    [
        ("HEALTHY_UPTREND", "WEAKENING", True),
        ("DEGRADING", "HEALTHY_PULLBACK_UPTREND", True),
        ("HEALTHY_DOWNTREND", "DEGRADING", True),
        ("HEALTHY_UPTREND", "HEALTHY_DOWNTREND", False),
        ("WEAKENING", "DEGRADING", False),
        ("healthy_uptrend", "WEAKENING", False),
    ],
)
def test_contradiction(first, second, contradicts):
    found = findings({"A": timeframes(_4h=skill(True, second), _1h=skill(True, first))})
    told = [(each["tf"], each["classification_a"], each["classification_b"], each["severity"]) for each in found]
    assert told == [("1h/4h", first, second, "medium")] * contradicts


def test_a_contradiction_needs_one_ticker_one_skill_and_two_fired_patterns():
    healthy, weak = skill(True, "HEALTHY_UPTREND"), skill(True, "WEAKENING")
    tickers = {
        "ghost": timeframes(_1h=healthy, _4h=skill(None, "WEAKENING")),
        "skills": {"tfs": {"1h": {"skills": {"a": healthy}}, "4h": {"skills": {"b": weak}}}},
        "up": timeframes(_1h=healthy),
        "down": timeframes(_4h=weak),
        "three": timeframes(_1h=healthy, _4h=weak, _1d=weak),
    }
    assert [(each["ticker"], each["tf"]) for each in findings(tickers)] == [("three", "1d/1h"), ("three", "1h/4h")]


def test_thresholds_are_settings(project, cli):
    envelope = {"tickers": {"A": {"skills": {"k": skill(on=[0.3, 0.3])}}}}
    project({"graphlens.toml": "[signals]\nhigh_weight = 0.7", "scan.json": json.dumps(envelope)})
    assert cli("signals", "scan.json", "--json").json["findings"][0]["severity"] == "medium"
    assert shapes(skill(on=[0.9]), min_sub_signals=1) == {"pattern_b_1": "high"}


def test_fields_and_order():
    ideas = {"ideas": [{"conviction": each} for each in (3, 1, 3, 3, 2, "high")]}
    found = findings({"A": {"strategies": {"follow": ideas}}, "B": {"skills": {"k": skill(on=[0.25, 0.35])}}})
    assert found[0] == {
        "tag": "[BUG]",
        "shape": "pattern_b_1",
        "ticker": "B",
        "tf": "1h",
        "skill": "k",
        "summary": "Pattern B Shape #1: 2 subs (w=0.60) but pattern absent",
        "wsum": 0.6,
        "present_sub_signals": ["s0", "s1"],
        "severity": "high",
    }
    assert (found[1]["tag"], found[1]["ideas_count"], found[1]["high_conviction_count"]) == ("[INFO]", 6, 0)
    assert found[1]["conviction_distribution"] == {"1": 1, "2": 1, "3": 3}


def test_a_ticker_gets_the_same_findings_alone_as_among_others():
    chance = random.Random(5)

    def row():
        label = chance.choice([None, "WEAKENING", "HEALTHY_UPTREND"])
        return skill(chance.random() < 0.7, label, chance.choices([0.1, 0.3], k=chance.randint(0, 3)), [0.4])

    tickers = {f"T{n}": timeframes(_1h=row(), _4h=row()) for n in range(60)}
    together = findings(tickers)
    assert len({each["shape"] for each in together}) == 5
    for name, entry in tickers.items():
        assert [each for each in together if each["ticker"] == name] == findings({name: entry})


@pytest.mark.parametrize("rule", rules_for("signals"), ids=lambda rule: rule.name)
def test_the_examples_in_the_help_are_true(rule):
    faulty, fixed = (scan([("help", text.encode())]) for text in re.findall("```json(.*?)```", rule.help, re.DOTALL))
    assert [each.fields["shape"] for each in faulty.anomalies] == [rule.name]
    assert fixed.anomalies == []
