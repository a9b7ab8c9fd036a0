"""Mirrors that messages and polls add to, and what keeps one message from counting twice."""

from __future__ import annotations

from functools import cached_property

from graphlens.graph.store import Term
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.places import holders, names_of
from graphlens.source.facts.program import (
    TRADES,
    acts_before,
    cells_in,
    guard_sources,
    is_call,
    messages_in,
    repeating_loop,
    replies_in,
    steps_of,
)
from graphlens.source.flow import heap
from graphlens.source.flow.events import Event, Guard, Invoke, Outside, Visit, Write, acts
from graphlens.source.flow.values import ELEMENT, Cell, Obj, Opaque, Sources, computed, deep_sources, marks
from graphlens.source.words import means


def state_accumulations(facts: Facts) -> None:
    for write, claim in facts.mirrors.claims("position", "balance", "order"):
        is_amount = claim.quantity != "order" or means(write.cell.name, "reply.filled")
        if (
            claim.says == "adjusted"
            and write.cell.owner
            and is_amount
            and not means(claim.target, "request.price", "quantity.book")
        ):
            for path in facts.program.paths(write)[:12]:
                delivery = _Delivery(facts, path, write)
                if (delivery.kind and facts.program.is_taken(path)) or (delivery.hook and delivery.kind):
                    delivery.state(claim)


