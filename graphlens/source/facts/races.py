"""Filled sizes that are out of date or that belong to other orders."""

from __future__ import annotations

from collections.abc import Callable

from graphlens.graph.store import Term
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.program import guard_sources, messages_in, replies_in
from graphlens.source.facts.requests import Request, records_in
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.events import Invoke, Outside, Visit, Write, visits
from graphlens.source.flow.values import TOLD, Cell, Opaque, Sources, deep_sources, marks
from graphlens.source.words import means


def _filled_sizes(sources: Sources) -> list[Cell]:
    """The filled or remaining sizes, as last read or last noted, that something depends on."""
    return sorted(
        (
            source
            for source in sources
            if isinstance(source, Cell) and (source.volatile or isinstance(source, Opaque))
            if means(source.name, "reply.filled", "reply.remaining") and not means(source.name, "request.price", "state.incidental")
        ),
        key=lambda cell: cell.name,
    )


def state_stale_fills(facts: Facts, request: Request, trace: Trace, related: Callable[[Visit, Claim], int]) -> bool:
    """After a cancel that succeeds. Gives whether the callers could still act on an earlier filled size."""
    origin, entry = request.call, trace.level.entry
    before = frozenset().union(*(guard.value.sources for guard in entry.guards))
    ours = records_in(request.subjects)
    tested = [cell for cell in _filled_sizes(before) if cell.owner in ours or _is_read_of(facts, cell, request)]
    for visit in trace.visits:
        event = visit.event
        if isinstance(event, Outside) and event.operation.subject in ("order", "orders", "fills", "position") and not any(call.callee.does & {"submit"} for call in visit.through):
            if not _only_status_follows(trace):
                return False
        if isinstance(event, Write) and TOLD in event.value.sources and _filled_sizes(frozenset((event.cell,))):
            return False
        claim = facts.mirrors.claim(event) if isinstance(event, Write) else None
        if isinstance(event, Outside) and event.kind == "submit":
            used, says = facts.request(event).size, "Replaced"
        elif isinstance(event, Write) and claim and claim.quantity == "position" and claim.says in ("adjusted", "booked"):
            used, says = deep_sources(event.value), "Booked"
        elif claim and claim.says in ("gone", "cancelled") and tested and related(visit, claim) == 2:
            used, says = frozenset(), "Gone"
        else:
            continue
        stale = [] if TOLD in used or trace.confirms(used) else _filled_sizes(used)
        stale = [cell for cell in stale if not (isinstance(cell, Opaque) and cell.call and cell.call.is_effect and cell.call in (each.event for each in trace.visits))]
        if not stale and tested and says != "Booked" and not trace.later_reads and not _uses_reply(trace):
            stale = tested
        if stale and facts.is_new(origin.site, "stale", entry.site, event.site):
            text = f"{callee_of(visit.top)} sends a replacement, sized without the last fills"
            impact = facts.write(event, claim) if isinstance(event, Write) and claim else facts.site(visit.top.site, text)
            silence = facts.site(entry.site, f"`{stale[0].name}` is not read again after {callee_of(entry)}")
            facts.state("StaleFill", after=facts.call(origin), silence=silence, via=facts.route(visit.through), impact=impact, claims=Term(says), field=stale[0].name, fillsBookedElsewhere=has_fill_feed(facts))
    return len(trace.level.chain()) < 4 and not trace.later_reads


def _is_read_of(facts: Facts, cell: Cell, request: Request) -> bool:
    call = cell.call if isinstance(cell, Opaque) else None
    return call is not None and (cell.owner in request.subjects or not facts.request(call).subjects.isdisjoint(request.subjects))


def _only_status_follows(trace: Trace) -> bool:
    """A later read helps only what is taken from it, and that is told by its marks."""
    return not any(isinstance(visit.event, Write) and trace.confirms(written_sources(visit.event)) and _filled_sizes(frozenset((visit.event.cell,))) for visit in trace.visits)


def _uses_reply(trace: Trace) -> bool:
    return any(TOLD in guard.value.sources and not guard.decided for visit in trace.visits for guard in visit.guards)


def has_fill_feed(facts: Facts) -> bool:
    """Whether fills reach a position by a way of their own, whatever an order's record says."""
    return any(
        messages_in(sources := written_sources(write)) or replies_in(sources, "fills", "position")
        for mirror, writes in facts.mirrors.writes.items()
        if mirror.quantity == "position"
        for write, _ in writes
    )


def state_credits(facts: Facts) -> None:
    """Fills that are read in bulk and then credited to something."""
    for writes in facts.mirrors.writes.values():
        for write, claim in writes:
            is_order = claim.says == "filled" or bool(_filled_sizes(frozenset((write.cell,))))
            if not (is_order or (claim.quantity == "position" and claim.says in ("adjusted", "booked"))):
                continue
            for path in facts.program.paths(write)[:6]:
                _state_credit(facts, write, claim, path, is_order)


def _state_credit(facts: Facts, write: Write, claim: Claim, path: Visit, is_order: bool) -> None:
    used = deep_sources(write.value)
    deciding = used | guard_sources(path) if claim.says == "filled" else used
    reads = sorted({reply.call for reply in replies_in(deciding, "fills") if reply.call}, key=lambda call: call.site.place)
    if not reads or replies_in(write.address.sources, "fills"):
        return
    read = reads[0]
    chosen_by = used if marks(used, "equal", "member") or claim.says != "filled" else deciding
    loops = frozenset().union(*(guard.value.sources for guard in path.guards if guard.pc > 0 and replies_in(guard.value.sources, "fills") and (guard.kind == "loop" or guard.frame.routine.code.instructions[guard.pc].loop)))
    by_id = any(means(name, "reply.order_id") or name == "id" for name, _ in read.fields) or "{}" in read.label.partition("order")[2]
    by_id = by_id or any(means(reply.name, "reply.order_id", "request.key") for reply in replies_in(chosen_by | loops, "fills"))
    doubt = _after_doubt(facts, read)
    if facts.is_new(read.site, "credit", write.site, by_id):
        silence = facts.site(read.site, f"{read.label} asks for a market's fills, not one order's")
        asked = [facts.site(call.site, f"{callee_of(call)} gives every order's fills") for each in facts.program.paths(read)[:1] for call in each.through[-1:] if call.frame.function.body]
        facts.state("Credit", after=facts.call(read), silence=facts.trail([*asked, silence] if doubt else [silence]), impact=facts.write(write, claim), toOneOrder=is_order, byOrderId=by_id, afterDoubt=doubt)


def _after_doubt(facts: Facts, read: Outside) -> bool:
    """Whether it is only read when an effect has failed, or for an order whose state is not known."""
    for path in facts.program.paths(read):
        for step in (*path.through, read):
            for guard in step.guards:
                tried = [event for event in step.frame.events if isinstance(event, Invoke | Outside) and event.instruction.handler and event.pc < guard.pc]
                if guard.kind == "handler" and any(isinstance(each.event, Outside) and each.event.is_effect for each in visits(tried, "submit", "cancel")):
                    return True
            if means(step.frame.routine.name, "call.recovery"):
                return True
    return False
