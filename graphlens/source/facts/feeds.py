"""Mirrors that messages and polls feed: whether a message can count twice, go missing, or stop coming."""

from __future__ import annotations

from graphlens.graph.store import Node, Term
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim, holders, names_of, written_sources
from graphlens.source.facts.program import before, dominates, guard_sources, messages_in, repeating_loop, replies_in
from graphlens.source.flow import heap
from graphlens.source.flow.events import Event, Guard, Invoke, Outside, Visit, Write, visits
from graphlens.source.flow.values import ELEMENT, Cell, Obj, Opaque, Site, Sources, computed, deep_sources, marks
from graphlens.source.words import means, quantity_of

_TRADES = ("submit", "transfer")


class _Delivery:
    """What hands a message to the code on one path."""

    def __init__(self, facts: Facts, path: Visit, write: Write) -> None:
        self.facts = facts
        self.kind = ""
        self.site: Site = write.site
        self.call: Outside | None = None
        used, tested = deep_sources(write.value), guard_sources(path)
        self.hook = next((call for call in path.through if call.how == "spawn" and _is_hook(call)), None)
        polled = sorted(replies_in(used, "fills"), key=lambda reply: reply.path)
        streamed = sorted(messages_in(used) or messages_in(tested | write.address.sources), key=lambda message: message.path)
        if streamed:
            self.call = streamed[0].call
            listener = next((call for call in reversed(path.through) if call.how == "spawn"), None)
            self.site = self.call.site if self.call else listener.site if listener else write.site
            is_repeated = self.call is not None and "redelivers" in self.call.operation.fixed
            self.kind = "Redelivery" if is_repeated or self.hook else "Stream" if messages_in(used) else ""
        elif polled and polled[0].call and facts.program.recurs(polled[0].call):
            self.call, self.site, self.kind = polled[0].call, polled[0].call.site, "Poll"
        elif self.hook and self.parts(used | tested | write.address.sources):
            self.site, self.kind = self.hook.site, "Redelivery"

    def parts(self, sources: Sources) -> list[Opaque]:
        """The fields of the message among some sources."""
        found = [*messages_in(sources), *replies_in(sources, "fills")]
        if self.hook:
            given = set(self.hook.callee.made.values())
            found += [source for source in sources if isinstance(source, Opaque) and source.root == "unknown" and holders(source)[-1] in given]
        return found


def _is_hook(call: Invoke) -> bool:
    module = call.callee.routine.module
    return means(f"{call.topic} {call.callee.routine.name} {module.name if module and call.trigger == 'outside' else ''}", "trigger.webhook")


def state_accumulations(facts: Facts) -> None:
    for mirror, writes in facts.mirrors.writes.items():
        for write, claim in writes:
            is_fill = claim.quantity in ("position", "balance") or (claim.quantity == "order" and means(write.cell.name, "reply.filled"))
            if claim.says != "adjusted" or not is_fill or means(claim.target, "request.price", "quantity.book"):
                continue
            for path in facts.program.paths(write)[:12]:
                delivery = _Delivery(facts, path, write)
                if delivery.kind and not _follows_own_order(path):
                    check = _replay_check(facts, delivery, path, write)
                    if facts.is_new("replay", write.site, delivery.site, _handler(delivery, path).site, check):
                        _state_accumulation(facts, delivery, path, write, claim, check)


def _follows_own_order(path: Visit) -> bool:
    """A message that makes the bot trade is a signal, and what it then books is its own order."""
    spawns = [position for position, call in enumerate(path.through) if call.how == "spawn"]
    for step in (*path.through[spawns[-1] + 1 if spawns else 0 :], path.event):
        if any(isinstance(each.event, Outside) and each.event.kind in _TRADES for each in visits(before(step), *_TRADES)):
            return True
    return False


def _handler(delivery: _Delivery, path: Visit) -> Event:
    """The last call on the way that is handed something of the message and is not the store itself."""
    given = [call for call in path.through if call.frame.routine.module and call.how != "spawn" and delivery.parts(deep_sources(*call.arguments.values()) | guard_sources(Visit(call, ())))]
    return given[-1] if given else path.event


