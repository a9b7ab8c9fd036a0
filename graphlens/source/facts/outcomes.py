"""What the program goes on to claim or to send after each ending of an effect."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from graphlens.graph.store import Node, Term, Values
from graphlens.source.facts import endings, races, resends
from graphlens.source.facts.attribution import Attribution, is_far
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.mirrors import Claim, Mirror, written_sources
from graphlens.source.facts.places import in_table
from graphlens.source.facts.program import ACCOUNT, acts_before, is_call, steps_of
from graphlens.source.facts.relations import Relations, Tie
from graphlens.source.facts.requests import Request, records_in
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.code import last_name
from graphlens.source.flow.events import Event, Frame, Lap, Outside, Visit, Write
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import TOLD
from graphlens.source.flow.walks import Ending, climb, in_turn
from graphlens.source.models import EFFECTS
from graphlens.source.words import means

#: How many functions above the silence a consequence is still sought.
PATIENCE = 2
NEAR = 6
_ABOUT_ORDERS = frozenset({"order", "orders", "fills"})
#: The endings after which the venue may have acted.
_UNSURE = ("ambiguous", "stalled", "aborted")


def state_outcomes(facts: Facts) -> None:
    for origin in in_turn(facts.program.machine, facts.program.calls(*EFFECTS, "confirm")):
        _follow(facts, origin)


def _follow(facts: Facts, origin: Outside) -> None:
    machine, request, done = facts.program.machine, facts.request(origin), endings.done(origin)
    unfilled = endings.unfilled(request)
    ways = [*endings.failures(origin), *endings.unconfirmed(origin), *unfilled]
    if origin.kind == "cancel":
        ways.append(done)
    elif machine.has_deadlines and origin.kind != "confirm":
        ways.append(endings.stalled())
    walk = Walk(_ABOUT_ORDERS if origin.kind == "cancel" else ACCOUNT, invents=False)
    for level, alive in climb(machine, walk, origin, done, ways, PATIENCE):
        relations = Relations(facts, request, level)
        goes_on: dict[object, bool] = {}
        for ending in list(alive):
            trace = Trace(facts, level, ending, [done] if ending in (done, *unfilled) else [done, *unfilled[:1]])
            key = level.frame(ending), _sort_of(ending), level.below and level.below.frame(ending)
            if ending is done:
                goes_on[key] = races.state_stale_fills(trace, request, relations)
            elif key not in goes_on:
                goes_on[key] = _Aftermath(trace, request, relations).state()
            if not goes_on[key]:
                alive.remove(ending)


def _sort_of(ending: Ending) -> tuple[str, bool, bool]:
    return ending.name, ending.guessed, endings.is_raised(ending)


class _Aftermath:
    """What one function does after one ending."""

    def __init__(self, trace: Trace, request: Request, relations: Relations) -> None:
        self.trace = trace
        self.facts = trace.facts
        self.request = request
        self.relations = relations
        self.kind = request.call.kind
        self.attribution = Attribution(trace, request, relations)

    def state(self) -> bool:
        """Gives whether the ending is still unverified when the function returns."""
        trace, frame = self.trace, self.trace.level.frame(self.trace.ending)
        assert frame
        if not frame.events and frame.result is None:
            return True
        if trace.ending.name == "unconfirmed" and trace.later_reads:
            return False
        if self.kind != "cancel":
            resends.state_resends(trace, self.request)
        for visit in trace.visits:
            if (claim := self.facts.mirrors.claim(visit.event)) and (
                self.kind != "confirm" or trace.ending.name == "refused"
            ):
                self._write(visit, claim)
            elif self.kind == "cancel" and is_call(visit.event, "submit"):
                self._replacement(visit)
        if trace.halts or any(map(trace.verifies, frame.passed)):
            return False
        if (
            frame.result
            and trace.ending.name != "resting"
            and not trace.level.raises(trace.ending)
            and self.attribution.distance < 2
        ):
            self._left_standing()
            self._untracked()
        return trace.level.tells(trace.ending) or not _carries_on(frame, trace.level.frame(trace.successes[0]))

    def _consequence(self, trace: Trace, impact: Node, visit: Visit | None, says: str, **more: Values) -> None:
        origin = self.request.call
        if self.facts.is_new(origin.site, _sort_of(trace.ending), trace.silence.place, impact, says, *more.values()):
            closes = self.request.is_exit(self.trace.callers)
            steps = len(visit.through) if visit else 0
            trace.state(
                "Consequence",
                impact,
                visit,
                claims=Term(says),
                closes=closes,
                distance=self.attribution.distance + steps,
                **more,
            )

    def _about(self, claim: Claim) -> dict[str, Values]:
        return {"quantity": claim.quantity, "mirror": self.facts.mirror(claim.mirror)}

    def _write(self, visit: Visit, claim: Claim) -> None:
        trace, write = self.trace, visit.event
        assert isinstance(write, Write)
        if (tie := self.attribution.tie(visit, claim)) and not (trace.is_resync(visit) or trace.is_verified(visit)):
            self._consequence(
                trace,
                self.facts.impact(visit, claim),
                visit,
                claim.says.title(),
                asAfterSuccess=self.attribution.is_as_after_success(visit, claim),
                sameSubject=tie is Tie.SUBJECT,
                bySize=self.attribution.by_size(write, claim),
                **self._about(claim),
            )

    def _replacement(self, visit: Visit) -> None:
        """A submit that follows a failed cancel just as it follows a successful one."""
        trace, submit = self.trace, visit.event
        assert isinstance(submit, Outside)
        other = self.facts.request(submit)
        is_shared = bool(
            self.relations.subjects & other.subjects or self.relations.records & records_in(other.subjects)
        )
        loops = (loop for step in steps_of(visit) for loop in step.instruction.loops() if loop.endless)
        starts_trading = any(not loop.holds(trace.level.entry.pc) for loop in loops)
        is_next_cycle = any(
            call.callee.routine is each.frame.routine
            for call in visit.through[:2]
            for each in trace.callers
            if each.frame.routine.module and each.frame.function.name
        )
        if (
            other.amends
            or (other.is_immediate and other.is_exit(visit.through) and not is_shared)
            or (is_next_cycle and not is_shared)
            or self.attribution.distance > is_shared
            or len(steps_of(visit)) > 5 + is_shared
            or starts_trading
            or is_far(trace.level.entry, visit)
        ):
            return
        if trace.is_usual(visit) and not (
            trace.is_verified(visit) or TOLD in other.sources or trace.confirms(other.size)
        ):
            text = f"{callee_of(visit.top)} sends a new order while the old one may still rest"
            impact = self.facts.site(visit.top.site, text)
            self._consequence(
                trace, impact, None, "Replaced", quantity="order", asAfterSuccess=True, sameSubject=is_shared
            )

    def _claims(self, visits: Iterable[Visit]) -> list[tuple[Visit, Write, Claim]]:
        found = ((visit, visit.event, self.facts.mirrors.claim(visit.event)) for visit in visits)
        return [(visit, write, claim) for visit, write, claim in found if claim and isinstance(write, Write)]

    @cached_property
    def _earlier(self) -> list[tuple[Visit, Write, Claim]]:
        """The writes about the same thing that come shortly before the call, here or in a near caller."""
        entries = [level.entry for level in self.trace.level.chain() if level.entry.frame.routine.module][:NEAR]
        near = (each for entry in entries for each in acts_before(entry)[-12:] if len(each.through) < 4)
        return [each for each in self._claims(near) if self.relations.tie(each[0], each[2]) is Tie.SUBJECT]

    @cached_property
    def _changed_since(self) -> set[Mirror]:
        since = (visit for level in self.trace.level.chain() for visit in level.visits(self.trace.ending))
        return {claim.mirror for _, _, claim in self._claims(since)}

    def _left_standing(self) -> None:
        """A write that was made in advance, and that nothing undoes."""
        trace = self.trace
        if trace.ending.guessed or (trace.level.tells(trace.ending) and _has_callers(trace.level.entry)):
            return  # the caller may still undo it
        for visit, write, claim in self._earlier:
            is_sync = self.facts.mirrors.from_venue(write) or any(call.callee.does & ACCOUNT for call in visit.through)
            if claim.mirror not in self._changed_since and not is_sync and self._claims_success(write, claim):
                impact = self.facts.impact(visit, claim, " before the call, and that is not undone")
                says = claim.says.title()
                self._consequence(
                    trace, impact, None, says, asAfterSuccess=True, sameSubject=True, **self._about(claim)
                )

    def _claims_success(self, write: Write, claim: Claim) -> bool:
        if self.kind == "cancel":
            return claim.says in ("gone", "cancelled") and claim.quantity in ("order", "")
        if claim.quantity not in ("position", "balance", "payment") or means(claim.target, "state.reserved"):
            return claim.says == "filled"
        if claim.says == "gone":
            is_next_job = means(last_name(write.instruction.expr), "call.dequeues")
            return self.request.is_exit(self.trace.callers) and not is_next_job
        return (
            self.attribution.by_size(write, claim)
            and (write.cell not in self.request.size or self._takes_out_the_size(write))
            and not self.request.is_exit(self.trace.callers)
        )

    def _takes_out_the_size(self, write: Write) -> bool:
        return write.how == "add" and any(
            write.value.atoms == each.atoms for each in self.request.values("request.size")
        )

    def _is_stored_as_pending(self) -> bool:
        before = (each for level in self.trace.level.chain() for each in acts_before(level.entry))
        return any(
            claim.quantity == "order" and write.how == "insert" and (claim.says == "doubt" or in_table(write.cell))
            for _, write, claim in self._claims(before)
        )

    def _untracked(self) -> None:
        """After an ambiguous ending nothing is kept of an order that success would have recorded."""
        trace = self.trace
        if (
            self.kind != "submit"
            or self.request.amends
            or trace.ending.name not in _UNSURE
            or trace.silence.how == "NoWait"
        ):
            return
        traces = [trace.at(level) for level in trace.level.chain()]
        is_noted = any(claim.quantity == "order" and claim.says in ("doubt", "booked") for _, _, claim in self._earlier)
        if is_noted or self._is_stored_as_pending() or any(each.halts or _looks_it_up(each) for each in traces):
            return
        for visit, write, claim in self._claims(visit for each in traces[-3:] for visit in each.usual.values()):
            is_record = claim.says in ("booked", "resting") or (
                claim.says == "adjusted" and claim.quantity == "position"
            )
            is_lost = claim.quantity in ("order", "position") and claim.mirror not in self._changed_since
            is_of_it = TOLD in written_sources(write) or len(visit.through) < 3
            if is_record and is_lost and is_of_it and write.cell.owner and self.relations.tie(visit, claim):
                text = f"this write to `{claim.target}` is skipped, so nothing tracks the order"
                impact = self.facts.site(write.site, text, mirror=self.facts.mirror(claim.mirror))
                lowest = next(each for each in traces if not each.level.raises(trace.ending))
                about = self._about(claim)
                if self.request.is_meant_to_rest:
                    about["quantity"] = "order"  # no read of the position finds it
                self._consequence(lowest, impact, None, "NeverPlaced", asAfterSuccess=False, sameSubject=True, **about)
                return


def _looks_it_up(trace: Trace) -> bool:
    reads = (visit for visit in trace.visits if visit.event in trace.later_reads)
    return any(not trace.is_usual(read) or len(read.through) < 2 for read in reads)


def _carries_on(failed: Frame, done: Frame | None) -> bool:
    """Whether the failure ends one pass of a loop that goes on whatever happens. A retry loop can run out."""
    usual = {each.loop for each in done.events if isinstance(each, Lap)} if done else set()
    loops = (each.loop for each in failed.events if isinstance(each, Lap))
    return any(not loop.each and (loop.endless or loop in usual) for loop in loops)


def _has_callers(entry: Event) -> bool:
    return any(call.how != "spawn" for call in entry.frame.callers)
