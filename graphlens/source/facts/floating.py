"""Work that is started and not waited for, and the decisions that do not wait for it."""

from __future__ import annotations

from functools import cached_property

from graphlens.graph.store import Term
from graphlens.source import ir
from graphlens.source.facts.citing import Facts, callee_of, caller_of, function_name
from graphlens.source.facts.claims import lowers
from graphlens.source.facts.mirrors import Claim, Mirror
from graphlens.source.facts.program import (
    TRADES,
    acts_before,
    before,
    descendants,
    guard_sources,
    in_project,
    is_call,
    steps_of,
)
from graphlens.source.flow.code import Do, last_name, written_path
from graphlens.source.flow.events import Event, Frame, Guard, Invoke, Outside, Visit, Wait, Write, acts, visits
from graphlens.source.flow.flatten import SUPPRESSES
from graphlens.source.flow.values import Cell, Promise, computed, marks
from graphlens.source.words import means, quantity_of

#: An interval of more seconds than this is taken to outlast the work that it starts.
SHORT_INTERVAL = 5
_REENTRANT = ("listener", "message")


def state_floating(facts: Facts) -> None:
    started: dict[tuple[Frame, int], list[Invoke]] = {}
    for call in facts.program.survey.events(Invoke):
        if "write" in call.callee.does and _is_left_to_run(facts, call) and not _is_service(call):
            start = in_project(call)
            started.setdefault((start.frame, start.pc), []).append(call)
    for works in started.values():
        _Floating(facts, works).state()


def _is_left_to_run(facts: Facts, call: Invoke) -> bool:
    if call.how == "spawn":
        if call.trigger == "thread":
            return joined_at(call) > call.pc + 1
        return call.trigger == "timer" or (call.callee.function.is_async and _overlaps(call))
    start = in_project(call)
    return call.callee.function.is_async and not _is_handed_out(call) and _first_wait(facts, call, start) > start.pc + 1


def _overlaps(call: Event | None) -> bool:
    """Whether a library can call a function again while the last call still waits."""
    if not isinstance(call, Invoke) or call.how != "spawn" or means(call.topic, "trigger.opened"):
        return False
    return call.trigger in _REENTRANT or (call.trigger == "interval" and 0 < call.period <= SHORT_INTERVAL)


def _is_handed_out(call: Invoke) -> bool:
    """Whether its promise is returned to a caller that the project does not hold, and that is taken to wait."""
    frame = call.frame
    for _ in range(4):
        atoms = frame.result.atoms if frame.result else ()
        if not (frame.callers and any(isinstance(atom, Promise) and call in atom.works for atom in atoms)):
            break
        if frame.callers[0].how == "spawn":
            return not _overlaps(frame.callers[0])
        if frame.function.is_async and frame.routine.module:  # its own caller is asked the same question
            return True
        frame = frame.callers[0].frame
    return False


def _is_service(call: Invoke) -> bool:
    """A loop that runs for good is no piece of work that anybody could wait for."""
    frames = [call.callee, *(event.callee for event in call.callee.events if isinstance(event, Invoke))]
    loops = (step.loop for frame in frames for step in frame.routine.code.instructions if step.do is Do.LOOP)
    streams = (
        step for frame in frames for step in frame.routine.code.instructions if step.do is Do.NEXT and step.detail
    )
    if any(streams) or any(loop and (loop.endless or not (loop.each or loop.carried)) for loop in loops):
        return True
    return (
        call.trigger == "timer" and call.frame in descendants([call.callee], spawns=True) and not _is_conditional(call)
    )


def _is_conditional(call: Invoke) -> bool:
    return (
        any(guard.kind == "test" for guard in call.guards)
        and call.callee.does.issuperset(("submit",))
        and not call.frame.function.is_async
    )


def _first_wait(facts: Facts, work: Invoke, start: Event) -> int:
    """The instruction by which the starting function has waited for the work. Waited elsewhere counts as at once."""
    if work.trigger == "thread":
        return joined_at(work)
    waits = facts.program.waits(work)
    if work is not start or start.instruction.loop:  # one of several
        waits = [wait for wait in waits if not _waits_for_the_first(wait)]
    own = [wait.pc for wait in waits if wait.frame is start.frame]
    return min(own) if own else start.pc + 1 if waits else _end_of_group(start)


def _waits_for_the_first(wait: Wait) -> bool:
    steps = wait.frame.routine.code.instructions[max(0, wait.pc - 1) : wait.pc + 1]
    calls = [step.expr for step in steps if step.do is Do.CALL]
    is_listed = any(isinstance(each, ir.Items) for call in calls for each in call.args)
    names = (last_name(each) for call in calls for each in (call, *(entry.value for entry in call.keywords)))
    return not is_listed and any(means(name, "call.first") for name in names)