def _state_accumulation(facts: Facts, delivery: _Delivery, path: Visit, write: Write, claim: Claim, check: str) -> None:
    handler = _handler(delivery, path)
    origin = facts.call(delivery.call) if delivery.call else facts.site(delivery.site, "a message arrives here")
    facts.state(
        "Accumulation",
        after=origin,
        delivery=Term(delivery.kind),
        silence=facts.site(handler.site, f"{caller_of(handler)} books it without checking its id"),
        via=facts.route(path.through[path.through.index(handler) + 1 :] if handler in path.through else ()),
        impact=facts.write(write, claim, " once more"),
        mirror=facts.mirror(claim.mirror),
        replayCheck=Term(check),
    )


def _replay_check(facts: Facts, delivery: _Delivery, path: Visit, write: Write) -> str:
    """What makes a second delivery harmless: Id, Cursor, Unique, Difference, Status or None."""
    for mark in marks(write.value.sources, "difference"):
        one, other = (value.sources for value in mark.operands)
        if delivery.parts(one) and any(_is_kept_from(facts, delivery, source) for source in other):
            return "Difference"
    if delivery.kind == "Poll" and delivery.call:
        asked = facts.request(delivery.call).sources
        if any(_is_kept_from(facts, delivery, source) for source in asked) and not marks(asked, "difference"):
            return "Cursor"
    for guard in path.guards:
        if guard.kind != "loop" and (found := _guard_check(facts, delivery, guard, write)):
            return found
    for step in (*path.through, write):
        for visit in visits([event for event in step.frame.events if event.pc < step.pc], "store", depth=4):
            row = visit.event
            if isinstance(row, Write) and row.unique and _event_ids(delivery, deep_sources(row.value)) and not _is_absorbed(visit, step):
                return "Unique"
    return "None"


def _is_absorbed(visit: Visit, step: Event) -> bool:
    """Whether a refused insert is caught before it can keep what follows from happening."""
    top = visit.top
    return top.instruction.handler is not None and top.instruction.handler is not step.instruction.handler and top.frame.routine.code.reaches(top.instruction.handler.pc, step.pc)


def _event_ids(delivery: _Delivery, sources: Sources) -> list[Opaque]:
    def names_event(field: Opaque) -> bool:
        is_order = means(field.name, "reply.order_id") and delivery.kind != "Redelivery"
        return means(field.name, "reply.id", "reply.sequence") and not is_order and not means(field.name, "reply.party")

    return [field for field in delivery.parts(sources) if names_event(field)]


def _is_kept_from(facts: Facts, delivery: _Delivery, source: object) -> bool:
    """Whether a lasting cell is set from the messages themselves."""
    writes = facts.program.writes.get(source, []) if isinstance(source, Cell) else []
    return any(write.how == "set" and delivery.parts(write.value.sources) for write in writes)


def _guard_check(facts: Facts, delivery: _Delivery, guard: Guard, write: Write) -> str:
    sources = guard.value.sources
    if not delivery.parts(sources):
        return ""
    cells = [source for source in sources if isinstance(source, Cell)]
    for mark in marks(sources, "order", "equal"):
        compared = computed(*mark.operands).sources
        is_position = any(means(field.name, "reply.sequence", "reply.id", "reply.time") for field in delivery.parts(compared))
        if is_position and any(_is_kept_from(facts, delivery, source) and source.name != ELEMENT for source in compared if isinstance(source, Cell)):
            return "Cursor"
    for cell in (cell for cell in cells if cell.name == ELEMENT and cell not in holders(write.cell)):
        owner = cell.owner
        if isinstance(owner, Obj) and not heap.is_lasting(owner) and not _outlives_passes(owner, guard):
            continue
        writes = facts.program.writes.get(cell, [])
        is_named = any(means(name, "state.seen") for name in names_of(cell))
        noted = [each for each in writes if each.how != "delete" and (_event_ids(delivery, written_sources(each)) or (is_named and delivery.parts(written_sources(each))))]
        dropped = any(each.how == "delete" and _event_ids(delivery, each.address.sources) and not any(guard.kind == "handler" for guard in each.guards) for each in writes)
        if noted and not dropped and (is_named and not marks(sources, "fresh") or _event_ids(delivery, sources)):
            return "Id"
        if not writes and is_named and _event_ids(delivery, sources):
            return "Id"
    statuses = [cell for cell in cells if means(cell.name, "reply.status") and not delivery.parts(frozenset((cell,)))]
    changed = {visit.event.cell.name for visit in visits(guard.frame.events, "write", depth=4) if isinstance(visit.event, Write)}
    return "Status" if any(cell.name in changed for cell in statuses) else ""


