"""Analyses trees, each in a fork of this process with a limit on its processor time."""

from __future__ import annotations

import multiprocessing
import os
import resource
import signal
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import msgspec

from graphlens.analysis import Analysis, analyze
from graphlens.source.selection import select
from graphlens.source.view import Program

#: Noted beside the graph's classes: a call of the project's own function that leads to an outside call.
WRAPPER_CALL = "WrapperCall"

_PLACES = "SELECT DISTINCT ?kind ?file ?line { ?fact a ?kind ; gl:file ?file ; gl:line ?line }"


class Step(msgspec.Struct):
    role: str
    file: str
    line: int
    text: str


class Finding(msgspec.Struct):
    rule: str
    severity: str
    confidence: str
    title: str
    components: list[str]
    steps: list[Step]
    also: list[str] = []
    doubts: list[str] = []

    def place(self, role: str) -> str:
        """Where its first step in a role lies."""
        return next((f"{step.file}:{step.line}" for step in self.steps if step.role == role), "")


class Part(msgspec.Struct):
    id: str
    kind: str
    name: str
    aliases: list[str]


class Run(msgspec.Struct):
    """What is kept of one analysis."""

    failure: str = ""
    verdict: str = ""
    seconds: float = 0
    lines: int = 0
    findings: list[Finding] = []
    #: By file, the line and the class of each fact in the graph.
    facts: dict[str, list[tuple[int, str]]] = {}
    parts: list[Part] = []
    flows: list[tuple[str, str]] = []

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "note"]


@dataclass(frozen=True)
class Job:
    tree: Path
    root: str
    result: Path


def read_run(path: Path) -> Run:
    return msgspec.json.decode(path.read_bytes(), type=Run)


def write_run(path: Path, run: Run) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(run))


def run_all(jobs: Iterable[Job], at_once: int, limit: int) -> None:
    """Write each job's result. A run that crashes or passes the limit leaves a result that says so."""
    running: dict[int, tuple[BaseProcess, Job]] = {}

    def finish_one() -> None:
        ended = wait(list(running))
        process, job = running.pop(next(each for each in running if each in ended))
        process.join()
        if process.exitcode == -signal.SIGXCPU:
            write_run(job.result, Run(failure=f"no answer in {limit} s", seconds=limit))
        elif process.exitcode:
            write_run(job.result, Run(failure=f"ended with status {process.exitcode}"))

    for job in jobs:
        process = multiprocessing.get_context("fork").Process(target=_work, args=(job, limit), daemon=True)
        process.start()
        running[process.sentinel] = (process, job)
        if len(running) >= at_once:
            finish_one()
    while running:
        finish_one()


def _work(job: Job, limit: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.getrlimit(resource.RLIMIT_CPU)[1]))
    for stream in (1, 2):  # a warning could name a sealed file
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    result = job.result.absolute()
    os.chdir(job.tree)
    try:
        analysis = analyze(job.root, cache=False)
        seconds = sum(os.times()[:4])
        run = _summary(analysis, seconds)
    except Exception:
        run = Run(failure=traceback.format_exc(limit=-3), seconds=sum(os.times()[:4]))
    write_run(result, run)


def _summary(analysis: Analysis, seconds: float) -> Run:
    run = Run(verdict=analysis.verdict, seconds=seconds)
    run.findings = msgspec.convert(analysis.findings, list[Finding], from_attributes=True)
    run.lines = sum(file.path.read_bytes().count(b"\n") for file in select(analysis.project.files).source)
    for row in analysis.graph.select(_PLACES):
        run.facts.setdefault(str(row["file"]), []).append((int(str(row["line"])), str(row["kind"])))
    if isinstance(program := analysis.project.studied.get("program"), Program):
        for edge in (edge for frame in program.frames if frame.module for edge in frame.each_edge()):
            if edge.callee in program.lifetime.outgoing:
                file, line = edge.site.place
                run.facts.setdefault(file, []).append((line, WRAPPER_CALL))
    if not run.lines:
        overview = analysis.overview()
        run.parts = [Part(str(each.id), each.kind, each.name, list(each.aliases)) for each in overview.parts.values()]
        run.flows = [(str(edge.start), str(edge.end)) for edge in overview.edges]
    return run
