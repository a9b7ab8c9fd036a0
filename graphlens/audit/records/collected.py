"""The collected data: whether there is any, and whether today's collector is the one that wrote it."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from graphlens.audit.records.figures import Figures, Leaf, part
from graphlens.audit.records.shelf import DATE, Shelf

DATA_ENDINGS = (".jsonl", ".ndjson", ".csv", ".parquet", ".db", ".sqlite", ".gz", ".zst")
GIT_TIMEOUT_SECONDS = 10


def state_collected(shelf: Shelf, targets: Iterable[str], modules: list[Path]) -> None:
    """`targets` are the file names that the collector's source gives, with `{}` for what varies in them."""
    _state_data_file(shelf, targets)
    newest = {
        DATE.sub("", shelf.inner(path)): path
        for path in shelf.named("manifest")
        if {"data", "evidence"} & set(path.parts)
    }
    for path in newest.values() if modules else ():
        if file := shelf.structured(path):
            for leaf in Figures(file).leaves:
                if (same := _is_same_code(shelf, path, leaf, modules)) is not None:
                    shelf.state("CollectorStamp", shelf.cite_place(file.place(*leaf.trail)), sameCode=same)


def _state_data_file(shelf: Shelf, targets: Iterable[str]) -> None:
    names = [each for each in targets if re.search(r"\w\.\w+$|\{\}\.\w+$", each)]
    patterns = [re.compile(".*".join(map(re.escape, each.rpartition("/")[2].split("{}")))) for each in names]
    beside = (shelf.folder / each for each in names if "{}" not in each and "\0" not in each and len(each) < 200)
    for path in (*(each for each in beside if shelf.holds(each) and each.is_file()), *shelf.paths):
        is_data = (
            any(each.fullmatch(path.name) for each in patterns)
            if patterns
            else path.suffix in DATA_ENDINGS and "data" in shelf.inner(path).split("/")
        )
        if is_data and path.stat().st_size:
            shelf.state("DataFile", shelf.cite(path))
            break


def _is_same_code(shelf: Shelf, manifest: Path, leaf: Leaf, modules: list[Path]) -> bool | None:
    """None where the value is no stamp of the collector, or names a commit that is not to be had."""
    value = leaf.value.lower().removeprefix("sha256:") if isinstance(leaf.value, str) else ""
    if re.fullmatch("[0-9a-f]{64}", value) and part("collector_hash").fullmatch(leaf.path):
        named = [path for path in modules if shelf.inner(path) == leaf.trail[-1]]
        return any(
            hashlib.sha256(content).hexdigest() == value for path in named or modules for content in _contents(path)
        )
    # The commit in a run's own evidence is the scorer's, and says nothing of the data.
    is_of_data = "collector" in leaf.path or "data" in leaf.path or "evidence" not in manifest.parts
    if re.fullmatch("[0-9a-f]{7,40}", value) and part("commit").fullmatch(leaf.path) and is_of_data:
        return _is_unchanged_since(shelf, value, modules)
    return None


def _contents(path: Path) -> tuple[bytes, bytes]:
    """A checkout may have changed the line ends."""
    content = path.read_bytes()
    return content, content.replace(b"\r\n", b"\n")


def _is_unchanged_since(shelf: Shelf, commit: str, modules: list[Path]) -> bool | None:
    """Only the commit's tree is listed, since a diff would run the filters that the repository configures."""
    command = ["git", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "ls-tree", "-z", commit, "--"]
    try:
        listed = subprocess.run(
            [*command, *map(shelf.inner, modules)],
            cwd=shelf.folder,
            env={**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_LITERAL_PATHSPECS": "1"},
            capture_output=True,
            check=True,
            timeout=GIT_TIMEOUT_SECONDS,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    blobs = (map(_blob_id, _contents(path)) for path in modules)
    return all(any(blob in listed for blob in either) for either in blobs)


def _blob_id(content: bytes) -> bytes:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest().encode()
