"""Masking what looks like a key or a secret, before it reaches a report."""

from __future__ import annotations

import re
from functools import lru_cache

from graphlens.project.literals import secret_literals

MASK = "[masked]"

_SECRET_NAME = (
    r"(?:secret|passw(?:or)?d|pass_?phrase|\bpwd|mnemonic|seed[_ -]?phrase|credentials?|authorization"
    r"|(?:api|access|private|priv|secret|signing|signer|wallet|auth|app|encryption|master)[_ -]?key"
    r"|(?:api|access|auth|bot|bearer|refresh|session|secret|telegram|slack|discord|github)[_ -]?token)"
    r"(?:[_-]?(?:id|hex|b58|base64|value|\d+))?"
)
_IS_SECRET = re.compile(
    rf"(?:{_SECRET_NAME}|(?<![a-z])(?:auth|pass|pw|pk|sk|seed|jwt|cookie|creds)|(?-i:[a-z]Auth))$", re.IGNORECASE
)
_ASSIGNED = (
    rf"{_SECRET_NAME}[\"'`*\]]{{0,3}}\s{{0,8}}(?::\s?[\w\[\]| ]{{1,24}}=|[:=,|]|\|\||\?\?|\)?\s?or\b)[\s*]{{0,8}}"
)
#: What may follow the opening quote and be no secret: a template, the next key, or the next name in a list.
_NO_VALUE = r"(?:\w+ )?\$?\{|[a-z_-]+\1\s*:|(?<=,\s.)[a-z_]+\1|(?<=,.)[a-z_]+\1"
#: In each pattern the last group is the secret.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A quoted value of a telling name.
        rf"{_ASSIGNED}[bfr]?([\"'`])(?!{_NO_VALUE})((?:(?!\1).){{4,}})",
        # A bare one, as in an .env file or YAML. A digit tells it from a variable.
        rf"{_ASSIGNED}((?=[\w+/=@!#%^*~-]{{0,64}}\d)[\w+/=@!#%^*~-]{{6,}})(?![\w.(\[])",
        r"\b(?:Bearer|Basic) ((?=[\w.+/=-]{0,64}[\d=])[\w.+/=-]{12,})",
        r"://[^\s/:@]{0,64}:(?!\$?\{)([^\s/@]{1,256})@",
        r"[?&](?:key|token|sig|signature|auth)=([\w.%-]{8,})",
        r"/(?:webhooks?|services)/([\w/-]{24,})",
        r"-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----(.+)",
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"\b(?:[sr]k[_-](?:live|test|proj|ant)[_-]|sk-|whsec_|gh[pousr]_|github_pat_|xox[a-z]-|(?-i:AKIA|AIza))([\w-]{16,})",
        r"(?<!\d)\d{8,10}:([\w-]{35})\b",
        r"\[\s*((?:\d{1,3}\s*,\s*){31,}\d{1,3})",  # a key pair as bytes
        r"[\"'`]((?-i:[a-z]{3,8} ){11}(?:(?-i:[a-z]{3,8} ){12})?(?-i:[a-z]{3,8}))[\"'`]",  # a wallet's words
    )
]
#: The body of a key in PEM, and a bare value on the line below its name, as YAML allows.
_BLOCK_VALUE = re.compile(
    r"(PRIVATE KEY-----\n)(?:[ \t]*[\w+/=]+\n)+"
    r"|^([ \t]*[\w.-]{0,40}(?i:secret|password|passphrase|key|token): *[>|]?-?\n)[ \t]+[^\s:(]+$",
    re.MULTILINE,
)
_LONG_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{32,}={0,2}")
_HEX_KEY = re.compile(r"(?<![0-9A-Za-z])(0x[0-9a-fA-F]{4}|(?=\d*[a-fA-F])[0-9a-fA-F]{4})[0-9a-fA-F]{60,}")
_CHANGE_OF_KIND = re.compile(r"[a-z][A-Z0-9]|[A-Z]\d|\d[A-Za-z]")
_ADDRESS_OR_ID = re.compile(r"(?:0x)?[0-9a-fA-F-]+")
#: Longer text is a sentence or a value, and not the name of a secret.
LONGEST_NAME = 80


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return len(name) < LONGEST_NAME and bool(_IS_SECRET.search(name.strip()))


def mask_literals(text: str) -> str:
    """Source of any number of lines, with each literal that holds a credential masked. Every line keeps its number."""
    pieces, end = [], 0
    for first, last in secret_literals(text, is_secret_name):
        pieces += [text[end:first], re.sub(r"\S.*", MASK, text[first:last])]
        end = last
    return _BLOCK_VALUE.sub(_without_lines, "".join([*pieces, text[end:]]))


def _without_lines(match: re.Match[str]) -> str:
    head = match[1] or match[2]
    return head + re.sub(r"\S.*", MASK, match[0][len(head) :])


@lru_cache(maxsize=1 << 16)
def mask(text: str) -> str:
    """The text with its secrets masked. A long token that may be only an id keeps its first four characters."""
    # In a sentence of ours, backticks quote code and are no literal.
    text = "`".join(map(mask_literals, text.split("`")))
    for pattern in _PATTERNS:
        text = pattern.sub(_without_last_group, text)
    return _LONG_TOKEN.sub(_mask_if_random, _HEX_KEY.sub(rf"\1{MASK}", text))


def _without_last_group(match: re.Match[str]) -> str:
    start, end = match.span(match.re.groups)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _mask_if_random(match: re.Match[str]) -> str:
    """Names and paths are made of words; a key changes between cases and digits every few characters."""
    token = match[0]
    random = len(_CHANGE_OF_KIND.findall(token)) * 5 > len(token) and not _ADDRESS_OR_ID.fullmatch(token)
    return token[:4] + MASK if random else token
