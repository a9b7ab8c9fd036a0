"""Makes one component of all the names that a thing goes by, and finds those names in sentences."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from graphlens.documents.language.lexicon import Span, lexicon
from graphlens.documents.language.words import NUMBER, Word
from graphlens.graph.store import Place

LONGEST_NAME = 6
_INSTANCE = re.compile(r"(.*[A-Za-z]{3})(?:[ _-]+#?(?:\d{1,2}|[A-DNn])|[1-9])")
_SOURCE_FILE = re.compile(
    r"(?:[\w.-]+/)*(?:([\w-]+)(?:\.(?:py|[jt]sx?|go|rs|java|kt|rb|exs?|cs|cpp)|/)|([\w-]+\.(?:json|db|sqlite3?)))"
)
#: What a component may be called where it is the only one of its kind.
_GENERIC_NAMES = {"DATABASE_PRODUCT": "database", "DEAD_LETTERS": "DLQ"}
CODE_NAME = re.compile(r"[A-Za-z]+[a-z][A-Z]\w*|[\w/.-]+[._]\w+")


@dataclass(slots=True, eq=False)
class Component:
    name: str
    place: Place
    aliases: list[str] = field(default_factory=list)
    stores: bool = False
    #: The numbered boxes that it stands for, as in Worker 1 and Worker 2.
    instances: set[str] = field(default_factory=set)
    #: The diagrams that show it. Two boxes of one diagram are two things, however alike their names.
    drawn_in: set[int] = field(default_factory=set)
    #: Named in passing only, which makes it worth showing only if something is said of it.
    is_incidental: bool = True
    files: set[str] = field(default_factory=set)
    #: The titles of the frames that it is drawn in.
    groups: list[str] = field(default_factory=list)

    def is_a(self, concept: str) -> bool:
        return concept in lexicon().concepts_in(self.name)

    @property
    def is_anybody(self) -> bool:
        """Whether it is only "the customer" or "the database": an end of flows, and no part with a name of its own."""
        return self.is_incidental and lexicon().is_all(self.name, "ACTOR")

    @property
    def is_check(self) -> bool:
        return names_a_check(self.name)

    @property
    def is_resource(self) -> bool:
        return self.stores or self.name.endswith(".json") or lexicon().ends_with(self.name, "STORAGE")


class Mention(NamedTuple):
    span: Span
    component: Component


def names_a_check(name: str) -> bool:
    return "GUARD" in lexicon().concepts_in(name) or (" " in name and lexicon().ends_with(name, "CHECK_NAME"))


def stems(name: str) -> list[str]:
    if file := _SOURCE_FILE.fullmatch(name):
        name = file[1] or file[2]
    words = lexicon().stemmer.words(name)
    return [word.text if word.stem == NUMBER else word.stem for word in words if word.text[0].isalnum()]


def key_of(name: str) -> str:
    return "".join(stems(name))


def _core(name: str) -> str:
    """The key of a name without the words that any component might end in."""
    words = name.split()
    endings = ("GENERIC_ROLE", "STORAGE") if words and lexicon().is_all(words[0], "PRODUCT") else ("GENERIC_ROLE",)
    while len(words) > 1 and any(lexicon().is_all(words[-1], ending) for ending in endings):
        words.pop()
    return key_of(" ".join(words))


def family_of(name: str) -> str:
    """`Worker 2` is one of the family `Worker`."""
    match = _INSTANCE.fullmatch(name)
    is_member = match and any(
        lexicon().ends_with(match[1], concept) for concept in ("ROLE", "OWNER", "PRODUCT", "PEER")
    )
    return match[1] if match and is_member else name


class Components:
    def __init__(self, aliases: Mapping[str, list[str]], excluded: Iterable[str]) -> None:
        self._by_key: dict[str, Component] = {}
        self._preferred = {key_of(other): name for name, others in aliases.items() for other in (name, *others)}
        self._given = aliases
        self._excluded = set(map(key_of, excluded))
        #: For each file, the keys of aliases and short names that mean one component there.
        self._local: dict[str, dict[str, Component]] = {}
        self._openers: set[str] = set()
        self._by_file: dict[str, list[Component]] = {}

    def all(self) -> list[Component]:
        return list(dict.fromkeys(self._by_key.values()))

    def in_file(self, file: str) -> list[Component]:
        """Those that a file names, once they are settled."""
        return self._by_file.get(file, [])

    def add(self, name: str, place: Place, aliases: Iterable[str] = ()) -> Component | None:
        preferred = self._preferred.get(key_of(name), name)
        key = key_of(preferred)
        if not key or key in self._excluded or key_of(name) in self._excluded:
            return None
        component = self._by_key.setdefault(key, Component(preferred, place, list(self._given.get(preferred, ()))))
        component.files.add(place.file)
        file = _SOURCE_FILE.fullmatch(name)
        self._name(component, [name, *aliases, *filter(None, [file and file[1]])])
        return component

    def _name(self, component: Component, names: Iterable[str]) -> None:
        known = {name.lower() for name in (component.name, *component.aliases)}
        component.aliases += [name for name in dict.fromkeys(names) if name.lower() not in known]

    def find(self, name: str, file: str) -> Component | None:
        for key in (key_of(name), key_of(family_of(name))):
            key = key_of(self._preferred[key]) if key in self._preferred else key
            if found := self._by_key.get(key) or self._local.get(file, {}).get(key):
                return found
        return None

    def settle(self) -> None:
        """Merge the names that stand for one thing, and index what is left."""
        self._merge_alike()
        self._merge_short()
        self._index()

    def _merge_alike(self) -> None:
        """Merge names that differ only in a word such as "service"."""
        alike: dict[tuple[str, bool], Component] = {}
        for component in self.all():
            first = alike.setdefault((_core(component.name), component.is_resource), component)
            is_free = key_of(component.name) not in self._preferred and first.drawn_in.isdisjoint(component.drawn_in)
            if first is not component and is_free:
                product = first.name.split()[0]
                is_many_sided = " " in first.name and " " in component.name and lexicon().is_all(product, "PRODUCT")
                self._merge(component, first)
                if is_many_sided and key_of(product) == _core(first.name):
                    first.name, first.aliases = product, list(dict.fromkeys([first.name, *first.aliases]))
                    self._by_key.setdefault(key_of(product), first)

    def _merge_short(self) -> None:
        """Merge each short name into the one longer name that it can stand for."""
        meanings = self._meanings()
        for short in sorted(self.all(), key=lambda each: len(each.name)):
            key = key_of(short.name)
            longer = (each for file in sorted(short.files) for each in meanings.get((file, key), ()))
            found = {self._by_key[key_of(each.name)] for each in longer} - {short}
            if len(found) == 1 and key not in self._preferred and self._by_key[key] is short:
                target = found.pop()
                if target.drawn_in.isdisjoint(short.drawn_in):
                    self._merge(short, target)

    def _index(self) -> None:
        self._local, self._by_file = {}, {}
        for (file, key), components in self._meanings().items():
            if len(components) == 1:
                self._local.setdefault(file, {})[key] = components[0]
        for component in self.all():
            for file in component.files:
                self._by_file.setdefault(file, []).append(component)
            names = (component.name, *component.aliases)
            self._openers.update(stem for name in names for stem in (*stems(name), key_of(name)))

    def _merge(self, short: Component, target: Component) -> None:
        other = short.name
        if short.drawn_in and (not target.drawn_in or short.place < target.place) and not short.instances:
            # The name in the first picture is the one that readers know.
            target.name, other, target.place = short.name, target.name, short.place
        target.aliases = [name for name in dict.fromkeys([other, *target.aliases]) if name != target.name]
        self._name(target, short.aliases)
        target.stores |= short.stores
        target.is_incidental &= short.is_incidental
        target.instances |= short.instances
        target.drawn_in |= short.drawn_in
        target.files |= short.files
        target.groups += short.groups
        for name in (short.name, *short.aliases):
            if self._by_key.get(key_of(name)) is short:
                self._by_key[key_of(name)] = target

    def _meanings(self) -> dict[tuple[str, str], list[Component]]:
        """For each file and key, the components that it may mean: by an alias or else by a part of the name."""
        by_alias: dict[tuple[str, str], list[Component]] = {}
        by_part: dict[tuple[str, str], list[Component]] = {}
        for component in self.all():
            words = component.name.split()
            ends = [words[-1], " ".join(words[1:])] if lexicon().ends_with(component.name, "ROLE") else []
            products = [word for word in words if lexicon().is_all(word, "PRODUCT") or word == "API"]
            parts = list(map(key_of, [*ends, *products] if len(words) > 1 else []))
            parts += (key_of(name) for concept, name in _GENERIC_NAMES.items() if component.is_a(concept))
            own = key_of(component.name)
            for index, keys in ((by_alias, [*map(key_of, component.aliases), _core(component.name)]), (by_part, parts)):
                for key in dict.fromkeys(keys).keys() - {own, ""}:
                    for file in component.files:
                        index.setdefault((file, key), []).append(component)
        return by_part | by_alias

    def mentions(self, words: list[Word], file: str) -> list[Mention]:
        """The names in a sentence, longest first."""
        found = []
        local = self._local.get(file, {})
        start = 0
        while start < len(words):
            end = start + 1
            if words[start].stem in self._openers:
                parts = [
                    word.text if word.stem == NUMBER else word.stem for word in words[start : start + LONGEST_NAME]
                ]
                for size in range(len(parts), 0, -1):
                    key = "".join(parts[:size])
                    component = self._by_key.get(key) or local.get(key)
                    if component and _refers(words, Span(start, start + size), component, file):
                        end = start + size
                        found.append(Mention(Span(start, end), component))
                        break
            start = end
        return found


def _refers(words: list[Word], span: Span, component: Component, file: str) -> bool:
    """Whether words that spell a name mean the component. One ordinary word needs a capital or an article."""
    first = words[span.start]
    if span.end - span.start > 1:
        return file in component.files or first.capital
    if file not in component.files:
        return first.capital and span.start > 0 and key_of(component.name) == first.stem
    follows_article = span.start > 0 and words[span.start - 1].text in ("the", "to", "from", "each", "by")
    if key_of(component.name) == first.stem:
        return first.capital or follows_article or first.stem not in lexicon().known
    if lexicon().is_all(first.text, "ROLE"):
        return (first.capital or follows_article) and not lexicon().is_all(first.text, "GENERIC_ROLE")
    return first.capital and (span.start > 0 or first.stem not in lexicon().known)
