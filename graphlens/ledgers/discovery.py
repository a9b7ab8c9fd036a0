"""Finding the ledgers among a project's files, at little cost to a project that has none."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from graphlens.errors import GraphlensError, nearest
from graphlens.ledgers.containers import DATA_SUFFIXES, open_sheets, read_head
from graphlens.ledgers.containers.sheet import EmptyError, UnreadableError
from graphlens.ledgers.lexicon import columns, formats, roles_named, says, spaced, words
from graphlens.ledgers.recognition import Layout, check_columns, recognise
from graphlens.ledgers.roles import AMOUNTS
from graphlens.project.files import NEVER_ENTERED, File, Project, display_name, repository_of
from graphlens.project.patterns import Patterns
from graphlens.settings import Settings
from graphlens.settings.ledgers import Reading

#: Endings under which a ledger is sometimes kept, and those of files that get advice instead.
TEXT_SUFFIXES = (".log", ".txt", ".dat")
REFUSED_SUFFIXES = (".xml", ".zip", ".gz", ".xlsx", ".xls", ".fix")
NOT_RECORDS = re.compile(
    r"(?:^|/)(?:_*(?:tests?|specs?|fixtures?|mocks?|stubs?|snapshots_+|cassettes|test[-_]?data)_*|abis?|idls?|locales?|"
    r"i18n|schemas?|artifacts|typechain|dist|build|target|coverage)/"
    r"|(?:^|/)(?:package|[tj]sconfig|composer|deno|biome|turbo|openapi|swagger)[^/]*\.json$"
    r"|[-._](?:lock|abi|schema|fixture|mock)\.\w+$",
    re.IGNORECASE,
)
TELLING_ROLES = (*AMOUNTS, "amount", "debit", "got", "sequence", "position", "order_id", "client_id")
MOST_IGNORED_ENTRIES, MOST_IGNORED_TRIED = 20_000, 100
NEEDS = (
    "no ledger was recognised in it: that takes columns such as a time, a market, a side and a quantity. "
    "Name them under [ledgers.columns] in graphlens.toml"
)


@dataclass(slots=True)
class Found:
    file: File
    layout: Layout


def find_ledgers(project: Project, *, only_ledgers: bool = False) -> list[Found]:
    """The tables that are ledgers. `only_ledgers` says that whatever the user named is meant to be one."""
    _check_roles(project.settings)
    found = []
    for file in project.files:
        certain = file.named and (only_ledgers or file.suffix in DATA_SUFFIXES + REFUSED_SUFFIXES)
        if file.name in project.taken or not (certain or _may_be_ledger(file, project.settings)):
            continue
        expected = certain or (file.suffix in (".csv", ".tsv", ".jsonl", ".ndjson") and _named_like_ledger(file))
        try:
            layouts = _layouts(file, project.settings)
        except EmptyError as error:
            if certain:
                project.unread(file, str(error))
        except UnreadableError as error:
            if expected or "graphlens.toml" in str(error) or _own_readings(file, project.settings):
                project.unread(file, str(error), error.line)
        except OSError as error:
            project.unread(file, error.strerror or str(error))
        else:
            found += [Found(file, layout) for layout in layouts]
            if expected and not layouts:
                project.unread(file, NEEDS)
    return found


def _check_roles(settings: Settings) -> None:
    for reading in (settings.ledgers, *settings.ledgers.files.values()):
        for role in reading.columns:
            if role not in columns().roles:
                raise GraphlensError(
                    f"{settings.place_of(role)}: unknown role '{role}'{nearest(role, columns().roles)}"
                )


def _named_like_ledger(file: File) -> bool:
    return says(words().files["ledger"], spaced(file.path.stem))


def _may_be_ledger(file: File, settings: Settings) -> bool:
    if file.suffix not in DATA_SUFFIXES + TEXT_SUFFIXES:
        return bool(re.search(r"\.(?:jsonl|csv|log)\.[\d-]+$", file.name))
    if file.named or _own_readings(file, settings):
        return True
    return not NOT_RECORDS.search(file.inner) and (file.suffix != ".txt" or _named_like_ledger(file))


def _own_readings(file: File, settings: Settings) -> list[Reading]:
    if not settings.ledgers.files:
        return []
    path = display_name(file.path, settings.folder)
    return [reading for pattern, reading in settings.ledgers.files.items() if Patterns([pattern]).match(path)]


def _layouts(file: File, settings: Settings) -> list[Layout]:
    head = read_head(file.path)
    own = _own_readings(file, settings)
    if not (file.named or own or settings.ledgers.columns or _promising(file, head)):
        return []
    sheets = open_sheets(file.path, head)
    if sheets and not any(cells for sheet in sheets for cells in sheet.sample.values()):
        raise EmptyError("it has no rows")
    reading: Reading = settings.ledgers
    for each in own:
        check_columns(sheets, each)
        reading = msgspec.structs.replace(
            each,
            columns=reading.columns | each.columns,
            words=reading.words | each.words,
            dates=each.dates or reading.dates,
            decimal=each.decimal or reading.decimal,
        )
    sheets = [sheet for sheet in sheets if not says(words().files["backup"], spaced(sheet.table))]
    layouts = [layout for sheet in sheets if (layout := recognise(sheet, reading, file.name, named=file.named))]
    told = {layout.format.name for layout in layouts if layout.format.name}
    layouts = [layout for layout in layouts if layout.format.yields_to not in told]
    # A file that holds a known export also holds its summaries, which would count the same trades again.
    return [layout for layout in layouts if layout.format.name or not told]


def _promising(file: File, head: bytes) -> bool:
    """Whether the keys at the start of a JSON file could be a ledger's. It spares parsing the others."""
    start = head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
    if start not in (b"{", b"["):
        return file.suffix != ".json" and (file.suffix != ".log" or _named_like_ledger(file))
    if _named_like_ledger(file) or re.search(rb'"positions"\s*:|:\s*"snapshot"', head):
        return True
    keys = dict.fromkeys(re.findall(rb'"([\w ./-]{1,40})\\?"\s*:', head))
    if listed := re.search(rb'"columns"\s*:\s*\[([^]]*)', head):
        keys = dict.fromkeys(re.findall(rb'"([\w ./-]{1,40})"', listed[1])) | keys
    names = [key.decode() for key in islice(keys, 200)]
    if any(all(name in names for name in each.has) for each in formats()):
        return True
    roles = {role for name in names for role in roles_named(name)}
    return len(roles) > 1 and not roles.isdisjoint(TELLING_ROLES)


