"""What the program goes on to claim or to send after each ending of an effect."""

from __future__ import annotations

from graphlens.graph.store import Term
from graphlens.source.facts import endings, races, resends
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.mirrors import Claim, holders, written_sources
from graphlens.source.facts.program import ACCOUNT
from graphlens.source.facts.requests import Request, is_subject, records_in
from graphlens.source.facts.tracing import Trace
from graphlens.source.flow.events import Event, Invoke, Outside, Visit, Write, acts, visits
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.values import SIGN, TOLD, Obj, Opaque, Sources, Value, computed, is_constant, is_data, parts
from graphlens.source.flow.walks import Ending, Level, climb
from graphlens.source.models import EFFECTS
from graphlens.source.words import means

#: How many functions above the silence a consequence is still sought.
PATIENCE = 2
_ABOUT_ORDERS = frozenset({"order", "orders", "fills"})
_MODELLED = {"cancel": ("order",), "submit": ("order", "position", "balance"), "transfer": ("balance", "payment", "position")}


def state_outcomes(facts: Facts) -> None:
    for origin in facts.program.calls(*EFFECTS, "confirm"):
        _Study(facts, origin).follow()


class _Study:
    def __init__(self, facts: Facts, origin: Outside) -> None:
        self.facts = facts
        self.origin = origin
        self.kind = "transfer" if origin.kind == "confirm" else origin.kind
        self.request: Request = facts.request(origin)
        self.subjects = self.request.subjects
        self.done = endings.done(origin)
        self.successes = [self.done, *endings.resting(self.request)]

    def follow(self) -> None:
        machine = self.facts.program.machine
        walk = Walk(_ABOUT_ORDERS if self.kind == "cancel" else ACCOUNT, invents=False)
        stalls = [endings.stalled()] if machine.has_deadlines and self.kind != "cancel" else []
        ways = [*endings.failures(self.origin), *stalls, *self.successes[1:], *([self.done] if self.kind == "cancel" else [])]
        for level, alive in climb(machine, walk, self.origin, self.done, ways, PATIENCE):
            read: dict[object, bool] = {}
            self.subjects = _subjects(self.request, level)
            for ending in list(alive):
                trace = Trace(self.facts, level, ending, [self.done] if ending in self.successes else self.successes)
                if ending is self.done:
                    goes_on = races.state_stale_fills(self.facts, self.request, trace, self.related)
                else:
                    key = level.frame(ending), _kind_of(ending), level.below and level.below.frame(ending)
                    goes_on = read[key] = read[key] if key in read else self._read(trace)
                if not goes_on:
                    alive.remove(ending)

    def _read(self, trace: Trace) -> bool:
        """State what one level does. Gives whether the ending is still unverified when the function returns."""
        frame = trace.level.frame(trace.ending)
        assert frame
        if not frame.events and frame.result is None:
            return True
        if self.kind != "cancel":
            resends.state_resends(self.facts, self.request, trace)
        for visit in trace.visits:
            if isinstance(visit.event, Write):
                self._write(trace, visit, visit.event)
            elif isinstance(visit.event, Outside) and visit.event.kind == "submit" and self.kind == "cancel":
                self._replacement(trace, visit, visit.event)
        if trace.halts or any(map(trace.verifies, frame.passed)):
            return False
        if frame.result and trace.ending.name != "resting" and not trace.level.raises(trace.ending):
            self._left_standing(trace)
            self._untracked(trace)
        return True

    def related(self, visit: Visit, claim: Claim) -> int:
        """2 where a write concerns the very thing that was sent, 1 where it is of the right kind, or else 0."""
        write, subjects = visit.event, self.subjects
        assert isinstance(write, Write)
        if any(not call.callee.does.isdisjoint(EFFECTS) for call in visit.through):
            return 0  # it tells of that later effect
        is_named = claim.quantity in _MODELLED[self.kind]
        is_status = claim.says not in ("gone", "booked", "adjusted")
        if not subjects.isdisjoint(holders(write.cell)[:1]) and (claim.says in ("gone", "adjusted") or is_named or is_status):
            return 2 if claim.quantity != "price" and (is_named or is_status or self._is_sent_as_such(write)) else 0
        if self._belongs_to_another(visit, write):
            return 0
        owner = write.cell.owner
        same_record = owner in records_in(subjects) and is_data(owner)
        if (is_named or is_status) and (same_record or not subjects.isdisjoint(written_sources(write))):
            return 2
        if claim.says == "adjusted" and claim.quantity in ("", "position", "balance"):
            if any(_varies(source) for source in self.request.size & write.value.sources):
                return 2
        if self.kind == "cancel" and claim.says == "gone" and write.how == "delete" and not claim.quantity:
            return 2 if not subjects.isdisjoint(write.address.sources) and len(visit.through) < 2 else 0
        return int((is_named or (is_status and claim.says != "resting" and not claim.quantity)) and len(visit.through) < 3)

    def _is_sent_as_such(self, write: Write) -> bool:
        """Whether a cell with no telling name holds the id or the size that was sent."""
        sent = self.request.size if self.kind != "cancel" else self.request.sources
        return write.cell in sent

    def _belongs_to_another(self, visit: Visit, write: Write) -> bool:
        """Whether another effect's id, or its reply, is what the write is about."""
        others = (self.facts.request(call) for call in self.facts.program.effects if call.kind == self.kind)
        has_own = any(getattr(source, "volatile", False) for source in self.subjects)
        if self.kind == "cancel" and has_own and write.cell.name[0] != "[" and any(write.cell in other.subjects for other in others):
            return True
        sources = write.value.sources.union(*(guard.value.sources for guard in visit.guards if guard.frame.scratch))
        return any(
            isinstance(source, Opaque) and source.call and source.call.is_effect and source.root == "reply" and source.call.frame is not self.origin.frame and source not in self.request.sources and source.call in self._later(visit)
            for source in sources
        )

    def _later(self, visit: Visit) -> set[object]:
        frame = visit.top.frame.resumes or visit.top.frame
        start = min((event.pc for event in visit.top.frame.events), default=0)
        between = [event for event in frame.events if start <= event.pc < visit.top.pc]
        return {each.event for each in visits(between, *EFFECTS)}

    def _write(self, trace: Trace, visit: Visit, write: Write) -> None:
        claim = self.facts.mirrors.claim(write)
        if claim is None or claim.says in ("doubt", "halt") or not (strength := self.related(visit, claim)):
            return
        if strength == 1 and trace.level.quiet_for(trace.ending) > 1 + (claim.says == "gone"):
            return
        if trace.is_resync(visit) or self._is_told(trace, write, claim) or trace.is_verified(visit):
            return
        is_usual = trace.is_usual(visit)
        if not self.facts.is_new(self.origin.site, _kind_of(trace.ending), trace.silence.place, write.site, claim.says, is_usual):
            return
        trace.state(
            self.origin,
            "Consequence",
            self.facts.write(write, claim),
            visit,
            claims=Term(claim.says.title()),
            quantity=claim.quantity or "",
            mirror=self.facts.mirror(claim.mirror),
            asAfterSuccess=is_usual,
            sameSubject=strength == 2,
            closes=self.request.is_exit(level.entry for level in reversed(trace.level.chain()[1:])),
            bySize=self._by_size(write, claim),
        )

    def _is_told(self, trace: Trace, write: Write, claim: Claim) -> bool:
        """Whether what is written comes from the venue's answer, or is the nothing that the failure left."""
        if claim.says not in ("booked", "adjusted"):
            return TOLD in write.value.sources or (self.kind == "cancel" and TOLD in write.address.sources)
        found = list(parts(write.value, depth=2))
        amounts = [part for name, part in found[1:] if means(name, "request.size", "reply.filled", "reply.status")]
        if any(TOLD in part.sources or trace.confirms(part.sources) for part in amounts or [part for _, part in found if not isinstance(part.atoms[0], Obj)] or [write.value]):
            return True
        return any(SIGN in part.sources and _is_nothing_or_unknown(part) for part in amounts or [write.value])

    def _by_size(self, write: Write, claim: Claim) -> bool:
        """Whether it books the size that was asked for, rather than merely noting the order."""
        if claim.says not in ("booked", "adjusted"):
            return claim.says in ("gone", "filled")
        found = list(parts(write.value, claim.target, depth=2))
        if len(found) > 1 and any(means(name, "reply.filled", "reply.remaining") for name, _ in found[1:]):
            return False
        sized = [part for name, part in found if means(name, "request.size", "state.holding") or claim.says == "adjusted"]
        return write.value.atoms == (True,) or any(is_constant(part) or not self.request.size.isdisjoint(part.sources) for part in sized)

    def _replacement(self, trace: Trace, visit: Visit, submit: Outside) -> None:
        """A submit that follows a failed cancel just as it follows a successful one."""
        distance = trace.level.quiet_for(trace.ending)
        other = self.facts.request(submit)
        shared = self.subjects & other.subjects or records_in(self.subjects) & {each for each in records_in(other.subjects) if is_data(each)}
        depth = sum(call.callee.routine.module is not None for call in visit.through)
        if distance > 1 + bool(shared) or depth > 3 + bool(shared) or not trace.is_usual(visit) or trace.is_verified(visit):
            return
        if TOLD in other.sources or trace.confirms(other.size) or any(call.instruction.loop and call.instruction.loop.endless and not call.instruction.loop.holds(trace.level.entry.pc) for call in (*visit.through, submit)):
            return
        if self.facts.is_new(self.origin.site, _kind_of(trace.ending), trace.silence.place, visit.top.site):
            top = visit.top
            impact = self.facts.site(top.site, f"{callee_of(top)} sends a new order while the old one may still rest")
            trace.state(self.origin, "Consequence", impact, None, claims=Term("Replaced"), quantity="order", asAfterSuccess=True, sameSubject=bool(shared), closes=other.is_exit(visit.through))

    def _left_standing(self, trace: Trace) -> None:
        """A write that was made in advance, and that nothing undoes."""
        if trace.level.quiet_for(trace.ending) > 1 or trace.ending.guessed:
            return
        undone = {self._mirror_of(visit) for level in trace.level.chain() for visit in level.visits(trace.ending)}
        for level in trace.level.chain():
            for visit in _just_before(level.entry):
                write = visit.event
                claim = self.facts.mirrors.claim(write) if isinstance(write, Write) else None
                if not (claim and isinstance(write, Write)) or claim.mirror in undone or not self._is_advance(visit, write, claim):
                    continue
                if trace.level.tells(trace.ending) and trace.level.entry.frame.callers:
                    continue  # the caller may still undo it
                if self.facts.is_new(self.origin.site, "standing", trace.silence.place, write.site):
                    impact = self.facts.write(write, claim, ", before the call, and that is not undone")
                    trace.state(self.origin, "Consequence", impact, None, claims=Term(claim.says.title()), quantity=claim.quantity, mirror=self.facts.mirror(claim.mirror), asAfterSuccess=True, sameSubject=True, closes=self.request.is_exit(), inAdvance=True)

    def _is_advance(self, visit: Visit, write: Write, claim: Claim) -> bool:
        if self.related(visit, claim) < 2 or self.facts.mirrors.from_venue(write) or any(not call.callee.does.isdisjoint(ACCOUNT) for call in visit.through):
            return False
        if self.kind == "cancel":
            return claim.says in ("gone", "cancelled") and claim.quantity in ("order", "")
        if claim.says == "filled":
            return True
        is_quantity = claim.quantity in ("position", "balance", "payment")
        return is_quantity and (claim.says == "gone" and self.request.is_exit() or claim.says in ("booked", "adjusted") and self._by_size(write, claim) and not means(claim.target, "state.reserved"))

    def _mirror_of(self, visit: Visit) -> object:
        claim = self.facts.mirrors.claim(visit.event) if isinstance(visit.event, Write) else None
        return claim and claim.mirror

    def _untracked(self, trace: Trace) -> None:
        """After an ambiguous ending nothing is kept of an order that success would have recorded."""
        if self.kind != "submit" or trace.ending.name not in ("ambiguous", "stalled") or trace.level.quiet_for(trace.ending) > 1 or trace.silence.how == "NoWait":
            return
        traces = [Trace(self.facts, level, trace.ending, self.successes) for level in trace.level.chain()]
        if any(each.later_reads or each.halts for each in traces) or any(self._is_noted_before(each) for each in traces):
            return
        kept = {self._mirror_of(visit) for each in traces for visit in each.visits}
        for each in traces[-3:]:
            for visit in each.usual.values():
                write = visit.event
                claim = self.facts.mirrors.claim(write) if isinstance(write, Write) else None
                if not (claim and isinstance(write, Write)) or claim.mirror in kept or claim.says not in ("booked", "resting", "adjusted"):
                    continue
                if claim.quantity in ("order", "position") and self.related(visit, claim) and (claim.says != "adjusted" or claim.quantity == "position"):
                    lowest = next((low for low in traces if not low.level.raises(trace.ending)), trace)
                    if self.facts.is_new(self.origin.site, "untracked", lowest.silence.place):
                        impact = self.facts.site(write.site, f"this write to `{claim.target}` is skipped, so nothing tracks the order", mirror=self.facts.mirror(claim.mirror))
                        lowest.state(self.origin, "Consequence", impact, None, claims=Term("NeverPlaced"), quantity=claim.quantity, mirror=self.facts.mirror(claim.mirror), asAfterSuccess=False, sameSubject=True, closes=self.request.is_exit())
                    return

    def _is_noted_before(self, trace: Trace) -> bool:
        for visit in _just_before(trace.level.entry):
            claim = self.facts.mirrors.claim(visit.event) if isinstance(visit.event, Write) else None
            if claim and claim.quantity == "order" and claim.says in ("doubt", "booked") and self.related(visit, claim) == 2:
                return True
        return False


