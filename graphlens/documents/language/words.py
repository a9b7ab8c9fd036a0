"""Cuts text into words and reduces each to a stem."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

NUMBER = "#"
#: Names in code are cut at their humps and underscores, so `OrderRouter` and `order router` are the same words.
_TOKEN = re.compile(
    r"(?:[Rr]e|[Dd]e|[Uu]n)-[a-z]{3,}|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+(?:n['’]t)?(?:['’]s\b)?|[^\W\d_]+"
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
    if word.endswith(("ies", "ied")) and len(word) > 4:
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
        self._compounds = {
            tuple(map(self.stem, compound.split())): self.stem(compound.replace(" ", "")) for compound in compounds
        }
        self._openers = {stems[0] for stems in self._compounds}

    def stem(self, word: str) -> str:
        if (known := self._stems.get(word)) is None:
            known = self._irregular.get(word) or _without_ending(word)
            known = known.replace("iz", "is").replace("yz", "ys") if len(known) > 5 else known
            if len(known) > 4 and known not in _KEEPS_ITS_E:
                known = known.removesuffix("e")
            if len(known) > 3 and known[-1] == known[-2]:
                known = known[:-1]
            self._stems[word] = known
        return known

    def words(self, text: str) -> list[Word]:
        words: list[Word] = []
        for token in _TOKEN.finditer(text):
            spelt = token[0]
            word = _SAME_MARK.get(spelt.replace("--", "-")) or spelt.lower().replace("’", "'").replace("-", "")
            word = word.removesuffix("'s")
            if word.endswith("n't") or word == "cannot":
                words.append(Word(verb := _CONTRACTED.get(word[:-3], word[:-3]), self.stem(verb), token.start()))
                word = "not"
            stem = NUMBER if word[:1].isdigit() else self.stem(word)
            words.append(Word(word, stem, token.start(), spelt[0].isupper()))
        return self._joined(words)

    def _joined(self, words: list[Word]) -> list[Word]:
        """Make one word of each compound, so that `rate limit` is neither a rate nor a limit."""
        joined = []
        index = 0
        while index < len(words):
            word, size = words[index], 1
            for length in (4, 3, 2) if word.stem in self._openers else ():
                parts = words[index : index + length]
                if stem := self._compounds.get(tuple(part.stem for part in parts)):
                    word, size = word._replace(text="".join(part.text for part in parts), stem=stem), len(parts)
                    break
            joined.append(word)
            index += size
        return joined
