"""What is written or sent when a read fails, comes back empty too early, or lacks a field."""

from __future__ import annotations

from graphlens.graph.store import Node, Term
from graphlens.source.facts import endings
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.entries import risk_checks
from graphlens.source.facts.program import ACCOUNT, guard_sources
from graphlens.source.facts.tracing import Trace, spot
from graphlens.source.flow.events import Invoke, Outside, Visit, Write, visits
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import INVENTED, SIGN, TOLD, Opaque, Sources, deep_sources, marks
from graphlens.source.flow.walks import Ending, climb
from graphlens.source.words import means

_DECISIVE = (*sorted(ACCOUNT), "price", "book", "market")


def state_absences(facts: Facts) -> None:
    program = facts.program
    for read in program.calls("read"):
        if read.operation.subject in _DECISIVE:
            ways = _failures(read)
            _follow(facts, read, ways + ([endings.empty(read)] if _is_straight_after_effect(facts, read) else []))
    lacking: dict[tuple[Outside, str], str] = {}
    for mark in program.machine.defaults:
        for field in (atom for atom in mark.operands[0].atoms if isinstance(atom, Opaque) and atom.call):
            assert field.call
            if means(field.name, "reply.filled") and not means(field.name, "request.price", "state.incidental"):
                if field.call.is_effect or field.call.operation.subject == "order":
                    lacking.setdefault((field.call, "reply.filled"), field.name)
            elif means(field.name, "request.price") and field.call.operation.subject in ("price", "market"):
                lacking.setdefault((field.call, "request.price"), field.name)
    for (call, kind), field_name in lacking.items():
        if call in call.frame.events and (call.frame.callers or call.frame in program.machine.roots):
            _follow(facts, call, [endings.lacking(call, kind, field_name)])


def _failures(read: Outside) -> list[Ending]:
    """One ending of each sort is enough for a read."""
    found = {(endings.is_raised(each), each.name == "ambiguous"): each for each in reversed(endings.failures(read)) if not each.guessed and (each.name != "refused" or endings.is_raised(each))}
    return [found[key] for key in sorted(found, reverse=True) if key != (False, False)]


def _is_straight_after_effect(facts: Facts, read: Outside) -> bool:
    if read.operation.subject != "fills":
        return False
    for path in facts.program.paths(read)[:8]:
        for step in (*path.through[-3:], read):
            earlier = [event for event in step.frame.events if event.pc < step.pc and isinstance(event, Invoke | Outside)]
            if step.instruction.loop is None and any(isinstance(each.event, Outside) and each.event.is_effect for each in visits(earlier[-2:], "submit", "cancel")):
                return True
    return False


def _follow(facts: Facts, read: Outside, ways: list[Ending]) -> None:
    subject = read.operation.subject
    others = {"order": ACCOUNT, "orders": {"order", "orders"}, "fills": ACCOUNT, "price": {"price", "book"}}
    walk = Walk(frozenset(others.get(subject or "order", {subject})), invents=True)
    done = endings.done(read)
    for level, alive in climb(facts.program.machine, walk, read, done, ways, patience=0):
        for ending in list(alive):
            trace = Trace(facts, level, ending, [done])
            acting = [visit for visit in trace.visits if isinstance(visit.event, Write) or (isinstance(visit.event, Outside) and visit.event.kind in ("submit", "transfer"))]
            if acting and trace.halts:
                alive.remove(ending)
                continue
            for visit in acting:
                _state(facts, read, trace, visit)
            _state_skipped_load(facts, read, trace)


def _state(facts: Facts, read: Outside, trace: Trace, visit: Visit) -> None:
    event = visit.event
    if isinstance(event, Write) and not facts.mirrors.claim(event):
        return
    if any(TOLD in guard.value.sources and not guard.decided and INVENTED not in guard.value.sources for guard in visit.guards):
        return
    decided_by = frozenset().union(*(guard.value.sources for guard in visit.guards if _is_misled(trace, guard.value.sources, guard.decided)))
    usual = trace.usual.get(spot(visit))
    if isinstance(event, Write):
        _state_write(facts, read, trace, visit, event, decided_by, usual)
    elif isinstance(event, Outside):
        _state_effect(facts, read, trace, visit, event, decided_by, usual)


def _is_misled(trace: Trace, sources: Sources, decided: bool) -> bool:
    return INVENTED in sources or (trace.ending.name == "empty" and decided and SIGN in sources)


def _depends_on_reply(trace: Trace, usual: Visit | None, sources: Sources) -> bool:
    """Whether the read decides it, or goes into it, when it succeeds."""
    return usual is None or TOLD in sources or any(TOLD in guard.value.sources and not guard.decided for guard in usual.guards)


