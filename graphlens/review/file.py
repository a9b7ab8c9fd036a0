"""`graphlens-review.json`: its shape, where it lies, and reading and writing it."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from graphlens.documents.asking import Answer as DocumentAnswer
from graphlens.errors import GraphlensError
from graphlens.findings import Status
from graphlens.project.files import display_name
from graphlens.project.writing import write_atomically
from graphlens.review.replies import Call, Chain, Verdict
from graphlens.settings import Settings

FILE_NAME = "graphlens-review.json"
VERSION = 1
Severity = Literal["critical", "warning", "note"]
Role = Literal["origin", "silence", "via", "impact", "witness"]
Words = Annotated[str, msgspec.Meta(pattern=r"\S")]
#: Each is `FIRST-LAST PIN`.
Passages = tuple[Annotated[str, msgspec.Meta(pattern=r"^[1-9]\d{0,8}-[1-9]\d{0,8} \w+$")], ...]


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An unknown key is an error, since saving the file again would lose it."""


class Marked(Record, frozen=True):
    """A person's verdict on a finding."""

    status: Status
    #: `Finding.pin` at the time.
    pin: str
    reason: str = ""
    severity: Severity | None = None
    by: str = ""
    #: The finding's title at the time.
    title: str = ""


class Cited(Record, frozen=True):
    role: Role
    #: Relative to the folder of the review file, with forward slashes.
    file: Words
    line: Annotated[int, msgspec.Meta(ge=1)]
    #: The line's text, by which it is found again when it moves.
    quote: str = ""
    text: str = ""


class OwnFinding(Record, frozen=True):
    """A finding that a person adds."""

    title: Words
    severity: Severity
    steps: Annotated[tuple[Cited, ...], msgspec.Meta(min_length=1)]
    reason: str = ""
    fix: str = ""
    by: str = ""
    rule: str = ""


class Claim(Record, frozen=True):
    """A finding that a reader is asked to judge, known by its rule and its silence."""

    rule: str
    file: str
    line: int


class Asked(Record, frozen=True):
    """What a question showed. Lines are numbered as they were then, here and in its answer."""

    kind: Literal["document", "source", "gap"]
    #: For each file, the passages that the question was about.
    text: Annotated[dict[str, Passages], msgspec.Meta(min_length=1)]
    #: Those that were shown so that calls could be followed.
    context: dict[str, Passages] = {}
    claims: tuple[Claim, ...] = ()


class Answered(Record, frozen=True):
    """The part of an answer that passed the checks."""

    asked: Asked
    reader: Words
    #: How many of its statements failed a check.
    dropped: int = 0
    chains: tuple[Chain, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    calls: tuple[Call, ...] = ()
    document: DocumentAnswer | None = None


class Content(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    #: By the finding's fingerprint.
    marks: dict[str, Marked] = {}
    findings: list[OwnFinding] = []
    #: By the question's name.
    answers: dict[str, Answered] = {}


@dataclass(slots=True)
class Review:
    """The file, which need not exist yet."""

    path: Path
    content: Content

    @property
    def name(self) -> str:
        return display_name(self.path)

    @property
    def text(self) -> str:
        return json.dumps(msgspec.to_builtins(self.content), indent=2, sort_keys=True) + "\n"

    def stored(self, name: str) -> str:
        """A file's name in reports, as the review file spells it."""
        return display_name(name, self.path.parent)

    def shown(self, stored: str) -> str:
        """The reverse of `stored`."""
        return display_name(self.path.parent / stored)

    @contextmanager
    def changing(self) -> Iterator[Content]:
        """Gives the content to change, and saves it. It is read again first: a review may run for hours."""
        self.content = open_review(self.path).content
        yield self.content
        write_atomically(self.path, self.text.encode())


def find_review(roots: Sequence[Path], settings: Settings) -> Review:
    """The nearest review file at or above the paths, or else beside the settings or in the working directory.

    Where there is none, a new one belongs beside the settings, or else in the folder that holds the paths.
    """
    start = Path(os.path.commonpath([os.path.realpath(root) for root in roots]))
    start = start if start.is_dir() else start.parent
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if os.path.lexists(folder / ".git"):
            break
    home = settings.folder.resolve()
    existing = (folder for folder in (*folders, home) if os.path.lexists(folder / FILE_NAME))
    return open_review(next(existing, home if settings.path or home in folders else start) / FILE_NAME)


def open_review(path: Path) -> Review:
    path = path.parent.resolve() / path.name
    name = display_name(path)
    if not os.path.lexists(path):
        return Review(path, Content(VERSION))
    if path.is_symlink() or not path.is_file():  # saving would write wherever a link leads
        raise GraphlensError(f"{name}: must be a file, not a link or a folder")
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"), object_pairs_hook=partial(_without_repeats, path))
        if not isinstance(data, dict) or data.get("version") != VERSION:
            raise GraphlensError(f'{name}:1: this graphlens reads a review with "version": {VERSION}')
        return Review(path, msgspec.convert(data, Content))
    except OSError as error:
        raise GraphlensError(f"{name}: {error.strerror}") from error
    except UnicodeError as error:
        raise GraphlensError(f"{name}: not UTF-8, which JSON must be") from error
    except RecursionError as error:
        raise GraphlensError(f"{name}: nested too deeply to be a review") from error
    except json.JSONDecodeError as error:
        raise GraphlensError(f"{name}:{error.lineno}: not JSON: {error.msg}") from error
    except msgspec.ValidationError as error:
        raise GraphlensError(f"{name}:{_line_of(error, path)}: {_in_plain_words(error)}") from error


def _without_repeats(path: Path, pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A key that stands twice, as after a bad merge, is an error: saving again would lose one of its values."""
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise GraphlensError(
            f'{display_name(path)}:{_line_with(key, path)}: the key "{key}" stands twice in one object'
        )
    return found


def _in_plain_words(error: msgspec.ValidationError) -> str:
    cause = str(error).replace(r"Expected `str` matching regex '\\S'", "The text is empty")
    choices = {"severity`": Severity, "status`": Status, "role`": Role}
    allowed = next((get_args(kind) for key, kind in choices.items() if cause.endswith(key)), ())
    return f"{cause}; write one of {', '.join(allowed)}" if allowed else cause


def _line_of(error: msgspec.ValidationError, path: Path) -> int:
    """The first line with the key or value that the error names, or else with the last key of its path."""
    named = re.search(r"(?:unknown field|enum value) [`'](.*?)[`']", str(error))
    key = named[1] if named else "".join(re.findall(r"\.(\w+)", str(error))[-1:])
    return _line_with(key, path)


def _line_with(key: str, path: Path) -> int:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return next((number for number, line in enumerate(lines, 1) if f'"{key}"' in line), 1)
