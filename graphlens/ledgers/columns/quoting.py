"""A ledger's line as a report may quote it: only the columns that a finding rests on. Any other may hold a secret."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

from graphlens.ledgers.columns.recognition import Layout
from graphlens.ledgers.vocabulary.lexicon import PATH, columns
from graphlens.project.secrets import is_secret_name

#: The roles of text that a finding cites. Those of times and numbers are quoted too.
CITED = ("order_id", "client_id", "fill_id", "transaction", "replaces", "market", "account", "event", "status", "side")
_FIELD = re.compile(r'\s*"([^"]*)"\s*:\s*(?:"(?:\\.|[^"\\])*"|[-\w.+]+)\s*,?\s*')
#: Marks a number while its line is decoded, so that it keeps its spelling.
_NUMBER = "\0"


class Quoter:
    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._sheet = layouts[0].sheet
        self._names = {
            name
            for layout in layouts
            for role, names in layout.roles.items()
            if role in CITED or columns().roles[role].holds in ("time", "clock", "number", "flag", "outcome")
            for name in names
            if not is_secret_name(name.rpartition(PATH)[2])
        }
        self._keys = {name.rpartition(PATH)[2] for name in self._names}

    def __call__(self, line: str) -> str:
        """Empty where the line is not a whole row or field, so that its columns cannot be told apart."""
        try:
            return self._row(line) if self._sheet.header else self._record(line)
        except (csv.Error, ValueError, RecursionError):
            return ""

    def _row(self, line: str) -> str:
        header, separator = self._sheet.header, self._sheet.separator
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            return ""
        kept = [cell for name, cell in zip(header, cells, strict=False) if name in self._names]
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="").writerow(kept)
        return text.getvalue()

    def _record(self, line: str) -> str:
        if found := _FIELD.fullmatch(line):
            return line if found[1] in self._keys else ""
        record = json.loads(line.strip().removesuffix(","), parse_float=_NUMBER.__add__)
        text = json.dumps(self._pruned(record), ensure_ascii=False) if isinstance(record, dict) else ""
        return re.sub(r'"\\u0000([-+.\deE]+)"', r"\1", text)

    def _pruned(self, value: Any) -> Any:
        if isinstance(value, list):
            return [kept for each in value if isinstance(each, dict | list) and (kept := self._pruned(each))]
        nested = {key: self._pruned(each) for key, each in value.items() if isinstance(each, dict | list)}
        return {
            key: nested.get(key, each)
            for key, each in value.items()
            if (nested[key] and not is_secret_name(key) if key in nested else key in self._keys)
        }
