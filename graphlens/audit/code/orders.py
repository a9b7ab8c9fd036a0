"""The care taken over each submit and cancel: which parts of its reply are tested, and who hears of its failure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.ordering import absorbed_on, is_floating, steps
from graphlens.audit.knowledge import named
from graphlens.graph.store import Node, Term
from graphlens.source import ir
from graphlens.source.facts.program import descendants, guard_sources
from graphlens.source.facts.requests import Request
from graphlens.source.flow import classes
from graphlens.source.flow.code import last_name
from graphlens.source.flow.events import Check, Event, Invoke, Outside, Throw, Visit, Write, visits
from graphlens.source.flow.values import Cell, Mark, Obj, Opaque, deep_sources, marks, words_of
from graphlens.source.words import means

_OUTCOMES = ("reply.success", "reply.error", "reply.code", "reply.filled", "status.cancelled")
_ADDRESS = re.compile(r"/\w|https?://")


class Replies:
    """The tests of replies, by the call that was answered."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    @cached_property
    def _tests(self) -> dict[Outside, list[tuple[Opaque, Check]]]:
        found: dict[Outside, list[tuple[Opaque, Check]]] = {}
        for check in self._executor.events(Check):
            for source in check.guard.value.sources:
                if type(source) is Opaque and source.root == "reply" and source.call:
                    found.setdefault(source.call, []).append((source, check))
        # The test that depends on the least else is the one that is about the reply.
        return {call: sorted(tests, key=_directness) for call, tests in found.items()}

    def tests(self, call: Outside) -> list[tuple[Opaque, Check]]:
        return self._tests.get(call, [])

    def test(self, call: Outside, *, terminal: bool = False) -> Check | None:
        """The first test of what the venue itself said. The status of an HTTP response is not that."""
        for field, check in self.tests(call):
            is_telling = named(field.name, "terminal") or (not terminal and means(field.name, *_OUTCOMES))
            if is_telling and is_content(call, field) and self._executor.once(_acts_on, check):
                return check
        return None


def _directness(test: tuple[Opaque, Check]) -> tuple[object, ...]:
    return len(test[1].guard.value.sources), test[1].site.place, test[0].path


def is_content(call: Outside, field: Opaque) -> bool:
    return field is not call.reply and not (is_raw(call) and field.owner is call.reply)


def is_raw(call: Outside) -> bool:
    return "url" in call.operation.parameters or " " in call.operation.method


def _acts_on(executor: Executor, check: Check) -> bool:
    """Whether a test is written as one of an outcome, and does more than log. The flattened code holds no logging."""
    places = [
        (check.frame, check.pc),
        *((mark.frame, mark.pc) for mark in marks(check.guard.value.sources, "equal", "member")[:4]),
    ]
    spelt = (
        executor.ingredients(frame).spelling(frame.routine.code.instructions[pc].expr, pc)
        for frame, pc in places
        if frame
    )
    if not any(
        named(name, "terminal") or means(name, *_OUTCOMES) for each in spelt for name in trees.names(list(each))
    ):
        return False
    branch = check.instruction
    return branch.jump is not None and any(
        each.do.name != "JUMP" and (each.name[:1] != "%" or each.do.name == "ASSIGN")
        for each in check.frame.routine.code.instructions[check.pc + 1 : max(check.guard.until, branch.jump.pc)]
    )


def state_orders(executor: Executor, replies: Replies) -> None:
    for call in executor.calls("submit", "cancel"):
        request = executor.facts.request(call)
        for path in executor.paths(call):
            _state_way(executor, replies, request, path)
            if call.kind == "submit":
                _state_cluster_caps(executor, path)
    for throw in executor.events(Throw, executor.trading):
        if name := _fatal_name(throw):
            for path in executor.paths(throw):
                absorbed = absorbed_on(executor, steps(path))
                executor.state(
                    "FatalRaise", executor.cite(throw), name=name, absorbedAt=absorbed and executor.cite(*absorbed)
                )
    _state_alert(executor)


def _fatal_name(throw: Throw) -> str:
    names = (each.name for atom in throw.error.atoms if isinstance(atom, Obj) for each in classes.lineage(atom))
    return next((name for name in names if means(name, "error.fatal") and not means(name, "error.harmless")), "")


