"""Which state claims to reflect the outside world, and what each write to it claims."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from graphlens.source.facts.program import ACCOUNT, Program, guard_sources, replies_in
from graphlens.source.flow import heap
from graphlens.source.flow.events import Frame, Visit, Write
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import (
    CONTAINERS,
    ELEMENT,
    KEY,
    UNKNOWN,
    Cell,
    Obj,
    Opaque,
    Site,
    Sources,
    Value,
    deep_sources,
    is_data,
    parts,
    word_of,
)
from graphlens.source.words import means, quantity_of, split, status_of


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
    #: What the written field models, where its names tell.
    quantity: str
    mirror: Mirror
    #: The target as it is written.
    target: str


def holders(cell: Cell) -> list[Cell]:
    """A cell, then the cell that holds its owner, and so on up to a variable or a component's field."""
    chain = [cell]
    while len(chain) < 8 and (outer := _holder(chain[-1])) and outer not in chain:
        chain.append(outer)
    return chain


def _holder(cell: Cell) -> Cell | None:
    owner = cell.owner
    if isinstance(cell, Opaque) and cell.holder:
        return cell.holder
    if isinstance(owner, Opaque):
        return owner
    if owner is None or owner.kind in ("scope", "class", "table") or (owner.kind == "instance" and not is_data(owner) and sum(bool(each.value) for each in owner.cells.values()) > 1):
        return None
    lasting = [each for each in owner.holders if not isinstance(each.owner, Obj) or heap.is_lasting(each.owner)]
    return min(lasting or owner.holders, key=_is_variable, default=None)


def _is_variable(cell: Cell) -> bool:
    return isinstance(cell.owner, Obj) and cell.owner.kind == "scope" and cell.owner.parent is not None


def names_of(cell: Cell) -> list[str]:
    """The names that a cell goes by, its own first."""
    names = []
    for each in holders(cell):
        names.append(each.name.partition("%")[0])
        if isinstance(each.owner, Obj) and (each.owner.kind == "table" or (each.owner.kind == "instance" and is_data(each.owner))):
            names.append(each.owner.name)
    return [name for name in dict.fromkeys(names) if name and name not in (ELEMENT, KEY) and not name.isdigit()]


class Mirrors:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._claims: dict[Write, Claim | None] = {}
        self.all: dict[Cell, Mirror] = {}

    def claim(self, write: Write) -> Claim | None:
        if write not in self._claims:
            self._claims[write] = self._claim(write) if _lasts(write) else None
        return self._claims[write]

    def _claim(self, write: Write) -> Claim | None:
        names = list(dict.fromkeys([*names_of(write.cell)[:1], *reversed(write.path), *names_of(write.cell)]))
        if write.cell.name == ELEMENT and write.path:
            names.insert(0, write.path[-1])
        if not names or FILES in names:
            return None
        quantity = self._declared(write.cell, names) or _quantity(names)
        says = _says(write, names[0], quantity)
        if not says:
            return None
        return Claim(says, quantity, self._mirror(write, quantity), ".".join(write.path[-2:]) or names[0])

    def _declared(self, cell: Cell, names: list[str]) -> str:
        declared = self._program.machine.models.mirrors
        if not declared:
            return ""
        owners = [each.owner.name for each in holders(cell) if isinstance(each.owner, Obj) and each.owner.name]
        known = (*(f"{owner}.{name}" for owner in owners for name in names), *names)
        return next((declared[name] for name in known if name in declared), "")

    def _mirror(self, write: Write, quantity: str) -> Mirror:
        chain = holders(write.cell)
        named = [cell for cell in chain if cell.name not in (ELEMENT, KEY)] or chain
        # One record of state holds several mirrors, but one collection of records is a single one.
        keyed = [position for position, cell in enumerate(chain[:-1]) if cell.name == ELEMENT]
        home = next((cell for cell in chain[keyed[-1] + 1 :] if cell in named), named[0]) if keyed else named[0]
        home = home.holder if isinstance(home, Opaque) and home.holder else home
        owner = home.owner
        if isinstance(owner, Obj) and owner.kind == "table":
            home, name = owner.cells.setdefault(ELEMENT, Cell(owner, ELEMENT, volatile=True)), owner.name
        else:
            outer = owner.name if isinstance(owner, Obj) and owner.kind == "instance" else "".join(names_of(home)[1:2])
            name = ".".join(filter(None, (outer, home.name.partition("%")[0] if home.name != ELEMENT else write.path[-1:] and write.path[-1])))
        if home not in self.all:
            site = home.site if home.site and not isinstance(home, Opaque) else write.site
            self.all[home] = Mirror(home, name or "state", _quantity(names_of(home)) or quantity, site)
        return self.all[home]

    @cached_property
    def writes(self) -> dict[Mirror, list[tuple[Write, Claim]]]:
        """The survey's writes to each mirror."""
        found: dict[Mirror, list[tuple[Write, Claim]]] = {}
        for write in self._program.survey.events(Write):
            if claim := self.claim(write):
                found.setdefault(claim.mirror, []).append((write, claim))
        return found

    def cells(self, mirror: Mirror) -> frozenset[Cell]:
        """The cells that something depends on if it reads the mirror."""
        return frozenset((mirror.home, *(write.cell for write, _ in self.writes.get(mirror, ()))))

    def from_venue(self, write: Write) -> bool:
        """Whether a write sets its mirror from a read of the account."""
        if write.how == "add":
            return False
        guards = frozenset().union(*(guard_sources(Visit(write, path.through[-2:])) for path in self._program.paths(write)[:4]))
        return bool(replies_in(deep_sources(write.value) | write.address.sources | guards, *ACCOUNT))

    @cached_property
    def repairs(self) -> dict[Mirror, Write]:
        """For each mirror that a recurring read brings back into line, a write that does it."""
        return {
            mirror: write
            for mirror, writes in self.writes.items()
            if mirror.quantity
            for write, _ in reversed(writes[:60])
            if self._program.recurs(write) and self.from_venue(write) and not _follows_effect(write)
        }


