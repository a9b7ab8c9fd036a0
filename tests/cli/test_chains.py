import json

import pytest

import graphlens
from tests.planted import FILES, VENUE


def rules(outcome):
    return [finding["rule"] for finding in outcome.json["findings"]]


def test_the_text_tells_each_story_and_then_the_verdict(planted, cli):
    planted()
    status, out, err = cli("chains")
    assert (status, err) == (0, "")
    assert out.startswith(
        """\
CRITICAL     A failed cancel in Venue is logged, then forgotten
1/3          lost-cancel · high confidence · Venue, Sweeper

  ● origin   DELETE /orders can fail
  │          src/venue.ts:5  await http.delete(`/orders/${id}`, apiKey);
  ◌ silence  the catch logs and returns
  ┆          src/venue.ts:6  } catch (error) {
  · via      `sweep()` goes on
  ┆          src/sweep.ts:3  await this.venue.cancel(id);
  ◆ impact   the order is deleted from `orders`
             src/sweep.ts:4  this.orders.delete(id);

    fix      Mend `it`.
"""
    )
    assert "\nBLOCKED  1 critical, 1 warning, 1 note\n" in out
    assert out.endswith("Read 4 files.\n")


def test_a_line_is_not_shown_twice_and_further_places_get_one_line_each(planted, cli):
    planted({"rules/lost-cancel.rq": FILES["rules/lost-cancel.rq"].replace("gl:harms", "gl:harms|gl:passes")})
    out = cli("chains").out
    assert "  also src/sweep.ts:4  the order is deleted from `orders`\n" in out
    assert out.count("f2,BTC,1") == 1


def test_the_json_has_its_published_shape(planted, cli):
    planted()
    report = cli("chains", "--format", "json").json
    assert (report["schema"], report["verdict"]) == (1, "BLOCKED")
    assert report["coverage"].items() >= {"files": 4, "effects": 0, "reads": 0, "mirrors": 0, "unread": []}.items()
    first = report["findings"][0]
    assert first.keys() >= {"rule", "severity", "confidence", "title", "fingerprint", "components", "steps", "fix"}
    assert first["components"] == ["Venue", "Sweeper"]
    assert [step["role"] for step in first["steps"]] == ["origin", "silence", "via", "impact"]
    assert first["steps"][1] == {
        "role": "silence",
        "file": "src/venue.ts",
        "line": 6,
        "text": "the catch logs and returns",
    }


@pytest.mark.parametrize(("path", "verdict"), [("src", "BLOCKED"), ("overview.md", "CONCERNS"), ("fills.csv", "CLEAN")])
def test_the_worst_finding_sets_the_verdict(path, verdict, planted, cli):
    planted()
    assert cli("chains", path, "-f", "json").json["verdict"] == verdict


def test_source_with_nothing_to_follow_is_inconclusive(project, cli):
    project({"sum.ts": "export const sum = (a: number, b: number) => a + b;\n", "main.go": "package main\n"})
    report = cli("chains", "-f", "json").json
    assert report["verdict"] == "INCONCLUSIVE"
    assert "1 .go" in " ".join(report["coverage"]["notes"])


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("", 0),
        ("--fail-on critical", 1),
        ("overview.md --fail-on critical", 0),
        ("overview.md --fail-on WARNING", 1),
        ("overview.md --fail-on warning --min-severity critical", 1),
        ("--rule booked-twice --fail-on warning", 0),
    ],
)
def test_fail_on(arguments, status, planted, cli):
    planted()
    assert cli("chains", *arguments.split()).status == status


def test_filters_say_what_they_leave_out(planted, cli):
    planted()
    assert rules(cli("chains", "-f", "json", "--rule", "one-bus,booked-twice")) == ["one-bus", "booked-twice"]
    assert rules(cli("chains", "-f", "json", "--min-severity", "warning")) == ["lost-cancel", "one-bus"]
    assert "Not listed: 2 findings below --min-severity." in cli("chains", "--min-severity", "critical").out


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("r.txt", b"CRITICAL"),
        ("r.JSON", b'{\n  "schema"'),
        ("r.sarif.json", b'{\n  "$schema"'),
        ("r.md", b"<!--"),
        ("r.html", b"<!doctype"),
        ("r.svg", b"<svg"),
        ("new/folder/r.png", b"\x89PNG"),
        ("r.dot", b"//"),
        ("r.mmd", b"%%"),
    ],
)
def test_the_ending_of_the_output_picks_the_format(name, start, planted, cli):
    folder = planted()
    assert cli("chains", "--output", name) == (0, "", f"graphlens: wrote {name}\n")
    assert (folder / name).read_bytes().startswith(start)


def test_a_report_left_in_the_project_is_not_read_as_a_document(planted, cli):
    planted()
    before = cli("chains", "-f", "json").out
    cli("chains", "-o", "report.md")
    assert cli("chains", "-f", "json").out == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing", "missing: no such file or folder"),
        ("rules", "rules: no source, document or ledger to analyse"),
        ("graphlens.toml", "not source, a document or a ledger"),
        ("--format sarrif", "did you mean 'sarif'?"),
        ("--rule one-buss", "unknown rule 'one-buss'; did you mean 'one-bus'?"),
        ("--fail-on high", "--fail-on: 'high' is not one of critical, warning, note"),
        ("-o report.pdf", "report.pdf: end the name in one of"),
        ("-o src", "src: is a folder"),
        ("-o fills.csv/r.json", "cannot be written"),
        ("overview.md -o overview.md", "overview.md: is an input, and would be overwritten"),
        ("-o overview.md", "overview.md: is an input, and would be overwritten"),
        ("--config none.toml", "none.toml: No such file"),
        ("--update-baseline", "name the file with --baseline"),
    ],
)
def test_a_job_that_cannot_be_done_gets_one_line(arguments, message, planted, cli):
    folder = planted()
    assert message in cli("chains", *arguments.split()).refusal
    assert (folder / "overview.md").read_text().startswith("# Overview")


def test_a_bom_and_crlf_change_nothing(planted, cli):
    planted()
    clean = cli("chains").out, cli("chains", "-f", "json").out
    planted({"src/venue.ts": ("\ufeff" + VENUE).replace("\n", "\r\n").encode()})
    assert (cli("chains").out, cli("chains", "-f", "json").out) == clean


def test_the_python_api_gives_what_the_command_gives(planted, cli):
    planted()
    analysis = graphlens.analyze(["src", "overview.md"])
    report = json.loads(cli("chains", "src", "overview.md", "-f", "json").out)
    assert analysis.verdict == report["verdict"]
    assert [each.fingerprint for each in analysis.findings] == [each["fingerprint"] for each in report["findings"]]
    assert analysis.to_networkx().edges["Sweeper", "Venue", "calls"]["silent"]
    question = "SELECT ?name WHERE { ?part a gl:Mirror ; gl:name ?name }"
    assert [str(row.name) for row in analysis.to_rdflib().query(question)] == ["Sweeper.orders"]
    assert analysis.query(question) == [{"name": "Sweeper.orders"}]
    with pytest.raises(graphlens.GraphlensError, match="no such file"):
        graphlens.analyze("missing")
