"""State that lives in memory: records that block a second submit, and running totals kept twice."""

from __future__ import annotations

from itertools import combinations

from graphlens.source.facts.citing import Facts, caller_of
from graphlens.source.facts.mirrors import Claim, Mirror, holders, names_of
from graphlens.source.facts.program import ACCOUNT, guard_sources, replies_in
from graphlens.source.flow import heap
from graphlens.source.flow.events import Check, Guard, Outside, Visit, Write, visits
from graphlens.source.flow.values import Cell, Obj, Opaque, computed, deep_sources, marks
from graphlens.source.words import means, quantity_of


def state_blocking_records(facts: Facts) -> None:
    program = facts.program
    for call in program.calls("submit", "transfer"):
        for path in program.paths(call)[:10]:
            for guard in (guard for guard in path.guards if guard.kind in ("test", "passed")):
                cells = sorted((source for source in guard.value.sources if isinstance(source, Cell) and source in program.writes), key=lambda cell: cell.name)
                for cell in cells if len(cells) < 3 else ():
                    if _is_in_memory(cell) and _is_about_unresolved(cell) and (setter := _set_around(path, cell)):
                        _state_record(facts, call, path, guard, cell, setter)


def _is_in_memory(cell: Cell) -> bool:
    owner = cell.owner
    return isinstance(owner, Obj) and owner.kind != "table" and heap.is_lasting(owner)


def _is_about_unresolved(cell: Cell) -> bool:
    return any(means(name, "state.unresolved") and not means(name, "state.incidental") for name in names_of(cell)[:3])


def _set_around(path: Visit, cell: Cell) -> Write | None:
    for step in reversed((*path.through[-3:], path.event)):
        for visit in visits([event for event in step.frame.events if event is not step], "write", depth=2):
            write = visit.event
            if isinstance(write, Write) and write.cell is cell and not _clears(write):
                return write
    return None


def _clears(write: Write) -> bool:
    return write.how == "delete" or write.value.atoms in ((False,), (None,), (0,))


def _state_record(facts: Facts, call: Outside, path: Visit, guard: Guard, cell: Cell, setter: Write) -> None:
    program = facts.program
    if not facts.is_new("record", setter.site, cell.name):
        return
    writes = program.writes[cell]
    clearing = [(write, way) for write in writes if _clears(write) for way in program.paths(write)[:6]]
    frames = {step.frame.routine for step in (*path.through, path.event)}
    is_plain = any(
        any(step.frame.routine in frames for step in (*way.through[-2:], write)) and not _waits_for_an_answer(way)
        for write, way in clearing
    )
    chain = set(holders(cell)[:2])
    stored = any(write.path and (write.path[0][:1] == "%" or getattr(write.cell.owner, "kind", "") == "table") and not chain.isdisjoint(deep_sources(write.value) | write.address.sources) for write in program.survey.events(Write))
    mirrored = any(isinstance(visit.event, Write) and getattr(visit.event.cell.owner, "kind", "") == "table" and visit.event.cell.owner.name[:1] != "%" for visit in visits(setter.frame.events, "store", depth=3))  # type: ignore[union-attr]
    reloaded = any(_is_restored(facts, write) for each in chain for write in program.writes.get(each, ())) or any(_is_loaded(each) for each in chain)
    rebuilt = any(not _clears(write) and replies_in(deep_sources(write.value) | write.address.sources | guard_sources(Visit(write, ())), *ACCOUNT) and not set(write.frame.does) & {"submit"} for write in writes)
    name = ".".join(reversed(names_of(cell)[:2]))
    facts.state(
        "BlockingRecord",
        after=facts.call(call),
        record=name,
        silence=facts.trail([facts.site(setter.site, f"`{name}` is noted in memory only"), *([facts.site(cell.site, f"`{name}` starts empty")] if cell.site and cell.site != setter.site else [])]),
        impact=facts.trail([facts.site(guard.site, "after a restart this test finds nothing"), facts.site(call.site, f"{call.label} is sent a second time")]),
        busyFlag=is_plain,
        survivesRestart=(stored or mirrored) and reloaded,
        rebuiltAtStart=rebuilt,
    )


