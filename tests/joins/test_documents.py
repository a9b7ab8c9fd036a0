"""A document beside the code: confirmed, answered, a broken claim, or nothing."""

import pytest

from tests.joins.bots import (
    BASKET,
    DEDUPLICATED,
    JOURNAL,
    KEYED_RETRY,
    REPLAYED,
    SWEEPER,
    TWO_MODELS,
    UNKEYED_RETRY,
    cited,
    found,
    overview,
    rules,
)

DOCUMENT = "docs/architecture.md"
RETRIES = "The Order Gateway sends each order to the Exchange. If the request times out, the {} retries the order."
GATEWAY_RETRIES = RETRIES.format("Order Gateway")
SAME_KEY = "Every attempt carries the same idempotency key."
REDELIVERS = "After a reconnect the Exchange sends recent fills again. The Fill Feed adds each fill to the position."


def test_the_codes_chain_takes_in_the_documents(analyze):
    alone = found(analyze({"bot.py": UNKEYED_RETRY}), "unsafe-retry")
    analysis = analyze({"bot.py": UNKEYED_RETRY, DOCUMENT: overview(GATEWAY_RETRIES)})
    (finding,) = analysis.findings
    assert cited(finding, "silence") == [*cited(alone, "silence"), f"{DOCUMENT}:3"]
    assert f"confirms the chain in {DOCUMENT}:3" in finding.remarks[0]
    assert finding.fingerprint == alone.fingerprint


def test_a_confirmed_chain_keeps_the_higher_severity(analyze):
    told = overview("The Position Book holds the positions.", "", "The Risk Desk keeps its own copy of the position.")
    assert found(analyze({DOCUMENT: told}), "parallel-model", "documents").severity == "critical"
    assert found(analyze({"bot.py": TWO_MODELS}), "parallel-model").severity == "warning"
    analysis = analyze({"bot.py": TWO_MODELS, DOCUMENT: told})
    assert rules(analysis) == ["source/parallel-model"]
    assert analysis.verdict == "BLOCKED"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("cancel", ["source/swallowed-error"]),
        ("submit of an order", ["documents/swallowed-error", "source/swallowed-error"]),
    ],
)
def test_only_the_same_step_confirms_a_swallowed_error(analyze, step, expected):
    told = overview(f"If the {step} fails, the Order Manager logs the error and carries on.")
    analysis = analyze({"sweeper.py": SWEEPER, "journal.py": JOURNAL, DOCUMENT: told})
    assert [rule for rule in rules(analysis) if "swallowed" in rule] == expected


@pytest.mark.parametrize(
    ("name", "code", "told", "rule", "line"),
    [
        ("bot.py", KEYED_RETRY, GATEWAY_RETRIES, "unsafe-retry", 15),
        ("feed.ts", DEDUPLICATED, REDELIVERS, "duplicate-replay", 12),
    ],
)
def test_a_safeguard_in_the_code_leaves_a_note_on_the_document(analyze, name, code, told, rule, line):
    assert analyze({DOCUMENT: overview(told)}).verdict == "BLOCKED"
    analysis = analyze({name: code, DOCUMENT: overview(told)})
    finding = found(analysis, rule, "documents")
    assert (finding.severity, analysis.verdict) == ("note", "CLEAN")
    assert finding.doubts[-1].startswith(f"Answered by the code: {name}:{line} ")


CAPPED = BASKET.replace(
    "            order =",
    """            related = sum(size for other, size in self.positions.items() if CLUSTERS[other] == CLUSTERS[symbol])
            if related + 1 > MAX_PER_CLUSTER:
                continue
            order =""",
).replace("MARKETS = ", 'MAX_PER_CLUSTER = 2\nCLUSTERS = {"BTC/USDT": "majors", "ETH/USDT": "majors"}\nMARKETS = ')
LIMITS = "The Basket Trader trades many markets at once. It limits each position to 1,000 USD."


def test_a_missing_cluster_cap_is_confirmed_or_answered(analyze):
    assert rules(analyze({DOCUMENT: overview(LIMITS)})) == ["documents/uncapped-cluster"]
    assert rules(analyze({"bot.py": BASKET, DOCUMENT: overview(LIMITS)})) == ["source/uncapped-cluster"]
    (finding,) = analyze({"bot.py": CAPPED, DOCUMENT: overview(LIMITS)}).findings
    assert (finding.input, finding.severity) == ("documents", "note")
    assert cited(finding, "via") == ["bot.py:16"]


REFRESH = """\
def refresh(exchange, book):
    for row in exchange.fetch_positions():
        book.positions[row["symbol"]] = row["contracts"]


"""
AT_START = "At startup the Position Book reconciles its positions with the Exchange."


