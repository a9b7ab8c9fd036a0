"""The state that claims to reflect the outside world, and the writes to it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from graphlens.source.facts.claims import quantity_fed, quantity_named, what_it_says
from graphlens.source.facts.places import holders, home_of, in_table, lasts, names_of
from graphlens.source.facts.program import ACCOUNT, Program, guard_sources, replies_in
from graphlens.source.flow.events import Event, Visit, Write
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import ELEMENT, Cell, Obj, Opaque, Site, Sources, deep_sources
from graphlens.source.models import EFFECTS
from graphlens.source.words import means


@dataclass(eq=False)
class Mirror:
    #: The variable, field or table that holds it.
    home: Cell
    name: str
    quantity: str
    site: Site


class Claim(NamedTuple):
    #: gone, booked, adjusted, halt, or a status: cancelled, rejected, filled, resting, doubt.
    says: str
    #: What the written field models, where that can be told.
    quantity: str
    mirror: Mirror
    #: The target as it is written.
    target: str


class Mirrors:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._claims: dict[object, Claim | None] = {}
        self._names: dict[tuple[Cell, tuple[str, ...]], tuple[str, str] | None] = {}
        self._mirrors: dict[Cell, Mirror] = {}
        self._cells: dict[Mirror, frozenset[Cell]] = {}

    def claim(self, event: Event) -> Claim | None:
        """What an event claims, if it is a write that claims anything."""
        if not isinstance(event, Write):
            return None
        known = event.frame.made if event.frame.scratch else self._claims  # a walk's are freed with it
        if event not in known:
            known[event] = self._claim(event)
        claim: Claim | None = known[event]
        return claim

    def _claim(self, write: Write) -> Claim | None:
        key = write.cell, write.path
        if key not in self._names:
            self._names[key] = self._field_and_quantity(write)
        named = self._names[key]
        says = what_it_says(write, *named) if named else ""
        if not (named and says and lasts(write)):
            return None
        return Claim(says, named[1], self._mirror(write, named[1]), ".".join(write.path[-2:]) or named[0])

    def _field_and_quantity(self, write: Write) -> tuple[str, str] | None:
        kept = names_of(write.cell)
        own = write.path[-1:] if write.cell.name == ELEMENT and not in_table(write.cell) else ()
        names = list(dict.fromkeys([*own, *kept[:1], *reversed(write.path), *kept]))
        if declared := self._declared(write.cell, names):
            return declared, declared
        owner = write.cell.owner
        around = [*names[1:], owner.name if isinstance(owner, Obj) else ""]
        if (component := write.site.routine.owner) and means(component.name, "state.messenger"):
            return None
        if not names or FILES in write.path or any(means(name, "state.aside") for name in around):
            return None
        fed = (quantity_fed(each) for each in self._program.writes.get(write.cell, ())[:8])
        named = quantity_named(names)
        # A book may be the venue's or the program's own, and what it is fed with tells which.
        return names[0], named if named not in ("", "book") else next(filter(None, fed), named)

    def _declared(self, cell: Cell, names: list[str]) -> str:
        declared = self._program.machine.models.mirrors
        owners = [each.owner.name for each in holders(cell) if isinstance(each.owner, Obj)] if declared else []
        known = (*(f"{owner}.{name}" for owner in owners for name in names), *names)
        return next((declared[name] for name in known if name in declared), "")

    def _mirror(self, write: Write, quantity: str) -> Mirror:
        home = home_of(write.cell, "".join(write.path[:1]))
        if home not in self._mirrors:
            names = names_of(home) or list(write.path[-1:]) or ["state"]
            is_field = isinstance(home.owner, Obj) and home.owner.kind == "instance"
            outer = home.owner.name if home.owner and is_field else "".join(names[1:2])
            site = home.site if home.site and not isinstance(home, Opaque) else write.site
            quantity = self._declared(home, names) or quantity_named(names) or quantity
            self._mirrors[home] = Mirror(home, ".".join(filter(None, (outer, names[0]))), quantity, site)
        return self._mirrors[home]

    @cached_property
    def writes(self) -> dict[Mirror, list[tuple[Write, Claim]]]:
        """The survey's writes to each mirror."""
        found: dict[Mirror, list[tuple[Write, Claim]]] = {}
        for write in self._program.survey.events(Write):
            if claim := self.claim(write):
                found.setdefault(claim.mirror, []).append((write, claim))
        return found

    def claims(self, *quantities: str) -> list[tuple[Write, Claim]]:
        return [each for writes in self.writes.values() for each in writes if each[1].quantity in quantities]

    def cells(self, mirror: Mirror) -> frozenset[Cell]:
        """The cells that something depends on if it reads the mirror."""
        if mirror not in self._cells:
            self._cells[mirror] = frozenset((mirror.home, *(write.cell for write, _ in self.writes.get(mirror, ()))))
        return self._cells[mirror]

    def from_venue(self, write: Write) -> bool:
        """Whether a write sets its mirror from a read of the account."""
        nearest = (Visit(write, path.through[-2:]) for path in self._program.paths(write)[:4])
        sources = written_sources(write).union(*map(guard_sources, nearest))
        return write.how != "add" and bool(replies_in(sources, *ACCOUNT))

    @cached_property
    def repairs(self) -> dict[Mirror, Write]:
        """For each mirror that a recurring read brings back into line, a write that does it."""
        return {
            mirror: write
            for mirror, writes in self.writes.items()
            for write, _ in reversed(writes[:60] if mirror.quantity else [])
            if self._program.recurs(write) and self._is_sync(write, mirror)
        }

    def _is_sync(self, write: Write, mirror: Mirror) -> bool:
        """Only the whole list can show an order that the mirror has lost, or one that it wrongly keeps."""
        subjects = {"order": ("orders",), "position": ("position", "balance")}.get(mirror.quantity, ("balance",))
        nearest = (Visit(write, path.through[-2:]) for path in self._program.paths(write)[:4])
        read = replies_in(written_sources(write).union(*map(guard_sources, nearest)), *subjects)
        return write.how != "add" and bool(read) and write.frame.does.isdisjoint(EFFECTS)


def written_sources(write: Write) -> Sources:
    return deep_sources(write.value) | write.address.sources