def _waits_for_an_answer(way: Visit) -> bool:
    """Whether a record is cleared only when the venue has said how the order ended."""
    guards = [guard for step in (*way.through[-2:], way.event) for guard in step.guards if guard.kind == "test"]
    return any(isinstance(source, Opaque) and source.root in ("reply", "message") and (source.call is None or source.call.is_effect or source.call.operation.subject in ("order", "orders", "fills", "")) for guard in guards for source in guard.value.sources)


def _is_restored(facts: Facts, write: Write) -> bool:
    sources = deep_sources(write.value) | write.address.sources | guard_sources(Visit(write, ()))
    return any(isinstance(source, Opaque) and source.root == "stored" for source in sources)


def _is_loaded(cell: Cell) -> bool:
    """Whether it is built from something stored, here or in a twin that is made for that."""
    owner = cell.owner
    twins = owner.parent.blueprint.instances if isinstance(owner, Obj) and owner.parent and owner.parent.blueprint else []
    cells = [cell, *(twin.cells[cell.name] for twin in twins if cell.name in twin.cells)]
    return any(isinstance(source, Opaque) and source.root == "stored" for each in cells if each.value for source in deep_sources(each.value))


def state_running_models(facts: Facts) -> None:
    models: dict[str, dict[object, tuple[Mirror, Write, Claim]]] = {}
    for mirror, writes in facts.mirrors.writes.items():
        for write, claim in writes:
            kind = _kind_of(write, claim)
            is_paper = any(means(name, "mode.paper", "mode.double") for name in (mirror.name, write.site.file.rpartition("/")[2], write.site.routine.qualified_name))
            if kind and claim.says == "adjusted" and facts.program.runs(write.frame) and not is_paper and not isinstance(holders(write.cell)[-1], Opaque):
                models.setdefault(kind, {}).setdefault((mirror.site.place, mirror.name), (mirror, write, claim))
    for kind, found in models.items():
        for one, other in combinations(list(found.values())[:8], 2):
            if _keeper(one[1]) != _keeper(other[1]):
                _state_pair(facts, kind, one, other)


def _kind_of(write: Write, claim: Claim) -> str:
    names = [name for name in (*reversed(write.path), *names_of(write.cell)) if not means(name, "request.size") or quantity_of(name)]
    if not names or means(names[0], "state.reserved", "state.incidental", "request.price") or write.cell.owner is None:
        return ""
    return "position" if means(names[0], "state.holding") else "balance" if means(names[0], "state.cash") else ""


def _keeper(write: Write) -> object:
    routine = write.site.routine
    return routine.owner or (routine.module, routine.parent)


def _state_pair(facts: Facts, kind: str, one: tuple[Mirror, Write, Claim], other: tuple[Mirror, Write, Claim]) -> None:
    program, mirrors = facts.program, facts.mirrors
    cells = [mirrors.cells(each[0]) for each in (one, other)]
    together = _roots(facts, one[1]) & _roots(facts, other[1]) or not program.has_main
    same_feed = one[1].value.sources == other[1].value.sources and one[1].value.sources
    compared = any(
        program.recurs(check) and not cells[0].isdisjoint(sources) and not cells[1].isdisjoint(sources)
        for check in program.survey.events(Check)
        for mark in marks(check.guard.value.sources, "order", "equal")
        if (sources := computed(*mark.operands).sources)
    )
    refreshed = any(
        program.recurs(write) and claim.says != "adjusted" and (mirrors.from_venue(write) or not theirs.isdisjoint(deep_sources(write.value)))
        for (mirror, _, _), theirs in ((one, cells[1]), (other, cells[0]))
        for write, claim in mirrors.writes[mirror]
    )
    if together and not same_feed and facts.is_new("models", one[0].site.place, other[0].site.place):
        facts.state(
            "TwoModels",
            quantity=kind,
            mirror=facts.mirror(one[0]),
            otherMirror=facts.mirror(other[0]),
            write=facts.site(one[1].site, f"{caller_of(one[1])} keeps `{one[0].name}` as a running total", mirror=facts.mirror(one[0])),
            silence=facts.site(other[1].site, f"{caller_of(other[1])} keeps `{other[0].name}` apart from it, and nothing compares them", mirror=facts.mirror(other[0])),
            impact=facts.site(other[0].site, f"`{other[0].name}` and `{one[0].name}` drift apart"),
            reconciled=compared or refreshed,
        )


def _roots(facts: Facts, write: Write) -> set[object]:
    return {path.top.site.file for path in facts.program.paths(write)}


