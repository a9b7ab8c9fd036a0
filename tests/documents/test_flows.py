"""The flows that a document implies without drawing an arrow between two names."""

import pytest

LAYERS = """```
┌─────────────┐
│ Web Gateway │
└──────┬──────┘
       ▼
┌──────────────────────────────────────┐
│ Application Layer                    │
│ ┌───────────────┐ ┌────────────────┐ │
│ │ Order Service │ │ Wallet Service │ │
│ └───────────────┘ └────────────────┘ │
└──────────────────────────────────────┘
```"""
STEPS = "1. The Order Service validates the order.\n2. The Risk Engine scores it.\n"
WORKER = "## Settlement Worker\n\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LAYERS, {"Web Gateway > Order Service", "Web Gateway > Wallet Service"}),
        (f"## Order flow\n\n{STEPS}", {"Order Service > Risk Engine"}),
        (f"{WORKER}- Input: Order Service\n- Database: PostgreSQL", {"Order Service > Settlement Worker"}),
        (f"{WORKER}- Database: PostgreSQL", {"Settlement Worker > PostgreSQL"}),
        (f"Events travel over Kafka.\n\n{WORKER}- Consumes trade events", {"Kafka > Settlement Worker"}),
        (f"{WORKER}- Writes each trade into `settled_trades`", {"Settlement Worker > settled_trades"}),
        ("`orderController.create` → `balanceService.debit`", {"orderController > balanceService"}),
        ("```md\n## 1️⃣ Refund Worker\n\n• Reads from Redis", {"Redis > Refund Worker"}),
    ],
    ids=["layer", "procedure", "input", "field", "broker", "table", "identifiers", "pasted page"],
)
def test_an_implied_flow_is_read(text, expected, flows):
    assert flows(f"# Design\n\n{text}\n") >= expected


@pytest.mark.parametrize(
    "text",
    [
        f"## Principles\n\n{STEPS}",
        f"{WORKER}- Does not use Redis",
        f"{WORKER}- Redis caching is planned",
        f"Events travel over Kafka.\n\n{WORKER}- Never publishes anything",
    ],
    ids=["no procedure", "denied", "planned", "denied verb"],
)
def test_no_flow_is_made_up(text, flows):
    assert flows(f"# Design\n\n{text}\n") == set()
