"""What each call places, and what for: an entry, an exit, or the stop or target that covers a position."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphlens.source.linking.atoms import Frame, Site
from graphlens.source.relations.constants import Ref
from graphlens.source.relations.lifetime import AT_ONCE, in_endless_loop
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.program import Program
from graphlens.source.relations.requests import Request
from graphlens.source.relations.ways import Way
from graphlens.source.ssa import Op, bits
from graphlens.source.words import means

STOP, TARGET, EXIT, ENTRY = "stop", "target", "exit", "entry"


@dataclass(eq=False)
class Order:
    """A submit, as one call leads to it."""

    way: Way
    #: As the lowest call that settles its side and type makes it.
    request: Request
    #: ENTRY where nothing says otherwise.
    role: str
    #: The same order one call further down.
    below: Order | None = None

    @property
    def site(self) -> Site:
        return self.way.top

    @property
    def is_cover(self) -> bool:
        return self.role in (STOP, TARGET)

    @property
    def is_spelled_out(self) -> bool:
        """Whether a side or a size can be seen, as it cannot in a request that is only guessed to be an order."""
        return bool(self.request.side or self.request.named("request.side", "request.size"))

    @property
    def is_first_of_role(self) -> bool:
        return self.below is None or self.below.role != self.role


class Orders:
    """Sets of instructions are bit masks. Ways that meet in a call and ask for the same are followed up as one."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._cancels: dict[Frame, int] = {}
        self.all = [order for outside in program.outsides.of("submit") for order in self._to(outside)]
        self.at: dict[Frame, dict[int, list[Order]]] = {}
        for order in self.all:
            frame, call = order.site
            self.at.setdefault(frame, {}).setdefault(call.index, []).append(order)

    def _to(self, outside: Outside) -> Iterator[Order]:
        request = self._program.request(outside)
        waiting, seen = [Order(Way(outside), request, self._role(request))], set()
        for order in waiting:
            yield order
            is_open = self._is_open(order.request)
            for way in order.way.longer():
                edge, request = way.edges[0], order.request
                if edge.kind not in AT_ONCE:
                    continue
                is_named = means(edge.caller.name, "request.exit", "request.cover", "request.stop")
                if is_open or (order.role == ENTRY and is_named):
                    request = self._program.request(outside, way.stack)
                role = (
                    order.role if request is order.request or (order.is_cover and not is_open) else self._role(request)
                )
                if (key := (edge.site, role, request.side, request.fills)) not in seen:
                    seen.add(key)
                    waiting.append(Order(way, request, role, order))

    def _is_open(self, request: Request) -> bool:
        """Whether a caller can still change what kind of order it is."""
        return any(
            self._program.constants.is_open(value)
            for name, value in request.fields
            if means(name, "request.trigger")
            or not means(name, "request.size", "request.price", "request.market", "request.key")
        )

    def _role(self, request: Request) -> str:
        constants = self._program.constants
        typed = request.named("request.type")
        types = [text for value in typed for text in constants.texts(value)] or self._types_on_way(request)
        types = [text for text in (*types, request.outside.operation.method) if means(text, "request.protective")]
        if not request.is_protective and not (types and not request.fills):
            return EXIT if request.closes else ENTRY
        is_bracket = any(
            means(name, "request.attached") and constants.truth(value) is not False for name, value in request.fields
        )
        if is_bracket and not types and not request.named("request.closes"):
            return ENTRY
        prices = [value.frame.code.name_of(value.slot) for value in request.named("request.trigger", "request.price")]
        for names in (types, [*prices, *request.function_names[-2:]]):
            if any(means(name, "request.stop") for name in names):
                return STOP
            if any(means(name, "request.target") for name in names):
                return TARGET
        return STOP

    def _types_on_way(self, request: Request) -> list[str]:
        """Where an order's type is lost on its way down, as in a queue of intents, the type that the top call gives."""
        if not request.stack or request.stack[0].site.instruction.op is not Op.CALL:
            return []
        constants, (frame, call) = self._program.constants, request.stack[0].site
        fields = constants.fields(constants.given_to(Ref(frame, call.index)))
        texts = [text for name, value in fields if means(name, "request.type") for text in constants.texts(value)]
        return texts if all(means(text, "request.protective", "request.lasting") for text in texts) else []

    @cached_property
    def covers(self) -> list[Order]:
        """The stops and targets, each at the lowest call that makes it one."""
        return [
            each
            for each in self.all
            if each.is_cover and each.is_first_of_role and each.is_spelled_out and self.can_run(each.site)
        ]

    def can_run(self, site: Site) -> bool:
        """False in a function that nothing uses, unless the project is a library, in which nothing starts an order."""
        return site.frame not in self._program.lifetime.unused or self._is_library

    @cached_property
    def _is_library(self) -> bool:
        return all(each.site.frame in self._program.lifetime.unused for each in self.all)

    def is_typed_by_caller(self, order: Order) -> bool:
        return any(map(self._program.constants.is_open, order.request.named("request.type")))

    def placed_at(self, site: Site) -> list[Order]:
        return self.at.get(site.frame, {}).get(site.instruction.index, [])

    def before(self, site: Site) -> list[Order]:
        """The orders that a function may have placed when it comes to a call, latest first."""
        frame, call = site
        own = self.at.get(frame, {})
        return [
            each for index in sorted(own, reverse=True) if frame.code.precedes(index, call.index) for each in own[index]
        ]

    def cancels(self, frame: Frame) -> int:
        """The instructions of a frame that cancel an order, or call something that does."""
        if frame not in self._cancels:
            cancelling, anchored = self._program.lifetime.cancelling, self._program.outsides.at.get(frame, {})
            own = {index for index, found in anchored.items() if any(each.kind == "cancel" for each in found)}
            own |= {edge.site.instruction.index for edge in frame.each_edge() if edge.callee in cancelling}
            self._cancels[frame] = sum(1 << index for index in own)
        return self._cancels[frame]

    def cancels_before(self, site: Site) -> list[Site]:
        frame, call = site
        return [frame.site(index) for index in bits(self.cancels(frame)) if frame.code.precedes(index, call.index)]

    def is_recurring_without(self, site: Site, role: str) -> bool:
        """Whether a call is made again and again by some way on which no order of this role comes just before it."""
        lifetime, waiting = self._program.lifetime, [site]
        for each in waiting:
            if not self.follows(each, role):
                if lifetime.starts_anew(each):
                    return True
                waiting += [edge.site for edge in each.frame.callers if edge.site not in waiting]
        return False

    def follows(self, site: Site, role: str) -> Order | None:
        """The order of this role that a call comes after and shares a value with."""
        found = (
            each for each in self.before(site) if each.role == role and each.is_spelled_out and shared(each.site, site)
        )
        loop = site.instruction.loop
        is_watch = loop is not None and loop.is_endless and in_endless_loop(site)
        return next(
            (each for each in found if not (is_watch and loop and each.site.instruction.index not in loop)), None
        )


def given(site: Site) -> int:
    """The access paths that a call's arguments are made from."""
    frame, call = site
    mask = 0
    for slot in call.args[1:]:
        mask |= frame.code.slices[slot]
    return mask


def shared(first: Site, second: Site) -> int:
    """The access paths that two calls of one function are both given, or by which the second rests on the first."""
    code, later = second.frame.code, given(second)
    for guard in second.instruction.each_guard():
        for slot in code.instructions[guard.branch].args:
            later |= code.slices[slot] & 1 << first.instruction.index
    return (given(first) | 1 << first.instruction.index) & later
