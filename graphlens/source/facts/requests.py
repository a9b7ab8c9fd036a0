"""What an effect asks for: which side, how much, whether it can rest, and under which key."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from graphlens.source.flow.events import Event, Outside
from graphlens.source.flow.values import (
    Cell,
    Mark,
    Obj,
    Opaque,
    Sources,
    Value,
    computed,
    deep_sources,
    is_data,
    is_null,
    links,
    parts,
    word_of,
    words_of,
)
from graphlens.source.models.names import plain
from graphlens.source.words import kinds, means, quantity_of, split

_SIDES = {"buy": "buy", "bid": "buy", "long": "buy", "true": "buy", "sell": "sell", "ask": "sell", "false": "sell"}
_TRANSPORT = ("headers", "timeout", "signal", "auth", "signature")
_WHOLES = ("", "options", "order", "body", "params", "json", "data")


class Request:
    def __init__(self, call: Outside) -> None:
        self.call = call
        self.fixed = call.operation.fixed

    def values(self, kind: str) -> list[Value]:
        return [value for name, value in self.call.fields if means(name, kind) and not is_null(value)]

    def _under(self, *names: str) -> list[Value]:
        return [part for name, value in self.call.fields if name in names for _, part in parts(value)]

    @cached_property
    def side(self) -> str:
        """buy, sell, or nothing where it is not known or can be either."""
        for value in self.values("request.side"):
            words = (str(atom) if isinstance(atom, bool) else word_of(atom) for atom in value.atoms)
            sides = {_SIDES.get(word.lower(), "") for word in words}
            if len(sides) == 1 and "" not in sides:
                return self.fixed.get("side", sides.pop())
        return self.fixed.get("side", "")

    @cached_property
    def reduces(self) -> bool:
        return "closes" in self.fixed or any(
            value.atoms in ((True,), ("true",)) for value in self.values("request.closes")
        )

    @property
    def amends(self) -> bool:
        return means(self.call.label, "request.amends")

    def is_exit(self, through: Iterable[Event] = ()) -> bool:
        """Whether it closes or reduces a position, as far as its fields and its callers' names tell."""
        names = [event.frame.routine.name for event in (*through, self.call)]
        named = [name for name in names if means(name, "request.exit", "request.entry")]
        if self.reduces or (named and _names_an_exit(named[-1])):
            return True
        if named and means(split(named[-1])[0], "request.opens") and not means(named[-1], "request.exit"):
            return False
        return self.side == "sell" and not any(means(name, "request.short") for name in names)

    @cached_property
    def _terms(self) -> frozenset[str]:
        """The kinds of its type and its time in force."""
        given = [word for value in self.values("request.type") for word in words_of(value)]
        built = (atom for _, value in self.call.fields[:3] for atom in value.atoms if isinstance(atom, Opaque))
        given += [atom.name for atom in built if atom.arguments and quantity_of(atom.name) == "order"]
        words = [*given, self.fixed.get("type", ""), self.fixed.get("timeInForce", "")]
        return frozenset().union(*map(kinds, words))

    @cached_property
    def is_immediate(self) -> bool:
        """Whether nothing of it is left resting."""
        is_market = "request.market" in self._terms and "request.rests" not in self._terms
        return is_market or not self._terms.isdisjoint(("request.whole", "request.partial"))

    @cached_property
    def may_stay_unfilled(self) -> bool:
        """Whether it can be accepted and yet not fill, or fill only in part. A plain market order is taken to fill."""
        if self.call.kind != "submit" or "request.whole" in self._terms:
            return False
        if "request.partial" in self._terms:
            return "timeInForce" not in self.fixed
        if "request.market" in self._terms:  # with a price it is a limit order in all but name
            return any(
                means(name, "request.price") and name != "price" and not means(name, "request.protective")
                for name, value in self.call.fields
                if not is_null(value)
            )
        return bool(self.values("request.price")) or "request.rests" in self._terms

    @property
    def is_meant_to_rest(self) -> bool:
        return self.may_stay_unfilled and not self.is_immediate and "request.market" not in self._terms

    @cached_property
    def size(self) -> Sources:
        return computed(*self.values("request.size")).sources

    @cached_property
    def sources(self) -> Sources:
        return computed(*(value for _, value in self.call.fields)).sources

    @cached_property
    def subjects(self) -> Sources:
        """What it was built from, apart from the program's own wiring. A receipt is about what was sent."""
        sent = {each.call for each in self.sources if isinstance(each, Opaque) and each.call and each.call.is_effect}
        inherited = (Request(call).subjects for call in sent if self.call.kind == "confirm")
        transport = self._under(*_TRANSPORT)
        own = computed(
            *(
                value
                for _, value in self.call.fields
                if not any(value.atoms == each.atoms and each.sources <= value.sources for each in transport)
            )
        )
        return frozenset(filter(is_subject, own.sources)).union(*inherited)

    @cached_property
    def keys(self) -> list[Sources]:
        """What each value that would make a resend harmless depends on."""
        names = {plain(key.rpartition(".")[2]) for key in self.call.operation.keys}
        aside = [value.sources for value in self._under("metadata")]
        found: dict[str, Sources] = {}
        for name, value in self.call.fields if names else ():
            if (
                (plain(name) in names or means(name, "request.key"))
                and not is_null(value)
                and value.sources not in aside
            ):
                found.setdefault(name, _given_key(value) or deep_sources(value))
        named = (cell for cell in self.sources if type(cell) is Cell and plain(cell.name) in names)
        signed = sorted(named, key=lambda cell: cell.rank)
        is_hidden = not found and not aside  # in a query that was encoded and signed
        return [deep_sources(cell.value) for cell in signed if cell.value] if is_hidden else list(found.values())

    @cached_property
    def is_partly_unseen(self) -> bool:
        """Whether a whole part of it comes from somewhere unknown, and could hold a key."""
        return any(
            name in _WHOLES and all(isinstance(atom, Opaque) and atom.root == "unknown" for atom in value.atoms)
            for name, value in self.call.fields
        )


def _names_an_exit(name: str) -> bool:
    """`close_long` and `buy_to_close` do. `buy_or_sell` and `open_with_stop_loss` do not."""
    words = split(name)
    if means(words[0], "request.exit") and not means(words[0], "request.opens"):
        return True
    is_to = words[-2:-1] == ("to",) and means(words[-1], "request.exit") and not means(words[-1], "request.opens")
    return is_to or not means(name, "request.entry")


def _given_key(key: Value) -> Sources:
    """In `key or new_key()`, a record's own number that was passed as the key is there. A key's field may not be."""
    fields = (atom for atom in key.atoms if isinstance(atom, Opaque) and isinstance(atom.owner, Opaque))
    given = frozenset(field for field in fields if field.root == "unknown" and not means(field.name, "request.key"))
    return given if len(key.atoms) == 2 and all(isinstance(atom, Opaque) for atom in key.atoms) else frozenset()


def is_subject(source: Cell | Mark) -> bool:
    if isinstance(source, Opaque):
        return source.root != "package"
    if isinstance(source, Cell):
        return source.value is None or not any(links(atom) for atom in source.value.atoms)
    return source.kind == "pass"


def records_in(sources: Sources) -> set[Obj | Opaque]:
    """The records whose fields something was built from."""
    owners = (source.owner for source in sources if isinstance(source, Cell))
    return {owner for owner in owners if owner is not None and is_data(owner)}
