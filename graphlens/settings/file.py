"""Finding, reading and checking the settings file."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import field

from graphlens.errors import GraphlensError, nearest
from graphlens.findings import SEVERITIES
from graphlens.settings.audit import AuditSettings
from graphlens.settings.documents import DocumentSettings
from graphlens.settings.ledgers import Cluster, LedgerSettings
from graphlens.settings.metrics import MetricSettings
from graphlens.settings.section import Section
from graphlens.settings.signals import SignalSettings
from graphlens.settings.source import SourceSettings

FILE_NAME = "graphlens.toml"
QUOTE = "[\"']"


class Settings(Section, dict=True):
    #: Patterns as in `.gitignore`, relative to the settings file.
    exclude: list[str] = field(default_factory=list)
    #: A folder of the project's own `.rq` rules and `.ttl` models, relative to the settings file.
    extensions: str | None = None
    #: A rule's name, and the severity of all its findings, or "off".
    severities: dict[str, str] = field(default_factory=dict)
    #: A component's name, and the other names that it goes by.
    aliases: dict[str, list[str]] = field(default_factory=dict)
    clusters: dict[str, Cluster] = field(default_factory=dict)
    source: SourceSettings = field(default_factory=SourceSettings)
    documents: DocumentSettings = field(default_factory=DocumentSettings)
    ledgers: LedgerSettings = field(default_factory=LedgerSettings)
    metrics: MetricSettings = field(default_factory=MetricSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    signals: SignalSettings = field(default_factory=SignalSettings)

    @property
    def path(self) -> Path | None:
        """The file that these came from."""
        path: Path | None = self.__dict__.get("path")
        return path

    @property
    def folder(self) -> Path:
        """What the paths in the settings are relative to."""
        return self.path.parent if self.path else Path.cwd()

    def place_of(self, key: str) -> str:
        """`file:line` of a key, to start a message about its value."""
        return _place(os.path.relpath(self.path) if self.path else FILE_NAME, self.__dict__.get("text", ""), key)


def load_settings(paths: Sequence[Path] = (), file: Path | None = None) -> Settings:
    """The settings in `file`, or in the nearest settings file at or above the paths."""
    file = file or _find(paths)
    if file is None:
        return Settings()
    shown = os.path.relpath(file)
    try:
        text = file.read_text(encoding="utf-8-sig")
        settings = msgspec.convert(tomllib.loads(text), Settings)
    except OSError as error:
        raise GraphlensError(f"{shown}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise GraphlensError(f"{shown}: not UTF-8, which TOML must be") from error
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise GraphlensError(f"{shown}:{line[1] if line else len(text.splitlines())}: {error}") from error
    except msgspec.ValidationError as error:
        raise GraphlensError(_explain(shown, text, str(error))) from error
    settings.__dict__.update(path=file.absolute(), text=text)
    for rule, severity in settings.severities.items():
        settings.severities[rule] = severity.lower()
        if severity.lower() not in (*SEVERITIES, "off"):
            raise GraphlensError(f"{settings.place_of(rule)}: '{severity}' is not one of {', '.join(SEVERITIES)}, off")
    return settings


def _find(paths: Sequence[Path]) -> Path | None:
    start = Path(os.path.commonpath([os.path.realpath(path) for path in paths])) if paths else Path.cwd()
    for folder in (start, *start.parents):
        if os.path.lexists(folder / FILE_NAME):
            return folder / FILE_NAME
        if os.path.lexists(folder / ".git"):
            break
    return Path(FILE_NAME) if Path(FILE_NAME).is_file() else None


def _explain(file: str, text: str, problem: str) -> str:
    cause, _, where = problem.partition(" - at `$")
    trail = re.findall(r"\w+", re.sub(r"\[.*?\]", "", where))
    unknown = re.search(r"unknown field `(.*)`", cause)
    key = unknown[1] if unknown else trail[-1] if trail else ""
    if unknown:
        cause = f"unknown key '{key}'{nearest(key, _keys(msgspec.inspect.type_info(Settings), trail))}"
    elif trail:
        cause = f"{'.'.join(trail)}: {cause}"
    if choice := re.search(r"enum value '(.*)'", cause):  # in a table of free names, only the value tells the line
        return f"{_first_mention(file, text, QUOTE + re.escape(choice[1]) + QUOTE)}: {cause}"
    return f"{_place(file, text, key)}: {cause}"


def _place(file: str, text: str, key: str) -> str:
    return _first_mention(file, text, rf"(^|[\[.{{,])\s*{QUOTE}?{re.escape(key)}{QUOTE}?\s*[=.\]]")


def _first_mention(file: str, text: str, pattern: str) -> str:
    line = next((number for number, each in enumerate(text.splitlines(), 1) if re.search(pattern, each)), 1)
    return f"{file}:{line}"


def _keys(kind: msgspec.inspect.Type, trail: list[str]) -> Iterator[str]:
    """The keys of the table that `trail` leads to."""
    if isinstance(kind, msgspec.inspect.StructType):
        for each in kind.fields:
            if not trail:
                yield each.encode_name
            elif each.encode_name == trail[0]:
                yield from _keys(each.type, trail[1:])
    elif isinstance(kind, msgspec.inspect.DictType):
        yield from _keys(kind.value_type, trail)
    elif isinstance(kind, msgspec.inspect.ListType):
        yield from _keys(kind.item_type, trail)
    elif isinstance(kind, msgspec.inspect.UnionType):
        for option in kind.types:
            yield from _keys(option, trail)
