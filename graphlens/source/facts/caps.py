"""Whether an entry passes a cap on the exposure to related markets."""

from __future__ import annotations

from graphlens.graph.store import Term
from graphlens.source.facts.checks import Comparison, comparisons, is_diffuse
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.entries import Entry, entries_of
from graphlens.source.facts.places import holders, in_table
from graphlens.source.facts.program import ACCOUNT, cells_in, guard_sources, names_in, replies_in, steps_of
from graphlens.source.facts.requests import Request
from graphlens.source.flow.events import Check, Event, Guard, Visit, Write, acts
from graphlens.source.flow.values import (
    ELEMENT,
    KEY,
    Cell,
    Closure,
    Mark,
    Obj,
    Opaque,
    Sources,
    Value,
    computed,
    deep_sources,
    is_constant,
    marks,
    words_of,
)
from graphlens.source.words import means, quantity_of, status_of


def state_caps(facts: Facts) -> None:
    for entry in entries_of(facts):
        if entry.request.call.kind == "submit":
            _state_cap(facts, entry)


def _state_cap(facts: Facts, entry: Entry) -> None:
    request, path, limits = entry
    compared = comparisons(facts, path)
    clustered = [check for check in compared if _is_clustered(facts, check, request)]
    multiples = [product for check in clustered if (product := _multiple_of_single(check, request, compared))]
    binding = [
        check
        for check in clustered
        if not (_is_unbounded(check) or _can_be_skipped(check, path)) and _counts_entries(facts, check, path)
    ]
    if len(multiples) < len(binding) or _allows_one_of_each(path):
        cap = "Cluster"
    else:
        cap = "NeverBinding" if multiples else "Total" if any(map(_is_total, limits)) else "NoCap"
    keeps_many = _keeps_positions(facts, path)
    several = _can_hold_several(request, keeps_many) and not _allows_only_one(path)
    decision = _decision(path)
    if not facts.is_new("entry", request.call.site, decision.site, cap, several, keeps_many):
        return
    text = "the cap is the single cap times the number of positions, so it never binds"
    steps = [facts.site(product.site, text) for product in multiples[:1] if product.site]
    steps += [facts.site(decision.site, f"{caller_of(decision)} enters with no cap on related exposure")]
    steps += [facts.site(check.site, "this limit does not stop related entries") for check in clustered[-1:]]
    facts.state(
        "Entry",
        after=facts.call(request.call),
        silence=facts.trail(steps),
        via=facts.route(steps_of(path)[steps_of(path).index(decision) :]),
        impact=facts.site(request.call.site, f"{request.call.label} opens one more position"),
        decidedAt=facts.site(decision.site, f"{caller_of(decision)} calls {callee_of(decision)}"),
        severalAtOnce=several,
        cap=Term(cap),
        keepsPositions=keeps_many,
    )


def _is_clustered(facts: Facts, check: Comparison, request: Request) -> bool:
    if not _weighs_holdings(facts, check):
        return False
    if is_diffuse(check):
        return means(check.site.routine.name, "state.cluster") or any(
            means(name, "state.cluster") and means(name, "state.risk") for name in _own_names(check)
        )
    if _is_grouped(facts, check, request):
        return True
    functions = {mark.site.routine.name for mark in marks(check.sources, "sum", "equal") if mark.site}
    return any(means(name, "state.cluster") for name in (*_own_names(check), *functions, check.site.routine.name))


def _weighs_holdings(facts: Facts, check: Comparison) -> bool:
    """Whether anything is added up or looked up that could be what is held."""
    if check.mark is None or marks(check.sources, "sum", "count") or replies_in(check.sources, *ACCOUNT):
        return True
    cells = cells_in(check.sources)
    is_tallied = any(
        write.how == "add" or cell in write.value.sources
        for cell in cells
        for write in facts.program.writes.get(cell, ())
    )
    return is_tallied or any(
        in_table(cell) or _stays_empty(cell) or means(cell.name, "state.holding") for cell in cells
    )


