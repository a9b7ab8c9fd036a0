"""A reader that is a program: it takes a question on standard input, and answers on standard output."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from graphlens.errors import GraphlensError
from graphlens.project.secrets import mask

LONGEST_REPLY = 2_000_000
POLL_SECONDS = 0.05


class Failed(Exception):
    """The program gave no reply. The message says why."""


class Command:
    def __init__(self, line: str, timeout: float) -> None:
        try:
            program, *arguments = shlex.split(line)
        except ValueError as error:
            raise GraphlensError("--with: give a command, and close each quote in it") from error
        if not (found := shutil.which(Path.home() / program[2:] if program.startswith("~/") else program)):
            raise GraphlensError(f"--with: there is no program '{program}'")
        self._words, self._timeout = [str(Path(found).absolute()), *arguments], timeout
        #: Its arguments may hold a key, so they are never shown or kept.
        self.name = Path(program).name
        self.stopping = threading.Event()

    def ask(self, question: str) -> str:
        """It runs in a new, empty folder, so that no file of the project can set it up."""
        with (
            tempfile.TemporaryDirectory(prefix="graphlens-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as errors,
        ):
            given.write(question.encode())
            given.seek(0)
            try:
                process = subprocess.Popen(
                    self._words,
                    stdin=given,
                    stdout=out,
                    stderr=errors,
                    cwd=folder,
                    env=os.environ | {"PWD": folder, "OLDPWD": folder},
                    start_new_session=True,
                )
            except OSError as error:
                raise Failed(f"{self.name} cannot be started: {error.strerror}") from error
            try:
                self._wait(process, out.fileno(), errors.fileno())
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            out.seek(0)
            errors.seek(0)
            if process.returncode:
                last = errors.read(LONGEST_REPLY).decode(errors="replace").strip().rpartition("\n")[2]
                raise Failed(f"{self.name} ended with status {process.returncode}: {mask(last[:400])}".rstrip(": "))
            return out.read(LONGEST_REPLY).decode(errors="replace")

    def _wait(self, process: subprocess.Popen[bytes], *outputs: int) -> None:
        deadline = time.monotonic() + self._timeout
        while process.poll() is None:
            if self.stopping.wait(POLL_SECONDS):
                raise Failed("the review was stopped")
            if time.monotonic() > deadline:
                raise Failed(f"{self.name} gave no answer in {self._timeout:g} s; see --timeout")
            if any(os.fstat(output).st_size > LONGEST_REPLY for output in outputs):
                raise Failed(f"{self.name} printed more than {LONGEST_REPLY // 1_000_000} MB")
