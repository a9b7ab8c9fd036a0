"""Takes inline markup off text, and keeps its line breaks."""

from __future__ import annotations

import html
import re

_IMAGE = re.compile(r"!\[[^\[\]\n]{0,1000}\]\([^()\n]{0,500}\)")
_LINK = re.compile(r"\[([^\[\]]{1,200})\](?:\([^()\s]{0,500}\)|\[[\w -]{0,40}\])")
_TAG = re.compile(
    r"</?(?:a|b|i|u|p|em|strong|small|span|div|img|sub|sup|code|center|font|details|summary|h\d|li|ul|ol|t[dhr]|table"
    r"|size|color)\b[^<>\n]{0,300}>",
    re.IGNORECASE,
)
_BREAK = re.compile(r"<br\s*/?>|\\n", re.IGNORECASE)
_STRUCK = re.compile(r"~~[^~\n]{1,300}~~")
_EMPHASIS = re.compile(r"\*{1,3}(?=\S)|(?<=\S)\*{1,3}|`+|(?<!\w)_{1,2}([^\W_][^_]{0,300})(?<!\s)_{1,2}(?!\w)")
_ADDRESS = re.compile(r"https?://\S+")
_TERM = re.compile(r"\W{0,4}?(?:The )?(?:\*\*|__|`)+([^*`\n]{1,60}?)(?:\*\*|__|`)")
_PICTURES = re.compile("[\U0001f000-\U0001faff\u2600-\u2704\u2706-\u274b\u274d-\u2793\u2b50\ufe0f\u200d\u23e9-\u23ff]")
_SHOWS_IMAGE = re.compile(r"!\[|<img\b|image::", re.IGNORECASE)


def plain(text: str) -> str:
    text = _STRUCK.sub("", _LINK.sub(r"\1", _IMAGE.sub("", text)))
    text = _ADDRESS.sub("", _TAG.sub("", _BREAK.sub(" ", text)))
    return _PICTURES.sub("", _EMPHASIS.sub(r"\1", re.sub(r"&\w{2,6};", lambda name: html.unescape(name[0]), text)))


def label_lines(label: str) -> list[str]:
    """The lines of a diagram's label, as plain text."""
    parts = (plain(re.sub(r"\bfa:fa-[\w-]+|<\$\w+>|<&\w+>", "", part)) for part in _BREAK.split(label))
    return [line for part in parts if (line := " ".join(part.split()).strip("\"' "))]


def leading_term(text: str) -> str:
    """The words in bold or code type at the start of the text."""
    match = _TERM.match(text)
    return plain(match[1]).strip(" :.") if match else ""


def shows_image(text: str) -> bool:
    return bool(_SHOWS_IMAGE.search(text))