def _outlives_passes(owner: Obj, guard: Guard) -> bool:
    """Whether a local is made before the loop that receives."""
    frame = owner.frame
    loops = [step.loop for step in frame.routine.code.instructions if step.loop and step.loop.line > owner.site.line] if frame else []
    receives = frame is not None and any(isinstance(event, Outside) and event.kind == "receive" for event in frame.events)
    return any(not loop.each or receives for loop in loops)


def state_deltas(facts: Facts) -> None:
    for mirror, writes in facts.mirrors.writes.items():
        for write, claim in writes:
            is_level = write.cell.name == ELEMENT and any(means(name, "quantity.book") for name in (*write.path, *names_of(write.cell)))
            if not is_level or not messages_in(write.address.sources) or any(isinstance(atom, Obj | Opaque) and getattr(atom, "cells", None) and isinstance(atom, Obj) and atom.kind != "record" for atom in write.value.atoms):
                continue
            if not any(means(field.name, "request.price") or field.name in (ELEMENT, "0") for field in messages_in(write.address.sources)):
                continue
            for path in facts.program.paths(write)[:8]:
                if not _follows_clearing(facts, path, write):
                    _state_delta(facts, path, write, claim)


def _follows_clearing(facts: Facts, path: Visit, write: Write) -> bool:
    """Whether the levels are written into a book that has just been emptied, as from a snapshot."""
    home = set(holders(write.cell))
    for step in (*path.through, write):
        earlier = [event for event in step.frame.events if dominates(event, step)]
        for visit in visits(earlier, "write", depth=2):
            other = visit.event
            if isinstance(other, Write) and other.cell in home and not (visit.through and other.guards) and not messages_in(other.address.sources - write.address.sources) and (other.how == "delete" or other.cell is not write.cell) and repeating_loop(visit.top) is repeating_loop(step):
                return True
    return False


def _state_delta(facts: Facts, path: Visit, write: Write, claim: Claim) -> None:
    message = min(messages_in(write.address.sources), key=lambda each: each.path)
    test, overwritten = _sequence_test(facts, path)
    snapshot, once = _snapshots(facts, path, write, test)
    handler = next((call for call in reversed(path.through) if call.frame.routine.module and call.how != "spawn"), None)
    if not facts.is_new("delta", claim.mirror.site, test is not None, snapshot, write.site):
        return
    steps: list[Node] = []
    if test is None:
        steps += [facts.site(overwritten.site, "the expected number is overwritten before it is compared")] if overwritten else []
        steps += [facts.site(write.site._replace(line=write.frame.function.line), f"{caller_of(write)} applies a delta with no test of its sequence number")]
        steps += [facts.site(handler.site, "each delta is passed on unchecked")] if handler else []
    elif once:
        steps.append(facts.site(once.site, "a snapshot is asked for on the first connection only"))
    if message.call:
        steps.append(facts.site(message.call.site, "deltas go on being taken after a gap"))
    facts.state(
        "Delta",
        after=facts.call(message.call) if message.call else facts.site(write.site, "a delta arrives"),
        silence=facts.trail(steps) or facts.write(write, claim),
        impact=facts.site(write.site, f"the delta is applied to `{claim.target}`", mirror=facts.mirror(claim.mirror)),
        mirror=facts.mirror(claim.mirror),
        stream=message.call.site.routine.qualified_name if message.call else "",
        sequenceChecked=test is not None,
        snapshotOnReconnect=snapshot,
    )


