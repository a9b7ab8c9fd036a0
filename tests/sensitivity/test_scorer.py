import shlex
import sys
import time
from pathlib import Path

import pytest

from tests.sensitivity.labs import column, plan, rules

SAMPLES = Path(__file__).parents[2] / "samples" / "sensitivity"
PYTHON = shlex.quote(sys.executable)
FILL = "param_path: execution.fill_probability, sweep_values: [0.3, 0.4, 0.5, 0.7]"


@pytest.fixture
def score(project, cli):
    def run(body, *options, config=None, arguments="{value}"):
        project({"b.yaml": config or plan(FILL), "s.py": f"import sys, time\nx = sys.argv[1]\n{body}"})
        return cli("sensitivity", "b.yaml", "-f", "json", "--scorer", f"{PYTHON} s.py {arguments}", *options)

    return run


def curve_of(outcome):
    return outcome.json["checks"][0]["curves"][0]


@pytest.mark.parametrize(("zero", "extrapolated"), [(0.15, True), (0.45, False)])
def test_the_crossing_of_a_straight_line(score, zero, extrapolated):
    outcome = score(f"print('working'); print(5 * (float(x) - {zero}))")
    assert curve_of(outcome)["zero_crossings"] == [{"value": pytest.approx(zero), "extrapolated": extrapolated}]
    assert curve_of(outcome)["robustness_discount"]["value"] == pytest.approx((0.3 - zero) / (0.6 - zero))
    assert rules(outcome.json) == ([] if extrapolated else ["fragile-assumption"])


def test_no_crossing_is_extrapolated_to_an_impossible_value(score):
    assert curve_of(score("print(1 + float(x))"))["zero_crossings"] == []


def test_a_failed_run_is_a_failed_row_and_never_a_zero(score):
    body = """
if x == '0.3': print(1); sys.exit('no data')
if x == '0.4': time.sleep(60)
print({'0.5': 'NaN', '0.6': '{"sharpe": 2}', '0.7': '{"score": 9}'}[x])
"""
    outcome = score(body, "--timeout", 3, "--jobs", 5)
    curve = curve_of(outcome)
    assert column(curve) == {0.3: None, 0.4: None, 0.5: None, 0.6: 2, 0.7: None}
    assert list(column(curve, "failure").values()) == [
        "exit status 1: no data",
        "timed out after 3 s",
        "sharpe is not a finite number",
        None,
        "the result has no sharpe; see --metric",
    ]
    assert "may be the worst" in curve["robustness_discount"]["undefined"]
    assert (outcome.status, curve["zero_crossings"], rules(outcome.json)) == (0, [], ["unswept-assumption"])


def test_with_no_result_at_all_the_job_is_not_done(score):
    outcome = score("pass")
    assert (outcome.status, "printed no result" in outcome.out) == (2, True)


def test_runs_overlap(score):
    body = """
from pathlib import Path
Path(x + '.started').touch()
while len(list(Path().glob('*.started'))) < 5: time.sleep(0.02)
print(1)
"""
    assert set(column(curve_of(score(body, "--jobs", 5, "--timeout", 20))).values()) == {1}


@pytest.mark.skipif(sys.platform == "win32", reason="process groups")
def test_a_timeout_ends_what_the_scorer_started(score):
    body = "import os\nif not os.fork():\n    time.sleep(2); open('orphan', 'w')\ntime.sleep(60)"
    score(body, "--timeout", 1, config=plan("param_path: execution.fill_probability, sweep_values: [0.6]"))
    time.sleep(1.5)
    assert not Path("orphan").exists()


def test_arguments_reach_the_scorer_as_they_are(score):
    config = plan("param_path: execution.batch_size, sweep_multipliers: [2]")
    body = "assert sys.argv[2:] == ['$HOME;*', 'execution.batch_size']\nprint(int(x))"
    assert column(curve_of(score(body, config=config, arguments="{value} $HOME;* {param}"))) == {32: 32, 64: 64}


def test_only_the_swept_value_changes_in_the_configuration(score):
    config = plan("param_path: live.cost, sweep_values: [3]", around="live: &a {cost: 2}\npaper: *a\n")
    body = """
import json, yaml
config = yaml.safe_load(open(x))
print(json.dumps({'a': {'b': config['live']['cost'] * 10 + config['paper']['cost']}}))
"""
    assert column(curve_of(score(body, "--metric", "a.b", config=config, arguments="{config}"))) == {2: 22, 3: 32}


def test_a_lab_runner_needs_no_placeholders(cli):
    command = f"{PYTHON} {shlex.quote(str(SAMPLES / 'scorer.py'))}"
    report = cli("sensitivity", SAMPLES / "branches.yaml", "--scorer", command, "-f", "json").json
    zeros = [each["curves"][0]["zero_crossings"][0]["value"] for each in report["checks"][:2]]
    assert zeros == pytest.approx([0.375, 1.7], abs=1e-3)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-scorer", "no program 'no-such-scorer'"),
        ("", "no program"),
        (f"{PYTHON} 'open", "no closing quotation"),
        (f"{PYTHON} s.py | tail", "no shell is used"),
        (f"{PYTHON} s.py {{output}}", "every run would be the same"),
    ],
)
def test_bad_commands(project, cli, command, cause):
    project({"b.yaml": plan(FILL)})
    assert cause in cli("sensitivity", "b.yaml", "--scorer", command).refusal
