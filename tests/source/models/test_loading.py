import pytest

from graphlens.errors import GraphlensError
from graphlens.settings import Settings
from graphlens.source.models import load_models
from graphlens.source.models.checking import Checker
from graphlens.source.models.loading import shipped_files
from graphlens.source.models.nodes import LANGUAGE_TAGS, Nodes, words_of

PREFIX = "@prefix : <urn:graphlens:models#> .\n"


def extension(turtle):
    return {"graphlens.toml": 'extensions = "own"', "own/venue.ttl": PREFIX + turtle}


@pytest.fixture(scope="module")
def shipped():
    nodes = Nodes()
    return nodes, [(file.name, file.read_text(), nodes.read(file.read_text())) for file in shipped_files()]


def test_the_shipped_models_pass_the_checks_on_a_user_s(shipped):
    nodes, files = shipped
    checker = Checker(nodes)
    for file in files:
        checker.check(*file)


def test_no_name_is_defined_in_two_files(shipped):
    names = [name for *_, facts in shipped[1] for name in {node.name for node, _ in facts if node.is_ours}]
    assert len(names) == len(set(names))


def test_reading_files_on_demand_finds_every_library(shipped):
    for library in shipped[0].of_class("Library"):
        nodes = Nodes()
        for _, text, _ in shipped[1]:
            nodes.shelve(text)
        for language in LANGUAGE_TAGS.values():
            for package in words_of(library.texts("packages", language)):
                found = next(node for node in nodes.providing(package, language) if node.name == library.name)
                assert [len(node.facts) for node in found.lineage()] == [len(node.facts) for node in library.lineage()]


def test_an_answer_does_not_depend_on_earlier_questions():
    fresh, used = load_models(Settings()), load_models(Settings())
    for package in ("stripe", "razorpay", "lighter", "hyperliquid"):
        used.operation(package, ("x",), "python")
    for name in ("ClientError", "APIError", "RateLimitError", "HTTPError"):
        assert fresh.ancestors(name, "python") == used.ancestors(name, "python")


def test_a_user_adds_a_call_to_a_shipped_library(models_of):
    models = models_of(extension(':ccxt :submit "createTwapOrder (market side size)" .'))
    added, shipped = (models.operation("ccxt", (name,), "python") for name in ("create_twap_order", "create_order"))
    assert (added.kind, added.parameters, shipped.kind) == ("submit", ("market", "side", "size"), "submit")
    assert "RequestTimeout" in {failure.classes[0] for failure in added.failures}


def test_a_user_s_library_wins_over_a_shipped_one(models_of):
    models = models_of(extension(':fork a :Library ; :packages "ccxt" ; :sign "createOrder" .'))
    assert models.operation("ccxt", ("createOrder",), "typescript").kind == "sign"
    assert models.operation("ccxt", ("cancelOrder",), "typescript").kind == "cancel"


def test_a_file_saved_on_windows(models_of):
    text = PREFIX + ':x a :Library ;\n :packages "x" ;\n :submit """go\n run""" .\n'
    files = {"graphlens.toml": 'extensions = "own"', "own/deep/X.TTL": text.replace("\n", "\r\n").encode("utf-8-sig")}
    assert models_of(files).operation("x", ("run",), "python").kind == "submit"


@pytest.mark.parametrize(
    ("third_line", "cause"),
    [
        (':sumbit "go" .', "unknown property 'sumbit'.*submit"),
        (':read "look -> positoin" .', "'positoin' is not one of"),
        (':submit "go now!" .', "'now!' is not the name of a call"),
        (":refusal '{success: false}' .", "not JSON"),
        (':submit "go"@js .', "'@js' is not one of"),
        (":like :vneue .", "no model 'vneue'"),
        (':submit [ :keys "id" ] .', "has no ':calls'"),
        (':when [ :refusal "Error" ] .', "has no ':option'"),
        (':submit "go" "stop" .', ""),
    ],
)
def test_a_slip_names_its_file_and_line(models_of, third_line, cause):
    with pytest.raises(GraphlensError, match=rf"^own/venue.ttl:3: .*{cause}"):
        models_of(extension(f':x a :Library ; :packages "x" ;\n  {third_line}'))


@pytest.mark.parametrize(
    ("turtle", "cause"),
    [
        (':x a :Libary ; :packages "x" .', "unknown class 'Libary'"),
        (':x a :Library ; :submit "go" .', "has no ':packages'"),
        (':x a :Api ; :urls "(" .', "not a regular expression"),
        (':x a :Api ; :urls "x" ; :submit "/orders" .', "a route is"),
        (':ccxtt :submit "go" .', "'ccxtt' has no class.*ccxt"),
    ],
)
def test_a_model_that_could_never_apply_is_an_error(models_of, turtle, cause):
    with pytest.raises(GraphlensError, match=rf"^own/venue.ttl:2: .*{cause}"):
        models_of(extension(turtle))


def test_a_wrong_prefix_is_an_error(models_of):
    turtle = '@prefix : <urn:graphlens:model#> .\n:x a :Library ; :packages "x" .'
    with pytest.raises(GraphlensError, match=r"^own/venue.ttl:1: .*urn:graphlens:models#"):
        models_of({"graphlens.toml": 'extensions = "own"', "own/venue.ttl": turtle})


def test_a_missing_folder(models_of):
    with pytest.raises(GraphlensError, match=r"^graphlens.toml:2: 'nowhere' is not a folder"):
        models_of({"graphlens.toml": '# ours\nextensions = "nowhere"'})


def test_declarations(models_of):
    models = models_of(
        {
            "graphlens.toml": """
            [source.effects]
            "Desk.fire" = "submit"
            pull = { kind = "transfer", failure = "returned", keys = ["ticket"] }
            [source.reads]
            "Desk.book" = "position"
            """
        }
    )
    fire, pull = models.declared("Desk", "fire", "python"), models.declared("", "pull", "python")
    assert fire.kind == "submit"
    assert all(failure.classes for failure in fire.failures)
    assert (pull.kind, pull.keys) == ("transfer", ("ticket",))
    assert [failure.classes for failure in pull.failures] == [(), ()]
    assert models.declared("Desk", "book", "python").subject == "position"
    assert models.declared("Other", "fire", "python") is None


@pytest.mark.parametrize(("table", "value"), [("effects", "sumbit"), ("reads", "stock"), ("mirrors", "stock")])
def test_a_bad_declaration_names_its_line(models_of, table, value):
    with pytest.raises(GraphlensError, match=rf"^graphlens.toml:\d: source.{table}.*'{value}'"):
        models_of({"graphlens.toml": f'[source.{table}]\n"Desk.fire" = "{value}"'})
