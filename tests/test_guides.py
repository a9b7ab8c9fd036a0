"""The examples in the manual, run as a reader would run them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from graphlens.rules.catalog import all_rules
from graphlens.settings import load_settings

ROOT = Path(__file__).parents[1]
README = "../README.md"


def blocks(page, language=""):
    tokens = MarkdownIt().parse((ROOT / "docs" / page).read_text(encoding="utf-8"))
    return [each for each in tokens if each.type == "fence" and each.info.startswith(language)]


def sessions(page):
    """Each command of the page's consoles, with the words that it is said to print."""
    text = "".join(each.content for each in blocks(page, "console"))
    return re.findall(r"^\$ graphlens (.*)\n(.*)", text, flags=re.MULTILINE)


@pytest.fixture
def beside_samples(project):
    shutil.copytree(ROOT / "samples", project({}) / "samples")


@pytest.mark.parametrize(("command", "printed"), sessions("extending.md"))
def test_a_rule_and_an_sdk_are_added_without_python(command, printed, project, cli):
    files = {each.info.split('"')[1]: each.content for each in blocks("extending.md") if "title=" in each.info}
    project(files)
    status, out, err = cli(*command.split())
    assert (status, err) == (0, "")
    assert printed in out
    assert "not in the vocabulary" not in out
    Path("graphlens.toml").unlink()
    assert printed not in cli(*command.split()).out


@pytest.mark.parametrize(
    "line",
    [
        line
        for page in (README, "commands.md", "explorer.md", "report.md", "source.md")
        for each in blocks(page, "sh")
        for line in each.content.splitlines()
        if line.startswith("graphlens ")
    ],
)
def test_a_documented_command_works(line, beside_samples, cli):
    status, out, err = cli(*shlex.split(line, comments=True)[1:])
    assert status == 0, err
    assert out.count("\n") > 2 or Path(line.split()[-1]).stat().st_size > 1000


def test_the_readme_shows_real_output(beside_samples, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "104")
    command, _, shown = blocks(README, "console")[0].content.partition("\n")
    assert cli(*command.split()[2:]).out.startswith(shown.removesuffix("...\n"))


def test_the_source_page_lists_each_rule_with_its_severity():
    listed = re.findall(r"^\| `(.+?)` \|.*\| (\w+) \|$", (ROOT / "docs/source.md").read_text("utf-8"), re.MULTILINE)
    assert dict(listed) == {rule.name: rule.header["severity"] for rule in all_rules() if rule.input == "source"}


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_python_example_works(beside_samples, capsys):
    exec(blocks("python-api.md", "python")[0].content, {})
    assert capsys.readouterr().out.startswith("BLOCKED\nsamples/executor/")


def test_the_settings_examples_are_valid(project):
    project({"graphlens.toml": "".join(each.content for each in blocks("settings.md", "toml"))})
    settings = load_settings()
    assert settings.severities.keys() <= {rule.name for rule in all_rules()}
    assert settings.clusters["majors"].cap == 5000


def test_the_hook_and_the_workflow_pass_once_the_findings_are_accepted(planted, cli):
    planted()
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    assert cli(*hook["entry"].split()[1:], *hook["args"]).status == 1
    adoption, workflow = blocks("ci.md", "sh")[0].content, blocks("ci.md", "yaml")[0].content
    commands = re.findall(r"graphlens (chains [^>\n]*)", adoption + workflow)
    assert [cli(*command.split()).status for command in commands] == [0] * 5
