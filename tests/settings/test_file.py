from pathlib import Path

import pytest

from graphlens.settings import load_settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\nexlude = ["a"]', "graphlens.toml:2: unknown key 'exlude'; did you mean 'exclude'?"),
        ("[clusters.a]\nmarkets = []\ncapp = 1", "graphlens.toml:3: unknown key 'capp'; did you mean 'cap'?"),
        ('[source.effects]\na = "cancel"\nb = "sumbit"', "graphlens.toml:3: source.effects: Invalid enum value"),
        ("[sorce]", "graphlens.toml:1: unknown key 'sorce'; did you mean 'source'?"),
        ('# a\nexclude = "a"', "graphlens.toml:2: exclude: Expected `array`, got `str`"),
        ("\n\nexclude = [a]", "graphlens.toml:3: Invalid value"),
        ('extensions = "rules"\n[severities]\none-bus = "low"', "graphlens.toml:3: 'low' is not one of"),
        ('extensions = "rules"\n[severities]\nonebus = "off"', "graphlens.toml:3: unknown rule 'onebus'"),
        ('extensions = "none"', "graphlens.toml:1: there is no folder 'none'"),
        (b"# caf\xe9", "graphlens.toml: not UTF-8"),
    ],
)
def test_a_bad_setting_names_its_line(text, message, planted, cli):
    planted({"graphlens.toml": text})
    assert cli("chains").refusal.startswith(message)


def test_the_nearest_file_above_the_paths_holds(project):
    project(
        {"graphlens.toml": 'exclude = ["outer"]', "a/graphlens.toml": '\ufeffexclude = ["inner"]\r\n', "a/b/c.ts": ""}
    )
    assert load_settings([Path("a/b/c.ts")]).exclude == ["inner"]
    assert load_settings([Path("a"), Path()]).exclude == ["outer"]
    assert load_settings([Path("a")], Path("graphlens.toml")).exclude == ["outer"]


def test_the_search_ends_at_the_top_of_a_checkout(project, monkeypatch):
    project({"graphlens.toml": 'exclude = ["outer"]', "checkout/.git/HEAD": ""})
    monkeypatch.chdir("checkout")
    assert load_settings([Path()]).exclude == []
