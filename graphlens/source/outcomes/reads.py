"""What follows a read that fails or a reply that lacks a field: the defaults that take its place, and what they reach."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.source.linking.atoms import Site
from graphlens.source.models import Failure, Operation
from graphlens.source.outcomes import endings
from graphlens.source.outcomes.builtins import settle
from graphlens.source.outcomes.consequences import Claimed, Consequence, Follower
from graphlens.source.outcomes.events import Sent, Written
from graphlens.source.outcomes.tracing import Level
from graphlens.source.outcomes.values import UNKNOWN, Constant, Fields, default_of, is_null, tells
from graphlens.source.relations.outside import Outside
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means

_STORED_INPUT = Operation("a store", "", "read", failures=(Failure(True, "fails", ("*",)),))


class Reads(Follower):
    def follow(self) -> list[Consequence]:
        for origin in self.program.outsides.of("read"):
            if origin.operation.subject not in ("market", "time") and self._can_matter(origin):
                for ending in _one_of_each_form(endings.failures(origin.operation)):
                    self.tracer.trace(origin, ending, self._visit)
            if origin.operation.subject == "fills":
                empty = endings.like_done(origin.operation, endings.EMPTY, "comes back empty before the fills show")
                self.tracer.trace(origin, empty, self._visit_empty)
        for origin in self._stored_inputs():
            self.tracer.trace(origin, endings.failures(origin.operation)[0], self._visit)
        for origin in self.program.outsides.of("submit"):
            lacking = endings.like_done(origin.operation, endings.LACKING, "replies without a filled size")
            self.tracer.trace(origin, lacking, self._visit)
        return self.found

    def _stored_inputs(self) -> Iterator[Outside]:
        """The reads of a database or a file that some effect's guards rest on."""
        program = self.program
        for frame in program.frames:
            for index, called in frame.library.items():
                access = (
                    program.storage.access(frame.site(index), called)
                    if called.operation.kind in ("sql", "load")
                    else None
                )
                if access and not access.changes and program.provenance.bit(access.table) & program.mirrors.deciding:
                    yield Outside(access.site, called, _STORED_INPUT)

    def _visit_empty(self, level: Level) -> bool:
        """An empty answer proves nothing straight after an effect, since fills show late."""
        frame, start = level.site.frame, level.site.instruction.index
        if not any(frame.code.precedes(index, start) for index in bits(self.events.acting_at(frame))):
            return not level.is_hidden
        tests = [index for index in bits(level.bad.decided) if frame.code.instructions[index].op is Op.BRANCH]
        claimed = self.claimed(level)
        doubts = [each for each in claimed if each.claim == "doubt"]
        for each in claimed if not level.bad.repeats else ():
            test = next((index for index in tests if each.event.first.instruction.controls >> index & 1), None)
            if test and each.claim in ("gone", "cancelled", "rejected") and not (_is_null_write(each) or doubts):
                self.found.append(
                    Consequence(level, each.claim, each.event, False, True, each.quantity or "order", frame.site(test))
                )
        return False

    def _can_matter(self, origin: Outside) -> bool:
        """A read of anything but the account matters only where an effect is guarded or sized by it."""
        return origin.reads_account or bool(self.program.provenance.bit(origin) & self.program.mirrors.deciding)

    def _visit(self, level: Level) -> bool:
        count = len(self.found)
        if level.bad.decided or any(map(default_of, level.bad.values.values())):
            claimed = self.claimed(level)
            if any(
                each.claim == "doubt" and each.event.first.instruction.controls & level.bad.decided for each in claimed
            ):
                return False
            self.found += filter(
                None, (self._written(level, each) for each in sorted(claimed, key=lambda each: each.rank))
            )
            if level.ending.name != endings.LACKING:
                self.found += filter(None, (self._sent(level, each) for each in self.events.sent(level.bad)))
        if len(self.found) == count and level.bad.handler and level.origin.operation.subject == "position":
            self.found += self._left_empty(level)
        is_lacking = level.ending.name == endings.LACKING
        is_told = any(tells(each.value) for each in level.bad.exits) or not (
            level.is_hidden or is_lacking or level.below
        )
        return len(self.found) == count and is_told

    def _left_empty(self, level: Level) -> list[Consequence]:
        """The mirror that is loaded from the venue only at the start, where a failure of that read is passed over."""
        program, exits = self.program, level.bad.exits
        is_told = any(each.is_error or program.lifetime.is_asked(level.site.frame) for each in exits)
        if (
            not exits
            or is_told
            or level.bad.repeats
            or program.lifetime.recurs(level.site)
            or level.site.frame in program.lifetime.unused
        ):
            return []
        reached = {each.event.write for each in self.claimed(level)}
        for each in self.claimed(level, after_success=True):
            is_loaded = (
                each.is_named
                and each.quantity == "position"
                and each.claim != "gone"
                and each.event.write not in reached
            )
            is_loaded = is_loaded and not each.event.write.is_stored and each.event.is_same
            if is_loaded and program.mirrors.decides(each.mirror) and not program.mirrors.repair(each.mirror):
                return [Consequence(level, "left empty", each.event, False, True, "position", level.handler)]
        return []

    def _written(self, level: Level, each: Claimed) -> Consequence | None:
        event, subject = each.event, level.origin.operation.subject
        default = self._invented(each)
        if (
            level.ending.name == endings.LACKING
            and (each.quantity not in ("position", "balance") or each.claim == "gone")
            and not means(event.write.cell.name, "reply.filled")
        ):
            return None
        if each.claim == "doubt" or not each.quantity or not (subject or level.ending.name == endings.LACKING):
            return None
        if default and (
            level.origin.reads_account or level.origin.is_effect or self.program.mirrors.decides(each.mirror)
        ):
            return Consequence(level, "invented", event, False, True, each.quantity, default)
        is_final = each.claim in ("gone", "filled", "cancelled", "rejected") and each.quantity in (
            "order",
            "position",
            "payment",
        )
        if (
            (permitted_by := event.permitted_by or _in_handler(level, event))
            and is_final
            and each.is_named
            and level.origin.reads_account
            and not self._follows_effect(level, event.first)
        ):
            return Consequence(level, each.claim, event, False, True, each.quantity, permitted_by)
        return None

    @staticmethod
    def _invented(each: Claimed) -> Site | None:
        """Where the default was made that a write stores. Null is kept as unknown, and so is no invention."""
        value = each.event.value
        if type(value.content) is Fields and not value.default:
            amounts = (
                inner
                for name, inner in value.content.items
                if means(name, "request.size", "reply.filled", "reply.price", "reply.status")
            )
            return next((default for inner in amounts if not is_null(inner) and (default := default_of(inner))), None)
        is_forgotten = (
            each.quantity in ("position", "order") and each.event.write.how == "set" and not each.event.write.holders
        )
        return None if is_null(value) and not is_forgotten else default_of(value)

    def _follows_effect(self, level: Level, write: Site) -> bool:
        """Whether an effect lies between the read and a write, so that the write books that effect."""
        code = level.site.frame.code
        between = level.bad.reached & self.events.acting_at(level.site.frame)
        return any(
            code.dominates(index, write.instruction.index) and self._trades(level, index) for index in bits(between)
        )

    def _trades(self, level: Level, index: int) -> bool:
        return any(each.kind != "cancel" for each, _ in self.events.effects_at(level.site.frame.site(index)))

    def _sent(self, level: Level, sent: Sent) -> Consequence | None:
        if sent.outside.kind == "cancel":
            return None
        subject, skipped = level.origin.operation.subject, self._skipped_test(level, sent)
        if sent.given and self._is_sized_by(level.origin, sent):
            return Consequence(level, "sized", sent, False, True, subject, sent.given)
        default = sent.permitted_by or (level.handler if skipped else None)
        check = self._risk_check(level, skipped) if default else None
        request = self.program.request(sent.outside, sent.path)
        # An exit that goes ahead does no harm, and a price that is missing matters only to a check.
        if not default or (request.closes and not request.is_protective) or not (check or level.origin.reads_account):
            return None
        return Consequence(level, "permitted", sent, False, True, subject, default, check)

    def _is_sized_by(self, origin: Outside, sent: Sent) -> bool:
        """Whether the answer would have given an effect its size or, for a price, its price."""
        request, provenance = self.program.request(sent.outside, sent.path), self.program.provenance
        is_quote = origin.operation.subject in ("price", "book") and not means(origin.label, "request.series")
        fields = request.named("request.size", "request.price") if origin.reads_account or is_quote else []
        return any(provenance.of(each) & provenance.bit(origin) for each in fields)

    @staticmethod
    def _skipped_test(level: Level, sent: Sent) -> Site | None:
        """A test of the answer that could have stopped the effect, and that the failure jumps over."""
        frame, start = level.site.frame, level.site.instruction.index
        code, target = frame.code, sent.first.instruction
        for index in bits(target.controls & level.good.reached & ~level.bad.reached):
            test = code.instructions[index]
            if (
                test.op is Op.BRANCH
                and code.slices[index] >> start & 1
                and code.blocking_side(test, target.index) is not None
            ):
                return Site(frame, test)
        return None

    def _risk_check(self, level: Level, skipped: Site | None) -> Site | None:
        """The test on the way that is a risk check: one that is declared or named so, or that compares with a limit."""
        declared = self.program.graph.models.guards
        for each in level.downwards():
            frame = each.site.frame
            is_named = frame.qualified_name in declared or frame.name in declared or _names_a_check(frame.name)
            if frame.module and each is not level and (is_named or _compares_answer(each)):
                return each.site
            for index in (*each.bad.on_defaults, *((skipped.instruction.index,) if skipped and each is level else ())):
                names = (frame.code.name_of(slot) for slot in bits(frame.code.slices[index]))
                if any(map(_names_a_check, names)):
                    return frame.site(index)
        return skipped


