import itertools
import json
import sys
import textwrap
from typing import NamedTuple

import pytest

import graphlens
from graphlens.cli import main
from tests.planted import FILES, plant


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GRAPHLENS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes `{name: text}` into a new folder and makes that the working directory."""
    numbers = itertools.count()

    def write(files):
        folder = tmp_path / f"project{next(numbers)}"
        folder.mkdir()
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        monkeypatch.chdir(folder)
        return folder

    return write


@pytest.fixture
def analyze(project):
    """The analysis of a project given as `{name: text}`."""

    def run(files):
        project(files)
        analysis = graphlens.analyze(".", cache=False)
        assert not analysis.coverage.is_partial, analysis.coverage.notes
        return analysis

    return run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line with which the job was refused."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err.removeprefix("graphlens: ").rstrip()


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the command line in this process: `cli("chains", "--format", "json").json`."""
    monkeypatch.setenv("COLUMNS", "100")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["graphlens", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def planted(project, monkeypatch):
    """The project of `tests/planted.py`, with further or other files. None leaves a file out."""

    def write(changes=None, suffix=""):
        plant(monkeypatch, suffix)
        return project({name: text for name, text in {**FILES, **(changes or {})}.items() if text is not None})

    return write
