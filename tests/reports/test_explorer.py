"""Drives the explorer of a small project in a headless browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from graphlens.reports.terminal import printable
from tests.planted import FILES, HOSTILE, SWEEP, Planter
from tests.reports.measuring import measure

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture
def explore(page, planted, cli):
    def open_page(*arguments, **options):
        folder = planted(**options)
        assert cli("explore", *arguments, "-o", "out/page.html").status == 0
        page.goto((folder / "out/page.html").as_uri())
        return page

    return open_page


def listed(page):
    return page.locator("#findings li:visible .title")


def test_it_opens_on_the_verdict_the_findings_and_the_map(explore):
    page = explore()
    expect(page.locator("#verdict")).to_have_text("BLOCKED")
    expect(page.locator("#findings .severity")).to_contain_text(["critical", "warning", "note"])
    expect(page.locator("#world .box")).to_have_count(8)
    expect(page.locator("#world .arrow.critical")).to_have_count(3)


def test_a_finding_shows_its_path_its_code_and_a_link_to_the_editor(explore, tmp_path):
    page = explore()
    listed(page).first.click()
    expect(page.locator(".picture .tile")).to_contain_text(["with Exchange", "silence", "via", "on Sweeper.orders"])
    expect(page.locator(".step.silence .cited")).to_contain_text("} catch (error) {")
    target = page.locator(".step.silence a.place").get_attribute("href")
    assert target == (tmp_path / "project0/src/venue.ts").as_uri().replace("file://", "vscode://file") + ":6"


def test_a_findings_link_leads_to_it_and_back_works(explore):
    page = explore()
    listed(page).nth(1).click()
    link = page.evaluate("location.href")
    page.evaluate("history.back()")
    expect(page.locator("#summary")).to_be_visible()
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#detail h2")).to_have_text("All tenants share one bus")


def test_search_and_filters_narrow_the_list_and_the_map(explore):
    page = explore()
    page.fill("#search", "SWEEP.ts catch")
    expect(listed(page)).to_contain_text(["A failed cancel"])
    expect(page.locator("#world .box.warning")).to_have_count(0)
    page.fill("#search", "")
    page.select_option("#input", "ledgers")
    expect(listed(page)).to_have_text(["A fill is booked twice"])
    page.select_option("#rule", "one-bus")
    expect(page.locator("#state")).to_contain_text("Nothing matches")


def test_a_component_shows_its_blast_radius_and_its_chains(explore):
    page = explore()
    page.locator("#world .box", has_text="Exchange").click()
    expect(page.locator("#detail")).to_contain_text("Its failure reaches 3 parts, over 2 silent hops.")
    expect(page.locator("#detail tr", has_text="silent hop")).to_contain_text(["calls Venue", "is written by Sweeper"])
    page.click("#detail .chain")
    expect(page.locator("#detail h2")).to_contain_text("A failed cancel")


def test_a_ledger_finding_has_its_plot_and_its_rows_under_their_heading(explore):
    page = explore("fills.csv", changes={"fills.csv": 'My fills\n\nid,market,size\nf1,"BTC,USD",1\nf2,"BTC,USD",1\n'})
    listed(page).first.click()
    expect(page.locator("#detail .plot")).to_contain_text("limit 2.5")
    expect(page.locator(".step.silence th")).to_have_text(["", "id", "market", "size"])
    expect(page.locator(".step.silence .cited td")).to_have_text(["▸ 5", "f2", "BTC,USD", "1"])


def test_the_keyboard_and_the_mouse(explore):
    page = explore()
    world = page.locator("#world")
    fitted = world.get_attribute("transform")
    page.keyboard.press("+")
    expect(world).not_to_have_attribute("transform", fitted)
    page.keyboard.press("0")
    expect(world).to_have_attribute("transform", fitted)
    page.mouse.move(500, 250)
    page.mouse.down()
    page.mouse.move(560, 280)
    page.mouse.up()
    expect(world).not_to_have_attribute("transform", fitted)
    for key, title in (("j", "A failed cancel"), ("j", "All tenants"), ("k", "A failed cancel")):
        page.keyboard.press(key)
        expect(page.locator("#detail h2")).to_contain_text(title)
    page.keyboard.press("t")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.keyboard.press("Escape")
    expect(page.locator("#summary")).to_be_visible()


def test_a_further_place_opens_on_a_click(explore):
    two = FILES["rules/lost-cancel.rq"].replace("gl:harms", "gl:harms|gl:passes")
    page = explore(changes={"rules/lost-cancel.rq": two})
    listed(page).first.click()
    further = page.locator(".step.impact details")
    expect(further.locator(".cited")).to_be_hidden()
    further.locator("summary span").click()
    expect(further.locator(".cited")).to_be_visible()


def test_resting_on_a_finding_lights_its_chain_on_the_map(explore):
    page = explore()
    listed(page).nth(1).hover()
    expect(page.locator("#world .box:not(.faded) .name")).to_have_text(["Bus", "Gateway", "Tenants"])


def test_a_large_graph_is_folded_and_all_of_it_can_be_reached(explore, monkeypatch):
    def document(planter):
        planter.input = "documents"
        bus = planter.part("Resource", "Bus", "Gateway feeds")
        for number in range(300):
            tenant = planter.part("Component", f"Tenant {number}", "Bus feeds")
            planter.graph.edge(bus, "flowsTo", tenant, planter.place("Bus feeds"))

    monkeypatch.setattr(Planter, "document", document)
    page = explore("overview.md")
    expect(page.locator("#captions")).to_contain_text("301 parts folded into")
    page.click("#world .folder")
    expect(page.locator("#parts li:visible", has_text="Tenant 299")).to_have_count(1)
    page.keyboard.press("Escape")
    page.click("#world .resource")
    page.click("text=Show all 300")
    expect(page.locator("#detail tr")).to_have_count(300)


def test_hostile_text_stays_text(explore):
    page = explore(changes={"src/sweep.ts": SWEEP.replace("delete(id);", f"delete(id); {HOSTILE}<!--")}, suffix=HOSTILE)
    listed(page).first.click()
    expect(page.locator("#detail h2")).to_contain_text(printable(HOSTILE))
    expect(page.locator(".step.impact .cited")).to_contain_text(printable(HOSTILE))
    expect(page.locator("img")).to_have_count(0)


def test_a_page_with_no_findings_still_has_its_map_and_coverage(explore):
    page = explore("src", "--rule", "one-bus")
    expect(page.locator("#world .box")).to_have_count(4)
    page.click("nav a")
    expect(page.locator("#detail")).to_contain_text("Not listed: 1 finding of other rules.")


def test_a_link_to_a_finding_that_is_accepted_or_gone_says_so(page, planted, cli):
    url = (planted() / "page.html").as_uri()
    fingerprint = cli("chains", "-f", "json").json["findings"][0]["fingerprint"]
    cli("chains", "--baseline", "baseline.json", "--accept", fingerprint)
    cli("explore", "--baseline", "baseline.json", "-o", "page.html")
    for link, said in (
        (f"finding={fingerprint}", "baseline accepts"),
        ("finding=0a1b", "mended"),
        ("part=x", "renamed"),
    ):
        page.goto("about:blank")
        page.goto(f"{url}#{link}")
        expect(page.locator("#detail [role=status]")).to_contain_text(said)


def test_a_note_links_to_the_finding_and_the_line_that_it_names(page, cli, tmp_path):
    cli("explore", SAMPLES / "executor", "-o", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.locator("#findings li", has_text="gateway.ts:18").click()
    line = page.locator(".remarks a", has_text="overview.md:24")
    expect(line).to_have_text("docs/overview.md:24")
    expect(line).to_have_attribute("href", f"vscode://file{SAMPLES.resolve()}/executor/docs/overview.md:24")
    page.locator(".remarks a", has_text="o-4104").click()
    expect(page.locator("#detail h2")).to_contain_text("o-4104")


def test_a_sweeps_tables_and_plots_can_be_read_on_a_phone(page, cli, tmp_path):
    cli("sensitivity", SAMPLES / "sensitivity/branches.yaml", "-o", tmp_path / "page.html")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((tmp_path / "page.html").as_uri())
    assert max(page.locator("tr").evaluate_all("(rows) => rows.map((row) => row.offsetHeight)")) < 80
    assert not measure(page, "isTooWide()")
    assert measure(page, "smallerThan(8.5)") == []


def test_the_page_holds_only_the_lines_that_it_shows(planted, cli):
    planted()
    page = cli("chains", "-f", "html").out
    assert "this.orders.delete(id);" in page
    assert "farFromAnyStep" not in page
