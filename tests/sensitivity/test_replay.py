import xml.dom.minidom
from pathlib import Path

import numpy as np
import pytest

from graphlens.project.files import find_project
from graphlens.sensitivity.discovery import sweeps_in
from graphlens.sensitivity.facts import plot_of
from graphlens.settings import Settings
from tests.sensitivity.labs import BASELINE, PROPOSAL, column, fills, plan, rules

SAMPLE = Path(__file__).parents[2] / "samples" / "sensitivity" / "branches.yaml"
FILL = "param_path: execution.fill_probability, sweep_values: [0.3, 0.45, 0.9]"
COST = "param_path: execution.cost_per_trade, sweep_multipliers: [0.5, 1.5, 3]"
SIZE = "param_path: execution.position_size, sweep_values: [50, 1000, 5000]"
#: What the 20 trades move, in and out.
TURNOVER = 20 * 100 + 12 * 106 + 8 * 96


@pytest.fixture
def sweep(project, cli):
    def run(config, *options, ledger=None):
        project({"branches.yaml": config, "fills.csv": ledger or fills()})
        outcome = cli("sensitivity", "branches.yaml", "--format", "json", *options)
        assert outcome.out, outcome.err
        return outcome.json

    return run


def curve_of(report, number=0):
    return report["checks"][0]["curves"][number]


def test_cost_crosses_zero_at_the_mean_profit_before_fees(sweep):
    report = sweep(plan(COST))
    curve = curve_of(report)
    assert column(curve, "profit") == pytest.approx({0.5: 30, 1: 20, 1.5: 10, 3: -20})
    assert [row["value"] for row in curve["rows"] if row["assumed"]] == [1]
    assert curve["zero_crossings"] == [{"value": 2, "extrapolated": False}]
    assert column(curve)[1] == pytest.approx(1 / np.std([5] * 12 + [-5] * 8, ddof=1) * 365**0.5)
    assert rules(report) == ["fragile-assumption"]
    assert report["findings"][0]["steps"][0]["line"] == 6


@pytest.mark.parametrize(("highest", "fragile"), [(1.99, False), (2, True)])
def test_a_crossing_warns_only_in_the_realistic_range(sweep, highest, fragile):
    report = sweep(plan(f"{COST}, realistic_range: [0.5, {highest}]"))
    assert rules(report) == ["fragile-assumption"] * fragile


def test_a_crossing_beyond_the_sweep_is_marked(sweep):
    report = sweep(plan("param_path: execution.cost_per_trade, sweep_values: [1.25, 1.5]"), "--score", 0.8)
    assert curve_of(report)["zero_crossings"] == [{"value": 2, "extrapolated": True}]
    (target,) = report["targets"]
    assert (target["robustness_discount"]["value"], target["adjusted_score"]["value"]) == pytest.approx((0.5, 0.4))
    assert rules(report) == []


def test_a_hurdle_moves_the_crossing_of_sharpe(sweep):
    curve = curve_of(sweep(plan(COST), "--capital", 1000, "--hurdle", 0.2))
    assert curve["zero_crossings"][0]["value"] == pytest.approx(2 - 1000 * (1.2 ** (1 / 365) - 1))


@pytest.mark.parametrize(
    ("path", "zero"), [("fee_bps", 40 / TURNOVER * 1e4), ("slippage_bps", 10 + 20 / TURNOVER * 1e4)]
)
def test_rates_are_charged_on_the_money_traded(sweep, path, zero):
    curve = curve_of(sweep(plan(f"param_path: execution.{path}, sweep_values: [0, 200]")))
    assert curve["zero_crossings"][0]["value"] == pytest.approx(zero)


def test_random_misses_scale_the_profit_and_adverse_ones_turn_it(sweep):
    report = sweep(plan(FILL))
    random, adverse = report["checks"][0]["curves"]
    assert column(random, "profit") == pytest.approx({0.3: 10, 0.45: 15, 0.6: 20, 0.9: 30})
    assert random["zero_crossings"] == []
    # The profit is gone with the 4 best of 20 trades.
    assert column(adverse, "profit") == pytest.approx({0.3: -30, 0.45: -5, 0.6: 20, 0.9: 30})
    assert adverse["zero_crossings"] == [{"value": pytest.approx(0.6 * 16 / 20), "extrapolated": False}]
    (target,) = report["targets"]
    assert target["worst_case"]["robustness_discount"]["value"] < 0 < target["robustness_discount"]["value"] < 1


