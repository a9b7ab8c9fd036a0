"""Books that are built from streamed changes, and what notices a change that went missing."""

from __future__ import annotations

from itertools import takewhile

from graphlens.source import ir
from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.places import holders, names_of
from graphlens.source.facts.program import (
    acts_before,
    before,
    cells_in,
    dominates,
    guard_sources,
    messages_in,
    repeating_loop,
    steps_of,
)
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import Event, Foreign, Guard, Outside, Visit, Write, visits
from graphlens.source.flow.flatten import NOTHING
from graphlens.source.flow.values import (
    ELEMENT,
    Cell,
    Mark,
    Obj,
    Opaque,
    computed,
    flag_of,
    marks,
    parts,
    words_of,
)
from graphlens.source.words import means, split

#: The reads that give a snapshot of each quantity.
_SUBJECTS = {"order": ("orders",), "position": ("position", "balance"), "balance": ("balance",)}


def state_deltas(facts: Facts) -> None:
    for write, claim in facts.mirrors.claims("book", "order", "price", "position", "balance", ""):
        is_level = _changes_a_level(write) and _holds_levels(facts, write)
        for path in facts.program.paths(write)[:8] if is_level or _changes_a_snapshot(facts, write, claim) else ():
            if (is_level or _is_a_change(facts, path, claim)) and not _follows_clearing(path, write):
                _state(facts, path, write, claim)


def _changes_a_snapshot(facts: Facts, write: Write, claim: Claim) -> bool:
    """Whether messages change a mirror of the account that a snapshot fills."""
    if claim.quantity not in ("position", "balance", "order") or not messages_in(written_sources(write)):
        return False
    is_told = any(isinstance(atom, Opaque) and atom.root == "message" for atom in write.value.atoms)
    if not (is_told or write.how == "delete" or (claim.says == "adjusted" and messages_in(write.value.sources))):
        return False
    ways = (way for other, _ in facts.mirrors.writes[claim.mirror][:20] for way in facts.program.paths(other)[:2])
    others = [other for other, _ in facts.mirrors.writes[claim.mirror][:20]]
    return any(_is_of_type(way, "state.snapshot") for way in ways) or any(map(facts.mirrors.from_venue, others))


def _is_a_change(facts: Facts, path: Visit, claim: Claim) -> bool:
    """Whether the message is called a delta, is numbered like one, or is added to what the stream's snapshot gave."""
    if _is_of_type(path, "state.snapshot"):
        return False
    if _is_of_type(path, "state.delta") or any(means(call.topic, "state.delta") for call in path.through):
        return True
    ways = (way for other, _ in facts.mirrors.writes[claim.mirror][:20] for way in facts.program.paths(other)[:2])
    is_added = claim.says == "adjusted" and any(_is_of_type(way, "state.snapshot") for way in ways)
    return is_added or any(_sequence_test(facts, path))


def _is_of_type(path: Visit, kind: str) -> bool:
    """Whether a way is taken only by the messages that call themselves so."""
    others = {(guard.frame, guard.pc) for guard in path.guards if not guard.holds}
    tests = (guard.value.sources for guard in path.guards if (guard.frame, guard.pc) not in others)
    compared = (
        each for sources in tests if messages_in(sources) for mark in marks(sources, "equal") for each in mark.operands
    )
    return any(means(word, kind) for value in compared for word in words_of(value))


def _changes_a_level(write: Write) -> bool:
    if write.cell.name != ELEMENT or not any(
        means(name, "quantity.book") for name in (*write.path, *names_of(write.cell))
    ):
        return False
    if any(means(name, "state.cache") for name in write.path[-1:]) and isinstance(write.value.atoms[0], Obj):
        return False  # what is worked out from a book, and kept for later
    is_whole_book = any(isinstance(atom, Obj) and atom.kind != "record" for atom in write.value.atoms)
    listed = (
        part for name, part in parts(write.value, depth=1) if write.how == "insert" and means(name, "request.price")
    )
    keys = messages_in(computed(write.address, *listed).sources)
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
            is_replaced = other.cell is not write.cell and write.cell not in other.value.sources
            empties = (other.how == "delete" or is_replaced) and not is_keyed
            if empties and dominates(visit.top, step) and repeating_loop(visit.top) is repeating_loop(step):
                return True
    return False


