"""Records that block a second submit while one is unresolved, and whether they outlive the process."""

from __future__ import annotations

from graphlens.source.facts.citing import Facts
from graphlens.source.facts.claims import lowers
from graphlens.source.facts.mirrors import written_sources
from graphlens.source.facts.places import holders, in_table, names_of
from graphlens.source.facts.program import TRADES, acts_before, cells_in, guard_sources, is_call, replies_in, steps_of
from graphlens.source.flow import heap
from graphlens.source.flow.events import Frame, Guard, Outside, Visit, Write, acts
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import ELEMENT, Cell, Obj, Opaque, Sources, deep_sources, marks, words_of
from graphlens.source.words import means, quantity_of


def state_blocking_records(facts: Facts) -> None:
    program = facts.program
    for _, path, tested in program.trades:
        for cell in sorted((cell for cell in cells_in(tested) if cell in program.writes), key=names_of):
            guard = next((guard for guard in path.guards if _blocks(guard, cell, path)), None)
            if guard and _is_in_memory(cell) and _is_about_an_order(cell) and (setter := _set_around(path, cell)):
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
    tests = marks(sources, "equal")
    if any(words_of(operand) for mark in tests for operand in mark.operands[1:]):
        return False
    return guard.holds == bool(tests)


def _is_in_memory(cell: Cell) -> bool:
    owner = cell.owner
    is_nested = any(each.name == ELEMENT for each in holders(cell)[1:])
    return isinstance(owner, Obj) and not in_table(cell) and heap.is_lasting(owner) and not is_nested


def _is_about_an_order(cell: Cell) -> bool:
    names = names_of(cell)[: 3 if cell.name == ELEMENT else 1]
    if any(means(name, "state.incidental") and not quantity_of(name) for name in names):
        return False
    is_id = cell.name != ELEMENT and quantity_of(cell.name) == "order" and means(cell.name, "reply.id")
    return is_id or any(means(name, "state.unresolved") for name in names)


def _set_around(path: Visit, cell: Cell) -> Write | None:
    writes = (
        visit.event for step in reversed(steps_of(path)[-4:]) for visit in acts(step.frame) if len(visit.through) < 3
    )
    return next(
        (write for write in writes if isinstance(write, Write) and write.cell is cell and not lowers(write)), None
    )


def _state(facts: Facts, path: Visit, guard: Guard, setter: Write) -> None:
    program, cell, call = facts.program, setter.cell, path.event
    assert isinstance(call, Outside)
    if not facts.is_new("record", setter.site, cell.name):
        return
    chain = holders(cell)[:2]
    writes = [write for each in chain for write in program.writes.get(each, ())]
    around = {step.frame.routine for step in steps_of(path)}
    clearing = (Visit(write, way.through[-2:]) for write in writes if lowers(write) for way in program.paths(write)[:6])
    is_plain = any(
        around & {step.frame.routine for step in steps_of(way)} and not _waits_for_an_answer(way) for way in clearing
    )
    is_reloaded = any(_is_from_storage(written_sources(write) | guard_sources(Visit(write, ()))) for write in writes)
    rebuilding = (
        write
        for write in writes
        if not lowers(write) and not any(is_call(each.event, *TRADES) for each in acts_before(write))
        if _may_run(facts, write.frame)
    )
    listed = (reply.call for each in chain if each.value for reply in replies_in(deep_sources(each.value), "orders"))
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
        survivesRestart=_is_stored(facts, setter, chain) and (is_reloaded or any(map(_is_loaded, chain))),
        rebuiltAtStart=any(map(facts.mirrors.from_venue, rebuilding))
        or any(_may_run(facts, read.frame) for read in listed if read),
    )


def _may_run(facts: Facts, frame: Frame) -> bool:
    """A function that is mentioned, or that such a one calls, may be called in a way that was not followed."""
    program = facts.program
    above = (step.frame for call in frame.callers for path in program.paths(call) for step in (*path.through, call))
    routines = (each.routine for each in (frame, *above) if each.routine.module)
    return program.runs(frame) or any(each.registration or each.name in program.machine.mentioned for each in routines)


def _waits_for_an_answer(way: Visit) -> bool:
    """Whether a record is cleared only when the venue has said how the order ended."""
    tested = (source for guard in way.guards if guard.kind == "test" for source in guard.value.sources)
    told = (
        source.call
        for source in tested
        if isinstance(source, Opaque) and source.root in ("reply", "message", "package")
    )
    return any(call is None or call.operation.subject in ("order", "orders", "fills", "") for call in told)


def _is_stored(facts: Facts, setter: Write, chain: list[Cell]) -> bool:
    """Whether it is saved itself, or a row is written beside it."""
    stores = [write for write in facts.program.survey.events(Write) if in_table(write.cell)]
    beside = {visit.event for visit in acts(setter.frame)}
    return any(
        not written_sources(write).isdisjoint(chain) or (write in beside and FILES not in write.path)
        for write in stores
    )


def _is_from_storage(sources: Sources) -> bool:
    return any(isinstance(source, Opaque) and source.root == "stored" for source in sources)


def _is_loaded(cell: Cell) -> bool:
    """Whether it is built from something stored, here or in another instance that is made for that."""
    cls = cell.owner.parent if isinstance(cell.owner, Obj) else None
    twins = (twin.cells.get(cell.name) for twin in (cls.blueprint.instances if cls and cls.blueprint else ()))
    return any(each and each.value and _is_from_storage(deep_sources(each.value)) for each in (cell, *twins))
