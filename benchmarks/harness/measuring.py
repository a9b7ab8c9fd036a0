"""Times whole commands, and measures the memory of all their processes together."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

GRAPHLENS = str(Path(sys.executable).with_name("graphlens"))
#: A command that takes longer than this is run only once.
PATIENCE = 12
SAMPLING = 0.005


@dataclass
class Job:
    command: list[str]
    folder: Path
    cache: Path
    #: Runs before each run, outside the time.
    prepare: Callable[[], object] = lambda: None
    output: bytes = b""
    #: The median processor time of the runs that were timed last, in all their processes together.
    processor: float = 0

    def seconds(self, runs: int) -> float:
        """The median wall time."""
        walls, processors = [], []
        while not walls or (len(walls) < runs and walls[0] < PATIENCE):
            before = _spent()
            walls.append(self._run(subprocess.Popen.wait))
            processors.append(_spent() - before)
        self.processor = statistics.median(processors)
        return statistics.median(walls)

    def megabytes(self) -> float:
        """The peak of the summed resident memory. Sampling slows a run, so this has one of its own."""
        samples = [0]

        def watch(process):
            while process.poll() is None:
                with suppress(psutil.Error):
                    top = psutil.Process(process.pid)
                    samples.append(sum(each.memory_info().rss for each in (top, *top.children(recursive=True))))
                time.sleep(SAMPLING)

        self._run(watch)
        return max(samples) / 1e6

    def _run(self, wait) -> float:
        self.prepare()
        path = os.pathsep.join([str(Path(self.command[0]).parent), os.environ["PATH"]])  # peers call their own helpers
        env = {**os.environ, "PATH": path, "GRAPHLENS_CACHE_DIR": str(self.cache)}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program is not compiled anew for each run
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            start = time.perf_counter()
            with subprocess.Popen(
                self.command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            ) as process:
                wait(process)
            seconds = time.perf_counter() - start
            out.seek(0)
            err.seek(0)
            self.output = out.read()
            if process.returncode not in (0, 1) or not self.output:  # 1 is for findings
                sys.exit(f"{' '.join(self.command)} failed in {self.folder}:\n{err.read().decode()}")
        return seconds


def _spent() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def at_least(ratio: float, target: float | None) -> str:
    return f"{ratio:.1f}x" + (" MISSED" if target and ratio < target else "")


def at_most(figure: float, target: float | None, form: str) -> str:
    return form.format(figure) + (" MISSED" if target and figure > target else "")
