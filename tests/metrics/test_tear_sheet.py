import json
import random
from datetime import UTC, datetime, timedelta

import empyrical
import numpy as np
import polars as pl
import pytest

from graphlens.cli.metric_options import with_options
from graphlens.errors import GraphlensError
from graphlens.metrics.grades import evidence_grade, sortino_grade
from graphlens.metrics.tear_sheet import tear_sheet
from graphlens.reports.serial import to_json
from graphlens.reports.tear_sheet import tear_sheet_json, tear_sheet_lines, tear_sheet_markdown
from graphlens.reports.terminal import unstyled
from graphlens.settings.metrics import MetricSettings

MONDAY = datetime(2026, 1, 5, 12, tzinfo=UTC)
RETURNS = [-0.01, 0.02, -0.015, 0.005, 0.01, 0, -0.005, 0.012]
RATIOS = ("sharpe", "sortino", "calmar", "drawdown")


def days(*offsets):
    return [MONDAY + timedelta(days=offset) for offset in offsets]


def sheet_of(profits, closed_at=None, capital=1000.0, settings=None, **columns):
    frame = pl.DataFrame(
        {"profit": profits, "closed_at": closed_at or days(*range(len(profits))), **columns}, strict=False
    )
    return tear_sheet(frame, MetricSettings(capital=capital, **(settings or {})))


def profits_for(returns, capital=1000.0):
    return np.diff(capital * np.cumprod([1, *(1 + each for each in returns)])).tolist()


def test_reference_values_on_weekdays():
    sheet = sheet_of(profits_for(RETURNS), days(0, 1, 2, 3, 4, 7, 8, 9), settings={"days_per_year": 252})
    assert [getattr(sheet, name).value for name in RATIOS] == pytest.approx([2.846814, 5.1, 45.414192, -0.015])
    assert (sheet.sortino_grade, sheet.evidence_grade) == ("A", "hypothesis")


@pytest.mark.parametrize("seed", range(25))
def test_agrees_with_empyrical(seed):
    chance = random.Random(seed)
    returns = [-0.01, *(chance.choice([0, chance.gauss(0.001, 0.02)]) for _ in range(chance.randint(5, 400))), 0.01]
    hurdle = chance.choice([0, 0.05, 0.3])
    # Idle days have no row, and the others have two, in no order.
    rows = [
        (profit * part, MONDAY + timedelta(days=day, hours=hour))
        for day, profit in enumerate(profits_for(returns))
        for part, hour in ((1.5, 0), (-0.5, 3))
        if profit
    ]
    chance.shuffle(rows)
    sheet = sheet_of([row[0] for row in rows], [row[1] for row in rows], settings={"hurdle": hurdle})

    series, daily_hurdle = np.array(returns), (1 + hurdle) ** (1 / 365) - 1
    assert sheet.sharpe.value == pytest.approx(empyrical.sharpe_ratio(series, daily_hurdle, annualization=365))
    assert sheet.sortino.value == pytest.approx(empyrical.sortino_ratio(series, daily_hurdle, annualization=365))
    assert sheet.calmar.value == pytest.approx(empyrical.calmar_ratio(series, annualization=365))
    assert sheet.drawdown.value == pytest.approx(empyrical.max_drawdown(series))
    assert sheet.trade_drawdown.value <= sheet.drawdown.value + 1e-12


def test_reference_values_from_a_ledger_file(project, cli):
    rows = ["time,market,side,quantity,price"]
    for day, profit in zip(days(*range(8)), profits_for(RETURNS), strict=True):
        rows += [f"{day:%F} 09:00,SOL-USD,buy,1,100", f"{day:%F} 15:00,SOL-USD,sell,1,{100 + profit:.8f}"]
    project({"fills.csv": "\n".join(rows)})
    sheet = cli("ledger", "fills.csv", "--capital", 1000, "--format", "json").json["tear_sheet"]
    assert [sheet[name]["value"] for name in RATIOS] == pytest.approx([3.426141, 6.137851, 74.816097, -0.015])


