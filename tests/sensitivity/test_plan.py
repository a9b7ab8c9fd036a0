import json

import pytest

from tests.sensitivity.labs import BASELINE, PROPOSAL, fills, plan

COST = "param_path: execution.cost_per_trade, sweep_values: [1]"


@pytest.mark.parametrize(
    ("options", "due"),
    [
        ([], True),
        (["--cycle", 20], True),
        (["--cycle", 15], False),
        (["--cycle", 0], False),
        (["--event", "human_checkpoint"], True),
        (["--event", "handoff"], False),
        (["--cycle", 15, "--event", "Human-Checkpoint"], True),
    ],
)
def test_schedule(project, cli, options, due):
    project({"b.yaml": PROPOSAL, "fills.csv": fills()})
    outcome = cli("sensitivity", "b.yaml", "-f", "json", *options)
    assert (outcome.status, outcome.json["due"], "not due" in outcome.err) == (0, due, not due)


def test_a_run_that_is_not_due_leaves_the_last_report(project, cli):
    folder = project({"b.yaml": PROPOSAL, "last.json": "kept"})
    assert cli("sensitivity", "b.yaml", "--cycle", 3, "-o", "last.json").status == 0
    assert (folder / "last.json").read_text() == "kept"


def lab(result_path="lab/experiments/v3/result.json"):
    champion = {"experiment_id": "v3", "scores": {"composite_score": 0.5}, "result_path": result_path}
    return {
        "lab/state/champions.json": json.dumps({"production_champion": champion, "branches": {"sizing": champion}}),
        "lab/experiments/v3/result.json": json.dumps({"config": {"execution": {"cost_per_trade": 0.25}}}, indent=1),
        "lab/fills.csv": fills(),
    }


@pytest.mark.parametrize(
    ("name", "target", "assumed", "place"),
    [
        ("production_champion", "v3", 0.25, ("lab/experiments/v3/result.json", 4)),
        ("sizing", "v3", 0.25, ("lab/experiments/v3/result.json", 4)),
        ("production_baseline", "base", 1, ("lab/b.yaml", 6)),
    ],
)
def test_the_assumed_value_is_that_of_the_target(project, cli, name, target, assumed, place):
    project({**lab(), "lab/b.yaml": plan(f"{COST}, apply_to: {name}")})
    report = cli("sensitivity", "lab/b.yaml", "-f", "json").json
    origin = report["findings"][0]["steps"][0]
    assert (report["checks"][0]["target"], report["checks"][0]["assumed"]) == (target, assumed)
    assert (origin["file"], origin["line"]) == place
    assert report["targets"][0]["composite_score"] == (0.5 if target == "v3" else None)


@pytest.mark.parametrize(
    ("path", "cause"), [("gone.json", "there is no file"), ("../../../x.json", "outside the project")]
)
def test_a_champion_whose_result_cannot_be_had_is_not_taken_for_the_baseline(project, cli, path, cause):
    project({**lab(path), "lab/b.yaml": plan(COST)})
    assert cause in cli("sensitivity", "lab/b.yaml").refusal


MERGES = "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (
            BASELINE + PROPOSAL.replace("n.cost_per", "n.cost_pre"),
            "b.yaml:21: unknown param_path 'execution.cost_pre_trade'; did you mean 'execution.cost_per_trade'?",
        ),
        (PROPOSAL.replace("n.fill_probability", "n.fill_probabilty"), "did you mean 'execution.fill_probability'?"),
        (
            PROPOSAL.replace("sweep_multipliers", "sweep_multiplier"),
            "b.yaml:11: unknown key 'sweep_multiplier'; did you mean 'sweep_multipliers'?",
        ),
        (PROPOSAL.replace("every_10_cycles", "every_ten_cycles"), "b.yaml:2: trigger"),
        (PROPOSAL.replace("0.30", "30"), "run from 0 to 1"),
        (PROPOSAL.replace("0.30", ".nan"), "b.yaml:7: sweep_values"),
        (PROPOSAL.replace("0.30", "low"), "b.yaml:7: sweep_values"),
        (PROPOSAL.replace('"production_champion"', "champion"), "did you mean 'production_champion'?"),
        (PROPOSAL + "  scorer: touch ran", "unknown key 'scorer'"),
        (plan(f"{COST}, sweep_multipliers: [1]"), "either sweep_values or sweep_multipliers"),
        (plan("param_path: --help, sweep_values: [1]"), "not keys joined by dots"),
        (plan("param_path: execution, sweep_values: [1]"), "b.yaml:4: execution is not a number"),
        (plan(COST, around="a: &a {b: *a, c: *a}\n"), "unknown param_path"),
        (BASELINE, "there is no 'execution_audit' block"),
        ("", "there is no 'execution_audit' block"),
        ("execution_audit:\n\tchecks: []", "b.yaml:2: not YAML"),
        ("execution_audit: !!python/name:os.getcwd", "b.yaml:1: not YAML"),
        ("[" * 5000, "nested too deeply"),
        (MERGES, "the keys are a0"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_plans(project, cli, config, cause):
    project({"b.yaml": config, "fills.csv": fills()})
    assert cause in cli("sensitivity", "b.yaml").refusal


def test_the_ledger_is_never_guessed_among_several(project, cli):
    project(
        {"b.yaml": plan(COST), "c.yaml": plan(COST) + "  ledger: paper.csv", "live.csv": fills(), "paper.csv": fills()}
    )
    assert "several ledgers lie beside it (live.csv, paper.csv)" in cli("sensitivity", "b.yaml").refusal
    assert "of live.csv" in cli("sensitivity", "b.yaml", "--ledger", "live.csv", "-f", "json").json["method"]
    assert "of paper.csv" in cli("sensitivity", "c.yaml", "-f", "json").json["method"]
    assert "is an input" in cli("sensitivity", "c.yaml", "-o", "paper.csv").refusal