@pytest.mark.parametrize(("refresh", "severity"), [("pass", "warning"), ("refresh(exchange, book)", "note")])
def test_a_recurring_refresh_answers_a_reconciliation_at_start(analyze, refresh, severity):
    code = REFRESH + TWO_MODELS.replace("if desk.position", f"{refresh}\n        if desk.position")
    analysis = analyze({"bot.py": code, DOCUMENT: overview(AT_START)})
    assert found(analysis, "startup-only-reconciliation", "documents").severity == severity


def test_a_recurring_comparison_answers_two_models(analyze):
    check = 'if desk.position != book.positions["ETH/USDT"]:\n            raise SystemExit\n        if desk.position <'
    told = overview("The Risk Desk keeps its own copy of the position.")
    (finding,) = analyze({"bot.py": TWO_MODELS.replace("if desk.position <", check), DOCUMENT: told}).findings
    assert (finding.rule, finding.severity, cited(finding, "via")) == ("parallel-model", "note", ["bot.py:17"])


SIDE_DOOR = """\
import ccxt

exchange = ccxt.binance()
positions = {}
MAX_POSITION = 10


class RiskCheck:
    def allows(self, symbol, amount):
        return positions.get(symbol, 0) + amount <= MAX_POSITION


class Executor:
    def buy(self, symbol, amount):
        positions[symbol] = exchange.create_order(symbol, "market", "buy", amount)["filled"]


class Momentum:
    def run(self):
        if RiskCheck().allows("ETH/USDT", 1):
            Executor().buy("ETH/USDT", 1)


class Reversal:
    def run(self):
        if RiskCheck().allows("ETH/USDT", 2):
            Executor().buy("ETH/USDT", 2)


class Hedger:
    def run(self):
        Executor().buy("ETH/USDT", 3)


while True:
    Momentum().run()
    Reversal().run()
    Hedger().run()
"""


@pytest.mark.parametrize(("start", "expected"), [("Hedger", ["source"]), ("Reversal", ["documents", "source"])])
def test_a_drawn_bypass_is_confirmed_by_the_component_that_it_starts_from(analyze, start, expected):
    flows = ["Momentum --> R[Risk Check]", "R -->|orders| Executor", f"{start} -->|orders| Executor"]
    analysis = analyze({"bot.py": SIDE_DOOR, DOCUMENT: overview("```mermaid", "graph LR", *flows, "```")})
    assert sorted(each.input for each in analysis.findings if each.rule == "guard-bypass") == expected


LATCH = """\
import ccxt


class QuoteEngine:
    def __init__(self):
        self.exchange = ccxt.binance()
        self.close_only = False

    def tick(self, spread):
        if spread > 5:
            self.close_only = True
        %s
        if not self.close_only:
            self.exchange.create_order("ETH/USDT", "market", "buy", 1)
"""
STUCK, LIFTED = LATCH % "", LATCH % "if spread < 2: self.close_only = False"


def test_a_block_that_nothing_lifts_is_confirmed_answered_or_a_broken_claim(analyze):
    told = "When the spread widens, the Quote Engine enters close-only mode and blocks new orders."
    assert rules(analyze({"bot.py": STUCK, DOCUMENT: overview(told)})) == ["source/stuck-latch"]
    assert found(analyze({"bot.py": LIFTED, DOCUMENT: overview(told)}), "stuck-latch", "documents").severity == "note"
    promise = overview(told, "The Quote Engine clears the `close_only` flag when the spread narrows.")
    assert rules(analyze({"bot.py": STUCK, DOCUMENT: promise})) == ["joins/broken-claim", "source/stuck-latch"]


def test_a_safeguard_in_another_component_answers_nothing(analyze):
    told = overview(RETRIES.format("Hedge Worker"))
    assert found(analyze({"bot.py": KEYED_RETRY, DOCUMENT: told}), "unsafe-retry", "documents").severity == "critical"


@pytest.mark.parametrize(("code", "said"), [(KEYED_RETRY, "answers line 3"), (UNKEYED_RETRY, "confirms line 3")])
def test_a_chain_that_also_tells_of_a_component_with_no_code_stays(analyze, code, said):
    told = overview(GATEWAY_RETRIES, "", "## Hedges", "", "The Hedge Worker retries an order that times out.")
    finding = found(analyze({"bot.py": code, DOCUMENT: told + "See `OrderGateway`."}), "unsafe-retry", "documents")
    assert (finding.severity, cited(finding, "silence")) == ("critical", [f"{DOCUMENT}:3", f"{DOCUMENT}:7"])
    assert said in finding.remarks[-1]