def test_a_weekend_trade_counts_on_monday_in_a_year_of_252_days():
    sheet = sheet_of([5, -2, 1], days(4, 5, 7), settings={"days_per_year": 252})
    assert [(day.isoformat(), total) for day, total in sheet.curve] == [("2026-01-09", 5), ("2026-01-12", 4)]


def test_the_days_start_when_the_first_trade_opens():
    assert len(sheet_of([5, -2], days(9, 10), opened_at=days(0, 9)).curve) == 11


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"profits": [1, 2, 3]}, "no trade has lost"),
        ({"profits": [-1]}, "one trade"),
        ({"profits": []}, "no trade has closed"),
        ({"profits": [1, -2, 3], "capital": None}, "capital is unknown"),
        ({"profits": [1, -2, 3], "closed_at": days(0, 0, 0)}, "one day"),
        ({"profits": [1, -2, 3], "closed_at": [MONDAY, None, MONDAY]}, "1 of 3 trades have no time"),
        ({"profits": [1, -2, 3], "closed_at": days(-20000, 0, 1)}, "check the dates"),
        ({"profits": [1, -2, 3], "currency": ["USD", "BTC", "USD"]}, "BTC, USD"),
    ],
)
def test_what_cannot_be_known_is_undefined_with_its_reason(arguments, reason):
    sheet = sheet_of(**arguments)
    for name in RATIOS:
        assert getattr(sheet, name).value is None
        assert reason in getattr(sheet, name).undefined
    assert sheet.sortino_grade is None
    assert sheet.stress.survives is None
    assert reason in json.loads(to_json(tear_sheet_json(sheet)))["sortino"]["undefined"]
    assert not sheet.trades or reason in unstyled("\n".join(tear_sheet_lines(sheet)))


def test_an_account_that_was_wiped_out_has_no_ratios_however_it_ends():
    sheet = sheet_of([-1500, 9000, 100])
    assert {sheet.sharpe.undefined, sheet.sortino.undefined, sheet.calmar.undefined} == {
        "the losses use up the capital"
    }
    assert sheet.drawdown.value == -1.5


def test_losses_hidden_inside_winning_days_give_no_sortino_or_calmar():
    sheet = sheet_of([-10, 30, -20, 25], days(0, 0, 1, 1))
    assert "no day falls" in sheet.sortino.undefined
    assert "no day closes below" in sheet.calmar.undefined
    assert sheet.trade_drawdown.value == pytest.approx(-20 / 1020)


def test_a_return_too_large_to_compound_is_undefined():
    assert "too short" in sheet_of([-1, 1e9]).calmar.undefined


def test_one_currency_can_be_chosen():
    sheet = sheet_of([1, -2, -3], currency=["USD", "BTC", "USD"], settings={"currency": "usd"})
    assert (sheet.profit.value, sheet.currency) == (-2, "USD")
    assert "left out: 1" in sheet.notes[0]
    assert "taken to be in USD: 1" in sheet_of([1, -2], currency=["USD", None]).notes[0]
    with pytest.raises(GraphlensError, match="did you mean 'USD'"):
        sheet_of([1], currency=["USD"], settings={"currency": "USDT"})


def test_a_trade_with_no_profit_is_not_counted_as_zero():
    sheet = sheet_of([1.0, None, -3.0, float("nan")])
    assert sheet.trades == 2
    assert "2 of 4 trades have no profit" in sheet.notes[0]


@pytest.mark.parametrize(
    ("least", "below", "grade"), [(0, "F", "D"), (1, "D", "C"), (2.5, "C", "B"), (5, "B", "A"), (10, "A", "A+")]
)
def test_sortino_bands(least, below, grade):
    assert (sortino_grade(least - 1e-9), sortino_grade(least)) == (below, grade)


def test_evidence_grades():
    assert [evidence_grade(losses, 100) for losses in (9, 10, 29, 30, 99, 100)] == [
        "hypothesis", "pilot", "pilot", "deployment", "deployment", "deployment-confident"
    ]  # fmt: skip


