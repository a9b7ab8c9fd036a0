"""What stops trading: errors raised for that, signals, and flags."""

from __future__ import annotations

from graphlens.graph.store import Node
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.mirrors import names_of
from graphlens.source.facts.program import descendants, guard_sources
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow import classes
from graphlens.source.flow.events import Event, Exit, Invoke, Lap, Outside, Throw, Visit, Write, visits
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import Cell, Obj, Opaque, Value, parts, words_of
from graphlens.source.flow.walks import Ending, Level, climb
from graphlens.source.words import means

_TRADES = ("submit", "transfer")


def state_fatal_errors(facts: Facts) -> None:
    seen: dict[object, int] = {}
    for throw in facts.program.survey.events(Throw):
        seen[throw.site] = seen.get(throw.site, 0) + 1
        if seen[throw.site] <= 6 and (name := _fatal_name(throw.error)) and not _halts_first(facts, throw):
            raised = Ending("raised", f"raises {name}")
            walk = Walk(frozenset(), invents=False)
            for level, alive in climb(facts.program.machine, walk, throw, None, [raised], patience=9):
                if alive and _read_fatal(facts, throw, name, level, raised):
                    alive.clear()


def _fatal_name(error: Value) -> str:
    for atom in error.atoms:
        names = [each.name for each in classes.lineage(atom)] if isinstance(atom, Obj) else [atom.name] if isinstance(atom, Opaque) and atom.arguments else []
        if any(means(name, "error.fatal") and not means(name, "error.harmless") for name in names):
            return names[0]
        if names and any(means(word, "error.fatal_text") for _, part in parts(error, depth=1) for word in words_of(part)):
            return names[0]
    return ""


def _is_halt(facts: Facts, event: Event) -> bool:
    claim = facts.mirrors.claim(event) if isinstance(event, Write) else None
    return isinstance(event, Exit) or (claim is not None and claim.says == "halt")


def _halts_first(facts: Facts, throw: Throw) -> bool:
    """Whether a kill switch is set before the error is raised, or is the very reason for it."""
    earlier = [event for event in throw.frame.events if event.pc < throw.pc and event.guards[: len(throw.guards)] == throw.guards]
    is_reason = any(isinstance(source, Cell) and source.volatile and means(source.name, "state.halt") for guard in throw.guards[-1:] for source in guard.value.sources)
    return is_reason or any(_is_halt(facts, visit.event) for visit in visits(earlier, depth=3))


def _read_fatal(facts: Facts, throw: Throw, name: str, level: Level, raised: Ending) -> bool:
    """State where trading goes on. Gives whether the error's story ends at this level."""
    caught = [catch for each in level.chain() for catch in each.catches(raised) if catch.how == "handler"]
    frame = level.frame(raised)
    assert frame
    trace = Trace(facts, level, raised, [raised])
    if any(_is_halt(facts, visit.event) for visit in trace.visits):
        return True
    if not caught:
        return False
    entry = level.entry
    onward: Event | None = next((visit.top for visit in trace.visits if isinstance(visit.event, Outside) and visit.event.kind in _TRADES and not facts.request(visit.event).is_exit(visit.through) and not trace.is_verified(visit)), None)
    for lap in (event for event in frame.events if isinstance(event, Lap) and not any(map(trace.verifies, event.guards))):
        inside = [event for event in entry.frame.events if lap.loop.holds(event.pc)]
        onward = onward or next((visit.top for visit in visits(inside, *_TRADES) if isinstance(visit.event, Outside) and visit.event.kind in _TRADES), None)
    is_rerun = any(call.how == "spawn" and call.trigger in ("interval", "listener", "message") for call in entry.frame.callers)
    if is_rerun and frame.result and not level.raises(raised) and not entry.frame.does.isdisjoint(_TRADES) and not _stops_timer(frame.events):
        onward = onward or entry
    if onward is None:
        return False
    if facts.is_new("fatal", throw.site, caught[-1].site):
        steps = [facts.site(catch.site, f"the handler in {caller_of(catch)} " + ("absorbs it" if catch is caught[-1] else "takes it first")) for catch in reversed(caught)]
        facts.state("Fatal", raisedAt=facts.site(throw.site, f"{caller_of(throw)} raises {name} to stop trading"), error=name, silence=facts.trail(steps), impact=facts.site(onward.site, f"{callee_of(onward)} trades again"))
    return True


def _stops_timer(events: list[Event]) -> bool:
    return any(means(getattr(getattr(visit.event, "callee", None), "name", ""), "call.unschedule") for visit in visits(events, depth=3))


def state_shutdowns(facts: Facts) -> None:
    program = facts.program
    for handler in (call for call in program.survey.events(Invoke) if call.trigger == "signal"):
        opened = _what_can_be_open(facts, handler)
        found = list(visits(handler.callee.events, spawns=True))
        exits = [visit for visit in found if isinstance(visit.event, Exit)]
        if not (opened and exits) or not facts.is_new("shutdown", handler.callee.routine):
            continue
        closing = [visit for visit in found if isinstance(visit.event, Outside) and (visit.event.kind == "cancel" or visit.event.kind == "submit")]
        closes = any(_is_awaited_before(facts, found, close, last) for close in closing for last in exits)
        unwinds = not any(isinstance(visit.event, Exit) and visit.event.abrupt for visit in exits) and _cleans_up_on_the_way_out(facts)
        last = exits[-1].event
        steps = [facts.site(close.top.site, f"{callee_of(close.top)} is not waited for") for close in closing[:1]]
        registered = facts.site(handler.site, "this handler takes the signal")
        facts.state(
            "Shutdown",
            after=facts.call(opened),
            silence=facts.trail([*steps, facts.site(last.site._replace(line=handler.callee.function.line, routine=handler.callee.routine, file=handler.callee.routine.module.name) if handler.callee.routine.module else handler.site, "the handler closes nothing before it exits"), registered]),
            impact=facts.site(last.site, "the process exits with them still open"),
            closesFirst=closes or unwinds,
            refusesFirstSignal=all(_is_refusable(facts, visit) for visit in exits),
        )


