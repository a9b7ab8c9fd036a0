"""Books that are built from streamed changes, and what notices a change that went missing."""

from __future__ import annotations

from itertools import takewhile

from graphlens.source import ir
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim
from graphlens.source.facts.places import holders, names_of
from graphlens.source.facts.program import (
    acts_before,
    before,
    cells_in,
    dominates,
    messages_in,
    repeating_loop,
    steps_of,
)
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import Event, Foreign, Guard, Outside, Visit, Write, visits
from graphlens.source.flow.values import ELEMENT, Cell, Mark, Obj, Opaque, computed, marks, parts, words_of
from graphlens.source.words import means, split


def state_deltas(facts: Facts) -> None:
    for write, claim in facts.mirrors.claims("book", "order", "price", ""):
        if _changes_a_level(write) and _holds_levels(facts, write):
            for path in facts.program.paths(write)[:8]:
                if not _follows_clearing(path, write):
                    _state(facts, path, write, claim)


def _changes_a_level(write: Write) -> bool:
    if write.cell.name != ELEMENT or not any(
        means(name, "quantity.book") for name in (*write.path, *names_of(write.cell))
    ):
        return False
    is_whole_book = any(isinstance(atom, Obj) and atom.kind != "record" for atom in write.value.atoms)
    keys = messages_in(write.address.sources)
    return not is_whole_book and any(means(key.name, "request.price") or key.name in (ELEMENT, "0") for key in keys)


def _holds_levels(facts: Facts, write: Write) -> bool:
    """In `size_per_level` the level is only the key. That is a book only if messages take levels out of it too."""
    held = (
        takewhile(lambda word: word not in ("per", "by"), split(name)) for name in (*write.path, *names_of(write.cell))
    )
    return any(means(" ".join(words), "quantity.book") for words in held) or any(
        other.how == "delete" and _changes_a_level(other) for other in facts.program.writes[write.cell]
    )


def _follows_clearing(path: Visit, write: Write) -> bool:
    """Whether the levels are written into a book that has just been emptied, as from a snapshot."""
    home = holders(write.cell)
    for step in steps_of(path):
        for visit in acts_before(step):
            other = visit.event
            if not (isinstance(other, Write) and other.cell in home) or (visit.through and other.guards):
                continue
            is_keyed = bool(messages_in(other.address.sources - write.address.sources)) and other.cell is write.cell
            empties = (other.how == "delete" or other.cell is not write.cell) and not is_keyed
            if empties and dominates(visit.top, step) and repeating_loop(visit.top) is repeating_loop(step):
                return True
    return False


def _state(facts: Facts, path: Visit, write: Write, claim: Claim) -> None:
    stream = messages_in(write.address.sources)[0].call
    test, overwritten = _sequence_test(facts, path)
    is_refreshed, once = _snapshots(facts, write, test)
    if not facts.is_new("delta", test is not None, is_refreshed, write.site):
        return
    steps = [facts.site(once.site, "a snapshot is asked for on the first connection only")] if test and once else []
    if test is None:
        steps += (
            [facts.site(overwritten.site, "the expected number is overwritten before it is compared")]
            if overwritten
            else []
        )
        function = write.site._replace(line=write.frame.function.line)
        steps += [facts.site(function, f"{caller_of(write)} applies a delta with no test of its sequence number")]
        steps += [facts.site(call.site, "each delta is passed on unchecked") for call in steps_of(path)[-2:-1]]
    steps += [facts.site(stream.site, "deltas go on being taken after a gap")] if stream else []
    mirror = facts.mirror(claim.mirror)
    facts.state(
        "Delta",
        after=facts.call(stream) if stream else facts.site(write.site, "a delta arrives"),
        silence=facts.trail(steps) or facts.write(write, claim),
        impact=facts.site(write.site, f"the delta is applied to `{claim.target}`", mirror=mirror),
        mirror=mirror,
        sequenceChecked=test is not None,
        snapshotOnReconnect=is_refreshed,
    )


