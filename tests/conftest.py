import itertools
import textwrap

import pytest

import graphlens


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
        return graphlens.analyze(".", cache=False)

    return run
