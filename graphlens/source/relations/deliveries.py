"""Where messages and polled fills arrive, and the writes that each of them reaches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from graphlens.source.linking.atoms import Edge, External, Frame, Site
from graphlens.source.relations.constants import Ref, Stack, stack_within
from graphlens.source.relations.identity import Identity, Subject
from graphlens.source.relations.lifetime import AT_ONCE
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.program import Program
from graphlens.source.relations.slicing import tests_of
from graphlens.source.relations.variables import Variables
from graphlens.source.relations.writes import Write
from graphlens.source.ssa import Instruction, Op
from graphlens.source.words import means

#: The kinds of edge along which a message is handed on.
HANDING = frozenset({*AT_ONCE, "thread", "timer", "callback"})


@dataclass(eq=False)
class Delivery:
    #: "Stream", "Poll", or "Redelivery" for a queue or a webhook.
    kind: str
    #: The call that receives or subscribes.
    site: Site
    #: The function that gets each message, and the slots that hold it there.
    frame: Frame
    slots: tuple[int, ...]
    outside: Outside | None = None
    #: Whether all that the function does is done for one message. Otherwise it receives them in a loop.
    is_handler: bool = True
    #: Whether only names say that messages arrive here.
    is_guessed: bool = False


class Visit(NamedTuple):
    """A function that handles a message, and the calls that bring it there."""

    frame: Frame
    subject: Subject
    stack: Stack
    #: The places that the message has passed through outside the stack: a return, or a queue.
    before: tuple[Site, ...] = ()


class Arrival(NamedTuple):
    """A write that a message reaches."""

    delivery: Delivery
    visit: Visit
    write: Write

    @property
    def path(self) -> list[Site]:
        return [*self.visit.before, *(edge.site for edge in self.visit.stack), self.write.site]

    def ref(self, frame: Frame, slot: int) -> Ref:
        return Ref(frame, slot, stack_within(frame, self.visit.stack))

    def carries(self, slot: int) -> bool:
        """Whether a value in the write's function is made from the message."""
        return self.visit.subject.holds(self.visit.frame, slot)

    def tests(self) -> Iterator[tuple[Site, Instruction]]:
        """Each place on the way, with each test that can keep it from running."""
        return ((site, test) for site in self.path for test in tests_of(site))