def _in_handler(level: Level, event: Written) -> Site | None:
    """The handler that makes a write, and so takes a lost answer for a "no"."""
    is_own = level.bad.handler and not level.good.reached >> event.first.instruction.index & 1
    return level.bad.handler if is_own and level.ending.name == endings.AMBIGUOUS else None


def _compares_answer(level: Level) -> bool:
    """Whether a function answers yes or no in the read's place, and otherwise compares what it read with a bound."""
    exits = [settle(each.value).value or UNKNOWN for each in level.bad.exits]
    if not any(type(each.content) is Constant and each.content.is_flag for each in exits):
        return False
    frame = level.site.frame
    inner = [edge.callee for call in frame.each_edge() if not call.callee.module for edge in call.callee.each_edge()]
    comparisons = (
        (each.code, made) for each in (frame, *inner) for made in each.code.of(Op.OPERATOR) if made.name[0] in "<>"
    )
    return any(all(code.instructions[slot].constant != 0 for slot in made.args) for code, made in comparisons)


def _is_null_write(each: Claimed) -> bool:
    return each.event.write.how == "set" and is_null(each.event.value)


def _names_a_check(name: str) -> bool:
    return means(name, "call.guard", "call.permission", "state.risk") and not means(name, "call.not_guard")


def _one_of_each_form(failures: list[endings.Ending]) -> list[endings.Ending]:
    """A read's failures differ little, so one that is raised and one that is returned stand for all."""
    found: dict[bool, endings.Ending] = {}
    for each in sorted(failures, key=lambda each: each.name != endings.AMBIGUOUS):
        if not each.is_guessed:
            found.setdefault(bool(each.classes), each)
    refused = [each for each in failures if each.classes and each.name == endings.REFUSED]
    return [*found.values(), *refused[:1]]
