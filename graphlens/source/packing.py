"""Turns the bytes of one source file into its outline and its encoded body, or refuses it."""

from __future__ import annotations

import msgspec

from graphlens.source import ir, python, typescript
from graphlens.source.selection import PYTHON

LARGEST_FILE = 2_000_000
#: Code that people write has far shorter lines than this, on average.
MINIFIED_LINE = 300


class Packed(msgspec.Struct, array_like=True, gc=False):
    """A file that was refused has no outline, and says why."""

    outline: ir.Outline | None
    body: bytes = b""
    refusal: str = ""


_BODY = msgspec.msgpack.Decoder(ir.Function)


def pack(content: bytes, suffix: str) -> Packed:
    if len(content) > LARGEST_FILE:
        return Packed(None, refusal=f"larger than {LARGEST_FILE // 1_000_000} MB")
    if b"\0" in content[:8192]:
        return Packed(None, refusal="binary, or not saved as UTF-8")
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if suffix not in PYTHON and len(text) > max(5000, MINIFIED_LINE * text.count("\n")):
        return Packed(None, refusal="minified")
    try:
        outline, body = (python if suffix in PYTHON else typescript).lower(text, suffix)
        return Packed(outline, msgspec.msgpack.encode(body))
    except RecursionError:
        return Packed(None, refusal="nested too deeply")


def unpack_body(body: bytes) -> ir.Function:
    return _BODY.decode(body)
