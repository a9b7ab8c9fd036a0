"""Copies out of a clone the files that a run reads. Nothing in them is ever executed."""

from __future__ import annotations

import io
import os
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.corpus.labels import CorpusError, Target

_SOURCE = re.compile(r"\.(?:pyw?|ipynb|[cm]?[jt]s|[jt]sx|vue|svelte|astro|prisma)$", re.IGNORECASE)
#: What says how imports resolve, and which files belong to the project.
_SETTINGS = re.compile(
    r"(?:^|/)(?:(?:package|deno|[jt]sconfig[^/]*)\.jsonc?|pnpm-workspace\.yaml|pyproject\.toml|setup\.cfg|\.gitignore)$"
)
_NEVER = {"..", ".git", "node_modules", "site-packages"}


def clone_of(repos: Path, repo: str) -> Path:
    home = repos / repo.replace("/", "+")
    if not home.is_dir():
        raise CorpusError("no clone")
    return home / "repo" if (home / "repo").is_dir() else home


def _git(clone: Path, *arguments: str, given: bytes = b"") -> bytes:
    command = ["git", "-C", str(clone), *arguments]
    done = subprocess.run(command, input=given, capture_output=True, env=os.environ | {"GIT_NO_LAZY_FETCH": "1"})
    if done.returncode:
        raise CorpusError("the clone lacks the commit")
    return done.stdout


def files_of(target: Target, repos: Path) -> dict[str, bytes]:
    """The document alone, or all source: settings and imports may lie above the root. Absent blobs are left out."""
    clone, blobs = clone_of(repos, target.repo), {}
    for entry in _git(clone, "ls-tree", "-rz", target.commit).decode(errors="replace").split("\0")[:-1]:
        details, name = entry.split("\t", 1)
        mode, _, blob = details.split()
        is_script = mode == "100755" and not Path(name).suffix
        is_read = name == target.root if target.is_document else _SOURCE.search(name) or _SETTINGS.search(name)
        if mode.startswith("100") and (is_read or (is_script and not target.is_document)) and _is_own(name):
            blobs[name] = blob
    answers = io.BytesIO(_git(clone, "cat-file", "--batch", given="".join(f"{b}\n" for b in blobs.values()).encode()))
    files = {}
    for name in blobs:
        size = answers.readline().split()[-1]
        if size != b"missing":
            files[name] = answers.read(int(size) + 1)[:-1]
    return files


def _is_own(name: str) -> bool:
    return not name.startswith("/") and _NEVER.isdisjoint(name.split("/"))


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def tree_path(target: Target, trees: Path) -> Path:
    return trees / target.half / target.name


def export(target: Target, repos: Path, trees: Path) -> Path:
    """The target's tree, written unless it is there. It appears whole, so that measurements can share the folder."""
    tree = tree_path(target, trees)
    if not tree.is_dir():
        tree.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            write_files(Path(scratch, "tree"), files_of(target, repos))
            if not tree.is_dir():
                Path(scratch, "tree").rename(tree)
    return tree
