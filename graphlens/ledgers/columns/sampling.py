"""A table's first rows, what their values are, and the roles that its columns have been given so far."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from itertools import repeat

from graphlens.ledgers.containers.sheet import Sheet
from graphlens.ledgers.vocabulary.lexicon import Format, columns, is_named_for, says, spaced, words
from graphlens.ledgers.vocabulary.markets import is_pair, underlying_of
from graphlens.ledgers.vocabulary.meanings import is_execution, is_flag, is_position_word, side_says, sign_of, state_of
from graphlens.ledgers.vocabulary.spelling import is_clock, is_time, parse_number, usual_mark

Roles = dict[str, list[str]]
#: A value's kind is judged on so many of a column's distinct values.
JUDGED, MOST_LABELS = 40, 500
#: Numbers are compared on so many rows.
COMPARED = 200
#: Shares of a column's cells that must look like a role. Exports hold placeholders and notes, so few tests ask for all.
HALF, MOST = 0.5, 0.8
#: A column of labels has few distinct values: up to so many, or up to this share of its cells.
FEW_LABELS, DISTINCT_SHARE = 8, 0.7
#: In characters. Longer text is a note.
LONGEST_LABEL, LONGEST_SIDE = 35, 19
#: Quantity times price may differ from the sum paid by this share, which leaves room for fees.
FEE_MARGIN = 0.02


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
        cells = self.sample[name][:COMPARED]
        mark = usual_mark(filter(None, cells)) or "."
        return [parse_number(cell, mark) if cell else None for cell in cells]

    @cached_property
    def labels(self) -> list[str]:
        return sorted(self.values("event") | self.values("status"))[:MOST_LABELS]

    @cached_property
    def states(self) -> set[str]:
        return {state_of(value) for value in self.labels if not is_execution(value) or state_of(value) == "partial"}

    @property
    def names_executions(self) -> bool:
        return any(map(is_execution, self.labels))

    def has_named(self, role: str, *, among_first: int) -> bool:
        """Whether a column has the role, and a name that matches one of the role's first patterns."""
        return any(is_named_for(name, role, among_first=among_first) for name in self.roles.get(role, ()))

    def _lacks(self, role: str) -> bool:
        """Whether a role is still to be given: no column has it, and neither the settings nor the format decide it."""
        return role not in self._fixed and not self.has(role)

    def _word(self, value: str) -> str:
        return self._words.get(value.lower(), value)

    def _free(self, role: str) -> list[str]:
        shared = columns().roles[role].shares
        taken = {name for other, names in self.roles.items() if other not in shared for name in names}
        return [name for name, counts in self._counts.items() if counts and name not in taken]

    def _drawback(self, role: str, name: str) -> tuple[bool, ...]:
        """A sort key: a market's code comes before its name, a time before a date, varied events before one word."""
        if role == "event":
            return (len(self._counts[name]) == 1 and self._counts[name].total() == len(self.sample[name]),)
        if columns().roles[role].holds == "time":
            return (self._is_date_only(name),)
        if role == "fill_id":  # the ledger's own numbering never repeats, and the venue's shows what does
            return (not says(words().files["venue"], spaced(name)),)
        if role in ("charge", "venue_position"):
            return (not any(self.numbers(name)),)
        if role == "market":
            is_nameless = self._share(name, lambda text: re.fullmatch(words().markets.nameless, text)) > HALF
            is_worded = self._share(name, lambda text: re.search(r"[^\W\d]{3} [^\W\d]{2}", text)) > HALF
            return is_nameless, is_worded and not is_nameless
        return ()

    def _is_date_only(self, name: str) -> bool:
        return self._share(name, _is_bare_date) == 1

    def _is_wording(self, name: str) -> bool:
        """Whether a column holds a few short labels, as against notes."""
        counts = self._counts[name]
        few = len(counts) < min(JUDGED, max(FEW_LABELS, DISTINCT_SHARE * counts.total()))
        return (
            few and self._share(name, lambda text: len(text) <= LONGEST_LABEL and not re.search(r"\d\d", text)) > MOST
        )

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
                return self._share(name, lambda text: parse_number(text) is not None) >= HALF
            case "time":
                return self._share(name, is_time) >= HALF
            case "clock":
                return self._share(name, is_clock) >= HALF
            case "flag":
                return self._share(name, is_flag) == 1
            case "outcome":
                return self._share(name, lambda text: side_says("yes", text) or side_says("no", text)) > MOST
            case "side":
                return self._share(name, sign_of) > 0
            case "state":
                return self._share(name, says_what_happened) > 0 and self._share(name, "unknown".__eq__) < 1
            case _ if role in ("id", "venue") and self._share(name, _is_listed_market) > MOST:
                return False
            case "id" if role in ("fill_id", "order_id", "transaction", "id"):
                return self._share(name, lambda text: re.search(r"\d", text) or not _is_label(text)) > HALF
            case _:
                return self._share(name, lambda text: text.lower() in ("true", "false")) < 1

    def _is_product(self, factor: str, result: str) -> bool:
        if not self.has("price"):
            return False
        rows = zip(self.numbers(factor), self.numbers(self.roles["price"][0]), self.numbers(result), strict=True)
        close = [
            abs(abs(a * price / b) - 1) < FEE_MARGIN for a, price, b in rows if a and price and b and abs(a) != abs(b)
        ]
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
    return 2 < len(text) <= LONGEST_SIDE and bool(sign_of(text)) and not side_says("leg", text)


def _is_bare_date(text: str) -> bool:
    """Whether a time is too short to hold a clock. Nine digits or more are seconds since 1970."""
    return len(text) <= len("20250131") or (len(text) <= len("31-Jan-2025") and not re.match(r"\d{9}", text))


def _is_listed_market(text: str) -> bool:
    return is_pair(text) and (underlying_of(text) != text or bool(re.match(f"(?:{words().markets.quotes})[-/_]", text)))


def _is_label(text: str) -> bool:
    return text.lower() != "unknown" and (
        is_flag(text) or says_what_happened(text) or (len(text) > 2 and bool(sign_of(text)))
    )


def says_what_happened(text: str) -> bool:
    return state_of(text) != "none" or is_execution(text) or is_position_word(text)
