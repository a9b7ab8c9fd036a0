"""Drives the explorer of a generated bot with some fifty findings."""

import json
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect

from graphlens.reports.explorer import explorer_page
from graphlens.reports.formats import render_impact
from graphlens.reports.report import report_on
from tests.reports.bot import DESKS, LINE_END
from tests.reports.measuring import measure

#: Opens each part in turn, and reads what its page shows.
BLASTS = """(ids) => ids.map((id) => {
  const link = Object.assign(document.createElement("a"), { href: `#part=${encodeURIComponent(id)}` });
  document.body.append(link);
  link.click();
  link.remove();
  const rows = (table) => [...document.querySelectorAll(`${table} tr`)].map((row) => [
    ...[...row.querySelectorAll("a[href^='#part']")].map((each) => decodeURIComponent(each.hash.slice(6))),
    row.querySelector(".untold")?.textContent ?? "",
  ]);
  return { reached: rows("#reached"), others: rows("#other-hops") };
})"""


@pytest.fixture
def explorer(page, bot):
    page.goto(bot.url)
    return page


def listed(page):
    return page.locator("#findings li:visible")


def box(page, name):
    return page.locator("#world .box", has=page.get_by_text(name, exact=True))


def centre(element):
    area = element.bounding_box()
    return area["x"] + area["width"] / 2, area["y"] + area["height"] / 2


def citing(bot, name):
    return [each for each in bot.analysis.findings if any(step.file.endswith(f"/{name}") for step in each.steps)]


