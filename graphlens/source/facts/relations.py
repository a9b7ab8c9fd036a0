"""Whether a write is about the thing that an effect acted on."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property

from graphlens.source.facts.citing import Facts
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.requests import Request, is_subject, records_in
from graphlens.source.flow.events import Invoke, Outside, Visit, Write, acts
from graphlens.source.flow.values import (
    ELEMENT,
    REQUESTED,
    SIGN,
    Cell,
    Mark,
    Obj,
    Opaque,
    Sources,
    Value,
    computed,
    deep_sources,
    parts,
)
from graphlens.source.flow.walks import Level
from graphlens.source.models import EFFECTS
from graphlens.source.words import means

#: The quantities that each kind of effect changes.
_CHANGES = {
    "cancel": ("order",),
    "submit": ("order", "position", "balance"),
    "transfer": ("balance", "payment", "position"),
    "confirm": ("balance", "payment", "position"),
}


class Tie(IntEnum):
    NONE = 0
    #: It is of a quantity that such an effect changes.
    KIND = 1
    #: It shares an id, a record or a size with the effect.
    SUBJECT = 2


class Relations:
    """What one effect is about, as seen from one level of its walk."""

    def __init__(self, facts: Facts, request: Request, level: Level) -> None:
        self._facts = facts
        self._request = request
        self._level = level
        self._kind = request.call.kind

    @cached_property
    def subjects(self) -> Sources:
        """Above a frame that many calls share, only this call's own arguments tell."""
        calls = [each.entry for each in self._level.chain() if isinstance(each.entry, Invoke)]
        shared = [position for position, call in enumerate(calls) if call.callee.shared]
        if not shared:
            return self._request.subjects
        given = (part for call in calls[shared[-1] :] for part in _written_out(call))
        return frozenset(filter(is_subject, computed(*given).sources))

    @cached_property
    def records(self) -> set[Obj | Opaque]:
        return records_in(self.subjects)

    def is_handed(self, visit: Visit) -> bool:
        """Whether the call that leads to a write is given something that the call of the effect was."""
        entry = self._level.entry
        ours, theirs = (
            {
                atom
                for call in calls
                if isinstance(call, Invoke)
                for value in _written_out(call)
                for atom in value.atoms
                if isinstance(atom, Obj | Opaque)
            }
            for calls in ([entry], visit.through[:1])
        )
        return not ours.isdisjoint(theirs)

    def _is_near(self, write: Write) -> bool:
        """Far above the call, a status that names no order is that of a job or of the program."""
        is_component = isinstance(owner := write.cell.owner, Obj) and owner.has_parts
        return sum(bool(level.entry.frame.routine.module) for level in self._level.chain()) <= 4 - 2 * is_component

    @cached_property
    def own(self) -> Sources:
        """The subjects less the market and the side, which it has in common with much else."""
        common = deep_sources(*self._request.values("request.market"), *self._request.values("request.side"))
        named = (each for each in self.subjects - common if _varies(each))
        return frozenset(each for each in named if not means(getattr(each, "name", ""), "request.side"))

    def is_close(self, write: Write) -> bool:
        """Whether a write has more in common with the effect than a market."""
        return write.cell in self.own or write.cell.owner in self.records or bool(self.own & written_sources(write))

    def tie(self, visit: Visit, claim: Claim) -> Tie:
        write = visit.event
        assert isinstance(write, Write)
        if claim.quantity == "price" or any(not call.callee.does.isdisjoint(EFFECTS) for call in visit.through):
            return Tie.NONE  # the latter tells of that later effect
        is_named = claim.quantity in _CHANGES[self._kind]
        is_status = claim.says not in ("gone", "booked", "adjusted")
        is_blanked = self._kind == "cancel" and claim.says == "gone" and isinstance(write.value.atoms[0], Obj)
        is_unnamed = not claim.quantity and (self._kind == "cancel" or write.how != "delete")
        could_hold_it = (is_unnamed or is_blanked) and self._was_sent(write)
        if write.cell in self.subjects and (is_named or is_status or could_hold_it):
            return Tie.SUBJECT
        if self._belongs_to_another(visit, write) or (
            claim.says in ("booked", "adjusted") and self._books_something_else(write)
        ):
            return Tie.NONE
        is_shared = write.cell.owner in self.records or not self.subjects.isdisjoint(written_sources(write))
        handed = computed(*(part for call in visit.through[:1] for part in _written_out(call))).sources
        is_shared = is_shared or not (self.subjects.isdisjoint(handed) and self.records.isdisjoint(records_in(handed)))
        if is_shared and (is_named or is_status):
            return Tie.SUBJECT
        if claim.says == "adjusted" and any(map(_varies, self._request.size & write.value.sources)):
            return Tie.SUBJECT if claim.quantity in ("", "position", "balance") else Tie.NONE
        if write.how == "delete" and not claim.quantity and self._kind != "submit" and len(visit.through) < 2:
            ids = self.subjects - deep_sources(*self._request.values("request.market"))
            return Tie.NONE if ids.isdisjoint(write.address.sources) else Tie.SUBJECT
        is_plain_status = is_status and claim.says != "resting" and not claim.quantity and self._is_near(write)
        return Tie.KIND if (is_named or is_plain_status) and len(visit.through) < 3 else Tie.NONE

    def _books_something_else(self, write: Write) -> bool:
        """Whether the amount that is booked comes from a message, a read or a state that the request did not use."""
        fields = list(parts(write.value, depth=1))
        amounts = [part for name, part in fields[1:] if means(name, "request.size", "reply.filled")] or [write.value]
        sources = deep_sources(*amounts) - {write.cell, *write.address.sources}
        is_ours = not sources.isdisjoint(self.subjects | self._request.size | {SIGN, REQUESTED})
        return self._kind != "cancel" and not is_ours and any(map(_varies, sources))

    def _was_sent(self, write: Write) -> bool:
        """Whether a cell with no telling name holds the id or the size that was sent."""
        return write.cell in (self._request.sources if self._kind == "cancel" else self._request.size)

    def _belongs_to_another(self, visit: Visit, write: Write) -> bool:
        """Whether it holds another cancel's id, or follows from another effect's reply."""
        facts = self._facts
        may_hold_id = self._kind == "cancel" and write.cell.name != ELEMENT and any(map(_varies, self.subjects))
        if may_hold_id and any(write.cell in facts.request(other).subjects for other in facts.program.calls("cancel")):
            return True
        later = {effect for effect, pc in self._later_effects if pc < visit.top.pc}
        if not later:
            return False
        tested = (guard.value.sources for guard in visit.guards if guard.frame.scratch)
        return any(type(source) is Opaque and source.call in later for source in write.value.sources.union(*tested))

    @cached_property
    def _later_effects(self) -> list[tuple[Outside, int]]:
        entry = self._level.entry
        calls = ((each.event, each.top.pc) for each in acts(entry.frame) if type(each.event) is Outside)
        return [(call, pc) for call, pc in calls if isinstance(call, Outside) and call.is_effect and pc > entry.pc]


def _written_out(call: Invoke) -> list[Value]:
    """A call's arguments, with the fields of those that are literals of the caller."""
    found: list[Value] = []
    for value in call.arguments.values():
        is_literal = all(isinstance(atom, Obj) and atom.frame is call.frame for atom in value.atoms)
        found += [part for _, part in parts(value, depth=2)] if is_literal else [value]
    return found


def _varies(source: Cell | Mark) -> bool:
    return isinstance(source, Opaque) or (isinstance(source, Cell) and source.volatile)
