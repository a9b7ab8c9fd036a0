SCRIPT = """
import ccxt

venue = ccxt.kraken()
orders = {}


def withdraw(order_id):
    try:
        venue.cancel_order(order_id, "ETH/USD")
    except ccxt.BaseError as error:
        print(error)
    del orders[order_id]
"""


def swallowed(analysis):
    return [finding for finding in analysis.findings if finding.rule == "swallowed-error"]


def test_copies_of_one_script_give_one_finding_that_cites_each(analyze):
    (finding,) = swallowed(analyze({f"bot_{name}.py": SCRIPT for name in "abc"}))
    assert {step.file for step in finding.steps if step.role == "silence"} == {"bot_a.py", "bot_b.py", "bot_c.py"}


def test_another_function_is_no_copy(analyze):
    assert len(swallowed(analyze({"a.py": SCRIPT, "b.py": SCRIPT.replace("withdraw", "pull")}))) == 2
