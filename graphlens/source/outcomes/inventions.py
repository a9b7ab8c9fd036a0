"""The writes to mirrors that rest on a lost answer: a default is stored, or a record is dropped or closed on it."""

from __future__ import annotations

from graphlens.source.linking.atoms import Site
from graphlens.source.outcomes import endings, operators, permits
from graphlens.source.outcomes.builtins import settle
from graphlens.source.outcomes.consequences import Claimed, Consequence, Follower
from graphlens.source.outcomes.events import Written
from graphlens.source.outcomes.gates import HOLDINGS, is_amount
from graphlens.source.outcomes.replies import is_filled_size
from graphlens.source.outcomes.tracing import Level
from graphlens.source.outcomes.values import (
    UNKNOWN,
    Constant,
    Fields,
    Items,
    Value,
    default_of,
    is_null,
    options,
    parts,
)
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means, quantity_held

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
        event, mirrors = each.event, self._program.mirrors
        default = _invention(level, each)
        if not default or event.write.how == "delete" or not _holds_amount(each):
            return None
        fits = (
            _replaces_fill(default, each) if level.ending.name == endings.LACKING else self._takes_answer(level, each)
        )
        fed = mirrors.given(event.write, event.path) | mirrors.fed_by(each.mirror)
        if fits and fed & self._program.provenance.bit(level.origin):
            return Consequence(level, "invented", event, False, True, each.quantity, default)
        return None

    def _takes_answer(self, level: Level, each: Claimed) -> bool:
        """Whether a mirror holds the kind of thing that a read asks for."""
        subject, write = level.origin.operation.subject, each.event.write
        if not level.origin.reads_account:
            return subject == each.quantity == "price" and self._program.mirrors.decides(each.mirror)
        is_named = each.is_named or is_amount(write.cell.name)
        if subject in ("order", "fills"):
            return is_named and not self._follows_effect(level, each.event.first)
        is_alike = subject == "orders" or each.quantity not in ("order", "price")
        is_traded = self._events.acting_at(level.site.frame) >> each.event.first.instruction.index & 1
        is_direct = not (is_traded or self._follows_effect(level, each.event.first))
        return (is_named or not write.is_stored) and is_alike and is_direct

    def _closed(self, level: Level, each: Claimed) -> Consequence | None:
        """A write that ends a record, and that only the lost answer lets happen."""
        event, subject = each.event, level.origin.operation.subject
        is_fill = each.claim == "filled" and subject == "order"
        if each.claim not in _FINAL or not (is_fill or (each.is_named and each.quantity in _CLOSES.get(subject, ()))):
            return None
        if level.ending.name == endings.LACKING or _notes_error(event) or self._follows_effect(level, event.first):
            return None
        if permit := _sure_permit(level, event):
            return Consequence(level, each.claim, event, False, True, each.quantity, permit.default, test=permit.test)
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

    def cleared_before(self, level: Level) -> list[Consequence]:
        """The mirror that is cleared before a read, and that the lost answer does not fill again."""
        (frame, read), bad, mirrors = level.site, level.bad, self._program.mirrors
        default = next((site for _, site in bad.fed_tests.values()), bad.handler)
        if level.origin.operation.subject not in HOLDINGS or not default or any(each.is_error for each in bad.exits):
            return []
        reached = {each.mirror for each in self._follower.claimed(level)}
        for each in self._follower.claimed(level, after_success=True):
            own = (write for write in each.mirror.writes if write.site.frame is frame and write.key < 0)
            is_cleared = any(
                frame.code.dominates(write.site.instruction.index, read.index) and mirrors.claim(write) == "gone"
                for write in own
            )
            if is_cleared and each.is_named and each.mirror not in reached and not _is_shown(each):
                return [Consequence(level, "left empty", each.event, False, True, each.quantity, default)]
        return []

    def left_empty(self, level: Level) -> list[Consequence]:
        """The mirror that is loaded from the venue only at the start, where a failure of that read is passed over."""
        program, exits, frame = self._program, level.bad.exits, level.site.frame
        if not (exits and level.bad.handler) or level.origin.operation.subject != "position" or level.bad.repeats:
            return []
        is_tainted = any(each.is_error for each in exits) or program.lifetime.is_asked(frame)
        if is_tainted or program.lifetime.recurs(level.site) or frame in program.lifetime.unused:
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


def _sure_permit(level: Level, event: Written) -> permits.Permit | None:
    permit = permits.permit_of(level, event)
    if permit is None or permit.how == permits.SKIPPED or permit.is_conditional:
        return None
    is_open = not permit.is_certain or permits.is_in_doubt(level)
    return None if is_open and level.origin.operation.subject not in HOLDINGS else permit


def _invention(level: Level, each: Claimed) -> Site | None:
    """Where the default was made that a write stores. Null is kept as unknown, except as a whole position or order."""
    value, write = each.event.value, each.event.write
    is_lacking = level.ending.name == endings.LACKING
    if is_null(value):
        is_whole = each.quantity in ("position", "order") and write.how == "set" and not write.holders
        return value.default if is_whole and not is_lacking else None
    amounts = [value]
    if type(value.content) is Fields and value.content.items:
        items = value.content.items
        sizes_first = sorted(items, key=lambda item: not means(item[0], "request.size"))
        amounts = [inner.like(value) for name, inner in sizes_first if is_amount(name) or means(name, "reply.status")]
    # The program's own figure may well stand in for a balance or a quote. For what an order filled at, it is a guess.
    any_counts = is_lacking or level.origin.operation.subject in ("order", "fills") or _began_as_literal(level)
    candidates = (each for amount in amounts for each in options(amount) if not is_null(each))
    return next(filter(None, (default_of(each) for each in candidates if any_counts or _is_literal(each))), None)


def _is_literal(value: Value) -> bool:
    if type(value.content) is Fields or type(value.content) is Items:
        return not parts(value) or any(map(_is_literal, parts(value)))
    return value.kind is Constant and not is_null(value)


def _began_as_literal(level: Level) -> bool:
    """Whether the first function to answer in the read's place gave a number, a word or an empty list."""
    arrivals = (settle(each.outcome.value).value for each in reversed([*level.downwards()]) if each.outcome.value)
    defaults = (value for value in arrivals if value and default_of(value) and not is_null(value))
    return any(map(_is_literal, options(next(defaults, UNKNOWN))))


def _replaces_fill(default: Site, each: Claimed) -> bool:
    """Whether a default stands for the filled size that a reply lacks, and is booked as an amount."""
    code = default.frame.code
    made = [code.instructions[slot] for slot in bits(code.slices[default.instruction.index])]
    keys = [code.instructions[slot].constant for other in made for slot in other.args]
    names = [*(other.name for other in made if other.op is Op.LOAD), *(key for key in keys if isinstance(key, str))]
    is_helper = not any(other.op is Op.LOAD or other.op is Op.INDEX for other in made) and not any(keys)
    is_held = each.quantity in ("position", "balance") and each.claim != "gone"
    is_fill = is_helper or any(map(is_filled_size, names))
    return is_fill and (is_held or is_amount(each.event.write.cell.name))


def _holds_amount(each: Claimed) -> bool:
    """Whether a write is of a whole mirror, or of a record's size, price or status rather than its id, fee or score."""
    *holders, name = each.event.write.target.split(".")
    if means(name, "reply.id", "reply.cost"):
        return False
    return not holders or is_amount(name) or bool(quantity_held(name)) or means(name, "reply.status")


def _notes_error(event: Written) -> bool:
    word = event.value.content.value if type(event.value.content) is Constant else None
    return isinstance(word, str) and means(word, "reply.error")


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