def test_intervals_follow_the_seed():
    profits = np.random.default_rng(1).normal(1, 5, 80).tolist()
    first, again, other = (sheet_of(profits, settings={"seed": seed}) for seed in (3, 3, 4))
    assert first == again
    assert first.sharpe.low != other.sharpe.low
    assert first.sharpe.low < first.sharpe.value < first.sharpe.high


@pytest.mark.parametrize("size", [400, 12_345])
def test_intervals_are_as_wide_as_theory_says(size):
    profits = np.random.default_rng(2).normal(0.2, 5, size)
    sheet = sheet_of(profits.tolist(), capital=1e7, notional=[100.0] * size)
    width = 2 * 1.96 * profits.std() / size**0.5
    assert sheet.expected_profit.high - sheet.expected_profit.low == pytest.approx(width, rel=0.1)
    assert sheet.expected_return.high == pytest.approx(sheet.expected_profit.high / 100)
    assert sheet.sharpe.high - sheet.sharpe.low == pytest.approx(2 * 1.96 * (365 / size) ** 0.5, rel=0.1)


def test_a_profit_that_may_be_luck_says_so():
    assert "may be luck" in "".join(sheet_of([5, -4] * 20).notes)
    assert sheet_of([5, -1] * 20).notes == []


def test_a_run_of_wins_does_not_prove_a_perfect_win_rate():
    sheet = sheet_of([1] * 10)
    assert (sheet.win_rate.low, sheet.win_rate.high) == pytest.approx((0.7225, 1), abs=1e-4)
    assert sheet.expected_profit.value is None


@pytest.mark.parametrize(("depth", "required"), [(0.10, False), (0.11, True)])
def test_slippage_haircut(depth, required):
    slippage = sheet_of([10, -4], notional=[1000, 500], depth_consumed=[depth, depth]).slippage
    assert slippage.required is required
    assert slippage.profit_after.value == pytest.approx(6 - 3000 * 0.01 * depth)


def test_missing_depth_and_fees_are_not_zero():
    sheet = sheet_of([10, -4], notional=[1000, 500])
    assert (sheet.slippage.required, sheet.slippage.haircut.undefined) == (None, "the ledger records no depth consumed")
    assert sheet.fees.total.undefined == "the ledger records no fees"


def test_fees_and_regimes():
    sheet = sheet_of([10, -4, 3, 1], fees=[1, 1, None, 2], regime=["calm", "wild", "calm", None])
    assert (sheet.fees.total.value, sheet.fees.profit_before.value) == (4, 14)
    assert [(each.name, each.trades, each.profit) for each in sheet.regimes.each] == [("calm", 2, 13), ("wild", 1, -4)]
    assert sheet.regimes.unlabelled == 1


@pytest.mark.parametrize(("capital", "survives"), [(121, True), (120, False)])
def test_stress_scales_the_worst_loss_to_the_peak_exposure(capital, survives):
    stress = sheet_of([-10, 5, 5], days(2, 3, 4), capital, opened_at=days(0, 1, 3), notional=[100, 300, 350]).stress
    assert (stress.peak_exposure.value, stress.loss.value, stress.survives) == (400, 120, survives)


def test_a_regime_name_stays_text():
    sheet = sheet_of([1, -1], regime=["\x1b[2J|<b>", "calm"])
    assert "\x1b[2J" not in "".join(tear_sheet_lines(sheet))
    assert "|<b>" not in "".join(tear_sheet_markdown(sheet))


@pytest.mark.parametrize(
    "option", [{"capital": 0}, {"capital": float("nan")}, {"capital": float("inf")}, {"hurdle": 5}]
)
def test_an_option_is_checked_as_its_setting_is(option):
    with pytest.raises(GraphlensError, match=f"--{next(iter(option))} .*expected a number"):
        with_options(MetricSettings(), **option)
