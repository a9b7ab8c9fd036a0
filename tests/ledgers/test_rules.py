"""What the pairs do not show: counts, silence on innocent ledgers, and the examples in the help."""

import random
import re
from datetime import datetime, timedelta

import pytest

from graphlens.rules.catalog import rules_for

HEAD = "time,event,order_id,fill_id,symbol,side,qty,price,position\n"


def trading(seed, orders=60):
    """The rows of a sound bot: orders that fill in parts, are cancelled or are refused, one at a time."""
    chance, held, rows = random.Random(seed), {"A-USD": 0.0, "B-USD": 7.5}, []
    time = datetime(2025, 1, 1)
    for order in range(orders):
        market, side, lots = chance.choice(list(held)), chance.choice(["buy", "sell"]), chance.randint(2, 9)
        price = chance.randint(95, 105)
        steps = [("placed", lots / 10)]
        if chance.random() < 0.1:
            steps += [("rejected", "")]
        else:
            part = chance.randint(1, lots - 1)
            ending = [[("fill", (lots - part) / 10)], [("cancel_requested", ""), ("cancelled", "")]]
            steps += [("accepted", ""), ("fill", part / 10), *chance.choice(ending)]
        for event, amount in steps:
            time += timedelta(seconds=chance.randint(0, 90))
            fills = event == "fill"
            held[market] += (amount if side == "buy" else -amount) if fills else 0
            fill, position = (f"f{len(rows)}", held[market]) if fills else ("", "")
            rows.append([time, event, f"o{order}", fill, market, side, amount, price, position])
    return rows


def csv(rows):
    return HEAD + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_log_is_quiet_in_either_order_in_two_files_or_cut_anywhere(seed, rules):
    rows = trading(seed)
    cut = random.Random(seed).randrange(20, len(rows) - 20)
    assert rules({"log.csv": csv(rows[::-1])}) == []
    assert rules({"log-1.csv": csv(rows[:cut]), "log-2.csv": csv(rows[cut:])}) == []
    assert rules({"start.csv": csv(rows[:cut])}) == rules({"end.csv": csv(rows[cut:])}) == []


@pytest.mark.parametrize("seed", range(3))
def test_any_fill_that_is_lost_or_repeated_is_one_finding_at_its_row(seed, analyze):
    rows = trading(seed)
    fills = [index for index, row in enumerate(rows) if row[1] == "fill"]
    at = random.Random(seed).choice(fills[10:-15])
    following = next(index for index in fills if index > at and rows[index][4] == rows[at][4])
    found = analyze({"log.csv": csv(rows[:at] + rows[at + 1 :])}).findings
    assert [each.step("silence").line for each in found if each.rule == "position-drift"] == [following + 1]
    (repeat,) = analyze({"log.csv": csv(rows[: at + 1] + rows[at:])}).findings
    assert (repeat.rule, repeat.step("silence").line) == ("duplicate-fill", at + 3)


def test_a_repeated_fault_is_one_finding_with_a_count_and_a_small_graph(analyze):
    rows = [each for row in trading(1, 500) for each in [row] * (1 + (row[1] == "fill"))]
    analysis = analyze({"log.csv": csv(rows)})
    (finding,) = analysis.findings
    assert finding.reach == sum(row[1] == "fill" for row in rows) / 2
    assert len(analysis.graph.nodes()) < 60


def test_a_drift_far_into_a_long_log_has_its_row_and_its_plot(analyze):
    rows = trading(2, 3000)
    fills = [index for index, row in enumerate(rows) if row[1] == "fill" and row[4] == "A-USD"]
    for index in fills[1500:]:
        rows[index][8] += 0.05
    (finding,) = analyze({"log.csv": csv(rows)}).findings
    assert (finding.step("silence").line, finding.step("impact").line) == (fills[1500] + 2, fills[-1] + 2)
    recorded, summed = (dict(series["points"])[finding.plot["mark"]] for series in finding.plot["series"])
    assert recorded - summed == pytest.approx(0.05)


def test_unrelated_ledgers_with_the_same_ids_and_markets_are_not_compared(rules):
    theirs = [row for row in trading(4) if row[1] == "fill"]
    assert rules({"bot.csv": csv(trading(3)), "venue.csv": csv(theirs)}) == []


def test_two_books_agree_where_one_covers_less_and_count_once(rules, net):
    rows = trading(5)
    fills = [row for row in rows if row[1] == "fill"]
    files = {"bot.csv": csv(rows), "venue.csv": csv(fills[10:-10])}
    assert rules(files) == []
    assert net(files) == net(csv(rows))


def test_the_rungs_of_a_grid_rest_innocently(rules):
    rows = [[f"2025-01-01 10:00:{n}0", "placed", f"o{n}", "", "A", "buy", 1, 100 - n / 2, ""] for n in range(4)]
    for n in (0, 4, 5):
        rows += [[f"2025-01-01 1{n + 1}:00:00", "fill", f"o{n}", f"f{n}", "A", "buy", 1, 100, ""]]
        rows += [[f"2025-01-01 1{n + 1}:30:00", "placed", f"o{n + 1 if n else 4}", "", "A", "buy", 1, 100, ""]]
    assert rules({"log.csv": csv(rows)}) == []


def test_markets_that_move_apart_form_no_cluster(rules):
    chance, prices, rows = random.Random(7), dict.fromkeys("ABCDEFGH", 100.0), []
    for day in range(1, 29):
        for side, hour in (("buy", 10), ("sell", 15)):
            for market in prices:
                prices[market] *= 1 + chance.gauss(0, 0.02)
                rows.append([f"2025-02-{day:02} {hour}:00", "fill", "", "", market, side, 10, prices[market], ""])
    assert rules({"log.csv": csv(rows)}) == []


def test_a_witness_keeps_the_ledgers_own_words(analyze):
    text = HEAD + "2025-01-01 10:00,OrderPulled,o1,,A,buy,,,\n2025-01-01 10:01,EXEC,o1,f1,A,buy,1,2,\n"
    rows = analyze({"log.csv": text}).query(
        "SELECT * { ?row gl:word ?word ; gl:rowState ?state ; gl:column 'order_id' }"
    )
    assert [(row["word"], row["state"]) for row in rows] == [("OrderPulled", "Cancelled")]


@pytest.mark.parametrize("rule", rules_for("ledgers"), ids=lambda rule: rule.name)
def test_the_examples_in_the_help_are_true(rule, rules):
    settings = {"graphlens.toml": "".join(re.findall(r"```toml\n(.*?)```", rule.help, re.DOTALL))}
    faulty, fixed = re.findall(r"```csv\n(.*?)```", rule.help, re.DOTALL)
    assert rules({"a.csv": faulty, **settings}) == [rule.name]
    assert rules({"a.csv": fixed, **settings}) == []
