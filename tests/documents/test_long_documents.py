"""In a long list of features, words meet by chance, and what is left out means something."""

import pytest

FEATURES = "\n## Screens\n\n" + "".join(f"- Colour theme {number}\n" for number in range(80))
TRADER = "# Bot\n\n## Features\n\n- Order execution on Binance\n- Pre-trade risk check\n"
SHOP = """# Shop

## Services

```mermaid
flowchart LR
    orders[Order Service] --> db[(PostgreSQL)]
    orders --> kafka[Kafka]
    kafka --> stock[Inventory Service]
```

"""


@pytest.mark.parametrize(
    ("rule", "document", "safeguard"),
    [
        ("swallowed-error", SHOP, "- Transactional outbox\n"),
        ("duplicate-replay", SHOP, "- Idempotent consumers\n"),
        ("stale-reference", TRADER + "- Market data: WebSocket streaming\n", "- Stale price detection\n"),
        ("parallel-model", TRADER + "- Position tracking\n", "- Position reconciliation every minute\n"),
    ],
)
def test_a_thorough_document_is_asked_about_what_it_leaves_out(rule, document, safeguard, review):
    def doubts(text):
        return [each.confidence for each in review(text).findings if each.rule == rule]

    assert doubts(document + FEATURES) == ["medium"]
    assert "medium" not in doubts(document + FEATURES + "\n## Reliability\n\n" + safeguard)


def test_the_questions_are_few_and_the_likeliest_come_first(review):
    things = ("price", "balance", "position", "stock level", "symbol mapping", "credit limit", "config")
    entries = [f"- {each} {thing}" for thing in things for each in ("Cached", "In-memory", "Shared queue of")]
    entries += [
        f"- {verb} {thing}" for thing in ("order", "payment", "label") for verb in ("Webhook for", "Log error of")
    ]
    notes = [each for each in review(TRADER + "\n".join(entries) + FEATURES).findings if each.severity == "note"]
    assert 6 <= len(notes) <= 12
    assert [each.confidence for each in notes] == sorted((each.confidence for each in notes), reverse=True)


@pytest.mark.parametrize(
    ("rule", "entry"),
    [
        ("dual-source", "Multiple controller instances can run simultaneously"),
        ("stuck-latch", "Database failure → read-only mode, orders paused"),
    ],
)
def test_a_fragment_among_many_is_only_a_note(rule, entry, review):
    def severities(text):
        return [each.severity for each in review(text).findings if each.rule == rule]

    assert severities(f"{TRADER}- {entry}\n") == ["warning"]
    assert severities(f"{TRADER}- {entry}\n{FEATURES}") == ["note"]


def test_a_safeguard_stated_once_may_cover_a_hazard_named_in_passing(rules):
    text = f"{TRADER}- Failed order retry with backoff\n{FEATURES}"
    assert "unsafe-retry" in rules(text)
    assert "unsafe-retry" not in rules(text + "\n## Gateway\n\n- Gateway enforces idempotency keys\n")


@pytest.mark.parametrize(
    "text",
    [
        "1. `GET /ready` returns 200 when the service is up.\n2. The worker stores each message.",
        "Rows are unique by `log_index`, so we cannot insert two orders even though the source repeats them.",
        "If the depth feed fails, the Scanner continues without it and orders go ahead.",
        "The Projector replays raw capture files into tables.",
        "A lock is taken to prevent two workers from running the same retry of a delivery.",
        "The Circuit Breaker halts trading when losses pass the threshold. An operator resets the breaker.",
        "Every order passes the Risk Check.\n\n- Duplicate Check: No pending order for the same symbol",
        "Any telemetry error is swallowed, so that orders are not held up.",
        "The Order Manager books a cancel only when the Venue has confirmed it.",
        "Writes to the page cache are fire-and-forget.",
        "The Validator rejects any order above five dollars regardless of the settings.",
        "One Scanner serves all users, and fans results out to all users.",
        "The Loader replays the outgoing files at each start to recover state. It adds each fill to the position.",
        "The Scorer keeps ineligible wallets out of the ranking.",
        "Strategies are isolated. A central Portfolio Manager coordinates multiple strategies.",
    ],
)
def test_a_word_in_another_sense_is_no_hazard(text, rules):
    assert rules(f"# Design\n\n## Notes\n\n{text}\n") == set()
