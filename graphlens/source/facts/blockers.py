"""Records that block a second submit while one is unresolved, and whether they outlive the process."""

from __future__ import annotations

from graphlens.source.facts.citing import Facts
from graphlens.source.facts.claims import lowers
from graphlens.source.facts.liveness import may_run
from graphlens.source.facts.mirrors import written_sources
from graphlens.source.facts.places import holders, in_table, is_from_storage, lasts, names_of
from graphlens.source.facts.polarity import truth_needed
from graphlens.source.facts.program import (
    ACCOUNT,
    TRADES,
    acts_before,
    cells_in,
    guard_sources,
    is_call,
    messages_in,
    replies_in,
    steps_of,
)
from graphlens.source.flow.events import Foreign, Guard, Invoke, Outside, Visit, Write, acts
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import (
    ELEMENT,
    Cell,
    Obj,
    Opaque,
    Value,
    deep_sources,
    marks,
    parts,
    word_of,
    words_of,
)
from graphlens.source.words import means, quantity_of, status_of

_UNRESOLVED = ("doubt", "resting")


def state_blocking_records(facts: Facts) -> None:
    program = facts.program
    for _, path, tested in program.trades:
        for cell in sorted((cell for cell in cells_in(tested) if cell in program.writes), key=names_of):
            guard = next((guard for guard in path.guards if _blocks(guard, cell, path)), None)
            setter = _set_around(facts, path, cell) if guard else None
            if guard and setter and _is_in_memory(facts, setter) and _is_about_an_order(facts, setter):
                _state(facts, path, guard, setter)


def _blocks(guard: Guard, cell: Cell, path: Visit) -> bool:
    """Whether a test lets the submit through only while the cell is empty."""
    sources = guard.value.sources
    if (
        guard.kind == "loop"
        or cell not in sources
        or sum(each.volatile or each.name == ELEMENT for each in cells_in(sources) if not isinstance(each, Opaque)) > 2
    ):
        return False
    if (marks(sources, "order") and not marks(sources, "count")) or any(
        other.pc == guard.pc and other.frame is guard.frame and other.holds != guard.holds for other in path.guards
    ):
        return False
    if (needed := truth_needed(guard, cell)) is not None:
        return not needed
    tests = marks(sources, "equal")
    phases = [word for mark in tests for operand in mark.operands[1:] for word in words_of(operand)]
    if phases:
        statuses = set(map(status_of, phases))
        return _can_hold_a_status(cell) and statuses <= ({"cancelled"} if guard.holds else set(_UNRESOLVED))
    return guard.holds == any(mark.operands[-1].atoms in ((None,), (0,)) for mark in tests)


def _is_in_memory(facts: Facts, setter: Write) -> bool:
    cell = setter.cell
    if in_table(cell):
        return _is_database_in_memory(facts)
    is_nested = any(each.name == ELEMENT for each in holders(cell)[1:]) and not means(cell.name, "reply.status")
    return not isinstance(cell, Opaque) and lasts(setter) and not is_nested


def _is_database_in_memory(facts: Facts) -> bool:
    """Whether a library is given the name of a database with no file, and is never given another."""
    named: dict[object, set[bool]] = {}
    for call in facts.program.survey.events(Foreign):
        first = call.arguments.at(0, "filename", "database", "url")
        named.setdefault(call.callee, set()).update(word_of(atom).endswith(":memory:") for atom in first.atoms)
    return {True} in named.values()


def _is_about_an_order(facts: Facts, setter: Write) -> bool:
    cell = setter.cell
    names = names_of(cell)[: 3 if cell.name == ELEMENT else 1]
    if any(means(name, "state.incidental") and not quantity_of(name) for name in names):
        return False
    if means(cell.name, "reply.status") or _statuses(setter):
        return not _statuses(setter).isdisjoint(_UNRESOLVED)
    is_id = cell.name != ELEMENT and quantity_of(cell.name) == "order" and means(cell.name, "reply.id")
    return is_id or any(means(name, "state.unresolved") for name in names) or _is_held_until_answered(facts, setter)


def _is_held_until_answered(facts: Facts, setter: Write) -> bool:
    """Whatever it is called, it holds the order's id, or is dropped when a read or a message tells how that ended."""
    program = facts.program
    if any(quantity_of(name) in ("position", "balance") for name in names_of(setter.cell)[:2]):
        return False
    clearing = (way for write in program.writes[setter.cell] if lowers(write) for way in program.paths(write)[:6])
    tested = frozenset().union(*(guard_sources(Visit(way.event, way.through[-1:])) for way in clearing))
    is_told = any(means(field.name, "reply.status", "reply.tag") for field in messages_in(tested))
    is_read = any(means(field.name, "reply.status") for field in replies_in(tested, "order"))
    sent = (atom for atom in setter.value.atoms if isinstance(atom, Opaque) and atom.call and atom.call.kind in TRADES)
    is_its_id = any(means(atom.name, "reply.id") for atom in sent) and any(map(lowers, program.writes[setter.cell]))
    return (
        is_read or is_its_id or (is_told and setter.cell.name == ELEMENT and not setter.frame.does.isdisjoint(TRADES))
    )


def _resolves(write: Write) -> bool:
    return lowers(write) or not _statuses(write).issubset(_UNRESOLVED)


def _can_hold_a_status(cell: Cell) -> bool:
    return means(cell.name, "reply.status") or (
        cell.name == ELEMENT and any(quantity_of(name) == "order" for name in names_of(cell)[:1])
    )