def test_the_sharpe_of_random_misses_is_that_of_a_simulation(sweep):
    chance = np.random.default_rng(0)
    exits = np.round(chance.normal(102.5, 4, 1500), 2)
    curve = curve_of(sweep(plan(FILL), ledger=fills(exits)))
    draws = (exits - 101) * (chance.random((200, len(exits))) < 0.5)
    assert column(curve)[0.3] == pytest.approx(np.mean(draws.mean(1) / draws.std(1)) * 365**0.5, rel=0.02)
    assert column(curve)[0.9] == pytest.approx(column(curve)[0.6] * 1.5**0.5)


def test_crossings_between_two_rows_are_found_and_drawn(cli):
    arguments = ("sensitivity", SAMPLE, "--hurdle", "0.05")
    (curve,) = cli(*arguments, "--format", "json").json["checks"][-1]["curves"]
    assert all(row["metric"] < 0 for row in curve["rows"])
    assert [100 < each["value"] < 500 for each in curve["zero_crossings"]] == [True, True]
    assert "after a hurdle of 5% a year" in " ".join(cli(*arguments).out.split())


def test_a_plot_crosses_zero_where_the_sentence_says():
    (result,), _ = sweeps_in(find_project([SAMPLE.parent], Settings()).files, Settings())
    points = plot_of(result.sweeps[-1])["series"][0]["points"]
    (crossing,) = result.sweeps[-1].curves[0][0].crossings
    assert np.interp(crossing.value, *zip(*points, strict=True)) == pytest.approx(0, abs=1e-6)


def test_size_needs_depth_or_an_impact_model(sweep):
    report = sweep(plan(SIZE, COST))
    assert "size needs depth or an impact model" in report["checks"][0]["not_swept"]
    assert "unswept-assumption" in rules(report)
    by_depth = curve_of(sweep(plan(SIZE), ledger=fills(depth=0.05)))
    assert by_depth["zero_crossings"][0]["value"] == pytest.approx(100 * 20 / (TURNOVER * 0.01 * 0.05))
    stated = curve_of(sweep(plan(SIZE), "--impact-bps", 10))
    assert stated["zero_crossings"][0]["value"] == pytest.approx(100 * (20 / (TURNOVER * 0.001)) ** 2)


def test_a_smaller_size_is_not_pessimistic(sweep):
    report = sweep(
        plan("param_path: execution.position_size, sweep_values: [10, 200], impact_bps: 1"), "--metric", "pnl"
    )
    assert report["targets"][0]["robustness_discount"]["value"] == 1


@pytest.mark.parametrize("assumed", [2, 2.5])
def test_no_edge_at_the_assumed_value_gives_no_discount(sweep, assumed):
    report = sweep(plan(COST, FILL), "--assume", f"execution.cost_per_trade={assumed}", "--score", 1)
    (target,) = report["targets"]
    assert (target["robustness_discount"]["value"], target["adjusted_score"]["value"]) == (None, None)
    assert "at the assumed value" in target["robustness_discount"]["undefined"]
    assert "losing-assumption" in rules(report)


def test_a_negative_score_is_not_improved_by_a_discount(sweep):
    assert sweep(plan(COST), "--score", -1)["targets"][0]["adjusted_score"]["value"] is None


def test_calibration(sweep):
    assert [each["rule"] for each in sweep(plan(f"{COST}, realistic_range: [1, 1]"))["findings"]] == [
        "uncalibrated-assumption"
    ]
    assert sweep(plan(f"{COST}, realistic_range: [1, 1], calibration: live fills"))["findings"] == []


def orders(missed):
    rows = ["time,event,order_id,market,side,quantity,price,fee"]
    for number, fill in enumerate(fills().splitlines()[1:]):
        time, rest = fill.split(",", 1)
        rows += [f"{time},submitted,o{number},{rest.removesuffix('0.5')}", f"{time[:-2]}5Z,fill,o{number},{rest}"]
    for number in range(missed):
        rows += [
            f"2026-03-01T09:{number:02}:00Z,{event},m{number},SOL-USD,buy,1,90," for event in ("submitted", "cancelled")
        ]
    return "\n".join([*rows, "2026-03-02T09:00:00Z,submitted,resting,SOL-USD,buy,1,90,"])