def _follows_effect(write: Write) -> bool:
    return not write.frame.does.isdisjoint(("submit", "transfer"))


def _lasts(write: Write) -> bool:
    owner = write.cell.owner
    if isinstance(owner, Opaque):
        top = holders(write.cell)[-1]
        return owner.root in ("unknown", "stored") and (not isinstance(top, Opaque) or top.arguments is None or top.root == "stored")
    if owner is None or heap.is_lasting(owner):
        return True
    frame = write.frame.resumes or write.frame
    if owner.frame is frame:  # a local that a loop keeps adding to
        loops = write.instruction.loops()
        return bool(loops) and owner.site.line < loops[-1].line and owner.kind != "list"
    return owner.frame is None or _is_above(owner.frame, frame) or (owner.kind == "record" and not _is_above(frame, owner.frame, 1))


def _is_above(upper: Frame, frame: Frame, depth: int = 5) -> bool:
    return any(call.frame is upper or (depth > 1 and _is_above(upper, call.frame, depth - 1)) for call in frame.callers[:8])


def _quantity(names: list[str]) -> str:
    """A field such as `size` or `status` models whatever its record does."""
    for position, name in enumerate(names[:5]):
        quantity = quantity_of(name)
        if quantity and not (position and quantity == "price"):
            return quantity
    return ""


def _says(write: Write, field: str, quantity: str) -> str:
    value = write.value
    statuses = {status_of(word_of(atom)) for atom in value.atoms}
    if write.how != "delete" and len(statuses) == 1 and "" not in statuses and not means(field, "state.incidental", "request.side", "request.type"):
        return {"good": "filled"}.get(status := statuses.pop(), status)
    if value.atoms in ((True,), (False,)):
        return _flag_says(write, field, quantity)
    if means(field, "reply.status") and write.how == "set" and all(isinstance(atom, str) for atom in value.atoms):
        return "halt" if any(means(atom, "state.halt") for atom in value.atoms) else "booked"
    if write.how != "delete" and means(field, "state.doubtful"):
        return "doubt"
    if is_incidental(field) or (means(field, "state.busy") and not quantity):
        return ""
    if write.how == "delete" or (write.how == "set" and (_is_nothing(value) or _is_filtered(write))):
        return "gone"
    if write.how == "add" or (write.how == "set" and UNKNOWN in value.atoms and write.cell in value.sources):
        return "adjusted"
    status = next((part for name, part in parts(value, depth=1) if means(name, "reply.status")), None)
    statuses = {status_of(word_of(atom)) for atom in status.atoms} if status else set()
    return statuses.pop() if len(statuses) == 1 and statuses <= {"doubt", "rejected", "cancelled"} else "booked"


def _flag_says(write: Write, field: str, quantity: str) -> str:
    raised = write.value.atoms == (True,)
    if means(field, "state.halt") and raised != means(field, "state.permits", "state.going"):
        return "halt"
    status = status_of(field)
    if status == "doubt" or means(field, "state.busy", "state.doubtful"):
        return "doubt" if raised else ""
    if raised:
        return status if status not in ("", "good") else "booked" if quantity_of(field) else ""
    return "gone" if quantity_of(field) or (quantity and status == "resting") else ""


def is_incidental(field: str) -> bool:
    """Bookkeeping, such as `orderCount`, `totalOrders` or `lastError`."""
    words = split(field) or ("",)
    if quantity_of(field):
        return means(words[-1], "state.incidental", "state.tallied") or means(words[0], "state.tally")
    return means(field, "state.incidental")


def _is_nothing(value: Value) -> bool:
    return all(
        atom in (None, 0, "")
        or (isinstance(atom, Obj) and atom.kind in CONTAINERS and (atom.items == () or not (atom.rest or _is_filled_in(atom))))
        for atom in value.atoms
    )


def _is_filled_in(obj: Obj) -> bool:
    """Whether it had content when it was made, rather than being given some later."""
    return any(cell.value and (obj.scratch or cell.site is None or cell.site.routine is obj.site.routine or obj.site.routine.module is None) for cell in obj.cells.values())


def _is_filtered(write: Write) -> bool:
    """`orders = orders.filter(...)`."""
    is_list = all(isinstance(atom, Obj) and atom.kind in ("list", "map") for atom in write.value.atoms)
    return is_list and write.cell in write.value.sources and any(getattr(source, "kind", "") in ("equal", "member") for source in write.value.sources)


def written_sources(write: Write) -> Sources:
    return deep_sources(write.value) | write.address.sources
