"""Which writes after an effect book that effect, although it failed or did not fill."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from graphlens.source.linking.atoms import Site
from graphlens.source.outcomes import endings
from graphlens.source.outcomes.consequences import Claimed, Consequence
from graphlens.source.outcomes.events import Events, Written
from graphlens.source.outcomes.tracing import Level, Tracer
from graphlens.source.outcomes.values import UNKNOWN, Constant, Fields, Value, options, tells
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means

BOOKING = ("booked", "resting", "filled", "good", "adjusted")
_UNDOING = ("gone", "cancelled", "rejected", "adjusted")


class Bookings:
    def __init__(self, tracer: Tracer, events: Events) -> None:
        self.tracer = tracer
        self.events = events
        self.program = tracer.program

    def made(self, level: Level, good: list[Claimed], bad: list[Claimed], is_wrapper: bool) -> list[Consequence]:
        """The writes that go ahead after the ending. `is_wrapper` says that no callee has booked the effect."""
        after_success, is_careful = {each.key for each in good}, books_with_care(good, bad)
        found = []
        for each in sorted((each for each in bad if each.claim != "doubt"), key=lambda each: each.rank):
            is_usual = each.key in after_success and each.claim != "rejected" and not _is_in_handler(level, each)
            if self._is_tied(level, each, is_usual, is_wrapper, is_careful) and not self._rests_on_answer(each):
                found.append(self._consequence(level, each, is_usual))
        return [each for each in found if each]

    def _is_tied(self, level: Level, each: Claimed, is_usual: bool, is_wrapper: bool, is_careful: bool) -> bool:
        """Whether a write is about this order: by identity, or else because it plainly comes next."""
        # Beside a booking that only success reaches, what is written in any case is something else.
        is_beside = is_careful and is_usual
        is_same = each.event.is_same and not (is_beside and each.claim == "booked")
        if is_same and not (is_usual and self._may_be_of_another(level, each, is_wrapper)):
            return True
        if not is_wrapper or (is_beside and not means(each.event.write.cell.name, "reply.status")):
            return False
        return self._follows_plainly(level, each) and not self._is_of_another(level, each)

    def _follows_plainly(self, level: Level, each: Claimed) -> bool:
        """Whether a write that shares nothing with the call still books it: it follows with no other test between."""
        kinds = ("order",) if level.origin.kind == "cancel" else ("position", "order", "payment")
        is_status = each.claim in ("filled", "cancelled", "rejected") and not each.event.path
        holders = self.program.provenance.mask(each.event.write.holders[:1])
        if is_status and level.origin.kind == "cancel" and holders & level.subject.cells:
            return True  # it marks the records that the ids were taken from
        if (
            is_status
            and each.claim == "cancelled"
            and each.event.first.instruction.loop is not level.site.instruction.loop
        ):
            return level.origin.kind == "cancel"  # the loop picks out the orders that a sweep was for
        return (is_status or (each.is_named and each.quantity in kinds)) and not each.event.is_conditional

    def _rests_on_answer(self, each: Claimed) -> bool:
        """Whether a write takes its value from the reply, or sets the mirror from a read or from storage."""
        if _rests_on_outcome(each):
            return True
        write, provenance = each.event.write, self.program.provenance
        if each.claim != "booked" or write.value is None or each.event.takes_subject:
            return False
        made = write.value.frame.code.bare(write.value.slot)
        return write.how == "set" and (
            made.op is Op.CALL or bool(provenance.local(write.value.frame)[made.index] & provenance.account)
        )

    def _is_of_another(self, level: Level, each: Claimed) -> bool:
        """Whether a write belongs to another effect of the same function, by identity or because it tests that one."""
        frame, own = level.site.frame, level.site.instruction.index
        for index in bits(self.events.acting_at(frame) & ~(1 << own)):
            if frame.code.precedes(index, each.event.first.instruction.index):
                subject = self.tracer.identity.of_call(frame.site(index))
                for edge in each.event.path:
                    subject = self.tracer.identity.passed(subject, edge)
                is_later = frame.code.precedes(own, index) and frame.code.dominates(
                    index, each.event.first.instruction.index
                )
                if self.tracer.identity.concerns(subject, each.event.write) or (
                    is_later and self.events.trades(frame.site(index))
                ):
                    return True
        return False

    def _may_be_of_another(self, level: Level, each: Claimed, is_wrapper: bool) -> bool:
        """Whether a write that shares a value with an order still need not be the booking of that order.

        It need not be where a further decision or order lies between them, or where a callee has booked it already.
        """
        frame, event = level.site.frame, each.event
        own, write = level.site.instruction.index, event.first.instruction.index
        if not level.is_awaited:
            return not each.is_named or event.is_conditional
        acting = bits(self.events.acting_at(frame) & level.bad.reached)
        between = [frame.site(index) for index in acting if own < index < write]
        if level.origin.kind == "cancel":
            is_part = means(event.write.cell.name, "request.id", "reply.status")
            return each.quantity == "position" and not is_part and bool(between or event.is_conditional)
        if write < own or (not is_wrapper and each.claim in ("booked", "adjusted", "resting")):
            return True
        if each.claim == "gone" and self.program.request(level.origin, level.full_stack).opens:
            return True
        return self._is_decided_apart(level, each, between) or self._books_the_entry(level, each)

    def _books_the_entry(self, level: Level, each: Claimed) -> bool:
        """Whether a booking is of an order that always comes before this one, such as the entry before its target."""
        frame, own = level.site.frame, level.site.instruction.index
        if each.claim not in ("booked", "resting") or frame.code.slices[each.event.first.instruction.index] >> own & 1:
            return False
        earlier = (index for index in bits(self.events.acting_at(frame)) if index < own)
        return any(frame.code.dominates(index, own) and self.events.trades(frame.site(index)) for index in earlier)

    def _is_decided_apart(self, level: Level, each: Claimed, between: list[Site]) -> bool:
        """Whether another test, or another order that is no stop, comes before a write that does not use the reply."""
        event = each.event
        takes_reply = level.site.frame.code.slices[event.first.instruction.index] >> level.site.instruction.index & 1
        if event.is_conditional and not (takes_reply and each.is_named and not event.path):
            return True
        sent = (effect for site in between for effect in self.events.effects_at(site) if effect[0].kind != "cancel")
        return not takes_reply and not all(self.program.request(*effect).is_protective for effect in sent)

    def _consequence(self, level: Level, each: Claimed, is_as_after_success: bool) -> Consequence | None:
        if level.origin.kind == "cancel" and each.claim == "booked" and each.event.is_same and _leaves_out(each):
            each = replace(each, claim="gone")
        closes = level.origin.kind == "submit" and self.program.request(level.origin, level.full_stack).closes
        if not (_fits(level, each, is_as_after_success, closes) and self._may_stay_unfilled(level)):
            return None
        return Consequence(level, each.claim, each.event, is_as_after_success, each.event.is_same, each.quantity)

    def left_standing(self, level: Level, bad: list[Claimed]) -> list[Consequence]:
        """The writes that anticipate the call's success, and that its handler does not take back."""
        frame, after = level.site.frame, level.bad
        is_reported = any(each.is_error or (each.value.is_tainted and frame.callers) for each in after.exits)
        if is_reported or after.repeats or after.lookups or self.events.sent(after) != self.events.sent(level.good):
            return []
        undone = {each.mirror for each in bad}
        return [
            Consequence(level, each.claim, each.event, True, True, each.quantity)
            for each in self._made_before(level)
            if each.claim in ("filled", "gone", "cancelled", "adjusted") or each.quantity == "position"
            if each.mirror not in undone and _fits(level, each, True, False)
        ]

    def _made_before(self, level: Level) -> Iterator[Claimed]:
        """The writes about the same order that always come before the call."""
        frame, mirrors = level.site.frame, self.program.mirrors
        for index, writes in self.program.writes.of(frame).items():
            for write in writes if frame.code.dominates(index, level.site.instruction.index) else ():
                if write in mirrors.of and self.tracer.identity.concerns(level.subject, write):
                    claim, quantity = mirrors.claim(write), mirrors.stated_by(write)
                    if claim != "doubt" and (quantity or claim in ("filled", "cancelled")):
                        yield Claimed(Written(write, (), True, UNKNOWN, False), claim, mirrors.of[write], quantity)

    def _may_stay_unfilled(self, level: Level) -> bool:
        if level.ending.name != endings.RESTING:
            return True
        request = self.program.request(level.origin, level.full_stack)
        is_only_accepted = request.fills == "market" and level.origin.operation.fixed.get("market") == "accepted"
        return not request.is_protective and (request.fills in ("rests", "part", "") or is_only_accepted)