def _state_way(executor: Executor, replies: Replies, request: Request, path: Visit) -> None:
    call, cite = request.call, executor.cite
    way = steps(path)
    booked_at, booking = _booking(executor, path) if call.kind == "cancel" else (0, None)
    # A failed cancel matters up to the record of it. A submit that may have landed matters until trading stops.
    absorbed = absorbed_on(executor, way[booked_at + 1 :] if booking else way)
    if booking and not absorbed and way[booked_at].instruction.handler is not booking.top.instruction.handler:
        absorbed = absorbed_on(executor, way[booked_at : booked_at + 1])
    floating = next((step for step in way if executor.once(is_floating, step) and _is_followed(step)), None)
    fields = list(_fields(call))
    status = next((each for each in fields if named(each.name, "terminal") and is_content(call, each)), None)
    executor.state(
        "SubmitWay" if call.kind == "submit" else "CancelWay",
        cite(own_step(path)),
        name=call.label,
        guessed=call.guessed or any(step.guessed for step in path.through),
        purpose=Term(_purpose(request, path)),
        replyTestedAt=cite(replies.test(call)),
        statusTestedAt=cite(replies.test(call, terminal=True)),
        statusRead=status is not None or _is_lost(call, fields),
        raisesOnRefusal=_raises_on_refusal(call),
        absorbedAt=absorbed and cite(*absorbed),
        floatsAt=cite(floating),
        reshapedAt=_reshaped(executor, call, path),
        leavesRemainder=_leaves_remainder(request),
        lookedUpAt=cite(_later_read(path)) if _leaves_remainder(request) else None,
        idempotencyKey=Term(executor.once(_key, request)),
    )


def _raises_on_refusal(call: Outside) -> bool:
    """A call that cannot time out does not wait for the venue, and so never hears its refusal."""
    failures = call.operation.failures
    return all(each.classes for each in failures) and {each.ambiguous for each in failures} == {True, False}


def own_step(visit: Visit) -> Event:
    """A raw request is cited where its address is written, and not in the helper that every request shares."""
    for step in reversed(steps(visit)) if isinstance(visit.event, Outside) and is_raw(visit.event) else ():
        texts = (each.value for each in trees.nodes(step.instruction.expr) if isinstance(each, ir.Const))
        if step.frame.routine.module and any(isinstance(text, str) and _ADDRESS.match(text) for text in texts):
            return step
    return visit.event


def _is_followed(step: Event) -> bool:
    """Work that a module's body or a timer's callback starts last leaves nobody to go on without it."""
    later = (event for event in step.frame.events if event.pc > step.pc and isinstance(event, Invoke | Outside))
    return step.frame.routine.parent is not None and (step.instruction.loop is not None or any(later))


def _booking(executor: Executor, path: Visit) -> tuple[int, Visit | None]:
    """The first write to a record of orders or positions that follows the call, and the step that it follows."""
    way = steps(path)
    for position in reversed(range(len(way))):
        step = way[position]
        if isinstance(step, Invoke) and step.how == "spawn":
            break
        if booking := executor.once(_booking_after, step):
            return position, booking
    return 0, None


def _booking_after(executor: Executor, step: Event) -> Visit | None:
    for visit in visits(_after(step), "write", depth=3):
        claim = executor.facts.mirrors.claim(visit.event) if isinstance(visit.event, Write) else None
        if claim and claim.quantity in ("order", "position"):
            return visit
    return None


def _after(step: Event) -> list[Event]:
    code = step.frame.routine.code
    return [event for event in step.frame.events if event.pc > step.pc and code.reaches(step.pc, event.pc)]


def _later_read(path: Visit) -> Outside | None:
    for step in reversed(steps(path)[-4:]):
        for visit in visits(_after(step), "order", "orders", "cancel", depth=4):
            event = visit.event
            if isinstance(event, Outside) and (
                event.kind == "cancel" or event.operation.subject in ("order", "orders")
            ):
                return event
    return None


def _fields(call: Outside) -> Iterator[Opaque]:
    """The parts of a reply that the project reads."""
    waiting = [call.reply] if call.reply else []
    for each in waiting:
        yield each
        waiting += each.cells.values()