def _is_grouped(facts: Facts, check: Comparison, request: Request) -> bool:
    """Whether what is compared is gathered under a key that a table of the project gives to several markets."""
    if any(_matches_a_trait(mark, request) for mark in marks(check.sources, "equal")) and marks(
        check.sources, "sum", "count"
    ):
        return True
    named: list[tuple[Value | None, ...]] = [mark.operands for mark in marks(check.sources, "equal")]
    named += [
        (cell.owner.cells[KEY].value,)
        for cell in _tallies(facts, check)
        if isinstance(cell.owner, Obj) and KEY in cell.owner.cells and _holds_amounts(facts, cell)
    ]
    markets = {atom for value in request.values("request.market") for atom in value.atoms}
    if any(all(value and _names_groups(value, markets) for value in values) for values in named):
        return True
    keys = [computed(*mark.operands).sources for mark in marks(check.sources, "equal", "member")]
    keys += [write.address.sources for cell in _tallies(facts, check) for write in facts.program.writes[cell][:4]]
    tables = {cell.owner for sources in keys for cell in cells_in(sources & check.sources)}
    return any(isinstance(table, Obj) and _is_grouping(table) for table in tables)


def _tallies(facts: Facts, check: Comparison) -> list[Cell]:
    return [cell for cell in cells_in(check.sources) if cell.name == ELEMENT and cell in facts.program.writes]


def _holds_amounts(facts: Facts, tally: Cell) -> bool:
    claims = map(facts.mirrors.claim, facts.program.writes[tally][:4])
    return any(claim and claim.says == "adjusted" and not means(claim.target, "state.incidental") for claim in claims)


def _names_groups(value: Value, markets: set[object]) -> bool:
    """Whether it is one of a few words, which are not markets, sides or statuses."""
    words = words_of(value)
    is_other = any(word in markets or status_of(word) or means(word, "request.sides") for word in words)
    return len(words) > 1 and len(words) >= len(value.atoms) - 1 and not is_other


def _matches_a_trait(mark: Mark, request: Request) -> bool:
    """Whether holdings are picked for sharing a field with the new one that is not its market, side or owner."""
    ours, theirs = (
        {cell.name for cell in cells_in(each.sources) if cell.owner} for each in (mark.operands[0], mark.operands[-1])
    )
    fields = {atom.name for each in mark.operands for atom in each.atoms if isinstance(atom, Opaque)}
    sent = names_in(computed(*request.values("request.market")).sources)
    kinds = ("request.market", "request.side", "request.type", "reply.status", "reply.party", "state.strategy")
    return any(name[0] != "[" and not means(name, *kinds) and name != "id" for name in (ours & theirs & fields) - sent)


def _is_unbounded(check: Comparison) -> bool:
    operands = check.mark.operands if check.mark else ()
    return any(
        all(isinstance(atom, Opaque) and means(atom.name, "state.unbounded") for atom in each.atoms)
        for each in operands
    )


def _is_grouping(table: Obj) -> bool:
    """Whether it gives one word to several keys, or lists several words under each."""
    held = [cell.value for name, cell in table.cells.items() if cell.value and name not in (ELEMENT, KEY)]
    if table.kind != "record" or len(held) < 2 or any(cell.volatile for cell in table.cells.values()):
        return False
    if all(isinstance(value.atoms[0], str) for value in held):
        return len({value.atoms for value in held}) < len(held)
    lists = [atom.items or () for value in held for atom in value.atoms[:1] if isinstance(atom, Obj)]
    return len(lists) == len(held) and all(items and all(map(words_of, items)) for items in lists)


