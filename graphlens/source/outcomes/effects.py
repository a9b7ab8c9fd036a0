"""What follows an effect that fails or does not fill: writes that go ahead, writes that are skipped, and new orders."""

from __future__ import annotations

from dataclasses import replace

from graphlens.source.linking.atoms import Site
from graphlens.source.outcomes import endings
from graphlens.source.outcomes.builtins import settle
from graphlens.source.outcomes.consequences import Claimed, Consequence, Follower
from graphlens.source.outcomes.events import Events, Sent, Written, is_conditional
from graphlens.source.outcomes.resends import Resends
from graphlens.source.outcomes.timers import DEADLINES
from graphlens.source.outcomes.tracing import Level, Tracer
from graphlens.source.outcomes.values import UNKNOWN, Constant, Fields, Promise, Value, options, tells
from graphlens.source.relations.lifetime import in_endless_loop
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.requests import Request
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means

_BOOKING = ("booked", "resting", "filled", "good", "adjusted")
_UNDOING = ("gone", "cancelled", "rejected", "adjusted")


class Effects(Follower):
    def __init__(self, tracer: Tracer, events: Events) -> None:
        super().__init__(tracer, events)
        self._resends = Resends(tracer, events)
        #: By level: the write that books the order after success, there or below, and that the ending skips.
        self._skipped: dict[Level, Claimed | Sent | None] = {}
        #: The levels at or below which success books something, so that those above are no mere callers of a wrapper.
        self._booking: set[Level] = set()

    def follow(self) -> list[Consequence]:
        has_timers = any(
            behaviour in (*DEADLINES, "promise")
            for frame in self.program.frames
            for behaviour in frame.builtins.values()
        ) or any(frame.code.scopes and frame.code.function.is_async for frame in self.program.lifetime.trading)
        for origin in self.program.outsides.of("submit", "cancel", "transfer", "confirm"):
            self.found += self._resends.by_library(origin)
            for ending in self._endings(origin, has_timers):
                self.tracer.trace(origin, ending, self._visit)
        return self.found

    def _endings(self, origin: Outside, has_timers: bool) -> list[endings.Ending]:
        operation = origin.operation
        found = [each for each in endings.failures(operation) if each.name != endings.THROTTLED]
        if origin.kind == "submit" and not means(origin.label, "call.amends"):
            fills = self.program.request(origin).fills
            found += endings.unfilled(operation, fills == "part") if fills != "whole" else ()
        if "confirmed" in operation.fixed:
            found.append(endings.like_done(operation, endings.UNCONFIRMED, "is sent, and then fails on chain"))
        if has_timers and origin.kind in ("submit", "transfer"):
            found.append(endings.stalled(origin.kind))
        return found

    def _visit(self, level: Level) -> bool:
        """Note a level's consequences. Returns whether the story goes on in its callers."""
        if level.ending.name == endings.STALLED and not level.timer:
            return True
        if _is_put_aside(level) or means(level.site.frame.name, "mode.paper"):
            return False
        good, bad = self.claimed(level, after_success=True), self.claimed(level)
        after_success = {each.key for each in good}
        own = [each for each in bad if each.key not in after_success]
        if any(each.claim == "doubt" for each in own):
            return False
        is_wrapper = level.below not in self._booking
        reached = {each.key for each in bad}
        books_with_care = any(each.is_named and each.claim != "doubt" and each.key not in reached for each in good)
        if not is_wrapper or books_with_care or self._does_more(level):
            self._booking.add(level)
        count = len(self.found)
        for each in sorted(bad, key=lambda each: each.rank) if self._is_about_booking(level) else ():
            is_usual = each.key in after_success and each.claim != "rejected" and not _is_in_handler(level, each)
            is_tied = each.event.is_same and not (books_with_care and is_usual and each.claim == "booked")
            is_tied = is_tied and not (is_usual and self._may_be_of_another(level, each, is_wrapper))
            is_status = means(each.event.write.cell.name, "reply.status")
            if not is_tied and is_wrapper and (is_status or not (books_with_care and is_usual)):
                is_tied = self._follows_plainly(level, each) and not self._is_of_another(level, each)
            if is_tied and each.claim != "doubt" and not self._rests_on_answer(each):
                self._note(level, each, is_usual)
        if level.ending.has_failed and level.handler and is_wrapper and len(self.found) == count:
            self.found += self._left_standing(level, bad)
        if level.origin.kind == "cancel":
            self.found += self._replacements(level) if is_wrapper else []
        else:
            self.found += self._reversals(level) if is_wrapper and len(self.found) == count else []
            # What is done once the attempts have run out is a story of its own.
            resends = self._resends.at(level)
            self.found += resends
            count += len(resends)
            is_in_doubt = level.ending.name in (endings.AMBIGUOUS, endings.STALLED)
            if is_in_doubt and len(self.found) == count and not resends and level.origin.kind == "submit":
                self.found += self._unwinding(level)
            if is_in_doubt and not resends and not self._untracked(level, good, bad):
                return False
        return len(self.found) == count and not (level.is_hidden and level.good.repeats and in_endless_loop(level.site))

    def _does_more(self, level: Level) -> bool:
        """Whether a function is more than a wrapper of the effect, so that its callers speak of something larger."""
        frame = level.site.frame
        if level.origin.kind == "cancel":
            return frame in self.program.lifetime.trading and frame.module is not None
        others = bits(self.events.acting_at(frame) & ~(1 << level.site.instruction.index))
        closes = self.program.request(level.origin, level.full_stack).closes
        sent = (
            each for index in others for each in self.events.effects_at(frame.site(index)) if each[0].kind == "submit"
        )
        requests = (self.program.request(*each) for each in sent)
        return (in_endless_loop(level.site) and level.good.repeats is not None) or any(
            each.closes != closes and not each.is_protective for each in requests if level.below
        )

    def _is_about_booking(self, level: Level) -> bool:
        """A stop that fails leaves a position uncovered, and a receipt that is awaited speaks for its transaction."""
        if level.ending.name == endings.UNCONFIRMED:
            return not any(each.bad.lookups for each in level.downwards())
        return level.origin.kind != "submit" or not self.program.request(level.origin, level.full_stack).is_protective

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
                    is_later and self._trades(frame.site(index))
                ):
                    return True
        return False

    def _may_be_of_another(self, level: Level, each: Claimed, is_wrapper: bool) -> bool:
        """Whether a write that shares a value with an order still need not be the booking of that order.

        It need not be where a further decision or order lies between them, or where a callee has booked it already.
        """
        frame, write = level.site.frame, each.event.first.instruction.index
        code, own = frame.code, level.site.instruction.index
        if not level.is_awaited:
            return not each.is_named or each.event.is_conditional
        later = [index for index in bits(self.events.acting_at(frame) & level.bad.reached) if own < index < write]
        if level.origin.kind == "cancel":
            is_of_position = each.quantity == "position" and not means(
                each.event.write.cell.name, "request.id", "reply.status"
            )
            return is_of_position and bool(later or each.event.is_conditional)
        if write < own or (each.claim == "gone" and self.program.request(level.origin, level.full_stack).opens):
            return True
        takes_reply = not each.event.path and each.is_named and code.slices[write] >> own & 1
        if (each.event.is_conditional and not takes_reply) or (
            not is_wrapper and each.claim in ("booked", "adjusted", "resting")
        ):
            return True
        return any(
            self._trades(frame.site(index))
            and not code.slices[write] >> own & 1
            and self._is_like(level, frame.site(index))
            for index in later
        )

    def _is_like(self, level: Level, site: Site) -> bool:
        """Whether a call sends an order that could be booked in the origin's place, as its stop could not."""
        requests = (self.program.request(*each) for each in self.events.effects_at(site) if each[0].kind != "cancel")
        return (
            not all(each.is_protective for each in requests) and site.instruction.index != level.site.instruction.index
        )

    def _trades(self, site: Site) -> bool:
        return any(outside.kind != "cancel" for outside, _ in self.events.effects_at(site))

    def _note(self, level: Level, each: Claimed, is_as_after_success: bool) -> None:
        if level.origin.kind == "cancel" and each.claim == "booked" and each.event.is_same and _leaves_out(each):
            each = replace(each, claim="gone")
        closes = level.origin.kind == "submit" and self.program.request(level.origin, level.full_stack).closes
        if _fits(level, each, is_as_after_success, closes) and self._may_stay_unfilled(level):
            found = Consequence(level, each.claim, each.event, is_as_after_success, each.event.is_same, each.quantity)
            self.found.append(found)

    def _left_standing(self, level: Level, bad: list[Claimed]) -> list[Consequence]:
        """The writes that anticipate the call's success, and that its handler does not take back."""
        frame, mirrors = level.site.frame, self.program.mirrors
        is_reported = any(each.is_error or (each.value.is_told and frame.callers) for each in level.bad.exits)
        if (
            is_reported
            or level.bad.repeats
            or level.bad.lookups
            or self.events.sent(level.bad) != self.events.sent(level.good)
        ):
            return []
        undone, found = {each.mirror for each in bad}, []
        for index, writes in self.program.writes.of(frame).items():
            for write in writes if frame.code.dominates(index, level.site.instruction.index) else ():
                mirror = mirrors.of.get(write)
                if (
                    mirror
                    and mirror not in undone
                    and (mirrors.stated_by(write) or mirrors.claim(write) in ("filled", "cancelled"))
                    and self.tracer.identity.concerns(level.subject, write)
                ):
                    each = Claimed(
                        Written(write, (), True, UNKNOWN, False),
                        mirrors.claim(write),
                        mirror,
                        mirrors.stated_by(write),
                    )
                    is_final = each.claim in ("filled", "gone", "cancelled", "adjusted") or each.quantity == "position"
                    if is_final and each.claim != "doubt" and _fits(level, each, True, False):
                        found.append(Consequence(level, each.claim, each.event, True, True, each.quantity))
        return found

    def _may_stay_unfilled(self, level: Level) -> bool:
        if level.ending.name != endings.RESTING:
            return True
        request = self.program.request(level.origin, level.full_stack)
        is_only_accepted = request.fills == "market" and level.origin.operation.fixed.get("market") == "accepted"
        return not request.is_protective and (request.fills in ("rests", "part", "") or is_only_accepted)

    def _replacements(self, level: Level) -> list[Consequence]:
        """The next order that is sent after a cancel. One that closes the position, or follows it, replaces nothing."""
        for sent in (*self.events.sent(level.bad), *self._chased(level)):
            frame, first = sent.first
            is_same = level.subject.holds(frame, first.index)
            if sent.outside.kind != "submit" or (is_conditional(level.bad, first.index) and not is_same):
                continue
            if self._is_exit(self.program.request(sent.outside, sent.path)):
                if not is_conditional(level.bad, first.index):
                    break
            elif not self._is_decided_anew(level, sent):
                is_usual = bool((level.good.reached | level.good.next_pass) >> first.index & 1)
                return [Consequence(level, "replaced", sent, is_usual, is_same)]
        return []

    def _is_exit(self, request: Request) -> bool:
        is_closing = request.closes or (request.fills == "market" and self._is_sized_by_holding(request))
        return is_closing and not request.is_protective and request.fills != "rests"

    def _is_decided_anew(self, level: Level, sent: Sent) -> bool:
        """Whether a market order is sized or let through by a read of the account that follows the cancel."""
        frame, first = sent.first
        if frame is not level.site.frame or self.program.request(sent.outside, sent.path).fills == "rests":
            return False
        provenance, code = self.program.provenance, frame.code
        calls = (
            index for index in bits(code.slices[first.index]) if level.site.instruction.index < index < first.index
        )
        return any(
            code.instructions[index].op is Op.CALL
            and index in frame.edges
            and provenance.local(frame)[index] & provenance.account
            and any(edge.callee in self.program.lifetime.outgoing for edge in frame.edges[index])
            for index in calls
        )

    def _is_sized_by_holding(self, request: Request) -> bool:
        provenance = self.program.provenance
        sources = (each for size in request.named("request.size") for each in provenance.each(provenance.of(size)))
        return any(isinstance(each, Outside) and each.operation.subject in ("position", "balance") for each in sources)

    def _unwinding(self, level: Level) -> list[Consequence]:
        """The other leg of a pair that is closed because this one is taken to have failed."""
        frame, own = level.site.frame, level.site.instruction.index
        request = self.program.request(level.origin, level.full_stack)
        earlier = (index for index in bits(self.events.acting_at(frame)) if index != own)
        legs = [index for index in earlier if level.good.reached >> index & 1 or frame.code.dominates(index, own)]
        if request.closes or level.bad.lookups & ~level.good.lookups or level.is_hidden:
            return []
        if not any(self._trades(frame.site(index)) for index in legs):
            return []
        for sent in self.events.sent(level.bad):
            other = self.program.request(sent.outside, sent.path)
            undoes = other.closes or {request.side, other.side} == {"buy", "sell"}
            is_own = not level.good.reached >> sent.first.instruction.index & 1
            if is_own and undoes and sent.outside.kind == "submit" and not other.is_protective:
                return [Consequence(level, "unwound", sent, False, False, "position")]
        return []

    def _chased(self, level: Level) -> list[Sent]:
        """The submit whose order is cancelled, where the loop's next pass makes it again."""
        frame = level.site.frame
        own = level.bad.next_pass & self.events.acting_at(frame) & level.subject.within(frame)
        sites = [frame.site(index) for index in bits(own) if index != level.site.instruction.index]
        return [Sent(each, site, stack, None) for site in sites for each, stack in self.events.effects_at(site)]

    def _reversals(self, level: Level) -> list[Consequence]:
        """The entry that is sent straight after a close, as if the position were gone."""
        if not (
            level.ending.has_failed and level.origin.kind == "submit" and level.below and self._is_about_booking(level)
        ):
            return []
        if not self.program.request(level.origin, level.full_stack).closes:
            return []
        for sent in self.events.sent(level.bad):
            index = sent.first.instruction.index
            is_next = level.good.reached >> index & 1 and level.site.frame.code.dominates(
                level.site.instruction.index, index
            )
            if is_next and sent.outside.kind == "submit" and not is_conditional(level.bad, index):
                others = (
                    self.program.request(*each)
                    for each in self.events.effects_at(sent.first)
                    if each[0].kind == "submit"
                )
                if (
                    all(not each.closes or each.is_protective for each in others)
                    and self.program.request(sent.outside, sent.path).opens
                ):
                    return [Consequence(level, "replaced", sent, True, False)]
        return []

    def _untracked(self, level: Level, good: list[Claimed], bad: list[Claimed]) -> bool:
        """Note an order that may be live and is booked nowhere. Returns False if the program goes and looks for it."""
        if level.bad.lookups & ~level.good.lookups or (
            level.bad.exits and all(each.is_verified for each in level.bad.exits)
        ):
            return False
        reached = {each.event.write for each in bad}
        bookings = [each for each in good if each.claim in _BOOKING and each.event.write not in reached]
        bookings = [each for each in bookings if each.quantity not in ("balance", "price", "book")]
        bookings = [
            each for each in bookings if each.event.is_same or (level.below not in self._booking and each.is_named)
        ]
        skipped = (self._skipped.get(level.below) if level.below else None) or min(
            bookings, key=lambda each: each.rank, default=None
        )
        self._skipped[level] = skipped = skipped or self._skipped_cover(level)
        raises = any(each.is_error and tells(each.value) for each in level.bad.exits)
        goes_on = level.bad.repeats or level.bad.loops or any(not each.is_error for each in level.bad.exits)
        is_new = not means(level.origin.label, "call.amends", "call.settles")
        if skipped and is_new and goes_on and not raises and not level.is_hidden and not _is_pending(level):
            is_write = isinstance(skipped, Claimed)
            event = skipped.event if isinstance(skipped, Claimed) else skipped
            quantity = skipped.quantity if isinstance(skipped, Claimed) else "position"
            is_same = is_write and isinstance(skipped, Claimed) and skipped.event.is_same
            self.found.append(Consequence(level, "never placed", event, False, is_same, quantity))
        return True

    def _skipped_cover(self, level: Level) -> Sent | None:
        for sent in self.events.sent(level.good):
            is_skipped = not level.bad.reached >> sent.first.instruction.index & 1
            if (
                is_skipped
                and sent.outside.kind == "submit"
                and self.program.request(sent.outside, sent.path).is_protective
            ):
                return sent
        return None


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