def _sequence_test(facts: Facts, path: Visit) -> tuple[Guard | None, Write | None]:
    """The test that a gap would fail, or else the write that makes such a test useless."""
    overwritten = None
    for guard in (*path.guards, *_resync_tests(path)):
        for mark in marks(guard.value.sources, "equal", "order"):
            compared = computed(*mark.operands).sources
            numbers = [field for field in messages_in(compared) if means(field.name, "reply.sequence")]
            if any(means(field.name, "reply.checksum") for field in numbers):
                return guard, None
            kept = [
                cell
                for cell in cells_in(compared)
                if cell in facts.program.writes or (cell.owner is None and cell.volatile)
            ]
            # `seq <= last` only drops what is old.
            if numbers and kept and (mark.kind == "equal" or marks(compared, "successor", "difference")):
                overwritten = _overwrites(facts, mark, kept, numbers)
                if overwritten is None:
                    return guard, None
    return None, overwritten


def _resync_tests(path: Visit) -> list[Guard]:
    """Tests that let the delta through, but ask for a new snapshot first."""
    earlier = (visit for step in steps_of(path) for visit in visits(before(step), spawns=True, depth=4))
    return [guard for visit in earlier if _asks_for_snapshot(visit.event) for guard in visit.guards]


def _overwrites(facts: Facts, test: Mark, kept: list[Cell], numbers: list[Opaque]) -> Write | None:
    assert test.frame
    instruction = test.frame.routine.code.instructions[test.pc]
    if any(
        isinstance(operand, ir.Name) and operand.id in test.frame.routine.locals
        for operand in getattr(instruction.expr, "operands", ())
    ):
        return None  # the old number may have been put aside first
    for write in (write for cell in kept for write in facts.program.writes.get(cell, ()) if write.frame is test.frame):
        only_starts = any(not guard.value.sources.isdisjoint(kept) for guard in write.guards[-1:])
        is_earlier = write.pc < test.pc and test.frame.routine.code.reaches(write.pc, test.pc)
        if write.how == "set" and is_earlier and not only_starts and not write.value.sources.isdisjoint(numbers):
            return write
    return None


def _snapshots(facts: Facts, write: Write, test: Guard | None) -> tuple[bool, Event | None]:
    """Whether a new connection brings a snapshot, and else the request that is made only once."""
    program = facts.program
    connects = program.calls("connect")
    if connects and not any(program.recurs(call) or _reconnects(call) for call in connects):
        return True, None
    asked = filter(_asks_for_snapshot, (*program.survey.events(Outside), *program.survey.events(Foreign)))
    ways = [way for event in asked for way in program.paths(event) if program.is_taken(way)]
    after_gap = [way for way in ways if test and any(guard.site == test.site for guard in way.guards)]
    regular = [way for way in ways if way not in after_gap]
    if any(_is_per_connection(facts, way) for way in regular):
        return True, None
    counters = (
        write
        for cell in cells_in(test.value.sources if test else frozenset())
        for write in program.writes.get(cell, ())
    )
    if after_gap and not any(each.value.atoms in ((0,), (None,), (-1,)) for each in counters):
        return True, None  # the first delta of a new connection is a gap
    if regular:
        return False, next(
            (call for call in regular[0].through if call.trigger == "once"), steps_of(regular[0])[-2:][0]
        )
    # The venue sends one by itself, if the handler knows what to do with it.
    others = (other for cell in holders(write.cell) for other in program.writes.get(cell, ()))
    return any(
        other.cell is not write.cell
        or (
            (
                other.how == "delete"
                and other.address.sources <= write.address.sources
                and other.instruction.loop is not write.instruction.loop
            )
            or not messages_in(other.address.sources)
        )
        for other in others
    ), None


def _reconnects(call: Outside) -> bool:
    """Whether a loop runs over the connections that it gives, or the library opens it again by itself."""
    is_automatic = call.receiver is not None and means(
        " ".join((call.receiver.package, *call.receiver.path)), "trigger.reconnecting"
    )
    return is_automatic or call.frame.routine.code.instructions[call.pc + 1].do is Do.LOOP


def _is_per_connection(facts: Facts, way: Visit) -> bool:
    if any(call.trigger == "once" for call in way.through):
        return False
    is_repeated = any(call.how == "spawn" and call.trigger != "outside" for call in way.through)
    return is_repeated or any(map(repeating_loop, steps_of(way))) or facts.program.recurs(way.event)


def _asks_for_snapshot(event: Event) -> bool:
    if isinstance(event, Outside):
        return event.kind == "read" and event.operation.subject == "book"
    if not (isinstance(event, Foreign) and event.callee.name.startswith("send")):
        return False
    fields = (field for value in event.arguments.values() for field in parts(value))
    return any(means(word, "state.snapshot") for name, value in fields for word in (name, *words_of(value)))