def _counts_entries(facts: Facts, check: Comparison, path: Visit) -> bool:
    """Whether what is compared grows with the entries. A tally that nothing adds to, or a sum taken once, does not."""
    cells, writes = cells_in(check.sources), facts.program.writes
    kept = [cell for cell in cells if cell in writes or (type(cell) is Cell and cell.owner is None) or in_table(cell)]
    reads = [reply.call for reply in replies_in(check.sources, *ACCOUNT) if reply.call]
    if _reads_under_another_key(facts, check):
        return False
    if not (kept or reads):
        return not any(_stays_empty(cell) for cell in cells)
    looping = next((step for step in reversed(steps_of(path)) if step.instruction.loop), None)
    loop = looping.instruction.loop if looping else None
    if kept or not (looping and loop):
        return True
    earlier = {each.event for each in acts(looping.frame) if each.top.pc < loop.head}
    return not earlier.issuperset(reads)


def _reads_under_another_key(facts: Facts, check: Comparison) -> bool:
    """Whether a tally is looked up by the market's group, and added to by something else."""
    tables = {
        cell.owner for cell in cells_in(check.sources) if isinstance(cell.owner, Obj) and _is_grouping(cell.owner)
    }
    writes = [write for cell in _tallies(facts, check) for write in facts.program.writes[cell]]
    keyed = {cell.owner for write in writes for cell in cells_in(write.address.sources)}
    is_gathered = marks(check.sources, "equal", "sum", "count", "member")
    return bool(tables and writes) and not is_gathered and tables.isdisjoint(keyed)


def _stays_empty(cell: Cell) -> bool:
    owner = cell.owner
    return cell.name == ELEMENT and isinstance(owner, Obj) and owner.kind == "map" and not (cell.value or owner.rest)


def _own_names(check: Comparison) -> set[str]:
    """A read's own arguments, such as a `category`, say nothing of what is compared."""
    return {
        cell.name
        for cell in cells_in(check.sources)
        if not (cell.value and words_of(cell.value) and is_constant(cell.value) and cell.name != ELEMENT)
    }


def _is_total(check: Comparison) -> bool:
    is_sum = bool(marks(check.sources, "sum")) and not marks(check.sources, "equal")
    return is_sum or any(means(name, "state.total") for name in names_in(check.sources))


def _can_be_skipped(check: Comparison, path: Visit) -> bool:
    """Whether something about the trade itself opens a way round the test: `strong or has_room()`."""
    guard = check.guard
    step = next((each for each in (*path.through, path.event) if guard and each.frame is guard.frame), None)
    if not (guard and step) or guard.frame.routine.code.is_unavoidable(guard.pc, step.pc):
        return False
    tests = (event for event in guard.frame.events if isinstance(event, Check) and event.pc == guard.pc)
    sides = {(other.pc, other.holds) for other in step.guards if other.frame is guard.frame}
    opening = (other for test in tests for other in test.guards if (other.pc, not other.holds) in sides)
    return any(other.kind == "test" and not _is_exemption(other) for other in opening)


def _is_exemption(guard: Guard) -> bool:
    """Whether a test asks for a setting, for the market's group, or for an order that only closes."""
    cells = cells_in(guard.value.sources)
    if all(cell.value and not cell.volatile and not isinstance(cell, Opaque) for cell in cells):
        return True
    kinds = ("state.cluster", "state.risk", "request.side", "request.closes", "request.exit", "mode.paper", "mode.live")
    return any(means(cell.name, *kinds) or (isinstance(cell.owner, Obj) and _is_grouping(cell.owner)) for cell in cells)


def _multiple_of_single(check: Comparison, request: Request, others: list[Comparison]) -> Mark | None:
    """The product that makes a cap out of the cap on one position and the number of positions."""
    counted = frozenset().union(*(other.sources for other in others if marks(other.sources, "count")))
    single = request.size.union(*(other.sources for other in others if other is not check))

    def is_like(factor: Value, known: Sources, kind: str) -> bool:
        return not factor.sources.isdisjoint(known) or any(means(name, kind) for name in names_in(factor.sources))

    caps = [operand for operand in (check.mark.operands if check.mark else ()) if not marks(operand.sources, "sum")]
    for product in marks(computed(*caps).sources, "product"):
        for one, other in (product.operands, product.operands[::-1]):
            if is_like(one, single, "state.single") and is_like(other, counted, "state.slots"):
                return product
    return None