def _subjects(request: Request, level: Level) -> Sources:
    """What the effect is about. Above a frame that many calls share, only this call's own arguments tell."""
    calls = [each.entry for each in level.chain() if isinstance(each.entry, Invoke)]
    shared = [position for position, call in enumerate(calls) if call.callee.shared]
    if not shared:
        return request.subjects
    given = (part for call in calls[shared[-1] :] for value in call.arguments.values() for part in _written_out(value, call))
    return frozenset(filter(is_subject, computed(*given).sources))


def _written_out(value: Value, call: Invoke) -> list[Value]:
    is_literal = all(isinstance(atom, Obj) and atom.frame is call.frame for atom in value.atoms)
    return [part for _, part in parts(value, depth=2)] if is_literal else [value]


def _just_before(entry: Event) -> list[Visit]:
    code = entry.frame.routine.code
    earlier = (visit for visit in acts(entry.frame) if len(visit.through) < 4 and entry.pc - 60 < visit.top.pc < entry.pc)
    return [visit for visit in earlier if isinstance(visit.event, Write) and code.reaches(visit.top.pc, entry.pc)]


def _kind_of(ending: Ending) -> tuple[str, bool, bool]:
    return ending.name, ending.guessed, endings.is_raised(ending)


def _varies(source: object) -> bool:
    return isinstance(source, Opaque) or getattr(source, "volatile", False)


def _is_nothing_or_unknown(value: Value) -> bool:
    return all(atom in (0, None) for atom in value.atoms) or any(atom in (0, None) for atom in value.atoms)