def _sequence_test(facts: Facts, path: Visit) -> tuple[Guard | None, Write | None]:
    overwritten = None
    for guard in path.guards:
        for mark in marks(guard.value.sources, "equal", "order"):
            numbered = [[field for field in messages_in(value.sources) if means(field.name, "reply.sequence")] for value in mark.operands]
            kept = [source for value in mark.operands for source in value.sources if isinstance(source, Cell) and source in facts.program.writes]
            if not any(numbered) or not mark.frame:
                continue
            if any(means(field.name, "reply.checksum") for each in numbered for field in each):
                return guard, None
            code = mark.frame.routine.code
            earlier = [each for cell in kept for each in facts.program.writes[cell] if each.frame is mark.frame and each.pc < mark.pc and code.reaches(each.pc, mark.pc) and any(field in each.value.sources for fields in numbered for field in fields) and set(each.guards) <= set(guard_ for guard_ in mark_guards(mark, guard)) | set(each.guards[-1:])]
            if earlier and all(each.how == "set" for each in earlier) and not _is_first_only(earlier, kept):
                overwritten = earlier[0]
            elif kept or _is_carried(mark):
                return guard, None
    return None, overwritten


def mark_guards(mark: object, guard: Guard) -> tuple[Guard, ...]:
    return next((event.guards for event in guard.frame.events if event.pc == guard.pc), ())


def _is_first_only(writes: list[Write], kept: list[Cell]) -> bool:
    """`if (last === null) last = seq` only starts the count."""
    return all(any(not guard.value.sources.isdisjoint(kept) for guard in write.guards[-1:]) for write in writes)


def _is_carried(mark: object) -> bool:
    return any(isinstance(source, Cell) and source.owner is None and source.volatile for value in getattr(mark, "operands", ()) for source in value.sources)


def _snapshots(facts: Facts, path: Visit, write: Write, test: Guard | None) -> tuple[bool, Event | None]:
    """Whether a new connection brings a snapshot, and else the request that is made only once."""
    program = facts.program
    connects = program.calls("connect")
    if connects and not any(program.recurs(call) or _is_on_cycle(facts, call) for call in connects):
        return True, None
    asked = [event for event in (*program.survey.events(Outside), *program.survey.events(_foreign())) if _asks_for_snapshot(event)]
    ways = [way for event in asked for way in program.paths(event)]
    after_gap = [way for way in ways if test and any(guard.frame is test.frame and guard.pc == test.pc for guard in way.guards)]
    regular = [way for way in ways if way not in after_gap and not (way.through and way.through[0].trigger == "outside" and program.has_main)]
    if any(not any(call.trigger == "once" for call in way.through) and (program.recurs(way.event) and _is_per_connection(facts, way)) for way in regular):
        return True, None
    counter = [source for source in (test.value.sources if test else ()) if isinstance(source, Cell)]
    is_reset = any(each.value.atoms in ((0,), (None,), (-1,)) for cell in counter for each in program.writes.get(cell, ()))
    if after_gap and not is_reset:
        return True, None
    if not regular:  # the venue sends one by itself, if the handler knows what to do with it
        return any(other.how == "delete" and not messages_in(other.address.sources) or other.cell is not write.cell for cell in holders(write.cell) for other in program.writes.get(cell, ())), None
    first = regular[0]
    return False, next((call for call in first.through if call.trigger == "once"), first.top if not first.through else first.through[-1])


def _foreign() -> type[Event]:
    from graphlens.source.flow.events import Foreign

    return Foreign


def _is_on_cycle(facts: Facts, call: Outside) -> bool:
    return call.instruction.loop is not None or call.frame.routine.code.instructions[call.pc + 1].do.name == "LOOP"


def _is_per_connection(facts: Facts, way: Visit) -> bool:
    return any(step.how == "spawn" and step.trigger != "outside" or step.instruction.loop for step in way.through) or way.event.instruction.loop is not None or not facts.program.has_main


def _asks_for_snapshot(event: Event) -> bool:
    if isinstance(event, Outside):
        return event.kind == "read" and event.operation.subject == "book"
    given = [(name, part) for value in event.arguments.values() for name, part in _parts(value)]  # type: ignore[attr-defined]
    return event.callee.name.startswith("send") and any(means(word, "state.snapshot") for name, part in given for word in (name, *_words(part)))  # type: ignore[attr-defined]


from graphlens.source.flow.values import parts as _parts, words_of as _words  # noqa

__all__ = ["quantity_of"]
