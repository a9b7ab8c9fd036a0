"""What a write says of the outside world, to judge by its value and its names."""

from __future__ import annotations

from graphlens.source.flow.events import Write
from graphlens.source.flow.values import (
    CONTAINERS,
    ELEMENT,
    UNKNOWN,
    Obj,
    Opaque,
    Value,
    deep_sources,
    flag_of,
    is_null,
    marks,
    parts,
    word_of,
)
from graphlens.source.words import means, quantity_of, split, status_of


def quantity_named(names: list[str]) -> str:
    """A field such as `size` or `status` models whatever its record does."""
    if (
        names
        and split(names[0])[-1:] in (("bid",), ("ask",))
        and any(quantity_of(name) == "book" for name in names[1:])
    ):
        return "book"
    found = ((position, quantity_of(name)) for position, name in enumerate(names[:5]))
    return next((quantity for position, quantity in found if quantity and not (position and quantity == "price")), "")


def quantity_fed(write: Write) -> str:
    """What a cell with no telling name models, to judge by the part of a reply that it is fed."""
    for name, part in list(parts(write.value, depth=1))[1:]:
        is_of_submit = any(isinstance(atom, Opaque) and atom.call and atom.call.kind == "submit" for atom in part.atoms)
        if is_of_submit and means(name, "reply.id"):
            return "order"
    keys = (
        each for each in write.address.sources if isinstance(each, Opaque) and each.call and each.call.kind == "submit"
    )
    if (
        write.cell.name == ELEMENT
        and isinstance(write.value.atoms[0], Obj)
        and any(means(key.name, "reply.id") for key in keys)
    ):
        return "order"
    fields = (source for source in write.value.sources if isinstance(source, Opaque) and source.call)
    for field in sorted(fields, key=lambda each: each.name):
        assert field.call
        subject, is_submit = field.call.operation.subject, field.call.kind == "submit"
        if means(field.name, "request.price", "reply.time"):
            return ""
        if (is_submit and means(field.name, "reply.filled")) or (
            subject == "fills" and means(field.name, "request.size")
        ):
            return "position"
        if is_submit and means(field.name, "reply.id") and write.value.atoms == (field,):
            return "order"
        if subject in ("position", "balance") and field in write.value.atoms and not field.cells:
            return subject
    added = (atom.name for atom in write.value.atoms if isinstance(atom, Opaque) and write.how == "add")
    return (
        "position"
        if any(means(name, "reply.filled") and not means(name, "reply.cost", "reply.price") for name in added)
        else ""
    )


def what_it_says(write: Write, field: str, quantity: str) -> str:
    """gone, booked, adjusted, halt, one of the statuses, or nothing where it claims nothing."""
    value = write.value
    status = _status(value) if write.how != "delete" else ""
    if status and not means(field, "state.incidental", "request.side", "request.type"):
        return "filled" if status == "good" else status
    if (raised := flag_of(value)) is not None:
        return _flag_says(raised, field, quantity)
    if write.how == "add" and value.atoms in ((1,), (-1,)) and not means(field, "state.holding", "request.size"):
        return ""  # a count
    if means(field, "reply.status") and write.how == "set" and all(isinstance(atom, str) for atom in value.atoms):
        return "halt" if any(means(atom, "state.halt") for atom in value.atoms) else "booked"
    if write.how not in ("delete", "add") and means(field, "state.doubtful"):
        return "doubt"
    if _is_incidental(field, write.how) or (
        means(field, "state.busy") and (not quantity_of(field) or write.how == "add")
    ):
        return ""
    if write.how == "delete" or (write.how == "set" and (_is_nothing(value) or _is_filtered(write))):
        return (
            "" if means(field, "state.cache") and write.cell.name == ELEMENT else "gone"
        )  # what a cache forgets is read again
    if write.how == "add" or (write.how == "set" and value.atoms == (UNKNOWN,) and write.cell in value.sources):
        return "adjusted"
    status = next((_status(part) for name, part in parts(value, depth=1) if means(name, "reply.status")), "")
    return status if status in ("doubt", "rejected", "cancelled") else "booked"


def _status(value: Value) -> str:
    statuses = {status_of(word_of(atom)) for atom in value.atoms}
    return statuses.pop() if len(statuses) == 1 else ""


def _flag_says(raised: bool, field: str, quantity: str) -> str:
    if means(field, "state.halt") and raised != means(field, "state.permits", "state.going"):
        return "halt"
    status = status_of(field)
    if status == "doubt" or means(field, "state.busy", "state.doubtful"):
        return "doubt" if raised else ""
    if (means(field, "state.setup") and not status) or (means(field, "state.messages") and not quantity_of(field)):
        return ""
    if raised:
        return status if status not in ("", "good") else "booked" if quantity_of(field) else ""
    return "gone" if quantity_of(field) or (quantity and status == "resting") else ""


def _is_incidental(field: str, how: str) -> bool:
    """Bookkeeping, such as `orderCount`, `ordersPlaced` or `lastError`."""
    if not quantity_of(field):
        return means(field, "state.incidental")
    words = split(field)
    is_count = how == "add" and means(words[-1], "state.tallied")
    return is_count or means(words[-1], "state.incidental") or means(words[0], "state.tally")


def _is_nothing(value: Value) -> bool:
    return all(atom in (None, 0, "") or (isinstance(atom, Obj) and _was_made_empty(atom)) for atom in value.atoms)


def _was_made_empty(obj: Obj) -> bool:
    """What other functions put into it later does not count."""
    filled = (cell for cell in obj.cells.values() if cell.value)
    is_filled = any(obj.scratch or cell.site is None or cell.site.routine is obj.site.routine for cell in filled)
    return obj.kind in CONTAINERS and (obj.items == () or not (obj.rest or is_filled))


def _is_filtered(write: Write) -> bool:
    """What it held, less something: `orders = orders.filter(...)`, or `leg = {...leg, id: null}`."""
    made = write.value.atoms[0]
    if not isinstance(made, Obj) or write.cell not in deep_sources(write.value):
        return False
    if made.kind in ("list", "map") and not made.items:
        return bool(marks(write.value.sources, "equal", "member", "order"))
    held = made.items or [cell.value for name, cell in made.cells.items() if cell.value and means(name, "reply.id")]
    return any(is_null(value) and not value.sources for value in held)


def lowers(write: Write) -> bool:
    return write.how == "delete" or write.value.atoms in ((False,), (None,), (0,))
