"""What has changed since an earlier report. Each report carries a list of its findings for this."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from graphlens.errors import GraphlensError

SCHEMA = 1
_MANIFEST = re.compile(r"<!-- graphlens-report (\{.*\}) -->")
Standing = Literal["confirmed", "not reviewed", "accepted", "false alarm", "ignored"]


class Entry(msgspec.Struct, frozen=True):
    """A finding in one line. The place is that of its silence."""

    fingerprint: str
    rule: str
    title: str
    severity: Literal["critical", "warning", "note"]
    standing: Standing
    file: str
    line: int
    holder: str


class _Manifest(msgspec.Struct):
    schema: Literal[1]
    entries: list[Entry]


@dataclass(frozen=True, slots=True)
class Change:
    #: New, No longer found, Not checked this time, or Changed.
    kind: str
    #: As it is now or, where it is gone, as it was.
    entry: Entry
    detail: str = ""


def manifest_comment(entries: Sequence[Entry]) -> str:
    """A comment in HTML and in Markdown, which nothing in a title can end."""
    text = json.dumps({"schema": SCHEMA, "entries": msgspec.to_builtins(entries)}, separators=(",", ":"))
    inert = re.sub(r"[<>]|-(?=-)", lambda match: f"\\u{ord(match[0]):04x}", text)
    return f"<!-- graphlens-report {inert} -->"


def read_earlier(path: Path) -> list[Entry]:
    """The findings of a report in any of its formats."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace").lstrip()
    except OSError as error:
        raise GraphlensError(f"{path}: {error.strerror}") from error
    comments = [] if text.startswith("{") else _MANIFEST.findall(text)  # a cited line may hold one too, so ours is last
    if not (comments or text.startswith("{")):
        raise GraphlensError(f"{path}: holds no list of findings; --since takes what `graphlens report` wrote")
    try:
        return msgspec.json.decode(comments[-1] if comments else text, type=_Manifest).entries
    except (msgspec.DecodeError, RecursionError) as error:
        raise GraphlensError(f"{path}: its list of findings is not as `graphlens report` wrote it: {error}") from error


def changes_between(
    earlier: Sequence[Entry], now: Sequence[Entry], was_checked: Callable[[Entry], bool]
) -> list[Change]:
    """An edit of a cited line changes the fingerprint, so a like finding in the same function is the same one."""
    keys: list[Callable[[Entry], Hashable]] = [
        lambda each: each.fingerprint,
        lambda each: (each.rule, each.title, each.file, each.holder),
    ]
    gone, new, pairs = list(earlier), list(now), []
    for key in keys:
        for entry in list(new):
            if before := next((each for each in gone if key(each) == key(entry)), None):
                gone.remove(before)
                new.remove(entry)
                pairs.append((before, entry))
    return [
        *(Change("New", each, each.standing) for each in new),
        *(Change("No longer found", each, f"was {each.standing}") for each in gone if was_checked(each)),
        *(Change("Not checked this time", each, f"was {each.standing}") for each in gone if not was_checked(each)),
        *(Change("Changed", entry, said) for before, entry in pairs if (said := _difference(before, entry))),
    ]


def _difference(before: Entry, now: Entry) -> str:
    pairs = [(before.standing, now.standing), (before.severity, now.severity)]
    return "; ".join(f"was {old}, is {new}" for old, new in pairs if old != new)
