"""A table's first rows, what their values are, and the roles that its columns have been given so far."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from itertools import repeat

from graphlens.ledgers.containers.sheet import Sheet
from graphlens.ledgers.vocabulary.lexicon import Format, columns, says, spaced, words
from graphlens.ledgers.vocabulary.markets import is_pair, underlying_of
from graphlens.ledgers.vocabulary.meanings import is_execution, is_flag, is_position_word, side_says, sign_of, state_of
from graphlens.ledgers.vocabulary.spelling import is_clock, is_time, parse_number, usual_mark

Roles = dict[str, list[str]]
#: A value's kind is judged on so many of a column's distinct values.
JUDGED, MOST_LABELS = 40, 500


class Sample:
    def __init__(self, sheet: Sheet, format: Format, fixed: Roles, own_words: dict[str, str]) -> None:
        self.sample = sheet.sample
        self.roles = dict(fixed)
        self._fixed = set(fixed)
        self._words = own_words
        self.codes = dict(format.values)
        self._counts = {name: Counter(filter(None, cells)) for name, cells in self.sample.items()}

    def has(self, *roles: str) -> bool:
        return any(self.roles.get(role) for role in roles)

    def values(self, role: str) -> set[str]:
        codes = self.codes.get(role, {})
        return {self._word(codes.get(cell, cell)) for name in self.roles.get(role, ()) for cell in self._counts[name]}

    def numbers(self, name: str) -> list[Decimal | None]:
        cells = self.sample[name][: 5 * JUDGED]
        mark = usual_mark(filter(None, cells)) or "."
        return [parse_number(cell, mark) if cell else None for cell in cells]

    @cached_property
    def labels(self) -> list[str]:
        return sorted(self.values("event") | self.values("status"))[:MOST_LABELS]

    @cached_property
    def states(self) -> set[str]:
        return {state_of(value) for value in self.labels if not is_execution(value) or state_of(value) == "partial"}

    def _word(self, value: str) -> str:
        return self._words.get(value.lower(), value)

    def _free(self, role: str) -> list[str]:
        shared = columns().roles[role].shares
        taken = {name for other, names in self.roles.items() if other not in shared for name in names}
        return [name for name, counts in self._counts.items() if counts and name not in taken]

    def _is_poor(self, role: str, name: str) -> int:
        """A market's code is preferred to its name in words, a time to a date, and varied events to one word."""
        if role == "event":
            return len(self._counts[name]) == 1 and self._counts[name].total() == len(self.sample[name])
        if columns().roles[role].holds == "time":
            return self._is_date_only(name)
        if role == "fill_id":  # the ledger's own numbering never repeats, and the venue's shows what does
            return not says(words().files["venue"], spaced(name))
        if role in ("charge", "venue_position"):
            return not any(self.numbers(name))
        if role == "market" and self._share(name, lambda text: re.fullmatch(words().markets.nameless, text)) > 0.5:
            return 2
        return role == "market" and self._share(name, lambda text: re.search(r"[^\W\d]{3} [^\W\d]{2}", text)) > 0.5

    def _is_date_only(self, name: str) -> bool:
        return self._share(name, lambda text: len(text) <= 8 or (len(text) <= 11 and not text[:9].isdigit())) == 1

    def _is_wording(self, name: str) -> bool:
        """Whether a column holds a few short labels, as against notes."""
        counts = self._counts[name]
        few = len(counts) < min(JUDGED, max(8, 0.7 * counts.total()))
        return few and self._share(name, lambda text: len(text) < 36 and not re.search(r"\d\d", text)) > 0.8

    def _fills_gaps(self, name: str, others: list[str]) -> bool:
        rows = zip(*(self.sample[each] for each in (name, *others)), strict=True)
        return any(own and not any(rest) for own, *rest in rows)

    def _overlap(self, one: str, other: str) -> bool:
        return any(a and b for a, b in zip(self.sample[one], self.sample[other], strict=True))

    def _share(self, name: str, test: Callable[[str], object]) -> float:
        judged = self._counts[name].most_common(JUDGED)
        return sum(count for value, count in judged if test(self._word(value))) / sum(count for _, count in judged)

    def _holds(self, role: str, name: str) -> bool:
        match columns().roles[role].holds:
            case "number":
                return self._share(name, lambda text: parse_number(text) is not None) >= 0.5
            case "time":
                return self._share(name, is_time) >= 0.5
            case "clock":
                return self._share(name, is_clock) >= 0.5
            case "flag":
                return self._share(name, is_flag) == 1
            case "outcome":
                return self._share(name, lambda text: side_says("yes", text) or side_says("no", text)) > 0.8
            case "side":
                return self._share(name, sign_of) > 0
            case "state":
                return self._share(name, says_what_happened) > 0 and self._share(name, "unknown".__eq__) < 1
            case _ if role in ("id", "venue") and self._share(name, _is_listed_market) > 0.8:
                return False
            case "id" if role in ("fill_id", "order_id", "transaction", "id"):
                return self._share(name, lambda text: re.search(r"\d", text) or not _is_label(text)) > 0.5
            case _:
                return self._share(name, lambda text: text.lower() in ("true", "false")) < 1

    def _is_product(self, factor: str, result: str) -> bool:
        if not self.has("price"):
            return False
        rows = zip(self.numbers(factor), self.numbers(self.roles["price"][0]), self.numbers(result), strict=True)
        close = [abs(abs(a * price / b) - 1) < 0.02 for a, price, b in rows if a and price and b and abs(a) != abs(b)]
        return 2 * sum(close) > len(close)

    def _follows(self, total: str, moves: str, apart: str) -> bool:
        """Whether one column rises and falls by another, in each market or account."""
        if not self._holds("position", total):
            return False
        changes = [amount or Decimal() for amount in self.numbers(moves)]
        if apart == "market" and self.has("side"):
            sides = zip(changes, self.sample[self.roles["side"][0]], strict=False)
            changes = [abs(change) * sign_of(self._word(side or "")) for change, side in sides]
        owners = self.sample[self.roles[apart][0]] if self.has(apart) else repeat("")
        cells = zip(owners, changes, self.numbers(total), strict=False)
        rows = [(owner, change, held) for owner, change, held in cells if held is not None]
        return _is_running_total(rows) or _is_running_total(rows[::-1])

    def _rows_with(self, role: str) -> int:
        return self._counts[self.roles[role][0]].total()


def _is_running_total(rows: list[tuple[str | None, Decimal, Decimal]]) -> bool:
    last: dict[str | None, Decimal] = {}
    agreeing = []
    for market, change, total in rows:
        step = total - last.get(market, 0)
        if step and not change:  # something else moves it too
            return False
        if change and abs(step - change) <= abs(change) / 10**6:
            agreeing.append((market, change > 0, market in last))
        last[market] = total
    steps = {buys for _, buys, later in agreeing if later}
    return len(steps) == 2 and 3 * len(agreeing) >= 2 * len(rows) and {each[0] for each in agreeing} == set(last)


def is_plain_side(text: str) -> bool:
    return 2 < len(text) < 20 and bool(sign_of(text)) and not side_says("leg", text)


def _is_listed_market(text: str) -> bool:
    return is_pair(text) and (underlying_of(text) != text or bool(re.match(f"(?:{words().markets.quotes})[-/_]", text)))


def _is_label(text: str) -> bool:
    return text.lower() != "unknown" and (
        is_flag(text) or says_what_happened(text) or (len(text) > 2 and bool(sign_of(text)))
    )


def says_what_happened(text: str) -> bool:
    return state_of(text) != "none" or is_execution(text) or is_position_word(text)