def _what_can_be_open(facts: Facts, handler: Invoke) -> Outside | None:
    """A submit of the same program that can leave an order resting or a position open."""
    roots = {path.top.frame for path in facts.program.paths(handler)}
    own = descendants(roots, spawns=True)
    submits = facts.program.calls("submit")
    is_script = facts.program.has_main and handler.frame in facts.program.started
    candidates = [call for call in submits if call.frame in own] or ([] if is_script and any(call.frame in facts.program.started for call in submits) and len(own) < 40 else submits)
    return next((call for call in candidates if not facts.request(call).reduces), None)


def _is_awaited_before(facts: Facts, found: list[Visit], close: Visit, last: Visit) -> bool:
    chained = {call.callee for call in last.through}
    works = [call for call in close.through if call.how != "spawn" and call.callee.function.is_async and call not in last.through]
    works += [close.event] if isinstance(close.event, Outside) and close.event.deferred else []  # type: ignore[list-item]
    return found.index(close) < found.index(last) and all(facts.program.waits(work) or facts.program.is_waited_in(work, chained) for work in works)


def _cleans_up_on_the_way_out(facts: Facts) -> bool:
    for call in facts.program.calls("cancel", "submit"):
        for path in facts.program.paths(call):
            for step in (*path.through, call):
                before = step.frame.routine.code.instructions[: step.pc]
                in_finally = any(each.do.name == "FINALLY" and each.detail[1].pc > step.pc for each in before)
                if in_finally or getattr(step, "trigger", "") == "exit" or step.frame.routine.name in ("__exit__", "__aexit__"):
                    return True
    return False


def _is_refusable(facts: Facts, visit: Visit) -> bool:
    """Whether it exits only on a second signal, or only when nothing is open."""
    for guard in visit.guards:
        cells = [source for source in guard.value.sources if isinstance(source, Cell)]
        is_flag = len(cells) == 1 and guard.value.atoms != (True,) and cells[0].volatile and cells[0].value and bool in map(type, cells[0].value.atoms)
        if guard.kind == "test" and any(cell.volatile for cell in cells) and (guard.holds or not is_flag) and not is_flag or (is_flag and guard.holds):
            return True
        if guard.kind == "test" and any(mirror.home in cells for mirror in facts.mirrors.writes if mirror.quantity in ("position", "order")):
            return True
    return False


def state_latches(facts: Facts) -> None:
    program = facts.program
    blocked: dict[Cell, tuple[Visit, Node]] = {}
    for cell, writes in program.writes.items():
        blocks = means(cell.name, "state.blocks")
        if not (blocks or means(cell.name, "state.permits")) or isinstance(cell, Opaque):
            continue
        setting = [write for write in writes if write.value.atoms == (blocks,) and program.runs(write.frame)]
        if setting and cell.value and (not blocks) in cell.value.atoms and (stopped := _blocked_by(facts, cell)):
            blocked[cell] = stopped
            _state_latch(facts, cell, setting, blocks, stopped[1])


def _blocked_by(facts: Facts, cell: Cell) -> tuple[Visit, Node] | None:
    for call in facts.program.calls(*_TRADES):
        for path in facts.program.paths(call):
            for guard in path.guards:
                if cell in guard.value.sources:
                    return path, facts.site(guard.site, f"`{cell.name}` blocks {call.label} from then on")
    return None


def _state_latch(facts: Facts, cell: Cell, setting: list[Write], blocks: bool, impact: Node) -> None:
    program = facts.program
    aliases = [other for other in program.writes if other is cell or (other.name == cell.name and (isinstance(other, Opaque) or _is_twin(other, cell)))]
    clearing = [write for other in aliases for write in program.writes[other] if write.value.atoms != (blocks,) and (program.runs(write.frame) or means(write.frame.routine.name, "call.operator"))]
    for write in setting:
        paths = program.paths(write)
        causes = [guard_sources(Visit(write, path.through[-2:])) for path in paths]
        words = [cell.name, *names_of(cell)[1:2], *(step.frame.routine.name for path in paths for step in (*path.through[-1:], write)), *(source.name for cause in causes for source in cause if isinstance(source, Cell))]
        is_triggered = any(guard.kind in ("test", "handler") for path in paths for guard in Visit(write, path.through[-2:]).guards) or any(call.trigger == "listener" for path in paths for call in path.through[-2:])
        deliberate = not is_triggered or any(means(word, "state.kill", "state.loss") for word in words) or any(call.trigger == "signal" for path in paths for call in path.through)
        if facts.is_new("latch", write.site):
            facts.state("Latch", flag=cell.name.partition("%")[0], silence=facts.site(write.site, f"`{cell.name}` is set, and nothing clears it"), declaredAt=facts.site(cell.site or write.site, f"`{cell.name}` starts clear"), impact=impact, cleared=bool(clearing), deliberate=deliberate)


def _is_twin(one: Cell, other: Cell) -> bool:
    """The same field of an object that is made at the same place."""
    return isinstance(one.owner, Obj) and isinstance(other.owner, Obj) and (one.owner.site == other.owner.site or (one.owner.parent is other.owner.parent is not None and None in (one.owner.frame, other.owner.frame)))