def books_with_care(good: list[Claimed], bad: list[Claimed]) -> bool:
    """Whether success books something that the ending does not."""
    reached = {each.key for each in bad}
    return any(each.is_named and each.claim != "doubt" and each.key not in reached for each in good)


def _leaves_out(each: Claimed) -> bool:
    """Whether a record is replaced by one with a blank in it, or a list by a selection from it."""
    write = each.event.write
    if write.value is None or write.site.instruction.op is Op.CALL or not each.is_named:
        return False
    code = write.value.frame.code
    made = code.bare(write.value.slot)
    is_blanked = any(
        code.instructions[slot].op is Op.CONST and code.instructions[slot].constant is None for slot in made.args
    )
    return (made.op is Op.ITEMS and (is_blanked or made.index in code.mutations)) or made.name == "filter"


def _is_in_handler(level: Level, each: Claimed) -> bool:
    handler, first = level.bad.handler, each.event.first
    if handler is None or handler.frame is not first.frame or handler.instruction.form == "finally":
        return False
    guards = first.instruction.each_guard()
    return each.claim in _UNDOING and any(guard.branch == handler.instruction.index and guard.holds for guard in guards)


def _rests_on_outcome(each: Claimed) -> bool:
    """Whether a write takes its value from what the venue said. An id alone says nothing of how the order ended."""
    value = each.event.value
    if type(value.content) is Fields:
        return _holds_outcome(value.content)
    return each.event.is_addressed_by_outcome or (each.claim in ("booked", "adjusted") and tells(value))


