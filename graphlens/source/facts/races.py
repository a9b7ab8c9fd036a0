"""Filled sizes that are out of date, or that belong to other orders."""

from __future__ import annotations

from graphlens.graph.store import Term
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.mirrors import Claim, Mirror, written_sources
from graphlens.source.facts.places import holders
from graphlens.source.facts.program import (
    acts_before,
    cells_in,
    guard_sources,
    in_project,
    is_call,
    messages_in,
    names_in,
    replies_in,
    steps_of,
)
from graphlens.source.facts.relations import Relations, Tie
from graphlens.source.facts.requests import Request
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.events import Event, Outside, Visit, Write, acts
from graphlens.source.flow.values import ELEMENT, TOLD, Cell, Obj, Opaque, Sources, deep_sources, marks, parts
from graphlens.source.words import means


def _is_filled_size(cell: Cell) -> bool:
    """Whether a field holds how much of an order has filled, or how much has not."""
    if cell.owner is None or not (cell.volatile or isinstance(cell, Opaque)):
        return False
    is_flag = cell.value is not None and bool in map(type, cell.value.atoms)
    is_named = means(_name(cell), "reply.filled", "reply.remaining")
    return is_named and not is_flag and not means(_name(cell), "request.price", "state.incidental")


def _name(cell: Cell) -> str:
    return cell.label if isinstance(cell, Opaque) and cell.name.isdigit() else cell.name


def state_stale_fills(trace: Trace, request: Request, relations: Relations) -> bool:
    """After a cancel that succeeds. Gives whether the callers could still act on an earlier filled size."""
    facts, entry = trace.facts, trace.level.entry
    is_of_all = means(request.call.label, "request.every") and len(trace.level.chain()) < 3

    def stale_in(sources: Sources) -> list[str]:
        sizes = (cell for cell in cells_in(sources) if _is_filled_size(cell))
        return sorted(_name(cell) for cell in sizes if is_of_all or _is_of_the_order(facts, cell, relations))

    tested = stale_in(guard_sources(Visit(entry, ()))) if trace.level.quiet_for(trace.ending) < 2 else []
    is_told = False
    for visit in trace.visits:
        event, claim = visit.event, facts.mirrors.claim(visit.event)
        if isinstance(event, Write) and _is_filled_size(event.cell) and _is_fresh(trace, written_sources(event)):
            return False
        says, used = _use_of_fills(facts, visit, claim, relations)
        if not says or _is_fresh(trace, used):
            continue
        is_blind = (
            says != "Booked" and len(visit.through) < 3 and not trace.later_reads and not _tests_filled_size(visit)
        )
        stale = stale_in(used) or (tested if is_blind else [])
        needs_record = says == "Gone" and is_blind and claim is not None and _fills_need(facts, claim.mirror)
        is_told = is_told or bool(stale)
        if (stale or needs_record) and facts.is_new(request.call.site, "stale", entry.site, event.site):
            name = f"`{stale[0]}`" if stale else "the filled size"
            text = f"{callee_of(visit.top)} sends a replacement, sized without the last fills"
            facts.state(
                "StaleFill",
                after=facts.call(request.call),
                silence=facts.site(entry.site, f"{name} is not read again after {callee_of(entry)}"),
                via=facts.route(visit.through),
                impact=facts.write(event, claim)
                if isinstance(event, Write) and claim
                else facts.site(visit.top.site, text),
                claims=Term(says),
                field=name,
                fillsBookedElsewhere=bool(_fill_feeds(facts)) and not needs_record,
            )
    is_told = is_told or (not trace.later_reads and _state_given_up(trace, request, relations))
    return len(trace.level.chain()) < 6 and not (trace.later_reads or is_told)