def joined_at(thread: Invoke) -> int:
    """Where a thread that a local holds may first be waited for. One that is held otherwise counts as at once."""
    code, own = thread.frame.routine.code, _handle(thread)
    spawns = (each for each in thread.frame.events if isinstance(each, Invoke) and each.trigger == "thread")
    others = [_handle(each) for each in spawns if _handle(each) != own]
    later = {pc: step.expr.callee for pc, step in enumerate(code.instructions) if pc > thread.pc and step.do is Do.CALL}
    if thread.frame.routine.module is None or ir.Attr(own, "start") not in later.values():
        return thread.pc + 1
    waits = (pc for pc, callee in later.items() if means(last_name(callee), "call.joins"))
    return next((pc for pc in waits if getattr(later[pc], "owner", None) not in others), code.end)


def _handle(thread: Invoke) -> ir.Name:
    result, following = ir.Name(thread.instruction.name), thread.frame.routine.code.instructions[thread.pc + 1]
    return ir.Name(following.name) if following.do is Do.ASSIGN and following.expr == result else result


def _end_of_group(start: Event) -> int:
    """A task group waits for its tasks where its `with` block ends. Other work lasts past the function's end."""
    code = start.frame.routine.code
    taker = code.instructions[min(start.pc + 1, code.end - 1)]
    if taker.do is Do.CALL and means(last_name(taker.expr), "call.defers"):
        group = written_path(taker.expr.callee)[:-1]
        for entering in reversed(code.instructions[: start.pc]):
            if entering.do is Do.CALL and (entering.name,) == group and entering.expr.callee == ir.Name("$enter"):
                leaving = ir.Attr(entering.expr.args[0], SUPPRESSES)
                return next((pc for pc in range(start.pc, code.end) if code.instructions[pc].expr == leaving), code.end)
    return code.end


