"""The writes to mirrors that rest on a lost answer: a default is stored, or a record is dropped or closed on it."""

from __future__ import annotations

from graphlens.source.linking.atoms import Site
from graphlens.source.outcomes import endings, operators, permits
from graphlens.source.outcomes.builtins import settle
from graphlens.source.outcomes.consequences import Claimed, Consequence, Follower
from graphlens.source.outcomes.gates import HOLDINGS, is_amount
from graphlens.source.outcomes.tracing import Level
from graphlens.source.outcomes.values import UNKNOWN, Fields, Value, default_of, is_null, options
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means

_FINAL = ("gone", "filled", "cancelled", "rejected")
#: By the subject of a read, the records that its answer can close.
_CLOSES = {
    "position": ("position",),
    "balance": ("position",),
    "orders": ("order", "position"),
    "order": ("order", "position", "payment"),
    "fills": ("order", "position"),
}


class Inventions:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._program = follower.program
        self._events = follower.events

    def written(self, level: Level) -> list[Consequence]:
        claimed = sorted(self._follower.claimed(level), key=lambda each: each.rank)
        found = (
            self._stored(level, each) or self._closed(level, each)
            for each in claimed
            if each.claim != "doubt" and each.quantity and not _is_shown(each)
        )
        return [each for each in found if each]

    def _stored(self, level: Level, each: Claimed) -> Consequence | None:
        """A write of the default, to a mirror that the answer would have been written to."""
        origin, event, mirrors = level.origin, each.event, self._program.mirrors
        is_lacking, name = level.ending.name == endings.LACKING, event.write.cell.name
        default = _invention(each, is_lacking)
        if not default or means(name, "reply.id", "reply.cost"):
            return None
        if is_lacking:
            fits = (each.quantity in ("position", "balance") and each.claim != "gone") or is_amount(name)
        elif origin.reads_account:
            is_record = each.is_named or is_amount(name) or not event.write.is_stored
            is_alike = each.quantity != "order" or origin.operation.subject not in ("position", "balance")
            fits = is_record and is_alike and not self._follows_effect(level, event.first)
        else:
            fits = origin.operation.subject == each.quantity == "price" and mirrors.decides(each.mirror)
        fed = mirrors.given(event.write, event.path) | mirrors.fed_by(each.mirror)
        if fits and fed & self._program.provenance.bit(origin):
            return Consequence(level, "invented", event, False, True, each.quantity, default)
        return None

    def _closed(self, level: Level, each: Claimed) -> Consequence | None:
        """A write that ends a record, and that only the lost answer lets happen."""
        event, subject = each.event, level.origin.operation.subject
        is_fill = each.claim == "filled" and subject == "order"
        if each.claim not in _FINAL or not (is_fill or (each.is_named and each.quantity in _CLOSES.get(subject, ()))):
            return None
        if subject not in _CLOSES or self._follows_effect(level, event.first):
            return None
        permit = permits.permit_of(level, event)
        if permit and permit.how != permits.SKIPPED and not permit.is_conditional:
            if subject in HOLDINGS or not (permit.how == permits.FED or permits.is_in_doubt(level)):
                return Consequence(
                    level, each.claim, event, False, True, each.quantity, permit.default, test=permit.test
                )
        default = _own_handler(level, event.first) or self._not_refilled(level, each)
        if not default and level.below and each.quantity == "position":
            default = self.skipped_exit(level.below)
        return Consequence(level, each.claim, event, False, True, each.quantity, default) if default else None

    def _not_refilled(self, level: Level, each: Claimed) -> Site | None:
        """The empty default from which a mirror is to be filled again, after this write has cleared it."""
        code, write = level.site.frame.code, each.event.write
        if each.claim != "gone" or write.how == "delete" or write.key >= 0:
            return None
        for index, (value, default) in level.bad.fed_tests.items():
            loop = code.instructions[index].loop
            if code.instructions[index].op is Op.ITERATE and loop and operators.item(value) is None:
                refills = (other for other in self._follower.claimed(level, True) if other.mirror is each.mirror)
                if any(other.event.first.instruction.index in loop for other in refills):
                    return default
        return None

    def skipped_exit(self, level: Level) -> Site | None:
        """The default on which a function sends no exit, and yet answers as it does after one."""
        frame, exits = level.site.frame, level.bad.exits
        if level.origin.operation.subject not in ("position", "balance") or not level.bad.fed_tests:
            return None
        answers = [settle(each.value).value or UNKNOWN for each in exits if not each.is_error]
        if len(answers) < len(exits) or not all(map(_says_done, answers)):
            return None
        acting = self._events.acting_at(frame)
        skipped = () if acting & level.bad.reached else bits(acting & level.good.reached)
        effects = (each for index in skipped for each in self._events.effects_at(frame.site(index)))
        if any(each.kind == "submit" and self._program.request(each, stack).closes for each, stack in effects):
            return next(default for _, default in level.bad.fed_tests.values())
        return None

    def left_empty(self, level: Level) -> list[Consequence]:
        """The mirror that is loaded from the venue only at the start, where a failure of that read is passed over."""
        program, exits, frame = self._program, level.bad.exits, level.site.frame
        if not (exits and level.bad.handler) or level.origin.operation.subject != "position" or level.bad.repeats:
            return []
        is_told = any(each.is_error for each in exits) or program.lifetime.is_asked(frame)
        if is_told or program.lifetime.recurs(level.site) or frame in program.lifetime.unused:
            return []
        reached = {each.event.write for each in self._follower.claimed(level)}
        loads = (each for each in self._follower.claimed(level, after_success=True) if each.event.write not in reached)
        return [
            Consequence(level, "left empty", each.event, False, True, "position", level.handler)
            for each in loads
            if self._is_only_load(each)
        ][:1]

    def _is_only_load(self, each: Claimed) -> bool:
        mirrors = self._program.mirrors
        is_load = each.is_named and each.quantity == "position" and each.claim != "gone" and each.event.is_same
        return (
            is_load
            and not each.event.write.is_stored
            and mirrors.decides(each.mirror)
            and not mirrors.repair(each.mirror)
        )

    def _follows_effect(self, level: Level, write: Site) -> bool:
        """Whether an order is sent between the read and a write, so that the write books that order."""
        frame = level.site.frame
        between = level.bad.reached & self._events.acting_at(frame)
        return any(
            each.kind != "cancel"
            for index in bits(between)
            if frame.code.dominates(index, write.instruction.index)
            for each, _ in self._events.effects_at(frame.site(index))
        )