def _state_given_up(trace: Trace, request: Request, relations: Relations) -> bool:
    """An order is sent, watched for a while and cancelled, and only a fill that the watching saw is ever booked."""
    facts, chain = trace.facts, trace.level.chain()
    sent = {each.call for each in relations.subjects if isinstance(each, Opaque) and each.call}
    watching = next((level for level in chain if _polls(level.entry, sent)), None)
    outcome = watching.outcome(trace.ending) if watching else None
    if not (watching and outcome and outcome.result) or TOLD in deep_sources(outcome.result):
        return False
    since = (visit for level in chain for visit in level.visits(trace.ending))
    claims = (facts.mirrors.claim(visit.event) for visit in since)
    if any(claim and (claim.quantity == "position" or claim.says in ("doubt", "halt")) for claim in claims):
        return False
    polls, entry = _polls(watching.entry, sent), watching.entry
    for visit in acts(trace.level.entry.frame):
        write, claim = visit.event, facts.mirrors.claim(visit.event)
        if not (isinstance(write, Write) and claim and claim.quantity == "position"):
            continue
        rests_on = replies_in(deep_sources(write.value) | guard_sources(visit), "order", "fills")
        if claim.says in ("booked", "adjusted") and any(field.call in polls for field in rests_on):
            if facts.is_new(request.call.site, "given up", entry.site):
                skipped = f"this write to `{claim.target}` is skipped, though the order may have filled"
                facts.state(
                    "StaleFill",
                    after=facts.call(request.call),
                    silence=facts.site(entry.site, f"the filled size is not read again after {callee_of(entry)}"),
                    via=facts.route(reversed(trace.callers[: len(chain) - 1 - chain.index(watching)])),
                    impact=facts.site(write.site, skipped, mirror=facts.mirror(claim.mirror)),
                    claims=Term("Gone"),
                    field="the filled size",
                    fillsBookedElsewhere=any(_is_pushed(written_sources(each)) for each in _fill_feeds(facts)),
                )
            return True
    return False


def _polls(cancel: Event, sent: set[Outside]) -> list[Outside]:
    """The reads of an order that a function makes between sending it and cancelling it."""
    earlier = [each.event for each in acts_before(cancel) if isinstance(each.event, Outside)]
    first = next((position for position, call in enumerate(earlier) if call in sent and call.kind == "submit"), None)
    return [] if first is None else [call for call in earlier[first:] if call.operation.subject in ("order", "fills")]


def _is_fresh(trace: Trace, sources: Sources) -> bool:
    return TOLD in sources or trace.confirms(sources)


def _tests_filled_size(visit: Visit) -> bool:
    return any(TOLD in guard.value.sources and not guard.decided for guard in visit.guards)


def _use_of_fills(facts: Facts, visit: Visit, claim: Claim | None, relations: Relations) -> tuple[str, Sources]:
    """How a visit acts on the cancelled order, and what it goes by."""
    event = visit.event
    if isinstance(event, Outside) and event.kind == "submit":
        return "Replaced", facts.request(event).size
    if isinstance(event, Write) and claim and claim.quantity == "position" and claim.says in ("adjusted", "booked"):
        return "Booked", deep_sources(event.value)
    is_dropped = claim and claim.says in ("gone", "cancelled") and relations.tie(visit, claim) is not Tie.NONE
    return "Gone" if is_dropped else "", frozenset()


def _is_of_the_order(facts: Facts, cell: Cell, relations: Relations) -> bool:
    if cell.owner in relations.records or cell.owner in relations.subjects:
        return True
    call = cell.call if isinstance(cell, Opaque) else None
    if call is None or call.kind == "cancel":
        return False
    return call.reply in relations.subjects or not facts.request(call).subjects.isdisjoint(relations.own)


def _fill_feeds(facts: Facts) -> list[Write]:
    """The writes by which fills reach a position of their own accord."""
    writes = ((write, written_sources(write)) for write, _ in facts.mirrors.claims("position"))
    return [write for write, sources in writes if _is_pushed(sources) or replies_in(sources, "fills", "position")]


def _is_pushed(sources: Sources) -> bool:
    """Whether it comes from a stream, or from a fill that a caller outside the project hands in."""
    given = (each for each in sources if isinstance(each, Opaque) and each.root == "unknown" and each.owner is None)
    return bool(messages_in(sources)) or any(means(each.name, "trigger.fill") for each in given)