def test_a_promise_is_about_the_component_that_its_paragraph_names(analyze):
    files = {"bot.py": KEYED_RETRY, "hedge.py": UNKEYED_RETRY.replace("OrderGateway", "Hedger")}
    assert rules(analyze({**files, DOCUMENT: overview(GATEWAY_RETRIES, SAME_KEY)})) == ["source/unsafe-retry"]


def test_a_safe_path_answers_nothing_beside_an_unsafe_one(analyze):
    files = {"bot.py": KEYED_RETRY, "hedge.py": UNKEYED_RETRY.replace("OrderGateway", "Hedger")}
    analysis = analyze({**files, DOCUMENT: overview(GATEWAY_RETRIES)})
    assert found(analysis, "unsafe-retry", "documents").severity == "critical"


def test_the_users_severity_stands(analyze):
    settings = '[severities]\nunsafe-retry = "warning"\n'
    analysis = analyze({"bot.py": KEYED_RETRY, DOCUMENT: overview(GATEWAY_RETRIES), "graphlens.toml": settings})
    assert found(analysis, "unsafe-retry", "documents").severity == "warning"


@pytest.mark.parametrize(
    ("name", "code", "promise", "rule"),
    [
        ("bot.py", UNKEYED_RETRY, f"{GATEWAY_RETRIES} {SAME_KEY}", "unsafe-retry"),
        ("bot.py", UNKEYED_RETRY, "`OrderGateway` never places an order twice.", "unsafe-retry"),
        ("bot.py", SIDE_DOOR, "Every order passes the Risk Check before the Executor sends it.", "guard-bypass"),
        ("feed.ts", REPLAYED, "The Fill Feed deduplicates fills by their id.", "duplicate-replay"),
        (
            "bot.py",
            TWO_MODELS,
            "Every minute the Risk Desk reconciles its position with the Position Book.",
            "parallel-model",
        ),
        (
            "bot.py",
            BASKET,
            "The Basket Trader enforces a limit on each cluster of correlated markets.",
            "uncapped-cluster",
        ),
    ],
)
def test_a_promise_that_the_code_breaks(analyze, name, code, promise, rule):
    analysis = analyze({name: code, DOCUMENT: overview(promise)})
    claim, chain = found(analysis, "broken-claim", "joins"), found(analysis, rule)
    assert cited(claim, "silence") == [f"{DOCUMENT}:3"]
    assert cited(claim, "origin") == cited(chain, "silence")[:1]


@pytest.mark.parametrize(
    ("code", "told"),
    [
        (KEYED_RETRY, f"{GATEWAY_RETRIES} {SAME_KEY}"),
        (UNKEYED_RETRY, f"{GATEWAY_RETRIES} We plan to add an idempotency key."),
        (UNKEYED_RETRY, f"{GATEWAY_RETRIES} There is no idempotency key."),
        (
            UNKEYED_RETRY,
            "The Order Gateway places orders.\n\nThe Payout Worker retries a payment with an idempotency key.",
        ),
        (TWO_MODELS, "At startup the Risk Desk reconciles its position with the Position Book."),
        (TWO_MODELS, "Every minute the Risk Desk reconciles the cash balance with the Position Book."),
        (BASKET, "The Basket Trader sends orders to the Exchange. Its log shows the exposure of each cluster."),
    ],
    ids=["kept", "planned", "denied", "another component", "at start", "another quantity", "no cap"],
)
def test_not_a_broken_claim(analyze, code, told):
    analysis = analyze({"bot.py": code, DOCUMENT: overview(told)})
    assert analysis.graph.nodes("Document")
    assert "joins/broken-claim" not in rules(analysis)


UNRELATED = overview(
    "The Checkout Service calls the Payout Worker, and the Payout Worker calls the Bank Adapter.",
    "The Payout Worker retries an order that times out.",
    "",
    "## Limits",
    "",
    "Orders carry an idempotency key. A limit is enforced on each cluster of correlated markets.",
)


def test_an_unrelated_document_joins_with_nothing(analyze):
    code, document = {"bot.py": UNKEYED_RETRY, "basket.py": BASKET}, {DOCUMENT: UNRELATED}
    apart = [*analyze(code).findings, *analyze(document).findings]
    together = analyze({**code, **document})
    assert together.findings == sorted(apart, key=lambda each: each.rank())
    assert any(DOCUMENT in note and "[aliases]" in note for note in together.coverage.notes)


