"""How the time for documents grows with their size, and what a folder of guides costs.

Run `python benchmarks/documents.py`. Times are CPU seconds of a whole `graphlens chains` process, the best of three.
"""

from __future__ import annotations

import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

OVERVIEW = (Path(__file__).parents[1] / "samples/overview/overview.md").read_text(encoding="utf-8")
GUIDE = "# Widget\n\n## Installation\n\nRun the installer. If it fails, try again.\n\n## Usage\n\n" + "Call it.\n" * 200
ROLES = re.compile(
    r"\b(?=(?:Order Manager|Broker Adapter|Portfolio Monitor|Signal Filter|Tick Bus|Ingestion Service)\b)"
)


def seconds(files: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return min(_run(folder) for _ in range(3))


def _run(folder: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [Path(sys.executable).with_name("graphlens"), "chains", "--no-cache", "--format", "json"]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def copies(count: int) -> list[str]:
    """Each copy has components of its own, so that the graph grows with the text."""
    prefixes = ("".join(chr(97 + int(digit)) for digit in str(number)) for number in range(count))
    return [ROLES.sub(f"Zone{prefix} ", OVERVIEW) for prefix in prefixes]


def main() -> None:
    idle = seconds({"README.md": GUIDE})
    guides = seconds({f"guide{number}.md": GUIDE for number in range(1000)})
    print(f"one guide {idle:.2f} s; 1,000 guides {guides:.2f} s")
    print(f"the sample overview {seconds({'overview.md': OVERVIEW}):.2f} s")
    one_file = [seconds({"overview.md": "\n".join(copies(count))}) for count in (10, 100)]
    many = [seconds({f"design{n}.md": text for n, text in enumerate(copies(count))}) for count in (10, 100)]
    for name, (small, large) in (("in one file", one_file), ("in as many files", many)):
        print(f"10 copies {name} {small:.2f} s; 100 copies {large:.2f} s; ratio {large / small:.1f}")


if __name__ == "__main__":
    main()
