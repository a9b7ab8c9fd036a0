"""The report that an auditor hands over."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from graphlens.reports.client import render_client_report
from graphlens.reports.client.content import client_report, losses
from graphlens.rules.catalog import all_rules
from tests.planted import HOSTILE, SECRET, SWEEP, VENUE
from tests.reports.measuring import measure


def headings(markdown):
    return re.findall(r"^##+ (.*)", markdown, re.MULTILINE)


def changes(cli, *arguments):
    found = cli("report", *arguments, "-f", "json").json["changes"]
    return [(each["kind"], each["entry"]["rule"], each["detail"]) for each in found]


def test_only_what_is_confirmed_is_told_in_full(planted, cli):
    planted()
    cli("mark", "real", "src/venue.ts:6", "--reason", "Seen in a replay.", "--severity", "warning", "--by", "QA")
    cli("mark", "accepted", "overview.md:5", "--reason", "One tenant only.")
    report = cli("report").out
    first = "1. A failed cancel in Venue is logged, then forgotten"
    assert headings(report) == [
        "Scope",
        "Not covered",
        "Summary",
        "Findings",
        first,
        "Not yet reviewed",
        "Accepted risks",
    ]
    for said in (
        "confirmed by QA · found as critical",
        "Seen in a replay.",
        "```mermaid",
        "▸ 6",
        "**Fix:** Mend `it`.",
    ):
        assert said in report
    assert "| 3 | warning | All tenants share one bus | overview.md:5 | One tenant only. |" in report
    assert "2. A fill is booked twice" in headings(cli("report", "--unreviewed").out)


def test_a_persons_own_finding_is_confirmed_and_says_what_is_lost(planted, cli):
    planted()
    cli("mark", "add", "The key is logged", "--silence", "src/venue.ts:7", "--reason", "Anyone can trade.")
    report = cli("report").out
    assert "### 1. The key is logged\n\n**warning** · confirmed" in report
    assert "**What is lost:** Anyone can trade." in report
    assert report.count("Anyone can trade.") == 1


def test_what_nobody_has_reviewed_or_has_changed_since_is_never_called_confirmed(planted, cli):
    planted()
    assert "A fill is booked twice" in "".join(headings(cli("report").out))
    cli("mark", "real", "src/venue.ts:6")
    Path("src/venue.ts").write_text(VENUE.replace("log.warn", "log.info"))
    report = cli("report").out
    assert "confirmed" not in report.lower()
    assert "the code has changed since" in report


@pytest.mark.parametrize("earlier", ["earlier.html", "earlier.md", "earlier.json"])
def test_it_says_what_changed_since_a_report_in_any_format(planted, cli, earlier):
    planted(suffix=HOSTILE)
    cli("report", "src", "overview.md", "-o", f"../{earlier}")
    cli("mark", "real", "overview.md:5", "--severity", "critical")
    Path("src/venue.ts").write_text(VENUE.replace("log.warn(error)", "throw error"))
    assert changes(cli, "--since", f"../{earlier}") == [
        ("New", "booked-twice", "not reviewed"),
        ("No longer found", "lost-cancel", "was not reviewed"),
        ("Changed", "one-bus", "was not reviewed, is confirmed; was warning, is critical"),
    ]


def test_an_edited_finding_is_not_new_and_an_unread_one_is_not_gone(planted, cli):
    planted()
    cli("report", "-o", "../earlier.md")
    Path("src/sweep.ts").write_text("\n" + SWEEP.replace("delete(id)", "delete(id, true)"))
    assert changes(cli, "src", "fills.csv", "--since", "../earlier.md") == [
        ("Not checked this time", "one-bus", "was not reviewed")
    ]


def test_an_earlier_report_must_be_one_and_is_not_overwritten(planted, cli):
    planted()
    assert cli("report", "--since", "overview.md").refusal.startswith("overview.md: holds no list of findings")
    assert cli("report", "--since", "none.md").refusal == "none.md: No such file or directory"
    cli("chains", "-o", "../chains.json")
    assert "missing required field `entries`" in cli("report", "--since", "../chains.json").refusal
    cli("report", "-o", "earlier.md")
    assert "would be overwritten" in cli("report", "--since", "earlier.md", "-o", "earlier.md").refusal


def test_it_is_the_same_from_any_folder(planted, cli, monkeypatch):
    folder = planted()
    report = cli("report", "-f", "html").out
    for start, path in ((folder.parent, folder.name), (folder / "src", ".."), (folder.parent.parent, folder)):
        monkeypatch.chdir(start)
        assert cli("report", path, "-f", "html").out == report


def test_hostile_text_stays_text_and_secrets_are_masked(planted, cli):
    planted({"src/sweep.ts": SWEEP.replace("delete(id);", f"delete(id); ``` {HOSTILE}")}, suffix=HOSTILE)
    html, markdown = (cli("report", "-f", format, "--title", HOSTILE).out for format in ("html", "markdown"))
    for page in (html, MarkdownIt("gfm-like", {"linkify": False}).render(markdown)):
        assert "onerror" in page
        assert not any(each in page for each in ("<img", "\x1b", "\u202e", SECRET))


def test_each_rule_that_a_report_can_show_has_its_loss():
    assert set(losses()) == {rule.name for rule in all_rules() if rule.input not in ("signals", "sensitivity")}


def test_the_page_of_a_large_report_can_be_read_on_paper_and_on_a_phone(page, bot, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(bot.url.removeprefix("file://")).parent)
    (tmp_path / "report.html").write_text(render_client_report(client_report(bot.analysis), "html"), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    for part in (".lost", ".picture", ".remedy", ".step.silence .cited"):
        expect(page.locator(f"article {part}")).to_have_count(len(bot.analysis.findings))
    page.set_viewport_size({"width": 680, "height": 1000})  # what A4 has within its margins
    assert page.locator("#summary").bounding_box()["height"] < 1000
    page.set_viewport_size({"width": 360, "height": 740})
    assert not measure(page, "isTooWide()")
