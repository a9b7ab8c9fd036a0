"""The orders that go ahead on a lost answer, and the risk checks that were to stop them."""

from __future__ import annotations

from graphlens.source.linking.atoms import Frame, Site
from graphlens.source.outcomes import permits
from graphlens.source.outcomes.builtins import settle
from graphlens.source.outcomes.consequences import Consequence
from graphlens.source.outcomes.events import Sent
from graphlens.source.outcomes.permits import FED, SKIPPED, Permit
from graphlens.source.outcomes.tracing import Level
from graphlens.source.outcomes.values import UNKNOWN, Constant, Fields, Value, default_of, is_null, options, parts
from graphlens.source.relations.program import Program
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means

#: The subjects of which a default says "there is none", which every limit allows.
HOLDINGS = ("position", "orders")


class Gates:
    def __init__(self, program: Program) -> None:
        self._program = program

    def passed(self, level: Level, sent: list[Sent]) -> list[Consequence]:
        """What the lost answer sizes or permits among these effects, entries first."""
        orders = [each for each in sent if each.outside.kind != "cancel"]
        orders.sort(key=lambda each: not self._program.request(each.outside, each.path).opens)
        found = (self._permitted(level, each) or self._sized(level, each) for each in orders)
        return [each for each in found if each]

    def _permitted(self, level: Level, sent: Sent) -> Consequence | None:
        origin, permit = level.origin, permits.permit_of(level, sent)
        subject = origin.operation.subject
        if permit is None or self._is_harmless_exit(level, sent):
            return None
        # A limit that is skipped stays skipped, whatever else the default goes on to meet.
        judged = level.below if permit.how == SKIPPED and permit.is_bound else level
        is_open = permit.how == FED or (judged is not None and permits.is_in_doubt(judged))
        if is_open and not (_is_generous(level) and (origin.reads_account or permit.how != FED or permit.is_bound)):
            return None
        if permit.is_conditional and subject in ("order", "fills"):
            return None
        check = self._risk_check(level, permit)
        if not (check or origin.reads_account):
            return None
        return Consequence(level, "permitted", sent, False, True, subject, permit.default, check, test=permit.test)

    def _is_harmless_exit(self, level: Level, sent: Sent) -> bool:
        """An exit that goes ahead does no harm, unless it joins one that is resting unseen."""
        request = self._program.request(sent.outside, sent.path)
        if request.is_protective:
            return level.origin.operation.subject != "orders"
        names = request.function_names
        sells = any(means(name, "request.exit") and not means(name, "request.entry") for name in names)
        return request.closes or (sells and not request.opens and level.origin.operation.subject != "orders")

    def _sized(self, level: Level, sent: Sent) -> Consequence | None:
        origin, provenance = level.origin, self._program.provenance
        subject = origin.operation.subject
        is_quote = subject in ("price", "book") and not means(origin.label, "request.series")
        if not sent.given or not (origin.reads_account or is_quote) or permits.is_in_doubt(level):
            return None
        if origin.reads_account and self._is_harmless_exit(level, sent):
            return None
        fields = self._program.request(sent.outside, sent.path).fields
        amounts = [value for name, value in fields if is_amount(name)]
        if not any(provenance.of(each) & provenance.bit(origin) for each in amounts):
            return None
        check = next((each.site for each in level.downwards() if each is not level and self._is_check(each)), None)
        return Consequence(level, "sized", sent, False, True, subject, sent.given, check)

    def _is_check(self, level: Level) -> bool:
        """A function that only hands on a read of the account checks nothing, though its name speaks of margin."""
        is_deciding = bool(level.bad.decided) or not level.origin.reads_account
        return is_deciding and is_check(self._program, level.site.frame)

    def _risk_check(self, level: Level, permit: Permit) -> Site | None:
        """The test on the way that is a risk check: one that is declared or named so, or that compares with a limit."""
        if level.origin.operation.subject == "order":
            return None  # asking how an order has ended is no risk check
        for each in reversed([*level.downwards()][1:]):
            if self._is_check(each) or _compares_answer(each):
                return each.site
        frame, test = permit.test
        names = (frame.code.name_of(slot) for slot in bits(frame.code.slices[test.index]))
        refuses = permit.is_bound and permit.stops
        if any(names_a_check(name) and (refuses or means(name, "call.permission")) for name in names):
            return permit.test
        is_limit = permit.is_bound or (level.origin.reads_account and permit.default == level.bad.handler)
        return permit.test if permit.how == SKIPPED and is_limit else None


def is_check(program: Program, frame: Frame) -> bool:
    """Whether a function is declared to be a risk check, or is named as one."""
    declared = program.graph.models.guards
    return bool(frame.module) and (
        frame.qualified_name in declared or frame.name in declared or names_a_check(frame.name)
    )


def names_a_check(name: str) -> bool:
    return means(name, "call.guard", "call.permission", "state.risk") and not means(name, "call.not_guard")


def is_amount(name: str) -> bool:
    """Whether a field holds a size or a price, and not the step that one is rounded to."""
    return means(name, "request.size", "request.price", "reply.filled", "reply.price") and not means(
        name, "state.static", "reply.cost"
    )


def _is_generous(level: Level) -> bool:
    """Whether the default is one that limits tend to allow: nothing held, or a made-up amount other than zero."""
    if level.origin.operation.subject in HOLDINGS:
        return True
    first = next((each.outcome.value for each in reversed([*level.downwards()]) if _is_default(each)), None)
    return any(map(_has_amount, [first] if first else level.bad.values.values()))


def _is_default(level: Level) -> bool:
    return bool(level.outcome.value and default_of(level.outcome.value))


def _has_amount(value: Value, is_default: bool = False) -> bool:
    content, is_default = value.content, is_default or value.default is not None
    if type(content) is Constant:
        return is_default and isinstance(content.value, int | float) and not content.is_flag and content.value != 0
    return any(_has_amount(each, is_default) for each in parts(value))


def _compares_answer(level: Level) -> bool:
    """Whether a function gives a verdict, for which it or its callback compares the answer with a bound."""
    frame, start = level.site.frame, level.site.instruction.index
    code = frame.code
    exits = [each for out in level.bad.exits for each in options(settle(out.value).value or UNKNOWN)]
    is_returned = any(code.bare(each.args[0]).name[:1] in ("<", ">") for each in code.returns)
    if not frame.module or not (is_returned or any(map(_is_verdict, exits))):
        return False
    own = [(code, each) for each in code.of(Op.OPERATOR) if code.slices[each.index] >> start & 1]
    callbacks = [
        edge.callee.code for call in frame.each_edge() if not call.callee.module for edge in call.callee.each_edge()
    ]
    made = (*own, *((inner, each) for inner in callbacks for each in inner.of(Op.OPERATOR)))
    return any(permits.compares(*each) for each in made)


def _is_verdict(value: Value) -> bool:
    content = value.content
    if type(content) is Fields:
        return any(means(name, "call.verdict") and not is_null(each) for name, each in content.items)
    flag = (parts(value) or (value,))[0].content
    return type(flag) is Constant and flag.is_flag
