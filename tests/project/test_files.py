import os
import sys
from pathlib import Path

import pytest

from graphlens.errors import GraphlensError
from graphlens.project import lines as lines_module
from graphlens.project.files import find_project
from graphlens.project.lines import Lines
from graphlens.project.patterns import Patterns
from graphlens.settings import load_settings

posix = pytest.mark.skipif(os.name != "posix", reason="needs symlinks and pipes")


def found(*paths):
    roots = [Path(path) for path in paths]
    return find_project(roots, load_settings(roots))


def names(*paths):
    return [file.name for file in found(*paths).files if file.suffix == ".ts"]


def test_a_scan_leaves_out_what_is_hidden_ignored_installed_or_excluded(project):
    left_out = [".cache/a.ts", "dist/a.ts", "node_modules/x/a.ts", "src/old/a.ts", "src/a.gen.ts"]
    settings = {".gitignore": "dist/", "graphlens.toml": 'exclude = ["src/old", "*.gen.ts"]'}
    project(dict.fromkeys(["src/a.ts", "my files/größe.ts", *left_out], "") | settings)
    assert names(".") == ["my files/größe.ts", "src/a.ts"]
    assert names("src", "src/a.ts", "./src") == ["src/a.ts"]
    assert names("dist", "src/a.gen.ts") == ["dist/a.ts", "src/a.gen.ts"]


@posix
def test_links_neither_loop_nor_lead_out(project):
    folder = project({"secret.ts": "", "app/a.ts": ""})
    for name, target in {"loop": ".", "self": "self", "twin.ts": "a.ts", "out.ts": "../secret.ts"}.items():
        (folder / "app" / name).symlink_to(target)
    os.mkfifo(folder / "app/pipe.ts")
    assert names("app") == ["app/a.ts"]
    assert [each.file for each in found("app").coverage.unread] == ["app/out.ts"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8_is_reported(project):
    odd = os.fsdecode(b"caf\xe9.ts")
    project({odd: "", "a.ts": ""})
    assert (names("."), [each.file for each in found(".").coverage.unread]) == (["a.ts"], [odd])


@pytest.mark.parametrize(
    ("patterns", "path", "excluded"),
    [
        ("*.ts", "a/b.ts", True),
        ("/b.ts", "a/b.ts", False),
        ("a/*.ts", "a/b/c.ts", False),
        ("a/**/c.ts", "a/c.ts", True),
        ("a/**", "a/b/c.ts", True),
        ("build/", "build", False),
        ("./build/", "build/", True),
        ("v[0-9].ts", "v1.ts", True),
        ("*.ts !keep.ts", "keep.ts", False),
        ("a(b", "a(b", True),
        ("notes/", "notes/old/design.md", True),
    ],
)
def test_patterns_read_as_in_gitignore(patterns, path, excluded):
    assert Patterns(patterns.split()).match(path) is excluded


@pytest.mark.parametrize("pattern", ["[z-a]", "!"])
def test_a_pattern_that_cannot_be_read_is_an_error_with_its_line(project, pattern):
    project({"graphlens.toml": f"\nexclude = ['{pattern}']", "a.ts": ""})
    with pytest.raises(GraphlensError, match=r"graphlens\.toml:2: .* is not a \.gitignore pattern"):
        found(".")


def test_a_large_file_gives_the_same_lines_as_a_small_one(project, monkeypatch):
    text = [f"row {'é' * (number % 17)}{number}" for number in range(1, 200)]
    project({"a.csv": "\r\n".join(text).encode("utf-8-sig")})
    small = Lines()
    assert small.span("a.csv", 1, 500) == text
    monkeypatch.setattr(lines_module, "SMALL_FILE", 10)
    monkeypatch.setattr(lines_module, "BLOCK", 64)
    large = Lines()
    assert all(large.excerpt("a.csv", number, 2) == small.excerpt("a.csv", number, 2) for number in range(205))


def test_a_binary_or_vanished_file_has_no_lines(project):
    project({"a.db": b"SQLite\0\nrow"})
    assert Lines().excerpt("a.db", 1) == Lines().excerpt("gone.ts", 1) == {}
