"""Curves from the user's own scorer: one run for each value, side by side, never through a shell."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from graphlens.errors import GraphlensError
from graphlens.project.secrets import mask
from graphlens.sensitivity.assumptions import Assumption
from graphlens.sensitivity.crossings import interpolated
from graphlens.sensitivity.lab_files import dig, number
from graphlens.sensitivity.results import Curve, Point

#: Where a result keeps its metric, most usual first.
METRIC_PATHS = (
    *(f"metrics.{split}.primary_metric" for split in ("test", "selection", "final", "search")),
    *("primary_metric", "sharpe", "metric", "score"),
)
USUAL_ARGUMENTS = ("--config", "{config}", "--output-dir", "{output}")
TAIL = 1 << 20
_PLACEHOLDER = re.compile(r"\{(value|param|config|output)\}")


class _RunError(Exception):
    """One run gave no result. The message is the reason."""


@dataclass(frozen=True, slots=True)
class Scorer:
    """Only the command line makes one of these."""

    words: list[str]
    timeout: float
    jobs: int

    @classmethod
    def parse(cls, command: str, timeout: float, jobs: int | None) -> Scorer:
        try:
            words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise GraphlensError(f"--scorer: {str(error).lower()}") from error
        if not words or not shutil.which(words[0]):
            raise GraphlensError(f"--scorer: there is no program '{''.join(words[:1])}' to run")
        if operator := next((word for word in words if word in ("|", "&&", "||", ";", ">", "<")), None):
            raise GraphlensError(f"--scorer: no shell is used, so '{operator}' means nothing; put it in a script")
        used = {name for word in words for name in _PLACEHOLDER.findall(word)}
        if used and not used & {"value", "config"}:
            raise GraphlensError("--scorer: without {value} or {config}, every run would be the same")
        return cls(words if used else [*words, *USUAL_ARGUMENTS], timeout, jobs or os.cpu_count() or 1)

    def curves(
        self,
        assumptions: list[Assumption],
        metric: str | None,
        progress: Callable[[str, int, int], None],
    ) -> list[Curve]:
        """One curve for each assumption."""
        tasks = [(assumption, value) for assumption in assumptions for value in assumption.values]
        runs = _Runs(self, assumptions)
        results: list[Any] = []
        # The runs have process groups of their own, so they would outlive a plain end of ours.
        on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                for result in pool.map(runs.attempt, *zip(*tasks, strict=True)):
                    results.append(result)
                    progress("Scoring", len(results), len(tasks))
            finally:
                runs.stop()
                signal.signal(signal.SIGTERM, on_terminate)
        # One path for all runs, or a row that lacks the metric would show another in its place.
        found = (path for path in METRIC_PATHS if any(dig(each, path.split(".")) is not None for each in results))
        path = metric or next(found, "metric")
        points = iter([_point(value, result, path) for (_, value), result in zip(tasks, results, strict=True)])
        rows = [[next(points) for _ in assumption.values] for assumption in assumptions]
        statement = "Each row is one run of the scorer. The zero crossing lies on straight lines through the rows."
        return [
            Curve("scorer", statement, path.split(".")[-1], each, interpolated(each, assumption))
            for assumption, each in zip(assumptions, rows, strict=True)
        ]


def _point(value: float, result: Any, path: str) -> Point:
    if isinstance(result, _RunError):
        return Point(value, None, failure=mask(str(result)))
    if dig(result, ["valid"]) is False:
        return Point(value, None, failure="the result says that it is not valid")
    given = dig(result, path.split(".")) if isinstance(result, dict) else result
    if (metric := number(given)) is None:
        cause = f"the result has no {path}; see --metric" if given is None else f"{path} is not a finite number"
        return Point(value, None, failure=cause)
    return Point(value, metric, {path.split(".")[-1]: metric})


class _Runs:
    def __init__(self, scorer: Scorer, assumptions: list[Assumption]) -> None:
        self.scorer, self.assumptions = scorer, assumptions
        self.running: set[subprocess.Popen[bytes]] = set()
        self.stopped, self.lock = False, threading.Lock()

    def stop(self) -> None:
        with self.lock:
            self.stopped = True
            for process in self.running:
                _kill(process)

    def attempt(self, assumption: Assumption, value: float) -> Any:
        """The run's result, or the `_RunError` that says why it has none."""
        with tempfile.TemporaryDirectory(prefix="graphlens-", ignore_cleanup_errors=True) as name:
            try:
                folder = Path(name)
                self._run(self._prepare(assumption, value, folder), folder)
                return _result(folder)
            except (_RunError, OSError) as error:
                return _RunError(str(error).replace(name, "…"))

    def _prepare(self, swept: Assumption, value: float, folder: Path) -> list[str]:
        peers = [each for each in self.assumptions if each.target.name == swept.target.name]
        values = {each.check.param_path: each.assumed for each in peers if each.assumed is not None}
        path = swept.check.param_path
        config = swept.target.config_with(
            {key: _as_written(each, swept, key) for key, each in (values | {path: value}).items()}
        )
        (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
        (folder / "output").mkdir()
        filled = {
            "value": _as_written(value, swept, path),
            "param": path,
            "config": folder / "config.yaml",
            "output": folder / "output",
        }
        return [_PLACEHOLDER.sub(lambda match: str(filled[match[1]]), word) for word in self.scorer.words]

    def _run(self, words: list[str], folder: Path) -> None:
        with self.lock, (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
            if self.stopped:
                raise _RunError("interrupted")
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True)
            self.running.add(process)
        try:
            status = process.wait(self.scorer.timeout)
        except subprocess.TimeoutExpired:
            _kill(process)
            process.wait()
            raise _RunError(f"timed out after {self.scorer.timeout:g} s") from None
        finally:
            with self.lock:
                self.running.discard(process)
        if status:
            ending = f"exit status {status}" if status > 0 else f"ended by signal {-status}"
            last_words = _tail(folder / "err").rpartition("\n")[2].strip()
            raise _RunError(f"{ending}: {mask(last_words[:1000])[:200]}" if last_words else ending)


def _as_written(value: float, assumption: Assumption, path: str) -> float:
    """A whole number is an integer, as a count must be, unless the configuration has a float there."""
    is_float = isinstance(dig(assumption.target.config, path.split(".")), float)
    return int(value) if value.is_integer() and not is_float else value


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With whatever it started."""
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()


def _tail(path: Path) -> str:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - TAIL, 0))
        return stream.read().decode(errors="replace").strip()


def _result(folder: Path) -> Any:
    """`result.json` in the output folder, or else what was printed: all of it, or its last line."""
    file, printed = folder / "output" / "result.json", _tail(folder / "out")
    for text in [file.read_bytes()] if file.is_file() else [printed, printed.rpartition("\n")[2]]:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    raise _RunError("result.json is not JSON" if file.is_file() else "it wrote no result.json and printed no result")
