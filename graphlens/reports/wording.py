"""Small phrases that every format shares."""

import re


def spaced(word: str) -> str:
    """`flowsTo` as `flows to`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", word).lower()


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 file`, `1,200 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"
