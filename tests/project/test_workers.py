import os
import subprocess
import sys

import pytest

from graphlens.project.workers import share

#: Work that a worker can import. A job is the id of the process that shares it out, and a mark.
WORK = """
import os, time
def whose(job): return b"%d" % os.getpid()
def dies(job): return whose(job) if job.split()[0] == whose(job) else os._exit(1)
def hangs(job): return whose(job) if job.split()[0] == whose(job) else time.sleep(600)
"""
ME = b"%d" % os.getpid()
JOBS = {b"%s %d" % (ME, number): 10 for number in range(12)}


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "shared_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("GRAPHLENS_JOBS", "3")
    yield __import__("shared_work")
    del sys.modules["shared_work"]


def run(function):
    return dict(share(function, JOBS, lambda done: None))


def test_work_is_shared(work):
    results = run(work.whose)
    assert (results.keys(), len(set(results.values()))) == (JOBS.keys(), 3)


def test_little_work_starts_no_worker(work, monkeypatch):
    monkeypatch.delenv("GRAPHLENS_JOBS")
    assert run(work.whose) == dict.fromkeys(JOBS, ME)


def test_the_share_of_a_dead_worker_is_done_here(work):
    assert run(work.dies) == dict.fromkeys(JOBS, ME)


def test_a_worker_that_cannot_start_is_done_without(work, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert run(work.whose) == dict.fromkeys(JOBS, ME)


def test_an_interrupt_leaves_no_worker_behind(work, monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **more: started.append(popen(*args, **more)) or started[-1])

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dict(share(work.hangs, JOBS, interrupt))
    assert len(started) == 2 and all(worker.wait(30) for worker in started)