def _holds_outcome(record: Fields) -> bool:
    """Whether a record, or one inside it, has a status or a size from the reply."""
    return _is_from_reply(record.rest) or any(
        _holds_outcome(inner.content)
        if type(inner.content) is Fields
        else means(name, "reply.status", "reply.filled", "reply.success", "request.size") and _is_from_reply(inner)
        for name, inner in record.items
    )


def _is_from_reply(value: Value | None) -> bool:
    return value is not None and any(each.is_tainted and not _is_word(each) for each in options(value))


def _is_word(value: Value) -> bool:
    return type(value.content) is Constant and isinstance(value.content.value, str)


def _fits(level: Level, each: Claimed, is_as_after_success: bool, closes: bool) -> bool:
    """Whether a write speaks of what this kind of effect changes."""
    claim, event = each.claim, each.event
    if each.quantity in ("price", "book"):
        return False
    if level.origin.kind == "cancel":
        return _ends_an_order(each)
    if not is_as_after_success:
        is_undone = claim in _UNDOING and (event.is_same or claim in ("rejected", "cancelled"))
        return _books_a_fill(each, False) if level.ending.name == endings.RESTING else is_undone
    if means(each.mirror.cell.name, "state.busy") and claim in ("gone", "adjusted"):
        return False
    # After an exit, a plan or a stop that is dropped says that the position is gone.
    if claim == "gone" and closes and event.is_same and each.is_named:
        return True
    if level.ending.name == endings.RESTING:
        return _books_a_fill(each, True)
    return claim in BOOKING or (claim in ("gone", "cancelled") and each.quantity != "order")


def _ends_an_order(each: Claimed) -> bool:
    is_balance = each.is_named and each.quantity == "balance"
    is_of_order = each.quantity == "order" or (each.event.is_same and not is_balance)
    return each.claim in ("gone", "cancelled", "rejected") and is_of_order


def _books_a_fill(each: Claimed, is_as_after_success: bool) -> bool:
    if each.claim == "filled":
        return each.is_named or not each.event.path
    is_position = each.quantity == "position" and (each.is_named or each.event.write.is_stored)
    is_booking = each.claim in ("booked", "adjusted") or (
        is_as_after_success and each.claim not in ("rejected", "resting")
    )
    return is_position and is_booking
