"""Each kind of chain is witnessed by its own symptom, and by no other."""

import pytest

from tests.pair_cases import PAIRS, read_pair

CANCELLED, REJECTED = "fill-after-cancel--cancelled-on-request", "fill-after-cancel--gateway-error-marked-rejected"
ORPHAN, OVERFILL = "orphan-fill--fill-without-order-row", "overfill--third-execution-too-large"
IN_DOUBT, GAP = "unresolved-order--timeout-then-resend", "sequence-gap--second-skip-has-no-snapshot"


@pytest.mark.parametrize(
    ("pair", "symptoms", "other"),
    [
        ("cancel-fill-race--last-polled-size-booked", [CANCELLED], REJECTED),
        ("unknown-as-rejected--timeout-stored-as-rejected", [REJECTED, ORPHAN], CANCELLED),
        ("unaborted-timeout--shielded-submit", [REJECTED], GAP),
        ("unsafe-retry--tenacity-around-builder", [ORPHAN, OVERFILL, IN_DOUBT], CANCELLED),
        ("unsafe-retry--attempt-number-in-key", [], ORPHAN),  # it resends a refund, which is no order
        ("volatile-guard--field-left-out-of-save", [IN_DOUBT], ORPHAN),
        ("stream-gap--gap-counted-not-repaired", [GAP], OVERFILL),
    ],
)
def test_a_chain_and_its_symptoms(analyze, pair, symptoms, other):
    rule, code = pair.partition("--")[0], read_pair(PAIRS / "py" / f"{pair}.txt").faulty

    def witnesses(name):
        """The files of the rows that are cited, once the code's settings name their markets."""
        ledgers = read_pair(PAIRS / "ledger" / f"{name}.txt").faulty
        markets = [row["market"] for row in analyze(ledgers).query("SELECT ?market { [] gl:market ?market }")]
        findings = analyze({**code, **ledgers, "config.yaml": f"markets: {markets}"}).findings
        (chain, *_) = (each for each in findings if rule in each.rules)
        return {step.file for step in chain.steps if step.role == "witness"} & ledgers.keys()

    assert [name for name in [*symptoms, other] if witnesses(name)] == symptoms
