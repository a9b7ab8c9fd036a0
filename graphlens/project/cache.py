"""Keeps what was worked out from each file of a project, until the file or graphlens changes."""

from __future__ import annotations

import hashlib
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from graphlens.errors import GraphlensError
from graphlens.project.writing import write_atomically

MOST_PROJECTS = 100
#: A file can change again within one tick of its clock, which may be as coarse as this, and look untouched.
SETTLING_NS = 2_000_000_000
_ENDING = ".graphlens"
_CHECKSUM_BYTES = 4

Stamp = tuple[int, int, int]


class _Entry(msgspec.Struct, array_like=True, gc=False):
    stamp: Stamp | None
    digest: bytes
    value: memoryview


class _Stored(msgspec.Struct, array_like=True):
    version: str
    entries: dict[bytes, _Entry]
    #: What was last worked out from all the files together, after the digest of all that it rests on.
    result: tuple[bytes, bytes] = (b"", b"")


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def cache_folder() -> Path:
    if chosen := os.environ.get("GRAPHLENS_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("graphlens", appauthor=False)


class FileCache:
    """One file for each project. Whatever goes wrong with it, the work is done again and the result is the same."""

    def __init__(self, top: Path, version: str) -> None:
        self._path = cache_folder() / f"{digest_of(os.fsencode(top)).hex()[:32]}{_ENDING}"
        self._version = version
        stored = self._read()
        self._entries, self._result = stored.entries, stored.result
        self._stamps: dict[bytes, Stamp | None] = {}
        self._changed = False

    def get(self, path: Path) -> memoryview | None:
        key = os.fsencode(path)
        try:
            status, entry = path.stat(), self._entries.get(key)
            stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            settled = time.time_ns() - max(stamp[1:]) > SETTLING_NS
            trusted = self._stamps[key] = stamp if settled else None
            if not entry or (entry.stamp != stamp and _digest_of_file(path) != entry.digest):
                return None
        except OSError:
            return None
        self._changed |= entry.stamp != trusted
        entry.stamp = trusted
        return entry.value

    def put(self, path: Path, digest: bytes, value: bytes) -> None:
        """`digest` is of the content that the value was made from, which was read after `get`."""
        key = os.fsencode(path)
        self._entries[key] = _Entry(self._stamps.setdefault(key, None), digest, memoryview(value))
        self._changed = True

    def result(self, key: bytes) -> bytes | None:
        return self._result[1] if self._result[0] == key else None

    def keep_result(self, key: bytes, value: bytes) -> None:
        self._result, self._changed = (key, value), True
        self.save()

    def save(self) -> None:
        if not self._changed:
            return
        self._changed = False
        kept = {key: entry for key, entry in self._entries.items() if key in self._stamps or os.path.lexists(key)}
        with suppress(OSError, OverflowError, GraphlensError):
            content = bytearray(_CHECKSUM_BYTES)
            msgspec.msgpack.Encoder().encode_into(_Stored(self._version, kept, self._result), content, _CHECKSUM_BYTES)
            content[:_CHECKSUM_BYTES] = _checksum(memoryview(content)[_CHECKSUM_BYTES:])
            if not self._path.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)  # it holds the source's strings, and each new copy keeps this mode
                self._forget_old_projects()
            write_atomically(self._path, bytes(content))

    def _read(self) -> _Stored:
        with suppress(OSError, msgspec.DecodeError):
            content = memoryview(self._path.read_bytes())
            if content[:_CHECKSUM_BYTES] == _checksum(content[_CHECKSUM_BYTES:]):
                stored = msgspec.msgpack.decode(content[_CHECKSUM_BYTES:], type=_Stored)
                if stored.version == self._version:
                    return stored
        return _Stored(self._version, {})

    def _forget_old_projects(self) -> None:
        caches = sorted(self._path.parent.glob(f"*{_ENDING}"), key=lambda path: path.stat().st_mtime)
        for path in caches[:-MOST_PROJECTS]:
            path.unlink(missing_ok=True)


def _digest_of_file(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