def _state(facts: Facts, path: Visit, write: Write, claim: Claim) -> None:
    stream = (messages_in(write.address.sources) or messages_in(written_sources(write)))[0].call
    test, overwritten = _sequence_test(facts, path)
    is_refreshed, once = _snapshots(facts, write, test, _SUBJECTS.get(claim.quantity, ()))
    if not facts.is_new("delta", test is not None, is_refreshed, write.site):
        return
    steps = [facts.site(once.site, "a snapshot is asked for on the first connection only")] if test and once else []
    if test is None:
        steps += (
            [facts.site(overwritten.site, "the expected number is overwritten, so a gap stops nothing")]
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
    for guard in (*path.guards, *_resync_tests(facts, path)):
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
                overwritten = overwritten or _adopts_the_number(guard, kept, numbers)
                if overwritten is None:
                    return guard, None
    return None, overwritten


def _resync_tests(facts: Facts, path: Visit) -> list[Guard]:
    """Tests that let the delta through, but ask for a new snapshot, hang up or raise a flag that is heeded."""
    heeded = guard_sources(path).union(*(tested for _, _, tested in facts.program.trades))

    def answers(event: Event) -> bool:
        if isinstance(event, Write):
            return flag_of(event.value) is not None and event.cell in heeded
        return _asks_for_snapshot(event, ("book", "orders", "position", "balance")) or (
            isinstance(event, Foreign) and means(event.callee.name, "call.unschedule")
        )

    earlier = (visit for step in steps_of(path) for visit in visits(before(step), spawns=True, depth=4))
    return [guard for visit in earlier if answers(visit.event) for guard in visit.guards]


def _adopts_the_number(test: Guard, kept: list[Cell], numbers: list[Opaque]) -> Write | None:
    """The write by which a gap only moves the expected number on, so that the next delta is applied."""
    code, side = test.frame.routine.code, (test.pc, not test.holds)
    after_gap = [
        each for each in test.frame.events if {(g.pc, g.holds) for g in each.guards if g.pc == test.pc} == {side}
    ]
    counts = [each for each in after_gap if isinstance(each, Write) and (each.cell in kept or each.how == "add")]
    adopted = next((each for each in counts if not each.value.sources.isdisjoint(numbers)), None)
    if adopted is None or len(counts) < len(after_gap):
        return None
    leaving = next(
        each for each in code.instructions[adopted.pc :] if each.do in (Do.RETURN, Do.JUMP, Do.BACK, Do.CALL)
    )
    loop = repeating_loop(adopted)
    if leaving.do is Do.JUMP and leaving.jump and loop:
        return adopted if loop.holds(leaving.jump.pc) else None
    return adopted if leaving.do is Do.RETURN and leaving.expr == NOTHING and not loop else None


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


def _snapshots(facts: Facts, write: Write, test: Guard | None, subjects: tuple[str, ...]) -> tuple[bool, Event | None]:
    """Whether a new connection brings a snapshot, and else the request that is made only once."""
    program = facts.program
    connects = program.calls("connect")
    if connects and not any(program.recurs(call) or _reconnects(call) for call in connects):
        return True, None
    calls = (*program.survey.events(Outside), *program.survey.events(Foreign))
    asked = (call for call in calls if _asks_for_snapshot(call, () if _changes_a_level(write) else subjects))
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
    if any(call.trigger == "once" for call in way.through) or any(
        _passes_once(facts, guard, way) for guard in way.guards
    ):
        return False
    is_repeated = any(call.how == "spawn" and call.trigger != "outside" for call in way.through)
    if is_repeated or any(map(repeating_loop, steps_of(way))):
        return True
    frames = {step.frame for step in steps_of(way)}
    opening = (
        step for call in facts.program.calls("connect") for path in facts.program.paths(call) for step in steps_of(path)
    )
    is_before_loop = any(step.frame in frames and _is_in_a_loop(step) for step in opening)
    return not is_before_loop and facts.program.recurs(way.event)


def _passes_once(facts: Facts, guard: Guard, way: Visit) -> bool:
    """Whether it tests a flag that is turned against it, and never back."""
    is_either = any(each.site == guard.site and each.holds != guard.holds for each in way.guards)
    flags = [cell for cell in cells_in(guard.value.sources) if cell in facts.program.writes]
    if is_either or len(flags) != 1 or marks(guard.value.sources, "order", "equal", "member"):
        return False
    return {flag_of(write.value) for write in facts.program.writes[flags[0]]} == {not guard.holds}


def _is_in_a_loop(step: Event) -> bool:
    return repeating_loop(step) is not None or (isinstance(step, Outside) and _reconnects(step))


def _asks_for_snapshot(event: Event, subjects: tuple[str, ...]) -> bool:
    if isinstance(event, Outside):
        return event.kind == "read" and event.operation.subject in (subjects or ("book",))
    if not (isinstance(event, Foreign) and event.callee.name.startswith("send")):
        return False
    fields = (field for value in event.arguments.values() for field in parts(value))
    return any(means(word, "state.snapshot") for name, value in fields for word in (name, *words_of(value)))