def _state_write(facts: Facts, read: Outside, trace: Trace, visit: Visit, write: Write, decided_by: Sources, usual: Visit | None) -> None:
    claim = facts.mirrors.claim(write)
    if not claim or claim.says in ("doubt", "halt") or trace.is_resync(visit):
        return
    is_status = claim.says in ("cancelled", "filled", "rejected")
    if claim.quantity not in ("position", "order", "balance", "payment") and not (is_status and claim.quantity != "price"):
        return
    held = deep_sources(write.value)
    amount = write.value.sources if write.how != "insert" and len(write.value.atoms) == 1 else frozenset()
    carries = _is_misled(trace, amount, True) and (TOLD not in amount or trace.ending.name == "empty") and read.operation.subject in (*ACCOUNT, "")
    if not (carries or (decided_by and (is_status or claim.says == "gone"))):
        return
    if usual and isinstance(usual.event, Write) and not _depends_on_reply(trace, usual, deep_sources(usual.event.value)):
        return
    invented = held if carries else decided_by
    if facts.is_new(read.site, "absence", trace.ending.name == "lacking", trace.silence.place, write.site):
        impact = facts.write(write, claim, " from the invented value" if carries else " on the strength of it")
        _absence(facts, read, trace, visit, impact, invented, reaches=Term("Mirror"), mirror=facts.mirror(claim.mirror))


def _state_effect(facts: Facts, read: Outside, trace: Trace, visit: Visit, effect: Outside, decided_by: Sources, usual: Visit | None) -> None:
    request = facts.request(effect)
    terms = deep_sources(*request.values("request.size"), *request.values("request.price"))
    sized = INVENTED in terms
    if sized and any(value.atoms == (0,) for value in request.values("request.size")):
        return
    usual_terms = facts.request(usual.event).sources if usual and isinstance(usual.event, Outside) else frozenset()
    opens = effect.kind == "transfer" or not request.is_exit(visit.through)
    skipped = [check for check in risk_checks(facts, usual) if TOLD in check.sources] if usual and opens else []
    if not (sized or decided_by or skipped) or not _depends_on_reply(trace, usual, usual_terms):
        return
    if skipped and (TOLD in guard_sources(visit) and not decided_by or trace.ending.name == "lacking"):
        skipped = []
    if not (sized or decided_by or skipped):
        return
    if facts.is_new(read.site, "absence", trace.ending.name == "lacking", trace.silence.place, effect.site, visit.top.site):
        how = "with a size or price that rests on it" if sized else "with the check passed over" if skipped and not decided_by else "on the strength of it"
        steps = [facts.site(visit.top.site, f"{callee_of(visit.top)} is called {how}"), facts.site(effect.site, f"{effect.label} is sent")]
        node = _absence(facts, read, trace, visit, facts.trail(steps[: 1 + bool(visit.through)]) or steps[0], terms if sized else decided_by, reaches=Term("Effect"), opens=opens)
        if skipped and not sized:
            facts.graph.add(node, check=facts.site(skipped[0].site, "this check has nothing true to go by"))


def _absence(facts: Facts, read: Outside, trace: Trace, visit: Visit | None, impact: Node, invented: Sources, **more: object) -> Node:
    defaults = [facts.site(mark.site, "a made-up value takes the place of the answer") for mark in marks(invented, "default")[:2] if mark.site]
    lowest = next((Trace(facts, level, trace.ending, trace.successes) for level in trace.level.chain() if level.catches(trace.ending) and not level.raises(trace.ending)), None)
    catch = lowest.silence.catch if lowest else None
    absorbed = [facts.site(catch.site, f"the handler in {facts.graph.text(facts.site(catch.site, 'it fails'), 'name')} absorbs the failure")] if catch else []
    shown = {facts.graph.place(step): step for step in reversed([*defaults, *absorbed])}
    steps = list(reversed(shown.values()))
    return trace.state(read, "Absence", impact, visit, *steps, invented=bool(invented), **more)


def _state_skipped_load(facts: Facts, read: Outside, trace: Trace) -> None:
    """A mirror that is loaded once, at the start, stays empty when that read fails."""
    if read.operation.subject not in ("position", "orders") or not trace.level.catches(trace.ending) or trace.level.tells(trace.ending):
        return
    if facts.program.recurs(read) or not facts.program.has_main or not facts.program.runs(read.frame) or trace.halts:
        return
    for visit in trace.usual.values():
        write = visit.event
        claim = facts.mirrors.claim(write) if isinstance(write, Write) else None
        if not (claim and isinstance(write, Write)) or claim.quantity not in ("position", "order") or claim.says != "booked":
            continue
        cells = facts.mirrors.cells(claim.mirror)
        decides = any(not cells.isdisjoint(guard_sources(path)) for call in facts.program.calls("submit") for path in facts.program.paths(call))
        if TOLD in deep_sources(write.value) and decides and claim.mirror not in facts.mirrors.repairs and facts.is_new(read.site, "unloaded"):
            impact = facts.site(write.site, f"`{claim.target}` is never loaded, and passes for empty", mirror=facts.mirror(claim.mirror))
            _absence(facts, read, trace, None, impact, frozenset((INVENTED,)), reaches=Term("Start"), mirror=facts.mirror(claim.mirror))
