"""What an effect asks for: which side, how much, whether it can rest, and under which key."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from graphlens.source.flow.events import Event, Outside, Visit
from graphlens.source.flow.values import (
    Cell,
    Obj,
    Opaque,
    Sources,
    Value,
    computed,
    deep_sources,
    is_null,
    links,
    parts,
    words_of,
)
from graphlens.source.models.names import plain
from graphlens.source.words import means, split


class Request:
    def __init__(self, call: Outside) -> None:
        self.call = call
        self.fixed = call.operation.fixed

    def values(self, kind: str) -> list[Value]:
        return [value for name, value in self.call.fields if means(name, kind) and not is_null(value)]

    def _words(self, kind: str) -> set[str]:
        return {part for value in self.values(kind) for word in words_of(value) for part in split(word)}

    @cached_property
    def side(self) -> str:
        """buy, sell, or nothing where it is not known or can be either."""
        if "side" in self.fixed:
            return self.fixed["side"]
        sides = set()
        for value in self.values("request.side"):
            for atom, words in ((atom, words_of(Value((atom,)))) for atom in value.atoms):
                word = "buy" if atom is True else "sell" if atom is False else " ".join(words).lower()
                sides.add("buy" if word in ("buy", "bid", "long") else "sell" if word in ("sell", "ask") else word)
        definite = sides & {"buy", "sell"}
        return definite.pop() if len(definite) == 1 and (len(sides) == 1 or "" not in sides or len(self.values("request.side")) > 1) else ""

    @cached_property
    def reduces(self) -> bool:
        flags = self.values("request.closes")
        return "closes" in self.fixed or any(value.atoms == (True,) or words_of(value) == ["true"] for value in flags)

    def is_exit(self, through: Iterable[Event] = ()) -> bool:
        """Whether it closes or reduces a position, as far as its fields and its callers' names tell."""
        if self.reduces:
            return True
        names = [event.frame.routine.name for event in (*through, self.call)]
        named = [name for name in names if means(name, "request.exit", "request.entry")]
        if named and not means(named[-1], "request.entry"):
            return True
        return self.side == "sell" and not any(means(name, "request.short") for name in names)

    @cached_property
    def _terms(self) -> set[str]:
        fixed = (self.fixed.get(name, "") for name in ("type", "timeInForce"))
        return self._words("request.type") | {part for word in fixed for part in split(word)}

    @cached_property
    def is_immediate(self) -> bool:
        """Whether nothing of it is left resting."""
        return "market" in self._terms or any(means(term, "request.whole", "request.partial") for term in self._terms) or self._kills

    @property
    def _kills(self) -> bool:
        return {"kill"} <= self._terms or {"immediate", "cancel"} <= self._terms

    @cached_property
    def may_stay_unfilled(self) -> bool:
        """Whether it can be accepted and yet not fill, or fill only in part."""
        if self.call.kind != "submit" or self.call.operation.resting is None and not self.call.guessed:
            return False
        if any(means(term, "request.whole") for term in self._terms) or {"or", "kill"} <= self._terms:
            return False
        if any(means(term, "request.partial") for term in self._terms) or {"immediate", "cancel"} <= self._terms:
            return "timeInForce" not in self.fixed or "limit" in self._terms
        if "market" in self._terms:
            return False
        return bool(self._terms & {"limit", "gtc", "gtd", "day", "post", "good", "alo"} or self.values("request.price"))

    @cached_property
    def size(self) -> Sources:
        return computed(*self.values("request.size")).sources

    @cached_property
    def sources(self) -> Sources:
        return computed(*(value for _, value in self.call.fields)).sources

    @cached_property
    def subjects(self) -> Sources:
        """What it was built from, apart from the program's own wiring."""
        settings = ("headers", "timeout", "signal", "auth")
        hidden = computed(*(part for name, value in self.call.fields if name in settings for _, part in parts(value)))
        return frozenset(source for source in self.sources - hidden.sources if is_subject(source))

    @cached_property
    def keys(self) -> list[Value]:
        """The values that would make a resend harmless."""
        names = {plain(key.rpartition(".")[2]) for key in self.call.operation.keys}
        ignored = [part for name, value in self.call.fields if name == "metadata" for _, part in parts(value)]
        signed = [value for name, value in self.call.fields if plain(name) in names and any(isinstance(atom, Opaque) and atom.arguments for atom in value.atoms)]
        return [value.tagged(deep_sources(value)) for value in signed[:1]] or [
            value
            for name, value in self.call.fields
            if names and name and (plain(name) in names or means(name, "request.key"))
            if not is_null(value) and not any(value.atoms == other.atoms for other in ignored if len(value.sources & other.sources) == len(value.sources))
        ]

    @cached_property
    def is_partly_unseen(self) -> bool:
        """Whether a whole part of it comes from somewhere unknown, and could hold a key."""
        return any(
            name in ("", "options", "order", "body", "params", "json", "data")
            and all(isinstance(atom, Opaque) and atom.root == "unknown" for atom in value.atoms)
            for name, value in self.call.fields
        )


def is_subject(source: object) -> bool:
    if isinstance(source, Opaque):
        return source.root != "package"
    if isinstance(source, Cell):
        return source.value is None or not any(links(atom) for atom in source.value.atoms)
    return getattr(source, "kind", "") == "pass"


def records_in(sources: Sources) -> set[Obj | Opaque]:
    """The records whose fields something was built from."""
    owners = (source.owner for source in sources if isinstance(source, Cell))
    return {owner for owner in owners if isinstance(owner, Opaque) or (owner is not None and owner.kind != "scope")}


def opens(request: Request, visit: Visit) -> bool:
    return request.call.kind == "submit" and not request.is_exit(visit.through)
