"""Whether a write that follows one ending of an effect claims anything of that effect."""

from __future__ import annotations

import sys
from functools import cached_property

from graphlens.source.facts.mirrors import Claim
from graphlens.source.facts.places import in_table
from graphlens.source.facts.program import TRADES, acts_before, is_call
from graphlens.source.facts.relations import Relations, Tie
from graphlens.source.facts.requests import Request
from graphlens.source.facts.tracing import Trace, spot
from graphlens.source.flow.events import Check, Event, Guard, Visit, Write
from graphlens.source.flow.values import (
    CONTAINERS,
    REQUESTED,
    SIGN,
    TOLD,
    Obj,
    Opaque,
    Value,
    deep_sources,
    flag_of,
    is_constant,
    parts,
)
from graphlens.source.words import means

FAR_LINES = 60


class Attribution:
    def __init__(self, trace: Trace, request: Request, relations: Relations) -> None:
        self.trace = trace
        self.facts = trace.facts
        self.request = request
        self.relations = relations
        self.kind = request.call.kind

    def tie(self, visit: Visit, claim: Claim) -> Tie:
        """None where the write is about something else, or only repeats what the venue said."""
        write = visit.event
        assert isinstance(write, Write)
        if claim.says in ("doubt", "halt") or not (tie := self.relations.tie(visit, claim)):
            return Tie.NONE
        is_gone, is_cancel = claim.says == "gone", self.kind == "cancel"
        is_unrelated = (
            (tie is Tie.KIND and self.distance > is_gone)
            or (self.distance > is_cancel and claim.quantity == "order" and not self.relations.is_close(write))
            or (is_far(self.trace.level.entry, visit) and not self.relations.is_close(write))
            or _is_made_on_the_way(visit, write)
            or (not is_cancel and self._is_given_something_else(visit, write, claim))
            or (not is_cancel and self.distance > 0 and not self._outlasts_a_silence(visit, write, claim))
            or (not is_cancel and (self._follows_a_fallback(visit) or self._is_of_the_main_effect(write, claim)))
            or (is_gone and (self._is_rewritten(visit, claim) or (self.kind == "submit" and self._keeps(claim))))
        )
        is_filled = self.trace.ending.name == "resting" and _is_handed_the_fill(visit, self.request)
        return (
            Tie.NONE
            if is_unrelated
            or is_filled
            or self._is_told(write, claim)
            or self._has_status(visit)
            or self._is_chosen_by_it(visit)
            else tie
        )

    def is_as_after_success(self, visit: Visit, claim: Claim) -> bool:
        assert isinstance(visit.event, Write)
        is_usual = self.trace.is_usual(visit) and not (self._is_clean_up(visit) or self._is_failure_branch(visit))
        return is_usual or self._books_as_a_fill_would(visit.event, claim)

    @cached_property
    def distance(self) -> int:
        """How many functions below this one the ending was last visible."""
        below = self.trace.level.below
        return below.quiet_for(self.trace.ending) if below else 0

    def _outlasts_a_silence(self, visit: Visit, write: Write, claim: Claim) -> bool:
        """Above a function that shows no sign of failure, only a plain booking of the very order claims success."""
        lower = (self.trace.at(level) for level in self.trace.level.chain()[:-1])
        if any(claim.quantity in each.skipped_quantities for each in lower):
            return False  # that function keeps the books, and has kept them right
        if claim.says not in ("booked", "adjusted"):
            return len(visit.through) < 3
        sized = any(part.atoms == size.atoms for _, part in parts(write.value, depth=2) for size in self._sizes)
        is_near = len(visit.through) < 2 - (claim.says == "booked" and not self.relations.is_handed(visit))
        return sized or (is_near and self.distance == 1)

    @cached_property
    def _sizes(self) -> list[Value]:
        return [size for size in self.request.values("request.size") if isinstance(size.atoms[0], Opaque)]

    def _is_given_something_else(self, visit: Visit, write: Write, claim: Claim) -> bool:
        """A call can book this order only if it is given its reply, its size, or what it was made from."""
        calls = [call for call in visit.through[:1] if call.callee.routine.module and call.callee.function.name]
        given = [part for call in calls for value in call.arguments.values() for _, part in parts(value, depth=2)]
        if not calls or self.relations.is_handed(visit) or any(SIGN in part.sources for part in given):
            return False
        if claim.says in ("booked", "adjusted") and not is_constant(write.value):
            is_sized = any(part.sources for part in given) and self.request.size & deep_sources(write.value)
            return not is_sized or (write.how == "insert" and claim.quantity == "order")
        return not claim.quantity and write.cell.owner not in self.relations.records

    def _is_chosen_by_it(self, visit: Visit) -> bool:
        """Whether the outcome is tested within the statement that writes: `id if ok else None`."""
        top = visit.top
        tests = (each for each in top.frame.events if type(each) is Check and each.pc < top.pc)
        return any(each.site.line > top.site.line and SIGN in each.guard.value.sources for each in tests)

    def _is_failure_branch(self, visit: Visit) -> bool:
        """A success is only not known to stay out of it."""
        return (
            self.trace.ending.name in ("ambiguous", "throttled") and bool(visit.through) and self.trace.is_led_to(visit)
        )

    def _has_status(self, visit: Visit) -> bool:
        """Whether the function that writes is also given the status that the venue sent."""
        given = (call.arguments for call in visit.through[:1])
        fields = (
            field
            for each in given
            for name, value in (*(("", value) for value in each.positional), *each.keywords)
            for field in parts(value, name, depth=1)
        )
        return any(means(name, "reply.status") and TOLD in part.sources for name, part in fields)

    def _is_clean_up(self, visit: Visit) -> bool:
        """What a handler writes is no claim of success, even if a success can end in that handler too."""
        handlers = ((step, each) for step in (*visit.through, visit.event) for each in step.guards)
        return self.kind != "cancel" and any(_is_in_handler(step, guard) for step, guard in handlers)

    def _follows_a_fallback(self, visit: Visit) -> bool:
        """Whether another order has been sent because of this ending. What is booked then is that one."""
        trace = self.trace
        instead = (each for each in trace.visits if is_call(each.event, self.kind) and each.top.pc < visit.top.pc)
        return trace.is_usual(visit) and any(spot(each) not in trace.usual for each in instead)

    def _is_of_the_main_effect(self, write: Write, claim: Claim) -> bool:
        """Whether this effect only tidies up after another, or protects its position, and the write is of that one."""
        own, lower = self.request.call, self.trace.level.chain()[1:-1]
        if own.kind == "submit":
            before = (each for level in self.trace.level.chain() for each in acts_before(level.entry))
            entries = (each for each in before if is_call(each.event, "submit"))
            is_opened = claim.says == "booked" and claim.quantity == "position"
            return (
                is_opened
                and (self.request.reduces or self.request.is_exit(self.trace.callers))
                and any(not self.facts.request(each.event).is_exit(each.through) for each in entries)
            )
        earlier = (each.event for level in lower for each in acts_before(level.entry))
        others = (call for call in earlier if is_call(call, *TRADES) and call.site != own.site)
        sent = {source.call for source in self.request.sources if isinstance(source, Opaque)}
        is_aside = self.distance > 0 and self.request.size.isdisjoint(deep_sources(write.value))
        return is_aside and any(call not in sent for call in others)

    def _books_as_a_fill_would(self, write: Write, claim: Claim) -> bool:
        """Whether the branch for a resting order writes the very position that the branch for a fill does."""
        is_booked = self.trace.ending.name == "resting" and claim.says in ("booked", "adjusted")
        usual = (each.event for each in self.trace.usual.values())
        return is_booked and any(isinstance(each, Write) and each.cell is write.cell for each in usual)

    def _keeps(self, claim: Claim) -> bool:
        """An entry that succeeds removes no position, so removing one claims nothing of it."""
        is_kept = claim.quantity == "balance" or (claim.quantity == "position" and self.request.side == "buy")
        return is_kept and not self.request.is_exit(self.trace.callers)

    def _is_rewritten(self, visit: Visit, claim: Claim) -> bool:
        """Whether a table is emptied only to be saved afresh."""
        later = (
            each.event
            for each in self.trace.visits
            if each.event.frame is visit.event.frame and each.event.pc > visit.event.pc
        )
        return in_table(claim.mirror.home) and any(
            isinstance(each, Write) and each.cell is claim.mirror.home and each.how == "insert" for each in later
        )

    def _is_told(self, write: Write, claim: Claim) -> bool:
        """Whether what is written comes from the venue's answer, or is the nothing that the failure left."""
        if claim.says not in ("booked", "adjusted"):
            return TOLD in write.value.sources
        fields = list(parts(write.value, depth=2))[1:]
        if any(
            means(name, "reply.status") and self.trace.shows_ending(part.sources, sys.maxsize) for name, part in fields
        ):
            return True  # the record that is kept says how it ended
        amounts = [part for name, part in fields if means(name, "request.size", "reply.filled", "reply.status")]
        if any(TOLD in part.sources or self.trace.confirms(part.sources) for part in amounts or [write.value]):
            return True
        left = amounts or [write.value]
        return any(SIGN in part.sources and any(atom in (0, None) for atom in part.atoms) for part in left)

    def by_size(self, write: Write, claim: Claim) -> bool:
        """Whether it books the size that was asked for, rather than merely noting the order."""
        if claim.says not in ("booked", "adjusted"):
            return claim.says in ("gone", "filled")
        found = list(parts(write.value, claim.target, depth=2))
        if any(means(name, "reply.filled", "reply.remaining") for name, _ in found[1:]):
            return False
        sizes = [
            part for name, part in found if means(name, "request.size", "state.holding") or claim.says == "adjusted"
        ]
        asked = (self.request.size or self.request.subjects) | {REQUESTED}
        return bool(flag_of(write.value)) or any(is_constant(part) or asked & part.sources for part in sizes)


