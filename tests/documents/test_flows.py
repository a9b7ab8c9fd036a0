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


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (
            "Order Router\n  ├── Risk Engine → verdict\n  └── Ledger Service\n        └── PostgreSQL",
            {"Order Router > Risk Engine", "Order Router > Ledger Service", "Ledger Service > PostgreSQL"},
        ),
        ("Order Router\n   ↓ JSON lines\nSigning Bridge", {"Order Router > Signing Bridge"}),
        (
            "Scheduler\n  ├─→ News Agent\n  └─→ Price Agent\n  ↓\nVote Counter",
            {"Scheduler > News Agent", "Scheduler > Price Agent"}
            | {"News Agent > Vote Counter", "Price Agent > Vote Counter"},
        ),
        ("1. Check limits (RiskManager)\n ↓\n2. Send it (VenueClient)", {"RiskManager > VenueClient"}),
        ("Strike Selector\n ↓\nPortfolio Optimizer", {"Strike Selector > Portfolio Optimizer"}),
    ],
    ids=["tree", "labelled arrow", "fan", "takers in brackets", "doers"],
)
def test_an_outline_gives_its_flows_and_no_others(picture, expected, flows):
    assert flows(f"# Design\n\n```\n{picture}\n```\n") == expected


def test_stores_of_one_product_stay_apart(flows):
    chart = "flowchart LR\nA[User Service] --> B[(Postgres<br>users)]\nC[Wallet Service] --> D[(Postgres<br>wallets)]"
    expected = {"User Service > Postgres users", "Wallet Service > Postgres wallets"}
    assert flows(f"# Design\n\n```mermaid\n{chart}\n```\n") == expected


def test_a_name_implies_a_flow(flows):
    text = "# Design\n\nThe Order Service writes to Redis.\n\n## Acme API\n\n## Acme Feed\n\n## Refund Worker\n"
    assert flows(text) == {"Order Service > Redis", "Acme API > Acme Feed", "Redis > Refund Worker"}