def _invention(each: Claimed, is_lacking: bool) -> Site | None:
    """Where the default was made that a write stores. Null is kept as unknown, except as a whole position or order."""
    value, write = each.event.value, each.event.write
    if type(value.content) is Fields and value.content.items:
        fields = ((name, inner.like(value)) for name, inner in value.content.items)
        amounts = (inner for name, inner in fields if is_amount(name) or means(name, "reply.status"))
        return next(filter(None, map(_made_up, amounts)), None)
    is_forgotten = each.quantity in ("position", "order") and write.how == "set" and not (write.holders or is_lacking)
    return default_of(value) if is_forgotten else _made_up(value)


def _made_up(value: Value) -> Site | None:
    return next(filter(None, (default_of(each) for each in options(value) if not is_null(each))), None)


def _is_shown(each: Claimed) -> bool:
    """Whether a write goes to a record that is kept for display or for paper trades, to judge by its name."""
    *holders, name = each.event.write.target.split(".")
    return any(means(holder, "state.shown", "mode.paper") for holder in holders) or means(name, "mode.paper")


def _says_done(value: Value) -> bool:
    content = value.content
    if type(content) is not Fields:
        return operators.truth(value, True) is True
    flags = [each for name, each in content.items if means(name, "reply.success")]
    has_error = any(means(name, "reply.error") and not is_null(each) for name, each in content.items)
    return not has_error and all(operators.truth(each, True) for each in flags)


def _own_handler(level: Level, write: Site) -> Site | None:
    """The handler that makes a write, and so takes a lost answer for a "no"."""
    is_own = level.bad.handler and not level.good.reached >> write.instruction.index & 1
    return level.bad.handler if is_own and level.ending.name == endings.AMBIGUOUS else None
