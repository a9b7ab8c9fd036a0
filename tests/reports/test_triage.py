"""Marks and own findings, from the page to the review file and back."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.planted import HOSTILE, SWEEP

REVIEW = Path("graphlens-review.json")
#: Keeps what the page offers as a download, in any browser.
CATCH_DOWNLOAD = """() => {
  URL.createObjectURL = (blob) => ((window.offered = blob), "blob:none");
  HTMLAnchorElement.prototype.click = function () { window.offeredAs = this.download; };
}"""


@pytest.fixture
def explore(page, planted, cli):
    """Writes the planted project's page, and opens it anew."""
    folder = planted()

    def open_page():
        assert cli("explore", "-o", "out/page.html").status == 0
        page.goto("about:blank")
        page.goto((folder / "out/page.html").as_uri())
        return page

    return open_page


def save(page, current=None):
    page.evaluate(CATCH_DOWNLOAD)
    page.click("#save")
    if current:
        page.set_input_files("#current", current.resolve())
    page.click("#download")
    expect(page.locator("#saved")).to_contain_text("Downloaded")
    Path(page.evaluate("offeredAs")).write_text(page.evaluate("offered.text()"), encoding="utf-8")
    page.click("#saving .close")


def marks(cli):
    return {each["rule"]: (each["severity"], each["mark"]) for each in cli("chains", "-f", "json").json["findings"]}


def test_marks_survive_a_reload_and_reach_chains_and_the_next_page(explore, cli):
    page = explore()
    page.keyboard.type("jfThe caller checks.")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    page.select_option("#rating", "critical")
    page.reload()
    expect(page.locator("#findings .status")).to_have_text(["False alarm", "Real"])
    expect(page.locator("#findings .severity")).to_contain_text(["note", "critical", "note"])
    expect(page.locator("#save b")).to_have_text("2")
    save(page)
    expect(page.locator("#save b")).to_be_empty()

    found = marks(cli)
    assert (found["lost-cancel"][0], found["lost-cancel"][1]["reason"]) == ("note", "The caller checks.")
    assert (found["one-bus"][0], found["one-bus"][1]["status"]) == ("critical", "real")
    page.evaluate("localStorage.clear()")
    page = explore()
    page.select_option("#status", "false-alarm")
    page.locator("#findings li:visible").click()
    expect(page.locator("#reason")).to_have_value("The caller checks.")
    page.click("[data-status=false-alarm]")
    save(page)
    assert marks(cli)["lost-cancel"] == ("critical", None)


def test_a_finding_is_not_set_aside_without_a_reason(explore):
    page = explore()
    page.keyboard.type("ja")
    page.click("#save")
    page.click("#download")
    expect(page.locator("#saved")).to_contain_text("Nothing was saved. To set a finding aside, give a reason.")


@pytest.mark.parametrize("edit", [("  }\n}", "    this.more();\n  }\n}"), ("delete(id)", "delete(id, true)")])
def test_a_stale_mark_is_shown_as_such_and_can_be_given_again(explore, cli, edit):
    assert cli("mark", "accepted", "src/venue.ts:6", "--reason", "Small stakes.").status == 0
    Path("src/sweep.ts").write_text(SWEEP.replace(*edit))
    page = explore()
    page.keyboard.press("j")
    expect(page.locator("#triage .stale")).to_contain_text("Small stakes.")
    expect(page.locator("#detail > .facts .severity")).to_contain_text("critical")
    page.click("[data-status=accepted]")
    save(page)
    assert marks(cli)["lost-cancel"][1]["stale"] is False
    assert len(json.loads(REVIEW.read_text())["marks"]) == 1


def test_what_was_marked_elsewhere_meanwhile_is_kept(explore, cli):
    page = explore()
    page.keyboard.type("jr")
    cli("mark", "real", "overview.md:5")
    save(page, current=REVIEW)
    assert [mark["status"] for _, mark in marks(cli).values() if mark] == ["real", "real"]

    cli("mark", "false-alarm", "src/venue.ts:6", "--reason", "On second thoughts.")
    expect(explore().locator("#findings .status")).to_have_text(["Real", "False alarm"])


def test_saving_in_place_reads_the_file_first(explore, cli):
    page = explore()
    cli("mark", "real", "overview.md:5")
    page.evaluate(
        """(text) => {
          const stream = { write: (text) => (window.written = text), close() {} };
          const file = { getFile: () => new Blob([text]), createWritable: () => stream };
          window.showDirectoryPicker = () => ({ name: "bot", getFileHandle: () => file });
        }""",
        REVIEW.read_text(),
    )
    page.keyboard.type("jr")
    page.click("#save")
    page.dispatch_event("#write", "click")
    expect(page.locator("#saved")).to_have_text("Saved in bot/graphlens-review.json.")
    assert len(json.loads(page.evaluate("written"))["marks"]) == 2


def test_an_own_finding_reaches_chains_and_can_be_removed(explore, cli):
    page = explore()
    page.click("#add")
    page.fill("[name=title]", f"Mine {HOSTILE}")
    page.fill(".citation [name=file]", "src/nowhere.ts")
    page.fill(".citation [name=line]", "4")
    page.click("#own .primary")
    expect(page.locator("#own")).to_be_visible()
    page.fill(".citation [name=file]", "src/sweep.ts")
    page.click("#own .primary")
    page.reload()
    expect(page.locator("#detail .cited")).to_contain_text("this.orders.delete(id);")
    expect(page.locator("img")).to_have_count(0)
    save(page)

    Path("src/sweep.ts").write_text(f"\n\n{SWEEP}")
    [own] = [each for each in cli("chains", "-f", "json").json["findings"] if each["rule"] == "own-finding"]
    assert [(step["file"], step["line"]) for step in own["steps"]] == [("src/sweep.ts", 6)]
    page = explore()
    page.locator("#findings li", has_text="Mine").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.locator("#findings li")).to_have_count(3)
    save(page)
    assert "own-finding" not in marks(cli)
