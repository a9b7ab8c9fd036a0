"""How the explorer bears 500 findings: the time to write the page, its size, and the time to answer a click.

Run it with `python benchmarks/explorer.py`. It needs `chromium` on PATH.
"""

from __future__ import annotations

import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

FINDINGS, FOLDERS, RUNS, CLICKS = 500, 20, 3, 40
VENUE = """\
import ccxt from "ccxt";

export class Venue{n} {{
  private exchange = new ccxt.kraken();

  async cancel(id: string, market: string): Promise<void> {{
    try {{
      await this.exchange.cancelOrder(id, market);
    }} catch (error) {{
      console.warn(`desk {n} could not cancel ${{id}} on ${{market}}`, error);
    }}
  }}
}}
"""
SWEEPER = """\
import {{ Venue{n} }} from "./venue{n}";

export class Sweeper{n} {{
  private openOrders = new Map<string, {{ market: string; size: number }}>();

  constructor(private venue: Venue{n}) {{}}

  async sweep(): Promise<void> {{
    for (const [id, order] of this.openOrders) {{
      await this.venue.cancel(id, order.market);
      this.openOrders.delete(id);
    }}
  }}
}}
"""
#: From the click to the end of the frame that shows its result, in milliseconds.
CLICK = """link => new Promise(done => {
  const start = performance.now();
  const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  addEventListener("hashchange", painted, { once: true });
  link.click();
})"""


def write_project(root: Path) -> None:
    for n in range(FINDINGS):
        folder = root / "src" / f"desk{n % FOLDERS}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"venue{n}.ts").write_text(VENUE.format(n=n))
        (folder / f"sweeper{n}.ts").write_text(SWEEPER.format(n=n))


def seconds(command: str, output: str) -> float:
    line = [sys.executable, "-c", "from graphlens.cli import main; main()", command, "src", "--no-cache", "-o", output]
    start = time.perf_counter()
    subprocess.run(line, check=True, capture_output=True)
    return time.perf_counter() - start


def click_times(page_file: Path) -> tuple[int, list[float], list[float]]:
    """The number of findings, and the wall and CPU times of clicks on findings and components in both views."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1440, "height": 820})
        page.goto(page_file.resolve().as_uri())
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        wall, cpu = [], []
        for kind in ("findings", "parts"):
            page.click(f"[data-list={kind}]")
            links = page.locator(f"#{kind} a")
            for index in range(0, links.count(), max(links.count() * 2 // CLICKS, 1)):
                link, before = links.nth(index).element_handle(), busy()
                wall.append(link.evaluate(CLICK))
                cpu.append(busy() - before)
                page.keyboard.press("m")
                page.wait_for_timeout(100)
        return page.locator("#findings a").count(), wall, cpu


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_project(Path(folder))
        runs = [(seconds("chains", "report.json"), seconds("explore", "page.html")) for _ in range(RUNS)]
        analysis, whole = map(min, zip(*runs, strict=True))
        size = Path("page.html").stat().st_size / 1e6
        findings, clicks, work = click_times(Path("page.html"))
    print(f"{findings} findings; chains {analysis:.2f} s, explore {whole:.2f} s (best of {RUNS})")
    print(f"{'':26}{'measured':>10}{'target':>10}{'ratio':>8}")
    for name, measured, target in (
        ("writing the page, s", whole - analysis, 5),
        ("the page, MB", size, 5),
        ("median click, ms", statistics.median(clicks), 100),
        (f"slowest of {len(clicks)} clicks, ms", max(clicks), 100),
        ("median click, CPU ms", statistics.median(work), 100),
        ("slowest click, CPU ms", max(work), 100),
    ):
        print(f"{name:26}{measured:10.2f}{target:10}{measured / target:8.2f}")


if __name__ == "__main__":
    main()
