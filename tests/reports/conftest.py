"""One browser and one generated bot serve all the tests of pages. GRAPHLENS_BROWSER=firefox picks Firefox."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

import graphlens
from graphlens.analysis import Analysis
from graphlens.reports.explorer import explorer_page
from graphlens.reports.report import report_on
from tests.reports.bot import write_bot

BROWSER = os.environ.get("GRAPHLENS_BROWSER", "chromium")
PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox", "firefox-esr")}
#: A stock Firefox is driven over WebDriver BiDi, and cannot emulate these.
NO_EMULATION = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, PROGRAMS[BROWSER])), None)
    if not program:
        pytest.skip(f"no {BROWSER} on PATH")
    with sync_playwright() as playwright:
        if BROWSER == "firefox":
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="session")
def tab(browser):
    tab = browser.new_page(**NO_EMULATION)
    tab.set_default_timeout(10_000)
    return tab


@pytest.fixture
def page(tab):
    """By the end it must have logged nothing, and requested nothing but pages on disk."""
    trouble = []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(error),
        "request": lambda request: request.url.startswith(("file:", "blob:")) or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1366, "height": 768})
    yield tab
    tab.evaluate("location.protocol === 'file:' && localStorage.clear()")
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture
def chromium_only():
    if BROWSER != "chromium":
        pytest.skip("needs Chromium's own protocol")


class Bot(NamedTuple):
    folder: Path
    analysis: Analysis
    #: The address of its explorer.
    url: str


@pytest.fixture(scope="session")
def bot(tmp_path_factory):
    """Analysed from a folder that is beside it, and not above it."""
    folder, elsewhere = write_bot(tmp_path_factory.mktemp("bot")), tmp_path_factory.mktemp("elsewhere")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(elsewhere)
        analysis = graphlens.analyze(f"../{folder.name}", cache=False)
        for finding in analysis.findings[2::3]:
            finding.severity = "warning"
        (elsewhere / "page.html").write_text(explorer_page(report_on(analysis), elsewhere), encoding="utf-8")
    return Bot(folder, analysis, (elsewhere / "page.html").as_uri())
