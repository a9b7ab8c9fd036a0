"""What the word between an order's acceptance and its fill makes of that fill."""

import pytest

LOG = """\
    time,event,order_id,symbol,side,qty,price
    2025-03-03T10:00:00Z,accepted,1,KO,buy,5,70
    2025-03-03T10:01:00Z,{},1,KO,buy,5,70
    2025-03-03T10:02:00Z,{},1,KO,buy,5,70
    """


@pytest.mark.parametrize(
    "word", ["cancelled_on_timeout", "stale_order_cancelled", "rejected_timeout", "not_accepted", "revoked", "CNCL"]
)
def test_a_fill_after_an_end_is_found_whatever_its_cause(word, rules):
    assert rules({"orders.csv": LOG.format(word, "full_fill")}) == ["fill-after-cancel"]


@pytest.mark.parametrize(
    "word",
    ["cancel_in_flight", "too_late_to_cancel", "cancel_nack", "pull_sent", "connection_reset", "order_confirmed"],
)
def test_a_fill_after_a_request_or_a_doubt_is_innocent(word, rules, net):
    log = LOG.format(word, "fill")
    assert rules({"orders.csv": log}) == []
    assert net(log) == (1, {"KO": "5"})
