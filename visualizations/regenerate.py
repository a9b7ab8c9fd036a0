"""Writes the pictures in this folder from the samples: `python visualizations/regenerate.py`.

The screenshots need `chromium` on PATH.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parent / "samples"
#: A picture, its sample and its command.
PICTURES = (
    ("executor-chains.svg", "executor", "chains --min-severity critical"),
    ("executor-graph.svg", "executor", "graph src"),
    ("executor-impact.svg", "executor", "impact Venue src"),
    ("overview-chains.svg", "overview", "chains"),
    ("overview-graph.svg", "overview", "graph"),
)
#: A screenshot, its sample, and whether the first finding is chosen.
SCREENSHOTS = (("explorer.png", "executor", True), ("explorer-map.png", "overview", False))


def graphlens(sample: str, command: str, output: Path) -> None:
    line = [
        sys.executable,
        "-c",
        "from graphlens.cli import main; main()",
        *command.split(),
        "--output",
        str(output),
    ]
    subprocess.run(line, cwd=SAMPLES / sample, check=True)


def main() -> None:
    for name, sample, command in PICTURES:
        graphlens(sample, command, HERE / name)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 930}, device_scale_factor=1.5)
        for name, sample, chosen in SCREENSHOTS:
            explorer = Path(folder, f"{sample}.html")
            graphlens(sample, "chains", explorer)
            page.goto(explorer.as_uri())
            if chosen:
                page.click("#findings a")
                page.wait_for_selector(".step")
            page.screenshot(path=HERE / name)


if __name__ == "__main__":
    main()