def _is_lost(call: Outside, fields: list[Opaque]) -> bool:
    """Whether the reply is returned and nobody is seen to read its id or fill, as where it was not followed."""
    returned = frozenset().union(*(deep_sources(value) for _, value in call.frame.returns))
    return call.reply in returned and not any(means(each.name, "reply.filled", "reply.id") for each in fields)


def _reshaped(executor: Executor, call: Outside, path: Visit) -> Node | None:
    """Where a function on the way returns a record of its own that takes the filled size from the reply."""
    for step in reversed(steps(path)):
        for site, value in step.frame.returns if step.frame.routine.module else ():
            if any(isinstance(atom, Obj) and not atom.rest for atom in value.atoms):
                taken = [each for each in deep_sources(value) if isinstance(each, Opaque) and each.call is call]
                if any(means(each.name, "reply.filled") for each in taken):
                    return executor.cite_line(step.frame, site.line)
    return None


def _purpose(request: Request, path: Visit) -> str:
    sides = {word.lower() for value in request.values("request.side") for word in words_of(value)}
    if request.is_exit(path.through):
        return "Close"
    return "Both" if {"buy", "sell"} <= sides else "Open" if request.side else "Unknown"


def _leaves_remainder(request: Request) -> bool:
    terms = [word for value in request.values("request.type") for word in words_of(value)]
    return any(means(term, "request.partial") for term in terms)


def _key(executor: Executor, request: Request) -> str:
    """Given only where the project is seen to make one for each order."""
    if not request.keys:
        is_unseen = request.is_partly_unseen or request.call.guessed
        return "Unseen" if is_unseen else "None" if request.call.operation.keys else "Impossible"
    sources = executor.origins(frozenset().union(*request.keys), depth=1)
    writes = (write for each in sources if isinstance(each, Cell) for write in executor.program.writes.get(each, ()))
    if marks(sources, "fresh", "clock") or any(write.how == "add" and write.value.atoms == (1,) for write in writes):
        return "Given"
    return "Unseen" if any(isinstance(each, Opaque) for each in sources) else "Constant"


def _state_cluster_caps(executor: Executor, path: Visit) -> None:
    """A comparison before a submit that is itself written in terms of a cluster."""
    for mark in marks(guard_sources(path), "order"):
        if mark.frame and mark.site and mark.frame.routine.module and executor.once(_speaks_of_clusters, mark):
            executor.state("ClusterTest", executor.cite_line(mark.frame, mark.site.line))


def _speaks_of_clusters(executor: Executor, mark: Mark) -> bool:
    assert mark.frame
    written = mark.frame.routine.code.instructions[mark.pc].expr
    spelt = list(executor.ingredients(mark.frame).spelling(written, mark.pc, depth=2))
    return any(means(name, "state.cluster") for name in trees.names(spelt))


def _state_alert(executor: Executor) -> None:
    """A warning that is raised when entries have been many within a time."""
    entering = {
        step.frame
        for call in executor.calls("submit")
        for path in executor.paths(call)
        for step in steps(path)[-8:]
        if step.frame.routine.parent
    }
    for check in executor.one_check_each(descendants(entering)):
        if not marks(check.guard.value.sources, "count"):
            continue
        ingredients = executor.ingredients(check.frame)
        for listed in ingredients.counted(check.pc):
            is_of_entries = any(
                named(name, "entries") for name in trees.names(list(ingredients.spelling(listed, check.pc)))
            )
            if is_of_entries and _alerts(check) and _is_timed(executor, check, listed):
                executor.state("RepeatAlert", executor.cite(check))


def _is_timed(executor: Executor, check: Check, listed: ir.Expr) -> bool:
    """Whether the function that counts a list also weighs the age of what is in it."""
    kept = executor.origins(deep_sources(executor.ingredients(check.frame).of(listed, check.pc)), depth=1)
    operations = (each for each in trees.nodes(check.frame.function.body, enter=True) if isinstance(each, ir.Op))
    return bool(marks(kept | check.guard.value.sources, "clock")) and any(each.operator == "-" for each in operations)


def _alerts(check: Check) -> bool:
    tests = (node for node in trees.nodes(check.frame.function.body) if isinstance(node, ir.If))
    bodies = [node.then for node in tests if node.line == check.site.line]
    words = (word for call in trees.calls(bodies) for word in (last_name(call), *trees.names(call.args[:1])))
    return any(named(word, "alerts") for word in words)