def test_a_document_says_nothing_of_another_project_with_the_same_names(analyze):
    told = overview(GATEWAY_RETRIES, SAME_KEY)
    analysis = analyze({"old/bot.py": UNKEYED_RETRY, "new/bot.py": KEYED_RETRY, f"new/{DOCUMENT}": told})
    assert rules(analysis) == ["source/unsafe-retry"]


@pytest.mark.parametrize(
    "name", ["Order Gateway", "`order_gateway.py`", "OrderGateway", "Order Gateway Service", "Sender"]
)
def test_the_names_that_a_component_can_go_by(analyze, name):
    told = overview(
        "```mermaid", f'graph LR; A["{name}"] --> Exchange', "```", f"The {name} retries an order on a timeout."
    )
    settings = '[aliases]\nSender = ["OrderGateway"]\n' if name == "Sender" else ""
    analysis = analyze({"order_gateway.py": UNKEYED_RETRY, DOCUMENT: told, "graphlens.toml": settings})
    assert rules(analysis) == ["source/unsafe-retry"]
    assert analysis.query("SELECT ?name { [] gl:implementedBy/gl:name ?name }") == [{"name": "OrderGateway"}]


def test_an_ignored_chain_neither_breaks_a_claim_nor_comes_back_from_the_document(analyze):
    code = UNKEYED_RETRY.replace("RequestTimeout:", "RequestTimeout:  # graphlens: ignore[unsafe-retry] a test venue")
    assert rules(analyze({"bot.py": code, DOCUMENT: overview(GATEWAY_RETRIES, SAME_KEY)})) == []
    analysis = analyze({"bot.py": code, DOCUMENT: overview(GATEWAY_RETRIES)})
    assert (rules(analysis), len(analysis.ignored), analysis.ignore_problems) == ([], 1, [])
    other = overview(RETRIES.format("Hedge Worker"), "See `OrderGateway`.")
    assert rules(analyze({"bot.py": code, DOCUMENT: other})) == ["documents/unsafe-retry"]


def test_a_comment_in_the_document_sets_a_broken_claim_aside(analyze):
    told = overview("<!-- graphlens: ignore[broken-claim] describes the next release -->", GATEWAY_RETRIES, SAME_KEY)
    analysis = analyze({"bot.py": UNKEYED_RETRY, DOCUMENT: told})
    assert (rules(analysis), analysis.ignore_problems) == (["source/unsafe-retry"], [])
    assert [each.finding.rule for each in analysis.ignored] == ["broken-claim"]


def test_a_rule_of_the_projects_own_can_query_the_joins(analyze):
    rule = """# title: Undocumented
# severity: note
# input: joins
SELECT * { ?chain gl:foundIn "source" ; gl:firstSilence ?silence FILTER NOT EXISTS { [] gl:confirmedBy ?chain } }"""
    files = {"bot.py": UNKEYED_RETRY, "basket.py": BASKET, DOCUMENT: overview(GATEWAY_RETRIES)}
    analysis = analyze({**files, "rules/undocumented.rq": rule, "graphlens.toml": 'extensions = "rules"\n'})
    assert found(analysis, "undocumented", "joins").step("silence").file == "basket.py"


UNGATED = """\
import ccxt


class OrderGateway:
    def place(self, symbol, amount):
        return ccxt.binance().create_order(symbol, "market", "buy", amount)


class SignalReader:
    def run(self):
        OrderGateway().place("ETH/USDT", 1)


SignalReader().run()
"""


@pytest.mark.parametrize(
    ("path", "more", "expected"),
    [
        ("Signal Reader → Risk Gate → Order Gateway → Exchange", "", [("Risk Gate", "warning")]),
        ("Signal Reader → Order Gateway → Exchange\nSignal Reader → Risk Gate", "", [("Risk Gate", "warning")]),
        ("Signal Reader → Risk Gate → Order Gateway", "def check_size(): ...", [("Risk Gate", "note")]),
        ("Signal Reader → Netting Worker → Order Gateway", "", [("Netting Worker", "note")]),
        ("Signal Reader → Risk Gate → Order Gateway", "def within_risk(): ...", []),
        ("Signal Reader → Order Gateway → Broker → Signal Reader", "", []),
        ("Signal Reader → Order Gateway\nUpload Service → Virus Check", "", []),
    ],
    ids=["passed", "asked", "perhaps renamed", "no check", "there", "the venue", "off the path"],
)
def test_a_component_on_the_order_path_that_the_code_lacks(analyze, path, more, expected):
    findings = analyze({"bot.py": UNGATED + more, DOCUMENT: overview(path)}).findings
    missing = [each for each in findings if each.rule == "missing-component"]
    assert [(each.components[0], each.severity) for each in missing] == expected
    assert all(cited(each, "impact") == ["bot.py:6"] for each in missing)