class Deliveries:
    def __init__(self, program: Program, variables: Variables) -> None:
        self._program = program
        self._variables = variables
        self._visits: dict[Delivery, list[Visit]] = {}
        self._writes: dict[Delivery, list[Write]] = {}

    @cached_property
    def all(self) -> list[Delivery]:
        found = list(self._received())
        for frame in (each for each in self._program.frames if each.module):
            found += filter(None, map(self._started, frame.each_edge()))
            found += self._iterated(frame)
        handled = {each.frame for each in found}
        reached = set(self._program.lifetime.led_to_by(handled, HANDING))
        uncalled = [each for each in self._program.frames if each.module and each.closure and each not in reached]
        return [*found, *filter(None, map(self._named, uncalled))]

    def _received(self) -> Iterator[Delivery]:
        for each in self._program.outsides.all:
            frame, call = each.anchor
            is_redelivered = bool(each.operation.fixed.get("redelivers"))
            if each.kind == "receive":
                kind = "Redelivery" if is_redelivered else "Stream"
                is_handler = is_redelivered and not any(
                    other.loop for other in (call, *frame.code.users.get(call.index, ()))
                )
                yield Delivery(kind, each.anchor, frame, (call.index,), each, is_handler)
            elif (
                each.kind == "read" and each.operation.subject == "fills" and self._program.lifetime.recurs(each.anchor)
            ):
                yield Delivery("Poll", each.anchor, frame, (call.index,), each, False)

    def _started(self, edge: Edge) -> Delivery | None:
        callee = edge.callee
        if edge.kind not in ("message", "route", "listener", "callback") or callee.module is None:
            return None
        anchored = self._program.outsides.at.get(edge.caller, {}).get(edge.site.instruction.index, [])
        outside, slots = next(iter(anchored), None), _parameters(callee)
        if edge.kind == "message":
            is_redelivered = (
                outside and outside.operation.fixed.get("redelivers") and outside.operation.subject != "fills"
            )
            is_news = not means(edge.topic, "trigger.closed", "trigger.opened", "reply.error")
            return (
                Delivery("Redelivery" if is_redelivered else "Stream", edge.site, callee, slots, outside)
                if is_news
                else None
            )
        names = f"{edge.topic}_{callee.code.function.name}"
        if edge.kind != "listener" and means(names, "trigger.webhook"):
            return Delivery("Redelivery", edge.site, callee, slots)
        is_emitted = any(other.kind == "emit" for other in callee.callers)
        if edge.kind != "route" and not is_emitted and means(names, "trigger.fill", "trigger.streamed"):
            return Delivery("Stream", edge.site, callee, slots, is_guessed=True)
        return None

    def _iterated(self, frame: Frame) -> Iterator[Delivery]:
        """Loops over a connection."""
        for each in frame.code.of(Op.ITERATE):
            source = each.args[0]
            makers = [link.made_at for atom in frame.values[source] if type(atom) is External for link in atom.chain()]
            called = [site.frame.library.get(site.instruction.index) for site in makers if site]
            is_socket = any(call and call.operation.kind == "connect" for call in called)
            is_named = each.form == "async" and means(frame.code.name_of(source), "trigger.socket")
            if (is_socket or is_named) and frame.code.instructions[source].op is not Op.CALL:
                yield Delivery("Stream", Site(frame, each), frame, (each.index,), None, False, not is_socket)

    @staticmethod
    def _named(frame: Frame) -> Delivery | None:
        """A handler that a framework calls by its name or by its file's."""
        assert frame.module
        name, start = frame.code.function.name, frame.site(0)
        if frame.callers or not frame.code.params:
            return None
        is_served = means(name, "request.verb", "trigger.registers", "trigger.serves")
        if means(name, "trigger.webhook") or (
            is_served and means(f"{frame.module.name}_{frame.qualified_name}", "trigger.webhook")
        ):
            return Delivery("Redelivery", start, frame, _parameters(frame), is_guessed=True)
        if (
            means(name, "trigger.handles")
            and means(name, "trigger.fill", "trigger.streamed")
            and frame.name in frame.module.outline.mentions
        ):
            return Delivery("Stream", start, frame, _parameters(frame), is_guessed=True)
        return None

    def visits(self, delivery: Delivery) -> list[Visit]:
        """The functions that are handed a message, each by the shortest way through every call of it."""
        found = self._visits.get(delivery)
        if found is None:
            found = self._visits[delivery] = [Visit(delivery.frame, _subject(delivery.frame, delivery.slots), ())]
            seen: set[Edge | Site] = set()
            for visit in found:
                for step, onward in (
                    *self._calls(delivery, visit),
                    *self._returns(delivery, visit),
                    *self._queued(visit),
                ):
                    if step not in seen:
                        seen.add(step)
                        found.append(onward)
        return found

    @staticmethod
    def _calls(delivery: Delivery, visit: Visit) -> Iterator[tuple[Edge | Site, Visit]]:
        # What a webhook does is repeated, whether or not it is handed any of the event.
        is_whole = delivery.kind == "Redelivery" and delivery.is_handler
        for edge in visit.frame.each_edge():
            if edge.kind in HANDING and edge.kind != "new":
                subject = Identity.passed(visit.subject, edge)
                if is_whole or subject.within(edge.callee):
                    yield edge, Visit(edge.callee, subject, (*visit.stack, edge), visit.before)

    @staticmethod
    def _returns(delivery: Delivery, visit: Visit) -> Iterator[tuple[Edge | Site, Visit]]:
        """A function that fetches messages hands them to its callers."""
        frame = visit.frame
        ends = [each for each in frame.code.returns if visit.subject.holds(frame, each.args[0])]
        for edge in frame.callers if ends and not visit.stack and delivery.outside else ():
            if edge.kind == "call":
                subject = _subject(edge.caller, (edge.site.instruction.index,))
                yield edge.site, Visit(edge.caller, subject, (), (*visit.before, Site(frame, ends[0])))

    def _queued(self, visit: Visit) -> Iterator[tuple[Edge | Site, Visit]]:
        """A message that is put on a queue goes on where that queue is emptied."""
        for write in self._variables.written_in(visit.frame):
            if (
                write.how == "insert"
                and write.key < 0
                and write.value
                and visit.subject.holds(visit.frame, write.value.slot)
            ):
                before = (*visit.before, *(edge.site for edge in visit.stack), write.site)
                for taking in self._variables.of(write.cell).writes:
                    frame, call = taking.site
                    if frame.builtins.get(call.index) == "take":
                        yield taking.site, Visit(frame, _subject(frame, (call.index,)), (), before)

    def arrivals(self, delivery: Delivery) -> Iterator[Arrival]:
        for visit in self.visits(delivery):
            yield from (Arrival(delivery, visit, write) for write in self._variables.written_in(visit.frame))

    def writes(self, delivery: Delivery) -> list[Write]:
        """All that the functions which handle a message write, themselves or through others."""
        if delivery not in self._writes:
            frames = self._program.lifetime.led_to_by((visit.frame for visit in self.visits(delivery)), HANDING)
            self._writes[delivery] = [write for frame in frames for write in self._variables.written_in(frame)]
        return self._writes[delivery]


def _parameters(frame: Frame) -> tuple[int, ...]:
    return tuple(slot for slot in frame.code.params if frame.code.instructions[slot].op is Op.PARAM)


def _subject(frame: Frame, slots: tuple[int, ...]) -> Subject:
    return Subject(((frame, sum(1 << slot for slot in slots)),))
