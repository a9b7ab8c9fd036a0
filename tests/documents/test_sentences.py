"""Negation, plans, pronouns and scope: which safeguard answers which step."""

import pytest

RETRY = "# Payouts\n\n## Transfers\n\nOn a timeout the Payout Worker sends the transfer again.\n"


@pytest.mark.parametrize(
    "text",
    [
        "Each transfer carries an idempotency key.",
        "A transfer is never sent without an idempotency key.",
        "\n## Elsewhere\n\nThe Payout Worker uses an idempotency key.",
    ],
)
def test_a_safeguard_for_this_step_answers_it(text, review):
    assert review(RETRY + text).findings == []


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ("Transfers carry no idempotency key.", "high"),
        ("Idempotency keys are not supported.", "high"),
        ("Idempotency: none.", "high"),
        ("Idempotency keys are planned for next year.", "high"),
        ("\n## Future work\n\n- Idempotency keys for transfers", "high"),
        ("\n- [ ] Idempotency keys for transfers", "high"),
        ("Schema migrations are idempotent.", "medium"),
        ("\n## Orders\n\nThe Order Service sends each order with an idempotency key.", "medium"),
    ],
)
def test_a_safeguard_that_is_denied_put_off_or_for_another_step_does_not(text, confidence, review):
    [finding] = review(RETRY + text).findings
    assert (finding.rule, finding.severity, finding.confidence) == ("unsafe-retry", "critical", confidence)


def test_the_finding_cites_the_safeguard_that_does_not_apply(review):
    [finding] = review(RETRY + "\n## Orders\n\nThe Order Service sends each order with an idempotency key.").findings
    assert "for something else, at ARCHITECTURE.md:9" in finding.remarks[0]


@pytest.mark.parametrize(
    "text", ["\n## Principles\n\nAll requests are idempotent.", "\n## Roadmap\n\n- [x] Idempotency keys for transfers"]
)
def test_a_safeguard_that_stands_far_off_makes_a_question_that_shows_it(text, review):
    [question] = review(RETRY + text).findings
    assert (question.severity, question.confidence) == ("note", "low")
    assert "ARCHITECTURE.md:9" in question.doubts[0]


def test_a_precaution_in_unknown_words_makes_a_note_that_cites_it(review):
    [finding] = review(RETRY + "It goes ahead only if the teller's stub is blank.").findings
    assert (finding.severity, finding.confidence) == ("note", "low")
    assert "ARCHITECTURE.md:6" in finding.doubts[0]


@pytest.mark.parametrize(
    "sentence",
    [
        "The Payout Worker never sends a transfer again.",
        "On a timeout the Payout Worker retries the balance query.",
        "Should the Payout Worker retry a transfer that times out?",
        "Bug: on a timeout the Payout Worker retried the transfer.",
        "<!-- On a timeout the Payout Worker sends the transfer again. -->",
    ],
)
def test_what_the_design_does_not_do_is_no_hazard(sentence, rules):
    assert rules(f"# Payouts\n\nThe Payout Worker pays the Bank.\n\n{sentence}\n") == set()


@pytest.mark.parametrize(
    "text",
    [
        "The Risk Monitor watches drawdown. It keeps its own view of the positions.",
        "## Risk Monitor\n\n- Keeps its own view of the positions",
        "- **Risk Monitor**\n  - keeps its own view of the positions",
        "| Component | Does |\n| - | - |\n| Risk Monitor | keeps its own view of the positions |",
    ],
    ids=["pronoun", "heading", "outer item", "row"],
)
def test_a_sentence_with_no_subject_gets_it_from_around(text, review):
    [finding] = review(f"# Desk\n\nThe Order Router sends orders to the Broker.\n\n{text}\n").findings
    assert finding.step("silence").component == "Risk Monitor"


def test_a_wrapped_sentence_is_cited_at_the_line_of_its_verb(review):
    [finding] = review("# Payouts\n\nPay is weekly. On a timeout, the\nPayout Worker\nresends the transfer.\n").findings
    assert finding.step("silence").line == 5


def test_a_promise_is_a_fact_with_its_components_and_quantity(review):
    analysis = review(
        "# Desk\n\nBroker → Position Keeper\n\nThe Position Keeper reconciles positions with the Broker hourly."
    )
    rows = analysis.query(
        """SELECT ?keeper ?source ?quantity {
          [] a gl:Safeguard ; gl:says gl:RecurringReconcile ; gl:quantity ?quantity ;
             gl:component/gl:name ?keeper ; gl:mentions/gl:name ?source FILTER (?source != ?keeper) }"""
    )
    assert rows == [{"keeper": "Position Keeper", "source": "Broker", "quantity": "position"}]


@pytest.mark.parametrize(
    "text",
    [
        "If the policy check fails, the signal is blocked before the gate.",
        "When a signal arrives, agents check the blacklist and refuse trades.",
        "The Order Router can cancel and repost an order that has drifted.",
        "Execute the trades by running the script again.",
        "The Flow Tracker tracks smart money positioning from the exchange.",
        "The Price Feed is an auto-reconnecting websocket.",
        "After a crash the event log is replayed to restore orders.",
        "Each position has a size limit, with many markets open at once. Correlation-aware exposure applies.",
    ],
)
def test_a_word_in_another_sense_is_no_hazard(text, rules):
    assert not rules(f"# Design\n\nThe Order Router sends orders to the Exchange.\n\n## Trading\n\n{text}\n")