def _allows_one_of_each(path: Visit) -> bool:
    """One position in each cluster is a cap too."""
    for mark in marks(guard_sources(path), "member"):
        item, held = mark.operands
        is_kept = any(
            isinstance(atom, Obj) and atom.items is None and atom.kind in ("list", "map") for atom in held.atoms
        )
        if is_kept and any(means(name, "state.cluster") for name in names_in(item.sources)):
            return True
    return False


def _keeps_positions(facts: Facts, path: Visit) -> bool:
    """Whether the code on this way tests or adds to a collection of positions."""
    nearby = {visit.event for step in steps_of(path)[-4:] for visit in acts(step.frame)}
    tested = guard_sources(path)
    market = computed(*facts.request(path.event).values("request.market")).sources
    for write in (event for event in nearby if isinstance(event, Write) and event.cell.name == ELEMENT):
        told = (
            each for each in cells_in(deep_sources(write.value)) if isinstance(each, Opaque) and each.call is path.event
        )
        if not market.isdisjoint(write.address.sources) and any(
            means(each.name, "reply.filled", "reply.cost") for each in told
        ):
            return True
    return any(
        any(cell.name == ELEMENT for cell in holders(write.cell)) and (write in nearby or write.cell in tested)
        for write, claim in facts.mirrors.claims("position")
        if claim.says in ("booked", "adjusted")
    )


def _decision(path: Visit) -> Event:
    """The call on a way at which the entry is decided: the lowest that has tests of amounts before it."""
    steps = [
        step
        for step in steps_of(path)
        if not any(isinstance(atom, Closure) for value in step.frame.arguments.values() for atom in value.atoms)
    ] or steps_of(path)
    guarded = [step for step in steps if marks(guard_sources(Visit(step, ())), "order", "member")]
    return (guarded or steps)[-1]


def _can_hold_several(request: Request, keeps_many: bool) -> bool:
    markets = request.values("request.market")
    if not markets or any(len(value.atoms) == 1 and isinstance(value.atoms[0], str) for value in markets):
        return False
    sources = computed(*markets).sources
    loops = (mark.frame.routine.code.instructions[mark.pc].loop for mark in marks(sources, "pass") if mark.frame)
    is_given = any(isinstance(source, Opaque) and source.root not in ("package", "made") for source in sources)
    return any(loop and loop.each for loop in loops) or (keeps_many and is_given)


def _allows_only_one(path: Visit) -> bool:
    """Whether the entry needs there to be no position yet."""
    for guard in path.guards:
        sources = guard.value.sources
        names = names_in(sources)
        if guard.kind == "test" and ELEMENT not in names and any(means(name, "state.only_one") for name in names):
            return True
        if _needs_none_held(guard, path):
            return True
        for mark in marks(sources, "order", "equal"):
            counted, bound = mark.operands[0], mark.operands[-1]
            is_positions = any(quantity_of(name) == "position" for name in names_in(counted.sources))
            if marks(counted.sources, "count") and is_positions and bound.atoms in ((0,), (1,)):
                return guard.holds == (mark.kind == "equal")
    return False


def _needs_none_held(guard: Guard, path: Visit) -> bool:
    """Whether the collection of positions itself is tested for its truth and has to be empty."""
    sources = guard.value.sources
    if guard.kind != "test" or marks(sources, "order", "equal", "member"):
        return False
    if any(other.holds for other in path.guards if other.frame is guard.frame and other.pc == guard.pc):
        return False
    kept = [cell for cell in cells_in(sources) if quantity_of(cell.name) == "position" and cell.value]
    wholes = {atom for cell in kept if cell.value for atom in cell.value.atoms if isinstance(atom, Obj)}
    return any(atom in wholes and atom.kind in ("list", "map") for atom in guard.value.atoms)