def passed_over(project: Project) -> list[str]:
    """The ledgers in the project's folders that git ignores, and that were therefore not read."""
    seen = {file.path for file in project.files}
    candidates = (
        file
        for root in project.roots
        if root.is_dir() and (repository_of(root.resolve()) or (root / ".gitignore").exists())
        for file in _data_files(root.resolve(), project.settings)
        if file.path not in seen and _may_be_ledger(file, project.settings)
    )
    names = []
    for file in islice(candidates, MOST_IGNORED_TRIED):
        try:
            names += [file.name] if _layouts(file, project.settings) else []
        except (UnreadableError, OSError):
            continue  # it was not asked for, so what is wrong with it is no news
    return sorted(set(names))


def _data_files(top: Path, settings: Settings) -> Iterator[File]:
    excluded, entries = Patterns(settings.exclude), 0

    def wanted(path: str, ending: str = "") -> bool:
        return not (settings.exclude and excluded.match(display_name(path, settings.folder) + ending))

    for folder, folders, names in os.walk(top):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and name not in NEVER_ENTERED and not NOT_RECORDS.search(f"{name}/")
            if wanted(f"{folder}/{name}", "/")
        )
        for name in sorted(name for name in names if name.lower().endswith((*DATA_SUFFIXES, ".log"))):
            path = Path(folder, name)
            if path.is_file() and not path.is_symlink() and wanted(str(path)):
                yield File(path, display_name(path), path.relative_to(top).as_posix(), named=False)
        entries += len(names) + len(folders)
        if entries > MOST_IGNORED_ENTRIES:
            return
