"""Turns one source file into its outline and its encoded body, or refuses it. This is what workers run."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

import msgspec

from graphlens.project.cache import digest_of
from graphlens.project.scripts import NOTEBOOK, script_in
from graphlens.source import ir, python, typescript

LARGEST_FILE = 2_000_000
#: Most of a notebook is its output.
LARGEST_NOTEBOOK = 64_000_000
#: Code that people write opens far fewer brackets than this in a line, on average.
MINIFIED_BRACKETS = 10
#: Enough for the deepest nesting that is lowered, wherever the call comes from.
STACK_FRAMES = 5000
#: A minifier may break its lines, but it gives dozens of functions names of one or two letters, with no space after.
MINIFIED_NAMES = 50
_SHORT_NAME = re.compile(r"function [\w$]{1,2}\([\w$,]*\)\{")
_BUNDLER = re.compile(r"^(?:/\*+/)?[ \t]*(?:function __webpack_require__\(|var __commonJS =)", re.MULTILINE)


class Packed(msgspec.Struct, array_like=True, gc=False):
    """A file that was refused has no outline, and says why."""

    outline: ir.Outline | None
    body: memoryview = memoryview(b"")
    refusal: str = ""
    #: Of the content. Empty where another try may end differently, so that it is not cached.
    digest: bytes = b""


unpack = msgspec.msgpack.Decoder(Packed).decode
unpack_body = msgspec.msgpack.Decoder(ir.Function).decode


def make_room() -> None:
    """Lowering and decoding both recurse."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), STACK_FRAMES))


def pack_file(place: bytes) -> bytes:
    path = Path(os.fsdecode(place))
    largest = LARGEST_NOTEBOOK if path.suffix.lower() == NOTEBOOK else LARGEST_FILE
    try:
        with path.open("rb") as stream:
            content = stream.read(largest + 1)
    except OSError as error:
        return msgspec.msgpack.encode(Packed(None, refusal=f"cannot be read: {error.strerror}"))
    if len(content) > largest:
        return msgspec.msgpack.encode(Packed(None, refusal=f"larger than {largest // 1_000_000} MB"))
    try:
        packed = pack(content, path.suffix.lower())
    except TimeoutError:
        return msgspec.msgpack.encode(Packed(None, refusal="too slow to parse: it may not be source"))
    packed.digest = digest_of(content)
    return msgspec.msgpack.encode(packed)


def pack(content: bytes, suffix: str) -> Packed:
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    try:
        text, suffix = script_in(text, suffix)
    except ValueError as error:
        return Packed(None, refusal=f"not a notebook that can be read: {error}")
    if refusal := _refusal(text, suffix):
        return Packed(None, refusal=refusal)
    make_room()
    try:
        outline, body = (python if suffix == ".py" else typescript).lower(text.replace("\0", " "), suffix)
        return Packed(outline, memoryview(msgspec.msgpack.encode(body)))
    except RecursionError:
        return Packed(None, refusal="nested too deeply")


def _refusal(text: str, suffix: str) -> str:
    if text.count("\0") > 2 + len(text) // 1000:  # source may have the odd one in a string
        return "binary, or not saved as UTF-8"
    if suffix in ("", ".sh"):
        return "in a language that graphlens does not read"
    if suffix == ".py":
        return ""
    has_short_names = text.count("){") > MINIFIED_NAMES and len(_SHORT_NAME.findall(text)) > MINIFIED_NAMES
    if text.count("(") > MINIFIED_BRACKETS * (text.count("\n") + 20) or has_short_names:
        return "minified"
    is_bundle = ("__webpack_require__" in text or "__commonJS" in text) and _BUNDLER.search(text)
    return "a bundle" if is_bundle else ""
