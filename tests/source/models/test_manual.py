import re
from pathlib import Path

from graphlens.source.models.loading import shipped_files

MANUAL = (Path(__file__).parents[3] / "docs" / "models.md").read_text()
EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.DOTALL))
EXTENSION = {"graphlens.toml": 'extensions = "graphlens"', "graphlens/acme.ttl": EXAMPLES["turtle"]}


def test_the_manual_lists_the_versions_that_the_models_record():
    statements = (each for file in shipped_files() for each in re.findall(r':checked ("[^;]*)', file.read_text()))
    recorded = {version for each in statements for version in re.findall(r'"(.*?)"', each)}
    table = MANUAL.partition("| Venue |")[2].partition("\n\n")[0]
    assert set(re.findall(r"[\w@/.-]+ \d+\.[\d.]+(?:-alpha)?", table)) == recorded


def test_the_example_of_declarations(models_of):
    models = models_of({"graphlens.toml": EXAMPLES["toml"]})
    assert models.declared("Desk", "pull", "python").parameters == ("id",)
    assert (models.guards, models.mirrors) == ({"Limits.approve"}, {"Quoter.slots": "order"})


def test_the_example_of_a_model(models_of):
    models = models_of(EXTENSION)
    lift = models.operation("@acme/trade", ("Client", "lift"), "typescript")
    assert (lift.kind, lift.fixed["side"], lift.keys) == ("submit", "buy", ("ticket",))
    assert lift.failures[0].classes == ("Unreachable", "AcmeError", "Error")
    post = models.operation("requests", ("post",), "python")
    assert models.route(post, "", "https://acme.example/v2/rpc", frozenset({"yank"})).kind == "cancel"
    assert models.route(post, "", "https://other.example/v2/shots", frozenset()) is None