def _statuses(write: Write) -> set[str]:
    """The statuses that a state machine moves to, as a word or as a record that is tagged with one."""
    fields = parts(write.value, write.cell.name, depth=1) if _can_hold_a_status(write.cell) else ()
    return {
        status_of(word)
        for name, value in fields
        if means(name, "reply.status", "reply.tag")
        for word in words_of(value)
    }


def _set_around(facts: Facts, path: Visit, cell: Cell) -> Write | None:
    nearby = [
        visit.event.site
        for step in reversed(steps_of(path)[-4:])
        for visit in acts(step.frame)
        if len(visit.through) < 3
    ]
    setters = (write for write in facts.program.writes[cell] if write.site in nearby and not _resolves(write))
    return min(setters, key=lambda write: nearby.index(write.site), default=None)


def _state(facts: Facts, path: Visit, guard: Guard, setter: Write) -> None:
    program, cell, call = facts.program, setter.cell, path.event
    assert isinstance(call, Outside)
    if not facts.is_new("record", setter.site, cell.name):
        return
    chain = holders(cell)[:2]
    writes = [write for each in chain for write in program.writes.get(each, ())]
    around = {step.frame.routine for step in steps_of(path)}
    clearing = (
        Visit(write, way.through[-2:]) for write in writes if _resolves(write) for way in program.paths(write)[:6]
    )
    is_plain = any(
        around & {step.frame.routine for step in steps_of(way)} and _ends_with_the_call(way) for way in clearing
    )
    loads = [write for write in writes if is_from_storage(written_sources(write) | guard_sources(Visit(write, ())))]
    is_reloaded = any(may_run(program, write.frame) for write in loads)
    rebuilding = (
        write
        for write in writes
        if not _resolves(write) and not any(is_call(each.event, *TRADES) for each in acts_before(write))
        if may_run(program, write.frame)
    )
    starts = [*(each.value for each in chain), *(_before_the_loop(setter) if cell.owner is None else ())]
    started = deep_sources(*filter(None, starts))
    listed = (reply.call for reply in replies_in(started, "orders"))
    name = ".".join(reversed(names_of(cell)[:2]))
    declared = [
        facts.site(site, f"`{name}` starts empty")
        for site in [next((each.site for each in reversed(chain) if each.site and each.name != ELEMENT), None)]
        if site
    ]
    steps = [
        facts.site(guard.site, "after a restart this test finds nothing"),
        facts.site(call.site, f"{call.label} is sent a second time"),
    ]
    facts.state(
        "BlockingRecord",
        after=facts.call(call),
        record=name,
        silence=facts.trail([facts.site(setter.site, f"`{name}` is noted in memory only"), *declared]),
        impact=facts.trail(steps),
        busyFlag=is_plain,
        survivesRestart=not in_table(cell)
        and _is_stored(facts, setter, chain)
        and (is_reloaded if loads else is_from_storage(started) or any(map(_is_loaded, chain))),
        rebuiltAtStart=any(_is_rebuilt(facts, write, chain) for write in rebuilding)
        or any(may_run(program, read.frame) for read in listed if read),
    )


def _before_the_loop(setter: Write) -> list[Value | None]:
    """What a local that a loop carries may hold at the calls in that loop."""
    calls = (each for each in setter.frame.events if isinstance(each, Outside | Invoke))
    return [each.state.variables.get(setter.cell.name) for each in calls]


def _is_rebuilt(facts: Facts, write: Write, chain: list[Cell]) -> bool:
    """A read that asks about what the record holds finds nothing to ask about after a restart."""
    nearest = (Visit(write, path.through[-2:]) for path in facts.program.paths(write)[:4])
    replies = replies_in(written_sources(write).union(*map(guard_sources, nearest)), *ACCOUNT)
    return write.how != "add" and any(facts.request(reply.call).sources.isdisjoint(chain) for reply in replies)


def _ends_with_the_call(way: Visit) -> bool:
    """Whether a record is cleared after a success, and without the venue having said how the order ended."""
    if any(guard.kind == "handler" for guard in way.guards):
        return False
    tested = (source for guard in way.guards if guard.kind == "test" for source in guard.value.sources)
    told = (
        source.call
        for source in tested
        if isinstance(source, Opaque) and source.root in ("reply", "message", "package")
    )
    return not any(call is None or call.operation.subject in ("order", "orders", "fills", "") for call in told)


def _is_stored(facts: Facts, setter: Write, chain: list[Cell]) -> bool:
    """Whether it is saved itself, or a row is written beside it."""
    stores = [write for write in facts.program.survey.events(Write) if in_table(write.cell)]
    beside = {visit.event for visit in acts(setter.frame)}
    return any(
        (not written_sources(write).isdisjoint(chain) and not _is_only_before(facts, write, setter))
        or (write in beside and FILES not in write.path)
        for write in stores
    )


def _is_only_before(facts: Facts, save: Write, setter: Write) -> bool:
    """Whether the function that notes the record saves first, and not again afterwards."""
    saves = [each.top.pc for each in acts(setter.frame) if each.event.site == save.site]
    above = (each for way in facts.program.paths(setter)[:4] for call in way.through for each in acts(call.frame))
    is_saved_above = any(
        each.event.site == save.site and setter.frame not in {call.callee for call in each.through} for each in above
    )
    return bool(saves) and max(saves) < setter.pc and setter.instruction.loop is None and not is_saved_above


def _is_loaded(cell: Cell) -> bool:
    """Whether it is built from something stored, here or in another instance that is made for that."""
    cls = cell.owner.parent if isinstance(cell.owner, Obj) else None
    twins = (twin.cells.get(cell.name) for twin in (cls.blueprint.instances if cls and cls.blueprint else ()))
    return any(each and each.value and is_from_storage(deep_sources(each.value)) for each in (cell, *twins))