def is_far(entry: Event, visit: Visit) -> bool:
    """In a long function, what stands pages further on belongs to another step."""
    return visit.top.site.line - entry.site.line > FAR_LINES


def _is_made_on_the_way(visit: Visit, write: Write) -> bool:
    """Whether it fills in something new that a later call is building, such as a plan."""
    owner = write.cell.owner
    return (
        isinstance(owner, Obj)
        and owner.kind in CONTAINERS
        and any(owner.frame in (call.callee, call.callee.resumes) for call in visit.through)
    )


def _is_handed_the_fill(visit: Visit, request: Request) -> bool:
    """Whether it is made by a function that is given the size that filled, and not the size that was asked for."""
    given = [part for call in visit.through[:1] for each in call.arguments.values() for part in parts(each, depth=1)]
    is_told = any(
        isinstance(atom, Opaque) and means(atom.name, "reply.filled") for _, part in given for atom in part.atoms
    )
    sizes = {atom for value in request.values("request.size") for atom in value.atoms if isinstance(atom, Opaque)}
    return is_told and not any(isinstance(atom, Opaque) and atom in sizes for _, part in given for atom in part.atoms)


def _is_in_handler(step: Event, guard: Guard) -> bool:
    is_own = guard.kind == "handler" and guard.decided and guard.frame is step.frame
    return is_own and step.pc < step.frame.routine.code.instructions[guard.pc].detail[1].pc
