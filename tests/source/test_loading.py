import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from graphlens.project import cache
from graphlens.project.files import find_project
from graphlens.settings import Settings
from graphlens.source import loading, packing
from graphlens.source.modules import load_modules
from tests.source.listing import show

FILES = {"a.ts": "a()", "b.py": "b()", "c.js": "c()"}


def bodies(*paths, use_cache=True):
    found = find_project([Path(path) for path in paths or "."], Settings())
    found.use_cache = use_cache
    return {module.name: show(module.body.body) for module in load_modules(found).all}


def cache_files():
    return list(cache.cache_folder().iterdir())


@pytest.fixture
def lowered(monkeypatch):
    """The contents that this process has lowered."""
    contents, pack = [], packing.pack
    monkeypatch.setattr(packing, "pack", lambda content, suffix: contents.append(content) or pack(content, suffix))
    return contents


@pytest.mark.parametrize("settling", [0, 10**12])
def test_only_an_edited_file_is_lowered_again(project, lowered, monkeypatch, settling):
    monkeypatch.setattr(cache, "SETTLING_NS", settling)
    folder = project(FILES)
    assert bodies() == FILES
    lowered.clear()
    (folder / "a.ts").write_text("edited()")
    (folder / "b.py").touch()
    (folder / "c.js").unlink()
    assert (bodies(), lowered) == ({"a.ts": "edited()", "b.py": "b()"}, [b"edited()"])


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    path = project(FILES) / "a.ts"
    before = path.stat()
    bodies()
    path.write_text("z()")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bodies()["a.ts"] == "z()"


def test_runs_on_single_files_add_to_one_cache(project, lowered):
    project(FILES)
    for name in FILES:
        bodies(name)
    assert (bodies(), len(lowered), len(cache_files())) == (FILES, 3, 1)


def test_another_version_starts_afresh(project, lowered, monkeypatch):
    project(FILES)
    bodies()
    monkeypatch.setattr(loading, "__version__", "next")
    assert (bodies(), len(lowered)) == (FILES, 6)


def test_any_damage_to_the_cache_is_noticed(project):
    project(FILES)
    bodies()
    (path,) = cache_files()
    whole = path.read_bytes()
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 13))
    for damaged in (b"", bytes(4), whole[:-1], whole.replace(b"\xa1a", b"\xa1z"), *flipped):
        path.write_bytes(damaged)
        assert bodies() == FILES


def test_a_cache_that_cannot_be_written_is_done_without(project, monkeypatch):
    monkeypatch.setenv("GRAPHLENS_CACHE_DIR", str(project(FILES) / "a.ts" / "cache"))
    assert bodies() == FILES


def test_nothing_is_written_without_the_cache(project):
    project(FILES)
    assert (bodies(use_cache=False), cache_files()) == (FILES, [])


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_cache_is_private_and_bounded(project, monkeypatch):
    monkeypatch.setattr(cache, "MOST_PROJECTS", 2)
    for _ in range(4):
        project(FILES)
        bodies()
    assert [path.stat().st_mode & 0o777 for path in cache_files()] == [0o600, 0o600]


def test_runs_at_once(project):
    project(FILES)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: bodies(), range(12))) == [FILES] * 12
    assert len(cache_files()) == 1


def test_workers_give_the_same_and_import_nothing_from_the_project(project, lowered, monkeypatch):
    trap = "open('ran', 'w')"
    folder = project({**FILES, "msgspec.py": trap, "graphlens/__init__.py": trap, "sitecustomize.py": trap})
    alone = bodies(use_cache=False)
    lowered.clear()
    monkeypatch.setenv("GRAPHLENS_JOBS", "3")
    monkeypatch.setattr(sys, "path", ["", str(folder), *sys.path])
    assert bodies(use_cache=False) == alone
    assert len(lowered) < len(alone) and not (folder / "ran").exists()


def test_a_script_needs_no_main_guard(project, monkeypatch):
    monkeypatch.setenv("GRAPHLENS_JOBS", "2")
    script = """
        from pathlib import Path
        from graphlens.project.files import find_project
        from graphlens.settings import Settings
        from graphlens.source.modules import load_modules
        print(len(load_modules(find_project([Path(".")], Settings())).all))
        """
    project({**FILES, "script.py": script})
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("4\n", "")
