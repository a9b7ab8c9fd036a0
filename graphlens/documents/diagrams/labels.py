"""Splits the text of a box into its name, its other names and what is said of it."""

from __future__ import annotations

import re

from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.model import Box, Line, Remark, Sketch

_BRACKETS = re.compile(r"(.*?\S)\s*[(\[]([^()\[\]]*)[)\]]?\s*$")
_NAME_LIKE = re.compile(r"[A-Za-z][\w./&+ -]{1,32}")
_DECORATION = re.compile(
    r"^(?:container|component|service|module|(?:layer|stage|step|phase|terminal|service|process) \w): "
    r"| :\d{2,5}\b|\.{3}$",
    re.IGNORECASE,
)
_DASH = re.compile(r" (?:[-–—·]|--) ")
LONGEST_WRAP = 3
#: Bare text of more words than this is a remark, and no end of a wire.
LONGEST_STEP = 10
BULLETS = "-•*·◦▪►→✓"
#: Two lines with more words than this are a name and its description, and not one wrapped name.
LONGEST_WRAPPED = 4


def split_name(title: str) -> tuple[str, list[str]]:
    """`Order Router (order_router.py)` gives the name and, if they look like one, the words in brackets."""
    title = re.sub(r"^(?:\d{1,2}(?:\.\d{1,2})*(?:[.):]|\ufe0f?\u20e3)|L\d+(?::| ·))\s+", "", title.strip()).strip(" :")
    title = _DECORATION.sub("", title)
    name, *rest = _DASH.split(title, maxsplit=1)
    if rest and "(" not in name:
        return split_name(name)[0], rest if _NAME_LIKE.fullmatch(rest[0]) else []
    if match := _BRACKETS.fullmatch(title):
        return match[1], [match[2]] if _NAME_LIKE.fullmatch(match[2]) else []
    return title, []


def _wraps(first: str, second: str) -> bool:
    """Whether the second line goes on with the name that the first began."""
    second = _DECORATION.sub("", second)
    words = [*first.split(), *second.split()]
    if first.endswith(("-", "_", " /", "&")):
        return True
    if len(words) > LONGEST_WRAPPED or not re.fullmatch(r"[A-Za-z ]+", second) or not re.fullmatch(r"[\w /-]+", first):
        return False
    ends_in_role = lexicon().ends_with(second, "ROLE")
    is_one_more = " " not in second and second[0].isupper() and not lexicon().ends_with(first, "PRODUCT")
    if is_one_more and len(words) <= 3 and (ends_in_role or second.lower().endswith(("tion", "ment", "sion"))):
        is_complete = " " in first and lexicon().ends_with(first, "GENERIC_ROLE")
        return not is_complete and not lexicon().is_all(second, "PRODUCT")
    if lexicon().ends_with(first, "ROLE"):
        return len(words) == 2 and lexicon().ends_with(second, "GENERIC_ROLE")
    return (ends_in_role or (len(words) == 2 and second[0].isupper())) and not lexicon().ends_with(first, "PRODUCT")


def name_box(sketch: Sketch, key: str, lines: list[Line], *, narrow: bool = False, above_rule: int = 0) -> Box:
    """Name a box by its label. In a narrow box a name may run over three lines, but not past a rule."""
    box = sketch.box(key, lines[0].number)
    title, rest = lines[0].text, lines[1:]
    others: list[str] = []
    for line in lines[1 : min(above_rule or LONGEST_WRAP, LONGEST_WRAP)]:
        if not _wraps(title, line.text):
            break
        joined = title.removesuffix("-") + line.text if title[-1] in "-_" else f"{title} {line.text}"
        if not (narrow or title[-1] in "-_/&" or (len(joined.split()) == 2 and lexicon().ends_with(joined, "ROLE"))):
            others.append(joined)
            break
        title, rest, others = joined, rest[1:], [title, *others]
    box.name, aliases = split_name(title)
    if rest and _NAME_LIKE.fullmatch(second := rest[0].text.strip("()[]")) and len(second.split()) <= 3:
        aliases.append(second)
    box.aliases += [*others, *aliases]
    if "(" in title or len(title.split()) > 2:
        rest = [Line(lines[0].number, title), *rest]
    for number, text in rest:
        sketch.remarks.append(Remark(text.lstrip(BULLETS + " "), number, (key,)))
    return box


def name_bare(sketch: Sketch, key: str, line: Line) -> bool:
    """Give a box to text that has none drawn round it, unless it is a remark. Says whether it got one."""
    number, text = line
    bracketed = re.fullmatch(r"\[([^\]]+)\].*", text)
    title = bracketed[1] if bracketed else re.split(r": | [-–—#] ", text)[0]
    if not title.strip() or title[0] in "(" + BULLETS or len(split_name(title)[0].split()) > LONGEST_STEP:
        return False
    name_box(sketch, key, [Line(number, title)]).tentative = not bracketed
    if title != text and not bracketed:
        sketch.remarks.append(Remark(text, number, (key,)))
    return True
