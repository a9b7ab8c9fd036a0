"""What a reviewer adds or takes back in graphlens.toml."""

import pytest

from graphlens.errors import GraphlensError

RETRY = "# Payouts\n\nOn a timeout the Payout Worker sends the transfer to the Bank Gateway again.\n"


def fact(says, **more):
    return f'[[documents.facts]]\nsays = "{says}"\n' + "".join(f"{key} = {value}\n" for key, value in more.items())


@pytest.mark.parametrize("key", ["stable_key", "KeysRequests"])
def test_an_added_safeguard_answers_its_component_only(key, rules):
    assert rules(RETRY) == {"unsafe-retry"}
    assert rules(RETRY, fact(key, component='"Payout Worker"')) == set()
    other = RETRY + "\n## Mail\n\nThe Mail Service reads the Mail Queue.\n"
    assert rules(other, fact(key, component='"Mail Service"')) == {"unsafe-retry"}


def test_a_misread_sentence_can_be_taken_back(rules):
    assert rules(RETRY, fact("Retries", holds="false", quote='"on a timeout"')) == set()
    assert rules(RETRY, fact("Retries", holds="false", quote='"other words"')) == {"unsafe-retry"}


def test_an_added_step_is_cited_in_the_settings(review):
    [finding] = review(
        "# Desk\n\nSizer → Broker\n", fact("twin_state", component='"Sizer"', quantity='"balance"')
    ).findings
    assert (finding.rule, finding.severity, finding.step("silence").file) == (
        "parallel-model",
        "critical",
        "graphlens.toml",
    )


def test_a_misread_safeguard_can_be_taken_back(rules):
    text = RETRY + "Each transfer carries an idempotency key.\n"
    assert rules(text) == set()
    assert rules(text, fact("KeysRequests", holds="false")) == {"unsafe-retry"}


def test_aliases_flows_and_exclusions_change_the_graph(flows):
    text = "# Design\n\nOrder Router → Risk Engine → Audit Service\n\nLimit Service → Broker\n"
    settings = """
        [aliases]
        "Risk Engine" = ["Limit Service"]
        [documents]
        not_components = ["Audit Service"]
        flows = [["Broker", "Order Router"]]
    """
    assert flows(text, settings) == {"Order Router > Risk Engine", "Risk Engine > Broker", "Broker > Order Router"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (fact("KeyRequests"), r"graphlens.toml:2: unknown fact 'KeyRequests'.*KeysRequests"),
        (fact("Reconciles", traits='["Recuring"]'), r"graphlens.toml:3: .*'Recuring'.*Recurring"),
    ],
)
def test_a_misspelt_fact_is_an_error_that_names_the_nearest(settings, message, review):
    with pytest.raises(GraphlensError, match=message):
        review(RETRY, settings)


def test_a_correction_that_matches_nothing_is_reported(review):
    notes = review(RETRY, fact("KeysRequests", component='"Payot Worker"')).coverage.notes
    assert any("graphlens.toml:3" in note and "Payout Worker" in note for note in notes)
