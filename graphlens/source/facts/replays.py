"""Mirrors that messages and polls add to, and what keeps one message from counting twice."""

from __future__ import annotations

from functools import cached_property
from itertools import takewhile

from graphlens.graph.store import Term
from graphlens.source import ir
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.places import holders, in_table, is_from_storage, names_of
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
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Event, Foreign, Guard, Invoke, Outside, Visit, Write, acts
from graphlens.source.flow.values import (
    ELEMENT,
    Cell,
    Mark,
    Obj,
    Opaque,
    Sources,
    computed,
    deep_sources,
    marks,
    parts,
    words_of,
)
from graphlens.source.models.sql import unique_columns
from graphlens.source.words import means


def state_accumulations(facts: Facts) -> None:
    for write, claim in facts.mirrors.claims("position", "balance", "order", ""):
        if _adds_an_amount(write, claim) or _lists_a_fill(facts, write, claim):
            for path in facts.program.paths(write)[:12]:
                delivery = _Delivery(facts, path, write)
                if (delivery.kind and facts.program.is_taken(path)) or (delivery.hook and delivery.kind):
                    delivery.state(claim)


def _adds_an_amount(write: Write, claim: Claim) -> bool:
    is_amount = claim.quantity in ("position", "balance") or (
        claim.quantity == "order" and means(write.cell.name, "reply.filled")
    )
    is_kept = write.cell.owner is not None
    return (
        claim.says == "adjusted" and is_kept and is_amount and not means(claim.target, "request.price", "quantity.book")
    )


def _lists_a_fill(facts: Facts, write: Write, claim: Claim) -> bool:
    """Whether it appends to a list of fills that is summed."""
    if write.how != "insert" or not means(claim.target, "state.fills") or in_table(write.cell):
        return False
    made = (each for frame in facts.program.survey.frames for each in frame.made.values())
    sums = (each for each in made if isinstance(each, Mark) and each.kind == "sum")
    return last_name(write.instruction.expr) != "add" and any(write.cell in each.operands[0].sources for each in sums)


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
            is_fill = write.how == "insert" or any(
                means(field.name, "request.size", "reply.filled", "reply.cost", "quantity.position")
                for field in messages_in(used)
            )
            self.kind = "Redelivery" if is_repeated else "Stream" if is_fill else ""
        elif (
            (polled := replies_in(used, "fills"))
            and polled[0].call
            and facts.program.recurs(polled[0].call)
            and _is_kept_between_polls(write)
        ):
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
            *(each for each in cells_in(sources) if self.hook and isinstance(each, Opaque) and _is_of_request(each)),
        ]

    @cached_property
    def _steps(self) -> list[Event]:
        """The way from the function that gets the message down to the write."""
        spawns = [position for position, call in enumerate(self.path.through) if call.how == "spawn"]
        return steps_of(Visit(self.write, self.path.through[spawns[-1] + 1 if spawns else 0 :]))

    def _follows_a_trade(self) -> bool:
        """A message that makes the bot trade is a signal, and what it then books is its own order."""
        frames = [step.frame for step in self._steps]
        first = frames.index(self.call.frame) if self.call and self.call.frame in frames else 0
        earlier = (each for step in self._steps[first:] for each in acts_before(step))
        return self.kind != "Poll" and any(is_call(each.event, *TRADES) for each in earlier)

    def state(self, claim: Claim) -> None:
        facts, write = self.facts, self.write
        if self._follows_a_trade():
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
                is_refused = isinstance(row, Write) and row.unique and not (is_absorbed or _ignores_conflict(row))
                if is_refused and isinstance(row, Write) and self._has_id_for_key(row):
                    return True
        return False

    def _has_id_for_key(self, row: Write) -> bool:
        """Where the project creates the table, the id has to be in a column that is declared unique."""
        columns = {name.lower() for name, part in parts(row.value, depth=1) if self._ids(part.sources)}
        calls = self.facts.program.survey.events(Foreign)
        keys = unique_columns((word for call in calls for word in words_of(call.arguments.at(0))), row.path[0])
        if keys is None or not columns or any(name.startswith("column ") for name in columns):
            return bool(self._ids(deep_sources(row.value))) and keys != set()
        return not keys.isdisjoint(columns)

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
        if isinstance(owner, Obj) and self._is_made_anew(owner):
            return False
        is_named = any(means(name, "state.seen") for name in names_of(seen))
        is_filled_elsewhere = not writes and (seen.value is not None or not isinstance(owner, Obj) or in_table(seen))
        replaced = (write for cell in holders(seen)[1:2] for write in self.facts.program.writes.get(cell, ()))
        emptied = (write for write in replaced if not write.value.sources)
        if any(map(self._forgets, (*(write for write in writes if write.how == "delete"), *emptied))):
            return False
        noting = (write for write in writes if write.how != "delete" and not _adds_an_object(write))
        added = [written_sources(write) for write in noting if not self._excludes(write)]
        if any(means(field.name, "reply.of_delivery") for sources in added for field in self._fields(sources)):
            return False
        is_noted = any(self._ids(sources) or (is_named and self._fields(sources)) for sources in added) or (
            is_named and is_filled_elsewhere
        )
        return is_noted and bool(self._ids(tested) or (is_named and not marks(tested, "fresh")))

    def _is_made_anew(self, seen: Obj) -> bool:
        """Whether a collection is made empty for each connection or each message, while the mirror stays."""
        makers = [seen.frame, *(cell.owner.frame for cell in seen.holders if isinstance(cell.owner, Obj))]
        kept = {cell.owner.frame for cell in holders(self.write.cell) if isinstance(cell.owner, Obj)}
        program, starts_empty = self.facts.program, seen.items is None and seen.kind != "table" and not seen.rest
        if not starts_empty or not kept.isdisjoint(makers):
            return False
        spawns = [call.callee for call in self.path.through if call.how == "spawn" and call.trigger != "outside"]
        opening = {
            call.frame
            for call in program.calls("connect")
            if program.recurs(call) and program.has_main and not repeating_loop(call)
        }
        handling = {step.frame for step in self._steps} if spawns else set()
        is_loaded = any(is_from_storage(deep_sources(cell.value)) for cell in seen.cells.values() if cell.value)
        return (
            not is_loaded
            and all(maker in opening | handling or maker is seen.frame for maker in makers)
            and any(maker in opening | handling for maker in makers)
        )

    def _excludes(self, write: Write) -> bool:
        """Whether a write is on another branch than the booking, so that some messages do not get both."""
        code = write.frame.routine.code
        own = [step for step in self._steps if step.frame.routine is write.frame.routine]
        tests = [guard for guard in write.guards if guard.kind == "test" and self._fields(guard.value.sources)]
        is_left_out = any(step.pc < guard.pc and not self._ids(guard.value.sources) for step in own for guard in tests)
        return is_left_out or any(
            code.reaches(0, step.pc) and not code.reaches(*sorted((step.pc, write.pc))) for step in own
        )

    def _forgets(self, write: Write) -> bool:
        """Whether an id is dropped while it can still come again. Dropping it after an error allows a retry."""
        if self._ids(write.address.sources):
            return not any(guard.kind == "handler" for guard in write.guards)
        if any(guard.kind == "test" for guard in write.guards):
            return False
        callers = write.frame.callers
        reconnects = any(is_call(event, "connect") for event in write.frame.events)
        polls = self.kind == "Poll" and any(step.frame is write.frame for step in self._steps)
        return reconnects or polls or any(call.trigger == "listener" for call in callers)