def test_every_parts_blast_radius_is_that_of_impact_whatever_is_listed(page, bot, tmp_path):
    report = report_on(bot.analysis, min_severity="critical")
    assert 45 <= len(bot.analysis.findings) > len(report.findings)
    (tmp_path / "page.html").write_text(explorer_page(report, tmp_path), encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    ids = list(bot.analysis.overview().parts)
    silent_hops = 0
    for id, shown in zip(ids, page.evaluate(BLASTS, ids), strict=True):
        impact = json.loads(render_impact(bot.analysis, id, "json"))
        words = [
            "silent hop" if each["hop"]["silent"] else "not told" * each["unnoticed"] for each in impact["reached"]
        ]
        hops = [[each["id"], each["hop"]["from"]] for each in impact["reached"]]
        assert shown["reached"] == [[*hop, word] for hop, word in zip(hops, words, strict=True)]
        silent = [(end, start) for end, start, word in shown["reached"] + shown["others"] if word == "silent hop"]
        assert sorted(silent) == sorted((hop["to"], hop["from"]) for hop in impact["silent_hops"])
        silent_hops += len(silent)
    assert silent_hops


def test_a_documents_part_and_its_code_have_one_answer(explorer, bot):
    impact = json.loads(render_impact(bot.analysis, "Gateway", "json"))
    ids = [each["id"] for each in impact["sources"]]
    code, drawn = explorer.evaluate(BLASTS, ids)
    assert code == drawn
    assert [row[0] for row in code["reached"]] == [each["id"] for each in impact["reached"]]


@pytest.mark.parametrize("font", ["DejaVu Sans", "DejaVu Sans Mono"])
def test_names_are_whole_and_distinct_in_a_wide_font_at_any_zoom(page, bot, tmp_path, font):
    original = bot.url.removeprefix("file://")
    shutil.copy(original, copy := tmp_path / "page.html")
    copy.write_text(copy.read_text("utf-8").replace("--sans: Inter", f'--sans: "{font}"'), encoding="utf-8")
    page.goto(copy.as_uri())
    labels = page.locator("#world .box").evaluate_all(
        "(boxes) => boxes.map((box) => [...box.querySelectorAll(':scope > text')].map((it) => it.innerHTML).join(''))"
    )
    assert len(set(labels)) == len(labels)
    assert {*DESKS[:3], "openOrdersexecutor.ts", "openOrdersmmExecutor.ts"} <= set(labels)
    assert "…" not in "".join(labels)
    assert measure(page, "smallerThan(8.5, '#world')") == []
    for keys in ("", "+++", "------"):
        page.keyboard.type(keys)
        assert measure(page, "overrunning()") == []
    page.keyboard.press("0")
    box(page, "Gateway").click()
    assert measure(page, "overrunning()") == []


def test_badges_count_by_severity_and_few_boxes_stand_out(explorer, bot):
    found = Counter(each.severity for each in citing(bot, "executor.ts"))
    expect(box(explorer, "executor").locator(".badge")).to_have_text([f"▲{found['critical']}", f"◆{found['warning']}"])
    assert 1 <= explorer.locator("#world .worst").count() <= 3
    assert explorer.locator("#world .worst", has_text="desk").count() == 0


def test_a_search_lights_and_centres_a_module(explorer):
    explorer.fill("#search", "sniperexecutor")
    expect(explorer.locator("#world .box:not(.faded) .name")).to_have_text(["sniperExecutor"])
    assert centre(box(explorer, "sniperExecutor")) == pytest.approx(centre(explorer.locator("#canvas")), abs=30)


def test_the_whole_map_under_a_finding_can_be_read(explorer):
    explorer.keyboard.type("jm")
    expect(explorer.locator("#world .box:not(.faded)").first).to_be_in_viewport()
    assert measure(explorer, "smallerThan(8.5, '#world')") == []


def test_a_chip_chooses_its_severity_and_counts_under_the_other_filters(explorer, bot):
    explorer.click("#severities .critical")
    criticals = [each for each in bot.analysis.findings if each.severity == "critical"]
    expect(listed(explorer).locator(".severity")).to_have_text(["▲ critical"] * len(criticals))
    explorer.select_option("#file", "src/desks/executor.ts")
    found = Counter(each.severity for each in citing(bot, "executor.ts"))
    expect(explorer.locator("#severities :visible")).to_have_text(
        [f"▲ critical {found['critical']}", f"◆ warning {found['warning']}"]
    )
    expect(listed(explorer)).to_have_count(found["critical"])


def test_the_controls_the_list_and_the_address_agree(explorer, bot):
    everything, few = len(bot.analysis.findings), len(citing(bot, "executor.ts"))

    def agree(search, number):
        expect(explorer.locator("#search")).to_have_value(search)
        expect(listed(explorer)).to_have_count(number)
        assert ("q=executor.ts" in explorer.evaluate("location.hash")) == bool(search)

    explorer.focus("#search")
    explorer.keyboard.type("executor.ts")
    agree("executor.ts", few)
    explorer.keyboard.press("Escape")
    agree("", everything)
    explorer.evaluate("history.back()")
    agree("executor.ts", few)
    explorer.reload()
    listed(explorer).first.click()
    agree("executor.ts", few)
    explorer.click("#clear")
    agree("", everything)
    explorer.fill("#search", bot.analysis.findings[7].fingerprint[:8])
    expect(listed(explorer).locator("a")).to_have_attribute("href", f"#finding={bot.analysis.findings[7].fingerprint}")


def test_the_keys_act_on_the_finding(explorer):
    explorer.keyboard.press("j")
    explorer.keyboard.press("PageDown")
    explorer.wait_for_function("() => document.getElementById('detail').scrollTop > 100")
    assert explorer.locator("#findings").evaluate("(list) => list.scrollTop") == 0
    explorer.keyboard.press("Tab")
    expect(explorer.locator("#detail :focus")).to_have_count(1)
    expect(explorer.locator("#findings [tabindex='0']")).to_have_count(1)


def test_a_long_line_is_shown_whole(explorer):
    explorer.fill("#search", "cancel0")
    explorer.keyboard.press("Enter")
    line = explorer.locator(".step.silence .code > div", has_text=LINE_END).first
    assert line.evaluate("(line) => [line, line.lastChild].every((each) => each.scrollWidth <= each.clientWidth)")


def test_each_picture_starts_at_its_origin(explorer, bot):
    firsts = explorer.locator("#findings a").evaluate_all(
        "(links) => links.map((link) => (link.click(), document.querySelector('.picture .place').textContent))"
    )
    origins = [each.step("origin") for each in bot.analysis.findings]
    assert firsts == [f"{step.file.rpartition('/')[2]}:{step.line}" for step in origins]


def test_paths_start_at_the_projects_top_and_their_links_open(explorer, bot):
    explorer.keyboard.press("j")
    place = explorer.locator(".step.origin a.place").first
    expect(place).to_have_text("src/gateway.ts:7")
    expect(place).to_have_attribute("href", f"vscode://file{bot.folder}/src/gateway.ts:7")
    assert "../" not in explorer.locator("aside").text_content()
    explorer.click("#help-button")
    explorer.fill("#folder", "C:\\audits\\the bot\\")
    expect(place).to_have_attribute("href", "vscode://file/C:/audits/the%20bot/src/gateway.ts:7")


def test_a_folder_lists_what_its_box_counts_and_back_finds_the_view(explorer):
    world = explorer.locator("#world")
    explorer.keyboard.type("0-")
    view = world.get_attribute("transform")
    folder = explorer.locator("#world .folder").first
    held = int(folder.locator(".name").last.text_content().rpartition("(")[2].rstrip(")"))
    folder.click()
    expect(explorer.locator("#parts li:visible")).to_have_count(held)
    explorer.evaluate("history.back()")
    expect(world).to_have_attribute("transform", view)
    box(explorer, "executor").click()
    expect(explorer.locator("#detail h2")).to_have_text("executor")
    explorer.evaluate("history.back()")
    expect(world).to_have_attribute("transform", view)


@pytest.mark.parametrize(("width", "height"), [(640, 800), (683, 384), (360, 740)])
def test_a_small_window_can_be_read(explorer, bot, width, height):
    explorer.set_viewport_size({"width": width, "height": height})
    assert explorer.locator("#findings").bounding_box()["height"] > height
    for link in ("#findings a", ".chips a", "#views [data-view=map]", "nav a"):
        explorer.locator(link).first.click()
        assert not measure(explorer, "isTooWide()")
        assert measure(explorer, "smallerThan(8.5)") == []
        header = explorer.locator("header").bounding_box()
        assert explorer.locator("#back").bounding_box()["y"] >= header["y"] + header["height"]
    explorer.click("#back")
    expect(listed(explorer)).to_have_count(len(bot.analysis.findings))


def test_a_pinch_zooms(explorer, chromium_only):
    def scale():
        return explorer.locator("#world").evaluate("(world) => world.getScreenCTM().a")

    before, touch = scale(), explorer.context.new_cdp_session(explorer)
    for kind, reach in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"x": 800 - reach, "y": 400, "id": 0}, {"x": 800 + reach, "y": 400, "id": 1}] if reach else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert scale() == pytest.approx(2 * before, rel=0.05)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_meets_the_contrast_of_wcag_aa(explorer, theme):
    explorer.evaluate(f"document.documentElement.dataset.theme = '{theme}'")
    assert measure(explorer, "faint()") == []
    for keys in ("j", "r", "m"):
        explorer.keyboard.press(keys)
        assert measure(explorer, "faint()") == []
    box(explorer, "Gateway").dispatch_event("click")
    expect(explorer.locator("#reach")).to_be_visible()
    assert measure(explorer, "faint()") == []


def test_printing_keeps_the_whole_finding(explorer, chromium_only):
    explorer.keyboard.press("j")
    explorer.emulate_media(media="print")
    try:
        expect(explorer.locator("aside")).to_be_hidden()
        fix = explorer.locator(".remedy").first.bounding_box()
        assert fix["y"] + fix["height"] <= explorer.evaluate("document.documentElement.scrollHeight")
        assert explorer.locator("#detail").evaluate("(detail) => detail.scrollHeight <= detail.clientHeight + 1")
    finally:
        explorer.emulate_media(media="null")
