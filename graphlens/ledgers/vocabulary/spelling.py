"""Numbers and times as people and exports spell them, one value at a time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal

DATE_ORDERS = ("day-first", "month-first", "year-first")
#: Amounts are kept exactly, with this many digits before and after the point.
WHOLE_DIGITS, DECIMALS = 20, 18
EPOCH = datetime(1970, 1, 1)

_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−–])?\s?(?:[A-Z]{0,2}[$€£¥₹₿₩]|[A-Z]{3,4}\s)?\s?(?P<inner>[-−])?"
    r"(?P<digits>\d{1,3}(?:['’\s]\d{3})+(?:[.,]\d+)?|[\d.,]*\d\.?)(?P<power>[eE][-+]?\d{1,3}(?![A-Za-z\d]))?"
    r"\s?(?:[$€£¥₹₿₩¢]|[^\W\d_]{1,12}\d?\.?)?(?P<after>-)?\)?"
)
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d{1,2})[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?P<half>[ap]\.?m\b\.?)?\s*(?:z|utc|gmt)?\s*(?P<zone>[-+]\d\d?(?::?\d\d)?\b)?"
)
_PACKED_CLOCK = re.compile(r"^(\d{4}-?\d\d-?\d\d)[;t _-]?(\d\d)(\d\d)(\d\d)(?=$|[.z])")
_NUMERIC_DATE = re.compile(r"(?<!\d)(\d{1,4})([-/.])\s?(\d\d?)\2\s?(\d{4}|\d\d?)(?!\d)|^(\d{4})(\d\d)(\d\d)(?!\d)")
_MONTHS = ("jan", "f[eé][bv]", "m[aä]r|mrt", "a[pvb]r", "ma[yi]|mei", "jun|juin", "jul|juil", "aug|ao[uû]|ago")
_MONTH = re.compile("|".join(rf"(?<![a-z])({name})" for name in (*_MONTHS, "sep", "o[ck]t", "nov", "d[eéi][cz]")))
#: Longer text is no number, and would be slow to match.
LONGEST_NUMBER = 100


def mark_shown(text: str) -> str:
    """The decimal mark that a number shows, "?" where it could also group thousands, or nothing."""
    found = _NUMBER.fullmatch(text)
    digits = found["digits"] if found else ""
    marks = re.findall(r"[.,]", digits)
    if not marks:
        return ""
    if _EITHER_MARK.fullmatch(digits):
        return "?"
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def usual_mark(values: Iterable[str]) -> str:
    marks = Counter(mark for mark in map(mark_shown, values) if mark in (".", ","))
    return max(sorted(marks), key=marks.__getitem__, default="")


def parse_number(text: str, mark: str = ".") -> Decimal | None:
    """`-€1,234.50`, `(3)` or `0.18SOL` as a number. `mark` decides only where the text could go either way."""
    found = _NUMBER.fullmatch(text) if len(text) < LONGEST_NUMBER else None
    if not found:
        return None
    shown = mark_shown(text)
    whole, _, fraction = found["digits"].partition(shown if shown in (".", ",") else mark)
    if not re.fullmatch(r"\d*|\d{1,3}(?:\D\d{2,3})*\D\d{3}", whole) or not (fraction or "0").isdecimal():
        return None
    negative = found["open"] or found["inner"] or found["after"] or found["sign"] not in (None, "+")
    plain = re.sub(r"\D", "", whole)
    return Decimal(f"{'-' if negative else ''}0{plain}.{fraction}0{found['power'] or ''}")


def needs_date_order(text: str) -> bool:
    found = _NUMERIC_DATE.search(text)
    return bool(found and found[1] and len(found[1]) < 3)


def is_clock(text: str) -> bool:
    return _CLOCK.fullmatch(text.lower()) is not None


def is_time(text: str) -> bool:
    return any(parse_time(text, order) is not None for order in DATE_ORDERS)


def parse_time(text: str, order: str) -> int | None:
    """Microseconds since 1970 in UTC. A time with no zone is taken as it stands."""
    text = _PACKED_CLOCK.sub(r"\1 \2:\3:\4", text[:80].lower()) if not re.fullmatch(r"1\d{13}", text) else text
    if re.fullmatch(r"\d+(?:[.,]\d+)?(?:e\+?\d\d?)?", text) and not re.fullmatch(r"(?:19|20)\d{6}", text):
        return _from_count(Decimal(text.replace(",", ".")))
    clock = _CLOCK.search(text)
    date = _date(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text, order)
    if date is None:
        return None
    year, month, day = date
    try:
        # A year of two digits is one of 1970 to 2069.
        moment = datetime(year if year > 99 else year + (2000 if year < 70 else 1900), month, day)
        return (moment + (_since_midnight(clock) if clock else timedelta()) - EPOCH) // timedelta(microseconds=1)
    except (ValueError, OverflowError):
        return None


def _from_count(count: Decimal) -> int | None:
    if 36_526 <= count < 60_000:  # a spreadsheet's days
        return round((count - 25_569) * 86_400) * 1_000_000
    for power in (6, 3, 0, -3):
        if 5 * 10**14 <= count.scaleb(power) < 5 * 10**15:
            return int(count.scaleb(power))
    return None


def _date(text: str, order: str) -> tuple[int, int, int] | None:
    if found := _NUMERIC_DATE.search(text):
        if found[5]:
            return int(found[5]), int(found[6]), int(found[7])
        first, second, third = int(found[1]), int(found[3]), int(found[4])
        if len(found[1]) == 4 or order == "year-first":
            return (first, second, third) if len(found[4]) < 3 and (len(found[1]) == 4 or len(found[0]) == 8) else None
        if len(found[4]) < 2:
            return None
        return (third, second, first) if order == "day-first" else (third, first, second)
    month, numbers = _MONTH.search(text), re.findall(r"\d+", text)
    if not month or len(numbers) != 2 or max(map(len, numbers)) not in (2, 4):
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return int(year), month.lastindex or 0, int(day)


def _since_midnight(clock: re.Match[str]) -> timedelta:
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(clock[0])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].startswith("p") else 0)
    if zone := clock["zone"]:
        digits = zone[1:].replace(":", "")
        ahead = int(digits) * 60 if len(digits) < 3 else int(digits[:-2]) * 60 + int(digits[-2:])
        minute -= ahead if zone[0] == "+" else -ahead
    micros = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=micros)


def plain(number: Decimal | float, beside: float = 0) -> Decimal:
    """Without trailing zeros. A float keeps twelve digits, counted from the larger of itself and what it is beside."""
    if not isinstance(number, Decimal):
        number = Decimal(repr(round(number, 11 - Decimal(max(abs(number), abs(beside))).adjusted())))
    text = f"{number:f}" if number else "0"
    return Decimal(text.rstrip("0").rstrip(".") if "." in text else text)
