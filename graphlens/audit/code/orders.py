"""The care taken over each submit and cancel: which parts of its reply are tested, and who hears of its failure."""

from __future__ import annotations

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.paths import Absorption, Path, is_floating, under
from graphlens.audit.code.replies import Replies
from graphlens.audit.code.values import local_names
from graphlens.audit.knowledge import named
from graphlens.graph.store import Term
from graphlens.source.view import (
    AT_ONCE,
    SPREAD_NAMED,
    Frame,
    Instance,
    Op,
    Outside,
    Program,
    Ref,
    Request,
    Site,
    made_from,
    means,
)

#: The parameters of a model, and the fields of a raw request, that hold further fields.
_RECORDS = ("", "options", "params", "body", "json", "data", "form", "order")
_LITERALS = (Op.CONST, Op.RECORD, Op.ITEMS, Op.OPERATOR)


def state_orders(executor: Executor, replies: Replies) -> None:
    # An order that nothing is seen to send may still be sent, so no check may say that there is none.
    frames = executor.trading | set(filter(executor.is_unseen, executor.possible.frames if executor.traders else ()))
    for call in executor.calls("submit", "cancel", among=frames):
        for path in executor.ways(call):
            _state_way(executor, replies, executor.program.request(call, path.stack), path)
    for site in executor.sites(executor.trading, Op.RAISE):
        name = _fatal_name(site)
        for path in executor.paths(site) if name else ():
            absorbed = executor.handlers.absorbing(path)
            handler = executor.cite(absorbed.handler if absorbed else None)
            executor.state("FatalRaise", executor.cite(site), name=name, absorbedAt=handler)
    for site in executor.sites(executor.trading, Op.BRANCH):
        if _counts_recent_entries(executor, site) and _alerts(site):
            executor.state("RepeatAlert", executor.cite(site))


def _fatal_name(site: Site) -> str:
    atoms = site.frame.values[site.instruction.args[0]]
    names = (each.name for atom in atoms if isinstance(atom, Instance) for each in atom.of.lineage())
    return next((name for name in names if means(name, "error.fatal") and not means(name, "error.harmless")), "")


def _state_way(executor: Executor, replies: Replies, request: Request, path: Path) -> None:
    call, cite, program = request.outside, executor.cite, executor.program
    absorbed = _absorbed(executor, call, path)
    remainder = _remainder(program, request)
    executor.state(
        "SubmitWay" if call.kind == "submit" else "CancelWay",
        executor.cite_call(call),
        name=call.label,
        guessed=call.called.is_guessed or any(edge.is_by_name for edge in path.stack),
        purpose=Term(_purpose(program, request)),
        replyTestedAt=cite(replies.outcome_test(call)),
        statusTestedAt=cite(replies.status_test(call)),
        statusRead=any(named(read.name, "terminal") for read in replies.reads(call)) or _escapes(executor, call),
        replyUsed=_is_used(path),
        raisesOnRefusal=_raises_on_refusal(call),
        absorbedAt=cite(absorbed.handler if absorbed else None),
        floatsAt=cite(next((site for site in path.sites if is_floating(site) and _is_followed(site)), None)),
        reshapedAt=cite(_reshaped(executor, replies, call, path)),
        remainder=Term(remainder),
        lookedUpAt=executor.cite_call(_later_read(program, path) if remainder == "ImmediateOrCancel" else None),
        idempotencyKey=Term(_key(executor, request)),
    )


def _absorbed(executor: Executor, call: Outside, path: Path) -> Absorption | None:
    """A failed cancel matters up to the record of it. A submit that may have landed matters until trading stops."""
    absorbed = executor.handlers.absorbing(path)
    if absorbed is None or call.kind != "cancel":
        return absorbed
    for site in reversed(path.sites):
        booking = _booking_after(executor.program, site)
        if site == absorbed.step:
            return None if booking and booking.instruction.handler == site.instruction.handler >= 0 else absorbed
        if booking:
            return None
    return absorbed


def _booking_after(program: Program, site: Site) -> Site | None:
    """The first instruction after a call that writes a record of orders or positions, or calls a function that does."""
    frame, mirrors = site.frame, program.mirrors

    def books(owner: Frame, index: int) -> bool:
        writes = program.writes.of(owner).get(index, ())
        return any(write in mirrors.of and mirrors.stated_by(write) in ("order", "position") for write in writes)

    for later in _after(site):
        callees = [edge.callee for edge in frame.edges.get(later.instruction.index, ())]
        if books(frame, later.instruction.index) or any(
            books(each, at) for each in callees for at in program.writes.of(each)
        ):
            return later
    return None


def _after(site: Site) -> list[Site]:
    code, index = site.frame.code, site.instruction.index
    return [Site(site.frame, each) for each in code.instructions[index:] if code.precedes(index, each.index)]


def _raises_on_refusal(call: Outside) -> bool:
    """A call that cannot time out does not wait for the venue, and so never hears its refusal."""
    failures = call.operation.failures
    return all(each.classes for each in failures) and {each.ambiguous for each in failures} == {True, False}


def _is_followed(site: Site) -> bool:
    """Work that a module's body or a timer's callback starts last leaves nobody to go on without it."""
    frame = site.frame
    later = (each.instruction for each in _after(site) if each.instruction.name not in ("then", "catch", "finally"))
    goes_on = any(each.index in frame.edges or each.index in frame.library for each in later)
    return frame.closure is not None and (site.instruction.loop is not None or goes_on)