def _is_put_aside(level: Level) -> bool:
    """Whether a failing task goes into a table or a task group, whose later errors cannot be told apart."""
    code, index = level.site.frame.code, level.site.instruction.index
    result = level.bad.values.get(index)
    if level.bad.handler or not (result and result.kind is Promise and settle(result).error):
        return False
    groups = (
        code.bare(code.receiver(user))
        for user in code.users.get(index, ())
        if user.op is Op.CALL and code.receiver(user) >= 0
    )
    is_grouped = any(
        means(code.instructions[slot].name, "call.task_group")
        for each in groups
        for slot in bits(code.slices[each.index])
    )
    return is_grouped or any(user.op is Op.STORE_INDEX and user.args[-1] == index for user in code.users.get(index, ()))


def _is_in_handler(level: Level, each: Claimed) -> bool:
    handler, first = level.bad.handler, each.event.first
    if handler is None or handler.frame is not first.frame or handler.instruction.form == "finally":
        return False
    guards = first.instruction.each_guard()
    return each.claim in _UNDOING and any(guard.branch == handler.instruction.index and guard.holds for guard in guards)


def _is_pending(level: Level) -> bool:
    """Whether the ending leaves the function inside a promise, as an error that a caller may still take."""
    return any(settle(each.value).error for each in level.bad.exits if not each.is_error)