def _ignores_conflict(row: Write) -> bool:
    """Whether the call that inserts, one chained to it or an option lets a second row pass in silence."""
    calls = takewhile(lambda step: step.do is Do.CALL, row.frame.routine.code.instructions[row.pc : row.pc + 3])
    names = [last_name(step.expr) for step in calls]
    given = getattr(row.instruction.expr, "args", ())
    options = [
        *getattr(row.instruction.expr, "keywords", ()),
        *(entry for each in given for entry in getattr(each, "entries", ())),
    ]
    names += [str(entry.key.value) for entry in options if isinstance(entry.key, ir.Const)]
    return any(means(name, "call.ignores_conflict") for name in names)


def _adds_an_object(write: Write) -> bool:
    """A set of JavaScript tells objects apart by identity, and each delivery is a new object."""
    atom = write.value.atoms[0]
    is_whole = isinstance(atom, Opaque) and any(means(name, "request.size") for name in atom.cells)
    return is_whole and not write.site.routine.is_python and last_name(write.instruction.expr) == "add"


def _is_kept_between_polls(write: Write) -> bool:
    owner = holders(write.cell)[-1].owner
    is_local = isinstance(owner, Obj) and owner.frame is write.frame and write.frame.routine.parent is not None
    return not is_local or repeating_loop(write) is not None


def _is_hook(call: Invoke) -> bool:
    module = call.callee.routine.module
    file = module.name if module and call.trigger == "outside" else ""
    return means(f"{call.topic} {call.callee.routine.name} {file}", "trigger.webhook")


def _is_of_request(field: Opaque) -> bool:
    """Some servers hand the request over in a global."""
    return field.root == "made" and field.path[:1] == ("request",)


def _outlives_passes(local: Obj) -> bool:
    """Whether it is made before the loop that receives."""
    events = local.frame.events if local.frame else []
    repeated = [event for event in events if repeating_loop(event)]
    around = (loop for event in repeated if is_call(event, "connect") for loop in event.instruction.loops())
    is_per_connection = any(loop.line < local.site.line for loop in around)
    return not is_per_connection and any(each.instruction.loops()[0].line > local.site.line for each in repeated)
