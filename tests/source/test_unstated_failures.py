MODEL = """
@prefix : <urn:graphlens:models#> .
:acme a :Library ; :packages "acme_desk" ; :cancel "pull (id)" .
"""
BOT = """
from acme_desk import Desk, AcmeError

desk = Desk()
open_orders = {}


def retire(order_id):
    try:
        desk.pull(order_id)
    except %s as error:
        print(error)
    del open_orders[order_id]
"""


def rules(analyze, handled):
    files = {"bot.py": BOT % handled, "ours/acme.ttl": MODEL, "graphlens.toml": 'extensions = "ours"'}
    return {finding.rule for finding in analyze(files).findings}


def test_an_effect_fails_although_its_model_says_nothing_of_it(analyze):
    assert rules(analyze, "Exception") == {"swallowed-error"}


def test_a_class_named_for_its_owner_takes_a_refusal(analyze):
    assert rules(analyze, "AcmeError") == {"swallowed-error"}


def test_a_class_of_the_language_does_not(analyze):
    assert rules(analyze, "KeyError") == set()