def _is_used(path: Path) -> bool:
    """Whether anything is done with the reply but to return it to a caller that drops it."""
    for site in reversed(path.sites):
        code = site.frame.code
        slots, is_returned = [site.instruction.index], False
        for user in (each for slot in slots for each in code.users.get(slot, ())):
            if user.op in (Op.AWAIT, Op.TYPED):
                slots.append(user.index)
            elif user.op is Op.RETURN:
                is_returned = True
            else:
                return True
        if not is_returned:
            return False
    return True


def _escapes(executor: Executor, call: Outside) -> bool:
    """Whether the whole reply is stored, or returned to code that was not followed, where its status may be read."""
    frames = executor.program.lifetime.leading_to([call.anchor.frame])
    kept = [write.value for frame in frames for here in executor.program.writes.of(frame).values() for write in here]
    open_ended = (
        frame for frame in frames if frame.closure and all(edge.kind not in AT_ONCE for edge in frame.callers)
    )
    kept += [Ref(frame, each.args[0]) for frame in open_ended for each in frame.code.returns]
    made = (each for ref in kept if ref for each in executor.program.constants.resolve(ref))
    whole = (each for each in made if each.instruction.op is Op.CALL)
    return any(call in executor.values.slice(each).outsides for each in whole)


def _later_read(program: Program, path: Path) -> Outside | None:
    """A cancel, or a read of orders, that follows the submit."""
    within = program.lifetime.cancelling | program.lifetime.reading_account
    later = (each for site in reversed(path.sites) for each in _after(site) if each.instruction.op is Op.CALL)
    calls = (call for site in later for call, _ in program.lifetime.outsides_at(site, within))
    return next(
        (call for call in calls if call.kind == "cancel" or call.operation.subject in ("order", "orders")), None
    )


def _reshaped(executor: Executor, replies: Replies, call: Outside, path: Path) -> Site | None:
    """Where a function on the way returns a record of its own that takes the filled size from the reply."""
    filled = [read.ref for read in replies.reads(call) if means(read.name, "reply.filled")]
    for frame in (site.frame for site in reversed(path.sites) if filled and site.frame.module):
        for each in frame.code.returns:
            made = frame.code.bare(each.args[0])
            if made.op is Op.RECORD and SPREAD_NAMED not in made.keys:
                taken = executor.values.slice(Ref(frame, made.index))
                if any(ref in taken for ref in filled):
                    return Site(frame, each)
    return None


def _purpose(program: Program, request: Request) -> str:
    sides = {text.lower() for value in request.named("request.side") for text in program.constants.texts(value)}
    if request.closes:
        return "Close"
    return "Both" if {"buy", "sell"} <= sides else "Open" if request.side else "Unknown"


def _remainder(program: Program, request: Request) -> str:
    """ImmediateOrCancel, Unknown where the order's type could not be seen, and otherwise None."""
    if request.fills == "part":
        return "ImmediateOrCancel"
    constants = program.constants
    types = (each for value in request.named("request.type") for each in constants.resolve(value))
    is_open = any(each.instruction.op not in (Op.CONST, Op.RECORD) and not constants.texts(each) for each in types)
    return "Unknown" if is_open or _is_partly_unseen(program, request) else "None"


def _is_partly_unseen(program: Program, request: Request) -> bool:
    """Whether it may have fields that were not seen: a record that comes from outside, or a client with no model."""
    resolve = program.constants.resolve
    records = [each for name, value in request.fields if name in _RECORDS for each in resolve(value)]
    for ref in records:
        made = ref.instruction
        if made.op not in _LITERALS and not (made.op is Op.CALL and any(made.keys)):
            return True
        spread = (slot for slot, key in zip(made.args, made.keys, strict=False) if key == SPREAD_NAMED)
        records += [
            each for slot in spread if made.op is Op.RECORD for each in resolve(ref.at(slot)) if each not in records
        ]
    return request.outside.called.is_guessed


def _key(executor: Executor, request: Request) -> str:
    """Given only where the project is seen to make one for each order."""
    if not request.keys:
        if _is_partly_unseen(executor.program, request):
            return "Unseen"
        return "None" if request.outside.operation.keys else "Impossible"
    made = executor.values.slice(*request.keys, past_state=True)
    counters = (write for cell in made.cells for write in executor.values.writes.get(cell, ()) if write.how == "add")
    if made.calls_of("fresh", "clock", "random") or any(counters):
        return "Given"
    return "Constant" if all(map(executor.program.constants.constant, request.keys)) else "Unseen"


def _counts_recent_entries(executor: Executor, test: Site) -> bool:
    """Whether a test is of the length of a list of entries, in a function that also weighs their age."""
    frame, values = test.frame, executor.values
    compared = (Ref(frame, each.index) for each in made_from(frame.code, test.instruction.args))
    for listed in (each for ref in compared for each in values.counted(ref)):
        if any(named(name, "entries") for name in local_names(frame.code, [listed.slot])):
            subtracts = any(
                getattr(each, "operator", "") == "-" for each in trees.nodes(frame.code.function, enter=True)
            )
            if subtracts and values.slice(listed, past_state=True).calls_of("clock"):
                return True
    return False


def _alerts(test: Site) -> bool:
    code = test.frame.code
    calls = [each for each in under(code, test.instruction, True) if each.op in (Op.LOG, Op.CALL)]
    levels = (code.instructions[slot].constant for call in calls for slot in call.args[1:2])
    return any(isinstance(word, str) and named(word, "alerts") for word in (*(each.name for each in calls), *levels))
