"""Cuts text into words and reduces each to a stem."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

NUMBER = "#"
#: Names in code are cut at their humps and underscores, so `OrderRouter` and `order router` are the same words.
_TOKEN = re.compile(
    r"(?:[Rr]e|[Dd]e|[Uu]n)-[a-z]{3,}|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])"
    r"|[A-Z]?[a-z]+(?:(?<=n)['’]t\b|['’]s\b)?|[^\W\d_]+"
    r"|\d+(?:[.,]\d+)*|-+>|=>|[→⟶]|\+\+|(?<=\s)[-–](?=\s)|[.!?](?!\w)|[,;:|()—$%+↔❌✅]"
)
_SAME_MARK = {"->": "→", "=>": "→", "⟶": "→", "-": "—", "–": "—", "!": ".", "?": ".", "❌": "none", "✅": "yes"}
#: Without it, each would be another word.
_KEEPS_ITS_E = frozenset({"theme", "stale", "plane", "state", "suite"})
_CONTRACTED = {"ca": "can", "wo": "will", "sha": "shall"}
_SHORT_SYLLABLE = re.compile(r"[^aeiou]?[aeiou][^aeiouwxy]").fullmatch


class Word(NamedTuple):
    #: In lower case.
    text: str
    stem: str
    #: Where it starts in the text.
    offset: int
    capital: bool = False


def _without_ending(word: str) -> str:
    if word.endswith(("ies", "ied")) and len(word) > len("ties"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "shes", "tches")):
        return word[:-2]
    if word.endswith("s") and len(word) > 2 and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    for ending in ("ing", "ed"):
        base = word.removesuffix(ending)
        if base != word and len(base) > 1 and re.search("[aeiouy]", base) and not word.endswith("eed"):
            return base + "e" if _SHORT_SYLLABLE(base) else base
    return word


class Stemmer:
    """Gives every form of a word one stem, which need not be a word: `stored` and `stores` give `stor`."""

    def __init__(self, irregular: Mapping[str, str], compounds: Iterable[str]) -> None:
        self._irregular = irregular
        self._stems: dict[str, str] = {}
        self._spellings = lru_cache(maxsize=50_000)(self._read_spelling)
        #: By the stem of its first word, the longest first: the stems of each compound's words, and its own.
        self._compounds: dict[str, list[tuple[list[str], str]]] = {}
        for parts in sorted(map(str.split, compounds), key=len, reverse=True):
            stems = list(map(self.stem, parts))
            self._compounds.setdefault(stems[0], []).append((stems, self.stem("".join(parts))))

    def stem(self, word: str) -> str:
        if (known := self._stems.get(word)) is None:
            known = self._irregular.get(word) or _without_ending(word)
            # Short words are left as they are, so that "size" keeps its z and "note" does not become "not".
            known = known.replace("iz", "is").replace("yz", "ys") if len(known) > 5 else known
            if len(known) > 4 and known not in _KEEPS_ITS_E:
                known = known.removesuffix("e")
            if len(known) > 3 and known[-1] == known[-2]:
                known = known[:-1]
            self._stems[word] = known
        return known

    def words(self, text: str) -> list[Word]:
        words = [
            Word(word, stem, token.start(), capital)
            for token in _TOKEN.finditer(text)
            for word, stem, capital in self._spellings(token[0])
        ]
        return self._joined(words)

    def _read_spelling(self, spelt: str) -> list[tuple[str, str, bool]]:
        """The word that a token spells, or the two of a contraction."""
        word = _SAME_MARK.get(spelt.replace("--", "-")) or spelt.lower().replace("’", "'").replace("-", "")
        word = word.removesuffix("'s")
        parts = [_CONTRACTED.get(word[:-3], word[:-3]), "not"] if word.endswith("n't") or word == "cannot" else [word]
        return [(part, NUMBER if part[:1].isdigit() else self.stem(part), spelt[0].isupper()) for part in parts]

    def _joined(self, words: list[Word]) -> list[Word]:
        """Make one word of each compound, so that `rate limit` is neither a rate nor a limit."""
        stems = [word.stem for word in words]
        joined, index = [], 0
        while index < len(words):
            word, size = words[index], 1
            for parts, stem in self._compounds.get(word.stem, ()):
                if stems[index : index + len(parts)] == parts:
                    size = len(parts)
                    word = word._replace(text="".join(part.text for part in words[index : index + size]), stem=stem)
                    break
            joined.append(word)
            index += size
        return joined