class _Delivery:
    """What hands a message to a write, on one way."""

    def __init__(self, facts: Facts, path: Visit, write: Write) -> None:
        self.facts = facts
        self.path = path
        self.write = write
        self.hook = next((call for call in path.through if call.how == "spawn" and _is_hook(call)), None)
        #: Redelivery, Stream, Poll, or nothing where no message leads to it.
        self.kind = ""
        self.call: Outside | None = None
        used, chosen_by = deep_sources(write.value), guard_sources(path) | write.address.sources
        if streamed := messages_in(used) or messages_in(chosen_by):
            self.call = streamed[0].call
            is_repeated = self.hook or (self.call and "redelivers" in self.call.operation.fixed)
            is_fill = any(
                means(field.name, "request.size", "reply.filled", "reply.cost", "quantity.position")
                for field in messages_in(used)
            )
            self.kind = "Redelivery" if is_repeated else "Stream" if is_fill else ""
        elif (polled := replies_in(used, "fills")) and polled[0].call and facts.program.recurs(polled[0].call):
            self.call, self.kind = polled[0].call, "Poll"
        elif self.hook and self._fields(used | chosen_by):
            self.kind = "Redelivery"

    def _fields(self, sources: Sources) -> list[Opaque]:
        """The fields of the message among some sources."""
        given = self.hook.callee.made.values() if self.hook else ()
        unknown = (source for source in sources if isinstance(source, Opaque) and source.root == "unknown")
        return [
            *messages_in(sources),
            *replies_in(sources, "fills"),
            *(each for each in unknown if holders(each)[-1] in given),
        ]

    @cached_property
    def _steps(self) -> list[Event]:
        """The way from the function that gets the message down to the write."""
        spawns = [position for position, call in enumerate(self.path.through) if call.how == "spawn"]
        return steps_of(Visit(self.write, self.path.through[spawns[-1] + 1 if spawns else 0 :]))

    def state(self, claim: Claim) -> None:
        facts, write = self.facts, self.write
        # A message that makes the bot trade is a signal, and what it then books is its own order.
        if self.kind != "Poll" and any(
            is_call(each.event, *TRADES) for step in self._steps for each in acts_before(step)
        ):
            return
        calls = [step for step in self._steps if isinstance(step, Invoke)]
        handing = [
            call
            for call in calls
            if self._fields(deep_sources(*call.arguments.values()) | guard_sources(Visit(call, ())))
        ]
        handler = handing[-1] if handing else write
        spawn = self.hook or next((call for call in reversed(self.path.through) if call.how == "spawn"), write)
        origin = facts.call(self.call) if self.call else facts.site(spawn.site, "a message arrives here")
        check = self._check()
        if facts.is_new("replay", write.site, origin, handler.site, check):
            steps = [
                facts.site(call.site, f"{caller_of(call)} books it without checking its id")
                for call in (handler, *handing[-3:])
            ]
            facts.state(
                "Accumulation",
                after=origin,
                delivery=Term(self.kind),
                silence=facts.trail(steps),
                via=facts.route(calls[calls.index(handler) + 1 :] if isinstance(handler, Invoke) else ()),
                impact=facts.write(write, claim, " once more"),
                mirror=facts.mirror(claim.mirror),
                replayCheck=Term(check),
            )

    def _check(self) -> str:
        """What makes a second delivery harmless: Id, Cursor, Unique, Difference, Status or NoCheck."""
        for mark in marks(self.write.value.sources, "difference"):
            total, last = mark.operands
            if self._fields(total.sources) and any(self._kept_from(cell) for cell in cells_in(last.sources)):
                return "Difference"
        if self.kind == "Poll" and self._polls_past_the_last():
            return "Cursor"
        checks = (self._guard_check(guard) for guard in self.path.guards if self._fields(guard.value.sources))
        return next(filter(None, checks), "Unique" if self._is_stored_uniquely() else "NoCheck")

    def _kept_from(self, cell: Cell) -> list[Write]:
        """The writes that set a lasting cell from the messages themselves."""
        return [
            each
            for each in self.facts.program.writes.get(cell, ())
            if each.how == "set" and self._fields(each.value.sources)
        ]

    def _polls_past_the_last(self) -> bool:
        """A poll from the time of the last fill gets that fill again."""
        asked = self.facts.request(self.call).sources
        for write in (write for cell in cells_in(asked) for write in self._kept_from(cell)):
            is_time = any(means(field.name, "reply.time") for field in self._fields(write.value.sources))
            if not marks(asked, "difference") and (not is_time or marks(asked | write.value.sources, "successor")):
                return True
        return False

    def _is_stored_uniquely(self) -> bool:
        for step in self._steps:
            for visit in acts_before(step):
                row, handler = visit.event, visit.top.instruction.handler
                is_absorbed = (
                    handler
                    and handler is not step.instruction.handler
                    and step.frame.routine.code.reaches(handler.pc, step.pc)
                )
                if isinstance(row, Write) and row.unique and self._ids(deep_sources(row.value)) and not is_absorbed:
                    return True
        return False

    def _ids(self, sources: Sources) -> list[Opaque]:
        """The fields that tell one event from another. An order has many fills, but one payment."""
        others = ("reply.party",) if self.kind == "Redelivery" else ("reply.party", "reply.order_id")
        return [
            each
            for each in self._fields(sources)
            if means(each.name, "reply.id", "reply.sequence") and not means(each.name, *others)
        ]

    def _guard_check(self, guard: Guard) -> str:
        sources = guard.value.sources
        for mark in marks(sources, "order", "equal"):
            compared = computed(*mark.operands).sources
            is_position = any(
                means(field.name, "reply.sequence", "reply.id", "reply.time") for field in self._fields(compared)
            )
            if is_position and any(cell.name != ELEMENT and self._kept_from(cell) for cell in cells_in(compared)):
                return "Cursor"
        own = holders(self.write.cell)
        if any(
            cell.name == ELEMENT and cell not in own and self._remembers(cell, sources) for cell in cells_in(sources)
        ):
            return "Id"
        statuses = {
            cell.name
            for cell in cells_in(sources)
            if means(cell.name, "reply.status") and cell not in self._fields(sources)
        }
        changed = (visit.event for visit in acts(guard.frame) if statuses)
        if any(cell.volatile and means(cell.name, "state.seen") for cell in cells_in(sources)):
            return "Id"
        return "Status" if any(isinstance(write, Write) and write.cell.name in statuses for write in changed) else ""

    def _remembers(self, seen: Cell, tested: Sources) -> bool:
        """Whether a collection keeps each message's id for good, and is asked about this one's."""
        owner, writes = seen.owner, self.facts.program.writes.get(seen, [])
        if isinstance(owner, Obj) and not heap.is_lasting(owner) and not _outlives_passes(owner):
            return False
        is_named = any(means(name, "state.seen") for name in names_of(seen))
        if any(self._forgets(write) for write in writes if write.how == "delete"):
            return False
        added = [written_sources(write) for write in writes if write.how != "delete" and not self._excludes(write)]
        is_noted = any(self._ids(sources) or (is_named and self._fields(sources)) for sources in added) or (
            is_named and not writes
        )
        return is_noted and bool(self._ids(tested) or (is_named and not marks(tested, "fresh")))

    def _excludes(self, write: Write) -> bool:
        """Whether a write is on another branch than the booking, so that no message gets both."""
        code = write.frame.routine.code
        own = [step for step in self._steps if step.frame.routine is write.frame.routine]
        return any(code.reaches(0, step.pc) and not code.reaches(*sorted((step.pc, write.pc))) for step in own)

    def _forgets(self, write: Write) -> bool:
        """Whether an id is dropped while it can still come again. Dropping it after an error allows a retry."""
        if self._ids(write.address.sources):
            return not any(guard.kind == "handler" for guard in write.guards)
        return not write.guards and any(call.trigger == "listener" for call in write.frame.callers)


def _is_hook(call: Invoke) -> bool:
    module = call.callee.routine.module
    file = module.name if module and call.trigger == "outside" else ""
    return means(f"{call.topic} {call.callee.routine.name} {file}", "trigger.webhook")


def _outlives_passes(local: Obj) -> bool:
    """Whether it is made before the loop that receives."""
    events = local.frame.events if local.frame else []
    return any(loop.line > local.site.line for event in events if (loop := repeating_loop(event)))