@pytest.mark.parametrize(("missed", "optimistic"), [(17, False), (30, True)])
def test_recorded_orders_show_the_fill_rate_of_entries_and_the_cost(sweep, missed, optimistic):
    report = sweep(plan(FILL, COST), ledger=orders(missed))
    rate = 20 / (20 + missed)
    assert [(each["assumed"], each["observed"]) for each in report["checks"]] == [(0.6, pytest.approx(rate)), (1, 1)]
    assert column(curve_of(report), "profit")[0.6] == pytest.approx(20 * 0.6 / rate)
    assert {each["rule"] for each in report["findings"]} - {"fragile-assumption"} == (
        {"optimistic-assumption"} if optimistic else set()
    )


def test_the_proposed_block_runs_alone_and_in_a_lab(sweep):
    alone = sweep(PROPOSAL, ledger=fills(depth=0.05))
    assert [(each["assumed"], len(each["curves"])) for each in alone["checks"]] == [(1, 2), (1, 1), (100, 1)]
    assert [each["assumed"] for each in sweep(BASELINE + PROPOSAL)["checks"]] == [0.6, 1, 100]


@pytest.mark.parametrize(("path", "reason"), [("batch_size", "cannot be replayed"), ("fee", "its unit")])
def test_what_a_replay_would_have_to_guess_is_not_swept(sweep, path, reason):
    assert reason in sweep(plan(f"param_path: execution.{path}, sweep_values: [1]"))["checks"][0]["not_swept"]


def test_a_ledger_with_no_losses_is_measured_by_profit(sweep):
    report = sweep(plan(COST), ledger=fills([103, 104, 105]))
    assert curve_of(report)["metric"] == "profit"
    assert "Sharpe is undefined: no trade has lost" in report["notes"][0]


def test_an_open_position_is_mentioned(sweep):
    assert not any("still open" in note for note in sweep(plan(COST))["notes"])
    assert "still open (1)" in sweep(plan(COST), ledger=fills() + "2026-02-01T09:00:00Z,ETH-USD,buy,1,9,0")["notes"][0]


def test_no_fills_at_all_earn_nothing(sweep):
    curve = curve_of(sweep(plan("param_path: execution.fill_probability, sweep_values: [0, 1]")))
    assert (column(curve)[0], curve["robustness_discount"]["value"]) == (0, 0)


def test_profits_in_two_currencies_are_not_added(project, cli):
    project({"b.yaml": plan(COST), "fills.csv": fills().replace("SOL-USD", "ETH-BTC", 2)})
    assert "profits are in BTC, USD" in cli("sensitivity", "b.yaml").refusal
    assert "(19)" in cli("sensitivity", "b.yaml", "--currency", "USD", "-f", "json").json["method"]


def test_every_format_of_the_sample(cli):
    text = cli("sensitivity", SAMPLE, "--fail-on", "warning")
    assert (text.status, text.out.count("← current assumption")) == (1, 4)
    assert cli("sensitivity", SAMPLE, "-f", "markdown").out.count("← current assumption") == 4
    assert cli("sensitivity", SAMPLE, "-f", "html").out.count("<svg") == 3
    assert cli("sensitivity", SAMPLE, "-f", "csv").out.count(",True,") == 4
    assert xml.dom.minidom.parseString(cli("sensitivity", SAMPLE, "-f", "svg").out).getElementsByTagName("path")


def test_names_stay_text(project, cli):
    project({"b.yaml": plan(f'{COST}, name: "=<script>\\e[2J", calibration: "<img>"'), "fills.csv": fills()})
    assert "\x1b" not in cli("sensitivity", "b.yaml").out
    assert not any(tag in cli("sensitivity", "b.yaml", "-f", "html").out for tag in ("<script>", "<img>"))
    assert "\n=" not in cli("sensitivity", "b.yaml", "-f", "csv").out


def test_the_plans_of_a_project_are_found_and_replayed(project):
    project({"lab/b.yaml": plan(COST), "lab/fills.csv": fills(), "bare/b.yml": PROPOSAL, "ci.yml": "on: push"})
    (result,), (unread,) = sweeps_in(find_project([Path()], Settings()).files, Settings())
    assert (result.file, result.findings[0].input) == ("lab/b.yaml", "sensitivity")
    assert (unread.file, "no ledger" in unread.reason) == ("bare/b.yml", True)