def _fills_need(facts: Facts, orders: Mirror) -> bool:
    """Whether a fill is booked only while its order is on record."""
    cells, feeds = facts.mirrors.cells(orders), _fill_feeds(facts)
    ways = (path for write in feeds for path in facts.program.paths(write)[:4])
    return bool(feeds) and orders.quantity == "order" and all(not cells.isdisjoint(guard_sources(way)) for way in ways)


def state_credits(facts: Facts) -> None:
    """Fills or orders that are read in bulk, and then credited to something."""
    for writes in facts.mirrors.writes.values():
        for write, claim in writes:
            is_order = (
                claim.says == "filled"
                or any(map(_is_filled_size, holders(write.cell)[:1]))
                or (write.cell.name == ELEMENT and means(claim.target, "reply.filled") and write.how != "insert")
            )
            if is_order or (claim.quantity == "position" and claim.says in ("adjusted", "booked")):
                for path in facts.program.paths(write)[:6]:
                    _state_credit(facts, path, write, claim, is_order)


def _state_credit(facts: Facts, path: Visit, write: Write, claim: Claim, is_order: bool) -> None:
    used = deep_sources(write.value) | (guard_sources(path) if claim.says == "filled" else frozenset())
    fields = replies_in(used, "fills", "orders")
    read = fields[0].call if fields else None
    if read is None or replies_in(write.address.sources, "fills", "orders"):
        return
    in_loops = (guard for guard in path.guards if guard.frame.routine.code.instructions[guard.pc].loop)
    chosen_by = replies_in(used.union(*(guard.value.sources for guard in in_loops)), "fills", "orders")
    ids = ("reply.order_id", "request.key")
    is_asked_by_id = (
        any(
            means(name, *ids) or name == "id"
            for name in (
                *dict(read.fields),
                *(each for each in names_in(facts.request(read).sources) if means(each, "reply.id")),
            )
        )
        or "{}" in read.label.partition("order")[2]
        or _is_given_an_id(facts, read)
    )
    compared = (atom for mark in marks(used, "equal", "member") for each in mark.operands for atom in each.atoms)
    chosen_by += [atom for atom in compared if isinstance(atom, Opaque) and atom.root == "made"]  # a library's table
    by_id = is_asked_by_id or any(
        means(field.name, *ids) or (field.name == "id" and read.operation.subject == "orders") for field in chosen_by
    )
    doubt = _is_after_doubt(facts, read)
    if (doubt or read.operation.subject == "fills") and facts.is_new(read.site, "credit", write.site, by_id):
        callers = [call for each in facts.program.paths(read)[:1] for call in steps_of(each)[-2:-1] if doubt]
        steps = [facts.site(read.site, f"{read.label} asks about a market, not about one order")]
        steps += [facts.site(call.site, "nothing here keeps only this order's") for call in callers]
        facts.state(
            "Credit",
            after=facts.call(read),
            silence=facts.trail(steps),
            impact=facts.write(write, claim),
            toOneOrder=is_order,
            byOrderId=by_id,
            afterDoubt=doubt,
        )


def _is_given_an_id(facts: Facts, read: Outside) -> bool:
    """Whether the wrapper that builds its query is handed an order's id among its filters."""
    calls = (call for path in facts.program.paths(read)[:1] for call in path.through[-2:])
    given = (value for call in calls for value in call.arguments.values())
    filters = (value for value in given if isinstance(atom := value.atoms[0], Obj) and not atom.holders)
    return any(
        means(name, "reply.order_id") for value in filters for name, _ in parts(value, depth=1) if name != "order"
    )


def _is_after_doubt(facts: Facts, read: Outside) -> bool:
    """Whether it is read when an effect has failed, or in a function that is named for recovering."""
    for step in (step for path in facts.program.paths(read) for step in (*path.through, read)):
        if means(step.frame.routine.name, "call.recovery"):
            return True
        if any(guard.kind == "handler" for guard in step.guards):
            caller = in_project(step)
            tried = (each for each in acts(caller.frame) if each.top.pc < caller.pc)
            if any(is_call(each.event, "submit", "cancel") for each in tried):
                return True
    return False