def _rests_on_outcome(each: Claimed) -> bool:
    """Whether a write takes its value from what the venue said. An id alone says nothing of how the order ended."""
    value = each.event.value
    if type(value.content) is Fields:
        telling = (
            inner
            for name, inner in value.content.items
            if means(name, "reply.status", "reply.filled", "reply.success", "request.size")
        )
        return any(map(_is_from_reply, telling)) or _is_from_reply(value.content.rest)
    return each.event.is_addressed_by_outcome or (each.claim in ("booked", "adjusted") and tells(value))


def _is_from_reply(value: Value | None) -> bool:
    return value is not None and any(each.is_told and not _is_word(each) for each in options(value))


def _is_word(value: Value) -> bool:
    return type(value.content) is Constant and isinstance(value.content.value, str)


def _fits(level: Level, each: Claimed, is_as_after_success: bool, closes: bool) -> bool:
    """Whether a write speaks of what this kind of effect changes."""
    kind, claim, quantity = level.origin.kind, each.claim, each.quantity
    releases_flag = means(each.mirror.cell.name, "state.busy") and claim in ("gone", "adjusted")
    if quantity in ("price", "book") or (releases_flag and is_as_after_success and kind != "cancel"):
        return False
    if kind == "cancel":
        is_of_order = quantity == "order" or (each.event.is_same and not (each.is_named and quantity == "balance"))
        return claim in ("gone", "cancelled", "rejected") and is_of_order
    # After an exit, a plan or a stop that is dropped says that the position is gone.
    says_flat = claim == "gone" and closes and each.event.is_same and each.is_named and is_as_after_success
    if level.ending.name == endings.RESTING:
        return says_flat or _books_a_fill(each, is_as_after_success)
    if not is_as_after_success:
        return claim in _UNDOING and (each.event.is_same or claim in ("rejected", "cancelled"))
    return says_flat or claim in _BOOKING or (claim in ("gone", "cancelled") and quantity != "order")


def _books_a_fill(each: Claimed, is_as_after_success: bool) -> bool:
    if each.claim == "filled":
        return each.is_named or not each.event.path
    is_position = each.quantity == "position" and (each.is_named or each.event.write.is_stored)
    is_booking = each.claim in ("booked", "adjusted") or (
        is_as_after_success and each.claim not in ("rejected", "resting")
    )
    return is_position and is_booking
