"""The CPU time of `graphlens audit` against that of `graphlens chains`, on the samples and on any folders named.

python benchmarks/audit.py [--runs 3] [FOLDER...]
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from harness.measuring import GRAPHLENS

SAMPLES = Path(__file__).parents[1] / "samples"


def seconds(command: str, folder: Path, cache: str, *options: str) -> float:
    """Of the whole process and its workers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = {**os.environ, "GRAPHLENS_CACHE_DIR": cache}
    done = subprocess.run(
        [GRAPHLENS, command, ".", *options], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compared(folder: Path, cache: str, runs: int, *options: str) -> str:
    times = [[seconds(command, folder, cache, *options) for command in ("chains", "audit")] for _ in range(runs)]
    chains, audit = map(min, zip(*times, strict=True))
    return f"{chains:.2f} s | {audit:.2f} s | {audit / chains:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| project | chains | audit | ratio | cached: chains | audit | ratio |\n| --- |" + " ---: |" * 6)
    for folder in (SAMPLES / "executor", SAMPLES / "executor-repaired", *options.folders):
        with tempfile.TemporaryDirectory() as cache:
            seconds("chains", folder, cache)
            cells = [compared(folder, cache, options.runs, *flags) for flags in (["--no-cache"], [])]
        print(f"| {folder.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