class _Floating:
    """The work that one instruction starts."""

    def __init__(self, facts: Facts, works: list[Invoke]) -> None:
        self.facts = facts
        self.works = works
        self.start = in_project(works[0])
        self.until = min(_first_wait(facts, work, self.start) for work in works)
        self.is_waited = self.until < self.start.frame.routine.code.end
        #: What it raises before it first waits, and the mirrors that it writes after.
        self.flags: set[Cell] = set()
        self.late: dict[Mirror, tuple[Write, Claim]] = {}
        for work in works:
            self._split(work)

    def _split(self, work: Invoke) -> None:
        has_waited = work.trigger in ("timer", "thread")
        # A Python task does not start until its starter waits for something.
        starts_at_once = not work.site.routine.is_python or any(isinstance(event, Wait) for event in work.frame.events)
        for event, _ in visits(work.callee.events, depth=6):
            has_waited = (
                has_waited
                or isinstance(event, Wait)
                or (isinstance(event, Outside) and work.callee.routine.module is None)
            )
            claim = self.facts.mirrors.claim(event)
            if isinstance(event, Write) and not has_waited and self._marks_busy(event) and starts_at_once:
                self.flags.add(event.cell)
            elif (
                isinstance(event, Write) and has_waited and claim and claim.quantity in ("position", "order", "balance")
            ):
                if claim.says in ("doubt", "halt") or _renames_market(event):
                    continue
                self.late.setdefault(claim.mirror, (event, claim))

    def _marks_busy(self, write: Write) -> bool:
        """A running total is a mark only where it is raised by the very size that is about to be sent."""
        claim = self.facts.mirrors.claim(write)
        if claim and claim.says == "adjusted":
            sent = (visit.event for work in self.works for visit in acts(work.callee) if is_call(visit.event, *TRADES))
            return means(claim.target, "state.reserved") or any(
                self.facts.request(call).side != "sell" for call in sent
            )
        return not lowers(write)

    @cached_property
    def trades(self) -> bool:
        chained = (each for each in before(self.start) if is_call(each, *TRADES) and not self.facts.program.waits(each))
        return (
            any(not work.callee.does.isdisjoint(TRADES) for work in self.works)
            or any(chained)
            or self._books_the_last()
        )

    def _books_the_last(self) -> bool:
        """Whether the work books the fill of an order that its starter has just sent."""
        is_booked = any(claim.says == "adjusted" for _, claim in self.late.values())
        return is_booked and any(is_call(each.event, *TRADES) for each in acts_before(self.start))

    def state(self) -> None:
        work = self.works[0]
        if not self.late or (work.how == "spawn" and not self.trades):
            return
        if self.is_waited and self._decide(self._computed_early(), self.start, "Started"):
            return
        if _overlaps(work):
            self._decide(acts(work.callee), self.start, "Overlap")
            return
        for path in self.facts.program.paths(self.start)[:8]:
            steps = [self.start, *reversed(path.through)][: 4 if self.trades else 2]
            for step, above in zip(steps, [*steps[1:], None], strict=True):
                near = (
                    visit.event
                    for visit in acts(step.frame)
                    if len(visit.through) < 3 and (visit.top.pc < step.pc or (step is self.start and not visit.through))
                )
                self.flags.update(write.cell for write in near if isinstance(write, Write) and self._marks_busy(write))
                self.flags -= self._lowered_after(step)
                if self._decide(self._following(step, above), step, "Started"):
                    return
                if self.is_waited or not isinstance(above, Invoke) or above.how == "spawn":
                    break

    def _computed_early(self) -> list[Visit]:
        """The orders that are sent after the wait, with a size that was worked out from the mirror before it."""
        start, cells = self.start, frozenset().union(*map(self.facts.mirrors.cells, self.late))
        return [
            visit
            for visit in acts(start.frame)
            if visit.top.pc >= self.until and is_call(visit.event, *TRADES)
            for mark in marks(self.facts.request(visit.event).size, "difference", "product")
            if mark.frame is start.frame
            and start.pc < mark.pc < self.until
            and cells & computed(*mark.operands).sources
        ]

    def _lowered_after(self, step: Event) -> set[Cell]:
        """The flags that the starter lowers again without having waited."""
        code, until = step.frame.routine.code, self.until if step is self.start else step.frame.routine.code.end
        later = (each for each in step.frame.events if step.pc < each.pc < until and code.reaches(step.pc, each.pc))
        return {
            each.cell
            for each in later
            if isinstance(each, Write)
            and lowers(each)
            and all(guard in step.guards or guard.kind == "passed" for guard in each.guards)
        }

    def _following(self, step: Event, above: Event | None) -> list[Visit]:
        """What a function can go on to while the work is under way: its rest, its next pass, or its next call."""
        code, can_repeat = step.frame.routine.code, self.trades and not self.is_waited
        spawned = (work for work in self.works if work is step and work.how == "spawn")
        again = [Visit(event, (work, *through)) for work in spawned for event, through in acts(work.callee)]
        if can_repeat and _overlaps(above):
            return [*acts(step.frame), *again]
        loop = step.instruction.loop if can_repeat and step.frame.routine.module else None
        until = self.until if step is self.start else code.end
        floats = self.facts.program.floats
        return [
            visit
            for visit in (*acts(step.frame), *again)
            if (loop and loop.holds(visit.top.pc))
            or (
                step.pc < visit.top.pc < until
                and code.reaches(step.pc, visit.top.pc)
                and not any(map(floats, visit.through))
            )
        ]

    def _decide(self, following: list[Visit], step: Event, how: str) -> bool:
        facts = self.facts
        for visit in (each for each in following if is_call(each.event, *TRADES)):
            is_later = how == "Started" and visit.top.pc > step.pc
            tests = [guard for guard in visit.guards if not (is_later and guard in step.guards)]
            size = facts.request(visit.event).size
            for mirror, (write, claim) in self.late.items():
                cells = facts.mirrors.cells(mirror)
                test = next((guard for guard in tests if not cells.isdisjoint(guard.value.sources)), None)
                if test or not cells.isdisjoint(size):
                    self._state(visit, test, write, claim, how, visit.top if is_later else visit.event)
                    return True
        return False

    def _state(self, visit: Visit, test: Guard | None, write: Write, claim: Claim, how: str, sender: Event) -> None:
        facts, start = self.facts, self.start
        guarded = not self.flags.isdisjoint(guard_sources(visit)) or _holds_a_lock(visit)
        if not facts.is_new("floating", start.site, guarded):
            return
        mirror = facts.mirror(claim.mirror)
        text = f"`{claim.mirror.name}` is tested before the work has changed it"
        decided = [facts.site(test.site, text, mirror=mirror)] if test else []
        name = function_name(self.works[0].callee.routine) if self.works[0].how == "spawn" else callee_of(start)
        silence = (
            f"{name} is started again while the last call still waits"
            if how == "Overlap"
            else f"{caller_of(start)} starts {name} and does not wait for it"
        )
        facts.state(
            "Floating",
            write=facts.write(write, claim, ", but only after a wait"),
            silence=facts.site(start.site, silence),
            callee=name,
            startedBy=Term("Library" if how == "Overlap" else "Caller"),
            impact=facts.trail([*decided, facts.site(sender.site, "an order is sent on the old value")]),
            mirror=mirror,
            sendsOrder=self.trades,
            inFlightGuard=guarded,
        )


def _renames_market(write: Write) -> bool:
    return means(write.cell.name, "request.market") and not quantity_of(write.cell.name)


def _holds_a_lock(visit: Visit) -> bool:
    """Whether a mutex or a queue lets only one call through at a time."""
    for step in steps_of(visit):
        for instruction in step.frame.routine.code.instructions[: step.pc + 1]:
            if instruction.do is Do.CALL or instruction.do is Do.ASSIGN:
                written = instruction.expr.callee if instruction.do is Do.CALL else instruction.expr
                if any(means(name, "call.lock") for name in written_path(written)):
                    return True
    return False
