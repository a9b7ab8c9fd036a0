import html
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pydot
import pytest
from markdown_it import MarkdownIt

from graphlens.findings import Step
from graphlens.project.lines import Lines
from graphlens.reports.excerpts import excerpts
from graphlens.reports.plot import line_plot
from graphlens.reports.terminal import printable
from tests.planted import HOSTILE, SECRET, SWEEP, VENUE

PICTURES = ("dot", "svg", "mermaid")
OUTPUTS = [
    *(("chains", "-f", format) for format in ("text", "json", "markdown", "sarif", "html", *PICTURES)),
    *(("graph", "-f", format) for format in ("text", "json", "turtle", "json-ld", *PICTURES)),
    *(("impact", "src/venue.ts", "-f", format) for format in ("text", "json", *PICTURES)),
    *(("query", "SELECT * { ?a gl:text ?b }", "-f", format) for format in ("text", "json", "csv")),
]
ODD_PATH = "src/a b<i>[x](y)`#&.ts" if os.name == "posix" else "src/a b[x](y)`#&.ts"


@pytest.fixture
def hostile(planted):
    sweep = SWEEP.replace("delete(id);", f"delete(id); // ``` {HOSTILE}")
    planted({"src/sweep.ts": None, ODD_PATH: sweep}, suffix=HOSTILE)


@pytest.mark.parametrize("arguments", OUTPUTS, ids=lambda each: f"{each[0]}-{each[-1]}")
def test_no_control_character_and_no_secret_reaches_any_output(arguments, planted, cli):
    leaky = VENUE.replace("(error) {", f'(error) {{ password = "{SECRET}"; // {HOSTILE}')
    planted({"src/venue.ts": leaky}, suffix=f' secret="{SECRET}" {HOSTILE}')
    status, out, err = cli(*arguments)
    assert (status, err) == (0, "")
    assert "masked" in out
    assert SECRET[:8] not in out
    assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", out)


def test_markdown_shows_hostile_text_as_text(hostile, cli):
    page = MarkdownIt().enable("table").render(cli("chains", "-f", "markdown").out.partition("\n")[2])
    assert set(re.findall(r"<(\w+)", page)) <= {
        *("h1", "h2", "p", "strong", "a", "ul", "li", "pre", "code"),
        *("table", "thead", "tbody", "tr", "th", "td"),
    }
    assert f"DELETE /orders can fail{printable(HOSTILE)}" in html.unescape(page)
    assert all(re.search(r"\.(ts|md|csv)#L\d+$", target) for target in re.findall('href="(.*?)"', page))


def test_markdown_links_lead_from_where_the_report_lies(planted, cli):
    folder = planted()
    cli("chains", "-o", "out/report.md")
    assert "[src/venue.ts:6](../src/venue.ts#L6)" in (folder / "out/report.md").read_text(encoding="utf-8")


def test_svg_shows_hostile_text_as_text(hostile, cli):
    picture = ElementTree.fromstring(cli("chains", "-f", "svg").out)
    tags = {element.tag.rpartition("}")[2] for element in picture.iter()}
    assert tags <= {"svg", "g", "path", "polygon", "polyline", "text"}
    assert "</script><img src=x onerror=alert(1)>\"'\\N\\" in "".join(picture.itertext())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_hostile_text_adds_nothing_to_dot_or_mermaid(hostile, cli):
    (graph,) = pydot.graph_from_dot_data(cli("graph", "src", "-f", "dot").out)
    assert len(graph.get_edges()) == 3
    labels = re.findall('"(.*)"', cli("graph", "src", "-f", "mermaid").out)
    assert len(labels) == 4 + 1
    assert not re.search(r'["<>`|\[\]{}\\]', "".join(labels))


def test_sarif_has_what_github_reads(planted, cli):
    planted()
    (run,) = cli("chains", "-f", "sarif").json["runs"]
    result = run["results"][0]

    def place(location):
        physical = location["physicalLocation"]
        return f"{physical['artifactLocation']['uri']}:{physical['region']['startLine']}"

    assert (result["level"], place(result["locations"][0])) == ("error", "src/venue.ts:6")
    flow = [place(each["location"]) for each in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert flow == ["src/venue.ts:5", "src/venue.ts:6", "src/sweep.ts:3", "src/sweep.ts:4"]
    assert len({each["partialFingerprints"]["graphlens/v2"] for each in run["results"]}) == 3
    assert list(result["partialFingerprints"]) == ["graphlens/v2"]
    region = result["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 6, "startColumn": 5, "endLine": 6, "endColumn": 22}
    rules = run["tool"]["driver"]["rules"]
    assert rules[result["ruleIndex"]]["id"] == result["ruleId"] == "lost-cancel"
    assert all(rule[key]["text"] for rule in rules for key in ("shortDescription", "fullDescription", "help"))


@pytest.mark.skipif(not os.environ.get("GRAPHLENS_SARIF_SCHEMA"), reason="GRAPHLENS_SARIF_SCHEMA names no schema")
def test_sarif_is_valid(hostile, cli, pytestconfig):
    schema = json.loads((pytestconfig.invocation_params.dir / os.environ["GRAPHLENS_SARIF_SCHEMA"]).read_bytes())
    Path("notes.bin").write_bytes(b"\0")
    sarif = cli("chains", ".", "notes.bin", "-f", "sarif").json
    assert sarif["runs"][0]["invocations"][0]["toolExecutionNotifications"]
    jsonschema.validate(sarif, schema)


@pytest.mark.parametrize(
    "points",
    [[], [[1, 0]], [[1, 5], [2, 5]], [["2024-01-02", -1e-9], ["2024-01-01", 3e12]], [[1, float("nan")], [2, 1]]],
)
def test_a_plot_is_drawn_from_any_points(points):
    picture = line_plot({"x": HOSTILE, "y": "size", "series": [{"name": HOSTILE, "points": points}]})
    assert printable(HOSTILE) in ElementTree.fromstring(picture).itertext()
    assert "nan" not in picture


def test_a_long_series_is_thinned_and_keeps_its_spike():
    points = [[row, 1000 if row == 31_337 else row % 2] for row in range(100_000)]
    picture = line_plot({"series": [{"name": "size", "points": points}]})
    assert len(picture) < 20_000
    assert ">1,000<" in picture


def test_records_in_json_lines_are_shown_as_a_table(project):
    project({"a.jsonl": '{"id": "a", "size": 0.10}\n{"id": "b", "fee": {"cost": 1}}\n', "b.json": '{\n"id": 1\n}\n'})
    shown = excerpts([Step("silence", "a.jsonl", 1, ""), Step("silence", "b.json", 2, "")], Lines())
    assert shown["a.jsonl"] == {
        "heading": ["id", "size", "fee"],
        "lines": {1: ["a", "0.10", ""], 2: ["b", "", "{cost: 1}"]},
    }
    assert shown["b.json"]["lines"] == {1: "{", 2: '"id": 1', 3: "}"}
